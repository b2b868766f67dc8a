"""`GLM("binomial")`: fits, paths and their refusals."""

from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import shrinkfast as sf
from shrinkfast._core.model.loss import LogisticLoss
from shrinkfast._paths import row_space
from tests.losses.truth import LogisticTruth
from tests.samples import PUBLISHED, SEEDS, STORAGES, classification, close, one_hot, regression, weights

EXACT = 1e-13


def check_fit(X, y, alpha, sample_weight=None, offset=None, **options):
    model = sf.GLM("binomial", alpha, **options).fit(X, y, sample_weight, offset)
    LogisticTruth(X, y, sample_weight, offset, **options).check(alpha, model.intercept_, model.coef_, model.dual_gap_)
    return model


def separable(n=60, p=5):
    X = np.random.default_rng(0).normal(size=(n, p))
    return X, (X[:, 0] - X[:, 1] > 0.2).astype(int)


@given(
    seed=SEEDS,
    p=st.sampled_from([1, 7, 150]),
    storage=st.sampled_from(list(STORAGES)),
    alpha=st.sampled_from([0.1, 1e-2, 1e-4]),
    l1_ratio=st.sampled_from([1, 0.5, 0]),
    flags=st.tuples(*[st.booleans()] * 6),
)
def test_every_setting_meets_the_optimality_conditions(seed, p, storage, alpha, l1_ratio, flags):
    (X, y), rng = classification(70, p, seed, density=0.7), np.random.default_rng(seed)
    weighted, shifted, factors, bounded, intercept, standardize = flags
    rows = rng.choice([0, 0.5, 1, 4], 70) if weighted else None, rng.normal(size=70) if shifted else None
    options = {"l1_ratio": l1_ratio, "fit_intercept": intercept, "standardize": standardize}
    if factors:
        options["penalty_factor"] = np.r_[0, rng.choice([0.3, 1, 5, np.inf], p - 1)]
    if bounded:
        options["bounds"] = rng.choice([0, -0.2, -np.inf], p), rng.choice([0.1, np.inf], p)
    check_fit(STORAGES[storage](X), y, alpha, *rows, **options)
    tight = sf.GLM("binomial", alpha, tol=EXACT, **options).fit(STORAGES[storage](X), y, *rows)
    assert LogisticTruth(X, y, *rows, **options).violation(alpha, tight.intercept_, tight.coef_) < 1e-6


@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize(
    ("n", "p", "storage"),
    [(900, 12, "C"), (900, 12, "float32 F"), (900, 200, "C"), (900, 200, "F"), (40, 1500, "C"), (300, 500, "csr")],
)
def test_each_point_of_a_path_is_certified(n, p, storage, l1_ratio):
    X, y = classification(n, p, density=0.1 if storage == "csr" else 1)
    path = sf.GLM("binomial", l1_ratio=l1_ratio).path(STORAGES[storage](X), y, alphas=40, eps=3e-3)
    truth = LogisticTruth(X, y, l1_ratio=l1_ratio)
    for alpha, intercept, coef, gap in zip(path.alphas, path.intercepts, path.coefs, path.dual_gaps, strict=True):
        assert gap <= 2.001e-6 * truth.objective(alpha, intercept, coef)
        assert truth.violation(alpha, intercept, coef) < 2e-3 * max(1, alpha) ** 0.5
    truth.check(path.alphas[-1], path.intercepts[-1], path.coefs[-1], path.dual_gaps[-1])
    assert l1_ratio == 0 or (not path.coefs[0].any() and path.coefs[1].any())


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array])
def test_supports_too_large_to_factor(l1_ratio, storage):
    X, y = one_hot(1500, [700, 400, 5], skew=0.5)
    assert np.count_nonzero(check_fit(storage(X), y > 0, 1e-4, l1_ratio=l1_ratio).coef_) > 500


@pytest.mark.parametrize("tol", [1e-1, 1e-2, 1e-4])
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_a_loose_gap_is_still_a_bound(tol, l1_ratio):
    (X, y), model = classification(200, 30, spread=5), sf.GLM("binomial", 1e-3, l1_ratio, tol=tol)
    model.fit(X, y)
    LogisticTruth(X, y, l1_ratio=l1_ratio).check(1e-3, model.intercept_, model.coef_, model.dual_gap_, tol)


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("storage", ["C", "F", "csr"])
def test_raw_units_and_a_unix_time(l1_ratio, storage):
    X, y = classification(300, 6)
    X = X * [2e7, 3e4, 1e-3, 5, 1, 0] + [1.7e12, 6e4, 0.5, 2010, 0, 3]
    check_fit(STORAGES[storage](X), y, 1e-3, l1_ratio=l1_ratio)


