"""What least squares reports beside its coefficients, which takes a decomposition."""

from typing import Any

import numpy as np

from .._base.storage import Stored, require
from .._base.threads import make_team
from .._base.types import Fitted, Floats
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.prediction import expand
from .._data.problem import NeedsPrecision, Problem
from .._data.summary import Summary
from .graded_svd import separate
from .spectrum import decompose, live_columns, with_basis
from .spectrum_parts import Spectrum
from .stored_gram import WORTH_DEFERRING, StoredGram

NAMES = "stderr_", "intercept_stderr_", "noise_variance_", "df_resid_", "rank_", "singular_"
_MAX_CONDITION = 1e11  # of a held Gram matrix: standard errors need fewer digits than coefficients


def errors_from(problem: Problem, spectrum: Spectrum | None, losses: Floats, n_rows: int) -> Fitted:
    """NaN and None without a spectrum. `n_rows` counts those of no weight too."""
    p, summary = problem.n_columns, problem.summary()
    noise, spreads = np.full(len(losses), np.nan), np.full(p + 1, np.nan)
    facts: Fitted = {"rank_": None, "singular_": None, "df_resid_": np.nan}
    if spectrum is not None:
        singular = np.zeros(max(spectrum.rank, min(n_rows, p)))
        singular[: spectrum.rank] = np.sqrt(spectrum.squares)
        left = summary.n_rows - spectrum.rank - problem.fit_intercept
        facts = {"rank_": spectrum.rank, "singular_": singular, "df_resid_": float(left)}
        if left > 0:
            basis, noise = spectrum.whole_basis(), losses * summary.weight / left
            at_means = ((basis @ rows.centres(problem)[spectrum.columns]) ** 2).sum() + problem.fit_intercept
            spreads = np.append(expand(spectrum.columns, np.einsum("kj,kj->j", basis, basis), p), at_means)
    errors = np.outer(np.sqrt(noise / summary.weight), np.sqrt(spreads))
    by_target = {"stderr_": errors[:, :p], "intercept_stderr_": errors[:, p], "noise_variance_": noise}
    return facts | {name: value[0] if problem.flat else value for name, value in by_target.items()}


class DeferredErrors(Stored):
    """Holds what the errors take until they are asked for: the Gram matrix, a copy of sparse X, or, where squaring
    would lose digits, a triangular `root` over the columns that vary. An exact fit to wide data has no errors, and
    holds its `kernel` for the singular values."""

    def __init__(
        self, problem: Problem, losses: Floats, *, root: Floats | None = None, kernel: Floats | None = None
    ) -> None:
        summary = problem.summary()
        self._losses, self._n_rows = losses, problem.n_rows
        self._summary = summary._replace(xx=None, xy=np.zeros((0, 0)))._asdict()
        self._settings = problem.flat, problem.fit_intercept, problem.standardize
        self._errors: Fitted | None = None
        self._gram: StoredGram | Floats | None = summary.xx
        self._root, self._kernel = root, kernel
        self._rows: Problem | None = None
        if root is not None or kernel is not None:
            self._gram = None
        elif summary.xx is None:
            X, Y = problem.rows_for_precision()
            self._rows = problem.with_data(X.copy(), 0 * Y, None if problem.weights is None else problem.weights.copy())

    def errors(self) -> Fitted:
        held = self._snapshot()
        if held._errors is None:
            problem = held._rows or held._moments()
            spectrum = held._spectrum(problem, ColumnSettings(None, problem.scales()))
            self._errors = held._errors = errors_from(problem, spectrum, self._losses, self._n_rows)
            self._gram = self._rows = self._root = self._kernel = None
        return held._errors

    def _snapshot(self) -> "DeferredErrors":
        """A view that stays whole while another thread computes the errors and drops the rest."""
        held = object.__new__(DeferredErrors)
        held.__dict__ = vars(self).copy()
        return held

    def _spectrum(self, problem: Problem, settings: ColumnSettings) -> Spectrum | None:
        if self._kernel is not None:
            values: Floats = np.linalg.eigvalsh(self._kernel)[::-1].astype(float)
            values = rows.without_constant(values) if problem.fit_intercept else values
            none = np.zeros((len(values), 0))
            return with_basis(problem, np.zeros(0, np.intp), values, none.T, none, 0)
        if self._root is not None:
            columns = live_columns(problem, settings, for_gram=False)
            norms, none = np.linalg.norm(self._root, axis=0), np.zeros((0, len(columns)))
            return with_basis(problem, columns, *separate(self._root, none, norms, settings.weights(columns, 2), 0), 0)
        try:
            return decompose(problem, settings, max_condition=_MAX_CONDITION)
        except NeedsPrecision:
            return None

    def _moments(self) -> Problem:
        gram = self._gram.dense() if isinstance(self._gram, StoredGram) else self._gram
        size = len(self._summary["variances"]) - len(self._losses)
        # Without targets, whose pull would count against the directions that the fit found to be null.
        origin, offset = (np.append(self._summary[name][:size], 0 * self._losses) for name in ("origin", "offset"))
        summary = Summary(**self._summary)._replace(
            xx=gram, xy=np.zeros((len(self._losses), size)), origin=origin, offset=offset
        )
        return Problem(None, None, None, summary, None, *self._settings, make_team(None))

    def _state(self) -> dict[str, Any]:
        size = len(self._summary["variances"]) - len(self._losses)
        if self._errors is None and (size >= self._n_rows or routes.eigen_work(size) < WORTH_DEFERRING):
            self.errors()
        held = self._snapshot()
        gram = held._gram
        if held._rows is not None:
            centred = held._rows.with_data(*held._rows.rows_for_precision(), held._rows.weights)
            centred.fit_intercept = True
            gram = StoredGram.from_rows(*centred.centred_sparse(), np.sqrt(rows.shares(centred)))
        elif isinstance(gram, np.ndarray):
            gram = StoredGram.from_gram(gram)
        return vars(held) | {"_gram": gram, "_rows": None}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require(
            any(held is not None for held in (self._errors, self._gram, self._root)), "the standard errors are missing"
        )
