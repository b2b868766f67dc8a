"""skglm, timed after Numba has compiled it."""

from dataclasses import replace
from typing import Any

import numpy as np
import skglm
from skglm import datafits, penalties, solvers
from skglm.utils.jit_compilation import compiled_clone

from bench.accuracy import Fit
from bench.job import Job
from bench.losses import HUBER_DELTA
from bench.peers import common
from bench.peers.common import Options, PathSolver
from bench.problem import GAMMA, Problem

TOLERANCES = common.lasso_ladders(-2, -9) | {"concave": common.ladder(-2, -9)}


def version() -> str:
    return skglm.__version__


def variants(problem: Problem) -> list[Options]:
    if problem.fits_targets_apart:
        return []
    if problem.penalty in ("group", "multitask"):
        return [] if problem.is_sparse else common.combinations(blas_threads=[1])
    if problem.family == "binomial":
        usable = problem.weights is None and not problem.standardize
        return common.combinations(solver=["ProxNewton", "AndersonCD"]) if usable else []
    if problem.family == "huber":
        return common.combinations(centre=[False], strategy=["subdiff"], blas_threads=common.thread_counts(problem))
    # Centring costs a copy of X, and saves the solver from updating the intercept.
    centre = [False] if problem.is_sparse else [problem.task != "fit", problem.task == "fit"]
    if problem.weights is not None or problem.standardize:
        centre = [True]
    # With q = 1/2 zero is always stationary, so only the fixed-point test lets a column enter.
    strategy = {None: ["subdiff"], "half": ["fixpoint"]}.get(problem.penalty, ["subdiff", "fixpoint"])
    threads = common.thread_counts(problem) if problem.is_tall else [1]
    return common.combinations(centre=centre, strategy=strategy, blas_threads=threads)


def job(problem: Problem, X: Any, tol: float, options: Options) -> Job:
    corner = X[:30, :30] if problem.is_sparse else np.asfortranarray(X[:30, :30])
    brief = replace(problem, X=corner, alphas=problem.alphas[-1:] / 10)
    _solver(brief, 1e-3, options)(corner, problem.y[:30], None)  # compiles here, so that the forks need not
    return common.path_job(problem, X, _solver(problem, tol, options))


def _solver(problem: Problem, tol: float, options: Options) -> PathSolver:
    if problem.penalty == "group":
        return _group_solver(problem, tol)
    if problem.penalty == "multitask":
        return _multitask_solver(problem, tol)
    if problem.family == "binomial":
        return _logistic_solver(problem, tol, options)
    solver = solvers.AndersonCD(
        max_iter=200, tol=tol, ws_strategy=options["strategy"], fit_intercept=not options["centre"]
    )
    # Plain instances would be compiled again for each alpha, and `path` would run their set-up in Python.
    loss = datafits.Huber(HUBER_DELTA) if problem.family == "huber" else datafits.Quadratic()
    datafit, penalty = compiled_clone(loss), compiled_clone(_penalty(problem))

    def solve(X: Any, y: np.ndarray) -> np.ndarray:
        return solver.path(X, y, datafit, penalty, problem.alphas)[1]

    def solve_with_intercept(X: Any, y: np.ndarray, weights: None) -> Fit:
        coefs = solve(X, y)
        return Fit(coefs[-1], coefs[:-1].T)

    return common.with_intercept(solve, problem.standardize) if options["centre"] else solve_with_intercept


def _group_solver(problem: Problem, tol: float) -> PathSolver:
    sizes = np.bincount(problem.groups)
    groups = np.append(0, sizes.cumsum()).astype(np.int32), np.arange(sizes.sum(), dtype=np.int32)
    penalty = penalties.WeightedGroupL2(problem.alphas[0], np.sqrt(sizes), *groups)
    if problem.is_squared_error:
        solver, loss = solvers.GroupBCD(tol=tol, fit_intercept=True), datafits.QuadraticGroup(*groups)
    else:
        solver, loss = (
            solvers.GroupProxNewton(tol=tol, max_iter=200, fit_intercept=True),
            datafits.LogisticGroup(*groups),
        )
    return _warm_fits(problem, solver, loss, penalty)


def _multitask_solver(problem: Problem, tol: float) -> PathSolver:
    solver = solvers.MultiTaskBCD(max_iter=200, tol=tol, fit_intercept=False)
    datafit, penalty = compiled_clone(datafits.QuadraticMultiTask()), compiled_clone(penalties.L2_1(problem.alphas[0]))
    return common.with_intercept(lambda X, y: solver.path(X, y, datafit, penalty, problem.alphas)[1], False)


def _logistic_solver(problem: Problem, tol: float, options: Options) -> PathSolver:
    solver = getattr(solvers, options["solver"])(max_iter=200, tol=tol, fit_intercept=True)
    return _warm_fits(problem, solver, datafits.Logistic(), _penalty(problem))


def _warm_fits(problem: Problem, solver: Any, loss: Any, penalty: Any) -> PathSolver:
    """For the solvers that have no `path`."""
    datafit, penalty = compiled_clone(loss), compiled_clone(penalty)

    def solve(X: Any, y: np.ndarray, weights: None) -> Fit:
        y, coef, fits, coefs = y if problem.is_squared_error else 2 * y - 1, np.zeros(X.shape[1] + 1), 0 * y, []
        if problem.is_sparse:
            datafit.initialize_sparse(X.data, X.indptr, X.indices, y)
        else:
            datafit.initialize(X, y)
        for penalty.alpha in problem.alphas:
            coef = solver._solve(X, y, datafit, penalty, coef, fits)[0]  # it keeps `fits` up to date
            coefs.append(coef.copy())
        return Fit(np.array(coefs)[:, -1], np.array(coefs)[:, :-1])

    return solve


def _penalty(problem: Problem) -> Any:
    alpha = problem.alphas[0]
    match problem.penalty:
        case "mcp":
            return penalties.MCPenalty(alpha, GAMMA["mcp"])
        case "scad":
            return penalties.SCAD(alpha, GAMMA["scad"])
        case "half":
            return penalties.L0_5(alpha)
    return penalties.L1(alpha) if problem.l1_ratio == 1 else penalties.L1_plus_L2(alpha, problem.l1_ratio)
