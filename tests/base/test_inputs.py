import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import shrinkfast as sf
from shrinkfast._base.inputs import as_matrix
from tests.samples import (
    ESTIMATORS,
    LINEAR,
    OTHER_LOSSES,
    STORAGES,
    TRANSFORMERS,
    close,
    make,
    polars,
    regression,
    sent_unaligned,
    target,
)

NAMES = list("abcdefgh")


def with_value(array, where, value):
    array = np.array(array, dtype=object if isinstance(value, str) else float)
    array[where] = value
    return array


@pytest.mark.parametrize("name", LINEAR)
def test_bad_data_is_named_and_leaves_the_fit_as_it_was(name):
    X, y = regression()
    model, ones = make(name).fit(X, y), np.ones(60)
    before = dict(vars(model))
    for data, message in [
        ((with_value(X, (41, 5), np.nan), y), "X contains NaN .* row 41, column 5"),
        ((with_value(X, (41, 5), np.nan), y, np.arange(60) < 30), "X contains NaN .* row 41, column 5"),
        ((sp.csc_array(with_value(X, (7, 2), np.inf)), y), "X contains infinity at row 7, column 2"),
        ((with_value(X, (0, 1), 1e200), y), "X contains 1e.200 at row 0, column 1"),
        ((X * 1e-200, y), "differ by less than 1e-140"),
        ((X, y * 1e-200), "values of y differ by less than 1e-140"),
        ((X, with_value(y, 3, np.nan)), "y contains NaN .* row 3"),
        ((X, y[:59]), "X has 60 rows but y has 59"),
        ((X, y, with_value(ones, 9, -1)), "sample_weight is negative at row 9"),
        ((X, y, 0 * ones), "sample_weight is zero in every row"),
        ((X, y, ones[:5]), "sample_weight has 5"),
        ((X[:0], y[:0]), "X is empty"),
        ((X[:, 0], y), "Reshape your data"),
        ((with_value(X, (1, 4), "2.5"), y), "Column 4 of X is not numeric"),
        ((X.astype(str), y), "X is not numeric"),
        ((np.ma.masked_less(X, 0), y), "masked values"),
        (([[1, 2], [3]], [1, 2]), "not rectangular"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data)
    assert vars(model).keys() == before.keys() and all(vars(model)[key] is before[key] for key in before)


@pytest.mark.parametrize("storage", STORAGES)
def test_predict_places_nan_even_under_a_zero_coefficient(storage):
    X, y = regression()
    with pytest.raises(ValueError, match="row 11, column 7"):
        sf.Lasso(100).fit(X, y).predict(STORAGES[storage](with_value(X, (11, 7), np.nan)))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sf.Lasso(-1), "alpha must be a finite number >= 0"),
        (sf.Lasso(np.nan), "alpha must be"),
        (sf.Lasso("1"), "alpha must be"),
        (sf.ElasticNet(l1_ratio=1.5), "l1_ratio must be .* <= 1"),
        (sf.Lasso(max_iter=0), "max_iter must be an integer >= 1"),
        (sf.Lasso(standardize="yes"), "standardize must be True or False"),
        (sf.Lasso(n_jobs=0), "n_jobs must be"),
        (sf.Lasso(penalty_factor=[1, 2]), "one value for each of the 8 columns"),
        (sf.Lasso(penalty_factor=-1), "penalty_factor must be >= 0"),
        (sf.Lasso(penalty_factor={"a": 1}), "Pass X as a frame"),
        (sf.Lasso(bounds=(1, 2)), "lower of bounds must be <= 0"),
        (sf.Lasso(bounds=3), "bounds must be a pair"),
        (sf.LassoCV(alphas=[1, -1]), "alphas must be"),
        (sf.LassoCV(rule="best"), "rule must be one of 'min', '1se'"),
        (sf.PathCV(sf.KNeighborsRegressor()), "linear model with a path"),
        (sf.PathCV(sf.ElasticNet(), grid={"l1_ratio": [2]}), "l1_ratio must be"),
        (sf.PathCV(grid={"q": [2]}), "Invalid parameter 'q'"),
        (sf.SCADRegression(gamma=1), "gamma must be a finite number > 1"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*regression())


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "u8", "f2", ">f8", "g", "O"])
def test_any_dtype_gives_the_float64_answer(dtype):
    X, y = regression()
    X = (X > 0) * 1.0
    for store in (np.asarray, sp.coo_array) if dtype not in ("f2", ">f8", "O") else (np.asarray,):
        close(sf.Lasso(0.02).fit(store(X.astype(dtype)), y + 1e8).coef_, sf.Lasso(0.02).fit(X, y + 1e8).coef_)


def test_strided_unaligned_and_read_only_arrays():
    X, y = regression()
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(float).reshape(X.shape)
    unaligned[:] = X
    for given in (np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1], unaligned, X.copy(), X.tolist()):
        if isinstance(given, np.ndarray):
            given.flags.writeable = False
        close(sf.Lasso(0.02).fit(given, y[::-1].copy()[::-1]).predict(given), sf.Lasso(0.02).fit(X, y).predict(X))


