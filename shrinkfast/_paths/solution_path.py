"""The fits of one model along its tuning parameter."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.estimator import read_fitted_columns
from .._base.labels import remembered
from .._base.parameters import number
from .._base.storage import Stored, require, require_array, require_finite
from .._base.threads import make_team
from .._base.types import Array, Data, Floats, Indices
from .._data.column_settings import ColumnSettings
from .._data.prediction import expand, predict_from_columns
from .._data.problem import Problem
from .._families.base import Family
from .._families.named import family_of, is_family

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array

    from .._base.categories import Encoding

_NO_DF = np.empty(0)  # of a stretch, until its walk has finished the path
_BY_POINT = "alphas", "intercepts", "r2", "dual_gaps", "n_iter"
_BY_COLUMN = "_linear", "_squared", "_scales", "_groups", "_grouped"
_ON_GRID = 1e-9  # relative distance within which a requested value is a stored one


class Deferred(NamedTuple):
    """A path that takes the rows, which are never stored. It is made before storing if quick, and else dropped."""

    make: Callable[[], "SolutionPath"]
    is_quick: bool


class SolutionPath(Stored):
    """Coefficients along a decreasing sequence of alphas, as `model.path` returns them.

    With several targets, which ridge and PCR take, each array has an axis of targets after the first. A multi-task or
    multinomial path has that axis in `coefs` and `intercepts` alone.

    Attributes
    ----------
    alphas, intercepts : (m,)
        One for each fit.
    coefs : (m, p)
        Made anew on each access. `sparse_coefs` is the same in CSR form.
    nonzeros : (m,)
        The number of columns in use.
    df : (m,)
        The effective degrees of freedom, without the intercept.
    deviance_ratio, r2 : (m,)
        Two names for the share of the null deviance that is explained.
    dual_gaps : (m,)
        0 for direct methods, and the stationarity measure for non-convex penalties.
    n_iter : (m,)
        The iterations at each alpha.
    feature_names : (p,) or None
        The names of the coefficients; a categorical column has one for each level.
    classes : array or None
        The sorted labels of a binomial or multinomial y.
    """

    # Of an iterated ridge path: its twin from a decomposition, which is made when `at` first leaves the grid.
    _exact: "SolutionPath | Deferred | None" = None
    _family: str | Family = "gaussian"
    _encoding: "Encoding | None" = None
    _groups: Indices | None = None
    _grouped: Floats | None = None
    classes: Array | None = None
    _choices: list[tuple[str, float]] | None = None  # a search's, each at a point or between two

    def __init__(
        self,
        problem: Problem,
        settings: ColumnSettings,
        alphas: Floats,
        columns: Indices,
        values: Floats,
        intercepts: Floats,
        losses: Floats,
        df: Floats | Callable[[], Floats] = _NO_DF,
        *,
        dual_gaps: Floats | None = None,
        n_iter: Floats | None = None,
        budget_terms: tuple[float, float, float] = (1.0, 0.0, 1.0),
    ) -> None:
        """`values` are the coefficients of `columns`; all others are zero throughout."""
        self.alphas, self.intercepts, self._columns, self._values, self._df = (
            alphas,
            intercepts,
            columns,
            values,
            df,
        )
        self.n_features, self._labels, self._n_jobs = problem.n_columns, remembered(problem.labels), problem.n_jobs
        self.dual_gaps = np.zeros(len(alphas)) if dual_gaps is None else dual_gaps
        self.n_iter = np.ones(len(alphas), dtype=int) if n_iter is None else n_iter.astype(int)
        null = problem.null_deviances()
        null = null if losses.ndim > 1 else null.sum()
        self.r2 = 1 - np.divide(losses, null, out=np.sign(losses), where=null > 0)
        if not problem.family.is_quadratic:
            self._family, self.classes = problem.family.stored, problem.classes
        if problem.encoding is not None:
            self._encoding = problem.encoding
        self._scales = None if settings.scales is None else settings.scales[columns]
        # The budget of coefficients b is sum _linear |b|^_power + _squared b^2.
        linear, squared, self._power = budget_terms
        self._linear = linear * settings.weights(columns, self._power)
        self._squared = squared * settings.weights(columns, 2)
        if (groups := settings.groups) is not None:  # and the norm of _grouped * b on each of the _groups
            self._groups = groups.numbers[columns]
            self._grouped = (1 - groups.within) * np.sqrt(groups.sizes[columns]) * self._linear
            self._linear = groups.within * self._linear

    @staticmethod
    def _joined(stretches: "Sequence[SolutionPath]") -> "SolutionPath":
        """Consecutive stretches of one path, as one."""
        if len(stretches) == 1:
            return stretches[0]
        path, stops = object.__new__(SolutionPath), np.cumsum([len(stretch) for stretch in stretches])
        vars(path).update(vars(stretches[0]))
        for name in _BY_POINT:
            setattr(path, name, np.concatenate([getattr(stretch, name) for stretch in stretches]))
        path._columns, sources = np.unique(np.concatenate([each._columns for each in stretches]), return_index=True)
        for name in _BY_COLUMN:
            if getattr(path, name) is not None:
                setattr(path, name, np.concatenate([getattr(stretch, name) for stretch in stretches])[sources])
        if all(len(stretch._columns) == len(path._columns) for stretch in stretches):
            path._values = np.concatenate([stretch._values for stretch in stretches])
            return path
        path._values = np.zeros((*path.intercepts.shape, len(path._columns)))
        for stretch, stop in zip(stretches, stops, strict=True):
            path._values[stop - len(stretch) : stop][..., np.searchsorted(path._columns, stretch._columns)] = (
                stretch._values
            )
        return path

    def _first(self, count: int) -> "SolutionPath":
        path = object.__new__(SolutionPath)
        vars(path).update(vars(self), **{name: getattr(self, name)[:count] for name in (*_BY_POINT, "_values")})
        return path

    def __len__(self) -> int:
        return len(self.alphas)

    def __repr__(self) -> str:
        span = f"alpha {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}"
        return f"<SolutionPath: {len(self)} points, {span}, {len(self._columns)} of {self.n_features} columns used>"

    def _repr_html_(self) -> str:
        from .path_tables import describe_path

        return describe_path(self)._repr_html_()

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each point, and each target or class: `alpha`, `nonzeros`, `deviance_ratio`, `intercept`, and the
        coefficients by name. `backend` may also be "polars" or "pyarrow"."""
        from .path_tables import path_frame

        return path_frame(self, backend)

    @property
    def nonzeros(self) -> Indices:
        """The number of columns in use at each alpha, for any target or class."""
        return np.asarray(np.count_nonzero(self._in_use(), axis=1))

    def _in_use(self) -> Array:
        """For each point and stored column."""
        used = self._values != 0
        return np.asarray(used if used.ndim == 2 else used.any(axis=1))

    @property
    def feature_names(self) -> Array | None:
        return self._labels if isinstance(self._labels, np.ndarray) else None

    @property
    def deviance_ratio(self) -> Floats:
        return np.asarray(self.r2)

    @property
    def coefs(self) -> Floats:
        coefs = expand(self._columns, self._values, self.n_features)
        return coefs.copy() if coefs is self._values else coefs

    @property
    def sparse_coefs(self) -> "csr_array[np.float64]":
        """One row for each point (and target)."""
        import scipy.sparse

        used = scipy.sparse.csr_array(self._stacked())
        parts = used.data, self._columns[used.indices], used.indptr
        return scipy.sparse.csr_array(parts, shape=(used.shape[0], self.n_features))

    @property
    def df(self) -> Floats:
        if callable(df := self._df):  # read once, as another thread may replace it
            df = self._df = df()
        return df

    def predict(self, X: Data, offset: Data = None) -> Floats:
        """(n, m), or (n, m, targets or classes): for each point, what the model's own `predict` gives."""
        matrix, labels = read_fitted_columns(X, "SolutionPath", self.n_features, self._labels, self._encoding)
        rows = predict_from_columns(
            matrix, labels, self._columns, self._stacked(), self.intercepts.ravel(), make_team(self._n_jobs)
        )
        family, n_rows = family_of(self._family), matrix.shape[0]
        if (offsets := family.read_offsets(offset, n_rows, self.intercepts[0].size)) is not None:
            rows.reshape(len(self), -1, n_rows)[:] += offsets.T
        return family.mean(rows.T.reshape(n_rows, *self.intercepts.shape))

    def at(
        self,
        alpha: float | None = None,
        *,
        budget: float | None = None,
        fraction: float | None = None,
        interpolate: bool = False,
    ) -> tuple[Any, Floats]:
        """(intercept, coef) at one alpha, budget, or fraction of the budget at the path's end.

        LARS and ridge paths are exact anywhere. Other paths know only their grid. Off it they raise, or with
        `interpolate` take the straight line between the points on either side, as glmnet does.
        """
        given = {k: v for k, v in (("alpha", alpha), ("budget", budget), ("fraction", fraction)) if v is not None}
        if len(given) != 1:
            raise ValueError("at() takes exactly one of alpha, budget and fraction.")
        ((name, value),) = given.items()
        number(0, 1 if name == "fraction" else np.inf).check(name, value)
        if interpolate and not self._is_exact_anywhere:
            return self._interpolated(name, value)
        if self._exact is not None and not (name == "alpha" and value in self.alphas):
            return self._exact_twin().at(alpha, budget=budget, fraction=fraction)
        if name == "alpha":
            intercept, values = self._at_alpha(value)
        elif self.intercepts.ndim > 1:
            raise ValueError(f"With many targets or classes each has its own {name}. Ask by alpha, or fit one target.")
        else:
            intercept, values = self._at_budget(value if name == "budget" else value * self._full_budget())
        return intercept, np.array(expand(self._columns, values, self.n_features))

    def plot(self, x: str | None = None, ax: "Axes | None" = None, of_class: Any = None, **style: Any) -> "Axes":
        """Draws each coefficient against `x`, which is "alpha", "norm", "df" or "nonzeros", and names the largest.

        The counts of nonzeros run along the top, and the path of a search has its choices marked. A multinomial path
        shows all classes, or the one whose label is `of_class`. `style` goes to Matplotlib's `plot`.
        """
        from .path_plot import plot_path

        return plot_path(self, x, ax, of_class, style)

    @property
    def _is_exact_anywhere(self) -> bool:
        return self._exact is not None

    def _sizes(self) -> tuple[str, Indices] | None:
        """If its points are counts of something, and not alphas: the name of that parameter, and its values."""
        return None

    def _parameter(self) -> tuple[str, Array]:
        """What the points are values of: its name, and those values."""
        return self._sizes() or ("alpha", self.alphas)

    def _interpolated(self, name: str, value: float) -> tuple[Any, Floats]:
        if self._sizes() is not None or (name != "alpha" and self.intercepts.ndim > 1):
            raise ValueError(f"This path has no fits between its points by {name}.")
        grid = -self.alphas if name == "alpha" else np.maximum.accumulate(self._budgets(self._values))
        wanted = -value if name == "alpha" else value * (grid[-1] if name == "fraction" else 1)
        stays_empty = not self._values[0].any()  # at any larger alpha
        if wanted > grid[-1] + _ON_GRID * abs(wanted) or (
            wanted < grid[0] - _ON_GRID * abs(wanted) and not stays_empty
        ):
            ends = sorted(np.abs(grid[[0, -1]]) / (grid[-1] if name == "fraction" else 1))
            raise ValueError(f"{name}={value:g} is outside this path, which runs from {ends[0]:g} to {ends[1]:g}.")
        share, before = math.modf(np.interp(wanted, grid, np.arange(len(grid))))
        points = self._point(int(before)), self._point(min(int(before) + 1, len(grid) - 1))
        intercept, coef = ((1 - share) * first + share * second for first, second in zip(*points, strict=True))
        return intercept, coef

    def _exact_twin(self) -> "SolutionPath":
        if isinstance(exact := self._exact, Deferred):
            exact = self._exact = exact.make()
        assert exact is not None
        return exact

    def _stacked(self) -> Floats:
        """The stored coefficients with one row for each point and target."""
        return np.ascontiguousarray(self._values).reshape(self.intercepts.size, len(self._columns))

    def _point(self, index: Any) -> tuple[Any, Floats]:
        """An array of indices gives each target its own point."""
        index = (index, np.arange(len(index))) if isinstance(index, np.ndarray) else index
        return self.intercepts[index], np.array(expand(self._columns, self._values[index], self.n_features))

    def _active(self) -> list[int]:
        """The nonzero columns at the end, in the order in which they last entered."""
        nonzero = self._values != 0
        last = np.flatnonzero(nonzero[-1])
        since = np.argmin(nonzero[::-1, last], axis=0)
        active: list[int] = self._columns[last[np.argsort(-since, kind="stable")]].tolist()
        return active

    def _budgets(self, values: Floats) -> Floats:
        sizes = np.abs(values) if self._power == 1 else np.abs(values) ** self._power * (values != 0)
        budgets: Floats = (sizes * self._linear + values**2 * self._squared).sum(axis=-1)
        if self._groups is None or self._grouped is None:
            return budgets
        squares = np.atleast_2d(self._grouped * values) ** 2
        norms = [np.sqrt(np.bincount(self._groups, row)).sum() for row in squares]
        return np.asarray(budgets + np.reshape(norms, np.shape(budgets)))

    def _full_budget(self) -> float:
        return float(self._budgets(self._values[-1]))

    def _at_alpha(self, alpha: float) -> tuple[Any, Floats]:
        return self._on_grid("alpha", self.alphas, alpha)

    def _at_budget(self, budget: float) -> tuple[Any, Floats]:
        return self._on_grid("budget", self._budgets(self._values), budget)

    def _on_grid(self, name: str, grid: Floats, value: float) -> tuple[Any, Floats]:
        nearest = int(np.argmin(np.abs(grid - value)))
        if abs(grid[nearest] - value) > _ON_GRID * value:
            raise ValueError(
                f"{name}={value:g} is not on this path's grid; the nearest is {float(grid[nearest])!r}. Fit the "
                f"model at that {name}, pass interpolate=True, or use LassoLars, whose path is exact everywhere."
            )
        return self.intercepts[nearest], self._values[nearest]

    def _state(self) -> dict[str, Any]:
        from .degrees import Degrees

        deferred = isinstance(self._df, Degrees) and self._df.is_worth_storing()
        state = vars(self) | {"_df": self._df if deferred else self.df}
        if isinstance(self._exact, Deferred):
            state["_exact"] = self._exact_twin() if self._exact.is_quick else None
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        columns: Array = self._columns
        require(is_family(self._family), "the family is unknown")
        require_array(self.alphas, "alphas", self.intercepts.shape[:1])
        if "_values" in state:  # a ridge path of many targets computes them
            require_array(self._values, "coefs", (*self.intercepts.shape, len(columns)))
        is_pooled = self.classes is not None or np.ndim(self.r2) == 1
        require_array(self.r2, "r2", self.alphas.shape if is_pooled else self.intercepts.shape)
        if self.classes is not None:
            require(self.intercepts.shape[1:] in ((), self.classes.shape), "the classes do not fit the intercepts")
        if not isinstance(self._df, Stored):
            require_array(self._df, "df", self.alphas.shape)
        require_array(self._linear, "the budget's weights", columns.shape)
        require_array(self._squared, "the budget's weights", columns.shape)
        if self._groups is not None:
            require_array(self._grouped, "the budget's weights", columns.shape)
            numbers: Array = self._groups
            are_numbers = numbers.shape == columns.shape and numbers.dtype.kind == "i"
            require(are_numbers and ((numbers >= 0) & (numbers < self.n_features)).all(), "the groups are out of range")
        require_finite("the path's coefficients", state.get("_values", 0), self.intercepts)
        require(self._labels is None or len(self._labels) == self.n_features, "the names do not fit the columns")
        require(self._encoding is None or self._encoding.sizes.sum() == self.n_features, "the levels do not add up")
        inside = np.diff(columns, prepend=-1, append=self.n_features) > 0
        require(columns.dtype.kind == "i" and inside.all(), "the path's columns are out of range")
