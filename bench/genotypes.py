"""`python -m bench.genotypes FOLDER`: a lasso path on int8 genotypes on disk, beside adelie on its SNP matrix.

The files take 12 GB and are kept in FOLDER. Each fit has a process of its own. Linux only.
"""

import argparse
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from bench import peers
from bench.peers.common import available_cores

N_ROWS, N_COLUMNS, N_EFFECTS, BLOCK = 10_000, 500_000, 200, 2000
REDRAWN = 0.3  # the chance that a marker does not share the draw of the one before, which gives linkage


def generate(folder: Path) -> None:
    """Allele counts in both orders, and a trait of which they explain half."""
    rng, shape = np.random.default_rng(0), (N_ROWS, N_COLUMNS)
    copies = [np.lib.format.open_memmap(folder / f"{o}.npy", "w+", np.int8, shape, o == "F") for o in "FC"]
    draws, block = rng.integers(256, size=(2, N_ROWS), dtype=np.uint8), np.empty((BLOCK, N_ROWS), np.int8)
    for start in range(0, N_COLUMNS, BLOCK):
        for column, limit in zip(block, rng.integers(13, 128, BLOCK), strict=True):
            fresh, chance = np.frombuffer(rng.bytes(4 * N_ROWS), np.uint8).reshape(2, 2, N_ROWS)
            draws ^= (draws ^ fresh) * (chance < int(256 * REDRAWN))
            column[:] = (draws < int(limit)).sum(axis=0, dtype=np.int8)
        for X in copies:
            X[:, start : start + BLOCK] = block.T
    signal = copies[0][:, rng.choice(N_COLUMNS, N_EFFECTS, replace=False)] @ rng.normal(size=N_EFFECTS)
    y = (signal - signal.mean()) / signal.std() + rng.normal(size=N_ROWS)
    np.save(folder / "y.npy", (y - y.mean()) / y.std())


def save_objectives(folder: Path, name: str, alphas: np.ndarray, columns: np.ndarray, coefs: np.ndarray) -> None:
    X, y = np.load(folder / "F.npy", mmap_mode="r"), np.load(folder / "y.npy")
    fits = sum(X[:, columns[i : i + 500]] @ coefs[:, i : i + 500].T for i in range(0, len(columns), 500))
    np.save(folder / name, (y[:, None] - fits).var(axis=0) + 2 * alphas * np.abs(coefs).sum(axis=1))


def ours(folder: Path, order: str, eps: float) -> None:
    import shrinkfast as sf

    X, y, peak = np.load(folder / f"{order}.npy", mmap_mode="r"), np.load(folder / "y.npy"), [0]

    def watch_memory() -> None:
        while True:
            peak[0] = max(peak[0], int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]))
            time.sleep(0.05)

    threading.Thread(target=watch_memory, daemon=True).start()
    X.max()  # as for adelie, the file is in the system's cache
    start = time.perf_counter()
    path = sf.Lasso().path(X, y, alphas=100, eps=eps)
    print(
        f"shrinkfast, {order} order: {time.perf_counter() - start:.1f} s, {peak[0] / 1024:.0f} MB of its own, "
        f"{path.sparse_coefs[[-1]].nnz:,} nonzeros at the end"
    )
    coefs = path.sparse_coefs
    columns = np.unique(coefs.indices)
    np.save(folder / "alphas.npy", path.alphas)
    save_objectives(folder, "ours.npy", path.alphas, columns, coefs[:, columns].toarray())


def adelie(folder: Path, tolerances: list[float]) -> None:
    """Up to the first tolerance that comes within 1e-6 of our objective, as a share of the null objective."""
    import adelie

    file, alphas, threads = folder / "adelie.snpdat", np.load(folder / "alphas.npy"), available_cores()
    handler = adelie.io.snp_unphased(str(file))
    if not file.exists():
        handler.write(np.load(folder / "F.npy", mmap_mode="r"), n_threads=threads)
    X, loss = adelie.matrix.snp_unphased(handler, n_threads=threads), adelie.glm.gaussian(np.load(folder / "y.npy"))
    for tol in tolerances:
        start = time.perf_counter()
        settings = {"tol": tol, "n_threads": threads, "early_exit": False, "progress_bar": False}
        coefs = adelie.grpnet(X, loss, lmda_path=alphas, **settings).betas
        seconds, columns = time.perf_counter() - start, np.unique(coefs.indices)
        save_objectives(folder, "adelie.npy", alphas, columns, coefs[:, columns].toarray())
        excess = (np.load(folder / "adelie.npy") - np.load(folder / "ours.npy")).max()
        print(f"adelie, tol {tol:.0e}: {seconds:.1f} s, excess {excess:.1e}", flush=True)
        if excess <= 1e-6:
            break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--eps", type=float, default=0.01, help="the last alpha over the first")
    parser.add_argument("--tol", type=float, nargs="+", default=[1e-7, 1e-8, 1e-9, 1e-10], help="for adelie")
    parser.add_argument("--only", choices=["F", "C", "adelie"], help="our fit in that order, or adelie's")
    options = parser.parse_args()
    if not (options.folder / "y.npy").exists():
        options.folder.mkdir(exist_ok=True)
        generate(options.folder)
    if options.only == "adelie":
        adelie(options.folder, options.tol)
    elif options.only:
        ours(options.folder, options.only, options.eps)
    else:
        for python, part in (sys.executable, "C"), (sys.executable, "F"), (peers.interpreter("adelie"), "adelie"):
            subprocess.run([python, "-m", "bench.genotypes", *sys.argv[1:], "--only", part], check=True)


if __name__ == "__main__":
    main()
