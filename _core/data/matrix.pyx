"""X as the user stores it, and its products with a few vectors, blocked for the caches and threaded."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..runtime.abstract cimport not_implemented
from ..runtime.costs cimport product_work
from ..runtime.kernels cimport FLOAT32, FLOAT64, INT8, UINT8, Lines, lines_from, simd
from ..runtime.memory cimport ceil_divide
from .sparse_products cimport SparseProduct, sparse_multiply
from ..runtime.team cimport Team

import numpy as np

cdef object empty = np.empty

cdef enum:
    DOT_LENGTH = 1024  # with DOT_VECTORS, keeps the vectors in the second-level cache
    DOT_VECTORS = 48
    COMBINE_LINES = 32  # as many streams as the prefetcher follows
    COMBINE_CELLS = 24576  # outputs of one task, kept in the second-level cache
    STRIP = 24  # a multiple of the tile width at every vector level
    UNBLOCKED_WORK = 2000  # a product this small is all in cache
    NUMBERS_PER_TASK = 1 << 17
    MOST_PARTS = 8
    ENTRIES_IN_A_PART = 1 << 15

ctypedef fused index:
    int32_t
    int64_t


cdef struct Product:
    Lines lines
    Py_ssize_t n_lines, length, stride, n_vectors, out_stride, per_task
    const double* vectors
    double sign
    double* out
    void* team


cdef int dots_task(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Product* p = <Product*>job
    cdef Py_ssize_t first = task * p.per_task, count = min(p.per_task, p.n_lines - first)
    cdef Py_ssize_t start = 0, j, length, n_vectors, block
    cdef Lines lines
    while start < p.length:
        length = DOT_LENGTH if p.length - start > 1.5 * DOT_LENGTH else p.length - start
        lines = lines_from(p.lines, first, start)
        if lines.shift != NULL:
            lines.shift += first
        for block in range(ceil_divide(p.n_vectors, DOT_VECTORS)):
            j = block * DOT_VECTORS
            n_vectors = min(DOT_VECTORS, p.n_vectors - j)
            simd.dots(&lines, count, length, p.vectors + j * p.stride + start, p.stride, n_vectors, p.sign,
                      p.out + j * p.out_stride + first, p.out_stride)
            (<Team>p.team).poll(product_work(count * length, n_vectors))
        start += length
    return 0


cdef int dense_dots(Lines lines, Py_ssize_t n_lines, Py_ssize_t length, const double* vectors,
                    Py_ssize_t stride, Py_ssize_t n_vectors, double sign, double* out, Py_ssize_t out_stride,
                    Team team) except -1 nogil:
    """out[j, i] += sign * (line_i - shift[i]) . vectors[j]"""
    cdef Product p
    cdef double work = product_work(<double>n_lines * length, n_vectors)
    if work == 0 or n_vectors == 0:
        return 0
    if work < UNBLOCKED_WORK:
        simd.dots(&lines, n_lines, length, vectors, stride, n_vectors, sign, out, out_stride)
        return 0
    p.lines, p.n_lines, p.length, p.team = lines, n_lines, length, <void*>team
    p.vectors, p.stride, p.n_vectors, p.sign, p.out, p.out_stride = (
        vectors, stride, n_vectors, sign, out, out_stride
    )
    p.per_task = min(NUMBERS_PER_TASK // min(length, DOT_LENGTH), ceil_divide(n_lines, team.threads(work)))
    p.per_task = STRIP * ceil_divide(p.per_task, STRIP)
    return team.run(dots_task, &p, ceil_divide(n_lines, p.per_task), work)


cdef int combine_task(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Product* p = <Product*>job
    cdef Py_ssize_t start = task * p.per_task, length = min(p.per_task, p.length - start), first, count, block
    cdef Lines lines
    for block in range(ceil_divide(p.n_lines, COMBINE_LINES)):
        first = block * COMBINE_LINES
        count = min(COMBINE_LINES, p.n_lines - first)
        lines = lines_from(p.lines, first, start)
        if lines.shift != NULL:
            lines.shift += start
        simd.combine(&lines, count, length, p.vectors + first, p.stride, 1, p.n_vectors, p.sign,
                     p.out + start, p.out_stride)
        (<Team>p.team).poll(product_work(count * length, p.n_vectors))
    return 0


cdef int dense_combine(Lines lines, Py_ssize_t n_lines, Py_ssize_t length, const double* weights,
                       Py_ssize_t stride, Py_ssize_t n_vectors, double sign, double* out,
                       Py_ssize_t out_stride, Team team) except -1 nogil:
    """out[j] += sign * sum_i weights[j, i] (line_i - shift)"""
    cdef Product p
    cdef double work = product_work(<double>n_lines * length, n_vectors)
    if work == 0 or n_vectors == 0:
        return 0
    if work < UNBLOCKED_WORK:
        simd.combine(&lines, n_lines, length, weights, stride, 1, n_vectors, sign, out, out_stride)
        return 0
    p.lines, p.n_lines, p.length, p.team = lines, n_lines, length, <void*>team
    p.vectors, p.stride, p.n_vectors, p.sign, p.out, p.out_stride = (
        weights, stride, n_vectors, sign, out, out_stride
    )
    cdef Py_ssize_t threads = team.threads(work)
    cdef Py_ssize_t rounds = ceil_divide(length, threads * max(COMBINE_CELLS // n_vectors, 4 * STRIP))
    p.per_task = STRIP * ceil_divide(length, STRIP * threads * rounds)
    return team.run(combine_task, &p, ceil_divide(length, p.per_task), work)


cdef const void* address(array, Py_ssize_t* item_size) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    item_size[0] = view.itemsize
    PyBuffer_Release(&view)
    return view.buf


cdef class Matrix:
    """A view of X, which it keeps alive."""

    cdef int multiply(self, bint transposed, const double* shift, const double* vectors, Py_ssize_t stride,
                      Py_ssize_t n_vectors, double* out, Py_ssize_t out_stride, Team team) except -1 nogil:
        """out[j] = X vectors[j], or (X - shift)' vectors[j] if `transposed`. Sparse X ignores the shift."""
        return not_implemented()

    def predict(self, const double[:, ::1] coefs, const double[::1] intercepts, Team team):
        """The rows X coefs[j] + intercepts[j], and whether all are finite, which NaN in X prevents."""
        cdef Py_ssize_t n_vectors = coefs.shape[0], i, j
        if coefs.shape[1] != self.n_columns or intercepts.shape[0] != n_vectors:
            raise ValueError("The coefficients and intercepts do not fit the columns of X.")
        result = empty((n_vectors, self.n_rows))
        cdef double* out = <double*>address(result, &i)
        cdef double total = 0
        if n_vectors and self.n_rows:
            with nogil:
                self.multiply(False, NULL, &coefs[0, 0], self.n_columns, n_vectors, out, self.n_rows, team)
                for j in range(n_vectors):
                    for i in range(self.n_rows):
                        out[i] += intercepts[j]
                    total += simd.dot(out, out, self.n_rows)
                    out += self.n_rows
        return result, isfinite(total)

    def correlate(self, const double[:, ::1] vectors, const double[::1] shift, Team team):
        """The rows (X - shift)' vectors[j]. Sparse X ignores the shift."""
        result = empty((vectors.shape[0], self.n_columns))
        cdef double[:, ::1] out = result
        if vectors.shape[0]:
            with nogil:
                self.multiply(True, &shift[0], &vectors[0, 0], self.n_rows, vectors.shape[0], &out[0, 0],
                              self.n_columns, team)
        return result


