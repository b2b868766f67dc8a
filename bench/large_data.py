"""`python -m bench.large_data [stream | dask]`: the measurements of docs/large-data.md. Linux only."""

import resource
import sys
import time
from collections.abc import Iterator

import numpy as np

import shrinkfast as sf

COLUMNS, CHUNK_ROWS, FOLDS = 100, 100_000, 10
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
    """One lasso fit on the same Dask array in memory, beside each dask-glm solver at the loosest tolerance that
    comes within 1e-6 of the best objective, as a share of the null objective."""
    import dask.array as da
    from dask_glm import algorithms, families

    n_rows, alpha, rng = 1_000_000, 0.05, np.random.default_rng(0)
    X = rng.normal(size=(n_rows, COLUMNS)) + 0.5 * rng.normal(size=(n_rows, 1))
    y = X @ TRUTH + rng.normal(size=n_rows)
    lazy_X, lazy_y = (da.from_array(a, chunks=(CHUNK_ROWS, -1)[: a.ndim], name=False).persist() for a in (X, y))

    def timed(fit):
        time.sleep(0.3)
        start = time.perf_counter()
        coef = np.asarray(fit())
        seconds = time.perf_counter() - start
        return seconds, (np.mean((y - X @ coef) ** 2) + 2 * alpha * np.abs(coef).sum()) / np.mean(y**2)

    ours, best = min(timed(lambda: sf.Lasso(alpha, fit_intercept=False).fit(lazy_X, lazy_y).coef_) for _ in range(5))
    print(f"shrinkfast: {ours:.3f} s")
    # dask-glm minimizes RSS + lamduh |b|; its wrapper that rescales the columns would change the problem.
    shared = {"family": families.Normal, "regularizer": "l1", "lamduh": 2 * n_rows * alpha, "normalize": False}
    for solver, settings in [
        (algorithms.proximal_grad, [{"tol": 10.0**-k, "max_iter": 1000} for k in range(4, 10)]),
        (algorithms.admm, [{"rho": 2.0 * CHUNK_ROWS, "abstol": 10.0**-k, "reltol": 10.0**-k} for k in range(2, 7)]),
    ]:
        for setting in settings:
            seconds, objective = timed(lambda s=solver, setting=setting: s(lazy_X, lazy_y, **shared, **setting))
            if objective - best <= 1e-6 or seconds > 100 * ours:
                break
        print(f"{solver.__name__} {setting}: {seconds:.2f} s, {seconds / ours:.0f}x, excess {objective - best:.1e}")


if __name__ == "__main__":
    for part in (stream, dask):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
