"""What a search needs to tune each column of y apart."""

import contextlib
from collections.abc import Iterator

import numpy as np

from .._base.frames import is_dask
from .._base.inputs import as_targets
from .._base.labels import describe_column
from .._base.types import Data, Fitted
from .._data.problem import Problem
from .._linear.model import LinearModel

# These differ in shape from one target to the next, or are not numbers.
_LISTED = "path_", "cv_curve_", "alphas_", "mse_path_", "deviance_path_", "oof_predictions_"


def has_several_targets(model: LinearModel, y: Data) -> bool:
    """Whether y has several columns, which the model would fit apart."""
    shape = y.shape if hasattr(y, "shape") else (len(y), *np.shape(y[0])) if isinstance(y, (list, tuple)) and y else ()
    return len(shape) == 2 and shape[1] > 1 and not model._family.has_times


def read_targets(model: LinearModel, X: Data, y: Data, sample_weight: Data, offset: Data) -> Problem:
    if model._family.is_quadratic:
        return model._read(X, y, sample_weight, True, offset)
    if model._family.name == "multinomial":
        raise ValueError(f"A multinomial y has one label in each row, but this has shape {np.shape(y)}.")
    y = y.compute() if is_dask(y) else y
    Y, labels = as_targets(y, np.shape(y)[0])
    with naming_target(0, labels):
        problem = model._read(X, Y[:, 0], sample_weight, False, offset)
    columns = []
    for k, column in enumerate(Y.T):
        with naming_target(k, labels):
            columns.append(problem.family.read(column, problem.n_rows, False, problem.classes).values)
    return problem.with_targets(np.column_stack(columns), labels)


@contextlib.contextmanager
def naming_target(k: int, labels: list[Data] | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"For {describe_column(k, labels)} of y: {error}") from error


def side_by_side(fits: list[Fitted]) -> Fitted:
    """The results of each target's search, as those of one."""
    fitted = {name: [fit[name] for fit in fits] for name in fits[0]}
    choices = fitted.pop("best_params_")
    stacked = {name: values if name in _LISTED else np.array(values) for name, values in fitted.items()}
    return stacked | {"best_params_": {name: [choice[name] for choice in choices] for name in choices[0]}}
