"""Small versions of the simulations in bench/inference.py, and what must hold exactly."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import shrinkfast as sf
from tests.samples import classification, close, regression, target, weights


def sparse_truth(n, p, rho, seed, size=1.0):
    """Neighbouring columns have the correlation rho, and five have effects."""
    rng, coef = np.random.default_rng(seed), np.zeros(p)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    coef[rng.choice(p, 5, replace=False)] = size * rng.choice([-1, 1], 5)
    return X, X @ coef + rng.normal(size=n), coef


@pytest.mark.parametrize("rho", [0, 0.7])
@pytest.mark.slow
def test_debiased_intervals_cover(rho):
    covered, effects = [], []
    for seed in range(8):
        X, y, truth = sparse_truth(100, 150, rho, seed)
        lower, upper = sf.DebiasedLasso().fit(X, y).conf_int().T
        covered.append((lower < truth) & (truth < upper))
        effects.append(truth != 0)
        assert (lower * upper > 0)[truth != 0].all()
    assert 0.93 < np.mean(covered) < 0.97 and np.array(covered)[np.array(effects)].mean() >= 0.85


def test_debiasing_comes_near_least_squares_on_tall_data():
    X, y = regression(5000, 6)
    model, exact = sf.DebiasedLasso().fit(X, y), sf.LinearRegression().fit(X, y)
    assert (np.abs(model.coef_ - exact.coef_) < 0.1 * exact.stderr_).all()
    np.testing.assert_allclose(model.stderr_, exact.stderr_, rtol=0.01)


def test_debiasing_does_not_depend_on_units_storage_or_threads():
    X, y = regression(40, 70, density=0.7)
    expected, units = sf.DebiasedLasso(n_jobs=1).fit(X, y), 10 ** np.linspace(-8, 8, 70)
    for data in (X * units, sp.csr_array(X * units)):
        model = sf.DebiasedLasso(n_jobs=3).fit(data, 1e5 * y)
        close(model.coef_ * units / 1e5, expected.coef_, 1e-5)
        close(model.pvalues_, expected.pvalues_, 1e-5)


def test_a_constant_or_repeated_column_is_never_significant():
    X, y = regression(50, 20)
    model = sf.DebiasedLasso().fit(np.c_[X, X[:, 0], np.ones(50)], y)
    assert np.isnan(model.pvalues_[[0, 20, 21]]).all() and model.pvalues_[1] < 1e-6


@pytest.mark.slow
def test_columns_that_the_others_only_interpolate_are_still_tested():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 3000))
    model = sf.DebiasedLasso().fit(X, X[:, 0] + rng.normal(size=10))
    assert np.isfinite(model.pvalues_).all() and (model.pvalues_[1:] < 0.05).mean() < 0.07


@pytest.mark.parametrize("rho", [0, 0.5])
def test_stability_selection_keeps_its_bound_and_finds_the_effects(rho):
    false = []
    for seed in range(6):
        X, y, truth = sparse_truth(200, 300, rho, seed)
        kept = sf.StabilitySelection(n_resamples=30, random_state=seed).fit(X, y).support_
        assert kept[truth != 0].all()
        false.append(kept[truth == 0].sum())
    assert np.mean(false) <= 1


def test_each_half_selects_the_first_columns_of_its_path():
    X, y, _ = sparse_truth(40, 60, 0.3, 0)
    selector = sf.StabilitySelection(n_resamples=2, random_state=np.random.default_rng(5)).fit(X, y)
    order, counts = np.random.default_rng(5).permutation(40), np.zeros(60)
    for rows in (order[::2], order[1::2]):
        used = sf.LassoLars(0, standardize=True).fit(X[rows], y[rows]).coef_path_ != 0
        counts[np.argsort(np.where(used.any(axis=1), used.argmax(axis=1), 1000))[: selector.n_selected_]] += 1
    close(selector.probabilities_, counts / 2)


@pytest.mark.parametrize(
    "model", [sf.ElasticNet(), sf.MCPRegression(), sf.GLM("binomial"), sf.CoxRegression(), sf.Lars()], ids=repr
)
def test_any_sparse_path_will_do(model):
    X, y = classification(300, 40, spread=6, shared=0) if isinstance(model, sf.GLM) else regression(300, 40, shared=0)
    selector = sf.StabilitySelection(model, 10, random_state=0).fit(X, target(type(model).__name__, y))
    assert selector.support_[:2].all() and selector.support_[6:].sum() <= 1


def test_rows_of_no_weight_are_left_out_of_the_halves():
    (X, y), w, selector = regression(90, 30, noise=4), weights(90), sf.StabilitySelection(None, 6, random_state=0)
    expected = selector.fit(X[:60], y[:60], w[:60]).probabilities_
    close(selector.fit(X, y, w * (np.arange(90) < 60)).probabilities_, expected)


def test_a_path_without_zeros_is_refused():
    with pytest.raises(ValueError, match="exact zeros"):
        sf.StabilitySelection(sf.Ridge(), 2).fit(*regression(60, 30))


def test_a_factor_is_selected_whole_and_a_frame_stays_a_frame():
    X, y = regression(200, 30, shared=0)
    frame = pd.DataFrame(X).add_prefix("x").assign(town=pd.Categorical(np.array(list("abcd"))[np.arange(200) % 4]))
    selector = sf.StabilitySelection(n_resamples=10, random_state=0).fit(frame, y + 9 * (frame.town == "c"))
    kept = selector.get_feature_names_out().tolist()
    assert {"x0", "town"} <= set(kept) and selector.transform(frame).equals(frame[kept])
    assert selector.to_frame().query("selected").index.tolist() == kept
    assert "town" in [label.get_text() for label in selector.plot().get_yticklabels()]


def test_the_extended_bic_selects_few_false_columns_on_wide_data():
    X, y, truth = sparse_truth(100, 1000, 0, 0)
    model = sf.LassoLarsIC("ebic").fit(X, y)
    assert model.coef_[truth != 0].all() and np.count_nonzero(model.coef_) <= 9 and 0.5 < model.noise_variance_ < 1.6


def test_a_selection_of_nothing_keeps_the_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 20)))
    selector = sf.StabilitySelection(random_state=0, threshold=1.0).fit(frame, rng.normal(size=60))
    assert selector.transform(frame).shape == (60, 0)