def test_sparse_arrays_that_are_unaligned():
    X, y = regression(density=0.4)
    given = sent_unaligned(sp.csr_array(X))
    read = as_matrix(given)[0]
    assert not given.data.flags.aligned and all(a.flags.aligned for a in (read.data, read.indices, read.indptr))
    close(sf.Lasso(0.02).fit(given, y).coef_, sf.Lasso(0.02).fit(X, y).coef_)


def test_every_sparse_format_and_duplicate_entries():
    X, y = regression(density=0.4)
    halves = sp.csr_array(X / 2)
    order = np.concatenate(
        [np.tile(np.arange(a, b)[::-1], 2) for a, b in zip(halves.indptr, halves.indptr[1:], strict=False)]
    )
    doubled = sp.csr_array((halves.data[order], halves.indices[order], 2 * halves.indptr), shape=X.shape)
    for given in [doubled, *(sp.coo_matrix(X).asformat(form) for form in ("coo", "lil", "dok", "bsr", "dia"))]:
        close(sf.Lasso(0.02).fit(given, y).coef_, sf.Lasso(0.02).fit(X, y).coef_)
    assert doubled.nnz == 2 * halves.nnz


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("array", "where", "value"),
    [("indices", 3, 10**6), ("indices", 3, -1), ("indptr", 2, 10**6), ("indptr", -1, 10**6), ("indptr", 0, -5)],
)
def test_malformed_sparse_indices(form, array, where, value):
    X, y = regression(density=0.5)
    model, broken = sf.Ridge().fit(X, y), sp.coo_array(X).asformat(form)
    getattr(broken, array)[where] = value
    for call in (lambda: sf.Lasso().fit(broken, y), lambda: model.predict(broken)):
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            call()


