"""Every choice between algorithms that is made before the solver starts, from estimated work.

Work is in nanoseconds on one core, at the rates in `_core/runtime/costs.pyx`.
Where the work of iterating cannot be foreseen, it gets the direct route's as a budget: a wrong guess then costs at
most that much again.
"""

import math
from typing import Protocol

import numpy as np

from .._base.types import Matrix
from .._core.runtime.costs import (
    CALL,
    CELL,
    EIGENVECTORS,
    KERNEL_PAIR,
    PRODUCT,
    product_work,
    row_pairs_work,
    row_pull_work,
)
from .._families.base import Family

PATH = 25  # single fits that a path is worth
FACTORED_UP_TO = 2000  # columns whose Gram matrix is formed only to see where a grid may end
MAX_SPARSE_SIDE = 10_000  # of the dense Gram matrix of sparse X

# Iterations that a well-conditioned problem takes, if tall and if wide.
_SOLVE_ITERATIONS, _LEAST_NORM_ITERATIONS, _PATH_ITERATIONS = (40, 22), (130, 42), (130, 65)
_MOST_ITERATIONS = 100_000

# The whole Gram matrix costs about as much as one pass over X for every 40 columns, and a fit takes five.
_COLUMNS_PER_SOLVE = 200
_TALL = 4  # rows for each column, from which the Gram matrix is under a quarter of X
_FEW_COLUMNS = 64
_MANY_TARGETS = 64  # from which X'Y costs much more than taking the first pass's other sums again
_COPIED_CELLS = 2**20
_QUASI_NEWTON_STEPS = 70  # that a well-conditioned wide fit takes
_BANDED_ROWS = 3000
_PILOT_STEP, _GATHERED_PILOT_CELLS = 16, 5_000_000
_PILOT_ROWS, _PILOT_CELLS = 20, 500_000  # a pilot needs so many rows for each column, and pays from that size of X
_NEWTON_FACTOR = 8  # a fit under another loss, over one under squared error
_GROUP_FACTOR = 4  # the same with groups
_SHORTEST_TASK = 1.5e4
# Bytes that a solver holds for each entry of the largest Gram matrix of full rank, and that are never grudged.
_GRAM_SCRATCH, _ROW_SCRATCH, _FREE_SCRATCH = 32, 80, 2**28


class Sized(Protocol):
    """What the choices need to know of a `Problem`."""

    X: Matrix
    n_rows: int
    n_columns: int
    n_targets: int
    n_predictors: int
    family: Family
    is_remote: bool

    @property
    def is_sparse(self) -> bool: ...
    @property
    def has_gram(self) -> bool: ...


def _side(problem: Sized) -> float:
    """Of the smaller Gram matrix."""
    return float(problem.n_columns if problem.X is None else min(problem.X.shape))


def _pairs_in_columns(X: Matrix) -> float:
    """Of sparse X. Where it is stored by rows, its first few stand for all."""
    if X.format == "csc":
        return float(np.sum(np.diff(X.indptr) ** 2.0))
    few = min(X.shape[0], 16)
    counts = np.unique(X.indices[: X.indptr[few]], return_counts=True)[1]
    return float(X.nnz + np.sum(counts * (counts - 1.0)) * (X.shape[0] / few) ** 2)


def gram_work(problem: Sized) -> float:
    """For the smaller Gram matrix."""
    side = _side(problem)
    if problem.X is None:
        return 0.0
    dense = float(problem.X.shape[0]) * problem.n_columns * (0.5 + 0.5 * PRODUCT * side)
    if not problem.is_sparse:
        return dense
    if problem.X.shape[0] <= problem.n_columns:
        return float(KERNEL_PAIR * _pairs_in_columns(problem.X) + 20 * problem.n_columns + CELL * side**2)
    return min(2 * dense, row_pairs_work(problem.X.nnz, problem.X.shape[0])) + CELL * side**2


def factor_work(problem: Sized) -> float:
    side = _side(problem)
    per_cell = 3 * CELL + PRODUCT * (side / 3 + int(problem.n_targets))
    return gram_work(problem) + side * side * per_cell + 6 * CALL


def eigen_work(side: float) -> float:
    return side**2 * (60 + EIGENVECTORS * side)


def decomposition_work(problem: Sized) -> float:
    if not can_decompose(problem):
        return math.inf
    return gram_work(problem) + eigen_work(_side(problem)) + 10 * CALL


