"""What is particular to more than two classes."""

import dask.array as da
import numpy as np
import pytest
from scipy.special import softmax
from sklearn import linear_model, metrics

import shrinkfast as sf
from tests.losses.definitions import drawn
from tests.losses.test_fronts import TIGHT, may_take_c, needs_latest
from tests.losses.truth import LossTruth
from tests.samples import close, ends_early, one_hot, regression, weights

NAMES = np.array(["pine", "ash", "oak"])


def data(n=90, p=6):
    X, y = regression(n, p)
    return X, drawn("multinomial", y)


def test_shapes_labels_and_chances():
    X, y = data()
    model = sf.GLM("multinomial", 0.01).fit(X, NAMES[y])
    assert model.classes_.tolist() == ["ash", "oak", "pine"] and model.coef_.shape == (3, 6)
    assert abs(model.intercept_.sum()) < 1e-12 and "coef oak" in model.summary()
    close(model.predict(X), softmax(X @ model.coef_.T + model.intercept_, axis=1))
    close(model.predict(da.from_array(X, 20)).compute(), model.predict(X))
    null = metrics.log_loss(y, np.tile(np.bincount(y) / 90, (90, 1)))
    assert model.score(X, NAMES[y]) == pytest.approx(1 - metrics.log_loss(NAMES[y], model.predict(X)) / null)
    path = model.path(X, NAMES[y], alphas=7)
    assert path.coefs.shape == (7, 3, 6) and path.predict(X).shape == (90, 7, 3) and path.sparse_coefs.shape == (21, 6)
    assert len(path.plot(of_class="oak").lines) == path.coefs[:, 1].any(axis=0).sum()
    with pytest.raises(ValueError, match="of_class must be one of"):
        path.plot(of_class="elm")


def test_two_classes_are_the_binomial_fit():
    X, y = data()
    twice, once = (sf.GLM(family, 0.02, tol=1e-13).fit(X, y > 0) for family in ("multinomial", "binomial"))
    close(twice.predict(X)[:, 1], once.predict(X), 1e-6)


def test_without_a_penalty_coefficients_sum_to_zero_and_df_leaves_out_that_direction():
    X, y = data(200)
    for l1_ratio in (0, 1):
        path = sf.GLM("multinomial", l1_ratio=l1_ratio).path(X, y, alphas=[1, 0])
        assert abs(path.coefs[1].sum(axis=0)).max() < 1e-12 and path.df[1] == pytest.approx(12)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_more_classes_than_points_in_a_batch(l1_ratio):
    X, y = one_hot(600, [12, 5])
    labels = np.digitize(y, np.quantile(y, np.linspace(0, 1, 41)[1:-1]))
    for given in (X, X.toarray()):
        path = sf.GLM("multinomial", l1_ratio=l1_ratio).path(given, labels, alphas=[0.02, 0.01, 0.005])
        truth = LossTruth("multinomial", X, labels, l1_ratio=l1_ratio)
        assert truth.violation(0.005, path.intercepts[2], path.coefs[2]) < 2e-4


def test_a_class_without_weight_is_never_predicted():
    X, y = data()
    X[:, 0] += 1e7
    model = sf.GLM("multinomial", 0.01, tol=1e-12).fit(X, y, y != 1)
    assert not model.predict(X)[:, 1].any()
    close(
        model.predict(X)[:, [0, 2]], sf.GLM("multinomial", 0.01, tol=1e-12).fit(X[y != 1], y[y != 1]).predict(X), 1e-6
    )


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_class_of_one_row_does_not_decide_a_search(scoring):
    X, y = data(150)
    usual = sf.PathCV(sf.GLM("multinomial"), scoring=scoring).fit(X, y)
    search = sf.PathCV(sf.GLM("multinomial"), scoring=scoring).fit(np.r_[X, X[:1]], np.r_[y, 3])
    assert search.cv_curve_.mean.min() == pytest.approx(usual.cv_curve_.mean.min(), rel=0.05)


@pytest.mark.parametrize("seed", [0, 26, 43, 51, 122])
def test_groups_of_classes_that_are_separated_are_reported(seed):
    X, y = regression(200, 6, seed)
    labels = (drawn("multinomial", y) > 0) + 2 * (X[:, 3] > np.median(X[:, 3]))
    with pytest.warns(sf.ConvergenceWarning, match="classes are separated"):
        model = sf.GLM("multinomial", 0).fit(X, labels)
    assert np.isfinite(model.coef_).all()
    for side in (0, 2):  # each pair of classes gets its own logistic fit
        rows = labels // 2 == side // 2
        alone = sf.GLM("binomial", 0).fit(X[rows], labels[rows]).predict(X[rows])
        close(model.predict(X[rows])[:, side + 1], alone, 0.02)


@ends_early
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc_ovr", "neg_brier_score", "f1_macro"])
def test_scores_are_scikit_learns(scoring):
    (X, y), folds = data(), np.arange(90) % 3
    search = sf.PathCV(sf.GLM("multinomial", l1_ratio=0, tol=1e-13), alphas=[0.1], cv=folds, scoring=scoring)
    score = metrics.get_scorer(scoring)
    if scoring == "neg_brier_score":

        def score(model, X, y):
            return -((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean()

    fits = [sf.LogisticRegression(C=1 / 6, tol=1e-13).fit(X[folds != k], NAMES[y[folds != k]]) for k in range(3)]
    expected = [score(fit, X[folds == k], NAMES[y[folds == k]]) for k, fit in enumerate(fits)]
    close(-search.fit(X, NAMES[y]).cv_curve_.fold_errors[0], expected, 1e-6)


@needs_latest
@may_take_c
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"class_weight": "balanced", "C": 0.1}], ids=str)
def test_the_same_fit_as_scikit_learn(options):
    (X, y), w = data(), weights(90)
    ours, theirs = (each.LogisticRegression(**options, **TIGHT).fit(X, NAMES[y], w) for each in (sf, linear_model))
    close(np.c_[ours.intercept_, ours.coef_], np.c_[theirs.intercept_, theirs.coef_], 1e-5)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        close(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all()


@needs_latest
@ends_early
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("refit", [True, False])
def test_the_same_search_as_scikit_learn(legacy, refit):
    X, y = data()
    options = {"Cs": [1.0, 0.01, 0.1], "scoring": "neg_log_loss", "l1_ratios": [0.0], "cv": 3, "refit": refit} | TIGHT
    ours, theirs = (
        each.LogisticRegressionCV(**options, use_legacy_attributes=legacy).fit(X, y) for each in (sf, linear_model)
    )
    for key in (key for key in vars(theirs) if key[-1] == "_" and key[0] != "_" and key not in ("n_iter_", "solver_")):
        value, expected = getattr(ours, key), getattr(theirs, key)
        if isinstance(expected, dict):
            value, expected = list(value.values()), list(expected.values())
        close(value, expected, 1e-5)


def test_an_offset_needs_a_column_for_each_class():
    with pytest.raises(ValueError, match=r"a column for each class: shape \(90, 3\)"):
        sf.GLM("multinomial").fit(*data(), offset=np.zeros(90))
