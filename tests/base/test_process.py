"""How the package behaves in a process: imports, threads, signals and memory."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import shrinkfast as sf
from shrinkfast._base import threads
from shrinkfast._base.threads import count_threads
from tests.samples import close, one_hot, regression

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses signals, fork or /proc")
unsanitized = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer owns the allocator")
MODELS = [sf.LassoCV(cv=3, alphas=20), sf.LassoLars(0.05), sf.RidgeCV(), sf.KNeighborsRegressor()]


def run(code, **environment):
    setup = "import numpy as np, shrinkfast as sf, os, sys, time\nrng = np.random.default_rng(0)\n"
    command = [sys.executable, "-c", setup + textwrap.dedent(code)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_small_dense_fit_loads_only_numpy():
    loaded = run("""
        X, y = rng.normal(size=(50, 4)), rng.normal(size=50)
        for model in sf.Lasso(0.1), sf.LassoCV(), sf.LassoLars(0.1), sf.Ridge(), sf.RidgeCV(), sf.KNeighborsRegressor():
            model.fit(X, y).score(X, y)
        print(*{name.partition(".")[0] for name in sys.modules})
    """).split()
    assert not {"scipy", "sklearn", "pandas", "matplotlib", "tqdm", "dask", "narwhals"} & set(loaded)


def test_no_model_imports_scikit_learn():
    run("""
        for name in sf.__all__:
            if hasattr(getattr(sf, name), "fit"):
                y = rng.integers(2, size=(80, 2)) if name.startswith(("Cox", "Multi")) else rng.integers(1, 3, size=80)
                getattr(sf, name)().fit(rng.normal(size=(80, 4)), y).summary()
        assert "sklearn" not in sys.modules
    """)


def fit_and_predict(model, X, y):
    return model._with().fit(X, y).predict(X)


def test_eight_threads_fit_and_predict_at_once():
    X, y = regression(80, 3000)
    expected, shared = [fit_and_predict(model, X, y) for model in MODELS], sf.Lasso(0.1).fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        fits = [pool.submit(fit_and_predict, model, X, y) for model in MODELS * 4]
        predictions = list(pool.map(shared.predict, [X] * 32))
    for fit, wanted in zip(fits, expected * 4, strict=True):
        close(fit.result(), wanted)
    close(predictions, [shared.predict(X)] * 32, 0)


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda X, y: sf.LinearRegression().fit(X, y), lambda model: model.stderr_),
        (lambda X, y: sf.LinearRegression().fit(X.toarray(), y), lambda model: model.singular_),
        (lambda X, y: sf.Ridge().fit(X, y), lambda model: model.df_),
        (lambda X, y: sf.Ridge().path(X, y), lambda path: path.at(np.pi)[1]),
        (lambda X, y: sf.ElasticNet().path(X, y, alphas=5), lambda path: path.df),
    ],
)
@pytest.mark.slow
def test_threads_share_what_is_computed_on_first_use(make, read):
    X, y = one_hot(1500, [300, 250])
    X = X[:, 1:]
    shared, start = make(X, y), threading.Barrier(4)

    def use():
        start.wait()
        return read(shared)

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(use) for _ in range(4)]
    close([job.result() for job in jobs], [read(make(X, y))] * 4)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_no_module_turns_the_gil_back_on(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    run("""
        import importlib, pkgutil
        for module in pkgutil.walk_packages(sf.__path__, "shrinkfast."):
            importlib.import_module(module.name)
        assert not sys._is_gil_enabled()
    """)


@unsanitized
@pytest.mark.slow
def test_every_model_fits_on_the_smallest_usual_stack():
    """That is musl's, of 128 kB. The solvers' own threads get the same."""
    assert "fitted" in run("""
        import threading, scipy.sparse as sp
        from tests.samples import ESTIMATORS, make, regression, target
        def fit():
            for X, y in regression(3000, 20), regression(60, 1200), regression(300, 6, density=0.3):
                X = X if X.all() else sp.csr_array(X)
                for name in ESTIMATORS:
                    if name not in ("BestSubset", "DebiasedLasso") or X.shape[1] == 20:
                        make(name, n_jobs=2).fit(X, target(name, y))
            lopsided = 1.5 ** -np.arange(500.0)[:, None]  # for a deep tree
            for X in lopsided, rng.normal(size=(20_000, 3)), rng.normal(size=(2000, 70)):
                for algorithm in "auto", "kd_tree", "brute":
                    sf.KNeighborsRegressor(algorithm=algorithm, leaf_size=1).fit(X, X).predict(X)
            print("fitted")
        threading.stack_size(128 << 10)
        thread = threading.Thread(target=fit)
        thread.start()
        thread.join()
    """)


@pytest.mark.slow
def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y = regression(80, 3000)
    with joblib.Parallel(2) as parallel:
        fits = parallel(joblib.delayed(fit_and_predict)(model, X, y) for model in MODELS)
        counts = parallel(joblib.delayed(count_threads)(None) for _ in range(2))
    close(fits, [fit_and_predict(model, X, y) for model in MODELS])
    assert sum(counts) <= max(2, os.cpu_count())
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert count_threads(None) == 1 and count_threads(3) == 3


def test_threadpoolctl_limits_the_default():
    with threadpool_limits(1):
        assert count_threads(None) == 1 and count_threads(3) == 3


@pytest.mark.parametrize(
    ("contents", "quota"),
    [(["150000 100000"], 2), (["max 100000"], None), (["50000", "100000"], 1), (["-1", "1"], None)],
)
def test_a_containers_quota_is_read(contents, quota, tmp_path, monkeypatch):
    files = [tmp_path / str(k) for k in range(len(contents))]
    for file, text in zip(files, contents, strict=True):
        file.write_text(text + "\n")
    monkeypatch.setattr(threads, "_QUOTA_FILES", [[tmp_path / "absent"], files])
    monkeypatch.setattr(threads, "_container_quota", threads._container_quota.__wrapped__)
    assert threads._container_quota() == quota and count_threads(-1) <= (quota or os.cpu_count())


def test_n_jobs_reaches_scorers_and_paths(monkeypatch):
    asked = set()
    monkeypatch.setattr(threads, "count_threads", lambda n_jobs: asked.add(n_jobs) or 1)
    X, y = regression(20_000, 200)
    search = sf.LassoCV(n_jobs=1, cv=2, scoring="r2").fit(X, y)
    assert search.path_.predict(X).shape == (20_000, len(search.alphas_)) and asked == {1}


@pytest.mark.slow
def test_a_long_decomposition_in_a_thread_that_outlives_the_main_one():
    assert "fitted" in run("""
        import threading
        def fit():
            threading.main_thread().join()
            X = rng.normal(size=(2000, 1200))
            print("fitted", sf.RidgeCV().fit(X, X[:, 0]))
        threading.Thread(target=fit).start()
    """)


@on_linux
def test_a_forked_child_can_use_threads():
    run("""
        import signal
        X, y = rng.normal(size=(100, 20000)), rng.normal(size=100)
        model = sf.LassoCV(n_jobs=3, alphas=10)
        expected = model.fit(X, y).cv_curve_.mean
        if os.fork() == 0:
            signal.alarm(120)
            os._exit(not np.allclose(model.fit(X, y).cv_curve_.mean, expected))
        assert os.wait()[1] == 0
    """)


@on_linux
@pytest.mark.parametrize(
    "model", ["LassoCV(eps=1e-6, alphas=5000, cv=50)", "Lars(method='stagewise')", "PathCV(sf.PCR(), cv=50)"]
)
def test_ctrl_c_stops_a_long_fit_and_keeps_the_last(model):
    """Each of these fits would take minutes. `bench/claims.py` measures the delay."""
    run(f"""
        import signal
        model = sf.{model}.fit(rng.normal(size=(60, 2)), rng.normal(size=60))
        X, y = rng.normal(size=(2000, 3000)), rng.normal(size=2000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.4)
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            os._exit(model.coef_.shape != (2,))
        sys.exit("the fit ran to its end")
    """)


RESIDENT = """
        def megabytes(field):
            return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) / 1024
