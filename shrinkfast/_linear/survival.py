"""What a fitted Cox model can do, whether it was fitted or searched for."""

import numpy as np

from .._base.errors import UndefinedMetricWarning, warn
from .._base.estimator import predictions_to_score
from .._base.frames import is_dask
from .._base.inputs import as_weights
from .._base.parameters import parameter_group
from .._base.types import Data, Floats
from .._families.base import Observed
from .model import FamilyPredictor


@parameter_group
class SurvivalPredictor(FamilyPredictor):
    """One whose fit may be to survival times."""

    def score(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None, strata: Data = None) -> float:
        """For a Cox fit, Harrell's C over the pairs within a stratum. Otherwise the share of the deviance that is
        explained, which for squared error is R^2."""
        family = self._fitted_family()
        if not family.has_times:
            refuse_strata(strata)
            return super().score(X, y, sample_weight, offset)
        from .._families.cox import concordance, in_strata

        risks, y, sample_weight, offset, strata = predictions_to_score(
            self, "predict", X, y, sample_weight, offset, strata
        )
        response, offsets = (
            in_strata(family.read(y, len(risks), False), strata),
            family.read_offsets(offset, len(risks), 1),
        )
        observed = Observed(response.values, as_weights(sample_weight, len(risks)), None, response.spans)
        result = concordance(observed)(risks if offsets is None else risks + offsets)
        if np.isnan(result):
            warn("Harrell's C is not defined: no death has another row at risk beside it.", UndefinedMetricWarning)
        return result

    def predict_survival(self, X: Data, times: Data, offset: Data = None, strata: Data = None) -> Floats:
        """(n, times): the chance that each row survives beyond each time. After the last death it stays the same."""
        self._check_fitted()
        if "_baseline_" not in vars(self) or is_dask(X):
            raise ValueError("Survival curves need a Cox model that has been fitted to all rows, and X in memory.")
        return np.asarray(self._baseline_.survival(self._linear_predictor(X, offset), times, strata))


def refuse_strata(strata: Data) -> None:
    if strata is not None:
        raise ValueError("strata give each their own baseline hazard, so only CoxRegression takes them.")
