"""shrinkfast's side of each problem: the public interface at its defaults."""

from typing import Any

import numpy as np

import shrinkfast as sf
from bench import losses
from bench.accuracy import CHECKED_ROWS, Fit
from bench.job import Job
from bench.peers.common import Options
from bench.problem import FOLDS, GAMMA, PREDICT_TRAINING_ROWS, Problem


def version() -> str:
    return sf.__version__


def variants(problem: Problem) -> list[Options]:
    return [{"order": "C", "dtype": problem.X.dtype.name}]


def job(problem: Problem, X: Any, tol: None = None, options: Options | None = None) -> Job:
    X, y, weights, alphas = _in_container(X, problem.container), problem.y, problem.weights, problem.alphas
    settings: dict[str, Any] = {"n_jobs": problem.threads} if problem.threads else {}
    if problem.standardize:
        settings["standardize"] = True
    if problem.l1_ratio != 1:
        settings["l1_ratio"] = problem.l1_ratio

    match problem.task:
        case "path" | "concave":
            model = _penalized(problem, settings)
            return Job(lambda: model.path(X, y, alphas=alphas, sample_weight=weights), _path)
        case "fit" if problem.l1_ratio == 0 or problem.family == "quantile":
            model = _front(problem, {name: value for name, value in settings.items() if name != "l1_ratio"})
            return Job(lambda: model.fit(X, y, weights), Fit.of)
        case "fit":
            model = _penalized(problem, settings | {"alpha": alphas[0]})
            return Job(lambda: model.fit(X, y, weights), Fit.of)
        case "cv" if problem.penalty or not problem.is_squared_error:
            model = sf.PathCV(_penalized(problem, settings), alphas=alphas, cv=FOLDS)
            return Job(lambda: model.fit(X, y, weights), lambda _: _path(model.path_))
        case "cv":
            front = sf.LassoCV if problem.l1_ratio == 1 else sf.ElasticNetCV
            model = front(alphas=alphas, cv=FOLDS, **settings)
            return Job(lambda: model.fit(X, y, weights), lambda _: _path(model.path_))
        case "lars":
            return Job(lambda: sf.lars_path(X, y, method="lasso"), lambda path: (path[0], path[2].T))
        case "ridge":
            model = sf.Ridge(alphas[0], **settings)
            return Job(lambda: model.fit(X, y, weights), Fit.of)
        case "ridge_cv":
            model = sf.RidgeCV(alphas=alphas, **settings)
            return Job(lambda: model.fit(X, y, weights), lambda _: model.predict(X[:CHECKED_ROWS]))
        case "predict":
            model = sf.Ridge(alphas[0], **settings).fit(X[:PREDICT_TRAINING_ROWS], y[:PREDICT_TRAINING_ROWS])
            return Job(lambda: model.predict(X))
        case "knn" if problem.radius is not None:
            model = sf.NearestNeighbors(radius=problem.radius, **settings)
            return Job(lambda _: model.radius_neighbors(problem.queries), lambda found: found[1], lambda: model.fit(X))
        case "knn" if problem.container == "tree":
            return Job(
                lambda tree: tree.query(problem.queries, problem.k), lambda found: found[1], lambda: sf.KDTree(X)
            )
        case "knn":
            model = sf.KNeighborsRegressor(problem.k, metric=problem.metric, **settings)
            return Job(lambda _: model.kneighbors(problem.queries), lambda found: found[1], lambda: model.fit(X, y))


def _front(problem: Problem, settings: dict[str, Any]) -> Any:
    alpha = float(problem.alphas[0])
    match problem.family:
        case "poisson":
            return sf.PoissonRegressor(alpha, **settings)
        case "gamma":
            return sf.GammaRegressor(alpha, **settings)
        case "tweedie":
            return sf.TweedieRegressor(alpha, power=losses.POWERS["tweedie"], **settings)
        case "quantile":
            return sf.QuantileRegressor(alpha, quantile=losses.QUANTILE, **settings)
    return sf.LogisticRegression(**settings)


def _penalized(problem: Problem, settings: dict[str, Any]) -> Any:
    if problem.penalty == "group":
        settings = settings | {"feature_groups": problem.groups}
    if problem.penalty == "multitask" and not problem.is_squared_error:
        settings = settings | {"grouped": True}
    if problem.family == "cox":
        return sf.CoxRegression(ties="breslow", **settings)
    if not problem.is_squared_error:
        families = {"tweedie": sf.Tweedie(losses.POWERS["tweedie"]), "huber": sf.Huber(losses.HUBER_DELTA)}
        return sf.GLM(families.get(problem.family, problem.family), **settings)
    match problem.penalty:
        case "mcp":
            return sf.MCPRegression(gamma=GAMMA["mcp"], **settings)
        case "scad":
            return sf.SCADRegression(gamma=GAMMA["scad"], **settings)
        case "half":
            return sf.Bridge(q=0.5, **settings)
        case "group":
            return sf.GroupLasso(**settings)
        case "multitask":
            return sf.MultiTaskLasso(**settings)
    return sf.Lasso(**settings) if problem.l1_ratio == 1 else sf.ElasticNet(**settings)


def _path(path: Any) -> Fit:
    return Fit(path.intercepts, path.sparse_coefs)


def _in_container(X: Any, container: str | None) -> Any:
    match container:
        case "fortran":
            return np.asfortranarray(X)
        case "csc":
            return X.tocsc()
        case "pandas":
            import pandas

            return pandas.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})
        case "polars":
            import polars

            return polars.DataFrame({f"x{j}": column.copy() for j, column in enumerate(X.T)})
    return X
