"""`lasso_path`, `enet_path` and `lars_path`, with scikit-learn's signatures. They fit no intercept."""

import math
from typing import Any

import numpy as np

from .._base.inputs import as_floats
from .._base.parameters import number
from .._base.progress import progress_bar
from .._base.types import Data, Floats
from .._data import routes
from .._data.problem import Problem
from .._paths.descent_walk import DescentWalk
from .._paths.grid import read_grid
from .lasso import ElasticNet, UnboundedElasticNet


def enet_path(
    X: Data,
    y: Data,
    *,
    l1_ratio: float = 0.5,
    eps: float | None = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Data = None,
    copy_X: bool = True,
    coef_init: Data = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """The elastic net's path: (alphas, coefs of shape (p, m), dual_gaps), and the sweeps if `return_n_iter`.

    A y with several columns gets the multi-task path, with coefs of shape (targets, p, m).
    `alphas` is a sequence or a count (100 by default; `n_alphas` is its older name). `eps=None` takes the range
    from the problem. `params` may hold `sample_weight` and any parameter of `ElasticNet` but `fit_intercept`.
    `precompute`, `Xy`, `copy_X` and `check_input` never change the answer. For an intercept, use `ElasticNet().path`.
    """
    weights = params.pop("sample_weight", None)
    if "fit_intercept" in params:
        raise ValueError("The path functions fit no intercept. Use ElasticNet().path or Lasso().path.")
    model: UnboundedElasticNet = ElasticNet(l1_ratio=l1_ratio, positive=positive, verbose=verbose, fit_intercept=False)
    model.set_params(**params)._check_parameters()
    grid = read_grid(n_alphas if alphas is None else alphas, eps)
    problem = model._read(X, y, weights, many_targets=True)
    if problem.n_targets > 1:
        from .multi_task import MultiTaskElasticNet

        if positive or params.get("bounds") is not None:
            raise ValueError("positive=True and bounds are not allowed for multi-output (y.ndim != 1).")
        shared = MultiTaskElasticNet._allowed.keys() & model._allowed.keys()
        tasks = MultiTaskElasticNet(**{name: getattr(model, name) for name in shared})
        model, problem = tasks, tasks._as_tasks(problem)
    start = None if coef_init is None else _read_start(coef_init, problem)
    problem.prepare(routes.PATH)
    with progress_bar(verbose, "point", grid.size) as advance:
        path = DescentWalk(model, problem, model._columns(problem), start).path(grid, advance)
    coefs = np.moveaxis(path.coefs, 0, -1)
    result = path.alphas, coefs[None] if coefs.ndim == 2 and not problem.flat else coefs, path.dual_gaps
    return (*result, path.n_iter.tolist()) if return_n_iter else result


def _read_start(coef_init: Data, problem: Problem) -> Floats:
    start = as_floats(coef_init, "coef_init")
    shape = (problem.n_targets, problem.n_columns)[problem.n_targets == 1 :]
    if start.size != math.prod(shape) or (start.shape[-1:] != shape[-1:] and problem.n_targets > 1):
        raise ValueError(f"coef_init must have shape {shape}, got {start.shape}.")
    if not np.isfinite(start).all():
        raise ValueError("coef_init must be finite.")
    return np.ascontiguousarray(start.reshape(shape))


def lasso_path(
    X: Data,
    y: Data,
    *,
    eps: float | None = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Data = None,
    copy_X: bool = True,
    coef_init: Data = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`."""
    return enet_path(
        X,
        y,
        l1_ratio=1.0,
        eps=eps,
        n_alphas=n_alphas,
        alphas=alphas,
        coef_init=coef_init,
        verbose=verbose,
        return_n_iter=return_n_iter,
        positive=positive,
        **params,
    )


def lars_path(
    X: Data,
    y: Data,
    Xy: Data = None,
    *,
    Gram: Any = None,
    max_iter: float | None = None,
    alpha_min: float = 0,
    method: str = "lar",
    copy_X: bool = True,
    eps: float = 2.220446049250313e-16,
    copy_Gram: bool = True,
    verbose: bool | int = 0,
    return_path: bool = True,
    return_n_iter: bool = False,
    positive: bool = False,
    sample_weight: Data = None,
    standardize: bool = False,
) -> tuple[Any, ...]:
    """The knots of a path: (alphas, active columns at the end, coefs of shape (p, m)), and the steps if asked.

    `method` is "lar", "lasso", "stagewise" or "stepwise" (forward selection). Without `return_path`, only the
    last point is returned. `Xy`, `Gram`, `eps` and the copy flags never change the answer. For an intercept, use
    `Lars(method=...).path`.
    """
    from .lars import METHOD, LassoLars, trace_knots

    model = LassoLars(
        max_iter=max_iter, positive=positive, verbose=verbose, fit_intercept=False, standardize=standardize
    )
    model._check_parameters()
    METHOD.check("method", method)
    number(0).check("alpha_min", alpha_min)
    problem = model._read(X, y, sample_weight, many_targets=False)
    with progress_bar(verbose, "knot", None) as advance:
        path = trace_knots(problem, method, positive, last_alpha=alpha_min, max_steps=max_iter, advance=advance)
    result: tuple[Floats, list[int], Floats]
    if return_path:
        result = path.alphas, path._active(), path.coefs.T
    else:
        result = path.alphas[-1:], path._active(), path._point(-1)[1]
    return (*result, len(path) - 1) if return_n_iter else result
