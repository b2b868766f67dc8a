"""`python -m bench.cliffs [PART OF A NAME ...]`: our defaults against scikit-learn's, on raw data.

Each side runs once, in a new process, after a small warm-up fit. scikit-learn often does less: it stops a sparse solve
at 1e-4 to 1e-6, tries three alphas for our hundred, caps LARS at 500 steps, and approximates dense components.
"""

import multiprocessing
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model, neighbors
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import shrinkfast as sf
from bench.awkward_data import dummies, factors, in_mixed_units, normal, smoothed, with_missing_code, with_unix_time
from bench.data import Data, documents
from bench.losses import draw

CAP = 30  # seconds
GRID = np.geomspace(1e-2, 1e6, 50)


class Case(NamedTuple):
    data: Callable[[], Data]
    ours: Callable[[Any, Any], object]
    theirs: Callable[[Any, Any], object]


def alike(name: str, data: Callable[[], Data], then: Callable[[Any], object] = id, **options: Any) -> Case:
    def call(library: Any) -> Callable[[Any, Any], object]:
        return lambda X, y: then(getattr(library, name)(**options).fit(X, y))

    return Case(data, call(sf), call(linear_model))


def least_squares(data: Callable[[], Data]) -> Case:
    return alike("LinearRegression", data)


def logistic(name: str, data: Callable[[], Data]) -> Case:
    def labelled() -> Data:
        X, y = data()
        return X, draw("binomial", y)

    return alike(name, labelled)


def components(count: int, data: Callable[[], Data]) -> Case:
    return Case(data, sf.PCR(count).fit, make_pipeline(PCA(count), linear_model.LinearRegression()).fit)


def beside_covariates(count: int, data: Callable[[], Data]) -> Case:
    """scikit-learn cannot leave columns unpenalized, so it penalizes all."""
    return Case(data, sf.RidgeCV(penalty_factor=dict.fromkeys(range(count), 0)).fit, linear_model.RidgeCV().fit)


def nearest(queries: int, data: Callable[[], Data]) -> Case:
    def call(library: Any) -> Callable[[Any, Any], object]:
        return lambda X, y: library.KNeighborsRegressor().fit(X[queries:], y[queries:]).predict(X[:queries])

    return Case(data, call(sf), call(neighbors))


