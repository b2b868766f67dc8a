"""The graph of Cox's partial likelihood, which `_core/model/partial_likelihood.pyx` describes.

Terms run by stratum, and back in time. Under Breslow's rule a time of death has one. Under Efron's it has one for each
of its d deaths, and in the j-th those deaths count j / d.
"""

from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats, Indices
from .._core.model.partial_likelihood import PartialLikelihood
from .base import Observed

_MOST_NODES = 2**31 - 1


class _Edges(NamedTuple):
    sources: Array
    targets: Array
    scales: Floats | None = None


class RiskSets:
    """Of the rows that have weight, which must include a death. A "moment" is a time of death in a stratum."""

    def __init__(self, observed: Observed, efron: bool) -> None:
        assert observed.spans is not None
        self._spans, self._weights = observed.spans, observed.shares()
        self._deaths, self._n_rows = self._weights * observed.y, len(observed.y)
        self._offsets = observed.offsets
        self._shift = 0.0 if observed.offsets is None else float(np.average(observed.offsets, weights=self._weights))
        self._find_moments()
        died = self._deaths[self._rows] > 0
        totals = np.bincount(self._first[died], self._deaths[self._rows[died]])
        self._sizes = np.bincount(self._first[died]) if efron else np.ones(len(totals), np.intp)  # in terms
        self._starts = np.append(0, np.cumsum(self._sizes))
        self._moment_of = np.repeat(np.arange(len(totals)), self._sizes)
        self._counted = (np.arange(1, self._starts[-1] + 1) - self._starts[self._moment_of]) / self._sizes[
            self._moment_of
        ]
        self._shares = (totals / self._sizes)[self._moment_of]
        self._floor = float(np.sum(self._shares * np.log(totals[self._moment_of] * self._counted)))
        self._is_tied = died & (self._sizes.take(self._first, mode="clip") > 1)

    def _find_moments(self) -> None:
        """Sorts the rows as the terms are, and finds for each the range of moments at which it is at risk."""
        rows = np.argsort(-self._spans[:, 1])
        if self._spans[:, 2].any():
            rows = rows[np.argsort(self._spans[rows, 2], kind="stable")]
        self._rows = rows = rows[self._weights[rows] > 0]
        starts, stops, strata = (self._spans[rows, k] for k in range(3))
        died = self._deaths[rows] > 0
        times = np.sort(-stops[died])

        def keys(values: Floats) -> Floats:
            """Increasing by stratum, and then with the number of later deaths."""
            return np.asarray(strata * (len(times) + 1) + np.searchsorted(times, -values))

        entries = keys(stops)
        firsts = np.flatnonzero(died)[np.diff(entries[died], prepend=-1) > 0]
        self.times, self.strata = stops[firsts], strata[firsts].astype(np.intp)
        self._first, self._end = (
            np.searchsorted(entries[firsts], entries),
            np.searchsorted(entries[firsts], keys(starts)),
        )

    def likelihood(self) -> PartialLikelihood:
        """Its nodes are the rows, the deaths of each tied moment, any inner nodes of a tree, and the terms."""
        tied = np.flatnonzero(self._sizes > 1)
        node_of = np.zeros(len(self._sizes), np.intp)
        node_of[tied] = self._n_rows + np.arange(len(tied))
        is_last = np.append(np.diff(self.strata) > 0, True)
        at_risk = self._first < self._end
        enters_late = not is_last[self._end[at_risk] - 1].all()
        first_term = self._n_rows + len(tied) + enters_late * len(self._shares)
        if first_term + len(self._shares) > _MOST_NODES:
            raise ValueError(f"A Cox fit takes up to {_MOST_NODES // 4} rows, got {self._n_rows}.")
        terms = np.flatnonzero(self._sizes[self._moment_of] > 1)
        edges = [_Edges(self._rows[self._is_tied], node_of[self._first[self._is_tied]])]
        from_tied = node_of[self._moment_of[terms]], first_term + terms
        if enters_late:
            edges += [_Edges(*from_tied, self._counted[terms]), *self._tree(first_term)]
        else:  # each term is the one before, and the rows that have joined since
            joins = at_risk & ~self._is_tied
            links = first_term + np.flatnonzero(np.diff(self.strata[self._moment_of]) == 0)
            edges += [
                _Edges(*from_tied, 1 / self._sizes[self._moment_of[terms]]),
                _Edges(self._rows[joins], first_term + self._starts[self._first[joins]]),
                _Edges(links, links + 1),
            ]
        return PartialLikelihood(
            np.concatenate([some.sources for some in edges], dtype=np.int32),
            np.concatenate([some.targets for some in edges], dtype=np.int32),
            np.concatenate([np.ones(len(some.sources)) if some.scales is None else some.scales for some in edges]),
            first_term + len(self._shares),
            self._shares,
            self._weights,
            self._deaths,
            None if self._offsets is None else (self._offsets - self._shift) * (self._weights > 0),
            self._floor,
        )

    def _tree(self, first_term: int) -> list[_Edges]:
        """A binary tree whose leaves are the terms. A row joins the few nodes that cover its range of them."""
        size, rows, edges = len(self._shares), self._rows, []
        root = first_term - size  # node k is at root + k, and has the children 2k and 2k + 1
        low, high = size + self._starts[self._first + self._is_tied], size + self._starts[self._end]
        while (left := low < high).any():
            rows, low, high = rows[left], low[left], high[left]
            at_low, at_high = low % 2 == 1, high % 2 == 1
            edges += [_Edges(rows[at_low], root + low[at_low]), _Edges(rows[at_high], root + high[at_high] - 1)]
            low, high = (low + 1) // 2, high // 2
        children: Indices = np.arange(2, 2 * size)
        return [*edges, _Edges(root + children // 2, root + children)]

    def log_hazards(self, fits: Floats) -> Floats:
        """The baseline hazard at each moment, for a row whose predictor is zero."""
        log_sums = self.likelihood().masses_and_sums(fits)[1] + self._shift
        return np.asarray(np.logaddexp.reduceat(np.log(self._shares) - log_sums, self._starts[:-1]))
