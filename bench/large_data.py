"""`python -m bench.large_data [stream | dask]`: the measurements of docs/large-data.md. Linux only."""

import resource
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

import shrinkfast as sf

COLUMNS, CHUNK_ROWS, DASK_ROWS, FOLDS = 100, 100_000, 1_000_000, 10
TRUTH = np.append(np.linspace(1, 0.1, 10), np.zeros(COLUMNS - 10))


def stream() -> None:
    """Ten-fold LassoCV over rows that are generated chunk by chunk, with generation timed apart."""
    for n_rows in (5_000_000, 15_000_000, 50_000_000):
        generating: list[float] = []
        start = time.perf_counter()
        model = sf.LassoCV().fit_moments(sf.Moments.from_chunks(_chunks(n_rows // CHUNK_ROWS, generating)))
        fitting = time.perf_counter() - start - sum(generating)
        print(
            f"{n_rows:,} rows: fitting {fitting:.2f} s, generating {sum(generating):.1f} s, peak memory "
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB, "
            f"largest error {np.abs(model.coef_ - TRUTH).max():.1e}"
        )


def _chunks(count: int, seconds: list[float]) -> Iterator[tuple[np.ndarray, np.ndarray, None, np.ndarray]]:
    rng = np.random.default_rng(0)
    for index in range(count):
        start = time.perf_counter()
        X = rng.random((CHUNK_ROWS, COLUMNS))
        y = np.einsum("ij,j->i", X, TRUTH) + rng.normal(size=CHUNK_ROWS)
        folds = np.full(CHUNK_ROWS, index * FOLDS // count)
        seconds.append(time.perf_counter() - start)
        yield X, y, None, folds


def dask() -> None:
    """One fit on the same Dask array in memory, beside each dask-glm solver at the loosest tolerance that comes within
    1e-6 of the best objective, as a share of the null objective."""
    from dask_glm import algorithms, families

    rng = np.random.default_rng(0)
    X = rng.normal(size=(DASK_ROWS, COLUMNS)) + 0.5 * rng.normal(size=(DASK_ROWS, 1))
    y, labels = X @ TRUTH + rng.normal(size=DASK_ROWS), 1.0 * (X @ TRUTH + rng.logistic(size=DASK_ROWS) > 0)
    by_tol = [{"tol": 10.0**-k, "max_iter": 1000} for k in range(4, 10)]

    def l1_solvers(rho: float) -> dict:
        by_abstol = [{"rho": rho * CHUNK_ROWS, "abstol": 10.0**-k, "reltol": 10.0**-k} for k in range(2, 7)]
        return {algorithms.proximal_grad: by_tol, algorithms.admm: by_abstol}

    def squares(coef: np.ndarray) -> float:
        return (np.mean((y - X @ coef) ** 2) + 0.1 * np.abs(coef).sum()) / np.mean(y**2)

    def log_loss(coef: np.ndarray, l1: float, l2: float) -> float:
        loss = np.logaddexp(0, (1 - 2 * labels) * (X @ coef)).mean()
        return (loss + l1 * np.abs(coef).sum() + l2 / 2 * coef @ coef) / np.log(2)

    # dask-glm minimizes the summed loss + lamduh times the penalty.
    peer = {"family": families.Normal, "regularizer": "l1", "lamduh": 0.1 * DASK_ROWS}
    _compare(sf.Lasso(0.05, fit_intercept=False), X, y, squares, peer, l1_solvers(2.0))
    peer = {"family": families.Logistic, "regularizer": "l1", "lamduh": 0.005 * DASK_ROWS}
    model = sf.GLM("binomial", 0.005, fit_intercept=False)
    _compare(model, X, labels, lambda coef: log_loss(coef, 0.005, 0), peer, l1_solvers(0.1))
    peer = {"family": families.Logistic, "regularizer": "l2", "lamduh": 1.0}
    solvers = {algorithms.lbfgs: [{"tol": 10.0**-k} for k in range(-4, 5)], algorithms.newton: [{"tol": 0.1}, *by_tol]}
    model = sf.LogisticRegression(fit_intercept=False)
    _compare(model, X, labels, lambda coef: log_loss(coef, 0, 1 / DASK_ROWS), peer, solvers)


def _compare(model, X: np.ndarray, y: np.ndarray, objective: Callable, peer: dict, solvers: dict) -> None:
    import dask.array as da

    lazy_X, lazy_y = (da.from_array(a, chunks=(CHUNK_ROWS, -1)[: a.ndim], name=False).persist() for a in (X, y))

    def timed(fit, *arguments, **options):
        time.sleep(0.3)
        start = time.perf_counter()
        coef = np.ravel(fit(lazy_X, lazy_y, *arguments, **options))
        return time.perf_counter() - start, objective(coef)

    ours, best = min(timed(lambda X, y: model.fit(X, y).coef_) for _ in range(5))
    print(f"{model}: {ours:.3f} s")
    for solver, settings in solvers.items():
        for setting in settings:  # its wrapper that rescales the columns would change the problem
            seconds, reached = timed(solver, **peer, **setting, normalize=False)
            if reached - best <= 1e-6 or seconds > 30 * ours:
                break
        print(f"  {solver.__name__} {setting}: {seconds:.2f} s, {seconds / ours:.1f}x, excess {reached - best:.1e}")


if __name__ == "__main__":
    for part in (stream, dask):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