CASES = {
    "ols-dummies-100000x3010": least_squares(lambda: dummies(100_000, [2000, 1000, 10])),
    "ols-dummies-1000000x90": least_squares(lambda: dummies(1_000_000, [50, 30, 10])),
    "ols-dummies-1000000x810": least_squares(lambda: dummies(1_000_000, [500, 300, 10])),
    "ols-dummies-50000x9000": least_squares(lambda: dummies(50_000, [8990, 10])),
    "ols-dummies-1000x3000000": least_squares(lambda: dummies(1000, [100_000] * 30)),
    "ols-skewed-dummies-200000x5500": least_squares(lambda: dummies(200_000, [4000, 1000, 400, 100], skew=1)),
    "ols-skewed-dummies-30000x20000": least_squares(lambda: dummies(30_000, [10_000] * 2, skew=0.7)),
    "ols-documents-3000x30000": least_squares(lambda: documents(3000, 30_000)),
    "ols-documents-20000x3000": least_squares(lambda: documents(20_000, 3000)),
    "ols-mixed-units-5000x1500": least_squares(lambda: in_mixed_units(normal(5000, 1500))),
    "ols-mixed-units-800x3000": least_squares(lambda: in_mixed_units(normal(800, 3000))),
    "ols-smooth-4000x1000": least_squares(lambda: smoothed(normal(4000, 1000))),
    "ols-pickled-60000x4000": alike("LinearRegression", lambda: dummies(60_000, [3000, 1000]), pickle.dumps),
    "pcr10-dummies-20000x5000": components(10, lambda: dummies(20_000, [1000] * 5)),
    "pcr30-documents-10000x40000": components(30, lambda: documents(10_000, 40_000)),
    "pcr10-6000x4000": components(10, lambda: normal(6000, 4000)),
    "pcr5-factors-2000x8000": components(5, lambda: factors(2000, 8000, rank=40, noise=1)),
    "pcr20-unix-time-5000x2000": components(20, lambda: with_unix_time(factors(5000, 2000, rank=40, noise=1))),
    "ridge-unix-time-1500x5000": alike("Ridge", lambda: with_unix_time(normal(1500, 5000))),
    "ridge-unix-time-dummies-50000x6000": alike("Ridge", lambda: with_unix_time(dummies(50_000, [5000, 1000]))),
    "ridge-smooth-5000x1500": alike("Ridge", lambda: smoothed(normal(5000, 1500))),
    "ridge-smooth-1000x2000": alike("Ridge", lambda: smoothed(normal(1000, 2000))),
    "ridge-mixed-units-1000x4000": alike("Ridge", lambda: in_mixed_units(normal(1000, 4000))),
    "ridge-documents-20000x50000": alike("Ridge", lambda: documents(20_000, 50_000)),
    "ridge-positive-1000x5000": alike("Ridge", lambda: normal(1000, 5000), positive=True),
    "ridge-positive-5000x2500": alike("Ridge", lambda: normal(5000, 2500), positive=True),
    "ridgecv-targets-1000x2000": alike("RidgeCV", lambda: normal(1000, 2000, targets=2000)),
    "ridgecv-targets-same-grid": alike("RidgeCV", lambda: normal(1000, 2000, targets=2000), alphas=GRID),
    "ridgecv-each-target-same-grid": alike(
        "RidgeCV", lambda: normal(3000, 500, targets=1000), alphas=GRID, alpha_per_target=True
    ),
    "ridgecv5-targets-2000x400": alike("RidgeCV", lambda: normal(2000, 400, targets=500), cv=5),
    "ridgecv-mixed-units-5000x1500": alike("RidgeCV", lambda: in_mixed_units(normal(5000, 1500))),
    "ridgecv-unix-time-1500x5000": alike("RidgeCV", lambda: with_unix_time(normal(1500, 5000))),
    "ridgecv-smooth-4000x1000": alike("RidgeCV", lambda: smoothed(normal(4000, 1000))),
    "ridgecv-dummies-100000x810": alike("RidgeCV", lambda: dummies(100_000, [500, 300, 10])),
    "ridgecv-covariates-1500x10000": beside_covariates(3, lambda: normal(1500, 10_000)),
    "ridgecv5-dummies-6000x2900": alike("RidgeCV", lambda: dummies(6000, [290] * 10), cv=5),
    "ridgecv5-documents-8000x30000": alike("RidgeCV", lambda: documents(8000, 30_000), cv=5),
    "ridgecv5-dummies-40000x700": alike("RidgeCV", lambda: dummies(40_000, [500, 200], skew=1), cv=5),
    "lasso-3000-effects-20000x5000": alike("Lasso", lambda: normal(20_000, 5000, effects=3000), alpha=0.01),
    "lasso-1500-effects-12000x2000": alike("Lasso", lambda: normal(12_000, 2000, effects=1500), alpha=0.02),
    "lassolarscv-factors-150x800": alike("LassoLarsCV", lambda: factors(150, 800)),
    "lassolarscv-factors-400x300": alike("LassoLarsCV", lambda: factors(400, 300, rank=20, noise=1e-4)),
    "enetcv-pickled-5000x1500": alike("ElasticNetCV", lambda: normal(5000, 1500, effects=1500), pickle.dumps),
    "enetcv-pickled-500x4000": alike("ElasticNetCV", lambda: normal(500, 4000, effects=200), pickle.dumps),
    "logistic-500000x10": logistic("LogisticRegression", lambda: normal(500_000, 10)),
    "logistic-2000x2000": logistic("LogisticRegression", lambda: normal(2000, 2000)),
    "logistic-mixed-units-20000x300": logistic("LogisticRegression", lambda: in_mixed_units(normal(20_000, 300))),
    "logistic-unix-time-300x10000": logistic("LogisticRegression", lambda: with_unix_time(normal(300, 10_000))),
    "logistic-smooth-3000x600": logistic("LogisticRegression", lambda: smoothed(normal(3000, 600))),
    "logistic-skewed-dummies-50000x3500": logistic("LogisticRegression", lambda: dummies(50_000, [3000, 500], skew=1)),
    "logistic-documents-20000x50000": logistic("LogisticRegression", lambda: documents(20_000, 50_000)),
    "logisticcv-20000x50": logistic("LogisticRegressionCV", lambda: normal(20_000, 50)),
    "logisticcv-200x5000": logistic("LogisticRegressionCV", lambda: normal(200, 5000)),
    "logisticcv-documents-3000x10000": logistic("LogisticRegressionCV", lambda: documents(3000, 10_000)),
    "knn-missing-code-50000x100": nearest(2000, lambda: with_missing_code(normal(50_000, 100))),
    "knn-common-missing-code-40000x60": nearest(2000, lambda: with_missing_code(normal(40_000, 60), 0.3)),
    "knn-3000x20000": nearest(500, lambda: normal(3000, 20_000, dtype="f4")),
    "knn-8000x4000": nearest(1000, lambda: normal(8000, 4000)),
}


def _time(name: str, side: str, seconds: Any) -> None:
    warnings.simplefilter("ignore")
    for library in (sf, linear_model):
        library.RidgeCV(cv=2).fit(np.eye(9), np.arange(9.0))
    case = CASES[name]
    X, y = case.data()
    time.sleep(0.2)  # until BLAS threads have stopped spinning
    start = time.perf_counter()
    getattr(case, side)(X, y)
    seconds.value = time.perf_counter() - start


def measure(name: str, side: str) -> float:
    """A run that fails or passes the cap counts as the cap."""
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", CAP)
    process = context.Process(target=_time, args=(name, side, seconds))
    process.start()
    process.join(CAP)
    process.kill()
    return float(seconds.value)


def main() -> None:
    ratios = []
    print("| case | scikit-learn, s | shrinkfast, s | ratio |\n|---|---:|---:|---:|")
    for name in (name for name in CASES if any(part in name for part in sys.argv[1:] or [""])):
        ours, theirs = measure(name, "ours"), measure(name, "theirs")
        ratios.append(theirs / ours)
        print(f"| `{name}` | {theirs:.3f} | {ours:.3f} | {ratios[-1]:.2f}x |", flush=True)
    print(f"\n{len(ratios)} cases: geometric mean {np.exp(np.log(ratios).mean()):.2f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
