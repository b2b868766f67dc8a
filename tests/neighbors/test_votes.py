"""The classifiers, the radius models, and the options of the searches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

import shrinkfast as sf
from tests.neighbors.truth import all_distances, predictions

RNG = np.random.default_rng(0)
X, Q = RNG.normal(size=(200, 3)), RNG.normal(size=(30, 3)) / 2
Y = np.c_[X[:, 0], X[:, 1] ** 2] + RNG.normal(size=(200, 2)) / 2
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [0, 1])]


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("outputs", [0, slice(2)])
@pytest.mark.parametrize("name", ["KNeighborsClassifier", "RadiusNeighborsClassifier", "RadiusNeighborsRegressor"])
def test_scikit_learn_agrees(name, outputs, weights):
    y = (LABELS if "Classifier" in name else Y)[:, outputs]
    ours, theirs = (getattr(module, name)(weights=weights).fit(X, y) for module in (sf, neighbors))
    queries = np.vstack([Q, X[:3]])
    if "Classifier" in name:
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
    method = "predict_proba" if "Classifier" in name else "predict"
    assert_allclose(getattr(ours, method)(queries), getattr(theirs, method)(queries), atol=1e-12)


def test_a_tied_vote_goes_to_the_first_class_and_a_tied_place_may_be_shared():
    assert sf.KNeighborsClassifier(2).fit([[0], [1]], ["b", "a"]).predict([[0]]) == ["a"]
    rows, model = X.round(), sf.KNeighborsClassifier(ties="average")
    votes = LABELS[:, :1] == model.fit(rows, LABELS[:, 0]).classes_
    assert_allclose(model.predict_proba(Q), predictions(all_distances(rows, Q), 1.0 * votes, 5, ties="average"))


def test_a_label_that_the_fit_never_saw_is_a_miss():
    assert sf.KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).score([[0], [1]], [0, 2]) == 0.5


def test_an_empty_neighbourhood():
    queries, y = np.array([[9.0, 9, 9], X[0], [-9, 9, 9]]), LABELS[:, 0]
    with pytest.warns(UserWarning, match="predicting NaN"):
        assert np.isnan(sf.RadiusNeighborsRegressor().fit(X, Y).predict(queries)[:, 1]).tolist() == [True, False, True]
    model = sf.RadiusNeighborsClassifier().fit(X, y)
    with pytest.raises(ValueError, match="No neighbors found for 2 rows of X, first at row 0"):
        model.predict(queries)
    assert model.set_params(outlier_label="most_frequent").fit(X, y).predict_proba(queries)[0].tolist() == [0, 1, 0]
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.set_params(outlier_label="none").fit(X, y).predict(queries)[2] == "none"
    with pytest.warns(UserWarning, match="not in training classes"):
        assert not model.predict_proba(queries)[0].any()


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc_ovr"])
def test_a_search_over_k_and_weights_equals_refits(scoring):
    y, choices, counts = LABELS[:, 0], ["distance", "uniform"], [1, 9, 150]
    search = sf.KNeighborsClassifierCV(counts, weights=choices, cv=4, scoring=scoring, store_predictions=True).fit(X, y)

    def refits(function, weights, **options):
        models = [neighbors.KNeighborsClassifier(k, weights=weights) for k in counts]
        return np.array([function(model, X, y, cv=StratifiedKFold(4), **options) for model in models])

    scores = {weights: refits(cross_val_score, weights, scoring=scoring).mean(axis=1) for weights in choices}
    assert search.weights_ == max(choices, key=lambda weights: scores[weights].max())
    assert_allclose(-search.cv_curve_.mean, scores[search.weights_])
    expected = refits(cross_val_predict, search.weights_, method="predict_proba")
    assert_allclose(search.oof_predictions_, expected.swapaxes(0, 1), atol=1e-12)


def test_the_default_classifier_search_nears_the_best_k():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 2))
    y = np.sin(2 * rows[:, 0]) + rows[:, 1] + rng.logistic(size=4000) > 0
    best = max(sf.KNeighborsClassifier(k).fit(rows[:1000], y[:1000]).score(rows[1000:], y[1000:]) for k in (5, 25, 75))
    assert sf.KNeighborsClassifierCV().fit(rows[:1000], y[:1000]).score(rows[1000:], y[1000:]) > best - 0.01


def test_stored_predictions_are_those_of_leaving_each_row_out():
    search = sf.KNeighborsRegressorCV([2, 8, 199], store_predictions=True).fit(X, Y[:, 0])
    assert_allclose(search.oof_predictions_[:, 1], sf.KNeighborsRegressor(8).fit(X, Y[:, 0]).predict(None))
