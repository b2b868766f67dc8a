import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import shrinkfast as sf
from shrinkfast._selection import held_out
from tests.samples import close, ends_early, regression, weights


def refit_predictions(model, search, X, y, w, train, test):
    """(test rows, points), by a separate call on only the training rows."""
    grid = getattr(search.path_, "n_components", search.alphas_)
    return model.path(X[train], y[train], alphas=grid, sample_weight=w[train]).predict(X[test])


def check_curve(model, search, X, y, w, splits):
    errors = np.transpose(
        [
            np.average((y[test, None] - refit_predictions(model, search, X, y, w, train, test)) ** 2, 0, w[test])
            for train, test in splits
        ]
    )
    sums = np.array([w[test].sum() for _, test in splits])
    mean = errors @ sums / sums.sum()
    close(search.mse_path_, errors, 1e-7)
    close(search.cv_curve_.mean, mean, 1e-7)
    times = sum(np.isin(np.arange(len(y)), test) for _, test in splits)
    folds = len(splits) * (w @ times) / (w @ times**2)  # fewer, where they share rows
    close(search.cv_curve_.se, np.sqrt((errors - mean[:, None]) ** 2 @ sums / sums.sum() / (folds - 1)), 1e-7)


MODELS = ["Lasso", "ElasticNet", "LassoLars", "Ridge", "Bridge", "MCPRegression", "SCADRegression", "RelaxedLasso"]


@ends_early
@pytest.mark.parametrize("name", [*MODELS, "NonNegativeGarrote", "AdaptiveLasso", "PCR"])
@pytest.mark.parametrize(
    ("p", "store"), [(7, np.asarray), (7, sp.csr_array), (90, np.asfortranarray), (90, sp.csc_array)]
)
def test_the_curve_equals_refits_that_never_see_the_test_rows(name, p, store):
    (X, y), w = regression(43, p, density=0.7), weights(43)
    X[:, 6] = np.arange(43) == 3  # constant in one training fold
    model = getattr(sf, name)(standardize=True)
    search = sf.PathCV(model, cv=4, alphas=[1, 3, 5] if name == "PCR" else 9, eps=0.01).fit(store(X), y, w)
    check_curve(model, search, X, y, w, list(KFold(4).split(X)))
    close(search.coef_, search.path_.coefs[search.cv_curve_.index_min])


@ends_early
@pytest.mark.parametrize("p", [6, 80])
@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0),
        TimeSeriesSplit(3),
        KFold(3, shuffle=True, random_state=0),
        [(np.arange(40) // 2, np.arange(15, 40)), (np.arange(10, 40), np.array([0, 0, 5]))],
    ],
    ids=["left out", "forward", "shuffled", "repeats and overlap"],
)
def test_splitters_and_index_pairs(cv, p):
    (X, y), w = regression(40, p), weights(40)
    splits = cv if isinstance(cv, list) else list(cv.split(X))
    check_curve(sf.Lasso(), sf.LassoCV(cv=cv, alphas=6).fit(X, y, w), X, y, w, splits)
    check_curve(sf.Lasso(), sf.LassoCV(cv=iter(splits), alphas=6).fit(X, y, w), X, y, w, splits)


def test_labels_and_shuffling():
    (X, y), w = regression(40), np.ones(40)
    labels = np.array(list("bacb") * 10)
    splits = [(np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in "abc"]
    check_curve(sf.Lasso(), sf.LassoCV(cv=labels, alphas=5).fit(X, y), X, y, w, splits)
    shuffled = sf.LassoCV(cv=3, shuffle=True, random_state=4, alphas=5).fit(X, y)
    check_curve(sf.Lasso(), shuffled, X, y, w, list(KFold(3, shuffle=True, random_state=4).split(X)))


def test_fold_grams_too_large_to_keep_and_an_outlying_fold(monkeypatch):
    monkeypatch.setattr(held_out, "_SMALL_GRAMS", 0)
    (X, y), w = regression(60, 20), weights(60)
    X[5, 2] = 1e9
    check_curve(sf.Lasso(), sf.LassoCV(alphas=[1, 0.1, 0.01]).fit(X, y, w), X, y, w, list(KFold(5).split(X)))


def test_a_noiseless_error_is_not_lost_to_cancellation():
    X, y = regression(200, 5, noise=0)
    search = sf.LassoCV(alphas=[1e-9], cv=2).fit(X, y)
    errors = [np.mean((sf.Lasso(1e-9).fit(X[a], y[a]).predict(X[b]) - y[b]) ** 2) for a, b in KFold(2).split(X)]
    close(search.mse_path_[0], errors, 1e-4)


def test_groups_stay_together():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(12), 5))
    X, y = np.eye(12)[groups], rng.normal(size=12)[groups]  # predictable only from the row's own group
    assert sf.LassoCV(cv=4).fit(X, y).cv_curve_.mean.min() < 0.2 * y.var()
    assert sf.LassoCV(cv=4).fit(X, y, groups=groups).cv_curve_.mean.min() > y.var()
    with pytest.raises(ValueError, match="on both sides of fold"):
        sf.LassoCV(cv=np.arange(60) % 3).fit(X, y, groups=groups)


