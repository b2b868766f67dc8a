"""Independent truth for fits with groups: the objective in extended precision, and other optimizers."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize

import shrinkfast as sf
from tests.losses.truth import LossTruth


class GroupTruth(LossTruth):
    """`feature_groups` are labels. The family "gaussian" with a 2-D y is the multi-task loss."""

    def __init__(self, family, X, y, *rows, feature_groups=None, within=0.0, grouped=False, **settings):
        super().__init__(family, X, y, *rows, **settings)
        labels = np.arange(X.shape[1]) if feature_groups is None else feature_groups
        self.numbers = np.unique(labels, return_inverse=True)[1]
        self.weights = (1 - within) * self.l1 * np.sqrt(np.bincount(self.numbers))[self.numbers]
        self.l1, self.spans = within * self.l1, grouped or family == "gaussian"

    def group_norms(self, values):
        """Of each entry's group."""
        members = np.eye(self.numbers.max() + 1)[self.numbers]
        squares = np.atleast_2d(values) ** 2 @ members
        return np.broadcast_to(np.sqrt(squares.sum(axis=0) if self.spans else squares)[..., self.numbers], values.shape)

    def norms_term(self, coef):
        """The sum of the groups' norms, and its slopes."""
        norms = self.group_norms(self.weights * coef)
        slopes = self.weights**2 * coef / np.where(norms > 0, norms, 1)
        return np.sum(slopes * coef), slopes

    def objective(self, alpha, intercept, coef):
        return super().objective(alpha, intercept, coef) + alpha * float(self.norms_term(np.atleast_2d(coef))[0])

    def violation(self, alpha, intercept, coef):
        """How far the gradient is from the penalty's slopes, in the worst group, over that group's threshold."""
        coef = np.atleast_2d(coef)
        slack = self._slack(alpha, intercept, coef) / np.where(self.weights > 0, alpha * self.weights, np.inf)
        return float((self.group_norms(slack) - (self.group_norms(coef) == 0)).max())

    def _slack(self, alpha, intercept, coef):
        pull = self.evaluate(self.predictors(intercept, coef))[1].T @ self.X - alpha * self.l2 * coef
        pull = pull - alpha * self.norms_term(coef)[1]
        up = np.where(coef < self.upper, pull - alpha * self.l1 * np.where(coef < 0, -1, 1), 0)
        down = np.where(coef > self.lower, -pull - alpha * self.l1 * np.where(coef > 0, -1, 1), 0)
        return up.clip(0) - down.clip(0)

    def gain(self, alpha, intercept, coef):
        """By L-BFGS-B on the nonzero groups, and on those that their gradients would bring in."""
        coef, units = np.atleast_2d(coef), np.where(self.norms > 0, self.norms, 1)
        before, is_zero = self.objective(alpha, intercept, coef), self.group_norms(coef) == 0
        weights = np.where(self.weights > 0, alpha * self.weights, np.nan)
        pressure = np.nan_to_num(self._slack(alpha, intercept, coef) / weights)
        enters = is_zero & (self.group_norms(pressure) > 1)
        seeds = np.nan_to_num(enters * pressure / weights)
        seeds *= 1e-10 * before / max(np.abs(pressure).max(), 1)
        start, is_out = (coef + seeds).clip(self.lower, self.upper), is_zero & ~enters & (weights > 0)
        Z, (count, p), size = (self.X / units), coef.shape, before or 1.0
        l1, l2 = (alpha * self.l1 / units), (alpha * self.l2 / units**2)

        def value_and_gradient(flat):
            parts = flat.reshape(count, -1)
            b = parts[:, 1 : p + 1] - parts[:, p + 1 :]
            (loss, pulls), (norms, slopes) = (
                self.evaluate(self.offsets + parts[:, 0] + Z @ b.T),
                self.norms_term(b / units),
            )
            smooth = l2 * b + alpha * slopes / units - pulls.T @ Z
            value = loss + np.sum(np.tile(l1, 2) * parts[:, 1:]) + np.sum(l2 * b**2) / 2 + alpha * norms
            return value / size, np.c_[-pulls.sum(axis=0), l1 + smooth, l1 - smooth].ravel() / size

        def flat(coef):
            level = intercept + np.atleast_2d(original) @ self.shifts
            return np.c_[level, (coef * units).clip(0), (-coef * units).clip(0)].ravel()

        original, level = coef, np.full((count, 1), np.inf if self.fit_intercept else 0)
        most = np.c_[level, np.where(is_out, 0, self.upper * units), np.where(is_out, 0, -self.lower * units)]
        limits = list(zip(np.c_[-level, np.zeros((count, 2 * p))].ravel(), most.ravel(), strict=True))
        options = {"ftol": 0, "gtol": 1e-13, "maxiter": 300, "maxcor": 30}
        with np.errstate(all="ignore"):
            best = minimize(value_and_gradient, flat(start), jac=True, bounds=limits, options=options)
        return size * (value_and_gradient(flat(coef))[0] - best.fun)

    def _quantile_gain(self, alpha, intercept, coef):
        """By Clarabel, on the cone program in the intercept, the coefficients, and bounds on every term."""
        clarabel = pytest.importorskip("clarabel")  # it has no build for free-threaded Python
        (n, p), q, n_groups = self.X.shape, self.family.q, self.numbers.max() + 1
        y = self.y - np.ravel(self.offsets)
        size, units = np.median(np.abs(y - intercept)) or 1.0, np.where(self.norms > 0, self.norms, 1)
        level, b, sizes, rows, norms = np.split(np.eye(1 + 2 * p + n + n_groups), np.cumsum([1, p, p, n]))
        fits = self.fit_intercept * level + (self.X / units) @ b
        above = [(-q * fits - rows, -q * y / size), ((1 - q) * fits - rows, (1 - q) * y / size)]
        above += [(b - sizes, np.zeros(p)), (-b - sizes, np.zeros(p))]
        for sign, bound in ((1, self.upper), (-1, self.lower)):
            above.append((sign * b[np.isfinite(bound)], (sign * bound * units / size)[np.isfinite(bound)]))
        cones = [clarabel.NonnegativeConeT(sum(len(limit) for _, limit in above))]
        for g in range(n_groups):
            members = (alpha * self.weights / units).clip(max=1e6)[self.numbers == g, None] * b[self.numbers == g]
            above.append((np.vstack([-norms[g], members]), np.zeros(1 + len(members))))
            cones.append(clarabel.SecondOrderConeT(1 + len(members)))
        A, limits = np.vstack([part for part, _ in above]), np.concatenate([limit for _, limit in above])
        costs = (alpha * self.l1 / units).clip(1e-12, 1e6) @ sizes + self.w @ rows + norms.sum(axis=0)
        squares = sp.diags((alpha * self.l2 / units**2 * size) @ b, format="csc")
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        x = np.array(clarabel.DefaultSolver(squares, costs, sp.csc_matrix(A), limits, cones, settings).solve().x) * size
        best = np.nan_to_num(b @ x / units).clip(self.lower, self.upper)
        other = self.objective(alpha, self.fit_intercept * np.nan_to_num(x[0]) - best @ self.shifts, best)
        return self.objective(alpha, intercept, coef) - other

    def require_no_gain(self, alpha, intercept, coef, gap, objective):
        gain = self._quantile_gain if isinstance(self.family, sf.Quantile) else self.gain
        assert gain(alpha, intercept, coef) <= gap + 1e-9 * objective
