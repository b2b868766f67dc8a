"""One check for each solver: on a degenerate problem the answer meets its optimality conditions, or it warns."""

import warnings

import numpy as np
import scipy.sparse as sp

import shrinkfast as sf
from tests import oracles
from tests.stress import groups, losses
from tests.stress.problems import generate

KKT = 1e-9


def _alpha(rng, truth):
    return truth.alpha_max() * rng.choice([0, 1e-8, 1e-4, 1e-2, 0.1, 0.5, 1.0, 2.0])


def _limit(truth):
    """Centring a column of 1e9 plus noise leaves it only seven digits."""
    return KKT + 1e-15 * truth.offsets.max()


def elastic_net(rng, X, y, weights, settings, truth):
    p, ratio = X.shape[1], rng.choice([1, 1, 1, 0.999999, 0.5, 0.01, 0])
    factors = rng.choice([0, 0.5, 1, 1, 1, 3, np.inf], p) if rng.random() < 0.3 else np.ones(p)
    reach = float(truth.y_norm) / np.where(truth.norms > 0, truth.norms, 1).astype(float)
    lower, upper = -np.inf, np.inf
    if rng.random() < 0.3:
        lower, upper = -rng.choice([0, 0.1, 1e3], p) * reach, rng.choice([0, 0.1, 1e3, 1e3], p) * reach
    model = sf.ElasticNet(_alpha(rng, truth), l1_ratio=ratio, penalty_factor=factors, bounds=(lower, upper), **settings)
    if rng.random() < 0.5:
        model.fit(X, y, weights)
        points = [(model.alpha, model.intercept_, model.coef_)]
    else:
        path = model.path(X, y, alphas=int(rng.choice([5, 20])), eps=rng.choice([1e-2, 1e-6]), sample_weight=weights)
        points = zip(path.alphas, path.intercepts, path.coefs, strict=True)
    for alpha, intercept, coef in points:
        if truth.violation(coef, alpha, ratio, factors, lower, upper) >= _limit(truth):
            # Beyond 1,000 coefficients that the L1 term does not hold at zero, the promise is `tol`.
            assert np.count_nonzero((coef != 0) | (factors == 0) | (alpha * ratio == 0)) > 1000
            if alpha == 0 and np.isfinite(factors).all() and np.isinf(upper).all():  # least squares has no such gap
                assert truth.excess_loss(coef) <= 1e-6
            else:
                assert truth.relative_gap(coef, alpha, ratio, factors, lower, upper) <= 1e-6
        assert truth.intercept_error(intercept, coef) < 1e-13


def thinned_lasso(rng, X, y, weights, settings, truth):
    """A path with about ten entries left in each row. Large ones are swept in single precision."""
    X = sp.csr_array(oracles.dense(X) * (rng.random(X.shape) < 10 / X.shape[1]))
    truth, path = (
        oracles.Truth(X, y, weights, **settings),
        sf.Lasso(**settings).path(X, y, eps=1e-3, sample_weight=weights),
    )
    for alpha, coef in zip(path.alphas[::9], path.coefs[::9], strict=True):
        if truth.violation(coef, alpha) >= _limit(truth):  # then the promise is `tol`
            assert np.count_nonzero(coef) > 1000 and truth.violation(coef, alpha) < 1e-6


def no_penalty(rng, X, y, weights, settings, truth):
    """A small gradient proves little on nearly dependent columns, so this compares the loss itself."""
    for model in (sf.Lasso(0, **settings), sf.LinearRegression(**settings)):
        assert truth.excess_loss(model.fit(X, y, weights).coef_) < 1e-6


def budget(rng, X, y, weights, settings, truth):
    spent = np.abs(sf.Lasso(_alpha(rng, truth), **settings).fit(X, y, weights).coef_) @ truth.scales
    allowed = spent * rng.choice([0.5, 1, 2])
    model = sf.Lasso(budget=allowed, **settings).fit(X, y, weights)
    assert truth.violation(model.coef_, model.alpha_) < _limit(truth)
    used = np.abs(model.coef_) @ truth.scales
    assert used <= allowed * (1 + 1e-9) and (model.alpha_ == 0 or used >= allowed * (1 - 1e-6))


def lars(rng, X, y, weights, settings, truth):
    method, positive = rng.choice(["lar", "lasso", "lasso", "stagewise"]), False
    model = sf.Lars(method=str(method), **settings)
    if method == "lasso" and rng.random() < 0.3:
        model, positive = sf.LassoLars(positive=True, **settings), True
    path = model.path(X, y, sample_weight=weights)
    assert path.alphas[-1] == 0 and (np.diff(path.alphas) < 0).all()
    assert truth.knot_violation(path.alphas, path.coefs, method, positive) < 100 * _limit(truth)
    assert positive or truth.excess_loss(path.coefs[-1]) < 1e-6


