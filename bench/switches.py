"""`python -m bench.switches [-v] [PART OF A NAME ...]`: the time of a call as its size crosses a switch of algorithm.

Each sweep grows one size by a tenth at a time, over a range that holds the switch, and reports the largest change
between neighbours. The growth itself accounts for up to 1.33x. `-v` prints every time.
"""

import functools
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import shrinkfast as sf
from bench.awkward_data import dummies, factors, in_mixed_units, normal
from bench.data import Data, documents
from bench.losses import draw

STEP = 1.1
RUNS, SECONDS = 3, 0.1  # the best of at least so many runs, for at least so long


class Sweep(NamedTuple):
    first: int
    last: int
    data: Callable[[int], Data]
    call: Callable[[Any, Any], object]


def two_factors(p: int) -> Data:
    return dummies(20_000, [p - p // 4, p // 4], skew=0.5)


def filled(thousandths: int) -> Data:
    X, y = normal(20_000, 300)
    return sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < thousandths / 1000)), y


def drawn(family: str, call: Callable[..., object], **options: float) -> Callable[[Any, Any], object]:
    return lambda X, y: call(X, draw(family, y), **options)


logistic = functools.partial(drawn, "binomial")


def huber(thousandths: int) -> Data:
    """For a delta of 1, that share of the noise."""
    X, y = normal(5000, 50)
    return X, y * 1000 / thousandths


def nearest(X: Any, y: Any) -> object:
    return sf.KNeighborsRegressor().fit(X[1000:], y[1000:]).predict(X[:1000])


def ridge_folds(X: Any, y: Any) -> object:
    return sf.RidgeCV(cv=5).fit(X, y)