def iteration_work(problem: Sized) -> float:
    """For one product of sparse X'X with a vector, and the vector operations around it."""
    columns = min(problem.n_columns, problem.X.nnz)
    return float(row_pull_work(problem.X.nnz, problem.X.shape[0]) + 3 * columns + CALL)


def iterating_work(problem: Sized) -> float:
    """For the iterations of an easy sparse problem."""
    return _SOLVE_ITERATIONS[1] * int(problem.n_targets) * iteration_work(problem)


def _budget(problem: Sized, direct: float, usual: tuple[int, int]) -> int:
    if not problem.is_sparse or problem.has_gram:
        return 0
    budget = min(_MOST_ITERATIONS, direct / (problem.n_targets * iteration_work(problem)))
    return int(budget) if budget >= usual[problem.n_rows <= problem.n_columns] else 0


def solve_budget(problem: Sized, least_norm: bool) -> int:
    """The iterations that one ridge solve may take for each target before it factors; 0 to factor at once."""
    direct = math.inf if _side(problem) > MAX_SPARSE_SIDE else factor_work(problem)
    return _budget(problem, direct, _LEAST_NORM_ITERATIONS if least_norm else _SOLVE_ITERATIONS)


def path_budget(problem: Sized) -> int:
    """The same for a ridge path, before it decomposes."""
    return _budget(problem, decomposition_work(problem), _PATH_ITERATIONS)


def factors_if_delicate(problem: Sized) -> bool:
    """Whether the last digits of an ill-conditioned sparse fit are worth a direct route."""
    return _side(problem) <= 1000


def can_decompose(problem: Sized) -> bool:
    return not problem.is_sparse or _side(problem) <= MAX_SPARSE_SIDE


def defers_errors(problem: Sized) -> bool:
    """Whether least squares should leave its decomposition until standard errors are asked for."""
    return problem.X is not None and eigen_work(_side(problem)) > 0.5 * gram_work(problem) + 5 * CALL


def defers_xy(problem: Sized) -> bool:
    """Whether the first pass should leave X'Y until it is asked for. A fit through XX' has no use for it."""
    return problem.n_targets >= _MANY_TARGETS and not problem.is_sparse and problem.n_rows < problem.n_columns


def leading_budget(problem: Sized, count: int) -> tuple[int, int]:
    """For that many leading components: the vectors to iterate at once, and those in all that cost as much as
    decomposing in full. The first is 0 to decompose at once."""
    if problem.X is None or problem.has_gram or count == 0:
        return 0, 0
    if problem.is_sparse:
        block, product = 1, iteration_work(problem)
    else:  # a pass over X costs as much for a few vectors as for one
        block, product = 16, problem.X.size * 2 * 2 * PRODUCT + 2 * CALL
    direct = decomposition_work(problem) / (1 if problem.is_sparse else 1.5)
    # The work of v vectors is v * product + v^2 * pairs.
    pairs = problem.n_columns * (0.25 / block + 2 * PRODUCT) + 150
    most = min(_MOST_ITERATIONS, math.sqrt((product / pairs / 2) ** 2 + direct / pairs) - product / pairs / 2)
    usual = 80 + 10 * count if problem.is_sparse else 8 * (block + count)
    return (block, int(most)) if most >= usual else (0, 0)


def descent_prefers_gram(problem: Sized, solves: int) -> bool:
    """Whether the whole Gram matrix pays, for coordinate descent or LARS that is worth that many single fits."""
    n, p = problem.n_rows, problem.n_columns
    if problem.has_gram or not problem.family.is_quadratic:
        return problem.family.is_quadratic
    if problem.is_remote:
        return n >= p
    if problem.is_sparse:
        return n >= 2 * p and gram_work(problem) < 8 * solves * (iteration_work(problem) + 40 * p) and p <= 2000
    # For a path, which takes in most columns, it pays as soon as it is smaller than X and not nearly singular.
    tall = n >= p * (1.05 if solves >= PATH else _TALL) or p <= min(n, _COLUMNS_PER_SOLVE)
    return p <= _FEW_COLUMNS or (tall and p <= _COLUMNS_PER_SOLVE * solves)


def most_watched(problem: Sized) -> int:
    """The columns from which a solver that wants their Gram matrix is given the whole one."""
    return problem.n_columns // 3 if problem.n_rows >= _TALL * problem.n_columns else problem.n_columns


