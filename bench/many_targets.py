"""`python -m bench.many_targets`: one search over 1,000 targets, beside a loop of `LassoCV`, both at their defaults.

The loop is timed on every tenth target, and multiplied by ten.
"""

import time

import numpy as np

import shrinkfast as sf

SHAPES = [(50_000, 200), (10_000, 200), (500, 30), (100, 1000), (200, 5000)]
TARGETS, EFFECTS, STEP = 1000, 10, 10


def main() -> None:
    rng = np.random.default_rng(0)
    print("| X | one search, s | the loop, s | ratio |")
    for n, p in SHAPES:
        X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
        Y = X @ (rng.normal(size=(p, TARGETS)) * (rng.random((p, TARGETS)) < EFFECTS / p))
        Y += 2 * rng.normal(size=Y.shape)
        some = Y[:, ::STEP].T.copy()
        time.sleep(0.3)  # BLAS threads spin after making the data
        start = time.perf_counter()
        together = sf.PathCV(sf.Lasso()).fit(X, Y).alpha_
        middle = time.perf_counter()
        apart = [sf.LassoCV().fit(X, y).alpha_ for y in some]
        search, loop = middle - start, STEP * (time.perf_counter() - middle)
        assert np.allclose(together[::STEP], apart)
        print(f"| {n:,} x {p:,} | {search:.1f} | {loop:.1f} | {loop / search:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
