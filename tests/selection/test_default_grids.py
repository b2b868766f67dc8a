"""A default is judged by its outcome: the error that it reaches, beside that of a far longer grid."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import shrinkfast as sf
from tests.samples import SEEDS, close, regression

SEARCHES = {
    "LassoCV": sf.LassoCV(),
    "ElasticNetCV": sf.ElasticNetCV(),
    "ElasticNetCV, several ratios": sf.ElasticNetCV(l1_ratio=[0.1, 1]),
    "ElasticNetCV, no L1 share": sf.ElasticNetCV(l1_ratio=0),
    "LassoCV, positive": sf.LassoCV(positive=True),
    "RidgeCV": sf.RidgeCV(),
    "RidgeCV, folds": sf.RidgeCV(cv=5),
    "positive ridge": sf.PathCV(sf.Ridge(positive=True)),
    "bridge 1.5": sf.PathCV(sf.Bridge(q=1.5)),
    **{
        name: sf.PathCV(getattr(sf, name)())
        for name in ("AdaptiveLasso", "NonNegativeGarrote", "RelaxedLasso", "Bridge", "MCPRegression", "SCADRegression")
    },
}
REAL_SETS = [
    "adult",
    "ames",
    "autoclaims",
    "autzen",
    "birthwt",
    "california",
    "congress109",
    "datacar",
    "diabetes",
    "diabetes64",
    "diamonds",
    "engel",
    "gasoline",
    "hitters",
    "khan",
    "letter",
    "leukemia",
    "nist_longley",
    "nist_pontius",
    "nist_wampler4",
    "prostate",
    "riboflavin",
    "saheart",
    "spam",
    "stackloss",
    "vowel",
]


def awkward(seed, n, p, y_scale, x_spread, effect_spread):
    """Columns whose units, and effects whose sizes, spread over that many powers of ten."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    y = X[:, :4] @ 10 ** rng.uniform(0, effect_spread, 4) + rng.normal(size=n)
    return X * 10 ** rng.uniform(-x_spread, x_spread, p), 10.0**y_scale * y


def lowest(search):
    return search.cv_curve_.mean.min()


def lowest_of_a_far_longer_grid(search, X, y, further=4):
    """With the same spacing, to 10^-further of its last alpha; and from 1e4 times its first, if that leaves a fit."""
    alphas, higher = search.path_.alphas, 4 * (search.path_.df[0] > 0 and search.path_.r2[0] > 1e-12)
    step = np.log10(alphas[0] / alphas[1])
    longer = alphas[0] * 10 ** (-step * np.arange(-int(higher / step), len(alphas) + int(further / step)))
    fixed = {name: value for name, value in search.best_params_.items() if name != "alpha"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.ConvergenceWarning)
        return lowest(search._with(alphas=longer, **fixed).fit(X, y))


@pytest.mark.parametrize("name", SEARCHES)
@settings(max_examples=25)
@given(
    seed=SEEDS,
    shape=st.sampled_from([(150, 5), (80, 25), (40, 60)]),
    y_scale=st.integers(-8, 8),
    x_spread=st.sampled_from([0, 2, 8]),
    effect_spread=st.sampled_from([0, 2, 6]),
)
@pytest.mark.slow
def test_a_search_does_as_well_as_a_far_longer_grid(name, seed, shape, y_scale, x_spread, effect_spread):
    """Wide data has at most a hundredfold spread of effects: beyond it, fits interpolate before they are any good."""
    X, y = awkward(seed, *shape, y_scale, x_spread, effect_spread if shape[0] > shape[1] else min(effect_spread, 2))
    search = SEARCHES[name]._with().fit(X, y)
    assert lowest(search) <= 1.01 * lowest_of_a_far_longer_grid(search, X, y)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("name", REAL_SETS)
@pytest.mark.slow
def test_on_real_data(dataset, name, standardize):
    X, y = dataset(name)
    for search in (sf.LassoCV(), sf.ElasticNetCV(), sf.RidgeCV()):
        search.set_params(standardize=standardize).fit(X, y)
        assert lowest(search) <= 1.01 * lowest_of_a_far_longer_grid(search, X, y, further=2), search


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "AdaptiveLasso", "MCPRegression", "Bridge", "Ridge"])
@given(seed=SEEDS, y_scale=st.integers(-8, 8), x_spread=st.sampled_from([0, 2, 8]), effect_spread=st.integers(0, 5))
def test_a_default_path_runs_from_no_fit_to_least_squares(name, seed, y_scale, x_spread, effect_spread):
    X, y = awkward(seed, 100, 6, y_scale, x_spread, effect_spread)
    path = getattr(sf, name)().path(X, y)
    assert len(path) == 100 and path.r2[0] < 0.01
    assert path.r2[-1] > sf.LinearRegression().fit(X, y).score(X, y) - 0.01 and path.coefs[-1, :4].all()


