"""Cross-validation of logistic fits."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold

import shrinkfast as sf
from tests.samples import classification, close, ends_early, weights

ALPHAS = [0.2, 0.05, 0.01, 1e-3]
FOLDS = np.arange(120) % 7 // 2
MEASURES = {
    None: lambda y, chance, w: 2 * metrics.log_loss(y, chance, sample_weight=w),
    "neg_log_loss": lambda y, chance, w: metrics.log_loss(y, chance, sample_weight=w),
    "neg_brier_score": lambda y, chance, w: metrics.brier_score_loss(y, chance, sample_weight=w),
    "accuracy": lambda y, chance, w: -metrics.accuracy_score(y, chance > 0.5, sample_weight=w),
    "roc_auc": lambda y, chance, w: -metrics.roc_auc_score(y, chance, sample_weight=w),
}


@ends_early
@pytest.mark.parametrize("scoring", MEASURES)
def test_the_curve_is_that_of_honest_refits(scoring):
    (X, y), w, offset = classification(120), weights(120), np.sin(np.arange(120))
    model = sf.GLM("binomial", l1_ratio=0.7, standardize=True, tol=1e-12)
    search = sf.PathCV(model, alphas=ALPHAS, cv=FOLDS, scoring=scoring, store_predictions=True)
    search.fit(X, y, w, offset=offset)
    expected, chances = np.zeros(len(ALPHAS)), np.zeros((120, len(ALPHAS)))
    for test in (fold == FOLDS for fold in range(4)):
        for k, alpha in enumerate(ALPHAS):
            model.set_params(alpha=alpha).fit(X[~test], y[~test], w[~test], offset[~test])
            chances[test, k] = model.predict(X[test], offset[test])
            expected[k] += w[test].sum() / w.sum() * MEASURES[scoring](y[test], chances[test, k], w[test])
    close(search.cv_curve_.mean, expected, 1e-6)
    close(search.oof_predictions_, chances, 1e-5)
    close(
        search.predict(X, offset), model.set_params(alpha=search.alpha_).fit(X, y, w, offset).predict(X, offset), 1e-5
    )


@ends_early
def test_counted_folds_are_stratified():
    X, y = classification(90)
    X, y = X[np.argsort(y)][:55], np.sort(y)[:55]
    counted, split = (sf.PathCV(sf.GLM("binomial"), alphas=ALPHAS, cv=cv).fit(X, y) for cv in (3, StratifiedKFold(3)))
    close(counted.deviance_path_, split.deviance_path_)


def test_a_fold_that_trains_on_one_class_is_refused():
    X, y = classification()
    with pytest.raises(ValueError, match="each fold must train on two"):
        sf.PathCV(sf.GLM("binomial"), cv=y).fit(X, y)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("p", "spread"), [(8, 0.5), (8, 8), (150, 3)])
@pytest.mark.parametrize("search", [sf.LogisticRegressionCV(), sf.PathCV(sf.GLM("binomial"))], ids=["ridge", "lasso"])
@pytest.mark.slow
def test_the_default_choice_predicts_nearly_as_well_as_the_best_alpha(search, p, spread, unit):
    X, y = classification(2300, p, spread=spread)
    X *= unit * np.r_[1, 1e-2, np.ones(p - 2)]
    model = sf.GLM("binomial", l1_ratio=float(isinstance(search, sf.PathCV)))
    alphas = np.geomspace(1e2, 1e-7, 40) * unit ** (2 - model.l1_ratio)
    best = min(
        metrics.log_loss(y[300:], each) for each in model.path(X[:300], y[:300], alphas=alphas).predict(X[300:]).T
    )
    search.fit(X[:300], y[:300])
    assert metrics.log_loss(y[300:], expit(X[300:] @ search.coef_.ravel() + search.intercept_)) < 1.06 * best


def test_separable_classes_end_the_default_grid():
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = X[:, 0] > 0
    X[y, 0] += 2
    for search in (sf.LogisticRegressionCV(), sf.PathCV(sf.GLM("binomial"))):
        assert len(search.fit(X, y).path_) < 400 and search.score(X, y) > 0.99