@cython.final
cdef class DenseMatrix(Matrix):
    """A C- or Fortran-contiguous array of float64, float32, int8 or uint8."""

    def __cinit__(self, array):
        cdef Py_ssize_t item_size = 0
        self.owner = array
        self.n_rows, self.n_columns = array.shape
        self.n_stored = self.n_rows * self.n_columns
        self.by_rows = array.flags.c_contiguous and self.n_columns > 1  # a lone column is one long line
        self.n_lines = self.n_rows if self.by_rows else self.n_columns
        self.length = self.n_columns if self.by_rows else self.n_rows
        cdef const void* data = address(array, &item_size)
        self.lines = Lines(data, self.length, FLOAT32 if item_size == 4 else FLOAT64, NULL, NULL, NULL)
        if item_size == 1:
            self.lines.type = INT8 if array.dtype.kind == "i" else UINT8

    cdef int multiply(self, bint transposed, const double* shift, const double* vectors, Py_ssize_t stride,
                      Py_ssize_t n_vectors, double* out, Py_ssize_t out_stride, Team team) except -1 nogil:
        cdef Lines lines = self.lines
        cdef Py_ssize_t j
        lines.shift = shift
        for j in range(n_vectors):
            memset(out + j * out_stride, 0, (self.n_columns if transposed else self.n_rows) * sizeof(double))
        return (dense_combine if self.by_rows == transposed else dense_dots)(
            lines, self.n_lines, self.length, vectors, stride, n_vectors, 1, out, out_stride, team
        )


