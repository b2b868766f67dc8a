"""R's lars."""

import numpy as np

from bench.job import Job
from bench.peers import r_session
from bench.peers.common import Options
from bench.problem import Problem

blas_kernels = r_session.blas_kernels


def version() -> str:
    return r_session.package_version("lars")


def variants(problem: Problem) -> list[Options]:
    return [{"gram": problem.is_tall}]


def job(problem: Problem, X: np.ndarray, tol: None, options: Options) -> Job:
    def knots(r: r_session.Session) -> tuple[np.ndarray, np.ndarray]:
        return r.get("c(fit$lambda, 0)") / len(X), r.get("t(fit$beta)").reshape(-1, X.shape[1])

    code = f"lars(X, y, normalize = FALSE, intercept = FALSE, use.Gram = {str(options['gram']).upper()})"
    return r_session.RJob(problem, X, code, knots)
