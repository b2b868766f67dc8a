"""What the supervised models average: numbers, or one vote for a class. Each has its own kind of prediction."""

from typing import Any, Self

import numpy as np

from .._base.classes import as_labels, read_labels
from .._base.classifier import Classifier
from .._base.estimator import fitted_columns, in_memory
from .._base.frames import is_sparse
from .._base.inputs import as_targets, as_weights, require_target
from .._base.parameters import CALLABLE, NONE, one_of, parameter, parameter_group
from .._base.regressor import Regressor
from .._base.storage import require, require_array
from .._base.types import Array, Data, Fitted, Floats, Indices
from .averaging import Targets, Votes
from .model import NeighborsModel

WEIGHTS = one_of("uniform", "distance") | CALLABLE | NONE
WEIGHTS_DOC = (
    "'uniform'; 'distance' for 1 / distance, where exact matches share all the weight; or a function from an array of "
    "distances to weights."
)


@parameter_group
class Supervised(NeighborsModel):
    weights: Any = parameter(WEIGHTS_DOC, WEIGHTS, default="uniform")

    @property
    def _weights(self) -> Any:
        return self.weights

    def _read_targets(self, y: Data, n_rows: int, n_columns: int) -> Fitted:
        raise NotImplementedError

    def _targets_in(self, fitted: Fitted) -> Targets:
        raise NotImplementedError

    def _averages(self, X: Data) -> Floats:
        """Of the targets of each row's neighbours."""
        raise NotImplementedError

    def _fit(self, X: Data, y: Data) -> Self:
        X, y = in_memory(X, y)
        X, labels = self._read_training(X)
        targets = self._read_targets(y, *X.shape)
        return self._commit(self._fitted(self._build(X, labels), labels) | targets)


@parameter_group
class Averaging(Supervised, Regressor):
    def _read_targets(self, y: Data, n_rows: int, n_columns: int) -> Fitted:
        y, labels = as_targets(y, n_rows)
        return fitted_columns(n_columns, None, labels) | {"_targets_": y.copy()}

    def _targets_in(self, fitted: Fitted) -> Floats:
        y: Floats = fitted["_targets_"]
        return y.reshape(len(y), -1)

    def predict(self, X: Data) -> Floats:
        """The weighted mean target of each row's neighbours. None gives leave-one-out predictions."""
        predictions = self._averages(X)
        return predictions if vars(self)["_targets_"].ndim == 2 else predictions.ravel()

    def _facts(self) -> dict[str, str]:
        return super()._facts() | {"targets": f"{vars(self)['_targets_'][0].size:,}"}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "n_features_in_" in state:
            vars(self)["_targets_"] = as_targets(state["_targets_"], self._index.n_rows)[0]

    def _more_tags(self) -> dict[str, Any]:
        return Regressor._more_tags(self) | NeighborsModel._more_tags(self)

    def __sklearn_tags__(self) -> Any:
        return self._with_input_tags(Regressor.__sklearn_tags__(self))


class FromVotes(Classifier):
    """Predictions from the shares of the votes, which have a column for each class of each output."""

    def _averages(self, X: Data) -> Floats:
        raise NotImplementedError

    def _output_classes(self) -> list[Array]:
        classes = vars(self)["classes_"]
        return classes if vars(self)["outputs_2d_"] else [classes]

    def _by_output(self, shares: Floats) -> list[Floats]:
        return np.split(shares, np.cumsum([len(classes) for classes in self._output_classes()[:-1]], dtype=int), axis=1)

    def _winners(self, shares: Floats) -> list[Array]:
        pairs = zip(self._output_classes(), self._by_output(shares), strict=True)
        return [classes[each.argmax(axis=1)] for classes, each in pairs]

    def _joined(self, outputs: list[Array]) -> Array:
        return np.column_stack(outputs) if vars(self)["outputs_2d_"] else outputs[0]

    def predict(self, X: Data) -> Array:
        """The class with the most votes; of those that tie, the first in `classes_`. None leaves each row out."""
        return self._joined(self._winners(self._averages(X)))

    def predict_proba(self, X: Data) -> Any:
        """Each class's share of the votes; a list of such arrays for several outputs."""
        outputs = self._by_output(self._averages(X))
        return outputs if vars(self)["outputs_2d_"] else outputs[0]

    def _accuracy(self, predicted: Array, y: Data, sample_weight: Data) -> float:
        """A label that the fit never saw is a miss. A row counts if all its outputs are right."""
        columns = _label_columns(y, len(predicted))
        if len(columns) != len(self._output_classes()):
            raise ValueError(f"y has {len(columns)} columns, but the model predicts {len(self._output_classes())}.")
        if any(
            (a.dtype.kind in "US") != (b.dtype.kind in "US") and "O" not in a.dtype.kind + b.dtype.kind
            for a, b in zip(columns, self._output_classes(), strict=True)
        ):
            raise ValueError("y and the classes of the fit are not both text, or both numbers.")
        hits = np.all([a == b for a, b in zip(columns, predicted.reshape(len(predicted), -1).T, strict=True)], axis=0)
        return float(np.average(hits, weights=as_weights(sample_weight, len(predicted))))


@parameter_group
class Voting(FromVotes, Supervised):
    def _read_targets(self, y: Data, n_rows: int, n_columns: int) -> Fitted:
        classes, codes = zip(*map(read_labels, _label_columns(y, n_rows)), strict=True)
        many = len(classes) > 1
        return {
            "classes_": list(classes) if many else classes[0],
            "outputs_2d_": many,
            "_codes_": np.column_stack(codes),
        }

    def _targets_in(self, fitted: Fitted) -> Votes:
        sizes = [len(each) for each in fitted["classes_"]] if fitted["outputs_2d_"] else [len(fitted["classes_"])]
        return Votes(_places(fitted["_codes_"], sizes), sum(sizes))

    def _facts(self) -> dict[str, str]:
        return super()._facts() | {"classes": ", ".join(f"{len(classes):,}" for classes in self._output_classes())}

    def _require_classes(self) -> None:
        codes: Indices = vars(self)["_codes_"]
        require_array(codes, "the labels", (vars(self)["n_samples_fit_"], len(self._output_classes())), "i")
        require(
            ((codes >= 0) & (codes < list(map(len, self._output_classes())))).all(), "a label is not among the classes"
        )

    def _more_tags(self) -> dict[str, Any]:
        return {"requires_y": True, "multilabel": True, "multioutput": True} | NeighborsModel._more_tags(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return self._with_input_tags(tags)


def _places(codes: Indices, sizes: list[int]) -> Indices:
    """The classes of each output follow those of the one before."""
    return np.ascontiguousarray(codes + np.cumsum([0, *sizes[:-1]]) if len(sizes) > 1 else codes, np.intp)


def _label_columns(y: Data, n_rows: int) -> list[Array]:
    require_target(y)
    if is_sparse(y) or np.asarray(y).ndim != 2 or np.asarray(y).shape[1] < 2:
        return [as_labels(y, n_rows)]
    return [as_labels(column, n_rows) for column in np.asanyarray(y).T]
