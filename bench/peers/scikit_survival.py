"""scikit-survival's Coxnet, which has Breslow's rule for ties."""

from typing import Any

import numpy as np
import sksurv
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from bench.accuracy import Fit
from bench.job import Job
from bench.peers import common
from bench.peers.common import Options
from bench.problem import Problem

TOLERANCES = common.lasso_ladders(-3, -14)


def version() -> str:
    return sksurv.__version__


def variants(problem: Problem) -> list[Options]:
    return [] if problem.is_sparse or problem.weights is not None else [{}]


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    y = Surv.from_arrays(problem.y[:, 1] > 0, problem.y[:, 0])
    model = CoxnetSurvivalAnalysis(
        alphas=problem.alphas, l1_ratio=problem.l1_ratio, tol=tol, max_iter=common.MAX_ITERATIONS
    )
    return Job(lambda: model.fit(X, y), lambda _: Fit(np.zeros(len(model.alphas_)), model.coef_.T))
