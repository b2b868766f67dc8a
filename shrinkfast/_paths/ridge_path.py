"""Paths from one decomposition: ridge's, exact at any alpha, and that of principal components."""

from typing import Any

import numpy as np

from .._base.storage import require_array, require_finite
from .._base.types import Floats, Indices, Matrix
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.prediction import expand
from .._data.problem import Problem
from .._spectral import shrinkage
from .._spectral.ridge_residuals import Shrinkage
from .._spectral.spectrum_parts import EPSILON, MAX_CONDITION, Spectrum
from .grid import USUAL_EPS, Grid
from .slack import EXACT
from .solution_path import SolutionPath

SQUARED = (0.0, 1.0, 1.0)  # the terms of a budget of sum b^2
_SAMPLES_PER_DECADE = 8  # shrinkage is analytic in log(alpha); this interpolates it to 1e-14
_WIDEST_STEP = 0.3  # in log(alpha), between the alphas of a search; then none is 1% above the best between them
_SPAN_SIZE = 60  # about as many vectors as span the whole path of one target


def path_arguments(
    problem: Problem, columns: Indices, values: Floats, losses: Floats
) -> tuple[Indices, Floats, Floats, Floats]:
    """`columns` to `losses` for a `SolutionPath`, from arrays that have an axis of targets second."""
    targets = np.s_[:, 0] if problem.flat else np.s_[:, :]
    return columns, values[targets], rows.intercepts(problem, columns, values)[targets], losses[targets]


def unexplained(problem: Problem, spectrum: Spectrum) -> Floats:
    """Each target's least-squares loss."""
    if spectrum.rank >= problem.summary().n_rows - problem.fit_intercept:
        return np.zeros(problem.n_targets)
    losses: Floats = rows.squares(problem)[problem.n_columns :] - (spectrum.coordinates**2).sum(axis=1)
    return losses.clip(0)


def ridge_losses(problem: Problem, spectrum: Spectrum, alphas: Floats) -> Floats:
    return unexplained(problem, spectrum) + shrinkage.lost(spectrum.squares, alphas) ** 2 @ (spectrum.coordinates**2).T


def ridge_alphas(problem: Problem, spectrum: Spectrum, grid: Grid, searched: bool = False) -> Floats:
    """From where every direction keeps less than `eps`, to where every one loses less than that.

    Without `eps`, that end is lowered until what is lost is also small beside what least squares leaves.
    """
    if grid.alphas is not None:
        return grid.alphas
    (top, bottom), eps = shrinkage.extremes(spectrum.squares), grid.eps or USUAL_EPS
    usual = np.geomspace(top / eps, bottom * eps, grid.size)
    if grid.eps is not None or grid.size == 1 or not searched:
        return usual
    step = min(np.log(usual[0] / usual[1]), _WIDEST_STEP)
    lowest = usual[-1]
    if (spare := problem.summary().n_rows - problem.fit_intercept - spectrum.rank) > 0:
        # With few rows to spare, the held-out error moves by about the root of this share.
        share = min(1e-3, 5e-7 * spare**2 / (spare + spectrum.rank))
        lost = shrinkage.lost(spectrum.squares, usual[-1:])[0] ** 2 @ (spectrum.coordinates**2).T
        noise = _noise(problem, spectrum)
        held = lost > share * noise
        lowest *= np.sqrt(share * noise[held] / lost[held]).min(initial=1)  # what is lost falls as alpha^2
    if grid.count is not None:
        return np.geomspace(usual[0], lowest, grid.count)
    count = 1 + int(np.ceil(np.log(usual[0] / lowest) / step - 1e-6))
    return usual if count == len(usual) else np.asarray(usual[0] * np.exp(-step * np.arange(count)))


