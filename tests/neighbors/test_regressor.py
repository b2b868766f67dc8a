import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import shrinkfast as sf
from tests.samples import polars

from .truth import POINTS, all_distances, nearest, predictions


def kernel(distances):
    return 1 / (1 + distances)


def data(kind="normal", n=120, d=3, m=30):
    r = np.random.default_rng(0)
    points = POINTS[kind](r, n + m, d)
    return points[:n], r.normal(size=(n, 2)), points[n - 5 :]


@pytest.mark.parametrize("kind", ["normal", "grid", "duplicates", "identical"])
@pytest.mark.parametrize("weights", ["uniform", "distance", kernel])
@pytest.mark.parametrize("ties", ["first", "average"])
def test_predictions_follow_the_definition(kind, weights, ties):
    X, y, Q = data(kind)
    among_others = all_distances(X, X) + np.diag(np.full(len(X), np.inf))
    for k in (1, 7, len(X) - 1):
        model = sf.KNeighborsRegressor(k, weights=weights, ties=ties).fit(X, y)
        assert_allclose(model.predict(Q), predictions(all_distances(X, Q), y, k, weights, ties), atol=1e-13)
        assert_allclose(model.predict(None), predictions(among_others, y, k, weights, ties), atol=1e-13)
        assert_array_equal(model.kneighbors(), nearest(among_others, k))


@pytest.mark.parametrize("ties", ["first", "average"])
def test_one_neighbour_interpolates_and_all_give_the_mean(ties):
    X, y, Q = data()
    assert_array_equal(sf.KNeighborsRegressor(1, ties=ties).fit(X, y[:, 0]).predict(X), y[:, 0])
    assert_allclose(sf.KNeighborsRegressor(len(X), ties=ties).fit(X, y[:, 0]).predict(Q), y[:, 0].mean())


def test_shared_ties_ignore_row_order():
    X, y, Q = data("grid")
    order = np.random.default_rng(1).permutation(len(X))
    model = sf.KNeighborsRegressor(ties="average")
    assert_allclose(model.fit(X[order], y[order]).predict(Q), model.fit(X, y).predict(Q), atol=1e-14)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_standardize_ignores_units_and_constant_columns(algorithm):
    X, y, Q = data(d=4)
    expected = predictions(all_distances(X, Q, scale=1 / X.std(axis=0)), y, 5, "distance")

    def in_other_units(rows):
        rounding = np.where(np.arange(len(rows)) % 2, 0.1 + 0.2, 0.3)
        return np.c_[rows * [1e-120, 1e100, 1, 1] + [0, 0, 1e6, 0], rounding, np.zeros(len(rows))]

    model = sf.KNeighborsRegressor(weights="distance", standardize=True, algorithm=algorithm)
    assert_allclose(model.fit(in_other_units(X), y).predict(in_other_units(Q)), expected, atol=1e-6)


def test_distance_weights_survive_tiny_distances():
    model = sf.KNeighborsRegressor(2, weights="distance").fit([[2.0**-1070], [-3 * 2.0**-1070]], [0, 4])
    assert_allclose(model.predict([[0.0]]), [1])


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda columns: polars().DataFrame(columns)])
def test_frames_keep_their_names(frame):
    X, y, _ = data()
    table = frame(dict(zip("abc", X.T, strict=True)))
    model = sf.KNeighborsRegressor().fit(table, y)
    assert_array_equal(model.predict(table), sf.KNeighborsRegressor().fit(X, y).predict(X))
    assert "3 (a, b, c)" in model.summary()
    for search in (model.kneighbors, sf.KDTree(table).query):
        with pytest.raises(ValueError, match="c is where a was"):
            search(table[["c", "b", "a"]])
        with pytest.raises(ValueError, match="NaN or a missing value at row 1, column 'b'"):
            search(frame({"a": [1.0, 1.0], "b": [1.0, np.nan], "c": [1.0, 1.0]}))


@pytest.mark.parametrize("options", [{}, {"weights": kernel}])
def test_predict_keeps_no_neighbours(options):
    n_queries = 200_000
    X, y, _ = data(d=1)
    model, Q = sf.KNeighborsRegressor(64, **options).fit(X, y[:, 0]), np.linspace(-2, 2, n_queries)[:, None]
    tracemalloc.start()
    predicted = model.predict(Q)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_queries * 64 * 8 / 2
    assert_allclose(predicted[::999], model.predict(Q[::999]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "jacard"}, "metric must be a Minkowski metric"),
        ({"metric": np.subtract}, "must give one number"),
        ({"p": 0}, "p must be"),
        ({"p": None}, "p must be"),
        ({"metric_params": {"V": 1}}, "metric_params may hold"),
        ({"metric_params": {"w": [1, -1, 1]}}, "w must hold"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"n_neighbors": 121}, "n_neighbors=121 is more than the 120 training rows"),
        ({"weights": np.sum}, "weights must return the shape"),
        ({"weights": np.zeros_like}, "sums to zero"),
        ({"ties": "last"}, "ties must be"),
    ],
)
def test_bad_parameters(options, message):
    X, y, Q = data()
    with pytest.raises(ValueError, match=message):
        sf.KNeighborsRegressor(**options).fit(X, y).predict(Q)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "the limit is")])
@pytest.mark.parametrize("options", [{}, {"algorithm": "brute"}, {"ties": "average"}, {"standardize": True}])
def test_bad_values_are_placed(value, message, options):
    X, y, _ = data(n=500, d=20)
    bad = X.copy()
    bad[333, 2] = value
    model = sf.KNeighborsRegressor(**options).fit(X, y)
    before = model.predict(X)
    for call in (lambda: model.fit(bad, y), lambda: model.predict(bad), lambda: model.kneighbors(bad)):
        with pytest.raises(ValueError, match=message) as caught:
            call()
        assert "row 333, column 2" in str(caught.value)
    assert_array_equal(model.predict(X), before)


def test_other_misuse():
    X, y, Q = data()
    model, tree = sf.KNeighborsRegressor().fit(X, y), sf.KDTree(X)
    with pytest.raises(TypeError, match="needs dense data"):
        sf.KDTree(sp.csr_array(X))
    with pytest.raises(sf.NotFittedError):
        sf.KNeighborsRegressor().kneighbors()
    for call, message in [
        (lambda: model.predict(Q[:, :2]), "X has 2 features"),
        (lambda: model.kneighbors(n_neighbors=120), "119 other training rows"),
        (lambda: model.kneighbors_graph(mode="edges"), "mode must be"),
        (lambda: sf.KNeighborsRegressor(standardize=True).fit(X * 1e-200, y), "varies by less than"),
        (lambda: model.set_params(n_neighbors=-1).predict(Q), "n_neighbors must be"),
        (lambda: tree.query(Q, 121), "k=121 is more than"),
        (lambda: tree.query(Q, 1.5), "k must be"),
        (lambda: tree.query_radius(Q, np.nan), "r must be"),
        (lambda: tree.query_radius(Q, [1, 2]), "r must be"),
        (lambda: sf.KDTree(X, leaf_size=0), "leaf_size must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
