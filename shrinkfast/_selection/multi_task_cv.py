"""The scikit-learn-shaped searches for the multi-task models."""

from .._base.parameters import estimator, parameter_group
from .._linear.multi_task import ManyTargetsOnly, MultiTaskElasticNet, MultiTaskLasso
from .path_cv import TunesL1Ratio, UnboundedDescentFront


@parameter_group
class MultiTaskFront(ManyTargetsOnly, UnboundedDescentFront):
    """One alpha serves all targets, by their mean error."""

    @property
    def _many_targets(self) -> bool:
        return True


@estimator
class MultiTaskLassoCV(MultiTaskFront):
    """The multi-task lasso, with alpha chosen by cross-validation.

    Fitted: `coef_`, `intercept_`, `alpha_`, `dual_gap_` and `n_iter_` of the choice; `alpha_min_`, `alpha_1se_`,
    `alphas_`, `mse_path_`, `cv_curve_` and `best_params_` of the search; and `path_` on all rows.

    >>> sf.MultiTaskLassoCV(rule="1se").fit(X, np.c_[y, y + X[:, 0]]).coef_.round(1)
    array([[ 2.7, -1.5,  0. ,  0. ],
           [ 3.6, -1.5,  0. ,  0. ]])
    """

    _tuned = MultiTaskLasso


@estimator
class MultiTaskElasticNetCV(TunesL1Ratio, MultiTaskFront):
    """The multi-task elastic net, with alpha and `l1_ratio_` chosen by cross-validation. See `PathCV` for the rest.

    Fitted: `coef_`, `intercept_`, `alpha_`, `l1_ratio_`, `dual_gap_` and `n_iter_` of the choice; `alpha_min_`,
    `alpha_1se_`, `alphas_`, `mse_path_`, `cv_curve_` and `best_params_` of the search; and `path_` on all rows.

    >>> sf.MultiTaskElasticNetCV(rule="1se").fit(X, np.c_[y, y + X[:, 0]]).coef_.round(1)
    array([[ 2.6, -1.6,  0. , -0.1],
           [ 3.5, -1.6,  0. , -0.1]])
    """

    _tuned = MultiTaskElasticNet
