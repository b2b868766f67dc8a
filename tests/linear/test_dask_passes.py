"""Fits that read a Dask X many times: other losses, and wide data."""

import collections
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import shrinkfast as sf
from shrinkfast._data import remote_x
from tests.losses.definitions import model
from tests.samples import classification, close, regression, weights

X, SIGNAL = regression(400, 8, density=0.7)
SIGNAL = (SIGNAL - SIGNAL.mean()) / SIGNAL.std()
RNG = np.random.default_rng(0)
COUNTS, W, OFFSET = RNG.poisson(np.exp(SIGNAL)), weights(400) * (np.arange(400) >= 100), RNG.normal(size=400) / 4
TARGETS = {
    "binomial": np.where(SIGNAL + RNG.logistic(size=400) > 0, "yes", "no"),
    "multinomial": np.sort(np.digitize(SIGNAL + RNG.logistic(size=400), [-1, 1]))[np.argsort(np.argsort(SIGNAL))],
    "poisson": COUNTS,
    "gamma": np.exp(SIGNAL) * RNG.exponential(size=400),
    sf.Tweedie(1.5): COUNTS * RNG.exponential(size=400),
    sf.Huber(0.5): SIGNAL + RNG.standard_t(2, 400),
    sf.Quantile(0.3): SIGNAL + RNG.standard_t(2, 400),
    "efron": np.c_[np.exp(-SIGNAL) * RNG.exponential(size=400), RNG.random(400) < 0.8],
}
LAZY = da.from_array(X, ((90, 0, 10, 300), (5, 3)))


def counted(X, chunks):
    """As a Dask array, and how often each block has been read."""
    reads, lock = collections.Counter(), threading.Lock()

    def read(block, block_id):
        with lock:
            reads[block_id] += 1
        return block

    return da.from_array(X, chunks).map_blocks(read, meta=X[:0, :0]), reads


@pytest.mark.parametrize("family", TARGETS, ids=str)
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5, "standardize": True, "fit_intercept": False}], ids=str)
def test_every_loss_gives_the_path_in_memory(family, options):
    y, rows = TARGETS[family], {"sample_weight": W, "alphas": 5, "eps": 0.02}
    rows |= {"offset": OFFSET} if options and family != "multinomial" else {}
    estimator = model(family, tol=1e-11, **options)
    path, expected = estimator.path(LAZY, da.from_array(y, 170), **rows), estimator.path(X, y, **rows)
    for name in ("alphas", "coefs", "intercepts", "deviance_ratio", "df"):
        close(getattr(path, name), getattr(expected, name), 1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        sf.LogisticRegression(class_weight="balanced", tol=1e-12),
        sf.GLM("binomial", 0.02, feature_groups=np.arange(8) // 3, tol=1e-10),
        sf.GLM("binomial", 0.03, relax=0.5, positive=True, tol=1e-12),
        sf.GLM("binomial", 0.03, penalty="mcp", tol=1e-9),
        sf.GLM("binomial", 0, warm_start=True, tol=1e-12),
        sf.GLM("multinomial", 0.02, grouped=True, penalty_factor=np.arange(8) > 0, tol=1e-10),
        sf.LogisticRegressionCV(Cs=[0.01, 0.1, 10], cv=3, scoring="neg_brier_score", tol=1e-12),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:The held-out error is lowest")
def test_sparse_blocks_and_every_kind_of_penalty(estimator):
    y = TARGETS["binomial"]
    expected = estimator.fit(X, y).coef_
    close(estimator.fit(LAZY.map_blocks(sp.csr_matrix), y).coef_, expected, 1e-6)


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc"])
def test_a_search_equals_the_one_in_memory_in_few_passes(scoring):
    X, y = classification(3000, 20)
    (lazy, reads), search = counted(X, (1500, 20)), sf.PathCV(sf.GLM("binomial", tol=1e-10), cv=4, scoring=scoring)
    search.set_params(**({"alphas": [0.1, 0.01, 1e-6], "shuffle": True, "random_state": 0} if scoring else {}))
    expected = dict(vars(search.fit(X, y)))
    search.fit(lazy, y)
    assert max(reads.values()) < 100 and search.alpha_ == pytest.approx(expected["alpha_"])
    close(search.cv_curve_.mean, expected["cv_curve_"].mean, 1e-5)
    close(search.coef_, expected["coef_"], 1e-5)


def test_a_frame_with_factors_whose_partitions_differ():
    table = pd.DataFrame({"x": X[:, 0], "town": np.repeat(list("abcd"), 100), "y": TARGETS["binomial"]})
    frame = dd.from_pandas(table, npartitions=3).astype({"town": "category"})
    estimator = sf.GLM("binomial", 0.005, 0.5, tol=1e-12)
    expected = estimator.fit(table[["x", "town"]].astype({"town": "category"}), table.y).coef_
    close(estimator.fit(frame[["x", "town"]], frame.y).coef_, expected, 1e-7)
    assert estimator.coef_names_.tolist() == ["x", "town=a", "town=b", "town=c", "town=d"]


def test_rows_that_change_their_order_are_refused():
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": COUNTS}), npartitions=2)
    frame = frame.map_partitions(lambda part: part.sample(frac=1), meta=frame._meta)
    with pytest.raises(ValueError, match="rows have changed since the first pass"):
        sf.PoissonRegressor().fit(frame[["x"]], frame.y)


def test_what_cannot_run_says_so(monkeypatch):
    with pytest.raises(ValueError, match="scoring='f1' needs the rows in memory"):
        sf.LogisticRegressionCV(scoring="f1").fit(LAZY, TARGETS["binomial"])
    with pytest.raises(ValueError, match=r"In chunk 2 .*NaN"):
        sf.PathCV(sf.GLM("poisson")).fit(da.where(np.arange(400)[:, None] == 399, np.nan, LAZY), COUNTS)
    with pytest.raises(ValueError, match="each fold must train on two"):
        sf.PathCV(sf.GLM("binomial"), alphas=3).fit(LAZY, np.arange(400) == 7)
    monkeypatch.setattr(remote_x, "_MOST_GATHERED", 8 * 400 * 7)
    with pytest.raises(ValueError, match="8 columns of 400 rows in one place"):
        sf.CoxRegression(0.001).fit(LAZY, TARGETS["efron"])


def test_a_tall_quantile_fit_gathers_only_a_band(monkeypatch):
    X, y = regression(20_000, 3)
    monkeypatch.setattr(remote_x, "_MOST_GATHERED", X.nbytes // 2)
    expected = sf.QuantileRegressor(0.01).fit(X, y).coef_
    close(sf.QuantileRegressor(0.01).fit(da.from_array(X, (7000, 3)), y).coef_, expected)


@pytest.mark.parametrize("chunks", [(25, 1100), (25, 3000)])
@pytest.mark.parametrize(
    "estimator",
    [
        sf.Lasso(0.3, standardize=True),
        sf.LassoCV(alphas=8, eps=0.01, cv=3),
        sf.GroupLasso(0.5, np.arange(3000) // 3, tol=1e-10),
        sf.GLM("poisson", 0.5, tol=1e-10),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore:The held-out error is lowest")
def test_of_wide_data_only_the_watched_columns_travel(estimator, chunks, monkeypatch):
    (X, y), w = regression(50, 3000), weights(50)
    (lazy, reads), y = counted(X, chunks), y - y.min()
    monkeypatch.setattr(remote_x, "_MOST_GATHERED", X.nbytes // 4)
    expected = estimator.fit(X, y, w).coef_
    close(estimator.fit(lazy, y, w).coef_, expected, 1e-7)
    assert max(reads.values()) < 60
