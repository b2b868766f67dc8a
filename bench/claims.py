"""`python -m bench.claims [NAME ...]`: what docs/speed.md reports beyond the comparison table. Linux only."""

import functools
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import scipy.sparse as sp

import shrinkfast as sf
from bench import data
from bench.timing import best

FIRST_FIT = """
import time, numpy as np
X = np.random.default_rng(0).normal(size=(100, 5))
start = time.perf_counter()
{}.fit(X, X[:, 0]).predict(X)
print(time.perf_counter() - start)
"""


def start_up() -> None:
    """The import and a first small fit, after NumPy's import."""
    for model in [
        "import shrinkfast as sf; sf.Lasso(0.1)",
        "import shrinkfast as sf; sf.KNeighborsRegressor()",
        "from sklearn.linear_model import Lasso; Lasso(0.1)",
    ]:
        runs = [float(subprocess.check_output([sys.executable, "-c", FIRST_FIT.format(model)])) for _ in range(7)]
        print(f"{model}: {1e3 * min(runs):.1f} ms")


def calls() -> None:
    """Small calls on the diabetes data, beside scikit-learn's."""
    from sklearn import datasets, linear_model, neighbors

    X, y = datasets.load_diabetes(return_X_y=True)
    for name, module, arguments in [
        ("Lasso", linear_model, [0.1]),
        ("Ridge", linear_model, []),
        ("KNeighborsRegressor", neighbors, []),
    ]:
        classes = getattr(sf, name), getattr(module, name)
        fit = [best(lambda cls=cls, arguments=arguments: cls(*arguments).fit(X, y)) for cls in classes]
        predict = [best(functools.partial(cls(*arguments).fit(X, y).predict, X[:1])) for cls in classes]
        for call, (ours, theirs) in [("fit", fit), ("predict, one row", predict)]:
            print(f"{name} {call}: {1e6 * ours:.1f} us against {1e6 * theirs:.0f} us, {theirs / ours:.1f}x")


def lars_and_ridge() -> None:
    """A whole exact lasso path beside a ridge path, on tall data."""
    for n, p in [(5_000, 300), (100_000, 100)]:
        X, y = data.gaussian(n, p, rho=0.5)
        time.sleep(0.3)
        lars, ridge = (best(functools.partial(model.path, X, y)) for model in (sf.LassoLars(), sf.Ridge()))
        print(f"{n} x {p}: LARS {1e3 * lars:.1f} ms, ridge {1e3 * ridge:.1f} ms")


def growth() -> None:
    """Time at ten times the rows of tall cases, and ten times the columns of wide ones."""
    jobs = {
        "path": lambda X, y: sf.Lasso().path(X, y, eps=1e-3 if X.shape[0] > X.shape[1] else 1e-2),
        "CV": lambda X, y: sf.LassoCV(cv=10, eps=1e-2).fit(X, y),
        "LARS": lambda X, y: sf.LassoLars().path(X, y),
        "RidgeCV": lambda X, y: sf.RidgeCV().fit(X, y),
    }
    gaussian = functools.partial(data.gaussian, rho=0.4)
    for make, small, large, names in [
        (gaussian, (100_000, 100), (1_000_000, 100), jobs),
        (gaussian, (200, 20_000), (200, 200_000), jobs),
        (data.documents, (10_000, 50_000), (100_000, 50_000), ["path"]),
    ]:
        problems = make(*small), make(*large)
        for name in names:
            time.sleep(0.3)
            before, after = (best(functools.partial(jobs[name], *problem)) for problem in problems)
            print(f"{name} {small} to {large}: {1e3 * before:.1f} to {1e3 * after:.0f} ms, {after / before:.1f}x")


def interrupts() -> None:
    """The longest delay between Ctrl-C and the end of a long call."""
    rng = np.random.default_rng(0)
    square, tall, text = (
        rng.normal(size=(4000, 6000)),
        rng.normal(size=(40_000, 3000)),
        data.documents(200_000, 100_000)[0],
    )
    smooth = square[:2500, :2400].cumsum(axis=1).cumsum(axis=1).cumsum(axis=1)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for model, X in [
        (sf.LassoCV(), square),
        (sf.Lasso(1e-4), tall),
        (sf.ElasticNetCV(), sp.csr_array(text)),
        (sf.LassoLars(0), square),
        (sf.PathCV(sf.Bridge()), square),
        (sf.Ridge(), np.vstack([square, square[:2100] ** 2])),
        (sf.RidgeCV(), tall),
        (sf.PCR(), square),
        (sf.LinearRegression(), smooth),
    ]:
        delays = []
        for after in (0.1, 0.4, 0.9, 1.6):
            start = time.perf_counter()
            try:
                signal.setitimer(signal.ITIMER_REAL, after)
                model.fit(X, rng.normal(size=X.shape[0]))
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                delays.append(time.perf_counter() - start - after)
            while _busy():
                pass  # an abandoned LAPACK call is still running
        print(f"{model!r} on {X.shape}: {1e3 * max(delays):.0f} ms over {len(delays)} interrupts")


def _busy() -> bool:
    start = time.process_time()
    time.sleep(0.1)
    return time.process_time() - start > 0.05


def huge() -> None:
    """More than 2^31 float32 cells, tall and wide, with effects in the last rows and columns. Needs 10 GB."""
    cells = np.empty(2_200_000_000, dtype=np.float32)
    np.random.default_rng(0).random(out=cells, dtype=np.float32)
    for shape, order in [
        ((22_000_000, 100), "C"),
        ((22_000_000, 100), "F"),
        ((1000, 2_200_000), "C"),
        ((1000, 2_200_000), "F"),
    ]:
        X = cells.reshape(shape, order=order)
        y = 3.0 * X[:, -1].astype(float) - 2.0 * X[:, 1].astype(float)
        start = time.perf_counter()
        model = sf.Lasso(0.01).fit(X, y)
        seconds, used = time.perf_counter() - start, np.flatnonzero(model.coef_)
        residual = y - model.predict(X)
        pulls = [np.mean(X[:, j] * residual) for j in used]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{shape} {order}: {seconds:.1f} s, columns {used}, gradients {np.round(pulls, 12)}, peak {peak:.1f} GB")


CLAIMS = [start_up, calls, lars_and_ridge, growth, interrupts, huge]

if __name__ == "__main__":
    for claim in CLAIMS:
        if claim.__name__ in (sys.argv[1:] or [claim.__name__]):
            claim()
