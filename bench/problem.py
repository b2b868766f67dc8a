"""One job for a library to do, and its form on disk for the worker processes."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

Task = Literal["path", "fit", "cv", "concave", "lars", "ridge", "ridge_cv", "predict", "knn"]

FOLDS = 10
GROUP_SIZE = 5  # of neighbouring columns; the last group takes what is left
GAMMA = {"mcp": 3.0, "scad": 3.7}
PREDICT_TRAINING_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Problem:
    task: Task
    X: Any  # a C-order array or a CSR matrix
    y: np.ndarray
    alphas: np.ndarray | None = None
    l1_ratio: float = 1.0
    family: str = "gaussian"  # see bench.losses
    # "multitask" selects a column for all targets, or all classes, at once.
    penalty: Literal["mcp", "scad", "half", "group", "multitask"] | None = None
    weights: np.ndarray | None = None
    standardize: bool = False
    queries: Any = None
    k: int = 10
    container: Literal["fortran", "csc", "pandas", "polars", "tree"] | None = None  # how shrinkfast is handed X
    threads: int | None = None
    metric: Literal["euclidean", "cosine", "haversine"] = "euclidean"
    radius: float | None = None  # in place of k

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @property
    def is_tall(self) -> bool:
        """Whether X is dense with more rows than columns, so that its Gram matrix is a shortcut."""
        return not self.is_sparse and self.X.shape[0] > self.X.shape[1]

    @property
    def is_squared_error(self) -> bool:
        return self.family == "gaussian"

    @property
    def fits_targets_apart(self) -> bool:
        return self.is_squared_error and self.y.ndim == 2 and self.penalty != "multitask"

    @property
    def n_predictors(self) -> int:
        """Of each row. A model's coefficients are those of each class or task in turn."""
        if self.family == "multinomial":
            return int(self.y.max()) + 1
        return self.y.shape[1] if self.penalty == "multitask" else 1

    @property
    def groups(self) -> np.ndarray:
        """Each column's number."""
        return np.arange(self.X.shape[1]) // (GROUP_SIZE if self.penalty == "group" else 1)

    def fingerprint(self) -> str:
        """A text that changes with the data or the settings, but not with rounding."""
        parts = [repr(self.X.shape)]
        for field in fields(self):
            value = getattr(self, field.name)
            value = value.data if sparse.issparse(value) else value
            if isinstance(value, np.ndarray):
                value = f"{np.abs(value.ravel()[:1000]).sum(dtype=float):.5g}"
            parts.append(str(value))
        return " ".join(parts)

    def save(self, folder: Path) -> None:
        """Write plain files: unlike a pickle, they load under another NumPy."""
        settings = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if sparse.issparse(value):
                sparse.save_npz(folder / f"{field.name}.npz", value, compressed=False)
            elif isinstance(value, np.ndarray):
                np.save(folder / f"{field.name}.npy", value)
            else:
                settings[field.name] = value
        (folder / "settings.json").write_text(json.dumps(settings))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            **json.loads((folder / "settings.json").read_text()),
            **{file.stem: np.load(file) for file in folder.glob("*.npy")},
            **{file.stem: sparse.load_npz(file) for file in folder.glob("*.npz")},
        )


def column_moments(X: Any, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and 1/n standard deviation of each column; a constant column gets 1."""
    share = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    mean = share @ X
    squares = share @ X.multiply(X) if sparse.issparse(X) else np.einsum("i,ij,ij->j", share, X, X)
    variance = squares - mean**2
    return mean, np.sqrt(np.where(variance > 1e-12 * squares, variance, 1))
