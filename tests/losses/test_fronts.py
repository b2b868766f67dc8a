"""`LogisticRegression` and `LogisticRegressionCV` mean what scikit-learn's do."""

import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shrinkfast as sf
from tests.losses.truth import LogisticTruth
from tests.samples import CLASSIFIERS, classification, close, ends_early, weights

VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))
needs_latest = pytest.mark.skipif(VERSION < (1, 8), reason="we follow the parameters of scikit-learn 1.8 and later")
needs_alpha = pytest.mark.skipif(VERSION < (1, 10), reason="scikit-learn takes alpha from 1.10")
may_take_c = pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
TIGHT = {"solver": "newton-cholesky", "tol": 1e-12}


@needs_latest
@may_take_c
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.03},
        {"C": np.inf},
        pytest.param({"alpha": 30}, marks=needs_alpha),
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"b": 9}},
    ],
    ids=str,
)
def test_the_same_fit_as_scikit_learn(options):
    (X, y), w = classification(150), weights(150)
    y = np.array(["b", "a"])[y]
    ours, theirs = (each.LogisticRegression(**options, **TIGHT).fit(X, y, w) for each in (sf, linear_model))
    for name in ("coef_", "intercept_"):
        close(getattr(ours, name), getattr(theirs, name), 1e-5)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        close(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all() and ours.score(X, y, w) == pytest.approx(theirs.score(X, y, w))
    assert ours.classes_.tolist() == ["a", "b"] and ours.n_iter_.shape == (1,)


@pytest.mark.parametrize(("options", "l1_ratio"), [({"l1_ratio": 0.4}, 0.4), ({"penalty": "l1"}, 1), ({}, 0)])
def test_c_multiplies_the_sum_of_the_losses(options, l1_ratio):
    (X, y), w, offset = classification(), weights(80), np.cos(np.arange(80))
    shared = {"standardize": True, "penalty_factor": np.arange(8)}
    model = sf.LogisticRegression(C=0.2, **options, **shared).fit(sp.csr_array(X), y, w, offset)
    truth = LogisticTruth(X, y, w, offset, l1_ratio=l1_ratio, **shared)
    truth.check(1 / (0.2 * w.sum()), model.intercept_[0], model.coef_[0], model.dual_gap_)
    close(model.path(X, y, alphas=[50, 5], sample_weight=w, offset=offset).coefs[1], model.coef_[0], 1e-3)


@needs_latest
@ends_early
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        *({}, {"refit": False}, {"scoring": "roc_auc"}, {"Cs": 5}),
        pytest.param({"Cs": "deprecated", "alphas": 5}, marks=needs_alpha),
        pytest.param({"Cs": "deprecated", "alphas": [0.3, 9, 1, 3], "refit": False}, marks=needs_alpha),
    ],
    ids=str,
)
def test_the_same_search_as_scikit_learn(options, legacy):
    X, y = classification(150)
    options = {"Cs": [1.0, 0.01, 0.1], "scoring": "neg_log_loss", "l1_ratios": [0.0], "cv": 3} | options | TIGHT
    ours, theirs = (each.LogisticRegressionCV(**options, use_legacy_attributes=legacy) for each in (sf, linear_model))
    for key in (key for key in vars(theirs.fit(X, y)) if key.endswith("_") and key[0] != "_"):
        value, expected = getattr(ours.fit(X, y), key), getattr(theirs, key)
        if isinstance(expected, dict):
            value, expected = value[1], expected[1]
        assert np.shape(value) == np.shape(expected), key
        if key not in ("n_iter_", "solver_"):
            close(value, expected, 1e-5)


@ends_early
def test_alpha_is_the_inverse_of_c():
    X, y = classification(150)
    close(sf.LogisticRegression(alpha=8).fit(X, y).coef_, sf.LogisticRegression(C=1 / 8).fit(X, y).coef_)
    by_alpha, by_c = sf.LogisticRegressionCV(alphas=[1, 0, 16]), sf.LogisticRegressionCV(Cs=[1, np.inf, 1 / 16])
    for name in ("coef_", "alpha_", "alphas_", "C_", "Cs_"):
        assert np.array_equal(getattr(by_alpha.fit(X, y), name), getattr(by_c.fit(X, y), name)), name
    close(by_alpha.scores_[1], by_c.scores_[1])
    search = sf.LogisticRegressionCV().fit(X, y)
    close(search.coef_, sf.LogisticRegression(alpha=search.alpha_[0]).fit(X, y).coef_, 1e-3)
    assert search.alpha_ in search.alphas_ and search.at(search.alphas_[3]).alpha_ == search.alphas_[3]
    for both in (sf.LogisticRegression(alpha=2, C=2), sf.LogisticRegressionCV(alphas=3, Cs=3)):
        with pytest.raises(ValueError, match="not both"):
            both.fit(X, y)


