"""The baseline hazard of a Cox fit, and the survival curves that it gives."""

from typing import Any

import numpy as np

from .._base.classes import as_labels, encode
from .._base.inputs import as_floats
from .._base.storage import Stored, require, require_array
from .._base.types import Array, Data, Floats, Indices


class BaselineHazard(Stored):
    """For each time of death, by stratum and then in order of time. Its logarithm is kept, as a predictor of zero may
    lie far from every row's."""

    def __init__(self, times: Floats, strata: Indices, log_hazards: Floats, labels: Array | None) -> None:
        order = np.lexsort((times, strata))
        self.times, self.strata, self.log_hazards, self.labels = times[order], strata[order], log_hazards[order], labels

    def survival(self, predictors: Floats, times: Data, strata: Data) -> Floats:
        """(rows, times): the chance of surviving beyond each."""
        asked = np.atleast_1d(as_floats(times, "times"))
        if asked.ndim != 1 or np.isnan(asked).any():
            raise ValueError("times must be a number or a flat sequence of numbers, without NaN.")
        present, places = np.unique(self._stratum_of(strata, len(predictors)), return_inverse=True)
        logs = np.empty((len(present), len(asked)))  # of the cumulative hazards
        for k, stratum in enumerate(present):
            start, stop = np.searchsorted(self.strata, [stratum, stratum + 1])
            totals = np.logaddexp.accumulate(np.append(-np.inf, self.log_hazards[start:stop]))
            logs[k] = totals[np.searchsorted(self.times[start:stop], asked, "right")]
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(-np.exp(logs[places] + predictors[:, None])))

    def _stratum_of(self, strata: Data, n_rows: int) -> Indices:
        if (strata is None) != (self.labels is None):
            raise ValueError("Pass strata if, and only if, fit was given them: each has its own baseline hazard.")
        if self.labels is None or n_rows == 0:
            return np.zeros(n_rows, np.intp)
        return encode(as_labels(strata, n_rows, "strata"), self.labels, "strata")

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require_array(self.log_hazards, "the baseline hazard", np.shape(self.times))
        require_array(self.strata, "the baseline's strata", np.shape(self.times), "i")
        require(not np.isnan(self.log_hazards).any(), "the baseline hazard is not a number")
