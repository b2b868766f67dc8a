"""Independent truth for fits under any loss: the objective, the optimality conditions, and another
optimizer."""

import functools

import numpy as np
from scipy.optimize import linprog, minimize

import shrinkfast as sf
from tests.losses.definitions import definition
from tests.oracles import Truth, dense

_TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class LossTruth:
    """Takes the arguments of a model and of its `fit`. Classes are numbered from 0."""

    def __init__(
        self,
        family,
        X,
        y,
        sample_weight=None,
        offset=None,
        strata=None,
        *,
        l1_ratio=1.0,
        penalty_factor=1.0,
        bounds=(-np.inf, np.inf),
        fit_intercept=True,
        standardize=False,
    ):
        X, y, is_cox = dense(X), np.asarray(y, float), family in ("efron", "breslow")
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        used, columns = weights > 0, Truth(X, np.zeros(len(y)), weights, fit_intercept or is_cox, standardize)
        self.means, self.norms, self.scales = columns.means[:-1], columns.norms, columns.scales
        self.offsets = 0 if offset is None else np.asarray(offset).reshape(len(y), -1)[used]
        self.X, self.y, self.w = (X[used] - self.means) * (self.norms > 0), y[used], weights[used]
        self.family, self.w, self.fit_intercept = family, self.w / self.w.sum(), fit_intercept and not is_cox
        self._is_robust = isinstance(family, (sf.Huber, sf.Quantile))
        self.shifts = self.means * (not is_cox)
        self.evaluate = definition(family, self.y, self.w, None if strata is None else np.asarray(strata)[used])
        factors = np.broadcast_to(penalty_factor, X.shape[1])
        self.lower, self.upper = (np.where(np.isinf(factors), 0, bound) for bound in bounds)
        factors = np.where(np.isinf(factors), 0, factors)
        self.l1, self.l2 = l1_ratio * factors * self.scales, (1 - l1_ratio) * factors * self.scales**2

    def predictors(self, intercept, coef):
        coef = np.atleast_2d(coef)
        return self.offsets + (intercept + coef @ self.shifts) + self.X @ coef.T

    def loss(self, predictors):
        return self.evaluate(predictors)[0]

    def objective(self, alpha, intercept, coef):
        assert (coef >= self.lower).all() and (coef <= self.upper).all()
        penalty = np.sum(self.l1 * abs(coef) + self.l2 * coef**2 / 2)
        return float(self.loss(self.predictors(intercept, coef)) + alpha * penalty)

    def violation(self, alpha, intercept, coef, slopes=None):
        """Of the optimality conditions, over each column's norm. `slopes` replace those of the L1 term."""
        slopes = alpha * self.l1 if slopes is None else slopes
        if isinstance(self.family, sf.Quantile):
            return self._subgradient_violation(alpha, intercept, coef, slopes)
        pulls = self.evaluate(self.predictors(intercept, coef))[1]
        pull = pulls.T @ self.X - alpha * self.l2 * coef
        up = np.where(coef < self.upper, pull - slopes * np.where(coef < 0, -1, 1), 0)
        down = np.where(coef > self.lower, -pull - slopes * np.where(coef > 0, -1, 1), 0)
        worst = (np.maximum(up, down) / np.where(self.norms > 0, self.norms, np.inf)).max()
        return float(max(worst, abs(pulls.sum(axis=0)).max() * self.fit_intercept))

    def _subgradient_violation(self, alpha, intercept, coef, slopes, gap=0):
        """The least over all choices of the slopes at kinks, by linear programming. If the objective is within a
        `gap` of its least, each term may also have any slope that costs no more than that."""
        q, units = self.family.q, np.where(self.norms > 0, self.norms, 1)
        residuals = self.y - self.predictors(intercept, coef)[:, 0]
        usual = np.median(abs(self.y[self.y != 0])) if self.y.any() else 1
        terms = (
            abs(self.y) + abs(self.X + self.means) @ abs(coef) + abs(intercept) + abs(np.ravel(self.offsets)) + usual
        )
        at_kink = abs(residuals) <= np.maximum((1e-11 + 1e-14 / self.w) * terms, 1e-14 * terms.max())
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            leeway = np.where(at_kink, 1, (gap / (self.w * abs(residuals)).clip(1e-300)).clip(max=1))
            to_zero, to_lower, to_upper = (
                np.where(coef == at, np.inf, gap / abs(coef - at)) for at in (0, self.lower, self.upper)
            )
        spare = np.sqrt(2 * alpha * self.l2 * gap)
        left = np.where(coef > 0, np.maximum(slopes - to_zero, -slopes), -slopes) - to_lower - spare
        right = np.where(coef < 0, np.minimum(to_zero - slopes, slopes), slopes) + to_upper + spare
        low, high = np.where(residuals > 0, q - leeway, q - 1), np.where(residuals > 0, q, q - 1 + leeway)
        rows = np.c_[self.X / units, np.full(len(self.y), self.fit_intercept)].T * self.w
        ridge = alpha * self.l2 * coef
        limits = np.r_[(ridge + right) / units, 0, -(ridge + left) / units, 0]
        rows, limits = np.r_[rows, -rows][limits < 10], limits[limits < 10]
        # Small entries would be taken for zero.
        program = np.eye(len(low) + 1)[-1], 1e3 * np.c_[rows, -np.ones(len(rows))], 1e3 * limits
        best = linprog(*program, bounds=[*zip(low, high, strict=True), (0, None)], options=_TIGHT).x[:-1]
        return float((rows @ best.clip(low, high) - limits).max(initial=0))

    def gain(self, alpha, intercept, coef):
        """How far L-BFGS-B lowers the objective from that fit, on the positive and negative parts of coefficients."""
        units, coef = np.where(self.norms > 0, self.norms, 1), np.atleast_2d(coef)
        Z, l1, l2 = (self.X / units), alpha * self.l1 / units, alpha * self.l2 / units**2
        start, (count, p) = self.objective(alpha, intercept, coef) or 1.0, coef.shape
        l1, l2 = l1, l2

        def value_and_gradient(flat):
            parts = flat.reshape(count, -1)
            b = parts[:, 1 : p + 1] - parts[:, p + 1 :]
            loss, pulls = self.evaluate(self.offsets + parts[:, 0] + Z @ b.T)
            smooth = l2 * b - pulls.T @ Z
            value = loss + np.sum(np.tile(l1, 2) * parts[:, 1:]) + np.sum(l2 * b**2) / 2
            return value / start, np.c_[-pulls.sum(axis=0), l1 + smooth, l1 - smooth].ravel() / start

        level = np.inf if self.fit_intercept else 0
        limits = [(-level, level), *((0, most) for most in np.r_[self.upper * units, -self.lower * units])] * count
        parts = np.c_[intercept + coef @ self.shifts, (coef * units).clip(0), (-coef * units).clip(0)]
        options = {"ftol": 0, "gtol": 1e-13, "maxiter": 300, "maxcor": 30}
        with np.errstate(all="ignore"):
            best = minimize(value_and_gradient, parts.ravel(), jac=True, bounds=limits, options=options)
        return start * (value_and_gradient(parts.ravel())[0] - best.fun)

    def check(self, alpha, intercept, coef, gap, tol=1e-6):
        """The duality gap keeps its promise: it is within `tol`, and no better fit lies beyond it."""
        objective, (loss, pulls) = (
            self.objective(alpha, intercept, coef),
            self.evaluate(self.predictors(intercept, coef)),
        )
        # Rounding: of the gradients, and of an intercept that must cancel a column far from zero.
        size, terms = self._size_of_terms(), float(np.sum(self.norms * abs(coef)))
        is_square = self.family == "gaussian" or isinstance(self.family, sf.Huber)
        rounding = 1e-14 * (size + float(abs(pulls).sum()) * terms)
        rounding += 1e-14 * terms * (terms if is_square else size * (not self._is_robust))
        rounding += 1e-15 * max(objective, float(abs(pulls).sum())) * float(np.sum(abs(self.means * coef)))
        assert loss >= -rounding and 0 <= gap <= 2.001 * tol * objective + rounding
        self.require_no_gain(alpha, intercept, coef, gap + rounding, objective)

    def require_no_gain(self, alpha, intercept, coef, gap, objective):
        if isinstance(self.family, sf.Quantile):
            assert self._subgradient_violation(alpha, intercept, coef, alpha * self.l1, gap) < 1e-9
        else:
            assert self.gain(alpha, intercept, coef) <= gap + 1e-9 * objective

    def _size_of_terms(self):
        """In the loss of a row."""
        if self.family == "gaussian":
            return float(np.sum(self.w @ self.y**2))
        if self._is_robust:
            size = float(self.w @ abs(self.y) + abs(np.ravel(self.offsets)).max())
            return size * min(size, self.family.delta) if isinstance(self.family, sf.Huber) else size
        power = {"poisson": 1, "gamma": 2}.get(self.family) or getattr(self.family, "power", 2)
        return 1.0 if power == 2 else 100 * float(self.w @ self.y ** (2 - power))


LogisticTruth = functools.partial(LossTruth, "binomial")
