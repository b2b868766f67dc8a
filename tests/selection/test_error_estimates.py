"""Standard errors and scores that mean what they say, however the rows are split."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_log_error, r2_score
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit

import shrinkfast as sf
from tests.samples import close, ends_early, regression, weights

SEARCHES = [sf.LassoCV(), sf.RidgeCV(), sf.LassoLarsCV(), sf.KNeighborsRegressorCV()]
each_search = pytest.mark.parametrize("search", SEARCHES, ids=repr)


@pytest.mark.parametrize(
    "cv",
    [
        KFold(10),
        RepeatedKFold(n_splits=10, n_repeats=10, random_state=0),
        ShuffleSplit(30, test_size=0.3, random_state=0),
        ShuffleSplit(1, test_size=0.3, random_state=0),
    ],
    ids=["folds", "repeated", "overlapping", "one split"],
)
@pytest.mark.slow
def test_the_standard_error_is_the_spread_of_the_mean_over_samples(cv):
    rng, curves = np.random.default_rng(0), []
    for _ in range(150):
        X = rng.normal(size=(200, 1))
        curves.append(sf.LassoCV(cv=cv, alphas=[0.01]).fit(X, X[:, 0] + rng.normal(size=200)).cv_curve_)
    typical = np.sqrt(np.mean([curve.se**2 for curve in curves]))
    assert typical == pytest.approx(np.std([curve.mean for curve in curves]), rel=0.2)


@each_search
def test_listing_the_folds_twice_changes_nothing(search):
    X, y = regression()
    for splits in (list(KFold(5).split(X)), list(KFold(2).split(X))[:1]):
        once, twice = (search._with(cv=cv).fit(X, y).cv_curve_ for cv in (splits, 2 * splits))
        assert (once.se > 0).all()
        close(twice.se, once.se, 1e-7)


def test_without_a_standard_error_there_is_no_one_se_rule():
    cv = [(np.arange(1, 60), [0])]
    assert np.isnan(sf.LassoCV(cv=cv).fit(*regression()).alpha_1se_)
    with pytest.raises(ValueError, match="needs a standard error"):
        sf.LassoCV(cv=cv, rule="1se").fit(*regression())


def test_r2_of_one_row_is_not_a_number():
    X, y = regression()
    with pytest.warns(UserWarning, match="not defined for one row"):
        assert np.isnan(sf.Ridge().fit(X, y).score(X[:1], y[:1]))


@each_search
@pytest.mark.parametrize("cv", ["loo", 30])
@pytest.mark.parametrize("scoring", ["r2", "explained_variance"])
def test_folds_of_one_row_are_scored_together(search, cv, scoring):
    X, y = regression(30, 3)
    by_score, by_error = (search._with(cv=cv, scoring=each).fit(X, y).cv_curve_ for each in (scoring, None))
    assert -by_score.mean.min() == pytest.approx(1 - by_error.mean.min() / y.var(), abs=0.02)


@each_search
def test_leaving_out_each_row_or_group_with_any_scoring(search):
    (X, y), groups = regression(30, 3), np.arange(30) % 6
    search = search._with(scoring="neg_mean_absolute_error")
    close(search._with(cv="loo").fit(X, y).cv_curve_.mean, search._with(cv=30).fit(X, y).cv_curve_.mean, 1e-7)
    by_name, by_labels = search._with(cv="loo").fit(X, y, groups=groups), search._with(cv=groups).fit(X, y)
    close(by_name.cv_curve_.mean, by_labels.cv_curve_.mean)


@ends_early
def test_points_where_a_scorer_is_undefined_are_passed_over():
    X, y = regression()
    y, alphas = np.exp(y / y.std()), [1e4, 1e3, 100, 0.1]
    with pytest.warns(UserWarning, match="scoring has no value at"):
        search = sf.RidgeCV(alphas, cv=5, scoring="neg_mean_squared_log_error", store_predictions=True).fit(X, y)
    defined = [each for each in search.oof_predictions_.T if each.min() >= 0]
    assert -search.best_score_ <= min(mean_squared_log_error(y, each) for each in defined) + 1e-12
    assert np.isnan(search.cv_curve_.mean[-1])
    with pytest.raises(ValueError, match="no value at any point"):
        sf.RidgeCV(cv=5, scoring="neg_mean_squared_log_error").fit(X, -y)


@pytest.mark.parametrize("cv", [None, 3])
def test_a_scorer_gets_the_frame_and_need_not_take_weights(cv):
    X, y = regression(p=3)
    frame, series = pd.DataFrame(X, columns=list("abc")), pd.Series(y)

    def scoring(model, X, y):
        assert (X.index == y.index).all() and (X["a"] == frame["a"][X.index]).all()
        return r2_score(y, model.predict(X))

    with pytest.warns(UserWarning, match="takes no sample_weight"):
        assert sf.RidgeCV(cv=cv, scoring=scoring).fit(frame, series, weights(60)).best_score_ > 0.9


def test_row_indices_of_any_integer_type():
    X, y = regression()
    splits = list(KFold(3).split(X))
    for dtype in (np.int8, np.int32, np.uint64):
        narrow = [(train.astype(dtype), test.astype(dtype)) for train, test in splits]
        close(sf.LassoCV(cv=narrow).fit(X, y).mse_path_, sf.LassoCV(cv=3).fit(X, y).mse_path_)
