"""Chooses k by cross-validation, scoring every k from one search."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._base.parameters import FLAG, each, estimator, parameter
from .._base.storage import require
from .._base.types import Array, Data, Floats
from .._selection.curve import CVCurve, SelectionRule
from .._selection.folds import CV_DOC, Folds, make_folds
from .averaging import predict_each_count
from .index import COUNT, NeighborIndex, Queries
from .metric import Spread
from .model import NeighborsModel


@estimator
class KNeighborsRegressorCV(NeighborsModel, SelectionRule):
    """Nearest-neighbour regression with k chosen by held-out mean squared error.

    One search for the largest k scores them all. Each error equals that of a refit without the held-out
    rows, `standardize` included. A larger k counts as the simpler model.

    Fitted, beyond `KNeighborsRegressor`'s attributes: `n_neighbors_`, `n_neighbors_min_`, `n_neighbors_1se_`
    and `cv_curve_`.
    """

    n_neighbors: Sequence[int] = parameter(
        "The values of k to try. Those above the size of a training set are left out.",
        each(COUNT),
        default=tuple(range(1, 51)),
        kw_only=False,
    )
    cv: Any = parameter(f"'loo' leaves out each row, or each of fit's groups. Otherwise: {CV_DOC}", default="loo")
    shuffle: bool = parameter("Shuffles the rows before a fold count divides them.", FLAG, default=False)
    random_state: Any = parameter("The seed of `shuffle`.", default=None)

    @property
    def _count(self) -> int:
        return int(vars(self)["n_neighbors_"])

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Scores each k, then keeps all rows. Rows with one label in `groups` are held out together."""
        X, labels, y = self._read_training(X, y)
        index, targets = self._build(X, labels), y.reshape(len(y), -1)
        leave_one_out = isinstance(self.cv, str) and self.cv == "loo"
        if leave_one_out and groups is None:
            curve = self._leave_one_out(index, X, labels, targets)
        else:
            cv = groups if leave_one_out else self.cv
            folds = make_folds(cv, X, y, groups, shuffle=self.shuffle, random_state=self.random_state)
            curve = self._by_folds(folds, X, labels, targets)
        return self._commit(
            self._fitted(index, labels, y)
            | {
                "cv_curve_": curve,
                "n_neighbors_": int(curve.values[curve.index(self.rule)]),
                "n_neighbors_min_": int(curve.values[curve.index_min]),
                "n_neighbors_1se_": int(curve.values[curve.index_1se]),
            }
        )

    def _counts_up_to(self, n_training: int, n_rows: int) -> list[int]:
        counts = sorted({int(k) for k in self.n_neighbors if k <= n_training})
        if not counts:
            raise ValueError(
                f"Every value of n_neighbors is more than the {n_training} rows of the smallest training set "
                f"(n_samples={n_rows}). Try fewer neighbours."
            )
        return counts

    def _squared_errors(
        self, index: NeighborIndex, queries: Queries, targets: Floats, counts: list[int], actual: Floats
    ) -> Floats:
        """(len(counts), m), averaged over the targets."""
        misses = predict_each_count(index, queries, targets, counts, self.weights, self.ties)
        misses -= actual[:, None]
        errors: Floats = np.einsum("mkt,mkt->mk", misses, misses).T / targets.shape[1]
        return errors

    def _leave_one_out(self, index: NeighborIndex, X: Array, labels: list[Any] | None, targets: Floats) -> CVCurve:
        counts = self._counts_up_to(len(X) - 1, len(X))
        curves, sizes = [], []
        spread = Spread(X, labels) if self.standardize else None
        queries = Queries(X, labels, self.algorithm, self.n_jobs, first_own=0)
        for rows, chunk in queries.in_chunks(counts[-1] * targets.shape[1]):
            if spread is not None:
                chunk.scales = spread.standardized_without_each(rows, self._metric(X.shape[1])[1])
            errors = self._squared_errors(index, chunk, targets, counts, targets[rows])
            curve = CVCurve("n_neighbors", np.array(counts), errors, np.ones(len(chunk.X)))
            if len(chunk.X) == len(X):
                return curve
            curves.append((curve.mean, curve.se))
            sizes.append([len(chunk.X)])
        # The errors of every row for every k would dwarf the data, so only their moments are merged.
        (means, ses), m = np.stack(curves, axis=1), np.array(sizes, float)
        mean = (m / len(X) * means).sum(axis=0)
        roots_of_squares = np.vstack([ses * np.sqrt(m * (m - 1)), (means - mean) * np.sqrt(m)])
        se = np.hypot.reduce(roots_of_squares) / np.sqrt(len(X) * (len(X) - 1.0))
        return CVCurve.from_means("n_neighbors", np.array(counts), mean, se)

    def _by_folds(self, folds: Folds, X: Array, labels: list[Any] | None, targets: Floats) -> CVCurve:
        counts = self._counts_up_to(min(len(folds.train(fold)) for fold in range(len(folds))), len(X))
        errors = np.zeros((len(counts), len(folds)))
        for fold, test in enumerate(folds.tests):
            train = folds.train(fold)
            index, known = self._build(X.take(train, axis=0), labels), targets[train]
            queries = Queries(X.take(test, axis=0), labels, self.algorithm, self.n_jobs)
            for rows, chunk in queries.in_chunks(counts[-1] * targets.shape[1]):
                errors[:, fold] += self._squared_errors(index, chunk, known, counts, targets[test[rows]]).sum(axis=1)
        sizes = folds.test_weights(None)
        return CVCurve("n_neighbors", np.array(counts), errors / sizes, sizes)

    def _facts(self) -> dict[str, str]:
        curve: CVCurve = vars(self)["cv_curve_"]
        facts = super()._facts()
        n_folds = vars(self)["n_samples_fit_"] if curve.fold_weights is None else len(curve.fold_weights)
        facts["tried"] = (
            f"{len(curve.values)} values of k from {curve.values[0]} to {curve.values[-1]}, on {n_folds:,} folds"
        )
        for name, at in (("minimum", curve.index_min), ("1-SE rule", curve.index_1se)):
            facts[name] = f"k = {curve.values[at]}, mean squared error {curve.mean[at]:.4g} (SE {curve.se[at]:.2g})"
        return facts

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "n_features_in_" in state:
            require(isinstance(state["cv_curve_"], CVCurve), "cv_curve_ is not a curve")
            require(COUNT.contains(state["n_neighbors_"]), "n_neighbors_ is not a count")
