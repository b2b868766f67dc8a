"""The work that no solver can avoid."""

from bench.problem import FOLDS, Problem


def unavoidable_work(problem: Problem) -> tuple[float, float]:
    """The floating-point operations of the Gram product, if one is needed, and the bytes to be read."""
    X, task = problem.X, problem.task
    size = X.data.nbytes + X.indices.nbytes if problem.is_sparse else X.nbytes
    if task == "knn":
        return 0, size * (1 + problem.queries.shape[0] / X.shape[0])
    if task == "predict":
        return 0, size
    short, long = sorted(X.shape)
    gram = long * short**2  # one triangle
    if task == "ridge_cv" and problem.is_tall:
        return 3 * gram, 2 * size  # the leverages need X times the eigenvectors too
    if task in ("ridge", "ridge_cv") and not problem.is_sparse:
        return gram, size if problem.is_tall else 2 * size
    if not problem.is_squared_error:  # a certificate takes both products with X for each fit
        fits = len(problem.alphas) * (FOLDS if task == "cv" else 1) * problem.n_predictors
        return 4 * X.size * fits * problem.is_tall, 2 * size
    if problem.is_tall:
        return 0 if task == "fit" else gram, size
    return 0, 2 * size  # one pass finds the candidates, another certifies the answer
