"""`python -m bench.neighbors_claims [NAME ...]`: the measurements of docs/neighbors.md. Linux only."""

import functools
import pickle
import sys

import numpy as np

import shrinkfast as sf
from bench import data
from bench.cases import CASES
from bench.timing import best


def auto() -> None:
    """The query time of each algorithm, and auto's over the better of the other two."""
    for name, case in CASES.items():
        if case.group != "knn":
            continue
        try:
            problem = case.problem()
        except data.MissingDataError:
            print(f"{name}: no data")
            continue
        model = sf.KNeighborsRegressor(problem.k).fit(problem.X, problem.y)
        times = dict.fromkeys(["auto", "kd_tree", "brute"], np.inf)
        for algorithm in list(times) * 2:
            model.set_params(algorithm=algorithm)
            times[algorithm] = min(times[algorithm], best(functools.partial(model.kneighbors, problem.queries)))
        shown = ", ".join(f"{algorithm} {1e3 * seconds:.1f} ms" for algorithm, seconds in times.items())
        print(f"{name}: {shown}: {times['auto'] / min(times['kd_tree'], times['brute']):.2f}x")


def duplicates() -> None:
    rng = np.random.default_rng(0)
    distinct = rng.random((40_000, 3))
    for name, X in [("distinct", distinct), ("copies of four", distinct[rng.integers(0, 4, 40_000)])]:
        print(f"40,000 points, {name}: {1e3 * best(lambda X=X: sf.KDTree(X).query(X, 10)):.1f} ms")


def one_query() -> None:
    from scipy.spatial import cKDTree

    X = np.random.default_rng(0).random((100_000, 3))
    ours, theirs = (best(functools.partial(tree(X).query, X[:1] / 2, 10)) for tree in (sf.KDTree, cKDTree))
    print(f"one query: {1e6 * ours:.1f} us, cKDTree {1e6 * theirs:.1f} us: {theirs / ours:.1f}x")


def choose_k() -> None:
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsRegressor

    X, y = data.gaussian(5_000, 5)
    grid = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": range(1, 51)}, scoring="neg_mean_squared_error")
    theirs = min(best(functools.partial(grid.set_params(n_jobs=n_jobs).fit, X, y)) for n_jobs in (1, -1, -1))
    model = sf.KNeighborsRegressorCV(cv=5)
    ours = best(lambda: model.fit(X, y))
    assert model.n_neighbors_ == grid.best_params_["n_neighbors"]
    print(f"k from 1 to 50: {1e3 * ours:.1f} ms, GridSearchCV {1e3 * theirs:.0f} ms: {theirs / ours:.0f}x")


def size() -> None:
    for n_columns in (1, 2, 3, 8, 64):
        for dtype in (np.float64, np.float32):
            X, y = np.random.default_rng(0).random((100_000, n_columns), dtype), np.zeros(100_000)
            model = sf.KNeighborsRegressor().fit(X, y)
            tree, stored = vars(model)["_index_"].compiled.nbytes, len(pickle.dumps(model))
            print(
                f"{n_columns} columns of {X.dtype}, as a share of X: tree {tree / X.nbytes:.2f}, "
                f"with y {(tree + y.nbytes) / X.nbytes:.2f}, pickled {stored / X.nbytes:.2f}"
            )


def many_queries() -> None:
    rng = np.random.default_rng(0)
    model = sf.KNeighborsRegressor(10).fit(rng.random((100_000, 3)), rng.random(100_000))
    Q = rng.random((10_000_000, 3))
    before = _resident("VmRSS")
    with open("/proc/self/clear_refs", "w") as peaks:
        peaks.write("5")  # resets this process's peak
    seconds = best(lambda: model.predict(Q))
    extra = _resident("VmHWM") - before - 8 * len(Q)
    print(f"ten million queries: {seconds:.2f} s, {extra / 1e6:.0f} MB beyond the result")


def _resident(field: str) -> int:
    with open("/proc/self/status") as status:
        return 1024 * int(status.read().partition(f"{field}:")[2].split()[0])


CLAIMS = [auto, duplicates, one_query, size, many_queries, choose_k]

if __name__ == "__main__":
    for claim in CLAIMS:
        if claim.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            claim()
