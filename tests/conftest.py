import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "8")  # or idle BLAS threads spin on the other worker's core
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dataset():
    """Loads (X, y), and any other arrays by name, from the folder SHRINKFAST_DATA, which holds sets that we may not
    redistribute."""

    def load(name, *others):
        file = Path(os.environ.get("SHRINKFAST_DATA", ""), f"{name}.npz")
        if not file.exists():
            pytest.skip(f"needs {name}.npz in the folder that SHRINKFAST_DATA names")
        with np.load(file) as data:
            if "X" in data:
                return data["X"].astype(float), data["y"].astype(float), *(data[other] for other in others)
            parts = (
                data["data"].astype(float),
                data["indices"].astype(np.int32),
                data["indptr"].astype(np.int32),
            )
            return sp.csr_array(parts, shape=tuple(data["shape"])), data["y"].astype(float)

    return load


@pytest.fixture(scope="session")
def prostate(dataset):
    """Training X and y, then test X and y, scaled over all rows as in The Elements of Statistical Learning."""
    X, y, train = dataset("prostate", "train")
    train = train.astype(bool)
    Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    return Z[train], y[train], Z[~train], y[~train]
