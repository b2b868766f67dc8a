"""Ridge's leave-one-out residuals at every alpha, from one decomposition.

Row i's is its ordinary residual over 1 - h_i, its leverage's complement. Both are written as their least-squares
value plus what shrinkage adds, so that neither is a small difference of large numbers.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats, Indices
from .._core.data.left_out import add_errors, add_moments
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._paths.ridge_path import RidgePath
from .._paths.solution_path import SolutionPath
from .._spectral import shrinkage
from .._spectral.ridge_residuals import Shrinkage
from .._spectral.spectrum import decompose
from .._spectral.spectrum_parts import EPSILON, Spectrum
from .curve import CVCurve

_HIGH_LEVERAGE = 1e-3  # a complement below this is recomputed as a sum of squares
_REMOTE = 1e-9  # one below this even in the weakest direction's shrinkage has no digits left: the row is refitted
_MOST_FUSED = 64  # directions; with more, matrix products are most of the work, and BLAS has threads for them
_LIMIT = 1e12  # a leverage of 1 gives 0 / 0 at alpha = 0 or in an unpenalized direction: go this near instead


class _Rows(NamedTuple):
    """Some rows of positive weight, as least squares sees them."""

    indices: Indices
    along: Floats  # their positions along the spectrum's directions
    residuals: Floats  # (rows, targets)
    complements: Floats

    def take(self, chosen: Indices | slice) -> "_Rows":
        return _Rows(self.indices[chosen], self.along[chosen], self.residuals[chosen], self.complements[chosen])


class LeaveOneOut:
    """`generalized` replaces each leverage by their mean, which is GCV."""

    def __init__(
        self, problem: Problem, settings: ColumnSettings, spectrum: Spectrum, path: SolutionPath, generalized: bool
    ) -> None:
        self.problem, self.settings, self.spectrum, self.path = problem, settings, spectrum, path
        self.generalized, self.weights, n_rows = generalized, rows.shares(problem), problem.summary().n_rows
        self.lost = shrinkage_lost(spectrum, path.alphas)
        self._lost_and_ones = np.vstack([self.lost.T, np.ones(len(self.lost))])
        self.spare = n_rows - spectrum.rank - problem.fit_intercept
        # A remote row's position carries the rounding error of its own length, in the units of the weakest direction.
        top, bottom = shrinkage.extremes(spectrum.squares)
        rounding = min((100 * EPSILON) ** 2 * top / bottom, 1e-3 / n_rows)
        if self.spare > 0 and spectrum.fits is None:
            rounding = 1e3 * spectrum.error
        self.remote = max(_REMOTE, rounding)
        self.weakness = np.where(spectrum.squares < np.inf, bottom / spectrum.squares, 1)

    @functools.cached_property
    def shrinkage(self) -> Shrinkage:
        return Shrinkage(self.lost, self.spectrum.coordinates, self.problem.summary().n_rows)

    def curves(self, per_target: bool, keep: bool) -> tuple[list[CVCurve], Floats | None]:
        """The curve of squared errors, or one for each target; and if `keep`, the residuals (rows, alphas, targets)."""
        problem, alphas, weights = self.problem, self.path.alphas, self.weights
        (X, Y), summary = problem.rows("Leave-one-out"), problem.summary()
        residuals = np.zeros((len(Y) * keep, len(alphas), problem.n_targets))
        # Errors are summed in units of y's variance, so that their squares cannot overflow.
        unit = float(rows.squares(problem)[problem.n_columns :].max()) or 1.0
        first, second = np.zeros((2, len(alphas), problem.n_targets if per_target else 1))

        def squared(block: Floats) -> Floats:
            return block**2 if first.shape[1] == problem.n_targets else (block**2).mean(axis=2, keepdims=True)

        def add(indices: Indices, errors: Floats) -> None:
            add_moments(errors.reshape(len(indices), first.size), weights[indices], first.ravel(), second.ravel())

        blocks = self._blocks()
        if problem.n_targets == 1 and 0 < self.spectrum.rank <= _MOST_FUSED and not (keep or self.generalized):
            blocks = self._sum_ordinary(blocks, unit**-0.5, first.ravel(), second.ravel())
        for some in (piece for block in blocks for piece in self._in_pieces(block)):
            divisors, refits = self._divisors(some)
            scales = np.divide(unit**-0.5, divisors, out=divisors)
            if not (keep or first.shape[1] == problem.n_targets):
                errors = self.shrinkage.mean_squares(some.along, some.residuals) * scales
                errors *= scales
                for i, refit in refits.items():
                    errors[i] = (refit**2).mean(axis=1) / unit
                add(some.indices, errors)
                continue
            for piece, block in self.shrinkage.residuals(some.along, some.residuals, scales):
                for i in (i for i in refits if piece.start <= i < piece.stop):
                    block[i - piece.start] = refits[i] * unit**-0.5
                if keep:
                    residuals[some.indices[piece]] = block * unit**0.5
                add(some.indices[piece], squared(block))
        spreads = np.sqrt((second - first**2).clip(0) / (summary.n_rows - 1))
        curves = [
            CVCurve.from_means("alpha", alphas, *pair) for pair in zip(unit * first.T, unit * spreads.T, strict=True)
        ]
        if not keep:
            return curves, None
        if len(unseen := np.flatnonzero(weights == 0)):
            residuals[unseen] = Y[unseen, None] - self.path.predict(X[unseen]).reshape(len(unseen), len(alphas), -1)
        for curve, errors in zip(curves, squared(residuals).T, strict=True):
            curve.fold_errors, curve.fold_weights = errors, weights * summary.weight
        return curves, residuals

    def _sum_ordinary(self, blocks: Iterator[_Rows], scale: float, first: Floats, second: Floats) -> Iterator[_Rows]:
        """Adds to the moments of one target's errors, and passes on the blocks in which a row may need refitting."""
        lost, coordinates = np.ascontiguousarray(self.lost.T), scale * self.spectrum.coordinates[0]
        for some in blocks:
            if some.complements.min(initial=1) >= self.remote:
                seen = some.along, scale * some.residuals[:, 0], some.complements, self.weights[some.indices]
                add_errors(*seen, lost, coordinates, first, second)
            else:
                yield some

    def _divisors(self, some: _Rows) -> tuple[Floats, dict[int, Floats]]:
        """1 - h as (rows, alphas); and by position, the residuals of any rows for which that will not do."""
        if self.generalized:
            mean = (self.spare + self.lost.sum(axis=1)) / self.problem.summary().n_rows
            return np.tile(mean, (len(some.indices), 1)), {}
        squares, weights = some.along * some.along, self.weights[some.indices]
        divisors = np.column_stack([squares * weights[:, None], some.complements.clip(1e-150)]) @ self._lost_and_ones
        refits = {}
        if some.complements.min(initial=1) < self.remote:
            for i in np.flatnonzero(some.complements + weights * (squares @ self.weakness) < self.remote).tolist():
                if not self._owns_a_column[some.indices[i]]:
                    refits[i], divisors[i] = self._refitted(some.indices[i]), 1
        return divisors, refits

    @functools.cached_property
    def _owns_a_column(self) -> Array:
        """For each row, whether no other is nonzero in one of its columns. Its leverage is then exactly 1."""
        X, columns = self.problem.X, self.spectrum.columns
        lone = columns[np.asarray((X != 0).sum(axis=0)).ravel()[columns] == 1]
        return np.asarray((X[:, lone] != 0).sum(axis=1)).ravel() > 0

    def _refitted(self, row: int) -> Floats:
        """(alphas, targets): the residuals of a row so far from the others, as with a code for missing values, that
        its leverage rounds to 1."""
        (X, Y), weights = self.problem.rows("Leave-one-out"), self.problem.weights
        others = np.delete(np.arange(len(Y)), row)
        rest = self.problem.with_data(X[others], Y[others], None if weights is None else weights[others])
        path = RidgePath(rest, self.settings, decompose(rest, self.settings), self.path.alphas)
        return np.asarray(Y[row] - path.predict(X[[row]]).reshape(len(path), -1))

    def _as_least_squares_sees_them(self) -> Iterator[_Rows]:
        problem, spectrum, weights = self.problem, self.spectrum, self.weights
        positions = None if spectrum.basis is None else rows.projector(problem, spectrum.columns, spectrum.basis)
        fewest = 256 if problem.n_targets == 1 else max(256, self.shrinkage.block_rows)
        for block in rows.row_blocks(problem, spectrum.rank, fewest):
            used = block.start + np.flatnonzero(weights[block])
            part = block if len(used) == block.stop - block.start else used
            if positions is not None:
                along = positions(part)
            else:
                assert spectrum.fits is not None
                along = np.ascontiguousarray(spectrum.fits[:, part].T) / np.sqrt(weights[part, None])
            if self.spare <= 0:  # least squares interpolates
                yield _Rows(used, along, np.zeros((len(used), problem.n_targets)), np.zeros(len(used)))
                continue
            complements = 1 - weights[used] * (np.einsum("ik,ik->i", along, along) + problem.fit_intercept)
            yield _Rows(used, along, rows.centred_targets(problem, part) - along @ spectrum.coordinates.T, complements)

    def _blocks(self) -> Iterator[_Rows]:
        high: list[_Rows] = []
        for some in self._as_least_squares_sees_them():
            if self.spare > 0 and not self.generalized and (deferred := some.complements < _HIGH_LEVERAGE).any():
                exact = deferred & self._owns_a_column[some.indices]
                some.residuals[exact], some.complements[exact], deferred[exact] = 0, 0, False
                high += [some.take(np.flatnonzero(deferred))] * bool(deferred.any())
                some = some.take(np.flatnonzero(~deferred))
            yield some
        if high:
            yield self._recomputed(_Rows(*map(np.concatenate, zip(*high, strict=True))))

    def _in_pieces(self, some: _Rows) -> Iterator[_Rows]:
        step = self.shrinkage.block_rows
        return (some.take(slice(start, start + step)) for start in range(0, len(some.indices), step))

    def _recomputed(self, high: _Rows) -> _Rows:
        """The hat matrix H is a projection, so h (1 - h) is the sum of the other squares in its row, and H e = 0."""
        weights, intercept = self.weights, self.problem.fit_intercept
        squares, pulls = np.zeros(len(high.indices)), np.zeros_like(high.residuals)
        for some in self._as_least_squares_sees_them():
            cross = (high.along @ some.along.T + intercept) * (high.indices[:, None] != some.indices)
            squares += (cross * cross) @ weights[some.indices]
            pulls += (cross * weights[some.indices]) @ some.residuals
        leverages = weights[high.indices] * ((high.along**2).sum(axis=1) + intercept)
        complements = weights[high.indices] * squares / leverages
        real = complements > (30 * self.spectrum.error) ** 2  # otherwise the row alone determines a direction
        return high._replace(residuals=-pulls * (real / leverages)[:, None], complements=complements * real)


def shrinkage_lost(spectrum: Spectrum, alphas: Floats) -> Floats:
    """(alphas, rank), and never exactly zero."""
    top, bottom = shrinkage.extremes(spectrum.squares)
    alphas = np.where(alphas > 0, alphas, bottom / _LIMIT**2)
    lost = shrinkage.lost(spectrum.squares, alphas)
    lost[:, spectrum.squares == np.inf] = (alphas / (top + alphas) / _LIMIT)[:, None]
    return lost
