"""R's glmnet. Since y has unit variance, its lambda and alpha are our alpha and l1_ratio."""

from typing import Any

import numpy as np
from scipy import sparse

from bench.accuracy import Fit
from bench.job import Job
from bench.peers import common, r_session
from bench.peers.common import Options
from bench.problem import FOLDS, Problem

TOLERANCES = common.lasso_ladders(-3, -14)

_RESPONSES = {
    "cox": ("survival::Surv(y[seq_len(nrow(X))], y[-seq_len(nrow(X))])", "'cox', cox.ties = 'breslow'"),
    "gamma": ("y", "Gamma(link = 'log')"),
}

blas_kernels = r_session.blas_kernels


def version() -> str:
    return r_session.package_version("glmnet")


def variants(problem: Problem) -> list[Options]:
    if problem.fits_targets_apart or problem.X.shape[1] == 1:  # it refuses a single column
        return []
    methods = ["covariance" if gram else "naive" for gram in common.gram_choices(problem)]
    if problem.is_sparse:  # its covariance method keeps only the columns in use
        methods.append("covariance")
    if problem.penalty == "multitask":
        methods = ["naive" if problem.is_squared_error else "Newton"]
    elif not problem.is_squared_error:
        methods = ["Newton", "modified.Newton"] if problem.family in ("binomial", "multinomial") else ["Newton"]
    processes = common.thread_counts(problem) if problem.task == "cv" else [1]
    return common.combinations(method=methods, processes=processes)


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    n, p = X.shape
    # glmnet allocates for pmax columns, and a lasso uses few more than n.
    pmax = min(p, round(10 * n / problem.l1_ratio)) if problem.l1_ratio else p
    kind = "gaussian" if problem.is_squared_error else "logistic"
    y, family = _RESPONSES.get(problem.family, ("y", f"'{problem.family}'"))
    if problem.penalty == "multitask" and problem.is_squared_error:
        y, family = f"matrix(y, {n})", "'mgaussian'"
    elif problem.penalty == "multitask":
        family += ", type.multinomial = 'grouped'"
    arguments = (
        f"X, {y}, weights = weights, lambda = alphas, alpha = {problem.l1_ratio}, family = {family}, "
        f"standardize = {str(problem.standardize).upper()}, type.{kind} = '{options['method']}', "
        f"control = list(thresh = {tol}, fdev = 0, devmax = 1, pmax = {pmax}, "
        f"maxit = {common.MAX_ITERATIONS})"
    )
    if problem.task != "cv":
        return r_session.RJob(problem, X, f"glmnet({arguments})", lambda r: _fit(r, "fit", problem))
    r_session.session().evaluate(f"registerDoMC({options['processes']}); NULL")
    folds = f"foldid = sort(rep_len(1:{FOLDS}, {n})), parallel = {options['processes']} > 1"
    return r_session.RJob(problem, X, f"cv.glmnet({arguments}, {folds})", lambda r: _fit(r, "fit$glmnet.fit", problem))


def _fit(r: r_session.Session, name: str, problem: Problem) -> Fit:
    if problem.n_predictors == 1:
        coefs = _coefs(r, f"{name}$beta", problem)
        return Fit(np.zeros(coefs.shape[0]) if problem.family == "cox" else r.get(f"{name}$a0"), coefs)
    by_class = [_coefs(r, f"{name}$beta[[{k + 1}]]", problem).toarray() for k in range(problem.n_predictors)]
    return Fit(r.get(f"{name}$a0"), np.stack(by_class, axis=1).reshape(-1, problem.X.shape[1]))


def _coefs(r: r_session.Session, name: str, problem: Problem) -> Any:
    values, indices, starts = (r.get(f"{name}@{slot}") for slot in "xip")
    shape = len(starts) - 1, problem.X.shape[1]
    return sparse.csr_matrix((values, indices.astype(int), starts.astype(int)), shape=shape)
