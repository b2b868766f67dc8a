"""P-values and intervals from standard errors."""

from typing import Any

import numpy as np

from .._base.parameters import Allowed, number, parameter_group
from .._base.types import Floats
from .coefficients import Coefficients

_LEVEL = Allowed("a number between 0 and 1, such as 0.95", lambda v: number(0, 1, above=True).contains(v) and v < 1)
_TESTS = "stderr_", "intercept_stderr_", "pvalues_", "intercept_pvalue_", "df_resid_"


@parameter_group
class WaldTests(Coefficients):
    """For a fit that has `stderr_`, `intercept_stderr_` and `df_resid_`: the degrees of freedom of Student's t, which
    are infinite for the normal distribution."""

    def __getattr__(self, name: str) -> Any:
        if name not in _TESTS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._check_fitted()
        raise AttributeError(f"This fit has no {name}. {self._why_untested()}")

    def _why_untested(self) -> str:
        return "Fit it again."

    @property
    def pvalues_(self) -> Floats:
        """Two-sided, for each coefficient being zero."""
        return self._pvalues(self.coef_, self.stderr_)

    @property
    def intercept_pvalue_(self) -> Any:
        return self._pvalues(self.intercept_, self.intercept_stderr_)[()]

    def conf_int(self, level: float = 0.95) -> Floats:
        """(p, 2): the lower and upper ends of each coefficient's interval. Several targets or classes come first."""
        from scipy.special import stdtrit

        _LEVEL.check("level", level)
        reach = self.stderr_ * -stdtrit(self._degrees(), (1 - level) / 2)
        return np.stack([self.coef_ - reach, self.coef_ + reach], axis=-1)

    def _degrees(self) -> float:
        return float(np.ravel(self.df_resid_)[0])

    def _pvalues(self, values: Floats, errors: Floats) -> Floats:
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(2 * stdtr(self._degrees(), -np.abs(values / errors)))
