"""Means, variances and covariances with y, in one pass over X that also reveals NaN.

A column can be 1.7e9 plus noise, so every sum is taken about an origin near its mean, and the mean is kept
as origin + offset.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, frexp, ldexp
from libc.string cimport memset

from ..runtime.costs cimport sparse_product_work, sums_work
from ..runtime.kernels cimport Lines, SparseLines, index_at, lines_from, number_at, simd
from .coarse cimport CoarseMatrix, Visitor, can_pay
from .matrix cimport DenseMatrix, Matrix, SparseMatrix
from ..runtime.memory cimport Arena, ceil_divide, padded
from ..runtime.team cimport Team

import numpy as np

cdef object zeros = np.zeros

cdef double CONSTANT = 4 * DBL_EPSILON  # a column whose sd is this share of its mean varies only by rounding
cdef double LARGEST_SQUARE = 1e280
cdef double SMALLEST_SQUARE = 1e-280

cdef enum:
    ROWS_AT_A_TIME = 2048
    SPARSE_RUN = 2048  # entries
    COLUMNS_PER_TASK = 1024  # their three sums stay in the first-level cache
    MAX_ROW_PARTS = 64
    ORIGIN_SHARE = 64  # the mean of 1/64 of the rows is within 8 sd of the mean of all

cdef enum Verdict:
    FINE
    NOT_FINITE  # or too large to square
    FAR_FROM_ORIGIN  # the sums have lost digits: take them again about the means
    TOO_SMALL  # some column's variance underflows

VERDICTS = FINE, NOT_FINITE, FAR_FROM_ORIGIN, TOO_SMALL


cdef struct Sums:
    Lines lines
    bint by_rows
    Py_ssize_t n_rows, n_columns, per_task, n_parts, stride
    const double* w
    const double* wy
    double* sums
    void* team


cdef int sums_task(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Sums* s = <Sums*>job
    cdef Py_ssize_t column = task // s.n_parts * s.per_task
    return sum_part(s, task % s.n_parts, column, min(s.per_task, s.n_columns - column))


cdef int sum_strip(void* job, Py_ssize_t column, Py_ssize_t width) except -1 nogil:
    return sum_part(<Sums*>job, 0, column, width)


cdef int sum_part(const Sums* s, Py_ssize_t part, Py_ssize_t column, Py_ssize_t width) except -1 nogil:
    cdef Py_ssize_t row = part * s.n_rows // s.n_parts, stop = (part + 1) * s.n_rows // s.n_parts, height
    cdef double* sums = s.sums + 3 * part * s.stride + column
    cdef Lines lines
    while row < stop:
        height = min(ROWS_AT_A_TIME, stop - row)
        lines = lines_from(s.lines, row, column) if s.by_rows else lines_from(s.lines, column, row)
        lines.shift += column
        if s.by_rows:
            simd.sums_across(&lines, height, width, s.w + row, s.wy + row, sums, s.stride)
        else:
            simd.sums_along(&lines, width, height, s.w + row, s.wy + row, sums, s.stride)
        (<Team>s.team).poll(sums_work(height * width))
        row += height
    return 0


cdef int dense_sums(Sums s, double* out, Arena arena, Team team) except -1 nogil:
    """Short rows are split into a fixed number of parts, so that the result does not depend on the threads."""
    cdef double work = sums_work(<double>s.n_rows * s.n_columns)
    cdef Py_ssize_t threads = team.threads(work), p = s.n_columns, part, k
    if not (s.by_rows and p <= COLUMNS_PER_TASK and s.n_rows >= 2 * ROWS_AT_A_TIME):
        s.per_task = ceil_divide(p, threads * ceil_divide(p, threads * COLUMNS_PER_TASK))
        return team.run(sums_task, &s, ceil_divide(p, s.per_task), work)
    s.n_parts, s.per_task, s.stride = min(s.n_rows // ROWS_AT_A_TIME, MAX_ROW_PARTS), p, padded(p)
    s.sums = arena.zeros(3 * s.n_parts * s.stride)
    team.run(sums_task, &s, s.n_parts, work)
    for part in range(s.n_parts):
        for k in range(3):
            simd.axpy(1, s.sums + (3 * part + k) * s.stride, out + k * (p + 1), p)
    return 0


cdef struct SparseSums:
    void* X
    Py_ssize_t n_parts, stride
    const double* w
    const double* wy
    double* sums
    double* scratch  # for each part of the rows: its own sums, and the recent ones; NULL for few rows
    void* team


cdef int sparse_sums(SparseMatrix X, SparseSums job, Arena arena) except -1 nogil:
    """The parts depend only on X, and so does the result."""
    cdef Py_ssize_t size = 3 * job.stride, part
    job.n_parts = X.count_parts()
    if X.by_rows and X.n_stored > max(SPARSE_RUN, 4 * size):
        job.scratch = arena.zeros(2 * job.n_parts * size)
    elif X.by_rows:
        job.n_parts = 1
    (<Team>job.team).run(sparse_sums_task, &job, job.n_parts, 2 * sparse_product_work(X.n_stored, X.n_lines))
    if job.scratch != NULL:
        for part in range(job.n_parts):
            simd.axpy(1, job.scratch + 2 * part * size, job.sums, size)
    return 0


cdef int sparse_sums_task(void* argument, Py_ssize_t part, Py_ssize_t thread) except -1 nogil:
    cdef const SparseSums* job = <SparseSums*>argument
    cdef double* own = job.sums if job.scratch == NULL else job.scratch + 6 * part * job.stride
    return add_sparse_lines(<SparseMatrix>job.X, job, part, own, NULL if job.scratch == NULL else own + 3 * job.stride)


cdef int add_sparse_lines(SparseMatrix X, const SparseSums* job, Py_ssize_t part, double* sums,
                          double* recent) except -1 nogil:
    """A long run of equal terms rounds the same way each time, so runs are first summed apart, in `recent`."""
    cdef SparseLines lines = X.lines
    cdef Py_ssize_t stride = job.stride, last = (part + 1) * X.n_lines // job.n_parts, line, k, i, j, start, stop
    cdef Py_ssize_t summed = 0, run = max(SPARSE_RUN, 4 * stride)
    cdef const double* w = job.w
    cdef const double* wy = job.wy
    cdef double* out = sums if recent == NULL else recent
    cdef double x, weight, pull, first, second, third
    for line in range(part * X.n_lines // job.n_parts, last):
        start, stop = index_at(lines.starts, line, lines.wide), index_at(lines.starts, line + 1, lines.wide)
        if X.by_rows:
            weight, pull = w[line], wy[line]
            for k in range(start, stop):
                j, x = index_at(lines.indices, k, lines.wide), number_at(lines.values, k, lines.single)
                out[j] += weight * x
                out[stride + j] += weight * x * x
                out[2 * stride + j] += pull * x
            if recent != NULL and (stop - summed > run or line == last - 1):
                simd.axpy(1, recent, sums, 3 * stride)
                memset(recent, 0, 3 * stride * sizeof(double))
                summed = stop
        else:
            while start < stop:
                first = second = third = 0
                for k in range(start, min(start + SPARSE_RUN // 8, stop)):
                    i, x = index_at(lines.indices, k, lines.wide), number_at(lines.values, k, lines.single)
                    first, second, third = first + w[i] * x, second + w[i] * x * x, third + wy[i] * x
                sums[line] += first
                sums[stride + line] += second
                sums[2 * stride + line] += third
                start += SPARSE_RUN // 8
        if line % 256 == 0:
            (<Team>job.team).poll(512.0 * X.n_stored / X.n_lines)
    return 0


def column_sums(Matrix X, const double[:] y, const double[::1] weights, double total_weight,
                const double[::1] origin, Team team, CoarseMatrix coarse=None):
    """The means of [X, y] less `origin`, their variances, and cov(y, X). Sparse X is summed about zero. Any `coarse`
    copy is made in the same pass."""
    cdef Py_ssize_t n = X.n_rows, p = X.n_columns, i, block
    cdef int exponent
    cdef double rest = 1 / frexp(total_weight, &exponent), unit = ldexp(1, -exponent)
    cdef Arena arena = Arena()
    cdef double* w = arena.doubles(n)
    cdef double* wy = arena.doubles(n)
    cdef double d, y_offset, y_square
    cdef Sums s
    result = zeros((3, p + 1))
    cdef double[:, ::1] sums = result
    with nogil:
        # The weights keep their mantissas, so that counts of dummies are summed exactly.
        for block in range(ceil_divide(n, ROWS_AT_A_TIME)):
            y_offset = y_square = 0
            for i in range(block * ROWS_AT_A_TIME, min((block + 1) * ROWS_AT_A_TIME, n)):
                w[i] = unit if weights is None else unit * weights[i]
                d = y[i] - origin[p]
                wy[i] = w[i] * d
                y_offset += wy[i]
                y_square += wy[i] * d
            sums[0, p] += y_offset
            sums[1, p] += y_square
    if isinstance(X, DenseMatrix):
        s.lines, s.by_rows, s.n_rows, s.n_columns = (<DenseMatrix>X).lines, X.by_rows, n, p
        s.lines.shift, s.w, s.wy, s.team = &origin[0], w, wy, <void*>team
        s.n_parts, s.sums, s.stride = 1, &sums[0, 0], p + 1
        if not (coarse is not None and can_pay(X) and coarse.make(X, Visitor(sum_strip, &s), team)):
            with nogil:
                dense_sums(s, &sums[0, 0], arena, team)
    else:
        with nogil:
            sparse_sums(<SparseMatrix>X, SparseSums(<void*>X, 1, p + 1, w, wy, &sums[0, 0], NULL, <void*>team), arena)
    y_offset = rest * sums[0, p]
    for i in range(p + 1):
        sums[0, i] *= rest
        sums[1, i] = rest * sums[1, i] - sums[0, i] * sums[0, i]
        sums[2, i] = rest * sums[2, i] - sums[0, i] * y_offset
    return result[0], result[1], result[2:, :p]


def guess_origin(Matrix X, const Py_ssize_t[::1] rows, const double[:, ::1] Y, const double[::1] weights):
    """Near the means of [X, Y]: those of a few rows, from the heaviest on. Zero for sparse X."""
    cdef Py_ssize_t n = X.n_rows if rows is None else rows.shape[0], p = X.n_columns, t = Y.shape[1]
    cdef Py_ssize_t count = 1 + n // ORIGIN_SHARE, heaviest = 0, i, j, k, anchor
    cdef Arena arena = Arena()
    cdef Py_ssize_t* at = arena.indices(count)
    cdef double* shares = arena.doubles(count)
    cdef double total = 0
    cdef bint dense = isinstance(X, DenseMatrix)
    cdef Lines lines
    result = zeros(p + t)
    cdef double[::1] origin = result
    if dense:
        lines = (<DenseMatrix>X).lines
    with nogil:
        if weights is not None:
            for k in range(n):
                i = k if rows is None else rows[k]
                if weights[i] > total:
                    heaviest, total = k, weights[i]
        total = 0
        for k in range(count):
            at[k] = (heaviest + k) % n if rows is None else rows[(heaviest + k) % n]
            shares[k] = 1 if weights is None else weights[at[k]]
            total += shares[k]
        # Summing differences from one row makes the origin of a constant column exact.
        anchor = at[0]
        for k in range(1, count):
            shares[k] /= total
            for j in range(t):
                origin[p + j] += shares[k] * (Y[at[k], j] - Y[anchor, j])
        for j in range(t):
            origin[p + j] += Y[anchor, j]
        if dense:
            add_mean_of_rows(lines, X.by_rows, p, at, shares, count, &origin[0], arena)
    return result


cdef int add_mean_of_rows(Lines lines, bint by_rows, Py_ssize_t n_columns, const Py_ssize_t* rows,
                          const double* shares, Py_ssize_t count, double* mean, Arena arena) except -1 nogil:
    cdef Py_ssize_t row_step = lines.stride if by_rows else 1, column_step = 1 if by_rows else lines.stride, j, k
    cdef double* anchor = arena.doubles(n_columns)
    for j in range(n_columns):
        mean[j] = anchor[j] = number_at(lines.data, rows[0] * row_step + j * column_step, lines.type)
    if by_rows:
        lines.shift = anchor
        for k in range(1, count, 16):
            lines.picks = rows + k
            simd.combine(&lines, min(16, count - k), n_columns, shares + k, 0, 1, 1, 1, mean, 0)
        return 0
    for j in range(n_columns):
        for k in range(1, count):
            mean[j] += shares[k] * (number_at(lines.data, rows[k] + j * column_step, lines.type) - anchor[j])
    return 0


def judge(const double[::1] origin, const double[::1] offset, double[::1] variances, double far):
    """Sets the variance of constant columns to zero. Returns a `Verdict` and the column it is about.

    A column is far from its origin when offset^2 > `far` * variance.
    """
    cdef Py_ssize_t j, distant = -1, tiny = -1
    cdef double mean, rounding
    for j in range(origin.shape[0]):
        mean = origin[j] + offset[j]
        if not fabs(variances[j]) + mean * mean <= LARGEST_SQUARE:
            return NOT_FINITE, j
        rounding = (CONSTANT * mean) * (CONSTANT * mean)
        if offset[j] * offset[j] > far * max(variances[j], rounding):
            distant = j
        if variances[j] < SMALLEST_SQUARE and rounding < SMALLEST_SQUARE:
            tiny = j if offset[j] != 0 or variances[j] > 0 else tiny
            variances[j] = 0
        elif variances[j] <= rounding:
            variances[j] = 0
    if distant >= 0:
        return FAR_FROM_ORIGIN, distant
    return TOO_SMALL if tiny >= 0 else FINE, tiny
