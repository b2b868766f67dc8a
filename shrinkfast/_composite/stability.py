"""Stability selection, on complementary halves of the rows (Shah and Samworth, 2013)."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.estimator import Estimator, fitted_columns, in_memory
from .._base.frames import is_sparse
from .._base.inputs import check_finite
from .._base.parameters import NONE, Allowed, estimator, integer, number, parameter
from .._base.storage import require_array
from .._base.types import Array, Data, Fitted, Indices
from .._core.runtime.team import Team
from .._data import routes
from .._data.folds import generator, rows_by_label
from .._data.problem import Problem
from .._linear.lasso import Lasso
from .._linear.model import LinearModel
from .first_entries import first_entries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MODEL = Allowed("a shrinkfast linear model with a sparse path", lambda v: isinstance(v, LinearModel))
_EVEN = Allowed("an even number of at least 2", lambda v: integer(2).contains(v) and v % 2 == 0)


@estimator
class StabilitySelection(Estimator):
    """Keeps the columns that a sparse model takes first on most random halves of the rows.

    Each half selects the first `n_selected_` columns to enter its path. That count is the largest at which at most
    `expected_false` columns of noise are expected to reach the threshold.

    Fitted: `probabilities_`, the share of the halves that select each column; `support_`, where that reaches
    `threshold_`; and `n_selected_`.

    >>> wide = np.c_[X, rng.normal(size=(100, 200))]
    >>> sf.StabilitySelection(random_state=0).fit(wide, y).get_support(indices=True).tolist()
    [0, 1]
    """

    model: LinearModel | None = parameter(
        "Any model whose path has exact zeros. None is `Lasso(standardize=True)`.",
        NONE | _MODEL,
        default=None,
        kw_only=False,
    )
    n_resamples: int = parameter("The halves to fit, in pairs that share no row.", _EVEN, default=100, kw_only=False)
    expected_false: float = parameter(
        "A bound on the mean number of false selections.", number(0, above=True), default=1.0, kw_only=False
    )
    random_state: Any = parameter("The seed or generator of the halves.", default=None, kw_only=False)
    threshold: float = parameter(
        "The share of the halves that must select a column.", number(0.5, 1, above=True), default=0.75
    )

    def fit(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None, strata: Data = None) -> Self:
        """Fits the halves, each with its share of every class or of the events. `offset` and `strata` are the
        model's."""
        self._check_parameters()
        model = (Lasso(standardize=True) if self.model is None else self.model)._with(verbose=False)
        model.n_jobs = model.n_jobs if self.n_jobs is None else self.n_jobs
        model._check_parameters()
        X, y, *others = in_memory(X, y, sample_weight, offset, strata)
        problem = model._read(X, y, others[0], model._path_takes_many_targets, *others[1:])
        encoding, halves = problem.encoding, self._halves(problem)
        sizes = np.ones(problem.n_columns, np.intp) if encoding is None else encoding.sizes
        owners = np.repeat(np.arange(len(sizes)), sizes)
        count, threshold = self._count_and_threshold(len(sizes), len(halves[0]))

        def select(rows: Indices, team: Team) -> Indices | None:
            return first_entries(model, problem.some_rows(rows, team), owners, count)

        selections = problem.map(select, halves, len(halves) * routes.descent_work(problem, routes.PATH))
        if not (chosen := [each for each in selections if each is not None]):
            raise ValueError(
                f"{model!r} takes in more than {count} columns at once, so it selects none. It needs a path with exact "
                "zeros; for large groups, raise expected_false."
            )
        probabilities = np.bincount(np.concatenate(chosen), minlength=len(sizes)) / len(halves)
        fitted: Fitted = {"probabilities_": probabilities, "support_": probabilities >= threshold}
        fitted |= fitted_columns(len(sizes), problem.labels if encoding is None else encoding.labels)
        fitted |= {} if encoding is None else {"_encoding_": encoding}
        return self._commit(fitted | {"threshold_": threshold, "n_selected_": count})

    def _halves(self, problem: Problem) -> list[Indices]:
        """Shuffled rows, class by class, are dealt out in turn."""
        problem.summary()  # places any value that is not finite
        random, rows = generator(self.random_state), problem.observed().used(np.arange(problem.n_rows))
        if len(rows) < 4:
            raise ValueError(f"Stability selection needs at least 4 rows to halve, got n_samples={len(rows)}.")
        labels = problem.family.fold_labels(problem.observed().y)
        classes = [rows] if labels is None else [rows[members] for members in rows_by_label(labels[rows])]
        halves = []
        for _ in range(self.n_resamples // 2):
            order = np.concatenate([random.permutation(members) for members in classes])
            halves += [np.sort(order[first::2]) for first in (0, 1)]
        return halves

    def _count_and_threshold(self, n_columns: int, n_rows: int) -> tuple[int, float]:
        """At most C q^2 / p false selections are expected, with q selected from each half. C is Meinshausen and
        Buehlmann's, or less if the counts of noise columns are unimodal and q / p is small enough."""
        tau, pairs, allowed = self.threshold, self.n_resamples // 2, self.expected_false * n_columns
        gain = 2 * (2 * tau - 1 - 0.5 / pairs) if tau <= 0.75 else (1 + 1 / pairs) / (4 * (1 - tau + 0.5 / pairs))
        widest = math.sqrt(min(1 / 3, max(tau - 0.5, (tau - 0.5 - 0.5 / pairs) / 0.75))) * n_columns
        count = max(math.sqrt(allowed * (2 * tau - 1)), min(math.sqrt(allowed * max(gain, 0)), widest))
        if count < 1:  # even one from each half needs a higher threshold
            return 1, (1 + 1 / allowed) / 2
        return int(min(count, n_columns, max(1, n_rows - 1))), float(tau)

    def get_support(self, indices: bool = False) -> Array:
        """Which columns are kept: a mask, or their numbers."""
        self._check_fitted()
        support: Array = vars(self)["support_"]
        return np.flatnonzero(support) if indices else support.copy()

    def get_feature_names_out(self, input_features: Data = None) -> Array:
        """The names of the kept columns."""
        names = self._names()
        if input_features is not None:
            given = np.asarray(input_features, object)
            if len(given) != len(names):
                raise ValueError(f"input_features should have length equal to number of features ({len(names)}).")
            if "feature_names_in_" in vars(self) and not np.array_equal(given, names):
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = given
        return np.asarray(names[self.get_support()])

    def _names(self) -> Array:
        width, fitted = self._check_fitted(), vars(self)
        return np.array(
            fitted.get("feature_names_in_", fitted.get("_labels_", [f"x{j}" for j in range(width)])), object
        )

    def transform(self, X: Data) -> Any:
        """The kept columns of X. A frame stays a frame, and sparse X stays sparse."""
        from .._base.categories import as_frame

        (X,), kept = in_memory(X), self.get_support(indices=True)
        matrix, labels = self._read_new_rows(X)
        check_finite(matrix, "X", labels)
        if (frame := as_frame(X)) is not None:
            if len(kept) == 0:  # a frame without columns would lose its rows
                return np.empty((len(frame), 0))
            return frame[:, kept.tolist()].to_native()
        return (X.tocsr() if is_sparse(X) else np.asarray(X))[:, kept]

    def fit_transform(self, X: Data, y: Data, **fit_parameters: Any) -> Any:
        """Fits, and returns the columns of X that are kept."""
        return self.fit(X, y, **fit_parameters).transform(X)

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each column, by name, with its `probability` and whether it is `selected`."""
        from .._base.display import frame_of

        names, shares = self._names().tolist(), vars(self)["probabilities_"].copy()
        return frame_of({"name": names, "probability": shares, "selected": self.get_support()}, backend, ["name"])

    def summary(self, rows: int | None = 20) -> str:
        """The columns that are selected most often."""
        from .._base.display import figures, printable, report

        names, fitted = self._names(), vars(self)
        shown = self._most_often(rows)
        facts = {
            "selected in each half": f"{fitted['n_selected_']} of {len(names)}",
            "kept": f"{fitted['support_'].sum()}, at a threshold of {fitted['threshold_']:.3g}",
        }
        table = [["", *map(printable, names[shown])], figures("probability", fitted["probabilities_"][shown], 3)]
        return report(repr(self), facts, [*table, ["kept", *np.where(fitted["support_"][shown], "yes", "no")]])

    def plot(self, ax: "Axes | None" = None, *, rows: int | None = 20, **style: Any) -> "Axes":
        """Draws the probabilities of the columns that are selected most often, and the threshold. `style` goes to
        Matplotlib's `plot`."""
        from .._base.plotting import axes_or_new, styled

        names, fitted, ax = self._names(), vars(self), axes_or_new(ax)
        shown = self._most_often(rows)
        shares, places = fitted["probabilities_"][shown], np.arange(len(shown))
        ax.hlines(places, 0, shares, np.where(fitted["support_"][shown], "0.3", "0.8").tolist(), linewidth=1)
        ax.plot(shares, places, **styled(style, marker="o", linestyle="", clip_on=False))
        ax.axvline(fitted["threshold_"], color="0.3", linestyle="--", linewidth=1)
        ax.set_yticks(places, list(map(str, names[shown])), parse_math=False, usetex=False)
        ax.set(xlim=(0, 1.02), ylim=(max(len(shown), 1) - 0.5, -0.5), xlabel="share of the halves that select it")
        return ax

    def _most_often(self, rows: int | None) -> Indices:
        (NONE | integer(0)).check("rows", rows)
        shares = vars(self)["probabilities_"]
        return np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)][:rows]

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "_committed_" in state:
            require_array(state["probabilities_"], "probabilities_", (state["n_features_in_"],))
            require_array(state["support_"], "support_", (state["n_features_in_"],), "b")

    # scikit-learn calls the rest, so importing it here costs nothing.

    def _more_tags(self) -> dict[str, Any]:
        """The tags of scikit-learn before 1.6."""
        return {"requires_y": True}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=True), TransformerTags(), input_tags=InputTags(sparse=True))
