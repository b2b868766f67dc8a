"""Neighbours equal a brute force's, bit for bit. SHRINKFAST_FUZZ sets the number of random problems."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import shrinkfast as sf

from .truth import POINTS, all_distances, nearest, random_problem

ALGORITHMS = ["auto", "kd_tree", "brute"]
PROBLEMS_PER_KIND = -(-int(os.environ.get("SHRINKFAST_FUZZ", 300)) // len(POINTS))


def assert_same(found, expected, message=""):
    assert_array_equal(found[1], expected[1], message)
    assert_array_equal(found[0], expected[0], message)


@pytest.mark.parametrize("kind", POINTS)
def test_random_problems(kind):
    for seed in range(PROBLEMS_PER_KIND):
        r = np.random.default_rng([seed, list(POINTS).index(kind)])
        X, Q, k, p = random_problem(r, kind)
        distances = all_distances(X, Q, p)
        expected = nearest(distances, k)
        for algorithm in ALGORITHMS:
            tree = sf.KDTree(X, r.choice([1, 3, 30, 5000]), p=p, algorithm=algorithm, n_jobs=r.choice([1, 3]))
            assert_same(tree.query(Q, k), expected, f"seed {seed}, {algorithm}")
        radii = expected[0][:, -1]
        counts = (distances <= radii[:, None]).sum(axis=1)
        assert_array_equal(tree.query_radius(Q, radii, count_only=True), counts)
        every = nearest(distances, len(X))
        inside = every[0] <= radii[:, None]
        rows, near = map(np.concatenate, tree.query_radius(Q, radii, return_distance=True))
        assert_same((near, rows), (every[0][inside], every[1][inside]), f"seed {seed}, radius")


@pytest.mark.parametrize(("kind", "d"), [("normal", 3), ("grid", 8), ("offset", 20), ("far clusters", 20)])
def test_sizes_that_use_threads(kind, d):
    points = POINTS[kind](np.random.default_rng(0), 31_000, d)
    X, Q = points[:30_000], points[30_000:]
    expected = nearest(all_distances(X, Q[:40]), 12)
    first = sf.KDTree(X, n_jobs=1).query(Q, 12)
    assert_same((first[0][:40], first[1][:40]), expected)
    for algorithm in ALGORITHMS:
        assert_same(sf.KDTree(X, algorithm=algorithm, n_jobs=4).query(Q, 12), first)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("p", [1, 2, 3, 2.5, np.inf])
@pytest.mark.parametrize("exponent", [-1000, -600, -330, -200, 200, 450])
def test_extreme_magnitudes(exponent, p, algorithm):
    r, unit = np.random.default_rng(0), 2.0**exponent
    X, Q = r.normal(size=(200, 6)), r.normal(size=(30, 6))
    distances, rows = sf.KDTree(X * unit, p=p, algorithm=algorithm).query(Q * unit, 4)
    expected = nearest(all_distances(X, Q, p), 4)
    assert_array_equal(rows, expected[1])
    assert_allclose(distances / unit, expected[0], rtol=1e-12)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_tiny_gaps_beside_ordinary_ones(algorithm):
    X = np.c_[2.0 ** -np.arange(1000.0), np.ones(1000)]
    distances, rows = sf.KDTree(X, algorithm=algorithm).query(X[:-3], 3)
    assert_array_equal(rows, np.arange(997)[:, None] + [0, 1, 2])
    assert_allclose(distances, X[:-3, :1] * [0, 0.5, 0.75], rtol=1e-15)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["normal", "grid", "offset", "one-hot"])
def test_many_neighbours_in_many_columns(kind, dtype):
    points = POINTS[kind](np.random.default_rng(0), 1703, 70).astype(dtype)
    X, Q = points[:1503], points[1503:]
    assert_same(sf.KDTree(X, algorithm="brute").query(Q, 30), nearest(all_distances(X, Q), 30))


@pytest.mark.parametrize("far", [1e8, 1e30, 1e139])
def test_queries_far_outside_the_screen(far):
    r = np.random.default_rng(0)
    X, Q = r.normal(size=(3000, 30)), r.normal(size=(100, 30))
    Q[1::7, 0] = far
    assert_same(sf.KDTree(X, algorithm="brute").query(Q, 3), nearest(all_distances(X, Q), 3))


def test_a_large_power_is_nearly_the_largest_gap():
    r = np.random.default_rng(0)
    X, Q = r.normal(size=(300, 4)), r.normal(size=(20, 4))
    assert_allclose(sf.KDTree(X, p=1e9).query(Q, 3)[0], nearest(all_distances(X, Q, np.inf), 3)[0], rtol=1e-8)


def test_data_deeper_than_the_tree():
    X = np.repeat(np.eye(300), 2, axis=0)
    found = sf.KDTree(X, leaf_size=1, algorithm="kd_tree").query(X[::50], 4)
    assert_same(found, nearest(all_distances(X, X[::50]), 4))


def test_more_queries_than_one_round():
    Q = np.random.default_rng(0).uniform(0, 99, (2**20 + 77, 1))
    assert_array_equal(sf.KDTree(np.arange(100.0)[:, None]).query(Q, return_distance=False), np.rint(Q))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_column_weights_agree_with_scipy(p):
    from scipy.spatial.distance import cdist

    r = np.random.default_rng(0)
    X, Q, w = r.normal(size=(2000, 12)), r.normal(size=(100, 12)), r.random(12) * (np.arange(12) > 0)
    expected = nearest(cdist(Q, X, "minkowski", p=p, w=w), 5)
    for algorithm in ALGORITHMS:
        distances, rows = sf.KDTree(X, p=p, w=w, algorithm=algorithm).query(Q, 5)
        assert_array_equal(rows, expected[1])
        assert_allclose(distances, expected[0], rtol=1e-13)


def test_radius_edge_cases():
    X = np.array([[0.0], [1], [1], [3]])
    tree = sf.KDTree(X)
    assert [rows.tolist() for rows in tree.query_radius([[1], [2]], 0)] == [[1, 2], []]
    assert tree.query_radius([[3]], np.inf)[0].tolist() == [3, 1, 2, 0]
    assert tree.query_radius([[9], [8]], 1).shape == (2,)
    assert tree.query_radius(X[:0], 1).shape == (0,)
    assert tree.query(X[:0], 2)[0].shape == (0, 2)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_tree_keeps_its_points_compactly(dtype):
    X = np.random.default_rng(0).random((50_000, 3)).astype(dtype)
    tree = sf.KDTree(X)
    assert tree.data.dtype == dtype
    assert_array_equal(tree.data, X)
    assert tree.compiled.nbytes < 1.5 * X.nbytes


@pytest.mark.parametrize("kind", ["missing code", "many columns", "float32 in place", "float32 far away"])
def test_the_screen_loses_no_neighbour(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(260, 3000) if kind == "many columns" else (900, 300))
    X[100:130] = X[:30] * (1 + 1e-7 * rng.normal(size=(30, 1)))
    if kind == "missing code":
        X[::9, 0] = -99999
    if kind.startswith("float32"):
        X = (X + 1000 * (kind == "float32 far away")).astype(np.float32)
    by_brute, by_tree = (sf.KDTree(X[50:], algorithm=name).query(X[:50], 7) for name in ("brute", "kd_tree"))
    exact = np.linalg.norm(X[:50, None].astype(float) - X[50:], axis=2)
    np.testing.assert_array_equal(by_brute, by_tree)
    np.testing.assert_array_equal(by_brute[1], exact.argsort(axis=1, kind="stable")[:, :7])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n_codes", [1, 2, 6])
def test_groups_of_queries_far_from_the_rest_lose_no_neighbour(dtype, n_codes):
    rng = np.random.default_rng(n_codes)
    X = rng.normal(size=(2000, 50)).astype(dtype)
    coded = rng.random(2000) < 0.35
    X[coded, rng.integers(n_codes, size=coded.sum())] = -99999
    points, queries = X[500:], X[:500].copy()
    queries[:20, 9] = 3e6  # beyond every point
    distances, rows = sf.KDTree(points, algorithm="brute").query(queries, 5)
    exact = cdist(queries, points)
    assert_allclose(distances, np.sort(exact, axis=1)[:, :5], rtol=1e-12)
    assert_allclose(distances, np.take_along_axis(exact, rows, axis=1), rtol=1e-12)


def test_a_query_gives_one_answer_however_it_is_stored():
    X = np.random.default_rng(0).integers(0, 50, (200, 3)).astype(float)
    tree, rows = sf.KDTree(X), X[:20] + 0.5
    unaligned = np.frombuffer(b"x" + rows.tobytes(), float, offset=1).reshape(rows.shape)
    others = rows.astype(">f8"), rows.astype(np.float32), np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2]
    for stored in (rows, unaligned, *others):
        assert np.array_equal(tree.query(stored, 4), tree.query(rows.tolist(), 4))