def stepwise(rng, X, y, weights, settings, truth):
    path = sf.Lars(method="stepwise", **settings).path(X, y, sample_weight=weights)
    for coef in path.coefs:
        assert truth.relative(np.abs(truth.gradient(coef)) * (coef != 0), coef) < 100 * _limit(truth)
    assert truth.violation(path.coefs[-1], 0) < 100 * _limit(truth) and truth.excess_loss(path.coefs[-1]) < 1e-6


def other_penalties(rng, X, y, weights, settings, truth):
    q = rng.choice([0, 0.1, 0.5, 0.9, 1.1, 1.5, 3, 4])
    model, penalty = [
        (sf.Bridge(q=q, **settings), lambda alpha: oracles.bridge(alpha, q)),
        (sf.MCPRegression(**settings), lambda alpha: oracles.mcp(alpha, 3)),
        (sf.SCADRegression(**settings), lambda alpha: oracles.scad(alpha, 3.7)),
    ][rng.choice(3, p=[0.5, 0.25, 0.25])]
    path = model.path(X, y, alphas=8, sample_weight=weights)
    for k in (1, 4, 7):
        assert truth.coordinate_gain(path.coefs[k], penalty(path.alphas[k])) < 1e-6


def ridge(rng, X, y, weights, settings, truth):
    p = X.shape[1]
    factors = rng.choice([0, 0.5, 1, 1, 1, 3, np.inf], p) if rng.random() < 0.3 else np.ones(p)
    alpha = float(np.median(truth.norms / truth.scales)) ** 2 * rng.choice([0, 1e-12, 1e-6, 1e-2, 1, 1e3])
    model = sf.Ridge(alpha * truth.weight, penalty_factor=factors, **settings)
    if rng.random() < 0.5:
        intercept, coef = model.fit(X, y, weights).intercept_, model.coef_
    else:
        intercept, coef = model.path(X, y, alphas=3, sample_weight=weights).at(model.alpha)
    assert truth.violation(coef, alpha, 0, factors) < 100 * _limit(truth)
    assert truth.intercept_error(intercept, coef) < 1e-13


def positive_ridge(rng, X, y, weights, settings, truth):
    alpha = float(np.median(truth.norms / truth.scales)) ** 2 * rng.choice([1e-4, 1e-2, 1, 1e3])
    coef = sf.Ridge(alpha * truth.weight, positive=True, **settings).fit(X, y, weights).coef_
    if truth.violation(coef, alpha, 0, lower=0) >= 100 * _limit(truth):
        assert truth.relative_gap(coef, alpha, 0, np.ones(len(coef)), 0, np.inf) <= 1e-6


def principal_components(rng, X, y, weights, settings, truth):
    """Where the next singular value is clearly smaller, the fit is y's projection onto the leading directions."""
    directions, values, _ = np.linalg.svd(truth.A / truth.scales, full_matrices=False)
    count = int(rng.choice([1, 2, 5]))
    if count < len(values) and values[count - 1] - values[count] > 1e-3 * values[0]:
        coef = sf.PCR(count, **settings).fit(X, y, weights).coef_
        expected = directions[:, :count] @ (directions[:, :count].T @ truth.b)
        assert np.linalg.norm(truth.A @ coef - expected) <= 1e3 * _limit(truth) * truth.size(coef)


def composite(rng, X, y, weights, settings, truth):
    """Models that are built from the solvers above must finish with finite numbers, or say why not."""
    model = [
        sf.LassoCV(cv=3, alphas=10, **settings),
        sf.ElasticNetCV(cv=3, l1_ratio=rng.choice([0, 0.5, 1]), **settings),
        sf.LassoLarsCV(cv=3, **settings),
        sf.LassoLarsIC(**settings),
        sf.RidgeCV(**settings),
        sf.RidgeCV(cv=rng.choice(np.array(["gcv", 3], object)), **settings),
        sf.LinearRegression(**settings),
        sf.PathCV(sf.PCR(**settings), cv=3),
        sf.PathCV(sf.RelaxedLasso(**settings), cv=3, alphas=5),
        sf.NonNegativeGarrote(0.01 * float(truth.y_norm) ** 2, **settings),
        sf.PathCV(sf.AdaptiveLasso(**settings), cv=3, alphas=5),
    ][rng.integers(11)]
    try:
        model.fit(X, y, weights)
    except ValueError as error:
        if not any(cause in str(error) for cause in ("n_samples=", "sample_weight is zero")):
            raise
    else:
        assert np.isfinite(model.predict(X)).all()
        assert not hasattr(model, "cv_curve_") or np.isfinite(model.cv_curve_.mean).all()


CHECKS = [
    elastic_net,
    thinned_lasso,
    no_penalty,
    budget,
    lars,
    stepwise,
    other_penalties,
    ridge,
    positive_ridge,
    principal_components,
    *losses.CHECKS,
    *groups.CHECKS,
    composite,
]


def run(check, seed):
    """Returns whether the fit warned that it did not converge."""
    X, y, weights, settings = generate(seed)
    truth = oracles.Truth(X, y, weights, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "The held-out error is lowest at the last alpha")
        try:
            check(np.random.default_rng([seed, 1]), X, y, weights, settings, truth)
        except sf.ConvergenceWarning:
            return True
    return False
