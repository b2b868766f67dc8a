from ._base.errors import ConvergenceWarning, NotFittedError
from ._base.example_data import diabetes_data
from ._base.files import load, save
from ._composite.debiased import DebiasedLasso
from ._composite.stability import StabilitySelection
from ._composite.two_stage import AdaptiveLasso, NonNegativeGarrote, RelaxedLasso
from ._data.moments import Moments
from ._families.robust import Huber, Quantile
from ._families.tweedie import Tweedie
from ._linear.best_subset import BestSubset
from ._linear.cox import CoxRegression
from ._linear.formulas import from_glmnet, from_textbook, hard_threshold, soft_threshold
from ._linear.functions import enet_path, lars_path, lasso_path
from ._linear.glm import GLM
from ._linear.glm_fronts import GammaRegressor, PoissonRegressor, QuantileRegressor, TweedieRegressor
from ._linear.group_lasso import GroupLasso
from ._linear.lars import Lars, LassoLars
from ._linear.lasso import ElasticNet, Lasso
from ._linear.least_squares import PCR, LinearRegression
from ._linear.logistic import LogisticRegression
from ._linear.multi_task import MultiTaskElasticNet, MultiTaskLasso
from ._linear.nonconvex import Bridge, MCPRegression, SCADRegression
from ._linear.ridge import Ridge
from ._linear.ridge_classifier import RidgeClassifier
from ._linear.ridge_spectrum import RidgeSpectrum
from ._neighbors.nearest import KNeighborsClassifier, KNeighborsRegressor
from ._neighbors.radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from ._neighbors.tree import KDTree
from ._neighbors.tuning import KNeighborsClassifierCV, KNeighborsRegressorCV
from ._neighbors.unsupervised import KNeighborsTransformer, NearestNeighbors
from ._paths.solution_path import SolutionPath
from ._selection.criteria import LassoLarsIC
from ._selection.curve import CVCurve
from ._selection.lars_cv import LassoLarsCV
from ._selection.logistic_cv import LogisticRegressionCV
from ._selection.multi_task_cv import MultiTaskElasticNetCV, MultiTaskLassoCV
from ._selection.path_cv import ElasticNetCV, LassoCV, PathCV
from ._selection.ridge_classifier_cv import RidgeClassifierCV
from ._selection.ridge_cv import RidgeCV

__version__: str
__all__ = [
    "GLM",
    "PCR",
    "AdaptiveLasso",
    "BestSubset",
    "Bridge",
    "CVCurve",
    "ConvergenceWarning",
    "CoxRegression",
    "DebiasedLasso",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "GroupLasso",
    "Huber",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "Lars",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LassoLarsCV",
    "LassoLarsIC",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MCPRegression",
    "Moments",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "NearestNeighbors",
    "NonNegativeGarrote",
    "NotFittedError",
    "PathCV",
    "PoissonRegressor",
    "Quantile",
    "QuantileRegressor",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RelaxedLasso",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "RidgeSpectrum",
    "SCADRegression",
    "SolutionPath",
    "StabilitySelection",
    "Tweedie",
    "TweedieRegressor",
    "diabetes_data",
    "enet_path",
    "from_glmnet",
    "from_textbook",
    "get_include",
    "hard_threshold",
    "lars_path",
    "lasso_path",
    "load",
    "save",
    "soft_threshold",
]

def get_include() -> str: ...
