"""The held-out error of every k, from one search for the largest."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.types import Floats, Indices, Matrix
from .._data.folds import Folds, blocks_of
from .._selection.curve import CVCurve
from .._selection.scoring import Scorer
from .averaging import Targets, predict_each_count
from .index import Index, Queries
from .metric import Spread, read_metric
from .nearest import ByNearest

_Chunks = Iterator[tuple[Indices, Floats]]  # some rows, and their predictions (rows, counts, targets)


class HeldOutNeighbours:
    """`index` has all rows. Without `folds`, each row is left out in turn."""

    def __init__(
        self,
        model: ByNearest,
        index: Index,
        X: Matrix,
        labels: list[Any] | None,
        targets: Targets,
        folds: Folds | None,
        scorer: Scorer | None,
    ) -> None:
        self.model, self.index, self.X, self.labels = model, index, X, labels
        self.targets, self.folds, self.scorer = targets, folds, scorer

    def score(self, counts: list[int], weights: Any, stores: bool) -> tuple[CVCurve, Floats | None]:
        """The curve, and if it `stores` them the predictions, which are NaN for a row that is never held out."""
        self._counts, self._weights = counts, weights
        self._stored = np.full((self.index.n_rows, len(counts), self.targets.shape[1]), np.nan) if stores else None
        return self._leave_one_out() if self.folds is None else self._by_folds(self.folds), self._stored

    def _predict(self, index: Index, queries: Queries, targets: Targets, rows: Indices) -> _Chunks:
        """Under leave-one-out, `standardize` is redone without each row."""
        model, width = self.model, self.X.shape[1]
        spread = Spread(self.X, self.labels) if model.standardize and self.folds is None else None
        index.check_count("n_neighbors", self._counts[-1], queries)
        for some, chunk in queries.in_chunks(self._counts[-1] * targets.shape[1]):
            if spread is not None:
                scale = read_metric(model.metric, model.p, model._metric_options(self.labels, width), width)[1]
                chunk.scales = spread.standardized_without_each(some, scale)
            predictions = predict_each_count(index, chunk, targets, self._counts, self._weights, model.ties)
            if self._stored is not None:
                self._stored[rows[some]] = predictions
            yield rows[some], predictions

    def _in_fold(self, train: Indices, test: Indices) -> _Chunks:
        X, queries, labels = self.X[train], self.X[test], self.labels
        if self.model.metric == "precomputed":
            X, queries, labels = X[:, train], queries[:, train], None
        index = self.model._build(X, labels)
        return self._predict(index, self.model._queries(index, queries, labels), self.targets[train], test)

    def _squared_errors(self, rows: Indices, predictions: Floats) -> Floats:
        """(counts, rows), averaged over the targets. It overwrites the predictions."""
        predictions -= self.targets.take(rows, axis=0)[:, None]
        errors: Floats = np.einsum("mkt,mkt->mk", predictions, predictions).T / predictions.shape[2]
        return errors

    def _scored(self, scorer: Scorer, chunks: _Chunks) -> Floats:
        rows, predictions = map(np.concatenate, zip(*chunks, strict=True))
        return scorer.pooled_errors(predictions, rows)

    def _curve_of_means(self, mean: Floats, se: Floats | None = None) -> CVCurve:
        return CVCurve.from_means("n_neighbors", np.array(self._counts), mean, np.nan * mean if se is None else se)

    def _leave_one_out(self) -> CVCurve:
        n, queries = self.index.n_rows, self.model._queries(self.index, None, None)
        chunks = self._predict(self.index, queries, self.targets, np.arange(n))
        if self.scorer is not None:
            return self._curve_of_means(self._scored(self.scorer, chunks))
        curves, sizes = [], []
        for rows, predictions in chunks:
            errors = self._squared_errors(rows, predictions)
            curve = CVCurve("n_neighbors", np.array(self._counts), errors, np.ones(len(rows)))
            if len(rows) == n:
                return curve
            curves.append((curve.mean, np.nan_to_num(curve.se)))  # a chunk of one row has no spread
            sizes.append([len(rows)])
        # The errors of every row for every k would dwarf the data, so only their moments are merged.
        (means, ses), m = np.stack(curves, axis=1), np.array(sizes, float)
        mean = (m / n * means).sum(axis=0)
        roots_of_squares = np.vstack([ses * np.sqrt(m * (m - 1)), (means - mean) * np.sqrt(m)])
        return self._curve_of_means(mean, np.hypot.reduce(roots_of_squares) / np.sqrt(n * (n - 1.0)))

    def _by_folds(self, folds: Folds) -> CVCurve:
        def errors(fold: int, test: Indices) -> Floats:
            chunks = self._in_fold(folds.train(fold), test)
            if self.scorer is not None:
                return self._scored(self.scorer, chunks)
            return np.asarray(sum(self._squared_errors(*chunk).sum(axis=1) for chunk in chunks) / len(test))

        if self.scorer is not None and self.scorer.needs_pooling(folds.tests):
            chunks = (
                chunk for fold, test in enumerate(folds.tests) for chunk in self._in_fold(folds.train(fold), test)
            )
            return self._curve_of_means(self._scored(self.scorer, chunks))
        independent, blocks = folds.independent(None), None
        if independent <= 1:
            blocks = np.column_stack([errors(0, rows) for rows in blocks_of(folds.tests[0], None)])
        return CVCurve(
            "n_neighbors",
            np.array(self._counts),
            np.column_stack([errors(*fold) for fold in enumerate(folds.tests)]),
            folds.test_weights(None),
            independent_folds=independent,
            block_errors=blocks,
        )
