"""R quantreg's interior-point method: plain, after its preprocessing, and with an L1 penalty."""

from typing import Any

from bench.accuracy import Fit
from bench.job import Job
from bench.losses import QUANTILE
from bench.peers import common, r_session
from bench.peers.common import Options
from bench.problem import Problem

blas_kernels = r_session.blas_kernels


def version() -> str:
    r_session.session().evaluate("loadNamespace('quantreg'); NULL")
    return r_session.package_version("quantreg")


def variants(problem: Problem) -> list[Options]:
    return common.combinations(method=["lasso"] if problem.alphas[0] else ["fnb", "pfn"])


def job(problem: Problem, X: Any, tol: None, options: Options) -> Job:
    # Its penalty is lambda |b| / 2, beside the sum of the losses.
    penalty = ", lambda = c(0, rep(2 * nrow(X) * alphas, ncol(X)))" if options["method"] == "lasso" else ""
    code = f"quantreg::rq.fit.{options['method']}(cbind(1, X), y, tau = {QUANTILE}{penalty})"
    return r_session.RJob(problem, X, code, _fit)


def _fit(r: r_session.Session) -> Fit:
    coefs = r.get("fit$coefficients")
    return Fit(coefs[:1], coefs[None, 1:])
