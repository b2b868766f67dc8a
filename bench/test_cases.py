"""shrinkfast alone on every case, for pytest-benchmark to store and compare. No speed is asserted."""

import numpy as np
import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from threadpoolctl import threadpool_limits

from bench import accuracy, ours
from bench.cases import CASES
from bench.data import MissingDataError


@pytest.mark.parametrize("name", CASES)
def test_case(benchmark: BenchmarkFixture, name: str) -> None:
    with threadpool_limits(1):  # idle BLAS threads would spin into the timing
        try:
            problem = CASES[name].problem()
        except MissingDataError as error:
            pytest.skip(str(error))
        job = ours.job(problem, problem.X)
    benchmark.group = CASES[name].group
    result = benchmark(job.run)[-1]
    with threadpool_limits(1):
        assert np.isfinite(accuracy.score(problem, job.answer(result))).all()
