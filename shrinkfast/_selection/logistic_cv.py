"""`LogisticRegressionCV`: scikit-learn's names and shapes around the search that every model uses."""

import copy
from typing import Any, Self

import numpy as np

from .._base.classes import as_labels, encode
from .._base.inputs import as_weights
from .._base.parameters import FLAG, NONE, each, estimator, integer, number, parameter
from .._base.types import Array, Data, Fitted, Floats
from .._data.folds import CV_DOC
from .._data.problem import Problem
from .._families.base import Observed
from .._linear.logistic import C_VALUE, PENALTY, PENALTY_DOC, UNSET, LogisticModel
from .._linear.model import LinearModel
from .chosen import ChosenClassifier
from .curve import SelectionRule
from .held_out import HeldOut
from .measures import CLASS_SCORES
from .open_grid import COARSE, FINE, Spacing
from .path_cv import PathCV
from .scores import Scores
from .scoring import Scored

_COUNTED_RANGE = 1e-4, 1e4  # of a count of alphas or Cs, as in scikit-learn


def _values(given: Any, counted_range: tuple[float, ...]) -> Floats:
    if isinstance(given, (int, np.integer)):
        return np.geomspace(counted_range[0], counted_range[1], given)
    return np.array(given, float)


def _inverse(values: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.divide(1, values)


class _Search(PathCV):
    """Also reports each fold's fits and scores, as (folds, alphas, L1 shares, ...)."""

    def _scores_labels(self, y: Array) -> bool:
        return True

    def _spacing(self) -> Spacing:
        """Without an L1 term the error changes slowly with C."""
        return FINE if any(self._axes()["l1_ratio"]) else COARSE

    def _search(self, model: LinearModel, held_out: HeldOut) -> Fitted:
        held_out.keeps_fits = True
        return super()._search(model, held_out)

    def _choose(self, held_out: HeldOut, settings: list[dict[str, Any]], scores: list[Scores]) -> Fitted:
        fits = np.stack([np.asarray(score.fold_fits) for score in scores], axis=2).swapaxes(0, 1)
        errors = np.stack([score.errors for score in scores], axis=2).swapaxes(0, 1)
        # Without `scoring` the score is the negative log loss, which is half the deviance.
        by_fold = {"fold_fits": fits, "fold_scores": -errors / (2 if self.scoring is None else 1)}
        return super()._choose(held_out, settings, scores) | by_fold


@estimator
class LogisticRegressionCV(Scored, SelectionRule, ChosenClassifier, LogisticModel):
    """`LogisticRegression`, with alpha and the L1 share chosen by cross-validation.

    Fitted: `classes_`, `coef_`, `intercept_`, `alpha_`, `C_`, `l1_ratio_`, `alphas_`, `Cs_`, `l1_ratios_`, `scores_`,
    `coefs_paths_`, `n_iter_` and `solver_` in scikit-learn's shapes; and `dual_gap_`, `cv_curve_` and `path_`.

    >>> model = sf.LogisticRegressionCV().fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    alphas: Any = parameter(
        "The values of alpha to try, or how many from 1e4 to 1e-4. With None the search finds its own range, whatever "
        "the units of X.",
        NONE | integer(1) | each(number(0)),
        default=None,
    )
    Cs: Any = parameter(
        "Another way to set `alphas`, as 1 / C.", NONE | UNSET | integer(1) | each(C_VALUE), default=None
    )
    l1_ratios: Any = parameter("The L1 shares to try. None is 0.", NONE | UNSET | each(number(0, 1)), default=None)
    penalty: str | None = parameter(PENALTY_DOC, PENALTY, default="deprecated")
    cv: Any = parameter(CV_DOC, default=None)
    shuffle: bool = parameter("Shuffle the rows, or the groups, before cutting a count of folds.", FLAG, default=False)
    random_state: Any = parameter("The seed or generator for `shuffle`.", default=None)
    refit: bool = parameter(
        "Keep the fit on all rows. Otherwise average each fold's own best fit, and its alpha or C.", FLAG, default=True
    )
    use_legacy_attributes: bool | str = parameter(
        "False gives the fitted attributes the shapes that scikit-learn is moving to.", FLAG | UNSET, default=True
    )

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, offset: Data = None) -> Self:
        """Cross-validates, and keeps the chosen fit. Rows of one of `groups` share a fold."""
        self._check_parameters()
        if self.penalty is None:
            raise ValueError("penalty=None leaves nothing to tune. Use LogisticRegression(C=np.inf).")
        ratios, (alphas, Cs) = self._ratios(), self._given_grid()
        model = self._model(ratios[0])
        search = _Search(
            model,
            grid={"l1_ratio": ratios},
            alphas=alphas,
            **{name: getattr(self, name) for name in ("scoring", "rule", "cv", "shuffle", "random_state", "verbose")},
        )
        problem = self._read(model, X, y, sample_weight, offset)
        found = search._search_rows(model, problem, groups, search._scorer(model, problem, (X, y)))
        return self._commit_fit(problem, self._attributes(problem, found, ratios, alphas, Cs))

    def predict_proba(self, X: Data, offset: Data = None, *, alpha: str | float | None = None) -> Floats:
        """(n, classes). `alpha` is "min", "1se", or one of `alphas_`."""
        return LogisticModel.predict_proba(self._or_at(alpha), X, offset)

    def score(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> float:
        """By `scoring`, as in scikit-learn; without that, the weighted share of the rows whose class is predicted."""
        if self.scoring is None:
            return super().score(X, y, sample_weight, offset)
        if isinstance(self.scoring, str) and self.scoring in CLASS_SCORES:
            scores = self.decision_function(X, offset)
            predictors, codes = np.atleast_2d(scores.T), encode(as_labels(y, len(scores)), self.classes_)
            rows = Observed(codes.astype(float), as_weights(sample_weight, len(scores)), n_predictors=len(predictors))
            return float(CLASS_SCORES[self.scoring](predictors[None], rows)[0])
        scorer, model = self.scoring, copy.copy(self)
        if isinstance(scorer, str):
            from sklearn.metrics import get_scorer

            scorer = get_scorer(scorer)
        vars(model).update(_offsets_=offset, scoring=None)  # a scorer may call its `score`
        given = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(scorer(model, X, y, **given))

    def _ratios(self) -> list[float]:
        if self.penalty in ("l1", "l2"):
            return [float(self.penalty == "l1")]
        if self.l1_ratios is None or isinstance(self.l1_ratios, str):
            if self.penalty == "elasticnet":
                raise ValueError("l1_ratios must be specified when penalty is elasticnet.")
            return [0.0]
        return [float(ratio) for ratio in self.l1_ratios]

    def _given_grid(self) -> tuple[Floats, Floats] | tuple[None, None]:
        """The alphas, and their Cs."""
        if self.Cs is None or isinstance(self.Cs, str):
            if self.alphas is None:
                return None, None
            alphas = _values(self.alphas, _COUNTED_RANGE[::-1])
            return alphas, _inverse(alphas)
        if self.alphas is not None:
            raise ValueError("Set either alphas or Cs, but not both.")
        Cs = _values(self.Cs, _COUNTED_RANGE)
        return 1 / Cs, Cs

    def _attributes(
        self, problem: Problem, found: Fitted, ratios: list[float], alphas: Floats | None, Cs: Floats | None
    ) -> Fitted:
        fits, scores, ratio = found["fold_fits"], found["fold_scores"], found["best_params_"]["l1_ratio"]
        tried, alpha = np.atleast_2d(found["alphas_"]), found["alpha_"]  # a grid for each L1 share, or one for all
        C = _inverse(alpha)
        fitted = {name: found[name] for name in ("coef_", "intercept_", "dual_gap_", "path_", "cv_curve_")}
        if not self.refit:
            if len(scores) != len(fits):
                raise ValueError("refit=False needs each fold's own score, and these folds are too small to have one.")
            best, share = np.unravel_index(np.nanargmax(scores.reshape(len(scores), -1), axis=1), scores.shape[1:])
            average = fits[np.arange(len(fits)), best, share].mean(axis=0)
            chosen, ratio = (
                np.broadcast_to(tried, (len(ratios), tried.shape[1]))[share, best],
                np.take(ratios, share).mean(),
            )
            # As in scikit-learn, the mean is taken on the scale of the grid that was given.
            C = _inverse(chosen).mean() if self.alphas is None else _inverse(chosen.mean())
            alpha = _inverse(C)
            fitted |= {"coef_": average[:, :-2], "intercept_": average[:, -2], "dual_gap_": np.float64(np.nan)}
        if Cs is None:
            alphas = tried[0] if len(tried) == 1 else tried
            Cs = _inverse(alphas)
        else:  # in the order given
            order = np.argsort(np.argsort(Cs, kind="stable"))
            fits, scores = fits[:, order], scores[:, order]
        fitted |= {"alphas_": alphas, "Cs_": Cs, "l1_ratios_": np.array(ratios)}
        coefs, steps = fits[..., : problem.n_columns + self.fit_intercept], fits[..., 0, -1].astype(int)
        choice = {"alpha_": float(alpha), "C_": float(C), "l1_ratio_": float(ratio)}
        if not self.use_legacy_attributes:
            by_share = {"coefs_paths_": coefs.swapaxes(1, 2), "scores_": scores.swapaxes(1, 2)}
            return fitted | by_share | {"n_iter_": steps.swapaxes(1, 2)} | choice
        if self.l1_ratios is None or isinstance(self.l1_ratios, str):
            coefs, scores, steps = coefs[:, :, 0], scores[:, :, 0], steps[:, :, 0]
        assert problem.classes is not None
        labels = problem.classes.tolist()[-problem.n_predictors :]
        paths = {label: coefs[..., k, :] for k, label in enumerate(labels)}
        by_class = {"coefs_paths_": paths, "scores_": dict.fromkeys(labels, scores), "n_iter_": steps[None]}
        return fitted | by_class | {name: np.full(len(labels), value) for name, value in choice.items()}
