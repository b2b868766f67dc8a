"""Ridge's leave-one-out residuals at every alpha, from one decomposition.

Row i's is its ordinary residual over 1 - h_i, its leverage's complement. Both are written as their least-squares
value plus what shrinkage adds, so that neither is a small difference of large numbers.
"""

from collections.abc import Iterator

import numpy as np

from .._base.types import Floats, Indices
from .._linear import shrinkage
from .._linear import weighted_rows as rows
from .._linear.columns import Columns
from .._linear.problem import Problem
from .._linear.ridge_path import RidgePath
from .._linear.solution_path import SolutionPath
from .._linear.spectrum import EPSILON, Spectrum, decompose
from .curve import CVCurve

_HIGH_LEVERAGE = 1e-3  # a complement below this is recomputed as a sum of squares
_REMOTE = 1e-9  # one below this even in the weakest direction's shrinkage has no digits left: the row is refitted
_LIMIT = 1e12  # a leverage of 1 gives 0 / 0 at alpha = 0 or in an unpenalized direction: go this near instead


def error_curves(
    problem: Problem,
    settings: Columns,
    spectrum: Spectrum,
    path: SolutionPath,
    generalized: bool,
    per_target: bool,
    keep: bool,
) -> tuple[list[CVCurve], Floats | None]:
    """The curve of squared errors, or one for each target; and if `keep`, the residuals (rows, targets, alphas)."""
    (X, Y), weights, summary = problem.rows("Leave-one-out"), rows.shares(problem), problem.summary()
    residuals = np.zeros((len(Y) * keep, problem.n_targets, len(path)))
    # Errors are summed in units of y's variance, so that their squares cannot overflow.
    unit = float(rows.squares(problem)[problem.n_columns :].max()) or 1.0
    first, second = np.zeros((2, problem.n_targets if per_target else 1, len(path)))

    def squared(block: Floats) -> Floats:
        return block**2 if len(first) == problem.n_targets else (block**2).mean(axis=1, keepdims=True)

    for used, block in _residual_blocks(problem, settings, spectrum, path.alphas, generalized):
        if keep:
            residuals[used] = block
        errors = squared(block).reshape(len(used), first.size)
        errors *= 1 / unit
        first += (weights[used] @ errors).reshape(first.shape)
        errors *= errors
        second += (weights[used] @ errors).reshape(first.shape)
    spreads = np.sqrt((second - first**2).clip(0) / (summary.n_rows - 1))
    curves = [
        CVCurve.from_means("alpha", path.alphas, unit * m, unit * se) for m, se in zip(first, spreads, strict=True)
    ]
    if not keep:
        return curves, None
    unseen = np.flatnonzero(weights == 0)
    predictions = path.predict(X[unseen]).reshape(len(unseen), len(path), problem.n_targets)
    residuals[unseen] = Y[unseen, :, None] - predictions.swapaxes(1, 2)
    for curve, errors in zip(curves, squared(residuals).swapaxes(0, 1), strict=True):
        curve.fold_errors, curve.fold_weights = errors.T, weights * summary.weight
    return curves, residuals


