"""Agreement with tightly converged glmnet. `fixtures/glmnet/make.R` made the numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import shrinkfast as sf
from tests.losses import definitions
from tests.samples import close

RESULTS = json.loads((Path(__file__).parents[1] / "fixtures" / "glmnet" / "results.json").read_text())


def read(case):
    data, arguments = RESULTS["data"][case["data"]], case["arguments"]
    X = np.array(data["X"], dtype=float)
    factors = np.array(arguments.get("penalty.factor", np.ones(X.shape[1])), dtype=float)
    settings = {
        "standardize": arguments["standardize"],
        "fit_intercept": arguments.get("intercept"),
        "penalty_factor": factors / np.where(np.isinf(factors), 1, factors).mean(),
        "bounds": (arguments.get("lower.limits"), arguments.get("upper.limits")),
    }
    return sp.csc_array(X) if data["sparse"] else X, np.array(data["y"]), arguments.get("weights"), settings


@pytest.mark.parametrize("name", RESULTS["paths"])
def test_coefficients(name):
    case = RESULTS["paths"][name]
    X, y, weights, settings = read(case)
    for lam, intercept, coef in zip(case["arguments"]["lambda"], case["a0"], case["beta"], strict=True):
        penalty = sf.from_glmnet(lam, case["arguments"]["alpha"], y, sample_weight=weights)
        model = sf.ElasticNet(**penalty, **settings).fit(X, y, weights)
        close([model.intercept_, *model.coef_], [intercept, *coef], 1e-8)


@pytest.mark.parametrize("name", RESULTS["cv"])
def test_cross_validation(name):
    case = RESULTS["cv"][name]
    X, y, weights, settings = read(case)
    model = sf.LassoCV(alphas=case["arguments"]["lambda"], cv=case["arguments"]["foldid"], rule="1se", **settings)
    model.fit(X, y, weights)
    close(model.cv_curve_.mean, case["cvm"], 1e-8)
    close(model.cv_curve_.se, case["cvsd"], 1e-8)
    assert (model.alpha_min_, model.alpha_1se_, model.alpha_) == (case["lambda.min"], *[case["lambda.1se"]] * 2)


@pytest.mark.parametrize("name", RESULTS["binomial_paths"])
def test_logistic_coefficients(name):
    case = RESULTS["binomial_paths"][name]
    (X, y, weights, settings), arguments = read(case), case["arguments"]
    model = sf.GLM("binomial", l1_ratio=arguments["alpha"], **settings)
    rows = {"alphas": arguments["lambda"], "sample_weight": weights, "offset": arguments.get("offset")}
    for tol, tolerance in [(1e-6, 1e-3), (1e-14, 1e-6)]:
        path = model.set_params(tol=tol).path(X, y, **rows)
        close(np.c_[path.intercepts, path.coefs], np.c_[case["a0"], case["beta"]], tolerance)


@pytest.mark.parametrize("name", RESULTS["binomial_cv"])
def test_logistic_cross_validation(name):
    case = RESULTS["binomial_cv"][name]
    (X, y, weights, settings), arguments = read(case), case["arguments"]
    model = sf.PathCV(sf.GLM("binomial", **settings), alphas=arguments["lambda"], cv=arguments["foldid"])
    for tol, tolerance in [(1e-6, 1e-3), (1e-14, 1e-6)]:
        model.set_params(model__tol=tol).fit(X, y, weights)
        close(model.cv_curve_.mean, case["cvm"], tolerance)
        close(model.cv_curve_.se, case["cvsd"], tolerance)
        assert (model.alpha_min_, model.alpha_1se_) == (case["lambda.min"], case["lambda.1se"])


def other_model(arguments, settings):
    family = arguments.get("cox.ties", arguments["family"])
    return definitions.model(family, l1_ratio=arguments["alpha"], **settings)


@pytest.mark.parametrize("name", RESULTS["other_paths"])
def test_the_coefficients_of_other_families(name):
    case = RESULTS["other_paths"][name]
    (X, y, weights, settings), arguments = read(case), case["arguments"]
    rows = {"sample_weight": weights} | {key: arguments[key] for key in ("offset", "strata") if key in arguments}
    for tol, tolerance in [(1e-6, 1e-3), (1e-14, 1e-5)]:
        path = other_model(arguments, settings | {"tol": tol}).path(X, y, alphas=arguments["lambda"], **rows)
        close(path.coefs.reshape(len(path), -1), case["beta"], tolerance)
        close(path.intercepts, case["a0"], tolerance)


@pytest.mark.parametrize("name", RESULTS["other_cv"])
def test_the_cross_validation_of_other_families(name):
    case = RESULTS["other_cv"][name]
    (X, y, weights, settings), arguments = read(case), case["arguments"]
    search = sf.PathCV(other_model(arguments, settings), alphas=arguments["lambda"], cv=arguments["foldid"])
    for tol, tolerance in [(1e-6, 1e-3), (1e-14, 1e-5)]:
        search.set_params(model__tol=tol).fit(X, y, weights)
        close(search.cv_curve_.mean, case["cvm"], tolerance)
        close(search.cv_curve_.se, case["cvsd"], tolerance)
        assert (search.alpha_min_, search.alpha_1se_) == (case["lambda.min"], case["lambda.1se"])
