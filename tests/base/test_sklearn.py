"""Our models stand in for scikit-learn's."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn
from sklearn import exceptions, linear_model, neighbors
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import shrinkfast as sf
from tests.samples import ESTIMATORS, LINEAR, MULTI_TASK, REGRESSORS, close, ends_early, make, regression, weights

THEIRS = {
    name: getattr(module, name) for module in (linear_model, neighbors) for name in sf.__all__ if hasattr(module, name)
}
SHARED = [name for name in ESTIMATORS if name in THEIRS]
VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))
needs_latest = pytest.mark.skipif(VERSION < (1, 7), reason="we follow the signatures of scikit-learn 1.7 and later")
needs_routing = pytest.mark.skipif(VERSION < (1, 4), reason="meta-estimators route metadata from scikit-learn 1.4")
# The table in docs/migration.md gives the reasons.
OTHER_DEFAULTS = {"tol", "max_iter", "n_nonzero_coefs", "alphas", "n_alphas", "Gram", "Cs"}
# Defaults of scikit-learn's that mean the same as ours.
SAME_MEANING = [("solver", "lbfgs"), ("solver", "auto"), ("l1_ratios", (0.0,))]


class WithoutWeights(sf.StabilitySelection):
    """The checks ask that a weight act as repeated rows, but copies of a row would fall into both halves."""

    def fit(self, X, y):
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name.endswith("CV") or name == "BestSubset"))
        for name in ESTIMATORS
        if name != "CoxRegression"  # whose y they cannot make
    ],
)
def test_estimator_checks(name):
    model = WithoutWeights(n_resamples=4) if name == "StabilitySelection" else getattr(sf, name)()
    results = estimator_checks.check_estimator(model) or []  # before 1.6 it only raises
    skipped = {"check_array_api_input", "check_classifiers_multilabel_output_format_predict_proba"}  # as for theirs
    skipped |= {"check_classifiers_multilabel_output_format_decision_function"} if "Neighbors" in name else set()
    assert {result["check_name"] for result in results if result["status"] != "passed"} <= skipped
    estimator_checks.check_dataframe_column_names_consistency(name, getattr(sf, name)())


@needs_latest
@pytest.mark.parametrize("name", [*SHARED, "enet_path", "lasso_path", "lars_path"])
def test_signatures(name):
    ours, theirs = (inspect.signature(each).parameters for each in (getattr(sf, name), THEIRS[name]))
    for position, (key, parameter) in enumerate(theirs.items()):
        differs = key in OTHER_DEFAULTS or (key, name[-2:]) == ("eps", "CV")
        differs |= parameter.default in ("warn", "deprecated") or (key, parameter.default) in SAME_MEANING
        assert differs or ours[key].default == parameter.default, key
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            assert list(ours)[position] == key and ours[key].kind is parameter.kind
    if name in SHARED:
        fits = (
            inspect.signature(each.fit).parameters.keys() - {"params"} for each in (getattr(sf, name), THEIRS[name])
        )
        assert next(fits) >= next(fits)
        assert all(f"\n{key} : " in getattr(sf, name).__doc__ for key in ours)


CASES = [(name, {}, ()) for name in SHARED if name in REGRESSORS]
CASES += [(name, {}, shape) for name, *_ in CASES if make(name)._many_targets for shape in [(1,), (3,)]]
CASES += [(name, {}, shape) for name in MULTI_TASK for shape in [(1,), (3,)]]
CASES += [
    ("MultiTaskElasticNetCV", {"l1_ratio": [0.3, 0.9]}, (3,)),
    ("ElasticNetCV", {"l1_ratio": [0.3, 0.9]}, ()),
    ("ElasticNetCV", {"l1_ratio": [0.3, 0.9], "alphas": [0.1, 0.01, 1]}, ()),
    ("RidgeCV", {"store_cv_results": True, "alpha_per_target": True}, (3,)),
    ("RidgeCV", {"store_cv_results": True, "scoring": "r2"}, ()),
    ("LassoLarsIC", {"criterion": "bic"}, ()),
]


@needs_latest
@ends_early
@pytest.mark.parametrize(("name", "options", "shape"), CASES)
def test_fitted_attributes(name, options, shape):
    X, y = regression()
    y = y if not shape else np.column_stack([y, y - X[:, 5], y + 2 * X[:, 6]])[:, : shape[0]]
    options = {"alphas": [10.0, 0.1, 1.0]} | options if name == "RidgeCV" else options
    options = {"radius": 3.5} if name.startswith("Radius") else options
    ours, theirs = make(name, **options), THEIRS[name](**options)
    tight = {"tol": 1e-13, "max_iter": 100_000} if "selection" in theirs.get_params() else {}
    theirs.set_params(**tight, **({"alpha": ours.alpha} if hasattr(ours, "alpha") else {}))
    if name in MULTI_TASK:  # groups are solved to `tol`, and not beyond it
        ours.set_params(tol=1e-12, **({"eps": 1e-3} if name.endswith("CV") else {}))
    close(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), 1e-8)
    assert ours.score(X, y, weights(60)) == pytest.approx(theirs.score(X, y, weights(60)))
    for key in (key for key in vars(theirs) if key.endswith("_") and not key.startswith("_")):
        value, expected = getattr(ours, key), getattr(theirs, key)
        if key in ("n_iter_", "dual_gap_", "eps_", "solver_"):  # these describe the solver
            assert expected is None or np.shape(value) == np.shape(expected), key
        elif isinstance(expected, (str, dict)):
            assert value == expected, key
        elif isinstance(expected, list):
            for pair in zip(value, expected, strict=True):
                close(*pair, 1e-7)
        else:
            close(value, expected, 1e-7)


@pytest.mark.parametrize("name", [name for name in REGRESSORS if "Radius" not in name])  # no radius suits them all
@pytest.mark.parametrize("routing", [False, True])
def test_meta_estimators(name, routing):
    (X, y), model = regression(), make(name)
    expected = clone(model).fit(X, y).predict(X)
    with sklearn.config_context(enable_metadata_routing=routing):
        close(GridSearchCV(model, {"n_jobs": [1, 2]}, cv=2).fit(X, y).predict(X), expected)
        assert cross_validate(make_pipeline(StandardScaler(), model), X, y, cv=2)["test_score"].min() > 0.2
        close(
            TransformedTargetRegressor(model, func=np.negative, inverse_func=np.negative).fit(X, y).predict(X),
            expected,
            1e-7,
        )
        assert StackingRegressor([("ours", model)], final_estimator=sf.Ridge(), cv=2).fit(X, y).score(X, y) > 0.5


@needs_routing
def test_routed_weights_and_groups_arrive():
    (X, y), w, groups = regression(), weights(60), np.arange(60) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            sf.LassoCV(cv=3).set_fit_request(sample_weight="mass", groups=True).set_score_request(sample_weight=False)
        )
        results = cross_validate(
            pickle.loads(pickle.dumps(model)), X, y, cv=2, params={"mass": w, "groups": groups}, return_estimator=True
        )
        with pytest.raises(exceptions.UnsetMetadataPassedError):
            cross_validate(sf.Lasso(), X, y, params={"sample_weight": w})
    train = next(KFold(2).split(X))[0]
    close(results["estimator"][0].coef_, sf.LassoCV(cv=3).fit(X[train], y[train], w[train], groups[train]).coef_)


@pytest.mark.parametrize("name", sorted(set(LINEAR) - {"PathCV", "ElasticNet", "ElasticNetCV", "GLM"}))
def test_select_from_model_keeps_the_nonzeros_of_sparse_models(name):
    selector = SelectFromModel(make(name)).fit(*regression())
    sizes = np.abs(selector.estimator_.coef_)
    dense = name in ("BestSubset", "Lars", "Ridge", "RidgeCV", "LinearRegression", "PCR")
    assert (selector.get_support() == (sizes >= (sizes.mean() if dense else 1e-5))).all()


def test_their_exceptions_catch_ours():
    with pytest.raises(exceptions.NotFittedError) as caught:
        sf.Ridge().predict([[1]])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), sf.NotFittedError)
    with pytest.warns(exceptions.ConvergenceWarning):
        sf.Lasso(1e-4, max_iter=1).fit(*regression(20, 200))


def test_a_subclass_may_write_its_own_constructor():
    class Gentle(sf.Lasso):
        def __init__(self, strength=0.1):
            super().__init__(alpha=strength / 2)
            self.strength = strength

    X, y = regression()
    close(clone(Gentle(0.2)).fit(X, y).coef_, sf.Lasso(0.1).fit(X, y).coef_)


@needs_routing
@pytest.mark.parametrize("name", ["LassoCV", "RidgeCV", "LassoLarsCV", "KNeighborsRegressorCV"])
@pytest.mark.parametrize("cv", [3, GroupKFold(3)], ids=repr)
def test_routed_groups_reach_only_a_search_whose_splitter_asks(name, cv):
    (X, y), groups = regression(), np.arange(60) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            make(name, cv=cv), X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True
        )
    train = next(GroupKFold(2).split(X, y, groups))[0]
    expected = make(name, cv=cv).fit(X[train], y[train], groups=None if cv == 3 else groups[train])
    close(results["estimator"][0].cv_curve_.mean, expected.cv_curve_.mean)


def test_a_refit_keeps_what_a_subclass_has_stored():
    class Shifted(sf.Ridge):
        def fit(self, X, y):
            self.shift_ = y.mean()
            return super().fit(X, y - self.shift_)

    X, y = regression()
    assert Shifted().fit(X, y).fit(X, 2 * y).shift_ == 2 * y.mean()


def test_coefficients_set_by_hand_predict():
    model = sf.Lasso()
    model.coef_, model.intercept_ = [1, 2], 3
    assert pickle.loads(pickle.dumps(model)).predict([[1, 1]]).tolist() == [6] and "x1" in model.summary()
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.predict([[1, 1, 1]])


@pytest.mark.parametrize("name", LINEAR)
def test_numpy_scalars_go_in_and_come_out(name):
    X, y = regression()
    model = make(name)
    kinds = {bool: np.bool_, int: np.int32, float: np.float32, str: np.str_}
    given = {key: kinds[type(value)](value) for key, value in model.get_params().items() if type(value) in kinds}
    fitted = clone(model).set_params(**given).fit(X, y)
    close(fitted.coef_, model.fit(X, y).coef_, 1e-6)
    assert is_regressor(model) and type(fitted.intercept_) is type(getattr(fitted, "alpha_", y[0])) is np.float64
