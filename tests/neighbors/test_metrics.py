"""Each metric and storage against brute force, and the graphs that other libraries take."""

import io
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster, manifold, metrics

import shrinkfast as sf
from tests.neighbors.truth import all_distances, nearest
from tests.samples import SEEDS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 5)) @ RNG.normal(size=(5, 5)) * [1, 1e3, 1e-3, 1, 1]
GAPS = np.where(RNG.random(X.shape) < 0.15, np.nan, X / X.std(axis=0))
PLACES = np.c_[np.arcsin(RNG.uniform(-1, 1, 300)), RNG.uniform(-np.pi, np.pi, 300)]
WORDS = sp.random(300, 40, density=0.3, format="csr", random_state=0)
CASES = {
    "cosine": (X / X.std(axis=0), "cosine", {}),
    "haversine": (PLACES, "haversine", {}),
    "seuclidean": (X, "seuclidean", {"V": X.var(axis=0)}),
    "mahalanobis": (X, "mahalanobis", {"VI": np.linalg.inv(np.cov(X.T))}),
    "nan_euclidean": (GAPS, "nan_euclidean", {}),
    "sparse cosine": (WORDS, "cosine", {}),
    "sparse manhattan": (WORDS.tocsc(), "manhattan", {}),
}


def check(model, Q, expected, tolerance=1e-9):
    """Its k nearest and its balls, where `expected` has all distances."""
    distances, rows = model.kneighbors(Q, 7)
    assert_allclose(distances, nearest(expected, 7)[0], 0, tolerance)
    assert_allclose(distances, np.take_along_axis(expected, rows, 1), 0, tolerance)
    assert_array_equal(np.lexsort((rows, distances)), np.indices(rows.shape)[1])
    within, found = model.radius_neighbors(Q, distances[:, -1])
    for i in range(len(rows)):
        assert_array_equal(found[i][:7], rows[i])
        assert (within[i][6:] == distances[i, -1]).all()


@pytest.mark.parametrize("case", CASES)
def test_a_metric_equals_brute_force_in_its_own_units(case):
    data, metric, options = CASES[case]
    expected = metrics.pairwise_distances(data, data[:250], metric=metric, **options)
    model = sf.NearestNeighbors(metric=metric, metric_params=options).fit(data[:250])
    check(model, data[250:], expected[250:], 1e-7)
    check(model, None, expected[:250] + np.diag(np.full(250, np.inf)), 1e-7)
    sf.save(model, file := io.BytesIO())
    others = [sf.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))]
    others.append(sf.NearestNeighbors(**model.get_params() | {"algorithm": "brute", "leaf_size": 2}).fit(data[:250]))
    for other in others:
        assert_array_equal(other.kneighbors(data), model.kneighbors(data))
    assert not model.kneighbors(data[:1], 1)[0].any()


def test_a_covariance_stands_for_its_inverse():
    model = sf.NearestNeighbors(metric="mahalanobis", metric_params={"V": np.cov(X.T)}).fit(X + 1e3)
    check(model, X[:20] + 1e3, cdist(X[:20], X, "mahalanobis", **CASES["mahalanobis"][2]), 1e-7)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_near_copies_keep_their_order_under_cosine(store):
    rng = np.random.default_rng(0)
    base = rng.normal(size=64).astype(np.float32)
    rows = (base * (1 + 1e-6 * rng.normal(size=(60, 64)))).astype(np.float32)
    a = list(map(Fraction, base.tolist()))
    exact = []
    for b in (list(map(Fraction, row)) for row in rows.tolist()):  # 1 - cos is half of 1 - cos^2, to 1e-12 of itself
        exact.append(float(1 - np.dot(a, b) ** 2 / (np.dot(a, a) * np.dot(b, b))) / 2)
    distances, found = sf.NearestNeighbors(metric="cosine").fit(store(rows)).kneighbors(base[None], 60)
    assert_array_equal(found[0], np.argsort(exact))
    assert_allclose(distances[0], np.sort(exact), 1e-7)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_zero_row_is_at_cosine_distance_one_from_all(store):
    rows = np.array([[0, 0], [1e-200, 0], [0, 0], [-3e100, 0], [0, 2]])
    model = sf.NearestNeighbors(n_neighbors=4, metric="cosine").fit(store(rows))
    distances, found = model.kneighbors(store(rows[:2]))
    assert distances.tolist() == [[1, 1, 1, 1], [0, 1, 1, 1]] and found.tolist() == [[0, 1, 2, 3], [1, 0, 2, 4]]
    assert model.kneighbors()[0][[0, 3]].tolist() == [[1, 1, 1, 1], [1, 1, 1, 2]]
    shared = sf.KNeighborsRegressor(1, metric="cosine", ties="average").fit(store(rows), [100, 1, 2, 3, 6])
    assert shared.predict(None)[0] == 3


