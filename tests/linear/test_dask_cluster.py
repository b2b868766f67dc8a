"""Fits on a cluster of two processes on this machine."""

import os
import uuid
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin, get_worker

import shrinkfast as sf
from tests.samples import classification, close, regression, weights

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning", "ignore:The held-out error is lowest"
)
NAMES = list("abcdef")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path_factory.mktemp("w")}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster, Client(cluster) as client:
        yield client


def read_and_log(file, log, fatal=None):
    Path(log, f"{Path(file).stem} {uuid.uuid4()}").touch()
    if Path(file).stem == fatal and len(list(Path(log).glob(f"{fatal} *"))) == 1:
        os._exit(1)
    return pd.read_parquet(file)


class CountReads(WorkerPlugin):
    """Logs each fragment that Dask's own Parquet reader opens."""

    def setup(self, worker):
        from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine

        read, worker.fragments = ArrowDatasetEngine._read_table.__func__, []

        def logged(cls, fragment, *arguments, **options):
            get_worker().fragments.append(Path(getattr(fragment, "path", fragment)).stem)
            return read(cls, fragment, *arguments, **options)

        ArrowDatasetEngine._read_table = classmethod(logged)


@pytest.mark.slow
def test_a_cluster_reads_each_file_once_and_survives_a_lost_worker(client, tmp_path):
    X, y = regression(600, 6)
    table = pd.DataFrame(X, columns=NAMES).assign(y=y, w=weights(600))
    files, stems = [tmp_path / f"{k}.parquet" for k in range(6)], list("012345")
    for k, file in enumerate(files):
        table[100 * k : 100 * k + 100].to_parquet(file)
    expected = sf.LassoCV(cv=4).fit(table[NAMES], table.y, table.w)

    def check(frame):
        close(sf.LassoCV(cv=4).fit(frame[NAMES], frame.y, frame.w).cv_curve_.mean, expected.cv_curve_.mean)

    client.register_plugin(CountReads())
    check(dd.read_parquet(files))
    fragments = client.run(lambda dask_worker: dask_worker.fragments).values()
    assert sorted(stem for worker in fragments for stem in worker) == stems

    (log := tmp_path / "log").mkdir()
    before = set(client.run(os.getpid).values())
    check(dd.from_map(read_and_log, files, log=log, fatal="4", meta=table[:0]))
    client.wait_for_workers(2, timeout=60)
    assert len(list(log.glob("4 *"))) >= 2 and set(client.run(os.getpid).values()) != before


def die_once(block, folder):
    """On the tenth reading of any block."""
    count = len(list(Path(folder).iterdir()))
    if count == 10:
        try:
            Path(folder, "died").touch(exist_ok=False)
            os._exit(1)
        except FileExistsError:
            pass
    Path(folder, str(count)).touch()
    return block


@pytest.mark.slow
def test_a_logistic_search_survives_the_loss_of_a_worker(client, tmp_path):
    (X, y), w = classification(400, 8), weights(400)
    search = sf.PathCV(sf.GLM("binomial", tol=1e-10), alphas=[0.1, 0.01, 1e-5], cv=3)
    expected = search.fit(X, y, w).cv_curve_.mean
    lazy = da.from_array(X, (200, 8)).map_blocks(die_once, str(tmp_path), meta=X[:0])
    close(search.fit(lazy, y, w).cv_curve_.mean, expected, 1e-7)
    assert (tmp_path / "died").exists()