def _noise(problem: Problem, spectrum: Spectrum) -> Floats:
    """Each target's least-squares loss, also where subtraction has lost it; infinite if it is only rounding error."""
    losses, null = unexplained(problem, spectrum), rows.squares(problem)[problem.n_columns :]
    if problem.X is None or (losses > EXACT * null).all():
        return np.maximum(losses, EXACT * null)
    coefs = expand(spectrum.columns, spectrum.combine(spectrum.coordinates), problem.n_columns)
    losses = rows.residuals(problem, np.ascontiguousarray(coefs)) ** 2 @ rows.shares(problem)
    return np.where(losses > max(EXACT, 100 * spectrum.error) ** 2 * null, losses, np.inf)


class RidgePath(SolutionPath):
    """Keeps the spectrum, so that `at` is exact for any alpha or budget."""

    def __init__(self, problem: Problem, settings: ColumnSettings, spectrum: Spectrum, alphas: Floats) -> None:
        self._squares, self._coordinates, self._weight = (
            spectrum.squares,
            spectrum.coordinates,
            problem.summary().weight,
        )
        means = rows.centres(problem)
        self._x_means, self._y_means = means[spectrum.columns], means[problem.n_columns :]
        # The coefficients are (kept * coordinates) @ _mix @ _basis.
        self._mix: Floats | None = None
        if spectrum.basis is not None:
            self._basis = spectrum.basis
        elif _SPAN_SIZE * problem.n_targets >= spectrum.rank:
            self._basis = spectrum.whole_basis()
        else:
            self._mix, self._basis = _span_of_path(spectrum)
        losses = ridge_losses(problem, spectrum, alphas)
        df = shrinkage.kept(spectrum.squares, alphas).sum(axis=1)
        if problem.n_targets == 1:
            arguments = path_arguments(problem, spectrum.columns, self._coefs_at(alphas), losses)
            super().__init__(problem, settings, alphas, *arguments, df, budget_terms=SQUARED)
            return
        at_means = self._positions(self._x_means[None])
        intercepts = self._y_means - (shrinkage.kept(spectrum.squares, alphas) * at_means) @ self._coordinates.T
        super().__init__(
            problem, settings, alphas, spectrum.columns, np.empty(0), intercepts, losses, df, budget_terms=SQUARED
        )
        del self._values

    def __getattr__(self, name: str) -> Floats:
        """The coefficients of many targets at every alpha would dwarf the data, so they are not kept."""
        if name == "_values" and "_basis" in vars(self):
            return self._coefs_at(self.alphas)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _positions(self, centred: Floats) -> Floats:
        """Of some rows, along the spectrum's directions."""
        along = centred @ self._basis.T
        return along if self._mix is None else along @ self._mix.T

    def _coefs_at(self, alphas: Floats) -> Floats:
        """(alphas, targets, columns). Alphas of shape (m, targets) give each target its own."""
        kept = shrinkage.kept(self._squares, alphas)
        weights = (kept if alphas.ndim == 2 else kept[:, None]) * self._coordinates
        flat = weights.reshape(len(alphas) * len(self._coordinates), -1)
        coefs: Floats = (flat if self._mix is None else flat @ self._mix) @ self._basis
        return coefs.reshape(*weights.shape[:2], self._basis.shape[1])

    def _at_alpha(self, alpha: Any) -> tuple[Any, Floats]:
        values = self._coefs_at(np.array([alpha], dtype=float))[0]
        intercepts = self._y_means - values @ self._x_means
        return (intercepts, values) if self.intercepts.ndim > 1 else (intercepts[0], values[0])

    def _point(self, index: Any) -> tuple[Any, Floats]:
        if "_values" in vars(self):
            return super()._point(index)
        intercepts, values = self._at_alpha(self.alphas[index])
        return intercepts, expand(self._columns, values, self.n_features)

    def _squared_errors(self, X: Matrix, Y: Floats, weights: Floats | None) -> Floats:
        """(points, targets), on some rows."""
        X = X[:, self._columns]
        along = self._positions((X if isinstance(X, np.ndarray) else X.toarray()) - self._x_means)
        least, shares = Y - self._y_means - along @ self._coordinates.T, np.ones(len(Y)) if weights is None else weights
        effect = Shrinkage(shrinkage.lost(self._squares, self.alphas), self._coordinates, len(Y))
        errors = np.zeros(self.intercepts.shape)
        for start in range(0, len(Y), effect.block_rows):
            block = slice(start, start + effect.block_rows)
            for some, residuals in effect.residuals(along[block], least[block]):
                errors += np.einsum("i,iat,iat->at", shares[block][some], residuals, residuals)
        return np.asarray(errors / shares.sum())

    @property
    def _is_exact_anywhere(self) -> bool:
        return True

    def _at_budget(self, budget: float) -> tuple[Any, Floats]:
        return self._at_alpha(shrinkage.alpha_for_budget(self._squares, self._coordinates[0], self._weight, budget))

    def _full_budget(self) -> float:
        return shrinkage.spent(self._squares, self._coordinates[0], self._weight, 0.0)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        rank, size = len(self._squares), len(self._basis)
        require_array(self._coordinates, "the coordinates", (len(self._y_means), rank))
        require_array(self._basis, "the basis", (rank if self._mix is None else size, len(self._columns)))
        require_finite("the path's coefficients", self._coordinates, self._basis)
        require_array(self._x_means, "the means", self._columns.shape)
        if self._mix is not None:
            require_array(self._mix, "the basis", (rank, size))