def _residual_blocks(
    problem: Problem, settings: Columns, spectrum: Spectrum, alphas: Floats, generalized: bool
) -> Iterator[tuple[Indices, Floats]]:
    """Yields rows of positive weight, and their residuals (rows, targets, alphas).

    `generalized` replaces each leverage by their mean, which is GCV.
    """
    weights, n_rows, t = rows.shares(problem), problem.summary().n_rows, problem.n_targets
    lost = shrinkage_lost(spectrum, alphas)
    added = (spectrum.coordinates[:, None] * lost).reshape(t * len(alphas), spectrum.rank).T
    weakness = np.where(spectrum.squares < np.inf, shrinkage.extremes(spectrum.squares)[1] / spectrum.squares, 1)
    spare = n_rows - spectrum.rank - problem.fit_intercept
    # A remote row's position carries the rounding error of its own length, in the units of the weakest direction.
    top, bottom = shrinkage.extremes(spectrum.squares)
    remote = max(_REMOTE, 1e3 * spectrum.error if spare > 0 else min((100 * EPSILON) ** 2 * top / bottom, 1e-3 / n_rows))

    def parts() -> Iterator[tuple[Indices, Floats, Floats]]:
        """Rows, their positions along the spectrum's directions, and their least-squares residuals."""
        for block in rows.row_blocks(problem, max(len(spectrum.columns) * (spectrum.fits is None), t * len(alphas))):
            used = block.start + np.flatnonzero(weights[block])
            part = block if len(used) == block.stop - block.start else used
            if spectrum.fits is None:
                along = rows.centred_rows(problem, part, spectrum.columns) @ spectrum.basis.T  # type: ignore[union-attr]
            else:
                along = spectrum.fits[:, part].T / np.sqrt(weights[part, None])
            yield used, along, rows.centred_targets(problem, part) - along @ spectrum.coordinates.T

    def finish(used: Indices, along: Floats, residuals: Floats, complements: Floats) -> tuple[Indices, Floats]:
        top = (along @ added).reshape(len(used), t, len(alphas))
        top += residuals[:, :, None]
        if generalized:
            top /= (spare + lost.sum(axis=1)) / n_rows
        else:
            leverages = along * along * weights[used, None]
            bottom = leverages @ lost.T
            bottom += complements[:, None]
            top /= np.maximum(bottom, np.finfo(float).tiny, out=bottom)[:, None]
            if complements.min(initial=1) < remote:
                for i in np.flatnonzero(complements + leverages @ weakness < remote):
                    if not _owns_a_column(problem, used[i]):
                        top[i] = _refitted(problem, settings, alphas, used[i])
        return used, top

    high: list[tuple[Indices, Floats]] = []
    for used, along, residuals in parts():
        complements = 1 - weights[used] * (np.einsum("ik,ik->i", along, along) + problem.fit_intercept)
        if spare <= 0:  # least squares interpolates
            residuals[:], complements[:] = 0, 0
        elif not generalized and (deferred := complements < _HIGH_LEVERAGE).any():
            high.append((used[deferred], along[deferred]))
            used, along, residuals, complements = (part[~deferred] for part in (used, along, residuals, complements))
        yield finish(used, along, residuals, complements)
    if not high:
        return
    # The hat matrix H is a projection, so h (1 - h) is the sum of the other squares in its row, and H e = 0.
    chosen, positions = (np.concatenate(part) for part in zip(*high, strict=True))
    squares, pulls = np.zeros(len(chosen)), np.zeros((len(chosen), t))
    for used, along, residuals in parts():
        cross = (positions @ along.T + problem.fit_intercept) * (chosen[:, None] != used)
        squares += (cross * cross) @ weights[used]
        pulls += (cross * weights[used]) @ residuals
    leverages = weights[chosen] * ((positions**2).sum(axis=1) + problem.fit_intercept)
    complements = weights[chosen] * squares / leverages
    real = complements > (30 * spectrum.error) ** 2  # otherwise the row alone determines a direction
    yield finish(chosen, positions, -pulls * (real / leverages)[:, None], complements * real)


def _owns_a_column(problem: Problem, row: int) -> bool:
    """Whether no other row is nonzero in one of its columns. Its leverage is then exactly 1, which is no trouble."""
    values = problem.X[[row]]
    columns = np.flatnonzero(values.toarray() if problem.is_sparse else values)
    return bool(((problem.X[:, columns] != 0).sum(axis=0) == 1).any())


def _refitted(problem: Problem, settings: Columns, alphas: Floats, row: int) -> Floats:
    """(targets, alphas): the residuals of a row so far from the others, as with a code for missing values, that
    its leverage rounds to 1."""
    X, Y = problem.rows("Leave-one-out")
    others = np.delete(np.arange(len(Y)), row)
    rest = problem.with_data(X[others], Y[others], None if problem.weights is None else problem.weights[others])
    path = RidgePath(rest, settings, decompose(rest, settings), alphas)
    return np.asarray(Y[row, :, None] - path.predict(X[[row]]).reshape(len(alphas), -1).T)


def shrinkage_lost(spectrum: Spectrum, alphas: Floats) -> Floats:
    """(alphas, rank), and never exactly zero."""
    top, bottom = shrinkage.extremes(spectrum.squares)
    alphas = np.where(alphas > 0, alphas, bottom / _LIMIT**2)
    lost = shrinkage.lost(spectrum.squares, alphas)
    lost[:, spectrum.squares == np.inf] = (alphas / (top + alphas) / _LIMIT)[:, None]
    return lost