def test_the_rules_and_ties():
    X, y = regression(noise=2)
    search = sf.LassoCV(rule="1se").fit(X, y)
    mean, best = search.cv_curve_.mean, search.cv_curve_.mean.argmin()
    assert search.alpha_min_ == search.alphas_[best]
    assert search.alpha_ == search.alphas_[mean <= mean[best] + search.cv_curve_.se[best]].max() > search.alpha_min_
    close(search.coef_, sf.Lasso(search.alpha_).fit(X, y).coef_)
    assert sf.LassoCV(alphas=[100, 300, 200]).fit(X, y).alpha_ == 300
    components = sf.PathCV(sf.PCR(), rule="1se").fit(X, y)
    assert components.n_components_ <= components.cv_curve_.values[components.cv_curve_.mean.argmin()]
    close(components.coef_, sf.PCR(components.n_components_).fit(X, y).coef_)


@ends_early
def test_more_axes():
    X, y = regression(40, 30)
    ratios = [0.1, 0.6, 1.0]
    singles = [sf.ElasticNetCV(l1_ratio=ratio, alphas=8).fit(X, y) for ratio in ratios]
    best = min(singles, key=lambda single: single.cv_curve_.mean.min())
    for search in (
        sf.ElasticNetCV(l1_ratio=ratios, alphas=8),
        sf.PathCV(sf.ElasticNet(), grid={"l1_ratio": ratios}, alphas=8),
    ):
        assert search.fit(X, y).best_params_ == {"l1_ratio": best.l1_ratio_, "alpha": best.alpha_}
        close(search.mse_path_, [single.mse_path_ for single in singles])


def test_out_of_fold_predictions_and_scoring():
    (X, y), w = regression(40), weights(40)
    splits = list(KFold(4).split(X))
    search = sf.PathCV(cv=4, alphas=5, store_predictions=True, scoring="neg_mean_absolute_error").fit(X, y, w)
    expected = np.vstack([refit_predictions(sf.Lasso(), search, X, y, w, *split) for split in splits])
    close(search.oof_predictions_, expected)
    close(search.cv_curve_.mean, np.average(np.abs(expected - y[:, None]), 0, w))
    by_name = sf.PathCV(cv=4, alphas=5, scoring="neg_median_absolute_error").fit(X, y)
    by_hand = sf.PathCV(cv=4, alphas=5, scoring=lambda model, X, y: -np.median(np.abs(model.predict(X) - y))).fit(X, y)
    close(by_name.cv_curve_.mean, by_hand.cv_curve_.mean)
    assert np.isnan(sf.LassoCV(cv=splits[:1], store_predictions=True).fit(X, y).oof_predictions_[10:]).all()


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "cv must be an integer >= 2"),
        (61, "more than n_samples=60"),
        ("ten", "not understood"),
        ([], "no folds"),
        (np.zeros(60), "at least two folds"),
        (np.arange(59), "one label for each of the 60 rows"),
        ([([0, 1], [60])], "row indices below 60"),
        ([([], [1])], "training set of fold 0 in cv is empty"),
    ],
)
def test_bad_folds(cv, message):
    with pytest.raises(ValueError, match=message):
        sf.LassoCV(cv=cv).fit(*regression())
