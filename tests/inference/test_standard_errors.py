import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import softmax

import shrinkfast as sf
from tests.fixtures.errors.make import CASES, FILE, extras
from tests.samples import classification, close, regression, weights

THEIRS = json.loads(FILE.read_text())


@pytest.mark.parametrize("case", CASES)
def test_errors_pvalues_and_intervals_equal_those_of_r_and_statsmodels(dataset, case):
    name, family = CASES[case]
    X, y = dataset(name)
    models = [sf.CoxRegression(0, ties=family) if y.ndim == 2 else sf.GLM(family, 0)]
    for model in models + [sf.LinearRegression()] * (family == "gaussian"):
        model.fit(X, y, **extras(case, len(X)))
        for expected in THEIRS[case].values():
            np.testing.assert_allclose(model.stderr_, expected["stderr"], rtol=1e-6)
            np.testing.assert_allclose(model.pvalues_, expected["pvalues"], rtol=1e-4, atol=1e-30)
        misses = model.conf_int(0.9) - THEIRS[case]["statsmodels"]["intervals"]
        assert (np.abs(misses) < 1e-5 * model.stderr_[:, None]).all()


def test_multinomial_errors_are_those_of_coefficients_that_sum_to_zero():
    X, y = regression(150, 3, noise=3)
    model = sf.GLM("multinomial", 0).fit(X, np.digitize(y, np.quantile(y, [0.3, 0.7])))
    rows, chances = np.c_[X, np.ones(150)], softmax(X @ model.coef_.T + model.intercept_, axis=1)
    information = sum(np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x)) for p, x in zip(chances, rows, strict=True))
    expected = np.sqrt(np.linalg.pinv(information, 1e-12).diagonal()).reshape(3, 4)
    close(np.c_[model.stderr_, model.intercept_stderr_], expected, 1e-7)
    assert model.conf_int().shape == (3, 3, 2)


@pytest.mark.parametrize("family", [sf.Huber(1.0), sf.Quantile(0.7), sf.Tweedie(1.5)], ids=repr)
def test_intervals_cover_under_the_other_losses(family):
    rng, truth, covered = np.random.default_rng(0), np.array([0.5, -0.3, 0, 0.2]), []
    for _ in range(100):
        X = rng.normal(size=(400, 4))
        y = X @ truth + rng.standard_t(3, 400)
        if isinstance(family, sf.Tweedie):  # a Poisson number of exponential claims
            y = rng.gamma(rng.poisson(2 * np.exp(X @ truth / 2)), np.exp(X @ truth / 2) / 2)
        lower, upper = sf.GLM(family, 0).fit(X, y).conf_int(0.9).T
        covered.append((lower < truth) & (truth < upper))
    assert 0.85 < np.mean(covered) < 0.95


def test_errors_do_not_depend_on_storage_units_or_origin():
    X, y = classification(200, 4, density=0.7)
    expected, units = sf.GLM("binomial", 0).fit(X, y).stderr_, np.array([1e-8, 1, 1e8, 1])
    close(sf.GLM("binomial", 0).fit(sp.csr_array(X), y).stderr_, expected, 1e-6)
    close(sf.GLM("binomial", 0).fit(X * units + [0, 1e7, 0, 0], y).stderr_ * units, expected, 1e-6)


def test_columns_that_the_data_cannot_tell_apart_get_no_false_precision():
    X, y = classification(200, 3)
    model, alone = sf.GLM("binomial", 0, 0).fit(np.c_[X, X[:, 0]], y), sf.GLM("binomial", 0).fit(X, y)
    close(model.stderr_[1:3], alone.stderr_[1:], 1e-6)
    assert np.isnan(model.stderr_[[0, 3]]).any() and not (model.stderr_[[0, 3]] < 0.999 * alone.stderr_[0]).any()


def test_a_penalized_fit_has_no_tests_and_says_where_to_get_them():
    model = sf.GLM("binomial", 0.01).fit(*classification())
    assert not hasattr(model, "pvalues_") and "p-value" not in model.summary()
    with pytest.raises(AttributeError, match=r"alpha=0.*DebiasedLasso"):
        model.conf_int()
    with pytest.raises(ValueError, match=r"such as 0\.95"):
        sf.LinearRegression().fit(*regression()).conf_int(95)


def test_the_frame_has_the_tests():
    X, y = regression(p=3)
    model = sf.LinearRegression().fit(pd.DataFrame(X, columns=list("abc")), y)
    frame = model.to_frame()
    assert frame.index.tolist() == list("abc")
    close(frame[["stderr", "pvalue", "lower", "upper"]], np.c_[model.stderr_, model.pvalues_, model.conf_int()])


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize(("n", "p"), [(50, 8), (20, 200), (150, 100), (100, 400)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_df_is_the_trace_of_the_hat_matrix(n, p, store, fit_intercept):
    (X, y), w, factors = regression(n, p, density=0.5), weights(n), np.arange(p) % 50 / 10
    Z = (X - fit_intercept * np.average(X, axis=0, weights=w)) * np.sqrt(w)[:, None]
    model = sf.Ridge(30, penalty_factor=factors, fit_intercept=fit_intercept).fit(store(X), y, w)
    close(model.df_, np.linalg.solve(Z.T @ Z + np.diag(30 * factors), Z.T @ Z).trace(), 1e-7)
    close(sf.Ridge(df=4.5).fit(store(X), y).df_, 4.5)