@pytest.mark.parametrize("offset", [-800, 40, 1e4])
def test_the_intercept_absorbs_a_common_offset(offset):
    (X, y), model = classification(), sf.GLM("binomial", 0.01, tol=1e-10)
    expected = model.fit(X, y).predict(X)
    close(model.fit(X, y, offset=np.full(80, offset)).predict(X, offset=np.full(80, offset)), expected, 1e-7)


def test_rare_events_far_rows_and_separable_classes():
    X, y = classification(2000, 5)
    check_fit(X, np.arange(2000) == X[:, 0].argmax(), 1e-5)
    check_fit(np.vstack([X, -1e5 * X[y == 1][:1]]), np.append(y, 1), 1e-3)
    check_fit(*separable(), 1e-7)
    check_fit(*separable(20, 300), 1e-6)


@settings(max_examples=10)
@given(seed=SEEDS, standardize=st.booleans())
def test_weights_are_repeats_and_shares_are_trials(seed, standardize):
    (X, y), rng = classification(40, 5, seed), np.random.default_rng(seed)
    model, trials = sf.GLM("binomial", 0.02, 0.5, standardize=standardize, tol=EXACT), rng.integers(1, 6, 40)
    successes = rng.binomial(trials, 0.2 + 0.6 * y)
    counts, labels = np.r_[successes, trials - successes], np.repeat([1, 0], 40)
    expected = model.fit(np.vstack([X, X]).repeat(counts, axis=0), labels.repeat(counts)).coef_
    close(model.fit(np.vstack([X, X]), labels, counts).coef_, expected, 1e-5)
    close(model.fit(X, successes / trials, trials).coef_, expected, 1e-5)


@pytest.mark.parametrize("labels", [("stayed", "left"), (False, True), (7, -1), (1.0, 2.0)])
def test_the_chance_is_of_the_second_class_in_sorted_order(labels):
    (X, y), model = classification(), sf.GLM("binomial", 0.02)
    chances = model.fit(X, y).predict(X)
    close(chances, expit(X @ model.coef_ + model.intercept_))
    for given_labels in (np.array(labels)[y], pd.Series(np.array(labels)[y]).astype("category")):
        close(model.fit(X, given_labels).predict(X), chances if labels[0] < labels[1] else 1 - chances, 1e-6)
        assert model.classes_.tolist() == sorted(labels)


def test_score_and_deviance_ratio_are_the_share_of_deviance_explained():
    (X, y), w, offset = classification(), weights(80), np.linspace(-1, 1, 80)
    truth, model = LogisticTruth(X, y, w, offset), sf.GLM("binomial", 0.01)
    path = model.path(X, y, alphas=[10, 0.01], sample_weight=w, offset=offset)
    null, fitted = (truth.objective(0, *point) for point in zip(path.intercepts, path.coefs, strict=True))
    close(path.deviance_ratio, [0, 1 - fitted / null])
    assert model.fit(X, y, w, offset).score(X, y, w, offset) == pytest.approx(1 - fitted / null, abs=1e-5)
    close(path.predict(X, offset=offset), expit(X @ path.coefs.T + path.intercepts + offset[:, None]))
    assert len(path.plot().lines) >= np.count_nonzero(path.coefs[-1])
    plt.close("all")


@pytest.mark.parametrize(("penalty", "gamma"), [("mcp", 8), ("scad", 10)])
@pytest.mark.parametrize("p", [8, 300])
def test_folded_penalties_end_at_a_stationary_point(penalty, gamma, p):
    X, y = classification(300, p)
    path = sf.GLM("binomial", penalty=penalty, gamma=gamma, standardize=True).path(X, y, alphas=12, eps=0.15)
    truth = LogisticTruth(X, y, standardize=True)
    for alpha, intercept, coef in zip(path.alphas, path.intercepts, path.coefs, strict=True):
        sizes = np.abs(coef) * truth.scales
        slopes = alpha - sizes / gamma if penalty == "mcp" else (gamma * alpha - sizes) / (gamma - 1)
        assert truth.violation(alpha, intercept, coef, slopes.clip(0, alpha) * truth.scales) < 2e-6
    assert (sizes > gamma * alpha).any()


def test_relax_blends_in_the_refit_on_the_support():
    X, y = classification(200)
    lasso = sf.GLM("binomial", 0.06).fit(X, y).coef_
    refit = np.zeros(8)
    refit[lasso != 0] = check_fit(X[:, lasso != 0], y, 0).coef_
    assert not lasso.all()
    close(sf.GLM("binomial", 0.06, relax=0.25).fit(X, y).coef_, 0.75 * lasso + 0.25 * refit, 1e-5)


