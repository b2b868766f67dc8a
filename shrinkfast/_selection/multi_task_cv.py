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
    """The multi-task lasso, with alpha chosen by cross-validation. It has the fitted attributes of `PathCV`."""

    _tuned = MultiTaskLasso


@estimator
class MultiTaskElasticNetCV(TunesL1Ratio, MultiTaskFront):
    """The multi-task elastic net, with alpha and `l1_ratio_` chosen by cross-validation. See `PathCV` for the rest."""

    _tuned = MultiTaskElasticNet
