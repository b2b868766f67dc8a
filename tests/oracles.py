"""Independent truth for the linear models: optimality conditions, and exact arithmetic."""

from fractions import Fraction

import numpy as np
import scipy.sparse as sp


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=float)


class Truth:
    """A problem as A and b, centred and weighted so that the loss is |b - A coef|^2 / 2."""

    def __init__(self, X, y, sample_weight=None, fit_intercept=True, standardize=False):
        X, y = dense(X), np.asarray(y, float)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        self.weight, w = float(weights.sum()), weights / weights.sum()
        both = np.column_stack([X, y])
        centred = both - both[np.argmax(w)]
        for _ in range(2):
            centred = centred - w @ centred
        self.means = w @ both
        spreads = np.sqrt(w @ centred**2)
        constant = spreads <= 4 * np.finfo(float).eps * np.abs(self.means)
        self.scales = np.where(standardize & ~constant, spreads, 1)[:-1]
        # How many times its spread a column's values are, and so how many digits centring leaves it.
        self.offsets = np.where(constant, 0, np.abs(self.means) / np.where(constant, 1, spreads))
        both = np.sqrt(w)[:, None] * (centred * ~constant if fit_intercept else both)
        self.means = self.means * fit_intercept
        self.A, self.b = both[:, :-1], both[:, -1]
        self.norms, self.y_norm = np.sqrt((self.A**2).sum(axis=0)), np.sqrt(self.b @ self.b)

    def gradient(self, coef):
        return self.A.T @ (self.b - self.A @ coef)

    def loss(self, coef):
        return float(((self.b - self.A @ coef) ** 2).sum() / 2)

    def is_barely_independent(self):
        """Whether some direction of the unit-length columns is neither zero nor above 1e-8."""
        values = np.linalg.svd((self.A / np.where(self.norms > 0, self.norms, 1)), compute_uv=False)
        return bool(((values > 1e-13) & (values < 1e-8)).any())

    def excess_loss(self, coef):
        """Over least squares on the directions whose singular values are above 1e-9, and above the rounding
        of the data itself, as a share of |b|^2."""
        A = self.A / np.where(self.norms > 0, self.norms, 1)
        residual = self.b - A @ np.linalg.lstsq(A, self.b, rcond=max(1e-9, 1e-13 * self.offsets.max()))[0]
        return float((self.loss(coef) - residual @ residual / 2) / (self.y_norm**2 or 1))

    def alpha_max(self):
        return float(np.abs(self.A.T @ self.b / self.scales).max())

    def size(self, coef):
        """The scale of the fit's terms, which rounding error is proportional to."""
        return float(self.y_norm + self.norms @ np.abs(coef)) or 1.0

    def relative(self, violations, coef):
        return float((violations / np.where(self.norms > 0, self.norms, np.inf)).max() / self.size(coef))

    def intercept_error(self, intercept, coef):
        terms = np.abs(self.means[-1]) + np.abs(self.means[:-1]) @ np.abs(coef) + self.size(coef)
        return float(abs(intercept - (self.means[-1] - self.means[:-1] @ coef)) / terms)

    def violation(self, coef, alpha, l1_ratio=1.0, factors=1.0, lower=-np.inf, upper=np.inf):
        """The elastic net's worst KKT violation, relative to the column's norm and the fit's size."""
        factors = np.broadcast_to(factors, coef.shape)
        excluded = np.isinf(factors)
        assert not coef[excluded].any() and (coef >= lower).all() and (coef <= upper).all()
        weights = alpha * np.where(excluded, 0, factors) * self.scales
        pull = self.gradient(coef) - (1 - l1_ratio) * weights * self.scales * coef
        up = np.where(coef < upper, pull - l1_ratio * weights * np.where(coef < 0, -1, 1), 0)
        down = np.where(coef > lower, -pull - l1_ratio * weights * np.where(coef > 0, -1, 1), 0)
        return self.relative(np.maximum(np.maximum(up, down), 0) * ~excluded, coef)

    def relative_gap(self, coef, alpha, l1_ratio, factors, lower, upper):
        """A duality gap of an elastic net that has an L2 term, over |b|^2. Unpenalized columns are left out."""
        used = (factors > 0) & np.isfinite(factors) & (self.norms > 0)
        weights, b, g = alpha * factors[used] * self.scales[used], coef[used], self.gradient(coef)[used]
        l1, l2 = l1_ratio * weights, (1 - l1_ratio) * weights * self.scales[used]
        lower, upper = (np.broadcast_to(bound, coef.shape)[used] for bound in (lower, upper))
        best = np.clip(np.sign(g) * np.maximum(np.abs(g) - l1, 0) / l2, lower, upper)
        gap = l1 * (np.abs(b) - np.abs(best)) + l2 * (b**2 - best**2) / 2 - g * (b - best)
        objective = self.loss(coef) + np.sum(l1 * np.abs(b) + l2 * b**2 / 2)  # the gap to the dual point 0
        return float(min(gap.sum(), objective) / self.y_norm**2)

    def knot_violation(self, alphas, coefs, method="lasso", positive=False):
        """The worst violation of a LARS path's conditions, at its knots and midway between them."""
        worst = 0.0
        for k in range(2 * len(alphas) - 1):
            low, high = k // 2, (k + 1) // 2
            alpha, coef = (alphas[low] + alphas[high]) / 2, (coefs[low] + coefs[high]) / 2
            if method == "lasso":
                worst = max(worst, self.violation(coef, alpha, lower=0 if positive else -np.inf))
                continue
            g, threshold, step = self.gradient(coef), alpha * self.scales, coefs[high] - coefs[low]
            over = (g if positive else np.abs(g)) - threshold
            if method == "lar":
                over = np.where(coef != 0, np.abs(over), over)
            else:  # stagewise: what moves, moves with its gradient
                over = np.where(step != 0, np.abs(g - threshold * np.sign(step)), over)
            worst = max(worst, self.relative(over, coef))
        return worst

    def coordinate_gain(self, coef, penalty):
        """The most that moving one coefficient lowers the objective, on a fine grid, over the null objective."""
        gain, gradient = 0.0, self.gradient(coef)
        for j in np.flatnonzero(self.norms):
            square = float(self.norms[j]) ** 2
            z = coef[j] + gradient[j] / square
            grid = np.append(z * np.linspace(0, 1, 401), coef[j])
            values = square * (grid - z) ** 2 / 2 + penalty(np.abs(grid) * self.scales[j])
            gain = max(gain, values[-1] - values.min())
        return gain / (float(self.y_norm) ** 2 or 1.0)