def _span_of_path(spectrum: Spectrum) -> tuple[Floats, Floats]:
    """A few dozen coefficient vectors that span a wide problem's path for all alphas, to rounding, where the
    whole basis would cost as much as the Gram matrix and be as large as X.

    Directions that dwarf the weakest, whose coefficients are tiny beside that rounding, keep a vector each.
    """
    own = int(np.count_nonzero(spectrum.squares > MAX_CONDITION * shrinkage.extremes(spectrum.squares)[1]))
    squares, coordinates = spectrum.squares[own:], spectrum.coordinates[:, own:]
    top, bottom = shrinkage.extremes(squares)
    count = int(_SAMPLES_PER_DECADE * (np.log10(top / bottom) + 4))
    alphas = np.append(np.geomspace(100 * top, bottom / 100, count), [0, 1e4 * top, 1e8 * top])
    lengths = np.sqrt(top / squares)  # of the basis vectors, in proportion
    samples = (shrinkage.kept(squares, alphas)[:, None] * coordinates * lengths).reshape(-1, len(squares))
    sizes = np.abs(samples).max(axis=1, keepdims=True)
    _, values, span = np.linalg.svd(samples / np.where(sizes > 0, sizes, 1), full_matrices=False)
    span = span[values >= 4 * EPSILON * values[0]]
    kept, before = np.eye(own, spectrum.rank), ((0, 0), (own, 0))
    mix = np.vstack([kept, np.pad(span * lengths, before)]).T
    return mix, spectrum.combine(np.vstack([kept, np.pad(span / lengths, before)]))


class ComponentPath(SolutionPath):
    """PCR's path. A point's alpha is the smallest squared singular value that it keeps."""

    def __init__(self, problem: Problem, settings: ColumnSettings, spectrum: Spectrum, counts: Indices) -> None:
        """A count above the rank, as can happen in a fold, keeps every component."""
        used = np.minimum(counts, spectrum.rank)
        chosen = (np.arange(spectrum.rank) < used[:, None]).astype(float)
        weights = (chosen[:, None] * spectrum.coordinates).reshape(len(counts) * problem.n_targets, spectrum.rank)
        values = spectrum.combine(weights).reshape(len(counts), problem.n_targets, len(spectrum.columns))
        losses = unexplained(problem, spectrum) + (1 - chosen) @ (spectrum.coordinates**2).T
        alphas = np.append(np.inf, spectrum.squares)[used]
        arguments = path_arguments(problem, spectrum.columns, values, losses)
        super().__init__(problem, settings, alphas, *arguments, used.astype(float), budget_terms=SQUARED)
        self.n_components = counts

    def _sizes(self) -> tuple[str, Indices]:
        return "n_components", self.n_components