def test_poles_antipodes_and_the_date_line():
    places = np.radians([[90, 0], [90, 120], [0, 179.99], [0, -179.99], [-90, 33], [0, -0.01], [0, 180.01]])
    distances, rows = sf.NearestNeighbors(metric="haversine").fit(places).kneighbors(places[[0, 2]], 7)
    assert_allclose(np.degrees(distances[0]), [0, 0, 90, 90, 90, 90, 180], 0, 1e-6)
    assert_allclose(np.degrees(distances[1]), [0, 0.02, 0.02, 90, 90, 90, 180], 0, 1e-6)
    assert rows[:, -1].tolist() == [4, 5]


@given(seed=SEEDS, p=st.sampled_from([1, 2]), k=st.sampled_from([1, 5, 120]), far=st.sampled_from([0, 1.7e9]))
def test_sparse_rows_give_the_very_answer_of_dense_ones(seed, p, k, far):
    """With hundreds of ties, and beside a column that cancels in a product."""
    rng = np.random.default_rng(seed)
    rows = (rng.random((420, 12)) < 0.15) * rng.choice([1, 1, -0.3], 12)
    rows[:, 0] += far
    model = sf.NearestNeighbors(n_neighbors=k, p=p).fit(sp.csr_array(rows[:400]))
    assert_array_equal(model.kneighbors(rows[400:]), nearest(all_distances(rows[:400], rows[400:], p), k))


@given(seed=SEEDS, p=st.sampled_from([1, 2]), k=st.sampled_from([1, 120]), most=st.sampled_from([2, 1000, 10**9]))
def test_sparse_counts_give_the_very_answer_of_dense_ones(seed, p, k, most):
    rng = np.random.default_rng(seed)
    rows = (rng.random((420, 12)) < rng.random(12)) * rng.integers(most - 3, most + 1, (420, 12)) * 1.0
    model = sf.NearestNeighbors(n_neighbors=k, p=p).fit(sp.csr_array(rows[:400]))
    for queries in rows[400:], rows[400:] + 0.1:
        assert_array_equal(model.kneighbors(queries), nearest(all_distances(rows[:400], queries, p), k))


def test_rows_with_no_column_in_common_are_infinitely_far():
    model = sf.KNeighborsRegressor(2, metric="nan_euclidean", weights="distance").fit([[np.nan, 1], [3, 5]], [7, 9])
    assert model.kneighbors([[1, np.nan]])[0].tolist() == [[np.sqrt(8), np.inf]]
    assert model.predict([[1, np.nan], [np.nan, np.nan]]).tolist() == [9, 8]


@pytest.mark.filterwarnings("ignore:The held-out error is lowest")
@pytest.mark.parametrize("ties", ["first", "average"])
def test_given_distances_and_graphs(ties):
    rows, y = PLACES.round(1), X[:, 0]
    table, search = all_distances(rows, rows), sf.KNeighborsRegressorCV(range(1, 6), cv=3, ties=ties)
    for cv in (3, "loo"):
        expected = search.set_params(metric="euclidean", cv=cv).fit(rows, y).cv_curve_.mean
        assert_allclose(search.set_params(metric="precomputed").fit(table, y).cv_curve_.mean, expected)
    graph = sf.KNeighborsTransformer(n_neighbors=30).fit_transform(rows)
    assert_allclose(search.fit(graph, y).cv_curve_.mean, expected)
    with pytest.raises(ValueError, match="some samples have only 31"):
        search.kneighbors(graph, 32)
    with pytest.raises(TypeError, match="explicit zeros"):
        search.predict(graph.tobsr())


def test_the_transformer_feeds_scikit_learn():
    rows = np.vstack([PLACES[:40] / 9, PLACES[40:80] / 9 + 3])
    graph = sf.KNeighborsTransformer(n_neighbors=45).fit_transform(rows)
    labels = cluster.DBSCAN(0.3, metric="precomputed").fit_predict(graph)
    assert_array_equal(labels, cluster.DBSCAN(0.3).fit_predict(rows))
    flat = manifold.TSNE(1, perplexity=10, metric="precomputed", init="random", random_state=0).fit_transform(graph)
    assert sf.KNeighborsClassifier().fit(flat, labels).score(flat, labels) > 0.9


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"metric": "haversine"}, np.degrees(PLACES), "in radians, but X has .* at row 0"),
        ({"metric": "haversine"}, PLACES[:, ::-1], "latitude and then longitude"),
        ({"metric": "haversine"}, X, "two columns"),
        ({"metric": "cosine"}, GAPS, "NaN .* at row"),
        ({"metric": "cosine"}, sp.csr_array(GAPS), "NaN .* at row"),
        ({"metric": "cosine", "standardize": True}, X, "Scale the columns beforehand"),
        ({"metric": "cosine", "metric_params": {"p": 1}}, X, "takes no metric_params"),
        ({"metric": "seuclidean"}, X, "needs metric_params with 'V'"),
        ({"metric": "seuclidean", "metric_params": {"V": np.zeros(5)}}, X, "positive variance"),
        ({"metric": "mahalanobis", "metric_params": {"V": np.ones((5, 5))}}, X, "not positive definite"),
        ({"metric": "nan_euclidean"}, [[np.inf]], "infinity"),
        ({"metric": "precomputed"}, X, "must be square"),
        ({"metric": "precomputed"}, -np.eye(3), "Negative values"),
        ({"p": 3}, WORDS, "not valid for sparse input"),
    ],
)
def test_refusals_name_their_cause(options, data, message):
    with pytest.raises(ValueError, match=message):
        sf.NearestNeighbors(**options).fit(data)