def bridge(alpha, q):
    return lambda t: alpha * np.where(t > 0, t**q, 0)


def mcp(alpha, gamma):
    return lambda t: np.where(t < gamma * alpha, alpha * t - t**2 / (2 * gamma), gamma * alpha**2 / 2)


def scad(alpha, gamma):
    def penalty(t):
        middle = (2 * gamma * alpha * t - t**2 - alpha**2) / (2 * (gamma - 1))
        return np.where(t <= alpha, alpha * t, np.where(t < gamma * alpha, middle, (gamma + 1) * alpha**2 / 2))

    return penalty


def exact_ridge(X, y, alpha, weights=None, factors=None):
    """(intercept, coef) as exact fractions."""
    exact = np.frompyfunc(Fraction, 1, 1)
    rows = exact(np.column_stack([np.ones(len(y)), dense(X)]))
    weighted = rows.T * exact(np.ones(len(y)) if weights is None else np.asarray(weights, float))
    system = np.column_stack([weighted @ rows, weighted @ exact(np.asarray(y, float))])
    for j in range(1, len(system)):
        system[j, j] += Fraction(alpha) * Fraction(1 if factors is None else factors[j - 1])
    for j in range(len(system)):
        system[j] = system[j] / system[j, j]
        others = np.arange(len(system)) != j
        system[others] -= np.outer(system[others, j], system[j])
    return system[0, -1], system[1:, -1]


def exact_leave_one_out(X, y, alpha, weights=None):
    """Each row's residual, from an exact refit without it."""
    residuals = []
    for i in range(len(y)):
        rest = np.arange(len(y)) != i
        intercept, coef = exact_ridge(X[rest], y[rest], alpha, None if weights is None else weights[rest])
        residuals.append(float(Fraction(y[i]) - intercept - sum(map(lambda x, b: Fraction(x) * b, X[i], coef))))
    return np.array(residuals)
