"""What every linear model shares: reading the data, `path`, `predict` and `summary`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._base.estimator import predictions_to_score, read_design
from .._base.frames import is_dask
from .._base.inputs import as_targets, as_weights
from .._base.labels import check_same_columns
from .._base.parameters import FLAG, ignored, parameter, parameter_group
from .._base.progress import progress_bar
from .._base.regressor import Regressor
from .._base.threads import make_team
from .._base.types import Data, Fitted, Floats
from .._data import routes
from .._data.problem import Problem
from .._families.base import GAUSSIAN, Family, Observed
from .._paths.grid import Advance, Grid, read_grid
from .coefficients import Coefficients

if TYPE_CHECKING:
    from .._data.moments import Moments
    from .._paths.solution_path import SolutionPath
    from .._paths.walk import Walk


@parameter_group
class LinearPredictor(Coefficients, Regressor):
    """A regressor with a fitted `coef_` and `intercept_`."""

    def predict(self, X: Data) -> Floats:
        """X coef_ + intercept_. For a Dask array or frame, a lazy Dask array."""
        return self._lazily(X, "predict") if is_dask(X) else self._linear_predictor(X)


@parameter_group
class FamilyPredictor(LinearPredictor):
    """One whose fit may have a family and offsets."""

    def predict(self, X: Data, offset: Data = None) -> Floats:
        """The family's mean at X coef_ + intercept_ + offset. For a Dask array or frame, a lazy Dask array."""
        if is_dask(X):
            return self._lazily(X, "predict", offset)
        return self._fitted_family().mean(self._linear_predictor(X, offset))

    def score(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> float:
        """The share of the deviance that is explained, beside the best intercept for these rows and offsets. For
        squared error without offsets that is R^2. Several targets get their mean."""
        family = self._fitted_family()
        fits, y, sample_weight, offset = predictions_to_score(self, "_linear_predictor", X, y, sample_weight, offset)
        n_rows, classes = len(fits), vars(self).get("classes_")
        offsets = family.read_offsets(offset, n_rows, family.n_predictors(classes))
        if family.is_quadratic:
            return self._r2(fits, y if offsets is None else (as_targets(y, n_rows)[0].T - offsets).T, sample_weight)
        from .._data.deviance import explained_share

        weights, n_predictors = as_weights(sample_weight, n_rows), family.n_predictors(classes)

        def share(y: Data, fits: Floats) -> float:
            observed = Observed(family.read(y, n_rows, False, classes).values, weights, offsets, None, n_predictors)
            return explained_share(family, observed, np.ascontiguousarray(np.atleast_2d(fits.T)))

        if fits.ndim == 1 or n_predictors > 1:
            return share(y, fits)
        targets, labels = as_targets(y, n_rows)
        check_same_columns(vars(self).get("_target_labels_"), labels, "y")
        if targets.shape != fits.shape:
            raise ValueError(f"y has shape {targets.shape}, but the model predicts {fits.shape}.")
        return float(np.mean(list(map(share, targets.T, fits.T))))


@parameter_group
class Scaling:
    """How a linear model reads its data."""

    fit_intercept: bool = parameter("Fit an unpenalized intercept.", FLAG, default=True)
    standardize: bool = parameter(
        "Penalize as if each column had a weighted standard deviation of 1. `coef_` keeps X's units.",
        FLAG,
        default=False,
    )


@parameter_group
class Centring(Scaling):
    """The same, for scikit-learn's regressors."""

    copy_X: bool = ignored(default=True)


@parameter_group
class LinearModel(Centring, LinearPredictor):
    """A subclass implements `_fit` and `_path`, both on a `Problem`."""

    _path_takes_many_targets: ClassVar[bool] = False

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the model. X may be an array, a frame, a sparse matrix, or a Dask array or frame."""
        self._check_parameters()
        return self._finish(self._read(X, y, sample_weight, self._many_targets))

    def fit_moments(self, moments: "Moments") -> Self:
        """Fits the model to the rows that `moments` summarizes."""
        self._check_parameters()
        return self._finish(self._read_moments(moments, self._many_targets))

    def path(
        self, X: Data, y: Data, *, alphas: Any = None, eps: float | None = None, sample_weight: Data = None
    ) -> "SolutionPath":
        """The fits along `alphas`, with the model's other settings.

        `alphas` is a sequence, or how many to take (by default 100) from the largest useful one down to `eps` times
        that. Without `eps` they reach fits that the penalty no longer holds back.
        """
        self._check_parameters()
        grid = read_grid(alphas, eps)
        return self._finish_path(self._read(X, y, sample_weight, self._path_takes_many_targets), grid)

    def _finish_path(self, problem: Problem, grid: Grid) -> "SolutionPath":
        with progress_bar(self.verbose, "point", self._path_length(grid)) as advance:
            return self._path(problem, grid, advance)

    @property
    def _family(self) -> Family:
        return GAUSSIAN

    def _fit(self, problem: Problem) -> Fitted:
        raise NotImplementedError

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> "SolutionPath":
        raise NotImplementedError

    def _path_like(self, problem: Problem, reference: "SolutionPath") -> "SolutionPath":
        """The path of a fold, point for point with the path on all rows."""
        return self._path(problem, Grid(reference.alphas))

    def _search_path(self, problem: Problem, grid: Grid) -> "SolutionPath":
        """The path on all rows that a search scores."""
        return self._path(problem, grid)

    def _walk(self, problem: Problem, in_fold: bool = False) -> "Walk | None":
        """A way to follow the path stretch by stretch; None if the default path is complete as it is."""
        return None

    def _review(self, problem: Problem, alpha: float, intercept: Any, coef: Floats) -> Fitted:
        """For a fit that the user gets, and not only a fold's: warns if it is not what it seems, and returns any
        further attributes."""
        return {}

    def _stand_in(self) -> Coefficients:
        """What a scorer is given, once it has a fit's attributes."""
        return FamilyPredictor()

    def _path_length(self, grid: Grid) -> int | None:
        return grid.size

    def _prefers_gram(self, problem: Problem, paths: int) -> bool:
        """Whether that many paths on subsets of the rows should share Gram matrices."""
        return routes.descent_prefers_gram(problem, paths * routes.PATH)

    def _finish(self, problem: Problem) -> Self:
        return self._commit_fit(problem, self._fit(problem))

    def _read(
        self, X: Data, y: Data, sample_weight: Data, many_targets: bool, offset: Data = None, strata: Data = None
    ) -> Problem:
        if self._takes_moments_of(X):
            from .._data.moments import Moments

            self._require_moments_will_do(offset)
            return self._read_moments(Moments.from_dask(X, y, sample_weight, verbose=self.verbose), many_targets)
        kind: type[Problem] = Problem
        if is_dask(X):
            from .._data.remote_problem import RemoteProblem
            from .._data.remote_x import read_remote

            matrix, (y, sample_weight, offset, strata) = read_remote(
                X, y=y, sample_weight=sample_weight, offset=offset, strata=strata
            )
            labels, encoding, kind = matrix.labels, matrix.encoding, RemoteProblem
        else:
            matrix, labels, encoding = read_design(X)
        n_rows, family = matrix.shape[0], self._family
        response = family.read(y, n_rows, many_targets)
        if strata is not None:
            from .._families.cox import in_strata

            response = in_strata(response, strata)
        family = family.suited_to(response)
        weights, Y = as_weights(sample_weight, n_rows), response.values.reshape(n_rows, -1)
        n_predictors = family.n_predictors(response.classes)
        if (offsets := family.read_offsets(offset, n_rows, n_predictors)) is not None and family.is_quadratic:
            Y = Y - offsets[:, None]
        # Without an intercept in the loss, centring changes nothing but the rounding.
        settings = self.fit_intercept or family.has_times, self.standardize, make_team(self.n_jobs)
        problem = kind(matrix, Y, weights, None, labels, response.values.ndim == 1, *settings)
        problem.family, problem.offsets, problem.n_predictors = family, offsets, n_predictors
        problem.encoding, problem.n_jobs = encoding, self.n_jobs
        _, problem.target_labels, problem.classes, problem.spans, problem.strata = response
        return problem

    def _takes_moments_of(self, X: Data) -> bool:
        """Any other Dask X is read many times."""
        return is_dask(X) and self._family.is_quadratic

    def _require_moments_will_do(self, offset: Data = None) -> None:
        if not self._family.is_quadratic:
            raise ValueError(f"A {self._family.name} fit needs the rows: moments serve only squared error.")
        if offset is not None:
            raise ValueError("offset needs the rows in memory. With Dask input, pass y - offset as y.")

    def _read_moments(self, moments: "Moments", many_targets: bool) -> Problem:
        from .._data.moments import Moments

        self._require_moments_will_do()
        if not isinstance(moments, Moments):
            raise TypeError(f"fit_moments takes a Moments, got {type(moments).__name__}. See Moments.from_data.")
        total = moments._total()
        if len(total.xy) > 1 and not many_targets:
            raise ValueError(f"The moments hold {len(total.xy)} targets, but this takes one. Fit each apart.")
        flat = moments._flat or not many_targets
        settings = moments._labels, flat, self.fit_intercept, self.standardize, make_team(self.n_jobs)
        problem = Problem(None, None, None, total, *settings)
        problem.encoding, problem.target_labels, problem.n_jobs = moments._encoding, moments._target_labels, self.n_jobs
        return problem


def fit_each_target(problem: Problem, solves: int, fit: Callable[[Problem, int], Fitted]) -> Fitted:
    """Fits the targets apart, sharing the first pass. As in scikit-learn, one column of y gives a flat
    `coef_`, and results that are not arrays of one shape become lists."""
    problem.prepare(solves * problem.n_targets)
    if problem.flat:
        return fit(problem, 0)
    work = problem.n_targets * routes.descent_work(problem, solves)
    fits = problem.map(lambda k, team: fit(problem.target(k, team), k), range(problem.n_targets), work)
    if len(fits) == 1:
        return fits[0] | {"intercept_": np.array([fits[0]["intercept_"]])}
    listed = ("n_iter_", "alphas_", "active_", "_path_")
    return {name: (list if name in listed else np.array)([fit[name] for fit in fits]) for name in fits[0]}
