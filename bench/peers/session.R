# Evaluates each line of input, and answers with one line: "ok VALUE" or "error MESSAGE".
suppressPackageStartupMessages({
  library(glmnet)
  library(lars)
  library(doMC)
})

seconds <- function(expression) {
  start <- Sys.time()
  force(expression)
  as.double(Sys.time() - start, units = "secs")
}

# R loads code on first use, which must not count against a time limit.
local({
  x <- matrix(sin((1:120)^2), 40)
  for (design in list(x, as(x, "CsparseMatrix"))) cv.glmnet(design, rowSums(x), nfolds = 3)
  invisible(lars(x, rowSums(x)))
})

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  sink(nullfile())
  reply <- tryCatch(
    c("ok", suppressWarnings(eval(parse(text = line), globalenv()))),
    error = function(e) c("error", gsub("\n", " ", conditionMessage(e)))
  )
  sink()
  cat(reply, "\n")
  flush(stdout())
}
