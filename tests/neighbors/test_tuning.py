import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor

import shrinkfast as sf
from tests.samples import ends_early

from .truth import POINTS, all_distances, predictions

COUNTS = [1, 2, 6, 15]


def data(kind="normal", n=40):
    r = np.random.default_rng(0)
    X = POINTS[kind](r, n, 3)
    return X, np.sin(X[:, :2]) + 0.5 * r.normal(size=(n, 2))


def refit_errors(X, y, splits, weights="uniform", ties="first", standardize=False):
    errors = np.empty((len(COUNTS), len(splits)))
    for fold, (train, test) in enumerate(splits):
        deviations = X[train].std(axis=0) if standardize else np.ones(X.shape[1])
        distances = all_distances(X[train], X[test], scale=1 / np.where(deviations > 0, deviations, 1))
        for i, k in enumerate(COUNTS):
            errors[i, fold] = np.mean((predictions(distances, y[train], k, weights, ties) - y[test]) ** 2)
    return errors


@ends_early
@pytest.mark.parametrize("kind", ["normal", "grid", "duplicates"])
@pytest.mark.parametrize("weights", ["uniform", "distance", np.cosh])
@pytest.mark.parametrize("ties", ["first", "average"])
@pytest.mark.parametrize("cv", ["loo", 4, ShuffleSplit(3, train_size=20, test_size=9, random_state=0)])
def test_errors_equal_refits(kind, weights, ties, cv):
    X, y = data(kind)
    splitter = KFold(len(X)) if cv == "loo" else KFold(cv) if cv == 4 else cv
    model = sf.KNeighborsRegressorCV(COUNTS[::-1], cv=cv, weights=weights, ties=ties).fit(X, y)
    expected = refit_errors(X, y, list(splitter.split(X)), weights, ties)
    assert_allclose(model.cv_curve_.fold_errors, expected, atol=1e-12)
    chosen = sf.KNeighborsRegressor(model.n_neighbors_, weights=weights, ties=ties)
    assert_array_equal(model.predict(X), chosen.fit(X, y).predict(X))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("cv", ["loo", 4])
def test_each_fold_standardizes_itself(cv, algorithm):
    X, y = data()
    X[7, 0] = 1e4  # without this row the column has another scale altogether
    X = np.c_[X * [1, 100, 1], np.arange(40) == 3]  # and without this one, none
    options = {"weights": "distance", "standardize": True}
    model = sf.KNeighborsRegressorCV(COUNTS, cv=cv, algorithm=algorithm, **options).fit(X, y)
    expected = refit_errors(X, y, list(KFold(40 if cv == "loo" else cv).split(X)), **options)
    assert_allclose(model.cv_curve_.fold_errors, expected, rtol=1e-9)


def test_leave_one_out_across_chunks():
    X, y = data(n=3000)
    model = sf.KNeighborsRegressorCV([3, 400]).fit(X, y)
    left_out = sf.KNeighborsRegressor(3).fit(X, y).predict(None)
    errors = ((left_out - y) ** 2).mean(axis=1)
    assert_allclose(model.cv_curve_.mean[0], errors.mean())
    assert_allclose(model.cv_curve_.se[0], errors.std(ddof=1) / np.sqrt(3000))
    assert "3,000 folds" in model.summary()


def test_agrees_with_a_grid_search():
    X, y = data(n=150)
    grid = {"n_neighbors": range(1, 21)}
    search = GridSearchCV(KNeighborsRegressor(), grid, cv=5, scoring="neg_mean_squared_error").fit(X, y)
    model = sf.KNeighborsRegressorCV(**grid, cv=5, rule="1se").fit(X, y)
    assert_allclose(model.cv_curve_.mean, -search.cv_results_["mean_test_score"])
    assert model.n_neighbors_min_ == search.best_params_["n_neighbors"]
    assert model.n_neighbors_ == model.n_neighbors_1se_ > model.n_neighbors_min_
    assert f"k = {model.n_neighbors_}," in model.summary()


def test_groups_are_left_out_together():
    X, y = data()
    groups = np.arange(40) % 5
    splits = [(np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in range(5)]
    model = sf.KNeighborsRegressorCV(COUNTS).fit(X, y, groups=groups)
    assert_allclose(model.cv_curve_.fold_errors, refit_errors(X, y, splits))


def test_counts_above_the_training_set_are_left_out():
    X, y = data(n=10)
    assert sf.KNeighborsRegressorCV().fit(X, y).cv_curve_.values.tolist() == list(range(1, 10))
    with pytest.raises(ValueError, match="more than the 8 rows of the smallest training set"):
        sf.KNeighborsRegressorCV([9], cv=5).fit(X, y)
