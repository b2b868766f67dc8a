"""scikit-learn code runs unchanged, and models survive storage."""

import inspect
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import shrinkfast as sf
from shrinkfast._neighbors.index import NeighborIndex

X, Q, y = (np.random.default_rng(seed).normal(size=size) for seed, size in enumerate([(90, 4), (20, 4), 90]))
MODELS = [sf.KNeighborsRegressor(), sf.KNeighborsRegressorCV()]


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore:Skipping check check_array_api")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_estimator_checks(model):
    check_estimator(model)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_column_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def test_parameters_and_methods_match():
    ours, theirs = sf.KNeighborsRegressor(), neighbors.KNeighborsRegressor()
    assert theirs.get_params().items() <= ours.get_params().items()
    for name in ("fit", "predict", "kneighbors", "kneighbors_graph"):
        signatures = (inspect.signature(getattr(model, name)).parameters.values() for model in (ours, theirs))
        first, second = ([(p.name, p.default) for p in signature] for signature in signatures)
        assert first == second


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "distance", "p": 1},
        {"weights": None, "p": 3},
        {"p": np.inf, "algorithm": "ball_tree"},
        {"metric": "l1", "p": None},
        {"metric": "chebyshev"},
        {"metric_params": {"w": np.arange(4.0)}},
    ],
)
def test_results_match(options):
    ours, theirs = (library.KNeighborsRegressor(**options).fit(X, y) for library in (sf, neighbors))
    for name, value in vars(theirs).items():
        if name.endswith("_"):
            np.testing.assert_equal(getattr(ours, name), value)
    for rows in (Q, None):
        assert_allclose(ours.predict(rows), theirs.predict(rows))
        assert_allclose(ours.kneighbors(rows, 3), theirs.kneighbors(rows, 3))
        for mode in ("connectivity", "distance"):
            assert_allclose(*(model.kneighbors_graph(rows, mode=mode).toarray() for model in (ours, theirs)))


def test_the_tree_matches():
    ours, theirs = sf.KDTree(X, 5, "manhattan"), neighbors.KDTree(X, 5, "manhattan")
    assert_allclose(ours.query(Q, k=3), theirs.query(Q, k=3))
    found = (tree.query_radius(Q, 2.0, return_distance=True, sort_results=True) for tree in (ours, theirs))
    assert_allclose(*(np.concatenate([*rows, *distances]) for rows, distances in found))


def saved_and_loaded(model):
    file = io.BytesIO()
    sf.save(model, file)
    file.seek(0)
    return sf.load(file)


@pytest.mark.parametrize("copy", [saved_and_loaded, lambda model: pickle.loads(pickle.dumps(model))])
def test_storage(copy):
    for model in (sf.KNeighborsRegressor(p=np.inf, standardize=True), sf.KNeighborsRegressorCV(cv=3)):
        assert repr(copy(model)) == repr(model)
        model.fit(X.astype("f4"), y)
        assert_array_equal(copy(model).predict(Q), model.predict(Q))
        assert copy(model).summary() == model.summary()
    tree = sf.KDTree(X, p=3, w=[1, 2, 3, 4])
    assert_array_equal(copy(tree).query(Q, 4), tree.query(Q, 4))


@pytest.mark.parametrize(
    "damage",
    [
        {"points": X[0]},
        {"points": X[:0]},
        {"points": X * np.nan},
        {"points": "text"},
        {"scale": np.ones(3)},
        {"scale": np.full(4, np.nan)},
        {"p": 0},
        {"leaf_size": 0},
        {"leaf_size": None},
    ],
)
def test_a_damaged_index_is_refused(damage):
    stored = sf.KDTree(X)._index.__getstate__()
    stored["state"].update(damage)
    with pytest.raises(ValueError):
        object.__new__(NeighborIndex).__setstate__(stored)


@pytest.mark.parametrize("damage", [{"_targets_": y[:-1]}, {"n_features_in_": 5}, {"_index_": None}])
def test_a_damaged_model_is_refused(damage):
    stored = sf.KNeighborsRegressor().fit(X, y).__getstate__()
    stored["state"].update(damage)
    with pytest.raises(ValueError):
        sf.KNeighborsRegressor().__setstate__(stored)