def test_the_gaussian_family_is_the_elastic_net():
    (X, y), offset = regression(), np.linspace(0, 9, 60)
    close(
        sf.GLM(alpha=0.1, l1_ratio=0.4).fit(X, y, offset=offset).coef_,
        sf.ElasticNet(0.1, l1_ratio=0.4).fit(X, y - offset).coef_,
    )
    close(sf.GLM(alpha=0.1, penalty="mcp").fit(X, y).coef_, sf.MCPRegression(0.1).fit(X, y).coef_)


def test_warm_starts_and_threads_change_nothing():
    X, y = classification(6000, 40)
    expected = sf.GLM("binomial", 1e-3, n_jobs=1).fit(X, y)
    warm = sf.GLM("binomial", 1e-3, warm_start=True, n_jobs=5).fit(X * 1e-4, 1 - y)
    for start in (warm.coef_, 1e4 * expected.coef_, expected.coef_):
        warm.coef_ = start
        close(warm.fit(X, y).coef_, expected.coef_, 1e-4)
    assert warm.n_iter_ < expected.n_iter_


@pytest.mark.parametrize("name", ["saheart", "spam"])
def test_agreement_with_glm_in_r(dataset, name):
    X, y = dataset(name)
    model, expected = sf.GLM("binomial", 0).fit(X, y), PUBLISHED[f"{name}_glm"]
    np.testing.assert_allclose([model.intercept_, *model.coef_], expected["coef"], rtol=1e-6)
    loss = LogisticTruth(X, y).objective(0, model.intercept_, model.coef_)
    assert 2 * len(y) * loss == pytest.approx(expected["deviance"], rel=1e-10)


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"penalty_factor": [0, 0, 1, 1, 1]}, {"alpha": 0.02, "relax": 1}, {"alpha": 0.02, "penalty": "mcp"}],
)
def test_separated_classes_are_reported(options):
    with pytest.warns(sf.ConvergenceWarning, match="classes are separated"):
        assert np.isfinite(sf.GLM("binomial", **options).fit(*separable()).coef_).all()


def test_a_dummy_whose_rows_share_a_class_is_reported():
    X, y = classification(200, 3)
    with pytest.warns(sf.ConvergenceWarning, match="predict some rows with certainty"):
        sf.GLM("binomial", 0).fit(np.column_stack([X, (y == 1) & (y.cumsum() <= 4)]), y)


def test_too_few_steps_are_reported():
    with pytest.warns(sf.ConvergenceWarning, match="duality gap .* Raise max_iter"):
        sf.GLM("binomial", 1e-4, max_iter=1).fit(*classification())