"""


@on_linux
@unsanitized
@pytest.mark.slow
def test_a_failed_allocation_is_a_memory_error_and_leaks_nothing():
    run(
        RESIDENT
        + """
        import resource
        X, y = rng.normal(size=(900, 6000)), rng.normal(size=900)
        models = [sf.Lasso(1e-3, n_jobs=1), sf.LassoLars(0.002, n_jobs=1), sf.LassoCV(cv=3, alphas=[1e-3], n_jobs=1)]
        [model.fit(X[:20], y[:20]) for model in models]
        start, failures = megabytes("VmSize"), 0
        for spare in (1, 2, 4, 8, 12) * 3:
            resource.setrlimit(resource.RLIMIT_AS, (int((start + spare) * 2**20), -1))
            for model in models:
                try:
                    model.fit(X, y)
                except MemoryError:
                    failures += 1
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert failures == 45 and megabytes("VmSize") < start + 4, (failures, megabytes("VmSize") - start)
        assert models[0].fit(X, y).score(X, y) > 0.99
    """,
        MALLOC_TRIM_THRESHOLD_="0",
    )


@on_linux
@unsanitized
@pytest.mark.slow
def test_memory_is_flat_over_many_small_fits():
    run(
        RESIDENT
        + """
        X, y = rng.normal(size=(20, 5)), rng.normal(size=20)
        def fit(count):
            for model in [sf.Lasso(0.1), sf.Lasso(0.1), sf.Ridge(), sf.LassoLars(0.1)] * (count // 4):
                model.fit(X, y).predict(X)
        fit(1000)
        start = megabytes("VmRSS")
        fit(25_000)
        assert megabytes("VmRSS") < start + 0.5
    """
    )


@on_linux
@unsanitized
@pytest.mark.slow
def test_a_factor_with_ten_thousand_levels_needs_no_square_of_them():
    run(
        RESIDENT
        + """
        import pandas as pd
        codes = rng.integers(10_000, size=100_000)
        X = pd.DataFrame({"x": rng.normal(size=len(codes)), "shop": pd.Categorical(codes)})
        y = X.x + rng.normal(size=10_000)[codes] + rng.normal(size=len(codes))
        start = megabytes("VmHWM")
        groups = {"x": ["x"], "shop": ["shop"]}
        assert sf.GroupLasso(2e-5).fit(X, y).score(X, y) > 0.6
        assert sf.GLM("binomial", 1e-5, feature_groups=groups).fit(X, y > 0).coef_.all()
        assert megabytes("VmHWM") < start + 200
    """
    )


def test_the_stub_lists_the_public_names():
    stub = Path(sf.__file__).with_suffix(".pyi").read_text()
    assert sorted(ast.literal_eval(re.search(r"__all__ = (\[.*?\])", stub, re.DOTALL)[1])) == sf.__all__