def descent_work(problem: Sized, solves: int) -> float:
    """For that many single fits, after the first pass; 0 if they are too short for threads, which would spend the
    time waiting for the GIL."""
    stored = problem.n_columns**2 if problem.has_gram else int(problem.X.size)
    work = solves * (0.3 * stored + 40.0 * problem.n_columns)
    work *= problem.n_predictors * (1 if problem.family.is_quadratic else _NEWTON_FACTOR)
    return work if work > _SHORTEST_TASK else 0.0


def stepping_work(problem: Sized, n_alphas: int, has_groups: bool) -> float:
    """For the many small jobs of the path loop, which its threads may stand by for."""
    if problem.family.is_quadratic:
        return descent_work(problem, min(n_alphas, PATH)) * (_GROUP_FACTOR if has_groups else 1)
    return descent_work(problem, min(n_alphas, PATH))


def pilot_step(problem: Sized) -> int:
    """One fit under another loss starts from a fit to one row in so many; 0 if that does not pay."""
    if problem.family.is_quadratic or problem.family.has_kink or problem.is_sparse:
        return 0
    step = max(_PILOT_STEP, problem.X.size // _GATHERED_PILOT_CELLS * problem.is_remote)
    is_large = problem.X.size * problem.n_predictors >= _PILOT_CELLS
    return step if is_large and problem.n_rows >= step * _PILOT_ROWS * problem.n_columns else 0


def first_band(problem: Sized) -> int:
    """The rows of a quantile fit's pilot, and of the band about that which likely holds all that change sides."""
    return int((problem.n_rows * (problem.n_columns + 1)) ** (2 / 3))


def widest_band(problem: Sized) -> int:
    """The most rows with which a band is worth its passes over X; 0 if none is."""
    if not problem.family.has_kink or problem.is_sparse or problem.n_rows < _BANDED_ROWS + 20 * problem.n_columns:
        return 0
    return problem.n_rows // 3


def row_space_budget(problem: Sized, solves: int) -> float:
    """For that many ridge fits under another loss: the quasi-Newton steps at an alpha that cost as much as decomposing
    wide X. It is 0 to decompose at once, and infinite to never do so."""
    if problem.family.is_quadratic or problem.is_remote or problem.n_columns < 2 * problem.n_rows:
        return math.inf
    if problem.family.has_kink:
        return 0.0 if can_decompose(problem) else math.inf
    step = iteration_work(problem) if problem.is_sparse else 2 * product_work(problem.X.size, problem.n_predictors)
    steps = (decomposition_work(problem) + eigen_work(problem.n_rows)) / solves**0.7
    steps /= step + 10 * problem.n_columns * problem.n_predictors
    return float(steps) if steps > _QUASI_NEWTON_STEPS else 0.0


def fold_copies_its_rows(problem: Sized) -> bool:
    """In place of giving the others no weight. Under another loss every row costs time in every round."""
    if problem.family.is_quadratic or problem.is_sparse or problem.is_remote:
        return False
    return problem.n_rows > problem.n_columns and problem.X.size <= _COPIED_CELLS


def solves_at_once(problem: Sized) -> float:
    """How many solvers may run together before their scratch passes a quarter of X. Fewer share the threads."""
    if problem.X is None or problem.is_sparse:
        return math.inf
    per_entry = _GRAM_SCRATCH if problem.has_gram else _ROW_SCRATCH
    return float(max(problem.X.nbytes / 4, _FREE_SCRATCH) / (per_entry * _side(problem) ** 2))


def last_alphas_dominate(problem: Sized, n_alphas: int) -> bool:
    """Whether the large supports at the end of a lasso path would outweigh its passes over X."""
    if problem.X is None:
        return True
    passes = gram_work(problem) / 5 if problem.has_gram else 3.0 * problem.X.size
    return bool(n_alphas * _side(problem) ** 2 > passes)


def prefers_duals(problem: Sized) -> bool:
    """Whether wide ridge with a sign constraint should factor rows against rows, a dozen times."""
    return problem.n_columns >= max(2.5 * problem.n_rows, 300) and factor_work(problem) < 300 * (
        iteration_work(problem) if problem.is_sparse else problem.X.size
    )


def decomposes_for_initial_fit(problem: Sized) -> bool:
    """If not, least squares is not tried and ridge is tuned by folds. That changes the answer, so the limit is a size
    that the docs can state."""
    return not problem.is_sparse or problem.has_gram or _side(problem) <= 3000
