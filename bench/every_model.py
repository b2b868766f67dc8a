"""`python -m bench.every_model [NAME ...]`: every estimator with no arguments, on raw columns in mixed units.

It prints milliseconds on three shapes, the growth at ten times the size, and scikit-learn's time over ours on the
small shape, where it has that name. scikit-learn's defaults are often less accurate, and the ratio ignores that.
"""

import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import all_estimators

import shrinkfast as sf
from bench import data
from bench.timing import best

CAP = 5.0  # seconds
N_QUERIES = 500


def mixed_units(n: int, p: int) -> data.Data:
    X, y = data.gaussian(n, p, ar=0.4)
    rng = np.random.default_rng(0)
    return (X + rng.normal(size=p)) * 10 ** rng.uniform(-1, 1, p), 5 * y / y.std() + 40


def counts(n: int, p: int) -> data.Data:
    X, y = data.documents(n, p, words=25)
    return sparse.csr_matrix((np.ceil(3 * X.data), X.indices, X.indptr), X.shape), 5 * y / y.std() + 40


SHAPES = {
    "7,000 x 23, more rows": lambda times: mixed_units(7000 * times, 23),
    "90 x 1,300, more columns": lambda times: mixed_units(90, 1300 * times),
    "sparse 900 x 700, more rows": lambda times: counts(900 * times, 700),
}


def target(name: str, y: np.ndarray) -> np.ndarray:
    if name == "CoxRegression":
        return np.c_[np.exp(-y / 10), np.arange(len(y)) % 3 > 0]
    if name.startswith("MultiTask"):
        return np.c_[y, np.abs(y - 38), y**2 / 80]
    return y > np.median(y) if "Classifier" in name or "Logistic" in name else y.clip(0.1)


def seconds(make: Callable[[], Any], X: Any, y: np.ndarray) -> float:
    """For a fit and its use. NaN if it is refused, and infinite if it passes the cap."""

    def use() -> None:
        model = make().fit(X, y)
        method = next(name for name in ("predict", "transform", "kneighbors") if hasattr(model, name))
        getattr(model, method)(X[:N_QUERIES])

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, CAP)
    try:
        return best(use, 0.15)
    except KeyboardInterrupt:
        return np.inf
    except (ValueError, TypeError):
        return np.nan
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    theirs, shapes = dict(all_estimators()), [(make(1), make(10)) for make in SHAPES.values()]
    print("| model |", *(f"{shape} | growth | lead |" for shape in SHAPES))
    for name in names or [name for name in sf.__all__ if hasattr(getattr(sf, name), "fit")]:
        cells = []
        for sizes in shapes:
            small, large = (seconds(getattr(sf, name), X, target(name, y)) for X, y in sizes)
            X, y = sizes[0]
            peer = seconds(theirs[name], X, target(name, y)) if name in theirs else np.nan
            cells.append(f"{1e3 * small:.1f} | {large / small:.1f}x | {peer / small:.1f}x |")
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