def frames(X):
    columns = dict(zip(NAMES, X.T, strict=True))
    mixed = {"a": "Float64", "b": "float64[pyarrow]", "c": "Int64", "d": "boolean", "e": "bool[pyarrow]", "f": "uint8"}
    yield pd.DataFrame(columns).astype(mixed).assign(g=[decimal.Decimal(value) for value in X[:, 6]])
    yield pd.DataFrame(columns).astype(pd.SparseDtype(float, 0)).astype({"a": pd.SparseDtype(bool, False)})
    yield pd.DataFrame(columns).astype({"a": pd.SparseDtype(float, 0)}).assign(b=[x or False for x in X[:, 1].tolist()])
    yield (
        polars()
        .DataFrame(columns)
        .cast({"a": polars().Float32, "c": polars().Int8, "d": polars().Boolean, "g": polars().Decimal(9, 0)})
    )


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name not in TRANSFORMERS])
def test_frames_carry_their_names(name):
    X, y = regression()
    X, y = (X > 0) * 1.0, target(name, y)
    tight = {"tol": 1e-15} if name in OTHER_LOSSES else {}  # sparse frames take another route
    expected = make(name, **tight).fit(X, y).predict(X)
    for frame in frames(X):
        library = pd if isinstance(frame, pd.DataFrame) else polars()
        model = make(name, **tight).fit(frame, library.Series(y) if y.ndim == 1 else library.DataFrame(y))
        close(model.predict(frame), expected, 1e-7)
        assert model.feature_names_in_.tolist() == NAMES and repr(model) in model.summary()
        with pytest.raises(ValueError, match=r"same order.*\n- h is where a was"):
            model.predict(frame[NAMES[::-1]])
        with pytest.raises(ValueError, match="now missing:\n- c"):
            model.predict(frame[[name for name in NAMES if name != "c"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([0, 1, 2], [1, 0, 2]),
        ([0, 1, 2], [1, 2, 3]),
        ([10, 20, 30], [40, 50, 60]),
        (["area", 10, 20], ["area", 20, 30]),
        (["area", "x", "y"], ["area", 1, 2]),
    ],
)
def test_labels_that_are_not_names_are_checked_too(fitted, given):
    X, y = regression(p=3)
    frame = pd.DataFrame(X, columns=fitted)
    for predict in (sf.Lasso().fit(frame, y).predict, sf.Lasso().path(frame, y).predict, sf.KDTree(frame).query):
        predict(frame)
        with pytest.raises(ValueError, match="should match those that were passed during fit"):
            predict(pd.DataFrame(X, columns=given))


def test_the_default_labels_of_a_frame_say_nothing_against_names():
    X, y = regression()
    named, plain = pd.DataFrame(X, columns=NAMES), pd.DataFrame(X)
    close(sf.Ridge().fit(named, y).predict(plain), sf.Ridge().fit(plain, y).predict(named))


def test_arrow_tables_and_lazy_frames():
    X, y = regression()
    table = pa.table(dict(zip(NAMES, X.T, strict=True)))
    model = sf.Ridge().fit(table, pa.chunked_array([y]))
    close(model.predict(table), sf.Ridge().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.select(NAMES[::-1]))
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        model.predict(polars().from_arrow(table).lazy())


@pytest.mark.parametrize("model", [sf.Ridge(), sf.KNeighborsRegressor()], ids=repr)
def test_the_labels_of_several_targets_are_checked(model):
    X, y = regression()
    Y = pd.DataFrame({"price": y, "rent": X[:, 7]})
    assert model.fit(X, Y).score(X, Y) == model.score(X, Y.to_numpy())
    with pytest.raises(ValueError, match="rent is where price was"):
        model.score(X, Y[["rent", "price"]])


def test_a_series_of_settings_goes_by_its_labels():
    X, y = regression(p=3)
    frame, Y, backwards = pd.DataFrame(X, columns=NAMES[:3]), pd.DataFrame({"u": y, "v": -y}), [3.0, 2.0, 1.0]
    series = pd.Series(backwards, ["c", "b", "a"])
    close(sf.Ridge(pd.Series({"v": 1.0, "u": 99.0})).fit(X, Y).coef_, sf.Ridge([99, 1]).fit(X, Y).coef_)
    close(sf.KDTree(frame, w=series).query(X, 3)[0], sf.KDTree(X, w=[1, 2, 3]).query(X, 3)[0])
    close(sf.RidgeSpectrum(frame).bias(9, series), sf.RidgeSpectrum(X).bias(9, [1, 2, 3]))
    numbered = pd.DataFrame(X, columns=[2, 1, 0])
    close(
        sf.Ridge(penalty_factor=pd.Series(backwards)).fit(numbered, y).coef_,
        sf.Ridge(penalty_factor=series).fit(frame, y).coef_,
    )


@pytest.mark.parametrize(
    ("library", "column"),
    [
        ("pandas", ["1", "2", "3"]),
        ("pandas", ["1", 2, 3]),
        ("pandas", pd.to_datetime([1, 2, 3])),
        ("polars", ["1", "2", "3"]),
    ],
)
def test_text_and_dates_are_never_read_as_numbers(library, column):
    frame = pytest.importorskip(library).DataFrame({"zip": column})
    with pytest.raises(ValueError, match=r"Column 'zip' of X is not numeric.*get_dummies"):
        sf.Lasso().fit(frame, [1, 2, 3])


def test_missing_values_are_placed_by_name():
    for frame in (
        pd.DataFrame({"a": [1, 2, 3], "b": pd.array([1, None, 3])}),
        polars().DataFrame({"a": [1, 2, 3], "b": [True, None, False]}),
    ):
        with pytest.raises(ValueError, match="missing value at row 1, column 'b'"):
            sf.Ridge().fit(frame, [1, 2, 3])


def test_settings_by_column_name():
    X, y = regression()
    frame = pd.DataFrame(X, columns=NAMES)
    expected = sf.Lasso(
        penalty_factor=[np.inf, 1, 1, 1, 1, 1, 1, 0], bounds=([-np.inf, -0.1, *[-np.inf] * 6], None)
    ).fit(X, y)
    for factors in ({"h": 0, "a": np.inf}, pd.Series({"h": 0, "a": np.inf})):
        close(sf.Lasso(penalty_factor=factors, bounds=({"b": -0.1}, None)).fit(frame, y).coef_, expected.coef_)
    with pytest.raises(ValueError, match=r"names \['z'\]"):
        sf.Lasso(penalty_factor={"z": 0}).fit(frame, y)


def test_a_summary_lists_the_nonzero_coefficients_as_plain_text():
    X, y = regression(p=3)
    model = sf.LinearRegression().fit(pd.DataFrame(X, columns=["age", "two\nlines", "\x1b[2J"]), y)
    rows = model.summary().splitlines()[-4:]
    assert [row.split()[0] for row in rows] == ["(intercept)", "age", r"'two\nlines'", r"'\x1b[2J'"]
    coef, error, pvalue = map(float, rows[1].split()[1:])
    assert [coef, error] == pytest.approx([model.coef_[0], model.stderr_[0]], rel=1e-5)
    assert pvalue == pytest.approx(model.pvalues_[0], rel=5e-3, abs=0)


def test_a_summary_keeps_the_strongest_effects_whatever_their_units():
    X, y = regression(300, 60)
    frame = pd.DataFrame(X * np.where(np.arange(60) == 0, 1e6, 1)).rename(columns={0: "area"})
    assert "\narea " in sf.LinearRegression().fit(frame, y).summary()


def test_a_summary_names_the_setting_that_won():
    search = sf.PathCV(sf.MCPRegression(), grid={"gamma": np.array([2.5, 7.5])}).fit(*regression())
    assert f"\ngamma: {search.best_params_['gamma']}\n" in search.summary()
