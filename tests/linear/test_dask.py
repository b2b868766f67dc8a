import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import shrinkfast as sf
from tests.samples import TRANSFORMERS, close, make, regression, weights

NAMES = list("abcdef")


@pytest.fixture
def table():
    X, y = regression(600, 6)
    return pd.DataFrame(X, columns=NAMES).assign(y=y, w=weights(600))


@pytest.mark.parametrize(
    "model", [sf.Lasso(0.05), sf.LassoCV(cv=7), sf.RidgeCV(cv="gcv"), sf.LinearRegression()], ids=repr
)
def test_arrays_with_ragged_and_empty_chunks(model, table):
    X, y, w = table[NAMES].to_numpy(), table.y.to_numpy(), table.w.to_numpy()
    expected, lazy = model.fit(X, y, w).predict(X), da.from_array(X, chunks=((100, 0, 37, 463), (2, 4)))
    predictions = model.fit(lazy, da.from_array(y, chunks=250), w).predict(lazy)
    assert isinstance(predictions, da.Array)
    close(predictions.compute(), expected)


def test_frames_and_arrays_of_unknown_length(table):
    frame, expected = dd.from_pandas(table, npartitions=6), sf.LassoCV().fit(table[NAMES], table.y, table.w)
    model = sf.LassoCV().fit(frame[NAMES], frame.y, frame.w)
    close(model.cv_curve_.mean, expected.cv_curve_.mean)
    close(model.predict(frame[NAMES]).compute(), expected.predict(table[NAMES]))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[NAMES[::-1]])
    close(sf.LassoCV().fit(frame[NAMES].to_dask_array(), frame.y, frame.w.to_dask_array()).coef_, expected.coef_)
    with pytest.raises(ValueError, match="same 6 partitions"):
        model.fit(frame[NAMES], table.y)


def test_a_bad_partition_is_named(table):
    table.loc[450, "c"] = np.nan
    frame = dd.from_pandas(table, npartitions=6)
    with pytest.raises(ValueError, match=r"In chunk 4 .*row 50, column 'c'"):
        sf.Lasso().fit(frame[NAMES], frame.y)


def test_requests_are_refused_before_anything_is_read():
    unreadable = dask.delayed(pytest.fail)("the data was read")
    y = da.zeros(10)
    with pytest.raises(ValueError, match=r"moments of 3000000 columns take .* does not fit in memory"):
        sf.Ridge().fit(da.from_delayed(unreadable, (10, 3_000_000), float), y)
    for model in (sf.RidgeCV(), sf.LassoCV(store_predictions=True), sf.LassoCV(shuffle=True)):
        with pytest.raises(ValueError, match="need the rows"):
            model.fit(da.from_delayed(unreadable, (10, 3), float), y)


@pytest.mark.parametrize("count", [5, 10])
def test_parquet_partitions_that_dask_merges_keep_the_folds(table, tmp_path, count):
    dd.from_pandas(table.assign(**{f"unused{k}": 0.0 for k in range(30)}), npartitions=12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    expected = sf.LassoCV(cv=count).fit(table[NAMES], table.y)
    close(sf.LassoCV(cv=count).fit(frame[NAMES], frame.y).mse_path_, expected.mse_path_)


def test_uneven_and_empty_partitions_keep_the_folds(table):
    frame, kept = dd.from_pandas(table.assign(key=range(600)), npartitions=6), table[:230]
    early = frame[frame.key < 230]
    close(sf.LassoCV().fit(early[NAMES], early.y).mse_path_, sf.LassoCV().fit(kept[NAMES], kept.y).mse_path_)
    with pytest.raises(ValueError, match="more than n_samples=3"):
        sf.LassoCV().fit(frame[frame.key < 3][NAMES], frame[frame.key < 3].y)


@pytest.mark.slow
def test_the_rows_of_a_join_stay_paired(table):
    """Their order changes from one computation to the next."""
    table = table.assign(key=range(600))
    targets = dd.from_pandas(table[["key", "y", "w"]].sample(frac=1, random_state=0).reset_index(drop=True), 5)
    frame = dd.from_pandas(table[[*NAMES, "key"]], npartitions=6).merge(targets, on="key")
    X, y = table[NAMES], table.y
    for model in (sf.Lasso(0.1), sf.KNeighborsRegressor(), sf.KNeighborsRegressorCV(range(1, 30))):
        expected = model.fit(X, y).score(X, y, table.w)
        assert model.fit(frame[NAMES], frame.y).score(frame[NAMES], frame.y, frame.w) == pytest.approx(expected)
        assert model.feature_names_in_.tolist() == NAMES
    close(sf.Ridge().fit_moments(sf.Moments.from_data(frame[NAMES], frame.y)).coef_, sf.Ridge().fit(X, y).coef_)


def test_masks_and_names_are_kept(table):
    X, frame = da.from_array(table[NAMES].to_numpy(), 200), dd.from_pandas(table, npartitions=3)
    for y in (np.ma.masked_greater(table.y.to_numpy(), 3), da.ma.masked_greater(frame.y.to_dask_array(True), 3)):
        for model in (sf.Lasso(), sf.KNeighborsRegressor()):
            with pytest.raises(ValueError, match="y has masked values"):
                model.fit(X, y)
    for fitted in (sf.KNeighborsRegressor().fit(table[NAMES], table.y), sf.Lasso().path(frame[NAMES], frame.y)):
        with pytest.raises(ValueError, match="same order"):
            fitted.predict(frame[NAMES[::-1]])


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_models_without_predict_gather_their_input(name):
    X, y = regression()
    lazy = da.from_array(X, chunks=(25, -1))
    expected, model = make(name).fit(X, y), make(name).fit(lazy, y)
    if name == "StabilitySelection":
        close(model.transform(lazy), expected.transform(X))
    else:
        close(model.kneighbors(lazy), expected.kneighbors(X))
