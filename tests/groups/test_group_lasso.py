import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import shrinkfast as sf
from tests.groups.truth import GroupTruth
from tests.losses.definitions import model
from tests.samples import SEEDS, STORAGES, close, one_hot, orthonormal, regression, weights

ADELIE = json.loads((Path(__file__).parents[1] / "fixtures/adelie/results.json").read_text())
GROUPS = np.array([2, 0, 1, 0, 2, 2, 3, 1])


def is_whole(coefs, groups):
    """Whether each group is exactly zero, or has no zero at all."""
    shares = np.atleast_2d(coefs != 0) @ np.eye(groups.max() + 1)[groups] / np.bincount(groups)
    return np.isin(shares, [0, 1]).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multigaussian", "multinomial"])
def test_adelie_agrees(family):
    groups = np.searchsorted(ADELIE["starts"], np.arange(12), side="right")
    others = {"multigaussian": sf.MultiTaskLasso(), "multinomial": sf.GLM("multinomial", grouped=True)}
    estimator = others.get(family, sf.GLM(family, feature_groups=groups)).set_params(tol=1e-10)
    coefs = estimator.path(ADELIE["X"], ADELIE[family]["y"], alphas=ADELIE["alphas"]).coefs
    close(coefs, ADELIE[family]["coefs"], 1e-6)
    assert np.array_equal(coefs == 0, np.equal(ADELIE[family]["coefs"], 0))


@given(alpha=st.floats(0.01, 3), within=st.sampled_from([0, 0.4]))
def test_orthonormal_groups_shrink_by_the_formula(alpha, within):
    (X, y, least_squares), groups = orthonormal(), np.array([0, 1, 0, 2, 1, 1])
    thresholded = np.sign(least_squares) * (np.abs(least_squares) - alpha * within).clip(0)
    sizes = np.sqrt(np.bincount(groups, thresholded**2) / np.bincount(groups)).clip(1e-300)
    expected = thresholded * (1 - alpha * (1 - within) / sizes).clip(0)[groups]
    coef = sf.GroupLasso(alpha, groups, within=within, tol=1e-12).fit(X, y).coef_
    assert np.abs(coef - expected).max() < 1e-9 and np.array_equal(coef == 0, expected == 0)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma", "efron", sf.Huber(0.5), sf.Quantile(0.3)], ids=str)
@pytest.mark.parametrize(("n", "p", "storage"), [(200, 20, "C"), (40, 150, "F"), (60, 90, "csr")])
def test_paths_are_optimal_and_keep_groups_whole(family, n, p, storage):
    (X, y), w, groups = regression(n, p, density=0.6), weights(n), np.arange(p) * 7 % (p // 4)
    targets = {"binomial": y > np.median(y), "gamma": np.exp(y / 5), "efron": np.c_[-y + y.max(), np.arange(n) % 4 > 0]}
    y = targets.get(family, y)
    path = model(family, feature_groups=groups).path(STORAGES[storage](X), y, sample_weight=w, alphas=12, eps=0.03)
    assert is_whole(path.coefs, groups) and not path.coefs[0].any() and path.coefs[1].any()
    truth = GroupTruth(family, X, y, w, feature_groups=groups)
    for k in (4, 11):
        truth.check(path.alphas[k], path.intercepts[k], path.coefs[k], path.dual_gaps[k])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_thousands_of_nonzeros(family):
    X, y = one_hot(5000, [900, 900, 900], skew=0.3)
    groups, y = np.arange(2700) // 3, y > 0 if family == "binomial" else y
    path = sf.GLM(family, feature_groups=groups).path(X, y, alphas=10, eps=0.05)
    coef, pulls = path.coefs[-1].reshape(-1, 3), (X.T @ (y - path.predict(X)[:, -1])).reshape(-1, 3)
    pulls, norms = pulls / (len(y) * path.alphas[-1] * np.sqrt(3)), np.linalg.norm(coef, axis=1)
    assert np.count_nonzero(coef) > 2000 and np.linalg.norm(pulls, axis=1).max() < 1 + 1e-3
    close(pulls[norms > 0], coef[norms > 0] / norms[norms > 0, None], 1e-3)


def test_a_group_is_never_whitened():
    X, y = regression(30, 50)
    X[:, 1], X[:, 2], groups = X[:, 0], 100 * X[:, 2], np.arange(50) // 40
    fit = sf.GroupLasso(0.05, groups, tol=1e-10).fit(X, y)
    assert fit.coef_[0] == pytest.approx(fit.coef_[1]) and fit.coef_[:40].all()
    assert GroupTruth("gaussian", X, y, feature_groups=groups).violation(0.05, fit.intercept_, fit.coef_) < 1e-7


@pytest.mark.parametrize("options", [{}, {"feature_groups": np.arange(8)}, {"feature_groups": GROUPS, "within": 1}])
def test_groups_of_one_are_the_lasso(options):
    X, y = regression()
    close(sf.GroupLasso(0.1, **options).fit(X, y).coef_, sf.Lasso(0.1).fit(X, y).coef_, 0)


def test_every_way_to_name_groups_and_their_factors():
    X, y = regression()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    by_name = {"p": ["b", "d"], "q": ["c", "h"], "r": ["a", "e", "f"], "s": "g"}
    expected = sf.GroupLasso(0.3, GROUPS, penalty_factor=np.array([0, 2, 1, 1])[GROUPS]).fit(X, y).coef_
    for groups, factors in [
        (by_name, {"p": 0, "q": 2}),
        (np.array(list("pqrs"))[GROUPS].tolist(), [0, 2, 1, 1]),
        (pd.Series(GROUPS, frame.columns)[::-1], {"b": 0, "d": 0, "c": 2, "h": 2}),
    ]:
        close(sf.GroupLasso(0.3, groups, penalty_factor=factors).fit(frame, y).coef_, expected, 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_groups": {"p": ["a", "b"], "q": ["b", "c"]}}, "overlap: column 'b' is in both 'p' and 'q'"),
        ({"feature_groups": {"p": ["a", "b"]}}, r"incomplete.*\['c'\]"),
        ({"feature_groups": {"p": ["a", "b", "c", "z"]}}, r"\['z'\], which X does not have"),
        ({"feature_groups": {"p": ["a", "b", "c"], "q": []}}, "'q' of feature_groups has no columns"),
        ({"feature_groups": [0, 1]}, "one label for each of the 3 columns"),
        ({"feature_groups": [0, np.nan, 1]}, "missing labels"),
        ({"feature_groups": [[0, 1], [2], [1]]}, "pass a dict"),
        ({"feature_groups": [0, 0, 1], "penalty_factor": [1, 2, 1]}, "same throughout a group"),
        ({"feature_groups": [0, 0, 1], "penalty": "mcp"}, "takes no groups"),
    ],
)
def test_bad_groups_are_named(options, message):
    X, y = regression(p=3)
    with pytest.raises(ValueError, match=message):
        sf.GLM(**options).fit(pd.DataFrame(X, columns=list("abc")), y)


