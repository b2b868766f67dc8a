"""`RidgeClassifierCV`: the search of `RidgeCV`, scored on the labels."""

from typing import Any, Self, cast

from .._base.parameters import FLAG, estimator, parameter
from .._base.regressor import Regressor
from .._base.types import Array, Data, Fitted, Floats, Indices
from .._data.folds import make_folds
from .._data.problem import Problem
from .._linear.ridge_classifier import RidgeClassifier, RidgeOnSigns
from .._paths.solution_path import SolutionPath
from .chosen import ChosenClassifier
from .curve import CVCurve, SelectionRule
from .ridge_cv import RidgeCV, RidgeGrid
from .scoring import Scored, Scorer


class _Decided(RidgeClassifier):
    """Stands before a scorer for a regressor whose predictions are decision values."""

    _regressor: Regressor

    def decision_function(self, X: Data, offset: Data = None) -> Floats:
        scores = self._regressor.predict(X)
        return scores.ravel() if scores.shape[1:] == (1,) else scores


class _LabelScorer(Scorer):
    def __init__(self, scoring: Any, given: tuple[Data, Data], problem: Problem, codes: Indices | None) -> None:
        assert problem.classes is not None
        X, signs = problem.rows("scoring")
        self._labels: Array = (signs > 0).astype(int) if codes is None else problem.classes[codes]
        self._fitted = {
            "classes_": problem.classes,
            "n_features_in_": problem.n_columns,
            "_many_labels_": codes is None,
        }
        super().__init__(_accuracy if scoring == "accuracy" else scoring, given, X, signs, problem.weights)

    def _error(self, model: Regressor, X: Data, y: Data, rows: Indices) -> float:
        decided = _Decided()._commit(self._fitted)
        decided._regressor = model
        return super()._error(cast(Regressor, decided), X, self._labels[rows], rows)


def _accuracy(model: RidgeClassifier, X: Data, y: Data, sample_weight: Data = None) -> float:
    return model.score(X, y, sample_weight)


class _LabelSearch(RidgeCV):
    def _chosen(self, path: SolutionPath, curves: list[CVCurve], score_scale: float) -> Fitted:
        """Accuracies often tie, and scikit-learn then takes the alpha that was given first."""
        if self.alphas is not None:
            (curve,) = curves
            curve.index_min = curve._first_within(self._given_order(), curve.mean[curve.index_min])
        return super()._chosen(path, curves, score_scale)


@estimator
class RidgeClassifierCV(RidgeGrid, Scored, SelectionRule, ChosenClassifier, RidgeOnSigns):
    """`RidgeClassifier`, with alpha chosen as by `RidgeCV`.

    Without `scoring`, leave-one-out and GCV minimize the squared error of the targets, and folds maximize the
    accuracy. A count of folds is stratified. Of `alphas` that tie, the first is taken.

    Fitted: `classes_`, `best_score_`, `coef_`, `intercept_`, `alpha_`, `dual_gap_` and `n_iter_` of the choice;
    `alpha_min_`, `alpha_1se_`, `alphas_`, `mse_path_`, `cv_curve_` and `best_params_` of the search; and `path_` on all
    rows.

    >>> model = sf.RidgeClassifierCV().fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    shuffle: bool = parameter("Shuffle the rows, or the groups, before cutting a count of folds.", FLAG, default=False)
    random_state: Any = parameter("The seed or generator for `shuffle`.", default=None)

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Cross-validates, and keeps the chosen fit on all rows. Rows of one of `groups` share a fold."""
        self._check_parameters()
        search = _LabelSearch(**self._shared_with(RidgeCV))
        model = search._checked_model()
        problem, codes = self._read(model, X, y, sample_weight)
        if not search._without_folds:
            labels = problem.rows("Cross-validation")[1] if codes is None else codes
            settings: dict[str, Any] = {"shuffle": self.shuffle, "random_state": self.random_state}
            folds = make_folds(self.cv, problem.X, labels, groups, classes=codes, **settings)
            search.cv, groups = [(folds.train(k), test) for k, test in enumerate(folds.tests)], None
            search.scoring = self.scoring or "accuracy"
        scorer = None
        if search.scoring is not None:
            scorer = _LabelScorer(search.scoring, (X, y), problem, codes)
            scorer.make_model = model._stand_in
        fitted = search._search_rows(model, problem, groups, scorer)
        return self._commit_fit(problem, fitted | {"_many_labels_": codes is None})
