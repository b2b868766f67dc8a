"""Where each public name and each stored class is defined, so that it is imported only when it is needed."""

_PUBLIC = {
    "_base.errors": ("ConvergenceWarning", "NotFittedError"),
    "_base.files": ("load", "save"),
    "_linear.formulas": ("from_glmnet", "from_textbook", "hard_threshold", "soft_threshold"),
    "_linear.functions": ("enet_path", "lars_path", "lasso_path"),
    "_families.robust": ("Huber", "Quantile"),
    "_families.tweedie": ("Tweedie",),
    "_linear.cox": ("CoxRegression",),
    "_linear.glm": ("GLM",),
    "_linear.glm_fronts": ("GammaRegressor", "PoissonRegressor", "QuantileRegressor", "TweedieRegressor"),
    "_linear.ridge_classifier": ("RidgeClassifier",),
    "_selection.ridge_classifier_cv": ("RidgeClassifierCV",),
    "_linear.logistic": ("LogisticRegression",),
    "_selection.logistic_cv": ("LogisticRegressionCV",),
    "_linear.lars": ("Lars", "LassoLars", "LassoLarsIC"),
    "_linear.lasso": ("ElasticNet", "Lasso"),
    "_linear.least_squares": ("LinearRegression", "PCR"),
    "_data.moments": ("Moments",),
    "_linear.nonconvex": ("Bridge", "MCPRegression", "SCADRegression"),
    "_linear.ridge": ("Ridge",),
    "_linear.ridge_spectrum": ("RidgeSpectrum",),
    "_paths.solution_path": ("SolutionPath",),
    "_composite.two_stage": ("AdaptiveLasso", "NonNegativeGarrote", "RelaxedLasso"),
    "_neighbors.regressor": ("KNeighborsRegressor",),
    "_neighbors.tree": ("KDTree",),
    "_neighbors.tuning": ("KNeighborsRegressorCV",),
    "_selection.curve": ("CVCurve",),
    "_selection.lars_cv": ("LassoLarsCV",),
    "_selection.path_cv": ("ElasticNetCV", "LassoCV", "PathCV"),
    "_selection.ridge_cv": ("RidgeCV",),
}
_STORED_INSIDE_OTHERS = {
    "_base.categories": ("Encoding",),
    "_base.estimator": ("MetadataRequests",),
    "_base.splitters": ("SavedSplitter",),
    "_base.storage": ("Labelled",),
    "_families.baseline": ("BaselineHazard",),
    "_paths.degrees": ("Degrees",),
    "_paths.lars_path": ("LarsPath",),
    "_paths.ridge_path": ("ComponentPath", "RidgePath"),
    "_spectral.standard_errors": ("DeferredErrors",),
    "_spectral.stored_gram": ("StoredGram",),
    "_neighbors.index": ("NeighborIndex",),
}

PUBLIC_NAMES = [name for names in _PUBLIC.values() for name in names]
MODULE_OF = {name: module for module, names in [*_PUBLIC.items(), *_STORED_INSIDE_OTHERS.items()] for name in names}
