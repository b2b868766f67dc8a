"""Wide rows, which are screened in 8 bits, against the tree and brute force."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_distances

import shrinkfast as sf
from shrinkfast._core.neighbors.rounded import IS_FAST
from shrinkfast._neighbors.wide import WideIndex
from tests.neighbors.truth import all_distances, nearest
from tests.samples import SEEDS

ROWS = {
    "normal": lambda r, n, d: r.normal(size=(n, d)),
    "offset": lambda r, n, d: r.normal(size=(n, d)) + 30,
    "signs": lambda r, n, d: r.choice([-1.0, 1.0], (n, d)),  # every sum of bytes is at its limit
    "counts": lambda r, n, d: r.poisson(1, (n, d)) * 1.0,
    "lengths": lambda r, n, d: r.normal(size=(n, d)) * r.uniform(0.5, 2, (n, 1)),
    "tiny": lambda r, n, d: r.normal(size=(n, d)) * 1e-30,
}


def awkward(rng, kind, n_columns, dtype):
    """With copies, near copies, spikes and zeros among both the rows and the queries."""
    X = ROWS[kind](rng, 1301, n_columns)
    X[1:200:3] = X[0] * (1 + 1e-6 * rng.normal(size=(67, n_columns)) * (rng.random((67, 1)) < 0.8))
    X[[400, 1290]], X[[401, 1291]] = 0, -X[0]
    X[[402, 1292], 3] *= 300
    return X[:1250].astype(dtype), np.vstack([X[1250:], X[:3]]).astype(dtype)


@settings(max_examples=25)
@given(
    seed=SEEDS,
    kind=st.sampled_from(list(ROWS)),
    n_columns=st.sampled_from([33, 64, 131]),
    dtype=st.sampled_from(["f4", "f8"]),
    metric=st.sampled_from(["euclidean", "cosine"]),
    k=st.sampled_from([1, 10, 300]),
)
def test_the_screen_gives_the_very_answer_of_the_tree(seed, kind, n_columns, dtype, metric, k):
    X, Q = awkward(np.random.default_rng(seed), kind, n_columns, dtype)
    ours, tree = (sf.NearestNeighbors(n_neighbors=k, metric=metric, algorithm=a).fit(X) for a in ("auto", "kd_tree"))
    distances, rows = ours.kneighbors(Q)
    assert_array_equal([distances, rows], tree.kneighbors(Q))
    if metric == "euclidean":
        assert_array_equal([distances, rows], nearest(all_distances(X, Q), k))
    elif kind != "tiny":  # scikit-learn takes those for zeros
        assert_allclose(distances, nearest(cosine_distances(Q.astype(float), X.astype(float)), k)[0], 0, 1e-13)
    graphs = [each.radius_neighbors_graph(Q, distances[:, -1], "distance") for each in (ours, tree)]
    assert_array_equal(*([graph.indices, graph.data] for graph in graphs))


@pytest.mark.skipif(not IS_FAST, reason="this vector level has no product of bytes")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_diffuse_rows_are_screened_stored_and_searched_from_anywhere(metric):
    rng = np.random.default_rng(0)
    X, Q = awkward(rng, "normal", 70, "f8")
    y, Q = rng.integers(3, size=len(X)), np.asfortranarray(Q)
    ours, tree = (
        sf.KNeighborsClassifier(metric=metric, algorithm=a, ties="average").fit(np.asfortranarray(X), y)
        for a in ("auto", "kd_tree")
    )
    sf.save(ours, file := io.BytesIO())
    ours = sf.load(io.BytesIO(file.getvalue()))
    assert isinstance(ours._index, WideIndex)
    assert_allclose(ours.predict_proba(None), tree.predict_proba(None))
    for queries in (Q[:1], Q - 99999 * (np.arange(70) == 5), Q * 1e-200, Q * 1e100):
        assert_array_equal(ours.kneighbors(queries), tree.kneighbors(queries))
    for model, data in ((ours.predict, Q), (lambda rows: ours.fit(rows, y), X)):
        data[7, 2] = np.nan
        with pytest.raises(ValueError, match="NaN or a missing value at row 7, column 2"):
            model(data)


def test_standardizing_without_each_row_works_on_wide_rows():
    X = np.random.default_rng(0).normal(size=(1000, 32)) * np.arange(1, 33)
    searches = (sf.KNeighborsRegressorCV([3], standardize=True, algorithm=a) for a in ("auto", "kd_tree"))
    assert_array_equal(*(search.fit(X, X[:, 0]).cv_curve_.mean for search in searches))
