import dask.array as da
import numpy as np
import pytest
from sklearn import linear_model

import shrinkfast as sf
from tests.groups.truth import GroupTruth
from tests.samples import STORAGES, close, ends_early, regression, weights

TIGHT = {"tol": 1e-13, "max_iter": 100_000}


def tasks(n, p, count=3, **settings):
    X, y = regression(n, p, **settings)
    rng = np.random.default_rng(1)
    return X, y[:, None] + X[:, :5] @ rng.normal(size=(5, count)) + rng.normal(size=(n, count))


@pytest.mark.parametrize(("n", "p", "count"), [(80, 10, 2), (30, 200, 4), (20, 15, 40)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.4])
@pytest.mark.parametrize("storage", ["C", "float32 F", "csr"])
def test_scikit_learn_agrees(n, p, count, l1_ratio, storage):
    X, Y = tasks(n, p, count, density=0.7)
    ours = sf.MultiTaskElasticNet(0.3, l1_ratio=l1_ratio, tol=1e-11).fit(STORAGES[storage](X), Y)
    theirs = linear_model.MultiTaskElasticNet(0.3, l1_ratio=l1_ratio, **TIGHT).fit(X, Y)
    close(ours.coef_, theirs.coef_, 1e-7)
    close(ours.intercept_, theirs.intercept_, 1e-7)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
def test_the_path_functions_take_several_targets(name):
    X, Y = tasks(40, 12)
    alphas, coefs, gaps = getattr(sf, name)(X, Y, alphas=[1, 0.1, 3], tol=1e-12)
    expected = getattr(linear_model, name)(X, Y, alphas=[1, 0.1, 3], **TIGHT)
    close(coefs, expected[1], 1e-7)
    assert alphas.tolist() == [3, 1, 0.1] and gaps.shape == (3,)


@pytest.mark.parametrize(("n", "p"), [(300, 30), (40, 300)])
def test_weighted_standardized_paths_are_optimal(n, p):
    (X, Y), w = tasks(n, p), weights(n)
    path = sf.MultiTaskLasso(standardize=True).path(X, Y, sample_weight=w, alphas=30)
    truth = GroupTruth("gaussian", X, Y, w, standardize=True)
    for k in (1, 15, 29):
        truth.check(path.alphas[k], path.intercepts[k], path.coefs[k], path.dual_gaps[k])
    assert np.array_equal(path.coefs.any(axis=1), path.coefs.all(axis=1)) and path.coefs[1].any()


@ends_early
def test_moments_and_dask_give_the_search_in_memory():
    (X, Y), folds = tasks(90, 8), np.arange(90) % 3
    search = sf.MultiTaskLassoCV(alphas=8, cv=folds, tol=1e-11)
    expected = search.fit(X, Y).mse_path_
    close(search.fit_moments(sf.Moments.from_data(X, Y, folds=folds)).mse_path_, expected, 1e-8)
    close(search.fit(da.from_array(X, (25, 8)), da.from_array(Y, (25, 3))).mse_path_, expected, 1e-8)


def test_the_default_search_nears_the_best_alpha_in_awkward_units():
    X, Y = tasks(2100, 20)
    X, Y = X * np.geomspace(1e-3, 1e3, 20), 1e-4 * Y
    path = sf.MultiTaskLasso().path(X[:100], Y[:100], alphas=200, eps=1e-12)
    errors = [
        np.mean((X[100:] @ coef.T + b0 - Y[100:]) ** 2) for b0, coef in zip(path.intercepts, path.coefs, strict=True)
    ]
    assert np.mean((sf.MultiTaskLassoCV().fit(X[:100], Y[:100]).predict(X[100:]) - Y[100:]) ** 2) < 1.1 * min(errors)


def test_one_target_needs_its_axis():
    X, y = regression()
    close(sf.MultiTaskLasso(0.1).fit(X, y[:, None]).coef_, sf.Lasso(0.1).fit(X, y).coef_[None])
    with pytest.raises(ValueError, match="use Lasso or LassoCV"):
        sf.MultiTaskLassoCV().fit(X, y)


def test_a_grouped_multinomial_selects_a_column_for_all_classes():
    X, Y = tasks(60, 100)
    labels = (Y - Y.mean(axis=0)).argmax(axis=1)
    path = sf.GLM("multinomial", grouped=True).path(X, labels, alphas=10, eps=0.05)
    assert np.array_equal(path.coefs.any(axis=1), path.coefs.all(axis=1)) and path.coefs[1].any()
    GroupTruth("multinomial", X, labels, grouped=True).check(
        path.alphas[-1], path.intercepts[-1], path.coefs[-1], path.dual_gaps[-1]
    )


@pytest.mark.parametrize("storage", ["C", "csr"])
@pytest.mark.parametrize("standardize", [False, True])
def test_wide_data_uses_the_first_of_many_copies(storage, standardize):
    rng = np.random.default_rng(0)
    markers = rng.integers(3, size=(40, 30)) * 1.0
    Y, w = markers[:, :3] + rng.normal(size=(40, 3)), rng.random(40)
    model = sf.MultiTaskLasso(0.01, standardize=standardize, tol=1e-12)
    expected = model.fit(markers, Y, w).coef_
    model.fit(STORAGES[storage](np.hstack([markers, 2 - markers] * 40)), Y, w)
    close(model.coef_, np.pad(expected, [(0, 0), (0, 79 * 30)]), 1e-5)


def test_a_copy_with_a_lower_penalty_takes_the_effect():
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(10, 4)), 3)
    factors = np.repeat([1, 0.5, 1], 4)
    coef = sf.MultiTaskLasso(0.01, penalty_factor=factors).fit(X, rng.normal(size=(10, 2))).coef_
    assert coef.any(axis=0).tolist() == (factors == 0.5).tolist()