@cython.final
cdef class SparseMatrix(Matrix):
    """A CSR or CSC matrix that passed `inspect_indices`."""

    def __cinit__(self, matrix):
        cdef Py_ssize_t index_size = 0, value_size = 0
        starts, indices, values = self.owner = matrix.indptr, matrix.indices, matrix.data
        self.n_rows, self.n_columns = matrix.shape
        self.n_stored = starts[len(starts) - 1]
        self.by_rows = matrix.format == "csr"
        self.n_lines = self.n_rows if self.by_rows else self.n_columns
        self.length = self.n_columns if self.by_rows else self.n_rows
        self.lines.starts = address(starts, &index_size)
        self.lines.indices = address(indices, &index_size)
        self.lines.values = address(values, &value_size)
        self.lines.wide, self.lines.single = index_size == 8, value_size == 4

    cdef Py_ssize_t count_parts(self) noexcept nogil:
        """Of its lines, for a pass in threads that each need some numbers for every index."""
        cdef Py_ssize_t count = 1
        while count < MOST_PARTS and self.n_stored > 2 * count * (ENTRIES_IN_A_PART + 4 * self.length):
            count *= 2
        return count

    cdef int multiply(self, bint transposed, const double* shift, const double* vectors, Py_ssize_t stride,
                      Py_ssize_t n_vectors, double* out, Py_ssize_t out_stride, Team team) except -1 nogil:
        cdef SparseProduct product = SparseProduct(self.lines, self.n_lines, self.length, self.n_stored)
        return sparse_multiply(product, self.by_rows != transposed, vectors, stride, n_vectors, out, out_stride, team)


def dot(const double[::1] a, const double[::1] b):
    """Without BLAS, whose threads would spin beside ours."""
    return simd.dot(&a[0], &b[0], a.shape[0]) if a.shape[0] else 0.0


def inspect_indices(const index[::1] starts, const index[::1] indices, Py_ssize_t length):
    """'malformed' if an index could lead outside the arrays, 'duplicates' if a cell repeats, else 'ok'."""
    cdef Py_ssize_t n_lines = starts.shape[0] - 1, count = starts[n_lines], i, k, descents = 0
    cdef index low = 0, high = 0
    if starts[0] != 0 or count > indices.shape[0]:
        return "malformed"
    for i in range(n_lines):
        if starts[i] > starts[i + 1]:
            return "malformed"
    with nogil:
        for k in range(count):
            low, high = min(low, indices[k]), max(high, indices[k])
        for k in range(1, count):
            descents += indices[k] <= indices[k - 1]
        for i in range(1, n_lines):
            if 0 < starts[i] < starts[i + 1]:
                descents -= indices[starts[i]] <= indices[starts[i] - 1]
    if count and (low < 0 or high >= length):
        return "malformed"
    if descents == 0:
        return "ok"
    cdef Py_ssize_t[::1] last_line = np.full(length, -1, dtype=np.intp)
    for i in range(n_lines):
        for k in range(starts[i], starts[i + 1]):
            if last_line[indices[k]] == i:
                return "duplicates"
            last_line[indices[k]] = i
    return "ok"
