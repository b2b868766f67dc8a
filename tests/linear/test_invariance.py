"""What must not change an answer, for every linear model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.samples import LINEAR, SEEDS, STORAGES, close, make, regression

pytestmark = pytest.mark.parametrize("name", LINEAR)
FEW = settings(max_examples=5)
WIDTHS = st.sampled_from([6, 70])
N = 36
FOLDS = np.arange(N) % 3
TOLERANCE = 1e-6  # that of the non-convex fits, which stop at a stationarity of 1e-8
# How alpha scales with the unit of y, where it does not simply follow it.
ALPHA_POWERS = {"Ridge": 0, "Bridge": 1.5, "NonNegativeGarrote": 2, "AdaptiveLasso": 2}


def model(name, folds=FOLDS, **options):
    estimator = make(name, **options)
    defaults = {"cv": folds, "noise_variance": 0.3, "n_components": 4, "n_nonzero_coefs": 12}
    if name == "BestSubset":
        defaults["n_nonzero_coefs"] = 3
    return estimator.set_params(**{key: value for key, value in defaults.items() if key in estimator.get_params()})


def data(p, seed):
    return regression(N, p, seed, density=0.8)


@FEW
@given(p=WIDTHS, seed=SEEDS, storage=st.sampled_from(list(STORAGES)[1:]), standardize=st.booleans())
def test_storage(name, p, seed, storage, standardize):
    (X, y), estimator = data(p, seed), model(name, standardize=standardize)
    expected, stored = estimator.fit(X, y).predict(X), STORAGES[storage](X)
    close(estimator.fit(stored, y).predict(stored), expected, TOLERANCE)


@FEW
@given(p=WIDTHS, seed=SEEDS)
def test_the_units_of_standardized_columns(name, p, seed):
    (X, y), estimator = data(p, seed), model(name, standardize=True)
    units = 10 ** np.random.default_rng(seed).uniform(-9, 9, p)
    expected = estimator.fit(X, y).coef_
    close(estimator.fit(X * units, y).coef_ * units, expected, TOLERANCE)


@FEW
@given(p=WIDTHS, seed=SEEDS, unit=st.sampled_from([1e-30, 1e-6, 1e9]))
def test_the_units_of_y(name, p, seed, unit):
    (X, y), estimator = data(p, seed), model(name)
    expected = estimator.fit(X, y).coef_
    if name == "ElasticNet":  # its two terms scale differently
        l1, l2 = 0.025 * unit, 0.025
        estimator.set_params(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2))
    elif name in ("ElasticNetCV", "PathCV"):
        estimator.set_params(**{"l1_ratio" if name == "ElasticNetCV" else "model__l1_ratio": 1.0})
        expected = estimator.fit(X, y).coef_
    elif name == "LassoLarsIC":
        estimator.set_params(noise_variance=0.3 * unit**2)
    elif hasattr(estimator, "alpha"):
        estimator.set_params(alpha=0.05 * unit ** ALPHA_POWERS.get(name, 1))
    close(estimator.fit(X, y * unit).coef_ / unit, expected, TOLERANCE)


@FEW
@given(p=WIDTHS, seed=SEEDS, storage=st.sampled_from(["C", "F", "csr"]))
def test_a_shifted_column_and_target(name, p, seed, storage):
    X, y = data(p, seed)
    shifted, estimator = X + 1.7e9 * (np.arange(p) == 0), model(name)
    expected = estimator.fit(shifted - 1.7e9 * (np.arange(p) == 0), (y + 1e6) - 1e6).coef_
    close(estimator.fit(STORAGES[storage](shifted), y + 1e6).coef_, expected, TOLERANCE)


@FEW
@given(p=WIDTHS, seed=SEEDS)
def test_the_order_of_rows_and_columns(name, p, seed):
    (X, y), rng = data(p, seed), np.random.default_rng(seed)
    rows, columns = rng.permutation(N), rng.permutation(p)
    close(
        model(name, FOLDS[rows]).fit(X[rows][:, columns], y[rows]).coef_,
        model(name).fit(X, y).coef_[columns],
        TOLERANCE,
    )


@FEW
@given(p=WIDTHS, seed=SEEDS, standardize=st.booleans())
def test_a_weight_repeats_its_row(name, p, seed, standardize):
    (X, y), counts = data(p, seed), np.random.default_rng(seed).integers(0, 4, N)
    rows = np.repeat(np.arange(N), counts)
    repeated = model(name, FOLDS[rows], standardize=standardize).fit(X[rows], y[rows])
    close(model(name, standardize=standardize).fit(X, y, counts).coef_, repeated.coef_, TOLERANCE)


@pytest.mark.parametrize(("n", "p"), [(9000, 60), (60, 9000)])
def test_the_number_of_threads(name, n, p):
    X, y = regression(n, min(p, 100) if name == "BestSubset" else p)
    one, many = (model(name, 3, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 5))
    close(many.predict(X), one.predict(X), TOLERANCE)
