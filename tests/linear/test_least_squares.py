import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import shrinkfast as sf
from tests.samples import PUBLISHED, SEEDS, STORAGES, close, public, regression, weights


def digits(values, certified):
    """The fewest correct digits; where the truth is zero, of the absolute error."""
    certified = np.array(certified)
    errors = np.abs(values - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(errors.max(), 1e-15))


@pytest.mark.parametrize("name", PUBLISHED["nist"])
def test_nist_to_within_a_digit_of_a_scaled_qr(name):
    case = PUBLISHED["nist"][name]
    data, lead = public(case["file"].removesuffix(".npz")), int(case["intercept"])
    X, y = data["X"], data["y"]
    A = np.column_stack([np.ones(len(y))] * lead + [X])
    norms = np.linalg.norm(A, axis=0)
    Q, R = np.linalg.qr(A / norms)
    by_qr = scipy.linalg.solve_triangular(R, Q.T @ y) / norms
    sigma = np.linalg.norm(y - A @ by_qr) / np.sqrt(len(y) - len(norms))
    errors_by_qr = sigma * np.linalg.norm(np.linalg.inv(R), axis=1) / norms
    model = sf.LinearRegression(fit_intercept=case["intercept"]).fit(X, y)
    assert digits([model.intercept_] * lead + [*model.coef_], case["coef"]) >= digits(by_qr, case["coef"]) - 1
    errors = [model.intercept_stderr_] * lead + [*model.stderr_]
    assert digits(errors, case["coef_sd"]) >= digits(errors_by_qr, case["coef_sd"]) - 1


def test_the_prostate_tables(prostate):
    (Z, y, Z_test, y_test), printed = prostate, PUBLISHED["prostate"]
    model = sf.LinearRegression().fit(Z, y)
    coef, errors = np.append(model.intercept_, model.coef_), np.append(model.intercept_stderr_, model.stderr_)
    for name, values in [("coef", coef), ("std_error", errors), ("z", coef / errors)]:
        assert values.round(2).tolist() == printed["table_3_2"][name]
    # The book takes its components without centring the training rows again.
    components = sf.PCR(7, fit_intercept=False).fit(Z, y).components_
    on_scores = sf.LinearRegression().fit(Z @ components.T, y)
    for name, fit in [("ls", coef), ("pcr", np.append(on_scores.intercept_, on_scores.coef_ @ components))]:
        assert fit.round(3).tolist() == printed["table_3_3"][name]["coef"]
        assert round(np.mean((y_test - fit[0] - Z_test @ fit[1:]) ** 2), 3) == printed["table_3_3"][name]["test_error"]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("n", "p", "noise"), [(40, 5, 1), (3000, 30, 1), (3000, 30, 1e-9)])
def test_weighted_standard_errors(storage, n, p, noise):
    (X, y), w = regression(n, p, noise=noise), weights(n) * (np.arange(n) > 3)
    A = np.column_stack([np.ones(n), X]) * np.sqrt(w)[:, None]
    coef = np.linalg.lstsq(A, y * np.sqrt(w), rcond=None)[0]
    variance = np.sum((y * np.sqrt(w) - A @ coef) ** 2) / (n - 4 - p - 1)
    model = sf.LinearRegression().fit(STORAGES[storage](X), y, w)
    close([model.intercept_, *model.coef_], coef)
    close([model.intercept_stderr_, *model.stderr_], np.sqrt(variance * np.linalg.inv(A.T @ A).diagonal()), 1e-5)
    assert model.rank_ == p and model.noise_variance_ == pytest.approx(variance, rel=1e-5)


@given(seed=SEEDS, shape=st.sampled_from([(30, 6), (8, 20), (400, 70), (70, 400)]))
def test_a_singular_fit_has_the_smallest_norm(seed, shape):
    X, y = regression(*shape, seed)
    X[:, 3], X[:, 4], X[1] = X[:, 0] - 2 * X[:, 1], 7, X[0]
    X[1] = X[0]
    A = X - X.mean(axis=0)
    expected = np.linalg.pinv(A, 1e-11) @ y
    model = sf.LinearRegression().fit(X, y)
    for fit in (model, sf.Ridge(0).fit(X, y), sf.PCR().fit(X, y)):
        close(fit.coef_, expected, 1e-8)
    assert model.rank_ == np.linalg.matrix_rank(A, 1e-9)
    close(model.singular_, np.linalg.svd(A, compute_uv=False))


def test_an_interpolating_fit_has_no_standard_errors():
    assert np.isnan(sf.LinearRegression().fit(*regression(5, 9)).stderr_).all()


@given(seed=SEEDS, shape=st.sampled_from([(30, 6), (9, 20)]), standardize=st.booleans())
def test_pcr_regresses_on_the_leading_components(seed, shape, standardize):
    X, y = regression(*shape, seed)
    scales = X.std(axis=0) ** standardize
    U, d, Vt = np.linalg.svd((X - X.mean(axis=0)) / scales, full_matrices=False)
    path = sf.PCR(standardize=standardize).path(X, y)
    assert path.n_components.tolist() == list(range(1, min(shape[0] - 1, shape[1]) + 1))
    for k, coef in zip(path.n_components, path.coefs, strict=True):
        close(coef, Vt[:k].T @ (U[:, :k].T @ y / d[:k]) / scales, 1e-8)
    model = sf.PCR(3, standardize=standardize).fit(X, y)
    close(model.coef_, path.coefs[2])
    close(np.abs(model.components_ @ Vt[:3].T), np.eye(3), 1e-8)
