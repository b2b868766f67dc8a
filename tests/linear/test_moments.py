import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shrinkfast as sf
from tests.samples import LINEAR, SEEDS, STORAGES, close, make, one_hot, regression, weights


@pytest.mark.parametrize("name", LINEAR)
@settings(max_examples=6)
@given(seed=SEEDS, standardize=st.booleans(), cuts=st.lists(st.integers(0, 120), max_size=8))
def test_any_chunks_in_any_order_give_the_in_memory_fit(name, seed, standardize, cuts):
    (X, y), rng = regression(120, 7, seed), np.random.default_rng(seed)
    w, folds = weights(120, seed) * (rng.random(120) < 0.9), rng.permutation(120) % 4
    X[:, 0] += 1.7e9
    stores = [STORAGES[key] for key in ("C", "F", "csr", "csc")]
    parts = [
        sf.Moments.from_data(stores[rng.integers(4)](X[rows]), y[rows], w[rows], folds[rows])
        for rows in np.split(np.arange(120), sorted(cuts))
    ]
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    model = make(name, standardize=standardize, **({"cv": folds} if name.endswith("CV") else {}))
    expected = dict(vars(model.fit(X, y, w)))
    model.fit_moments(parts[0])
    close(model.coef_, expected["coef_"])
    close(model.intercept_, expected["intercept_"])
    if name.endswith("CV"):
        close(model.cv_curve_.mean, expected["cv_curve_"].mean)


def test_chunks_of_frames_keep_their_names_and_targets():
    X, y = regression()
    frame, Y = pd.DataFrame(X, columns=list("abcdefgh")), np.column_stack([y, -y])
    moments = sf.Moments.from_chunks((frame[start : start + 25], Y[start : start + 25]) for start in (0, 25, 50, 75))
    assert (moments.n_samples, moments.n_features, moments.n_targets, moments.folds) == (60, 8, 2, None)
    model = sf.Ridge(penalty_factor={"a": 0}).fit_moments(sum([moments]))
    close(model.predict(frame), sf.Ridge(penalty_factor={"a": 0}).fit(frame, Y).predict(frame))
    close(sf.RidgeCV(cv="gcv").fit_moments(moments).cv_curve_.mean, sf.RidgeCV(cv="gcv").fit(X, Y).cv_curve_.mean)


@pytest.mark.parametrize("model", [sf.LinearRegression(), sf.Ridge(1e-9), sf.Lasso(0), sf.Lars()], ids=repr)
def test_full_sets_of_dummies_need_no_rows(model):
    X, y = regression(200, 3)
    X = np.column_stack([X, np.eye(4)[np.arange(200) % 4]])
    close(model.fit_moments(sf.Moments.from_data(X, y)).predict(X), sf.LinearRegression().fit(X, y).predict(X), 1e-8)


@pytest.mark.parametrize("model", [sf.LinearRegression(), sf.Ridge(1e-15), sf.Lasso(0), sf.Lars(), sf.PCR()], ids=repr)
@pytest.mark.parametrize("distance", [1e-6, 1e-9])
def test_moments_too_ill_conditioned_are_refused(model, distance):
    X, y = regression(200, 3)
    X[:, 2] = X[:, 1] + distance * X[:, 2]
    with pytest.raises(ValueError, match=r"too ill-conditioned.*larger penalty"):
        model.fit_moments(sf.Moments.from_data(X, y))


@pytest.mark.parametrize(
    ("model", "folds", "message"),
    [
        (sf.RidgeCV(), 3, "Leave-one-out.*need the rows.*cv='gcv'"),
        (sf.LassoCV(store_predictions=True), 3, "store_predictions=True needs the rows"),
        (sf.PathCV(scoring="r2"), 3, "scoring needs the rows"),
        (sf.LassoCV(), None, "at least two folds. Build them with folds="),
        (sf.LassoCV(cv=5), 3, "cv=5, but the moments hold 3 folds"),
    ],
)
def test_requests_that_moments_cannot_serve(model, folds, message):
    with pytest.raises(ValueError, match=message):
        model.fit_moments(sf.Moments.from_data(*regression(), folds=folds))


def test_a_bad_chunk_is_named():
    X, y = regression()
    frame, holed = pd.DataFrame(X, columns=list("abcdefgh")), X.copy()
    holed[3, 2] = np.nan
    for second, message in [
        ((X[:, :7], y), "there are 7, not 8"),
        ((frame.rename(columns={"c": "z"}), y), "'z' is where 'c' should be"),
        ((holed, y), "NaN .* row 3, column 2"),
        ((holed, y, 0 * y), "NaN .* row 3, column 2"),
        ((X, y, None, np.arange(60) % 2), "some rows have folds"),
    ]:
        with pytest.raises(ValueError, match=f"In chunk 1 .*{message}"):
            sf.Moments.from_chunks([(frame, y), second])
    with pytest.raises(ValueError, match="The moments are empty"):
        sf.Lasso().fit_moments(sf.Moments.from_data(X[:0], y[:0]))


@pytest.mark.parametrize("levels", [[50, 30, 10], [2, 3]])
@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_sparse_dummies_of_many_rows(levels, form, weighted):
    X, y = one_hot(400_000, levels)
    w = weights(len(y)) if weighted else None
    model = sf.LinearRegression().fit_moments(sf.Moments.from_data(X.asformat(form), y, w))
    close(model.coef_, sf.LinearRegression().fit(X.toarray(), y, w).coef_)


def test_targets_in_another_order_are_refused():
    X, y = regression()
    Y = pd.DataFrame({"price": y, "rent": -y})
    with pytest.raises(ValueError, match="targets differ: 'rent' is where 'price' should be"):
        sf.Moments.from_chunks([(X, Y), (X, Y[["rent", "price"]])])