SWEEPS = {
    "least squares, columns: QR, Gram matrix, errors later": Sweep(
        3, 400, lambda p: normal(500, p), sf.LinearRegression().fit
    ),
    "least squares, rows: QR, Gram matrix": Sweep(50, 2000, lambda n: normal(n, 10), sf.LinearRegression().fit),
    "least squares, columns: tall, wide": Sweep(300, 900, lambda p: normal(500, p), sf.LinearRegression().fit),
    "sparse least squares, columns: factor, iterate, no errors": Sweep(
        60, 14_000, two_factors, sf.LinearRegression().fit
    ),
    "sparse least squares, rows: factor, iterate": Sweep(
        60, 2000, lambda n: documents(n, 20_000), sf.LinearRegression().fit
    ),
    "ridge, columns: tall, wide": Sweep(300, 900, lambda p: normal(500, p), sf.Ridge().fit),
    "ridge, columns: our Cholesky, LAPACK's": Sweep(1500, 2700, lambda p: normal(3000, p), sf.Ridge().fit),
    "sparse ridge, columns: factor, iterate": Sweep(60, 14_000, two_factors, sf.Ridge().fit),
    "sparse ridge, rows: factor, iterate": Sweep(60, 2000, lambda n: documents(n, 20_000), sf.Ridge().fit),
    "sparse ridge, entries: sparse Gram matrix, dense": Sweep(30, 500, filled, sf.Ridge().fit),
    "sparse ridge path, columns: decompose, iterate": Sweep(100, 4000, two_factors, sf.Ridge().path),
    "sparse ridge folds, columns: decompose, iterate": Sweep(100, 4000, two_factors, ridge_folds),
    "sparse ridge folds, rows: decompose, iterate": Sweep(60, 3000, lambda n: documents(n, 20_000), ridge_folds),
    "positive ridge, columns: descent, duals": Sweep(600, 2400, lambda p: normal(400, p), sf.Ridge(positive=True).fit),
    "positive ridge on few rows, columns: descent, duals": Sweep(
        80, 600, lambda p: normal(40, p), sf.Ridge(positive=True).fit
    ),
    "RidgeCV, columns: tall, wide": Sweep(300, 900, lambda p: normal(500, p), sf.RidgeCV().fit),
    "RidgeCV in mixed units, columns: SVD, eigenvectors": Sweep(
        50, 400, lambda p: in_mixed_units(normal(2000, p)), sf.RidgeCV().fit
    ),
    "RidgeCV, targets: each alpha, compressed": Sweep(2, 500, lambda t: normal(1000, 200, targets=t), sf.RidgeCV().fit),
    "PCR, columns: all components, leading": Sweep(150, 2000, lambda p: normal(3000, p), sf.PCR(5).fit),
    "PCR on factors, columns: all components, leading": Sweep(
        150, 2000, lambda p: factors(3000, p, rank=20, noise=1), sf.PCR(5).fit
    ),
    "sparse PCR, columns: all components, leading": Sweep(100, 3000, two_factors, sf.PCR(10).fit),
    "lasso, columns: Gram matrix, rows": Sweep(30, 600, lambda p: normal(10_000, p), sf.Lasso(0.05).fit),
    "lasso path, columns: Gram matrix, rows": Sweep(200, 1500, lambda p: normal(1000, p), sf.Lasso().path),
    "sparse lasso path, columns: Gram matrix, rows": Sweep(200, 3000, two_factors, sf.Lasso().path),
    "LassoCV, columns: Gram matrix, rows": Sweep(300, 800, lambda p: normal(500, p), sf.LassoCV().fit),
    "LARS, columns: Gram matrix, rows": Sweep(100, 800, lambda p: normal(500, p), sf.Lars().path),
    "lasso, nonzeros: factor, iterate": Sweep(500, 2000, lambda k: normal(8000, 2500, effects=k), sf.Lasso(0.05).fit),
    "lasso, rows: copied columns, in place": Sweep(
        9000, 20_000, lambda n: normal(n, 2500, effects=1800), sf.Lasso(0.05).fit
    ),
    "logistic ridge, columns: Newton, quasi-Newton": Sweep(
        60, 900, lambda p: normal(5000, p), logistic(sf.LogisticRegression().fit)
    ),
    "sparse logistic ridge, columns: Newton, quasi-Newton": Sweep(
        60, 3000, two_factors, logistic(sf.LogisticRegression().fit)
    ),
    "wide logistic ridge, rows: decompose, quasi-Newton": Sweep(
        100, 1500, lambda n: normal(n, 4000), logistic(sf.LogisticRegression().fit)
    ),
    "logistic ridge, rows: copied columns, in place, pilot": Sweep(
        5000, 40_000, lambda n: normal(n, 50), logistic(sf.LogisticRegression().fit)
    ),
    "sparse logistic lasso, columns: Newton, iterate": Sweep(
        100, 4000, two_factors, logistic(sf.LogisticRegression(l1_ratio=1).fit)
    ),
    "logistic path, columns: tall, wide": Sweep(
        200, 1500, lambda p: normal(600, p), logistic(sf.GLM("binomial").path, eps=0.01)
    ),
    "Poisson ridge, rows: whole Hessians, sampled": Sweep(
        1000, 40_000, lambda n: normal(n, 60), drawn("poisson", sf.PoissonRegressor(1e-3).fit)
    ),
    "multinomial ridge, columns: Newton, quasi-Newton": Sweep(
        20, 400, lambda p: normal(4000, p, targets=5), drawn("multinomial", sf.LogisticRegression().fit)
    ),
    "Cox ridge, columns: Newton, quasi-Newton": Sweep(
        40, 900, lambda p: normal(4000, p), drawn("cox", sf.CoxRegression(1e-3, l1_ratio=0).fit)
    ),
    "Huber, delta: interior points, Newton": Sweep(2, 500, huber, sf.GLM(sf.Huber(1), alpha=1e-3).fit),
    "quantile fit, rows: all, a band": Sweep(1500, 30_000, lambda n: normal(n, 15), sf.QuantileRegressor(0).fit),
    "quantile path, rows: all, a band": Sweep(2000, 6000, lambda n: normal(n, 15), sf.QuantileRegressor().path),
    "neighbours, columns: tree, screen": Sweep(3, 40, lambda p: normal(30_000, p), nearest),
}


def seconds(sweep: Sweep, size: int) -> float:
    X, y = sweep.data(size)
    times: list[float] = []
    while len(times) < RUNS or sum(times) < SECONDS:
        start = time.perf_counter()
        sweep.call(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    warnings.simplefilter("ignore")
    parts = [part for part in sys.argv[1:] if part != "-v"] or [""]
    print("| sweep | largest step | ms | change |\n|---|---|---|---:|")
    for name, sweep in SWEEPS.items():
        if not any(part in name for part in parts):
            continue
        count = 1 + int(np.ceil(np.log(sweep.last / sweep.first) / np.log(STEP)))
        sizes = np.unique(np.geomspace(sweep.first, sweep.last, count).round().astype(int)).tolist()
        times = 1e3 * np.array([seconds(sweep, size) for size in sizes])
        changes = np.maximum(times[1:] / times[:-1], times[:-1] / times[1:])
        k = int(changes.argmax())
        print(f"| {name} | {sizes[k]} to {sizes[k + 1]} | {times[k]:.3g} to {times[k + 1]:.3g} | {changes[k]:.2f}x |")
        if "-v" in sys.argv:
            print(" ".join(f"{size}:{taken:.3g}" for size, taken in zip(sizes, times, strict=True)))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