def test_the_one_standard_error_rule_shrinks_more():
    X, y = classification(150)
    best, simple = (sf.LogisticRegressionCV(l1_ratios=[1], rule=rule).fit(X, y) for rule in ("min", "1se"))
    assert simple.C_ < best.C_ and 1 / simple.C_[0] == pytest.approx(
        simple.cv_curve_.values[simple.cv_curve_.index_1se]
    )


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "Neighbors" not in name])
@pytest.mark.parametrize("routing", [False, True])
def test_meta_estimators(name, routing):
    (X, y), model = classification(120, spread=4), getattr(sf, name)()
    expected = clone(model).fit(X, y).decision_function(X)
    with sklearn.config_context(enable_metadata_routing=routing):
        close(GridSearchCV(model, {"n_jobs": [1, 2]}, cv=2).fit(X, y).decision_function(X), expected)
        close(OneVsRestClassifier(model).fit(X, y).decision_function(X), expected)
        assert cross_val_score(make_pipeline(StandardScaler(), model), X, y, cv=2, scoring="roc_auc").min() > 0.8
        assert is_classifier(model) and CalibratedClassifierCV(model, cv=2).fit(X, y).score(X, y) > 0.75


def test_sparse_coefficients_predict_and_are_stored():
    X, y = classification()
    model, file = sf.LogisticRegression(l1_ratio=1, C=0.1).fit(X, y), io.BytesIO()
    expected = model.predict_proba(X)
    sf.save(model.sparsify(), file)
    for restored in (model, pickle.loads(pickle.dumps(model)), sf.load(io.BytesIO(file.getvalue()))):
        assert sp.issparse(restored.coef_) and restored.summary()
        close(restored.predict_proba(X), expected)
        close(restored.densify().predict_proba(X), expected)


def test_refusals_name_their_cause():
    X, y = classification()
    for options, labels, message in [
        ({}, 0 * y, "one class"),
        ({}, y + 0.5, "continuous"),
        ({"class_weight": {"yes": 2}}, y, "yes"),
        ({"C": 0}, y, "C must be"),
        ({"penalty": "elasticnet", "l1_ratio": None}, y, "l1_ratio must be specified"),
    ]:
        with pytest.raises(ValueError, match=message):
            sf.LogisticRegression(**options).fit(X, labels)


def test_settings_that_contradict_each_other_warn():
    for options, message in [
        ({"penalty": None, "C": 4}, "ignore the C"),
        ({"penalty": "l2", "l1_ratio": 1}, "only used"),
    ]:
        with pytest.warns(UserWarning, match=message):
            sf.LogisticRegression(**options).fit(*classification())


@ends_early
@pytest.mark.parametrize(
    "scoring", ["roc_auc", "neg_log_loss", "f1", lambda model, X, y, **rows: model.score(X, y, **rows)]
)
def test_a_search_scores_by_its_own_measure(scoring):
    (X, y), w = classification(), weights(80)
    model = sf.LogisticRegressionCV(Cs=3, scoring=scoring).fit(X, y)
    scorer = get_scorer("accuracy" if callable(scoring) else scoring)
    assert model.score(X, y, w) == pytest.approx(scorer(model, X, y, sample_weight=w))


@needs_latest
@ends_early
def test_a_scorer_may_decline_the_weights():
    (X, y), w = classification(), weights(80)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("accuracy").set_score_request(sample_weight=False)
        scores = sf.LogisticRegressionCV(Cs=3, cv=4, scoring=scorer).fit(X, y, w).scores_[1]
    close(20 * scores, np.round(20 * scores))


@pytest.mark.parametrize("C", [1e-3, 0.1])
def test_a_strong_ridge_penalty_gets_more_digits_than_its_gap_shows(C):
    X, y = classification()
    close(sf.LogisticRegression(C=C).fit(X, y).coef_, sf.LogisticRegression(C=C, tol=1e-15).fit(X, y).coef_, 2e-4)
