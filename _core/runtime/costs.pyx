"""The timing constants behind every choice of algorithm and of thread count.

"Work" is nanoseconds on one core, measured on Zen 5. `python -m bench.costs` fits the main ones on another machine,
and `python -m bench.switches` times both sides of each choice.
"""

from . import cpu

# Threads.
WORK_PER_THREAD = 6e4  # starting and joining one takes about 30 microseconds
WORK_PER_STANDING_THREAD = 1e4
WORK_TO_STAND = 1e6

# Neighbours.
WORK_PER_CELL = {"avx2": 0.15, "avx512": 0.06}.get(cpu.level_name, 0.25)  # of an exact distance, in a scan
WORK_PER_VISIT, WORK_PER_POWER = 20, 10
WORK_PER_FLOAT_PRODUCT, WORK_PER_NARROWED = 0.14, 0.5  # the first is for a whole vector
WORK_PER_NEIGHBOUR, WORK_PER_HIT, WORK_PER_EXACT = 60, 4, 0.4
WORK_PER_BYTE_PRODUCT, WORK_PER_ROUNDED = 0.006, 0.8

# For the routes that are written in NumPy.
PRODUCT = 0.018  # one multiply-add in a matrix product
CELL = 2.0  # to allocate, fill and scale one cell of a square matrix
EIGENVECTORS = 0.09  # times the side cubed
KERNEL_PAIR = 3.0  # of entries in one column, for the products of sparse rows
CALL = 2.5e4  # of the NumPy calls in one iteration


cpdef double product_work(double numbers, Py_ssize_t n_vectors) noexcept nogil:
    """To read a dense matrix and multiply it by some vectors."""
    return numbers * (0.12 + 0.02 * n_vectors)


cdef double byte_product_work(double numbers, Py_ssize_t n_vectors) noexcept nogil:
    """The same in integers."""
    return numbers * (0.015 + 0.005 * n_vectors)


cdef double rounding_work(double numbers) noexcept nogil:
    """To copy floats to bytes."""
    return 0.35 * numbers


cpdef double sparse_product_work(double n_stored, double n_lines) noexcept nogil:
    """The same for a sparse one, and one bundle of vectors."""
    return 0.6 * n_stored + 4.0 * n_lines


cdef double sweep_work(double n_stored, double n_columns) noexcept nogil:
    """For coordinate descent over sparse columns, on a vector of points in single precision."""
    return 0.9 * n_stored + 12.0 * n_columns


cpdef double row_pull_work(double n_stored, double n_rows) noexcept nogil:
    """To multiply CSR by a vector and back, in one pass."""
    return 0.7 * n_stored + 0.5 * n_rows


cpdef double row_pairs_work(double n_stored, double n_rows) noexcept nogil:
    """For the Gram matrix of sparse rows."""
    return n_rows * (2 + 0.5 * (1 + n_stored / n_rows) ** 2)


cdef double sparse_gram_work(double n_rows, double n_columns, double n_stored) noexcept nogil:
    """For that of sparse columns: by pairs, or by bundles if that is less."""
    cdef double by_bundles = sparse_product_work(n_stored, n_columns) * n_columns / 24
    return min(2 * row_pairs_work(n_stored, n_rows), by_bundles) + 6 * n_stored


cpdef double dense_gram_work(double n_samples, double n_variables, double n_wanted) noexcept nogil:
    return n_samples * n_variables * (0.3 + 0.01 * n_wanted)


cpdef double sums_work(double numbers) noexcept nogil:
    """For the first pass over dense X."""
    return 0.25 * numbers


cdef double gather_work(double numbers, bint from_rows) noexcept nogil:
    """To copy columns out of dense X."""
    return numbers * (2 if from_rows else 0.5)


cpdef double loss_work(double n_rows) noexcept nogil:
    """For a loss other than squared error, and its derivatives."""
    return 1.5 * n_rows


cdef double pair_work(double n_rows) noexcept nogil:
    """What a pair of classes adds to a Hessian, however few its columns."""
    return 0.6 * n_rows + 3000


cdef double flow_work(double n_edges) noexcept nogil:
    """For Cox's partial likelihood, at a bundle of points."""
    return 12 * n_edges


cpdef double factor_work(double size) noexcept nogil:
    """For a Cholesky factor."""
    return size * size * size / 100


cpdef double solve_work(double size) noexcept nogil:
    """For one solve with that factor."""
    return 0.2 * size * size + 200


cdef double model_work(double n_watched, double size) noexcept nogil:
    """For one point's Newton step on a factor of that size, and its duality gap."""
    return 3 * solve_work(size) + 40 * n_watched


cdef double new_hessian_work(double n_watched, double size) noexcept nogil:
    """To lay one out and factor that many of its columns, once its entries are known."""
    return 3 * n_watched * n_watched + factor_work(size)


cdef double recursion_work(double size, Py_ssize_t depth) noexcept nogil:
    """For one point's quasi-Newton step."""
    return size * (4 + 0.6 * depth)


cdef double check_work(double pass_work, double n_columns) noexcept nogil:
    """What the path loop spends on a batch, however few its points."""
    return pass_work + 12 * n_columns


cdef double exact_fit_work(double size, double curved) noexcept nogil:
    """To finish one alpha from the one before with that many nonzeros, of which `curved` change the factor."""
    return size * size * (2.4 + curved / 300.0)


cdef double gram_upkeep_work(double n_watched) noexcept nogil:
    """To keep the watched columns' Gram matrix from one batch to the next."""
    return 12.0 * n_watched * n_watched


cdef double gram_rows_work(double n_rows, double iteration_work) noexcept nogil:
    """For rows of the Gram matrix of some columns, from the work of one iteration on those."""
    return n_rows * iteration_work / 10


cdef double coordinate_work(double column_work) noexcept nogil:
    """What one column adds to an iteration of conjugate gradients, on a bundle of points."""
    return 2 * column_work + 38


cdef double group_entry_work(double n_entries) noexcept nogil:
    """What a round on groups takes beside its products, for that many coefficients of all points."""
    return 8 * n_entries


cdef double remote_round_work(double numbers) noexcept nogil:
    """For a task graph that reads that many, which may first have to be loaded or computed."""
    return 2e7 + 3 * numbers
