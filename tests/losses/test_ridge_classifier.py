"""`RidgeClassifier` and `RidgeClassifierCV` mean what scikit-learn's do."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model

import shrinkfast as sf
from tests.losses.definitions import drawn
from tests.losses.test_fronts import needs_latest
from tests.samples import close, ends_early, regression, weights

X, SIGNAL = regression(90)
CODES = drawn("multinomial", SIGNAL)
TARGETS = {"two": np.where(CODES, "b", "a"), "three": np.array(["b", "c", "a"])[CODES], "many": 1 * (X[:, :3] > 0)}


def agree(ours, theirs, y):
    for key in ("coef_", "intercept_"):
        close(getattr(ours, key), getattr(theirs, key))
    close(ours.decision_function(X), theirs.decision_function(X))
    assert (ours.predict(X) == theirs.predict(X)).all() and (ours.classes_ == theirs.classes_).all()
    assert ours.score(X, y, weights(90)) == pytest.approx(theirs.score(X, y, weights(90)))


@needs_latest
@pytest.mark.parametrize("target", TARGETS)
def test_the_same_fit(target):
    y, options = TARGETS[target], {"alpha": 3.0, "class_weight": None if target == "many" else {"a": 4}}
    ours, theirs = (each.RidgeClassifier(**options).fit(X, y, weights(90)) for each in (sf, linear_model))
    agree(ours, theirs, y)
    close(sf.RidgeClassifier(**options).fit(sp.csr_array(X), y, weights(90)).coef_, ours.coef_)


@needs_latest
@ends_early
@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"cv": 3, "scoring": "f1_macro"}], ids=str)
def test_the_same_search(target, options):
    y, options = TARGETS[target], options | {"alphas": [1e4, 300.0, 10.0]}
    ours, theirs = (each.RidgeClassifierCV(**options).fit(X, y) for each in (sf, linear_model))
    assert ours.alpha_ == theirs.alpha_ and ours.best_score_ == pytest.approx(theirs.best_score_)
    agree(ours, theirs, y)


@ends_early
@pytest.mark.parametrize("target", TARGETS)
def test_leave_one_out_accuracy_is_that_of_refits(target):
    y, rows = TARGETS[target], np.arange(90)
    hits = [sf.RidgeClassifier(10).fit(X, y, rows != i).score(X[[i]], y[[i]]) for i in rows]
    assert sf.RidgeClassifierCV([10], scoring="accuracy").fit(X, y).best_score_ == pytest.approx(np.mean(hits))


def test_the_default_search_finds_its_range_in_any_units():
    y = TARGETS["three"]
    expected = sf.RidgeClassifierCV().fit(X, y).decision_function(X)
    close(sf.RidgeClassifierCV().fit(1e-6 * X, y).decision_function(1e-6 * X), expected, 1e-6)
    scaled = X * np.logspace(-4, 4, 8)
    close(*(sf.RidgeClassifierCV(standardize=True).fit(each, y).decision_function(each) for each in (scaled, X)), 1e-6)


@pytest.mark.parametrize("alphas", [[1.0, 2.0, 0.5], [0.5, 2.0, 1.0], [2.0, 1.0, 0.5]], ids=str)
def test_of_alphas_that_tie_the_first_is_taken(alphas):
    assert sf.RidgeClassifierCV(alphas, cv=3, scoring=lambda *_: 0.5).fit(X, TARGETS["two"]).alpha_ == alphas[0]


def test_absent_labels_may_be_minus_one():
    y = TARGETS["many"]
    close(sf.RidgeClassifier().fit(X, 2 * y - 1).coef_, sf.RidgeClassifier().fit(X, y).coef_)
    with pytest.raises(ValueError, match="y has 2 at row"):
        sf.RidgeClassifier().fit(X, 2 * y)


def test_one_class_is_always_predicted():
    assert (sf.RidgeClassifier().fit(X, ["a"] * 90).predict(X) == "a").all()