@pytest.mark.parametrize("p", [8, 200])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_the_usual_range_stays_where_it_is_enough(p, noise):
    X, y = regression(60, p, noise=noise)
    usual = sf.Lasso().path(X, y, eps=1e-3).alphas
    close(sf.Lasso().path(X, y).alphas, usual)
    tried = sf.LassoCV().fit(X, y).alphas_
    close(tried[:100], usual)
    close(tried[1:] / tried[:-1], np.full(len(tried) - 1, usual[1] / usual[0]))
    assert p > 60 or (len(tried) == 100) == (noise > 0)  # without noise the error falls until rounding stops it


def test_a_plateau_is_not_a_rise():
    """The duration matters, and it is the small difference of two Unix times."""
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + 3e7 * rng.random(300), 600 * rng.random(300)
    X, y = np.column_stack([start, start + duration]), start / 1e7 + duration / 100 + 0.1 * rng.normal(size=300)
    assert sf.LassoCV().fit(X, y).score(X, y) > 0.99 and sf.Lasso().path(X, y).r2[-1] > 0.99


@pytest.mark.parametrize(("n", "noise_columns"), [(60, 30), (1200, 700)])
@pytest.mark.slow
def test_a_rise_that_noise_in_large_units_causes_is_not_the_end(n, noise_columns):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(n, 3)), 1e6 * rng.normal(size=(n, noise_columns))])
    y = X[:, :3].sum(axis=1) + 0.1 * rng.normal(size=n)
    assert lowest(sf.LassoCV().fit(X, y)) < 0.1


@pytest.mark.slow
def test_a_costly_search_stops_after_a_clear_rise_with_the_same_choice():
    rng = np.random.default_rng(0)
    X = sp.random(1500, 3000, density=0.01, format="csr", random_state=0)
    y = X[:, :200] @ rng.normal(size=200) + 0.5 * rng.normal(size=1500)
    short, whole = sf.LassoCV(store_predictions=True).fit(X, y), sf.LassoCV(eps=0.02, alphas=57).fit(X, y)
    assert short.cv_curve_.index_min + 3 < len(short.alphas_) < 57 and len(short.path_) == len(short.alphas_)
    assert lowest(short) == pytest.approx(lowest(whole), rel=1e-3)
    short.set_params(tol=1e-9).fit(X, y)  # supports this large are solved only to tol
    given = sf.LassoCV(alphas=short.alphas_, store_predictions=True, tol=1e-9).fit(X, y)
    for name in ("mse_path_", "oof_predictions_", "coef_"):
        close(getattr(short, name), getattr(given, name), 1e-6)
    close(short.path_.df, given.path_.df)


def test_moments_take_the_same_grid():
    X, y = awkward(0, 200, 5, 4, 4, 2)
    rows, moments = sf.ElasticNetCV().fit(X, y), sf.ElasticNetCV().fit_moments(sf.Moments.from_data(X, y, folds=5))
    assert lowest(moments) == pytest.approx(lowest(rows), rel=1e-3)


@pytest.mark.parametrize(
    "search",
    [
        sf.ElasticNetCV(eps=1e-3),
        sf.LassoCV(alphas=[1e4, 3e3]),
        sf.RidgeCV([100, 1000]),
        sf.RidgeCV([100, 1000], cv=3),
        sf.KNeighborsRegressorCV([1, 2]),
    ],
    ids=repr,
)
def test_a_given_grid_is_kept_and_warns_if_it_ends_too_soon(search):
    X, y = regression(200)
    with pytest.warns(sf.ConvergenceWarning, match="still falling"):
        search.fit(X, 1e4 * y)
    assert search.cv_curve_.index_min == len(search.cv_curve_.values) - 1


def test_a_count_or_an_eps_is_used_as_given():
    X, y = regression(200)
    assert (
        len(sf.ElasticNetCV(alphas=30).fit(X, 1e4 * y).alphas_) == len(sf.LassoCV(n_alphas=30).fit(X, y).alphas_) == 30
    )
    alphas = sf.LassoCV(eps=1e-5).fit(X, y).alphas_
    assert len(alphas) == 100 and alphas[-1] / alphas[0] == pytest.approx(1e-5)


def test_neighbours_go_past_fifty_on_noisy_data():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(3000, 2)), rng.normal(size=3000)
    noisy = sf.KNeighborsRegressorCV().fit(X, 0.1 * X[:, 0] + noise)
    longer = sf.KNeighborsRegressorCV(range(1, 1500)).fit(X, 0.1 * X[:, 0] + noise)
    assert noisy.n_neighbors_ > 50 and lowest(noisy) <= 1.01 * lowest(longer)
    assert len(sf.KNeighborsRegressorCV().fit(X, X[:, 0]).cv_curve_.values) == 50
