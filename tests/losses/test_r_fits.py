"""Unpenalized fits to raw public data equal R's, at the default tolerance."""

import json

import numpy as np
import pytest

import shrinkfast as sf
from tests.samples import DATA, close

R = json.loads((DATA / "r_fits.json").read_text())


def agrees(model, expected, tolerance=1e-6):
    close([model.intercept_, *model.coef_], expected["coef"], tolerance)


def test_claim_counts_sizes_and_totals(dataset):
    X, counts, exposure, cost = dataset("datacar", "exposure", "cost")
    exposure, cost, claimed = exposure.astype(float), cost.astype(float), counts > 0
    frequency = sf.GLM("poisson", 0).fit(X, counts, offset=np.log(exposure))
    agrees(frequency, R["datacar"]["poisson_offset"])
    agrees(sf.PoissonRegressor(0).fit(X, counts / exposure, exposure), R["datacar"]["poisson_offset"])
    agrees(sf.GLM(sf.Tweedie(1.5), 0).fit(X, cost / exposure, exposure), R["datacar"]["tweedie_1_5"])
    severity = sf.GLM("gamma", 0).fit(X[claimed], cost[claimed] / counts[claimed], counts[claimed])
    agrees(severity, R["datacar"]["gamma_severity"])


def test_gamma(dataset):
    agrees(sf.GammaRegressor(0).fit(*dataset("autoclaims")), R["autoclaims"]["gamma"])


def test_multinomial(dataset):
    X, y, train = dataset("vowel", "train")
    train, expected = train.astype(bool), R["vowel"]["multinom"]
    model = sf.LogisticRegression(C=np.inf).fit(X[train], y[train])
    own = model.predict_log_proba(X[train])[np.arange(train.sum()), y[train].astype(int)]
    assert -2 * own.sum() == pytest.approx(expected["deviance"], rel=1e-9)
    close([1 - model.score(X[rows], y[rows]) for rows in (train, ~train)], expected["train_and_test_error"])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox(dataset, ties):
    model = sf.CoxRegression(0, ties=ties)
    X, y, strata = dataset("veteran", "strata")
    close(model.fit(X, y).coef_, R["veteran"][ties]["coef"], 1e-7)
    close(model.fit(X, y, 1 + np.arange(len(y)) % 3).coef_, R["veteran"][f"weighted_{ties}"]["coef"], 1e-7)
    close(model.fit(X[:, [0, 4, 5, 6, 7]], y, strata=strata).coef_, R["veteran"][f"stratified_{ties}"]["coef"], 1e-7)
    X, y = dataset("flchain")
    close(model.fit(X, y).coef_, R["flchain"][ties]["coef"], 1e-7)
    close(model.fit(X, np.c_[y[:, 0] // 365, y[:, 1]]).coef_, R["flchain"][f"whole_years_{ties}"]["coef"], 1e-7)
    close(model.fit(*dataset("stanford_heart")).coef_, R["stanford_heart"][ties]["coef"], 1e-7)


@pytest.mark.parametrize("name", ["engel", "stackloss"])
def test_quantiles(dataset, name):
    X, y = dataset(name)
    for key in (key for key in R[name] if key.startswith("rq_")):
        agrees(sf.QuantileRegressor(0, quantile=int(key[3:]) / 100).fit(X, y), R[name][key], 1e-11)


def test_huber(dataset):
    expected = R["stackloss"]["rlm_huber"]
    agrees(sf.GLM(sf.Huber(expected["delta"]), 0).fit(*dataset("stackloss")), expected)
