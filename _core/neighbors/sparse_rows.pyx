"""The scanner of sparse rows, for p = 1 or 2.

With N for a row's key from the origin, a key is estimated as N(x) + N(q) less a term for each column that both have.
That is off by at most e (N(x) + N(q)) <= e (3 N(q) + 2 key), where e covers the rounding of sums over the entries of
two rows. So the margins are those of the screen in `brute.pyx`.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..runtime.kernels cimport Lines as DenseLines, double_lines, simd
from ..runtime.memory cimport ceil_divide, padded
from .metric cimport HALF_SQUARE, SQUARES
from .scan cimport Scanner, Seeker

import numpy as np

cdef double FULL = 0.27  # the share of the rows from which a column is multiplied faster with its zeros
cdef double UNSHARED = 2  # the key of two directions that have no column in common
cdef double NEAR = 1 / 16.0  # under this, 2 - 2 cos has lost too many digits

cdef enum:
    BATCH = 8  # queries that share each reading of the full columns
    FULL_AT_ONCE = 32
    LARGEST_WHOLE = 1000  # 2^31 squared differences of such numbers sum to under 2^53


@cython.final
cdef class Lines:
    def __init__(self, X):
        self.starts, self.places = np.asarray(X.indptr, np.intp), np.asarray(X.indices, np.int32)
        self.values = np.asarray(X.data, float)

    cdef bint has_small_whole_values(self) noexcept:
        """As counts do. Every sum of their products is then exact."""
        cdef Py_ssize_t at
        for at in range(self.values.shape[0]):
            if not (fabs(self.values[at]) <= LARGEST_WHOLE and self.values[at] == <int>self.values[at]):
                return False
        return True


@cython.final
cdef class SparsePoints:
    """CSR with sorted indices, by rows and by columns. They are directions if the shape is that of cosine distance."""

    cdef Lines rows, columns
    cdef const double[::1] norms
    cdef const double[:, ::1] full  # the fullest columns, written out
    cdef const Py_ssize_t[::1] full_line  # by column, or -1
    cdef const Py_ssize_t[::1] counts  # by column
    cdef Py_ssize_t longest
    cdef double p
    cdef int shape
    cdef bint is_whole

    def __init__(self, X, double p, int shape):
        by_columns, lengths = X.tocsc(), np.diff(X.indptr)
        self.rows, self.columns, self.p, self.shape, self.longest = Lines(X), Lines(by_columns), p, shape, lengths.max()
        if shape == HALF_SQUARE:
            self.norms = np.ones(len(lengths))
        else:
            owners = np.repeat(np.arange(len(lengths)), lengths)
            self.norms = np.bincount(owners, np.abs(X.data) ** p, len(lengths)).astype(float)
        self.is_whole = shape != HALF_SQUARE and self.rows.has_small_whole_values()
        self.counts = counts = np.diff(self.columns.starts)
        is_full = (counts >= FULL * len(lengths)) & (p == 2)
        self.full_line = np.where(is_full, is_full.cumsum(dtype=np.intp) - 1, -1)
        self.full = np.ascontiguousarray(by_columns[:, is_full.nonzero()[0]].toarray(order="F").T)


@cython.final
cdef class SparseRows(Scanner):
    cdef SparsePoints points
    cdef Lines queries
    cdef double error  # of an estimated key, relatively; 0 if it is exact
    cdef Py_ssize_t n_written  # columns of a query that is written out, which only directions are

    def __init__(self, SparsePoints points, queries):
        """`queries` are as the points were given."""
        cdef Py_ssize_t n_rows = points.norms.shape[0]
        self.points, self.queries = points, Lines(queries)
        self.error = (4 * max(points.longest, np.diff(queries.indptr).max()) + 8) * DBL_EPSILON
        if points.is_whole and self.queries.has_small_whole_values():
            self.error = 0
        shared = np.take(points.counts, queries.indices).sum() / queries.shape[0]
        self.set_up(n_rows, queries.shape[0], points.p, points.shape, 1000 + n_rows + 0.4 * shared)
        self.batch = min(BATCH if points.full.shape[0] else 1, self.n_queries)
        self.n_written = queries.shape[1] if points.shape == HALF_SQUARE else 0
        self.scratch_size = (padded(1 + self.n_written) + self.batch * padded(n_rows)) * sizeof(double)

    cdef void prepare(self, void* scratch) noexcept nogil:
        """It has the number of the query that is written out, that query, and the keys of a batch."""
        memset(scratch, 0, (1 + self.n_written) * sizeof(double))
        (<Py_ssize_t*>scratch)[0] = -1

    cdef inline double term(self, double gap) noexcept nogil:
        return gap * gap if self.metric.kind == SQUARES else fabs(gap)

    cdef int search(self, Seeker* seekers, Py_ssize_t count) except -1 nogil:
        cdef double* all_keys = <double*>seekers.scratch + padded(1 + self.n_written)
        cdef const double* norms = &self.points.norms[0]
        cdef Py_ssize_t s, at, i
        cdef double* keys
        cdef double norm
        for s in range(count):
            keys, norm = all_keys + s * padded(self.n_rows), self.norm_of(seekers[s].query)
            if self.error:
                self.allow_estimates(seekers + s, 5 * self.error, 7 * self.error * norm)
            for i in range(self.n_rows):
                keys[i] = norms[i] + norm
        self.subtract_full(seekers, count, all_keys)
        for s in range(count):
            keys = all_keys + s * padded(self.n_rows)
            for at in range(self.queries.starts[seekers[s].query], self.queries.starts[seekers[s].query + 1]):
                if self.points.full_line[self.queries.places[at]] < 0:
                    self.subtract(self.queries.places[at], self.queries.values[at], keys)
            if self.metric.shape == HALF_SQUARE and seekers[s].radius < 0:
                self.offer_directions(seekers + s, keys)
            else:
                self.offer(seekers + s, keys, NULL, self.n_rows)
        return 0

    cdef double norm_of(self, Py_ssize_t query) noexcept nogil:
        cdef double norm = 0
        cdef Py_ssize_t at
        if self.metric.shape == HALF_SQUARE:
            return 1
        for at in range(self.queries.starts[query], self.queries.starts[query + 1]):
            norm += self.term(self.queries.values[at])
        return norm

    cdef const double* written_out(self, const Seeker* seeker) noexcept nogil:
        cdef Py_ssize_t* last = <Py_ssize_t*>seeker.scratch
        cdef double* values = <double*>seeker.scratch + 1
        cdef Py_ssize_t at
        if last[0] == seeker.query:
            return values
        if last[0] >= 0:
            for at in range(self.queries.starts[last[0]], self.queries.starts[last[0] + 1]):
                values[self.queries.places[at]] = 0
        for at in range(self.queries.starts[seeker.query], self.queries.starts[seeker.query + 1]):
            values[self.queries.places[at]] = self.queries.values[at]
        last[0] = seeker.query
        return values

    cdef void subtract_full(self, const Seeker* seekers, Py_ssize_t count, double* keys) noexcept nogil:
        """Both the full columns and the entries of a query are in the order of the columns."""
        cdef Py_ssize_t n_full = self.points.full.shape[0], block, first, line, s
        cdef Py_ssize_t[BATCH] at
        cdef double[BATCH * FULL_AT_ONCE] weights
        cdef DenseLines lines
        for s in range(count):
            at[s] = self.queries.starts[seekers[s].query]
        for block in range(ceil_divide(n_full, FULL_AT_ONCE)):
            first = block * FULL_AT_ONCE
            memset(weights, 0, sizeof(weights))
            for s in range(count):
                while at[s] < self.queries.starts[seekers[s].query + 1]:
                    line = self.points.full_line[self.queries.places[at[s]]] - first
                    if line >= FULL_AT_ONCE:
                        break
                    if line >= 0:
                        weights[s * FULL_AT_ONCE + line] = 2 * self.queries.values[at[s]]
                    at[s] += 1
            lines = double_lines(&self.points.full[first, 0], self.n_rows, NULL)
            simd.combine(&lines, min(FULL_AT_ONCE, n_full - first), self.n_rows, weights, FULL_AT_ONCE, 1, count, -1,
                         keys, padded(self.n_rows))

    cdef inline void subtract(self, Py_ssize_t column, double value, double* keys) noexcept nogil:
        cdef Py_ssize_t first = self.points.columns.starts[column], count = self.points.counts[column], i
        if count == 0:
            return
        cdef const int32_t* rows = &self.points.columns.places[first]
        cdef const double* values = &self.points.columns.values[first]
        if self.metric.kind == SQUARES:
            for i in range(count):
                keys[rows[i]] -= 2 * value * values[i]
        else:
            for i in range(count):
                keys[rows[i]] -= fabs(value) + fabs(values[i]) - fabs(value - values[i])

    cdef int offer_directions(self, Seeker* seeker, const double* keys) except -1 nogil:
        """Most rows may share no column with the query. They tie, so only the first k can be needed, and those only if
        too few others are nearer."""
        cdef double nearer = UNSHARED * (1 - DBL_EPSILON)
        cdef Py_ssize_t tied = 0
        cdef int32_t row
        seeker.found.bound = nearer
        self.offer(seeker, keys, NULL, self.n_rows)
        if seeker.found.bound < nearer:
            return 0
        seeker.found.bound = INFINITY
        for row in range(self.n_rows):
            if keys[row] > nearer and (keys[row] != UNSHARED or tied < seeker.found.k):
                tied += keys[row] == UNSHARED
                self.offer(seeker, keys + row, &row, 1)
        return 0

    cdef double measure(self, const Seeker* seeker, Py_ssize_t row) noexcept nogil:
        """From the differences in the order of the columns, as for dense rows; or for directions from their product."""
        cdef Py_ssize_t a = self.queries.starts[seeker.query], a_stop = self.queries.starts[seeker.query + 1]
        cdef Py_ssize_t b = self.points.rows.starts[row], b_stop = self.points.rows.starts[row + 1], at
        cdef const double* query
        cdef bint has_a, has_b
        cdef double key = 0
        if self.metric.shape == HALF_SQUARE:
            query = self.written_out(seeker)
            for at in range(b, b_stop):
                key += self.points.rows.values[at] * query[self.points.rows.places[at]]
            if UNSHARED - 2 * key >= NEAR:
                return UNSHARED - 2 * key
            key = 0
        while a < a_stop or b < b_stop:
            has_a = b == b_stop or (a < a_stop and self.queries.places[a] <= self.points.rows.places[b])
            has_b = a == a_stop or (b < b_stop and self.points.rows.places[b] <= self.queries.places[a])
            key += self.term((self.points.rows.values[b] if has_b else 0) - (self.queries.values[a] if has_a else 0))
            a, b = a + has_a, b + has_b
        return key
