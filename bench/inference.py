"""`python -m bench.inference [coverage] [selection] [speed]`: the simulations and timings of docs/inference.md.

The timings need hidimstat, and the R of setup_peers.sh.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import shrinkfast as sf
from bench import data

ROWS, COLUMNS = 200, 1000
# How columns are correlated, and the number of effects.
DESIGNS = [("independent", 0, 5), ("neighbours", 0.5, 5), ("neighbours", 0.9, 5), ("all", 0.5, 5)]
DESIGNS += [("independent", 0, 15), ("independent", 0, 50)]
COVERAGE_DRAWS, SELECTION_DRAWS = 40, 40


def draw(seed: int, kind: str, rho: float, effects: int, n: int = ROWS, p: int = COLUMNS) -> tuple[np.ndarray, ...]:
    """X, y and the coefficients. Columns and noise have variance 1, and each effect is 0.5 to 1.5 in size."""
    rng, coef = np.random.default_rng(seed), np.zeros(p)
    X = rng.normal(size=(n, p))
    if kind == "all":
        X = np.sqrt(1 - rho) * X + np.sqrt(rho) * rng.normal(size=(n, 1))
    for j in range(1, p if kind == "neighbours" else 0):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    coef[rng.choice(p, effects, replace=False)] = rng.uniform(0.5, 1.5, effects) * rng.choice([-1, 1], effects)
    return X, X @ coef + rng.normal(size=n), coef


def coverage() -> None:
    print("| correlation | effects | all covered | effects covered | mean width |")
    for kind, rho, effects in DESIGNS:
        results = []
        for seed in range(COVERAGE_DRAWS):
            X, y, truth = draw(seed, kind, rho, effects)
            lower, upper = sf.DebiasedLasso().fit(X, y).conf_int().T
            covered = (lower <= truth) & (truth <= upper)
            results.append([covered.mean(), covered[truth != 0].mean(), np.mean(upper - lower)])
        every, nonzero, width = np.mean(results, axis=0)
        print(f"| {kind} {rho} | {effects} | {every:.1%} | {nonzero:.1%} | {width:.2f} |", flush=True)


def selection() -> None:
    print("| correlation | effects | false selections | effects found | of those above 1 |")
    for kind, rho, effects in DESIGNS:
        false, sizes, found = [], [], []
        for seed in range(SELECTION_DRAWS):
            X, y, truth = draw(seed, kind, rho, effects)
            kept = sf.StabilitySelection(random_state=seed).fit(X, y).support_
            false.append(kept[truth == 0].sum())
            sizes += np.abs(truth[truth != 0]).tolist()
            found += kept[truth != 0].tolist()
        strong = np.mean(found, where=np.greater(sizes, 1))
        print(f"| {kind} {rho} | {effects} | {np.mean(false):.2f} | {np.mean(found):.0%} | {strong:.0%} |", flush=True)


def seconds(call: Callable[..., Any], *arguments: Any, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def show(job: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {job} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.1f}x |", flush=True)


def speed() -> None:
    from hidimstat import DesparsifiedLasso

    from bench.peers.r_session import session

    r = session()

    def in_r(X: np.ndarray, y: np.ndarray, code: str, repeats: int) -> float:
        r.put("X", X)
        r.put("y", y)
        r.evaluate(f"dim(X) <- c{X.shape}; library(glmnet); library(leaps); NULL")
        return min(float(r.evaluate(f"seconds(fit <- {code})")) for _ in range(repeats))

    print("| job | shrinkfast, s | peer | its time, s | ratio |")
    for kind, rho, effects in [("independent", 0, 0), ("neighbours", 0.5, 5), ("all", 0.5, 20)]:
        X, y, _ = draw(0, kind, rho, effects, 200, 40)
        theirs = in_r(X, y, "regsubsets(X, y, nvmax = 40, really.big = TRUE)", 1)
        assert np.allclose(1 - r.get("fit$ress") / r.get("fit$nullrss"), sf.BestSubset().path(X, y).r2)
        show(f"best subsets of 40 columns, {effects} effects", seconds(sf.BestSubset().path, X, y), "leaps", theirs)
    riboflavin = data.real("riboflavin")
    for name, (X, y) in {"riboflavin": riboflavin, "200 x 1,000": draw(0, "neighbours", 0.5, 5)[:2]}.items():
        selector = sf.StabilitySelection(random_state=0).fit(X, y)
        ours, half = seconds(selector.fit, X, y), f"i <- sample({len(y)}, {len(y) // 2})"
        for peer, limit in {"glmnet": "", "glmnet, stopped early": f", pmax = {selector.n_selected_}"}.items():
            loop = f"for (k in 1:100) {{{half}; suppressWarnings(glmnet(X[i, ], y[i]{limit}))}}"
            show(f"100 halves of {name}", ours, peer, in_r(X, y, loop, 2))
    ours = seconds(sf.DebiasedLasso().fit, *riboflavin, repeats=2)
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(DesparsifiedLasso(n_jobs=-1).fit_importance, *riboflavin, repeats=1)
    show("debiased lasso on riboflavin", ours, "hidimstat", theirs)


if __name__ == "__main__":
    for part in (coverage, selection, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
