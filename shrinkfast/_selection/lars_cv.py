"""`LassoLarsCV`."""

import numpy as np

from .._base.parameters import estimator, integer, parameter
from .._base.progress import progress_bar
from .._base.types import Fitted, Floats
from .._data.problem import Problem
from .._linear.lars import LassoLars, LassoLarsSettings, trace_knots, warn_if_cut_short
from .._linear.model import LinearModel
from .._paths.grid import Grid
from .._paths.lars_path import LarsPath
from .front import Front
from .held_out import HeldOut
from .scores import score_paths


@estimator
class LassoLarsCV(LassoLarsSettings, Front):
    """The lasso, cross-validated at the knots of its folds' exact paths.

    As in scikit-learn, `cv_alphas_` are the alphas tried, in increasing order, and `mse_path_` follows them;
    `alphas_`, `coef_path_` and `active_` describe the knots on all rows down to `alpha_`. `path_` has every knot.

    Fitted: `coef_`, `intercept_`, `alpha_`, `active_`, `dual_gap_` and `n_iter_` of the choice; `alpha_min_`,
    `alpha_1se_`, `cv_alphas_`, `mse_path_`, `cv_curve_` and `best_params_` of the search; and `path_`, `alphas_` and
    `coef_path_` on all rows.

    >>> model = sf.LassoLarsCV().fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0. , -0.1])
    >>> model.at("1se").coef_.round(1)
    array([ 2.7, -1.5,  0. ,  0. ])
    """

    max_n_alphas: int = parameter(
        "About the most alphas to try; the knots are thinned to it.", integer(1), default=1000
    )

    _tuned = LassoLars

    @property
    def coef_path_(self) -> Floats:
        """(p, len(alphas_)), expanded on each access."""
        self._check_fitted()
        fitted = vars(self)
        return np.asarray(fitted["path_"]._resampled(fitted["alphas_"]).coefs.T)

    def _grid(self) -> Grid:
        return Grid()  # the knots run to alpha = 0, or to the cap that is part of the model

    def _search(self, model: LinearModel, held_out: HeldOut) -> Fitted:
        def knots_of(problem: Problem) -> LarsPath:
            return trace_knots(problem, "lasso", self.positive, max_steps=self.max_iter, check_end=False)

        whole = knots_of(held_out.problem)
        fold_paths: dict[int, LarsPath] = {}

        def trace(fold: int, train: Problem) -> None:
            fold_paths[fold] = knots_of(train)
            if advance is not None:
                advance(1)

        with progress_bar(self.verbose, "fold", len(held_out.indices)) as advance:
            held_out.map(trace, 1)
        knots = np.unique(np.concatenate([path.alphas for path in fold_paths.values()]))
        knots = knots[knots >= whole.alphas[-1]] if knots[-1] >= whole.alphas[-1] else whole.alphas[-1:]
        alphas = knots[:: max(1, len(knots) // self.max_n_alphas)][::-1].copy()
        scores = score_paths(
            held_out,
            [whole._resampled(alphas)],
            lambda k, fold, train: fold_paths[fold]._resampled(alphas),
            self.store_predictions,
            None,
        )
        fitted = self._choose(held_out, [{}], scores)
        if not self.positive and fitted["alpha_"] <= whole.alphas[-min(len(whole), 2)]:
            warn_if_cut_short(held_out.problem, whole)
        reached = np.append(whole.alphas[whole.alphas > fitted["alpha_"]], min(fitted["alpha_"], whole.alphas[0]))
        return fitted | {
            "path_": whole,
            "alphas_": reached,
            "cv_alphas_": alphas[::-1],
            "mse_path_": fitted["mse_path_"][::-1],
            "active_": whole._resampled(reached)._active(),
            "n_iter_": max(1, len(reached) - 1),
        }
