"""Threads, signals, memory limits and imports."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shrinkfast as sf

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals and limits")


def run(script):
    prelude = f"import sys; sys.path.insert(0, {str(Path(sf.__file__).parents[1])!r})\n"
    prelude += "import numpy as np, shrinkfast as sf; r = np.random.default_rng(0)\n"
    subprocess.run([sys.executable, "-c", prelude + script], check=True, timeout=120)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_many_threads_share_a_model(algorithm):
    X = np.random.default_rng(0).normal(size=(3000, 6))
    model = sf.KNeighborsRegressor(algorithm=algorithm, n_jobs=2).fit(X, X[:, 0])
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict, np.split(X, 8) * 3))
    assert_array_equal(np.concatenate(results), np.tile(model.predict(X), 3))


def test_a_fit_needs_only_numpy():
    run("""
sf.KNeighborsRegressorCV().fit(r.random((60, 3)), r.random(60)).predict(r.random((9, 3)))
assert not {"scipy", "sklearn", "pandas"} & set(sys.modules)
""")


@linux_only
def test_fork_after_use():
    run("""
import os
X = r.random((20000, 3))
tree = sf.KDTree(X, n_jobs=2)
expected = tree.query(X, 3)
if os.fork() == 0:
    os._exit(not np.array_equal(tree.query(X, 3), expected))
assert os.wait()[1] == 0
""")


@linux_only
def test_ctrl_c_stops_a_search_and_leaves_the_tree_usable():
    """Each of these searches would outlast the time limit."""
    run("""
import signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
X = r.random((100_000, 60), "f4")
Q = np.tile(X, (10, 1))
for p, algorithm, n_jobs in [(2, "brute", 1), (1, "brute", 2), (2, "kd_tree", 2), (1.5, "kd_tree", 1)]:
    tree = sf.KDTree(X, p=p, algorithm=algorithm, n_jobs=n_jobs)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.15)
        tree.query(Q, 2)
        raise AssertionError("not interrupted")
    except KeyboardInterrupt:
        assert tree.query(X[7:8])[1] == 7
""")


@linux_only
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer reserves address space")
def test_a_failed_allocation_is_a_memory_error_and_leaks_nothing():
    run("""
import resource
X = r.random((60_000, 100))
tree = sf.KDTree(X, algorithm="brute", n_jobs=1)
def size():
    return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
calls = {0.2: lambda: tree.query(X[:200]), 0.5: lambda: sf.KDTree(X), 1.05: lambda: sf.KDTree(X, 1)}
for spare, call in calls.items():
    before = size()
    resource.setrlimit(resource.RLIMIT_AS, (before + int(spare * X.nbytes), -1))
    for _ in range(3):
        try:
            call()
            raise AssertionError("allocated")
        except MemoryError:
            pass
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    assert size() - before < 0.4 * X.nbytes
""")