def test_refusals_name_their_cause():
    (X, y), model = classification(), sf.GLM("binomial", 0.01)
    for arguments, message in [
        ((X, 0 * y), "one class"),
        ((X, y, y * 1.0), "one class"),
        ((X, np.arange(80) % 3), "two classes, but this has 0, 1, 2; the third is at row 2"),
        ((X, np.linspace(0, 2, 80)), "Shares must be from 0 to 1, but y has 1.01266 at row 40"),
        ((X, np.where(np.arange(80) == 9, np.nan, y)), "row 9"),
        ((X, ["a", None, *["b"] * 78]), "row 1"),
        ((X, y[:5]), "X has 80 rows but y has 5"),
        ((X, y, None, np.zeros(3)), "offset has 3"),
        ((X, y, None, np.where(np.arange(80) == 4, -np.inf, 0)), "offset contains infinity at row 4"),
        ((np.where(np.arange(80)[:, None] == 6, np.nan, X), y), "X contains NaN .* row 6"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    with pytest.raises(ValueError, match="maybe"):
        model.fit(X, np.array(["no", "yes"])[y]).score(X, np.array(["maybe", "yes"])[y])
    with pytest.raises(ValueError, match="needs the rows: moments serve only"):
        model.fit_moments(sf.Moments.from_data(X, y))


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("kind", ["plain", "weights and offsets", "three events", "far float32 columns"])
def test_a_tall_fit_that_starts_from_some_of_its_rows(kind, l1_ratio):
    (X, y), rows = classification(45_000, 12), (None, None)
    if kind == "weights and offsets":
        rows = np.arange(45_000) % 3, np.sin(np.arange(45_000))
    elif kind == "three events":
        y = np.isin(np.arange(45_000), [5, 700, 9001])
    elif kind == "far float32 columns":
        X = (X + 1000).astype(np.float32)
    model = sf.GLM("binomial", 1e-4, l1_ratio, tol=1e-10).fit(X, y, *rows)
    assert LogisticTruth(X, y, *rows, l1_ratio=l1_ratio).violation(1e-4, model.intercept_, model.coef_) < 1e-7


@pytest.mark.parametrize("storage", ["C", "F", "float32"])
def test_a_tall_path_that_reads_its_columns_in_place(storage):
    (X, y), w = classification(9000, 60), weights(9000)
    path = sf.GLM("binomial").path(STORAGES[storage](X), y, alphas=30, sample_weight=w)
    truth = LogisticTruth(X, y, w)
    assert max(truth.violation(path.alphas[k], path.intercepts[k], path.coefs[k]) for k in range(0, 30, 4)) < 1e-5


def test_ridge_gives_up_iterating_on_smooth_sparse_columns():
    X, y = classification(400, 300)
    check_fit(sp.csr_array(X.cumsum(axis=1).cumsum(axis=1)), y, 1e-3, l1_ratio=0)


def test_a_wide_fit_that_iterates_does_not_lose_its_zeros():
    X, y = one_hot(300, [150] * 40)
    assert np.count_nonzero(check_fit(X, y > 0, 1e-4).coef_) < 300


def test_the_vector_loss_is_right_to_its_last_digits():
    predictors = np.r_[0, np.geomspace(1e-20, 299, 2000), -np.geomspace(1e-20, 299, 2000)]
    for y in (0.0, 1.0):
        signs = 1 - 2 * y
        residuals, curvatures = LogisticLoss(np.full(len(predictors), y), None).derivatives(predictors)
        deviances = LogisticLoss(np.array([y]), None).deviances(predictors[:, None].copy(), np.ones(1))
        np.testing.assert_allclose(residuals, -signs * expit(signs * predictors), rtol=2e-15)
        floor = 1e-3 * abs(residuals)  # of a Hessian's weights
        np.testing.assert_allclose(curvatures, np.maximum(expit(predictors) * expit(-predictors), floor), rtol=3e-15)
        np.testing.assert_allclose(deviances, 2 * np.logaddexp(0, signs * predictors), rtol=2e-15)


@pytest.mark.parametrize("p", [8, 200])
def test_a_path_starts_where_the_first_penalized_column_enters(p):
    (X, y), factors = classification(150, p), np.r_[0, np.inf, np.ones(p - 2)]
    free = sf.GLM("binomial", 0).fit(X[:, :1], y)
    top = np.abs((y - free.predict(X[:, :1])) @ X[:, 2:]).max() / 150
    assert sf.GLM("binomial", penalty_factor=factors).path(X, y, alphas=3).alphas[0] == pytest.approx(top)


@pytest.mark.parametrize("kind", ["plain", "smooth", "low rank", "Unix time", "sparse", "constant"])
@pytest.mark.parametrize("everything", [False, True])
def test_wide_ridge_in_the_space_of_the_rows(kind, everything):
    (X, y), rng, rows, options = classification(40, 400), np.random.default_rng(0), (None, None), {"l1_ratio": 0}
    X = {
        "smooth": X.cumsum(axis=1).cumsum(axis=1),
        "low rank": X[:, :5] @ rng.normal(size=(5, 400)),
        "Unix time": X * np.r_[3e7, np.ones(399)] + np.r_[1.7e9, np.zeros(399)],
        "sparse": sp.csr_array(X * (X > 1.5)),
        "constant": np.ones_like(X),
    }.get(kind, X)
    if everything:
        rows = rng.choice([0, 1, 2.5], 40), rng.normal(size=40)
        options |= {"standardize": True, "penalty_factor": np.r_[2, 0, np.inf, rng.uniform(0.5, 2, 397)]}
    model = check_fit(X, y, 1e-3, *rows, **options)
    path = model.path(X, y, alphas=[1, 1e-3], sample_weight=rows[0], offset=rows[1])
    close(path.predict(X)[:, 1], model.predict(X), 1e-4)
    assert model.n_iter_ < 40


def test_a_failed_step_on_rare_words_leaves_the_intercept_alone():
    X, y = one_hot(300, [500] * 3, skew=1)
    check_fit(X, y > np.quantile(y, 0.9), 2e-5, standardize=True)


def test_wide_ridge_is_decomposed_once_iterating_has_cost_as_much():
    X, y = classification(200, 420)
    with mock.patch.object(row_space, "decompose", wraps=row_space.decompose) as decompose:
        check_fit(X, y, 1.0, l1_ratio=0)
        assert not decompose.called
        check_fit(X.cumsum(axis=1).cumsum(axis=1), y, 1e-3, l1_ratio=0)
        assert decompose.called
