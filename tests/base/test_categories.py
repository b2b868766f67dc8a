"""A categorical column gives the fit of its dummies."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from sklearn.model_selection import cross_val_score

import shrinkfast as sf
from shrinkfast._base import categories
from tests.samples import ESTIMATORS, NEIGHBORS, SEEDS, TRANSFORMERS, close, make, polars, target

TOWNS = ["Ames", "Boone", "Nevada", "Slater"]
NAMES = ["rooms", *(f"town={town}" for town in TOWNS), "age", "grade=1", "grade=2", "grade=10"]


def houses(n=120, seed=0):
    rng = np.random.default_rng(seed)
    town, grade = rng.permutation(np.arange(n) % 4), rng.permutation(np.arange(n) % 3)
    columns = {"rooms": rng.integers(1, 7, n), "town": pd.Categorical.from_codes(town, TOWNS)}
    X = pd.DataFrame(columns | {"age": rng.normal(size=n), "grade": pd.Categorical.from_codes(grade, [1, 2, 10])})
    dummies = np.c_[X.rooms, np.eye(4)[town], X.age, np.eye(3)[grade]]
    return X, dummies, dummies @ np.arange(9.0) % 5 + dummies[:, 2] + rng.normal(size=n)


X, DUMMIES, Y = houses()


@pytest.fixture(params=["dense", "sparse"])
def layout(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(categories, "_DENSE_GROWTH", 0)
        monkeypatch.setattr(categories, "_FEW_CELLS", -1)


def as_polars(frame, town):
    text = {name: frame[name].astype(str).tolist() for name in ("town", "grade")}
    columns = {name: text.get(name, frame[name].tolist()) for name in frame}
    return polars().DataFrame(columns).cast({"town": town, "grade": polars().Categorical})


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name not in NEIGHBORS + TRANSFORMERS])
def test_every_linear_model_gives_the_fit_of_the_dummies(name, layout, tmp_path):
    y = target(name, Y)
    groups = {"feature_groups": [label.partition("=")[0] for label in NAMES]} if name == "GroupLasso" else {}
    ours, expected = make(name).fit(X, y), make(name, **groups).fit(DUMMIES, y)
    close(scores(ours, X), scores(expected, DUMMIES), 1e-4)
    assert ours.coef_names_.tolist() == NAMES and ours.coef_.shape == expected.coef_.shape
    assert ours.n_features_in_ == 4 and ours.feature_names_in_.tolist() == list(X) and "town=" in ours.summary()
    sf.save(ours, tmp_path / "model")
    for stored in (sf.load(tmp_path / "model"), pickle.loads(pickle.dumps(ours))):
        close(scores(stored, X), scores(ours, X))
    if hasattr(ours, "path_") or hasattr(ours, "path"):
        path = pickle.loads(pickle.dumps(ours.path_ if hasattr(ours, "path_") else ours.path(X, y, alphas=5)))
        assert path.feature_names.tolist() == NAMES
        close(path.predict(X), path.predict(DUMMIES))


@pytest.mark.parametrize(
    "make_frame",
    [
        lambda: as_polars(X, polars().Categorical),
        lambda: as_polars(X, polars().Enum(TOWNS)),
        lambda: pa.table({name: pa.array(X[name]) for name in X}),
        lambda: X.astype({"age": pd.SparseDtype(float, 0), "rooms": pd.SparseDtype(int, 0)}),
    ],
    ids=["polars", "enum", "arrow", "sparse"],
)
def test_frames_of_each_library_agree(make_frame, layout):
    frame = make_frame()
    model, expected = sf.Ridge().fit(frame, Y), sf.Ridge().fit(DUMMIES, Y)
    assert model.coef_names_.tolist() == NAMES
    close(model.coef_, expected.coef_)
    close(model.predict(X), expected.predict(DUMMIES))
    close(sf.Ridge().fit(X, Y).predict(frame), expected.predict(DUMMIES))
    assert model.predict(frame[:0]).shape == (0,)


@given(SEEDS)
def test_levels_are_known_by_name_whatever_their_order_or_type(seed):
    model, rng = sf.Ridge().fit(X, Y), np.random.default_rng(seed)
    rows = rng.choice(len(X), rng.integers(1, 6))
    new = X.iloc[rows].assign(grade=lambda frame: frame.grade.astype(rng.choice(["int", "float", "str"])))
    for town in (new.town.astype(str), new.town.cat.set_categories(rng.permutation([*TOWNS, "Zearing"]))):
        close(model.predict(new.assign(town=town)), DUMMIES[rows] @ model.coef_ + model.intercept_)


def test_a_declared_level_without_rows_has_no_effect():
    model = sf.Ridge().fit(X[X.town != "Boone"], Y[X.town != "Boone"])
    assert dict(zip(model.coef_names_, model.coef_, strict=True))["town=Boone"] == 0
    assert np.isfinite(model.predict(X)).all()


def test_only_factors_and_labels_that_are_not_names():
    frame = X[["town", "grade"]].set_axis([7, 3], axis=1)
    model = sf.Ridge().fit(frame, Y)
    close(model.predict(frame), sf.Ridge().fit(plain := np.delete(DUMMIES, [0, 5], 1), Y).predict(plain))
    assert model.coef_names_[0] == "7=Ames" and not hasattr(model, "feature_names_in_")


def test_the_names_of_plain_columns():
    assert sf.Ridge().fit(DUMMIES[:, :2], Y).coef_names_.tolist() == ["x0", "x1"]
    assert sf.Ridge().fit(X[["age"]], Y).coef_names_.tolist() == ["age"]
    assert not hasattr(sf.Ridge(), "coef_names_")


@pytest.mark.parametrize(
    "factors",
    [{"town": 3, "town=Ames": 0}, [1, 0, 3, 3, 3, 1, 1, 1, 1], pd.Series({"town=Ames": 0, "town": 3})],
    ids=["dict", "coefficients", "series"],
)
def test_a_setting_names_a_column_or_a_level(factors):
    expected = sf.Ridge(9, penalty_factor=[1, 0, 3, 3, 3, 1, 1, 1, 1]).fit(DUMMIES, Y)
    close(sf.Ridge(9, penalty_factor=factors).fit(X, Y).coef_, expected.coef_)


def test_a_setting_may_have_a_value_for_each_column():
    model = sf.Lasso(0.01, penalty_factor=[1, np.inf, 1, 1]).fit(X, Y)
    assert not model.coef_[1:5].any() and model.coef_[6:].any()


@pytest.mark.parametrize("scoring", ["neg_median_absolute_error", lambda model, rows, y: model.score(rows, y)])
def test_scorers_and_outer_folds(scoring):
    search = sf.PathCV(sf.Ridge(), alphas=[100, 10, 1e-3], scoring=scoring)
    close(search.fit(X, Y).cv_curve_.mean, search.fit(DUMMIES, Y).cv_curve_.mean)
    close(cross_val_score(sf.Ridge(), X, Y), cross_val_score(sf.Ridge(), DUMMIES, Y))


def test_chunks_with_levels_of_their_own_are_united(layout):
    order = np.argsort(X.town.cat.codes.to_numpy(), kind="stable")[::-1]
    pieces = [order[:0], *np.array_split(order, 30)]
    own = {"town": "category", "grade": "category"}
    chunks = [
        (X.iloc[rows].astype({"town": str, "grade": int}).astype(own), Y[rows], None, rows % 3) for rows in pieces
    ]
    moments = pickle.loads(pickle.dumps(sf.Moments.from_chunks(chunks)))
    ours, expected = sf.RidgeCV().set_params(cv=3), sf.RidgeCV(cv=np.arange(len(Y)) % 3).fit(DUMMIES, Y)
    close(ours.fit_moments(moments).coef_, expected.coef_, 1e-7)
    assert ours.coef_names_.tolist() == NAMES
    close(ours.predict(X), expected.predict(DUMMIES), 1e-7)


@pytest.mark.parametrize("known", [True, False])
def test_dask_frames(known):
    order = np.argsort(X.town.cat.codes.to_numpy(), kind="stable")
    frame = X.assign(y=Y).iloc[order].reset_index(drop=True)
    lazy = dd.from_pandas(frame if known else frame.astype({"town": str}), npartitions=5).astype({"town": "category"})
    model, expected = sf.Ridge().fit(lazy[list(X)], lazy.y), sf.Ridge().fit(DUMMIES, Y)
    close(model.coef_, expected.coef_)
    close(model.predict(lazy[list(X)]).compute(), expected.predict(DUMMIES[order]))


def test_many_levels_take_memory_in_proportion_to_the_rows():
    n, rng = 100_000, np.random.default_rng(0)
    codes = rng.integers(10_000, size=n)
    frame = pd.DataFrame({"shop": pd.Categorical.from_codes(codes, np.arange(10_000)), "x": rng.normal(size=n)})
    sf.Ridge().fit(frame[:500], codes[:500])
    tracemalloc.start()
    model = sf.Ridge(1e-6).fit(frame, codes % 7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * n
    close(model.predict(frame), codes % 7, 1e-5)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (
            X.assign(town=["Ames", "Kelley"] * 60),
            r"'town' of X has levels .* never saw: \['Kelley'\], the first at row 1",
        ),
        (X.assign(town=X.town.where(X.index != 5)), "missing value at row 5, column 'town'"),
        (X.assign(age=X.age.where(X.index != 6)), "missing value at row 6, column 'age'"),
        (X.assign(rooms=X.rooms.astype("category")), "'rooms' of X is not numeric"),
        (X[X.columns[::-1]], "same order"),
        (X.astype({"town": object}).to_numpy()[:, [0, 2, 2, 3]], "must be a frame"),
    ],
    ids=["unseen", "missing level", "missing number", "newly categorical", "reordered", "array"],
)
def test_new_rows_that_cannot_be_read(new, message, layout):
    with pytest.raises(ValueError, match=message):
        sf.Ridge().fit(X, Y).predict(new)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.Ridge().fit(X.assign(town=X.town.where(X.index != 5)), Y), "missing value at row 5, column 'town'"),
        (
            lambda: sf.Ridge().fit(polars().DataFrame({"a": ["x", None]}).cast(polars().Categorical), [1, 2]),
            "row 1, column 'a'",
        ),
        (lambda: sf.Ridge().fit(X.astype({"town": str}), Y), "'town' of X is not numeric.*categorical type"),
        (lambda: sf.Ridge().fit(pd.DataFrame({"a": pd.Categorical([1, "1"])}), [1, 2]), "both written '1'"),
        (lambda: sf.Ridge().fit(X[:0], Y[:0]), "empty"),
        (lambda: sf.Ridge().fit(X.town, Y), "not numeric"),
        (lambda: sf.Ridge().fit(DUMMIES, X.grade), "of y is not numeric"),
        (lambda: sf.KNeighborsRegressor().fit(X, Y), "'town' of X is not numeric.*get_dummies"),
        (
            lambda: sf.Moments.from_chunks([(X, Y), (X.astype({"grade": int}), Y)]),
            "'grade' is categorical in only some",
        ),
    ],
)
def test_fits_that_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
