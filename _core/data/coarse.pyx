"""Dense X at one byte for each number, which is enough to show that most columns stay out of a fit.

Column j is centre_j + step_j q_j + d_j, for integers q_j that span its range and a remainder d_j of measured norm
error_j. A vector v is likewise u + e, where u is a unit times 14-bit integers. For any m,

    (x_j - m)'v = step_j q_j'u + (centre_j - m) sum(u)  +  d_j'u  +  (x_j - m)'e

The first two terms are computed, with q_j'u in exact integer arithmetic. By Cauchy and Schwarz the third is at most
error_j |u|, and the last at most |sqrt(w) (x_j - m)| |e / sqrt(w)| for any weights w. An outlier widens the steps of
its own column alone, and at worst has that column multiplied exactly.

The copy knows nothing of weights or y, so folds and targets share it. X that has bytes is its own copy, without error.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, rint, sqrt
from libc.stdint cimport int16_t
from libc.string cimport memset

from ..runtime.costs cimport byte_product_work, rounding_work
from ..runtime.kernels cimport (
    INT8, LARGEST_SHORT, MAX_BYTE_TERMS, MAX_ROUNDED_WIDTH, ByteProduct, Lines, Rounded, has_bytes, lines_from, simd
)
from ..runtime.memory cimport ceil_divide, padded
from .columns cimport MAX_POINTS

from _thread import allocate_lock

cdef Py_ssize_t FEWEST_ROWS = 32, FEWEST_COLUMNS = 256, FEWEST_CELLS = 1 << 16

cdef enum:
    STRIP = MAX_ROUNDED_WIDTH // 2  # columns that the copy keeps together; the last strip also has the remainder
    WIDE_STRIP = 2048  # of the columns of X itself, for one task
    ROWS_OF_X = 128  # that are multiplied at a time, where each is a stream from memory
    VECTORS = MAX_POINTS  # at a time


cdef struct Strips:
    Lines lines  # of X
    bint by_rows
    Py_ssize_t n_rows, n_columns, width
    Rounded copy
    Visitor visitor
    ByteProduct product
    void* team


cdef bint can_pay(DenseMatrix X) noexcept:
    return X.n_rows >= FEWEST_ROWS and X.n_columns >= FEWEST_COLUMNS and X.n_stored >= FEWEST_CELLS


cdef inline Py_ssize_t count_strips(const Strips* job) noexcept nogil:
    return max(1, job.n_columns // job.width)


cdef inline Py_ssize_t width_of(const Strips* job, Py_ssize_t strip) noexcept nogil:
    return job.width if strip < count_strips(job) - 1 else job.n_columns - strip * job.width


cdef inline Lines strip_of_x(const Strips* job, Py_ssize_t first) noexcept nogil:
    return lines_from(job.lines, 0, first) if job.by_rows else lines_from(job.lines, first, 0)


cdef int round_strip(void* argument, Py_ssize_t strip, Py_ssize_t thread) except -1 nogil:
    cdef const Strips* job = <Strips*>argument
    cdef Py_ssize_t first = strip * job.width, width = width_of(job, strip), j
    cdef Lines lines = strip_of_x(job, first)
    cdef Rounded out = Rounded(job.copy.bytes + first * job.n_rows, job.copy.centres + first, job.copy.steps + first,
                               job.copy.losses + first)
    if job.by_rows:
        simd.round_across(&lines, job.n_rows, width, out)
    else:
        simd.round_along(&lines, width, job.n_rows, out)
    for j in range(width):  # the second term covers the rounding of doubles, here and in the products
        out.losses[j] = out.steps[j] * (sqrt(out.losses[j]) + 1e4 * DBL_EPSILON * job.n_rows)
    return 0 if job.visitor.visit == NULL else job.visitor.visit(job.visitor.owner, first, width)


cdef int multiply_strip(void* argument, Py_ssize_t strip, Py_ssize_t thread) except -1 nogil:
    cdef const Strips* job = <Strips*>argument
    cdef Py_ssize_t first = strip * job.width, width = width_of(job, strip), most = MAX_BYTE_TERMS, row = 0, count
    cdef ByteProduct product = job.product
    cdef Lines lines = strip_of_x(job, first), block
    if job.copy.bytes != NULL:
        lines = Lines(job.copy.bytes + first * job.n_rows, width if job.by_rows else job.n_rows, INT8, NULL, NULL, NULL)
    product.ahead = 128 if job.by_rows else 4 * lines.stride
    if job.by_rows and job.copy.bytes == NULL:
        most = ROWS_OF_X
    elif job.by_rows:
        product.ahead = 16 * width
    most = 2 * ceil_divide(job.n_rows, 2 * ceil_divide(job.n_rows, most))
    product.steps, product.offsets, product.out = product.steps + first, product.offsets + first, product.out + first
    while row < job.n_rows:
        count = min(most, job.n_rows - row)
        block = lines_from(lines, row, 0) if job.by_rows else lines_from(lines, 0, row)
        simd.byte_product(&block, count, width, job.by_rows, &product)
        (<Team>job.team).poll(byte_product_work(count * width, product.n_vectors))
        row, product.vectors, product.totals = row + count, product.vectors + count, NULL
    return 0


cdef double round_vector(double* vector, Py_ssize_t length, int16_t* out, double* total, double* size) noexcept nogil:
    """Returns the unit, and leaves e in the vector. One that is not finite becomes all e."""
    memset(vector + length, 0, (padded(length) - length) * sizeof(double))
    cdef double unit = simd.largest_size(vector, length) / LARGEST_SHORT, whole, whole_sum = 0, square = 0
    cdef double inverse = 1 / unit if 1e-290 < unit < 1e290 else 0
    cdef Py_ssize_t i
    unit = unit if inverse else 0
    for i in range(length):
        whole = rint(vector[i] * inverse) if fabs(vector[i] * inverse) <= LARGEST_SHORT + 0.25 else 0
        out[i], vector[i] = <int16_t>whole, vector[i] - unit * whole
        whole_sum, square = whole_sum + whole, square + whole * whole
    out[length], total[0], size[0] = 0, unit * whole_sum, unit * sqrt(square)
    return unit


@cython.final
cdef class CoarseMatrix:
    """It is empty until a solver finds it worth making."""

    def __cinit__(self):
        self.lock = allocate_lock()

    cdef bint make(self, DenseMatrix X, Visitor visitor, Team team) except -1:
        """Unless another thread has. Says if it has read X, and shown each strip to any visitor."""
        cdef Py_ssize_t p = X.n_columns, j
        cdef Strips job
        with self.lock:
            if self.X is not None:
                return False
            self.arena = Arena()
            self.centres, self.steps, self.errors = self.arena.zeros(p), self.arena.doubles(p), self.arena.zeros(p)
            if has_bytes(X.lines):
                for j in range(p):
                    self.steps[j] = 1
            else:
                self.bytes = <int8_t*>self.arena.take(X.n_stored)
                job.lines, job.by_rows, job.n_rows, job.n_columns, job.width = X.lines, X.by_rows, X.n_rows, p, STRIP
                job.copy, job.visitor = Rounded(self.bytes, self.centres, self.steps, self.errors), visitor
                with nogil:
                    team.run(round_strip, &job, count_strips(&job), rounding_work(X.n_stored))
            self.X = X
        return self.bytes != NULL

    cdef int correlate(self, double* vectors, Py_ssize_t stride, Py_ssize_t n_vectors, const double* offsets,
                       double* out, Py_ssize_t out_stride, double* sizes, Arena arena, Team team) except -1 nogil:
        """The computed terms, where `offsets` are centre - m. It leaves each e in `vectors`, and |u| in `sizes`."""
        cdef Py_ssize_t n = self.X.n_rows, spacing = 4 * (padded(n // 4 + 1) | 8), first = 0, count, k
        cdef int16_t* shorts = <int16_t*>arena.take(min(n_vectors, VECTORS) * spacing * sizeof(int16_t))
        cdef double[VECTORS] units, totals
        cdef Strips job
        job.lines, job.by_rows, job.n_rows, job.n_columns = self.X.lines, self.X.by_rows, n, self.X.n_columns
        job.width = WIDE_STRIP if self.bytes == NULL and job.by_rows else STRIP
        job.copy.bytes, job.team = self.bytes, <void*>team
        while first < n_vectors:
            count = min(VECTORS, n_vectors - first)
            for k in range(count):
                units[k] = round_vector(vectors + (first + k) * stride, n, shorts + k * spacing, totals + k,
                                        sizes + first + k)
            job.product = ByteProduct(shorts, spacing, count, &units[0], &totals[0], self.steps, offsets,
                                      out + first * out_stride, out_stride, 0)
            team.run(multiply_strip, &job, count_strips(&job), byte_product_work(self.X.n_stored, count))
            first += count
        arena.release(shorts)
        return 0