def test_a_factor_is_kept_or_dropped_whole_at_the_defaults():
    rng = np.random.default_rng(0)
    town, colour, area = rng.integers(12, size=400), rng.integers(9, size=400), 900 * rng.random(400)
    frame = pd.DataFrame({"town": pd.Categorical(town), "colour": pd.Categorical(colour), "area": area})
    signal = 1e4 * rng.normal(size=12)[town] + 40 * area
    search = sf.PathCV(sf.GroupLasso(standardize=True), rule="1se").fit(frame, signal + 5e3 * rng.normal(size=400))
    assert search.coef_[:12].all() and not search.coef_[12:21].any() and "town=11" in search.summary()
    assert search.score(frame, signal) > 0.97


@pytest.mark.parametrize("standardize", [False, True])
def test_the_default_search_nears_the_best_alpha_in_awkward_units(standardize):
    X, y = regression(2150, 24)
    X, y = X * np.repeat([1e-3, 1, 1e3, 1, 1, 1], 4), 1e5 * y
    estimator = sf.GroupLasso(feature_groups=np.arange(24) // 4, standardize=standardize)
    errors = (estimator.path(X[:150], y[:150], alphas=200, eps=1e-12).predict(X[150:]) - y[150:, None]) ** 2
    chosen = sf.PathCV(estimator).fit(X[:150], y[:150]).predict(X[150:])
    assert np.mean((chosen - y[150:]) ** 2) < 1.1 * errors.mean(axis=0).min()


@settings(max_examples=8)
@given(seed=SEEDS, p=st.sampled_from([8, 80]))
def test_df_is_the_divergence_of_the_fit(seed, p):
    (X, y), estimator = regression(25, p, seed), sf.GroupLasso(0.3, np.arange(p) // 4, tol=1e-14)
    fits = [estimator.fit(X, y + 1e-6 * step).predict(X) for step in np.eye(26, 25)]
    divergence = np.trace(fits[:25] - fits[25]) / 1e-6
    assert estimator.path(X, y, alphas=[0.3]).df[0] == pytest.approx(divergence - 1, abs=2e-3)


def test_a_budget_bounds_the_penalty():
    X, y = regression()
    fit = sf.GroupLasso(feature_groups=GROUPS, budget=3.0, tol=1e-10).fit(X, y)
    assert np.sqrt(np.bincount(GROUPS) * np.bincount(GROUPS, fit.coef_**2)).sum() == pytest.approx(3)
    close(sf.GroupLasso(fit.alpha_, GROUPS, tol=1e-10).fit(X, y).coef_, fit.coef_, 1e-7)


def test_moments_and_warm_starts_give_the_same_fit():
    (X, y), estimator = regression(), sf.GroupLasso(0.1, GROUPS, within=0.2, standardize=True, tol=1e-12)
    expected = estimator.fit(X, y).coef_
    close(estimator.fit_moments(sf.Moments.from_data(sp.csr_array(X), y)).coef_, expected)
    close(estimator.set_params(alpha=1, warm_start=True).fit(X, y).set_params(alpha=0.1).fit(X, y).coef_, expected)


def test_a_grouped_multinomial_fit_uses_the_first_of_many_copies():
    rng = np.random.default_rng(0)
    markers, labels = rng.integers(3, size=(40, 30)) * 1.0, np.arange(40) % 3
    model = sf.GLM("multinomial", 0.05, grouped=True, tol=1e-12)
    expected = model.fit(markers, labels).coef_
    close(model.fit(np.tile(markers, 50), labels).coef_, np.pad(expected, [(0, 0), (0, 49 * 30)]), 1e-5)
