"""What is particular to survival times."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import shrinkfast as sf
from tests.losses.definitions import drawn, risk_sets
from tests.losses.truth import LossTruth
from tests.samples import SEEDS, close, ends_early, polars, regression, weights

each_rule = pytest.mark.parametrize("ties", ["efron", "breslow"])


def data(n=70, seed=0, *, late=False):
    """With ties, times of zero, and strata of which one has no death."""
    X, y = regression(n, 4, seed)
    y, rng = drawn("efron", y, seed), np.random.default_rng(seed)
    y[:, 0] -= 1
    strata = np.array(["b", "a", "c"])[rng.integers(3, size=n)]
    y[strata == "c", 1] = 0
    return X, np.c_[y[:, 0] - rng.choice([1, 3, 8, 99], n), y] if late else y, strata


@each_rule
@pytest.mark.parametrize("late", [False, True])
@settings(max_examples=5)
@given(seed=SEEDS)
def test_ties_weights_strata_and_late_entry(ties, late, seed):
    (X, y, strata), w = data(seed=seed, late=late), weights(70) * (np.arange(70) % 8 > 0)
    fit = sf.CoxRegression(0.01, ties=ties).fit(X, y, w, strata=strata)
    LossTruth(ties, X, y, w, None, strata).check(0.01, 0, fit.coef_, fit.dual_gap_)
    assert fit.intercept_ == 0 and "intercept" not in fit.summary()
    close(fit.predict(X), X @ fit.coef_)


@each_rule
def test_cutting_a_life_into_intervals_changes_nothing(ties):
    X, y, _ = data()
    pieces = np.r_[np.c_[-np.ones(70), y[:, 0] / 2 - 0.25, np.zeros(70)], np.c_[y[:, 0] / 2 - 0.25, y]]
    whole, cut = sf.CoxRegression(0, ties=ties).fit(X, y), sf.CoxRegression(0, ties=ties).fit(np.r_[X, X], pieces)
    close(cut.coef_, whole.coef_)
    close(cut.predict_survival(X, [0, 3, 50]), whole.predict_survival(X, [0, 3, 50]))


@pytest.mark.parametrize("late", [False, True])
def test_risks_that_differ_by_thousands_of_orders(late):
    X, y, _ = data(late=late)
    offset = -300 * y[:, -2] * np.where(np.arange(70) % 5 == 0, -1, 1)
    path = sf.CoxRegression().path(X, y, alphas=[0.03, 0.02, 0.01], offset=offset)
    assert LossTruth("efron", X, y, None, offset).violation(0.01, 0, path.coefs[2]) < 1e-5


@each_rule
@pytest.mark.parametrize("late", [False, True])
def test_survival_curves_are_sums_of_the_hazards(ties, late):
    (X, y, strata), w, offset, times = data(late=late), weights(70), np.cos(np.arange(70)), [-1, 0, 2.5, 9, 1e9]
    X[:, 0] += 2000
    fit = sf.CoxRegression(0.01, ties=ties).fit(X, y, w, offset, strata)
    risks = np.exp((X - X.mean(axis=0)) @ fit.coef_ + offset)
    deaths, counts, shares, _ = risk_sets(y, w, strata, ties == "efron")
    counted = (strata[:, None, None] == strata[deaths]) & (y[deaths, -2] <= np.array(times)[:, None])
    expected = np.exp(-risks[:, None] * (counted @ (shares / (counts @ risks))))
    close(fit.predict_survival(X, times, offset, strata), expected)
    for given_strata, message in [(None, "Pass strata"), (np.full(70, "d"), "unknown labels 'd'")]:
        with pytest.raises(ValueError, match=message):
            fit.predict_survival(X, times, strata=given_strata)


@pytest.mark.parametrize("late", [False, True])
@settings(max_examples=5)
@given(seed=SEEDS)
def test_harrells_c_counts_every_pair(late, seed):
    (X, y, strata), w = data(seed=seed, late=late), weights(70) * (np.arange(70) % 8 > 0)
    X = X.round()
    fit = sf.CoxRegression(0.01).fit(X, y)
    risks, start, stop, died = fit.predict(X), y[:, 0] if late else -np.ones(70), y[:, -2], y[:, -1] > 0
    outlives = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~died)
    pairs = np.outer(w * died, w) * outlives * (start < stop[:, None]) * (strata == strata[:, None])
    expected = np.average((np.sign(risks[:, None] - risks) + 1) / 2, weights=pairs)
    assert fit.score(X, y, w, strata=strata) == pytest.approx(expected, rel=1e-12)


def test_y_as_users_hold_it():
    X, y, _ = data()
    columns = {"days": y[:, 0].astype(int), "died": y[:, 1] > 0}
    structured = np.rec.fromarrays([columns["died"], y[:, 0]], names="status,time")
    expected = sf.CoxRegression(0.01).fit(X, y).coef_
    for held in (pd.DataFrame(columns), polars().DataFrame(columns), structured, y.astype(np.uint8), y.tolist()):
        close(sf.CoxRegression(0.01).fit(X, held).coef_, expected, 0)


@ends_early
def test_a_search_by_concordance_with_strata():
    (X, y, strata), folds = data(120), np.arange(120) % 3
    search = sf.PathCV(sf.CoxRegression(), alphas=[0.02], cv=folds, scoring="concordance").fit(X, y, strata=strata)
    for k, error in enumerate(search.cv_curve_.fold_errors[0]):
        fit = sf.CoxRegression(0.02).fit(X, y, folds != k, strata=strata)
        assert -error == pytest.approx(fit.score(X, y, folds == k, strata=strata))
    expected = sf.CoxRegression(0.02).fit(X, y, strata=strata).predict_survival(X, [4], strata=strata)
    close(search.predict_survival(X, [4], strata=strata), expected, 1e-5)
    alone = sf.PathCV(sf.CoxRegression(), alphas=[0.02], cv="loo", scoring="concordance").fit(X[:30], y[:30])
    assert -1 < alone.cv_curve_.mean[0] < -0.6


def test_counted_folds_share_out_the_deaths():
    X, y, _ = data(60)
    y[:, 1] = np.arange(60) < 6
    search = sf.PathCV(sf.CoxRegression(), cv=3, scoring=lambda model, X, y: y[:, 1].sum(), alphas=2).fit(X, y)
    assert (search.cv_curve_.fold_errors == -2).all()


def test_a_monotone_likelihood_is_reported():
    X, y, _ = data()
    X[:, 3] = (y[:, 1] == 0) & (np.arange(70) % 2 == 0)
    with pytest.warns(sf.ConvergenceWarning, match="partial likelihood is monotone"):
        sf.CoxRegression(0).fit(X, y)


def test_refusals_name_their_cause():
    X, y, strata = data()
    wrong = np.arange(70)[:, None] == 5
    for given_y, message in [
        (np.where(wrong, [1, 2], y), "An event must be 1, or 0 if censored, but y has 2 at row 5"),
        (np.where(wrong, [-1, 1], y), "must be zero or more, but y has -1 at row 5"),
        (np.where(wrong, [np.nan, 1], y), "NaN or a missing value at row 5"),
        (np.where(wrong, [4, 4, 1], np.c_[-np.ones(70), y]), "after its start, but y has 4 at row 5"),
        (y[:, 0], r"columns \(time, event\)"),
        (y * [1, 0], "all censored"),
    ]:
        with pytest.raises(ValueError, match=message):
            sf.CoxRegression().fit(X, given_y)
    with pytest.raises(ValueError, match="only CoxRegression takes them"):
        sf.PathCV().fit(X, y[:, 0], strata=strata)
    with pytest.raises(ValueError, match="deviances of different losses"):
        sf.PathCV(sf.CoxRegression(), grid={"ties": ["efron", "breslow"]}).fit(X, y)
