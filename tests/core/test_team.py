"""Threads that stand by between jobs."""

import os
import sys
import threading
import time

import pytest

from shrinkfast._base.threads import make_team
from shrinkfast._core.runtime.team import Team

LARGE = 1e9  # nanoseconds


def test_standing_threads_serve_many_jobs_and_survive_a_failed_one():
    team, seen = Team(lambda: 3), set()

    def invert(item, _):
        seen.add(threading.get_ident())
        time.sleep(1e-3)
        return 1 / item

    with team.standing(LARGE):
        for _ in range(10):
            assert team.map(invert, [1] * 9, LARGE) == [1] * 9
            with pytest.raises(ZeroDivisionError):
                team.map(invert, [1, 1, 1, 0, 0, 1], LARGE)
    assert len(seen) == 3


def test_no_more_items_run_at_once_than_there_are_cores():
    def report(_, share):
        time.sleep(1e-3)
        return threading.get_ident(), share.size

    threads, sizes = zip(*Team(lambda: 12, lambda: 3).map(report, range(20), LARGE), strict=True)
    assert len(set(threads)) <= 3 and set(sizes) == {1}


def test_a_job_may_start_others_on_a_standing_team():
    team = make_team(2)
    with team.standing(LARGE), team.standing(LARGE):
        sums = team.map(lambda a, _: sum(team.map(lambda b, _: a * b, range(5), LARGE)), range(6), LARGE)
    assert sums == [10 * a for a in range(6)]


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_no_thread_outlives_the_call():
    team, before = Team(lambda: 4), set(os.listdir("/proc/self/task"))
    with team.standing(LARGE):
        team.map(lambda item, _: item, range(8), LARGE)
        assert len(set(os.listdir("/proc/self/task")) - before) == 3
    for _ in range(1000):  # a thread reports its end just before it goes
        if set(os.listdir("/proc/self/task")) <= before:
            return
        time.sleep(0.01)
    pytest.fail("a thread is left")