def _halved_city_blocks(a, b, share):
    return share * abs(a - b).sum()


@pytest.mark.parametrize(
    ("metric", "options", "data"),
    [
        ("jaccard", {}, X > 0),
        ("canberra", {}, X),
        ("correlation", {}, X),
        ("minkowski", {"p": 0.5}, X),
        (_halved_city_blocks, {"share": 0.5}, X[:60]),
    ],
)
def test_any_other_metric_is_measured_pair_by_pair(metric, options, data, monkeypatch):
    monkeypatch.setattr("shrinkfast._neighbors.computed._PAIRS_AT_ONCE", 5000)
    model, expected = (
        sf.NearestNeighbors(metric=metric, metric_params=options).fit(data),
        cdist(data, data, metric, **options),
    )
    check(pickle.loads(pickle.dumps(model)), data, expected)
    check(model, None, expected + np.diag(np.full(len(data), np.inf)))


def test_a_distance_that_is_undefined_is_refused():
    with pytest.raises(ValueError, match="gives nan for training row 0"):
        sf.NearestNeighbors(metric="correlation").fit(X).kneighbors(np.ones((1, 5)))


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_rows_with_no_word_in_common_tie_at_exactly_one(store):
    rng = np.random.default_rng(0)
    counts = (rng.random((330, 400)) < 0.01) * rng.integers(1, 9, (330, 400))
    counts[:, 0] = rng.random(330) < 0.3
    model = sf.NearestNeighbors(n_neighbors=150, metric="cosine").fit(store(counts[:300]))
    distances, rows = model.kneighbors(store(counts[300:]))
    assert_allclose(distances, nearest(metrics.pairwise.cosine_distances(counts[300:], counts[:300]), 150)[0], 0, 1e-13)
    for query, near, found in zip(counts[300:], distances, rows, strict=True):
        assert_array_equal(found[near == 1], np.flatnonzero(counts[:300] @ query == 0)[: np.count_nonzero(near == 1)])
    assert model.radius_neighbors_graph(store(counts[300:]), 1.0).nnz == 30 * 300


def test_sparse_queries_of_dense_rows_are_expanded_in_pieces(monkeypatch):
    monkeypatch.setattr("shrinkfast._neighbors.index._DENSE_CELLS", 1000)
    model = sf.NearestNeighbors(metric="cosine").fit(WORDS.toarray())
    check(model, WORDS, metrics.pairwise.cosine_distances(WORDS))
    regressor = sf.KNeighborsRegressor().fit(WORDS.toarray(), X)
    assert_array_equal(regressor.predict(WORDS), regressor.predict(WORDS.toarray()))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("radius", [2.0, 9.0])  # the second has more neighbours than one search keeps
def test_balls_of_any_size_by_either_search(algorithm, radius):
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(2340, 9)), rng.normal(size=2300)
    model = sf.RadiusNeighborsRegressor(radius, algorithm=algorithm).fit(rows[:2300], y)
    expected = all_distances(rows[:2300], queries := 0.5 * rows[2300:])
    for truth, near, found in zip(expected, *model.radius_neighbors(queries), strict=True):
        assert_array_equal([near, found], np.concatenate(nearest(truth[None], (truth <= radius).sum())))
    assert_allclose(model.predict(queries), (expected <= radius) @ y / (expected <= radius).sum(axis=1))


def test_infinite_weights_share_all_the_weight():
    def inverse(distances):
        with np.errstate(divide="ignore"):
            return 1 / distances

    for kind in (sf.KNeighborsRegressor(3), sf.RadiusNeighborsRegressor(5)):
        assert kind.set_params(weights=inverse).fit([[0], [0], [2]], [1, 3, 8]).predict([[0], [1]]).tolist() == [2, 4]
