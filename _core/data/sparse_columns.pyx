"""The columns of a sparse X. Loaded ones are copied and weighted, but centred only implicitly.

With s the roots of the weights, a column of A is s x - s centre. That cancels when the centre is large
beside the spread, so the caller shifts such columns, which are nearly dense anyway, beforehand.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memmove, memset

from .columns cimport Columns, Points, Rewriter, WeightedGram
from ..runtime.costs cimport sparse_gram_work, sparse_product_work
from ..runtime.kernels cimport BUNDLE, SparseLines, in_bundle, index_at, number_at, simd
from .matrix cimport SparseMatrix
from ..runtime.memory cimport ceil_divide, padded
from .sparse_gram cimport SparseGram, sparse_gram
from .sparse_products cimport SparseProduct, bundle_combine, bundle_dots
from .sparse_pull cimport sparse_pull

cdef enum:
    LOADS_TO_TRANSPOSE = 4
    LINES_PER_POLL = 4096


cdef struct Sums:
    double first, second  # of the values, and of their squares


cdef int count_task(void* owner, Py_ssize_t part, Py_ssize_t thread) except -1 nogil:
    return (<SparseColumns>owner).count_entries(part)


cdef int copy_task(void* owner, Py_ssize_t part, Py_ssize_t thread) except -1 nogil:
    return (<SparseColumns>owner).copy_from_rows(part)


@cython.final
cdef class SparseColumns(Columns):
    cdef SparseMatrix X
    cdef const double* centres  # of the stored values
    cdef object owner
    cdef Py_ssize_t* sizes  # entries in each column
    # Every column loaded so far, compressed. One that comes back finds its line still here.
    cdef Py_ssize_t* line_of  # by column
    cdef Py_ssize_t* picked  # lines of the slots in use
    cdef double* picked_centres
    cdef Py_ssize_t n_parts  # of the rows of CSR, which are copied side by side
    cdef int32_t* part_sizes  # by part and column, as is the next
    cdef int32_t* cursors
    cdef int32_t* starts
    cdef int32_t* rows
    cdef double* values
    cdef Py_ssize_t n_lines, n_loads, n_slots, capacity
    cdef bint lacks_lines  # the slots were filled while in place
    # Interleaved in bundles. The true vector is the stored one plus s * drift.
    cdef double* held
    cdef double* weighted
    cdef double* drift
    cdef Py_ssize_t point_capacity

    def __init__(self, SparseMatrix X, const double[::1] centres, weights, total_weight, means, variances, intercept,
                 team):
        cdef Py_ssize_t p = X.n_columns, j, k
        self.summarize(X.n_rows, means, variances, p, intercept, team)
        self.weigh_rows(weights, total_weight)
        self.X, self.owner, self.centres, self.is_sparse = X, centres.base, &centres[0], True
        self.sizes, self.line_of = self.arena.indices(p), self.arena.indices(p)
        self.column_of, self.picked = self.arena.indices(p), self.arena.indices(p)
        self.n_parts = X.count_parts() if X.by_rows else 1
        self.cursors = <int32_t*>memset(self.arena.take(4 * self.n_parts * p), -1, 4 * self.n_parts * p)
        self.starts = <int32_t*>self.arena.take((p + 1) * sizeof(int32_t))
        self.picked_centres, self.starts[0] = self.arena.doubles(p), 0
        with nogil:
            for j in range(p):
                self.line_of[j] = -1
                self.sizes[j] = 0 if X.by_rows else (
                    index_at(X.lines.starts, j + 1, X.lines.wide) - index_at(X.lines.starts, j, X.lines.wide)
                )
            if X.by_rows:
                self.part_sizes = <int32_t*>memset(self.arena.take(4 * self.n_parts * p), 0, 4 * self.n_parts * p)
                self.team.run(count_task, <void*>self, self.n_parts, self.pass_work())
                for k in range(self.n_parts):
                    for j in range(p):
                        self.sizes[j] += self.part_sizes[k * p + j]

    cdef int count_entries(self, Py_ssize_t part) except -1 nogil:
        cdef SparseLines X = self.X.lines
        cdef int32_t* sizes = self.part_sizes + part * self.n_columns
        cdef Py_ssize_t k
        for k in range(index_at(X.starts, part * self.n_rows // self.n_parts, X.wide),
                       index_at(X.starts, (part + 1) * self.n_rows // self.n_parts, X.wide)):
            sizes[index_at(X.indices, k, X.wide)] += 1
        return 0

    cdef void expect_many_loads(self) noexcept nogil:
        self.n_loads = max(self.n_loads, LOADS_TO_TRANSPOSE - 1)

    cdef void expect_only_pulls(self) noexcept nogil:
        self.in_place = self.X.by_rows and not self.never_pulled

    cdef void expect_pulls(self, Py_ssize_t n_loaded, Py_ssize_t n_points) noexcept nogil:
        self.lacks_lines |= self.in_place
        self.in_place = False

    cdef int pull(self, Points points, Rewriter rewriter, double* out, Py_ssize_t stride) except -1 nogil:
        if not self.in_place:
            if self.lacks_lines:
                self.lacks_lines = False
                self.load(self.column_of, 0, self.n_slots)
            return Columns.pull(self, points, rewriter, out, stride)
        self.spread(points)
        return sparse_pull(self.X, self.centres, self, points.n_points, rewriter, out, stride)

    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t known = self.n_lines, i
        memmove(self.column_of + first, columns + first, (count - first) * sizeof(Py_ssize_t))
        self.n_slots = count
        if self.in_place:
            return 0
        self.n_loads += 1
        for i in range(first, count):
            self.add_line(columns[i])
        # Any column of CSR costs a pass over all entries, so a fit that keeps asking takes them all.
        if self.X.by_rows and self.n_loads == LOADS_TO_TRANSPOSE:
            for i in range(self.n_columns):
                self.add_line(i)
        if self.starts[self.n_lines] > self.capacity:
            self.capacity = min(2 * <Py_ssize_t>self.starts[self.n_lines], self.X.n_stored)
            self.rows = <int32_t*>self.arena.resize(self.rows, 4 * <Py_ssize_t>self.starts[known], 4 * self.capacity)
            self.values = <double*>self.arena.resize(self.values, 8 * <Py_ssize_t>self.starts[known], 8 * self.capacity)
        if not self.X.by_rows:
            for i in range(first, count):
                self.copy_column(columns[i])
        elif self.n_lines > known:
            self.team.run(copy_task, <void*>self, self.n_parts, 3 * self.pass_work())
        return 0

    cdef inline void add_line(self, Py_ssize_t column) noexcept nogil:
        """Reserves a column's line, unless it has one. Its cursor is where its next entry goes."""
        cdef Py_ssize_t p = self.n_columns, at
        if self.line_of[column] < 0:
            self.line_of[column], self.cursors[column] = self.n_lines, self.starts[self.n_lines]
            for at in range(self.n_parts - 1):
                self.cursors[(at + 1) * p + column] = self.cursors[at * p + column] + self.part_sizes[at * p + column]
            self.starts[self.n_lines + 1] = self.starts[self.n_lines] + self.sizes[column]
            self.n_lines += 1

    cdef int copy_from_rows(self, Py_ssize_t part) except -1 nogil:
        cdef SparseLines X = self.X.lines
        cdef int32_t* cursors = self.cursors + part * self.n_columns
        cdef int32_t* rows = self.rows
        cdef double* values = self.values
        cdef Py_ssize_t i, k, column, at
        for i in range(part * self.n_rows // self.n_parts, (part + 1) * self.n_rows // self.n_parts):
            for k in range(index_at(X.starts, i, X.wide), index_at(X.starts, i + 1, X.wide)):
                column = index_at(X.indices, k, X.wide)
                at = cursors[column]
                if at >= 0:
                    rows[at], values[at], cursors[column] = i, self.roots[i] * number_at(X.values, k, X.single), at + 1
            if i % LINES_PER_POLL == 0:
                self.team.poll(2.0 * LINES_PER_POLL * self.X.n_stored / self.n_rows)
        memset(cursors, -1, self.n_columns * sizeof(int32_t))
        return 0

    cdef int copy_column(self, Py_ssize_t column) except -1 nogil:
        cdef SparseLines X = self.X.lines
        cdef Py_ssize_t at = self.cursors[column], start = index_at(X.starts, column, X.wide), k, i
        if at < 0:  # it is there already
            return 0
        for k in range(self.sizes[column]):
            self.rows[at + k] = i = index_at(X.indices, start + k, X.wide)
            self.values[at + k] = self.roots[i] * number_at(X.values, start + k, X.single)
        self.cursors[column] = -1
        return self.team.poll(2.0 * self.sizes[column])

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        self.column_of[target] = self.column_of[source]

    cdef void read_column(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t column = self.column_of[slot], line = self.line_of[column], k
        for k in range(self.n_rows):
            out[k] = -self.centres[column] * self.roots[k]
        for k in range(self.starts[line], self.starts[line + 1]):
            out[self.rows[k]] += self.values[k]

    cdef SparseLines lines_in_slots(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        """The first `count` if `slots` is NULL."""
        cdef Py_ssize_t i
        for i in range(count):
            self.picked[i] = self.line_of[self.column_of[i if slots == NULL else slots[i]]]
        return SparseLines(self.starts, self.rows, self.values, False, False, self.picked)

    cdef SparseLines sparse_lines(self, const Py_ssize_t* slots, Py_ssize_t count, double* centres) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            centres[i] = self.centres[self.column_of[i if slots == NULL else slots[i]]]
        return self.lines_in_slots(slots, count)

    cdef int gram_rows(self, Py_ssize_t first, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        cdef SparseLines lines = self.sparse_lines(NULL, count, self.picked_centres)
        cdef SparseGram job = SparseGram(lines, self.n_rows, first, count, NULL, self.picked_centres, 1, gram, stride)
        return sparse_gram(job, self.arena, self.team)

    cdef int weighted_gram(self, WeightedGram job) except -1 nogil:
        cdef Py_ssize_t i, slot
        cdef SparseLines lines = self.lines_in_slots(job.slots, job.count)
        cdef double* weighted = self.arena.doubles(self.n_rows)
        for i in range(self.n_rows):
            weighted[i] = job.weights[i] * self.roots[i]
        simd.sparse_dots(&lines, 0, job.count, weighted, 1, self.picked_centres, 0)
        self.arena.release(weighted)
        for i in range(job.count):
            slot = i if job.slots == NULL else job.slots[i]
            self.picked_centres[i] *= self.centred / job.total
            job.shifts[i] = self.picked_centres[i] - self.centres[self.column_of[slot]]
        cdef SparseGram gram = SparseGram(
            lines, self.n_rows, 0, job.count, job.weights, self.picked_centres, job.total, job.gram, job.stride
        )
        return sparse_gram(gram, self.arena, self.team)

    cdef double weighted_square(self, Py_ssize_t slot, const double* weights, double total) noexcept nogil:
        cdef Sums sums = self.weighted_sums(slot, weights)
        return max(sums.second - self.centred * sums.first * sums.first / total, 1e-10 * sums.second)

    cdef Sums weighted_sums(self, Py_ssize_t slot, const double* weights) noexcept nogil:
        cdef Py_ssize_t line = self.line_of[self.column_of[slot]], k
        cdef double first = 0, second = 0, weighted
        for k in range(self.starts[line], self.starts[line + 1]):
            weighted = weights[self.rows[k]] * self.values[k]
            first += weighted * self.roots[self.rows[k]]
            second += weighted * self.values[k]
        return Sums(first, second)

    cdef inline Py_ssize_t width(self, Py_ssize_t bundle) noexcept nogil:
        """Doubles from one row of a bundle's vectors to the next."""
        return 1 if self.n_held - bundle * BUNDLE == 1 else BUNDLE

    cdef inline double* vector(self, Py_ssize_t point) noexcept nogil:
        return self.held + point // BUNDLE * BUNDLE * self.n_rows + point % BUNDLE

    cdef SparseProduct pick(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        """The loaded columns in these slots, whose centres are left in `picked_centres`."""
        cdef Py_ssize_t stored = 0, i, column
        for i in range(count):
            column = self.column_of[slots[i]]
            self.picked[i], self.picked_centres[i] = self.line_of[column], self.centres[column]
            stored += self.sizes[column]
        return SparseProduct(
            SparseLines(self.starts, self.rows, self.values, False, False, self.picked), count, self.n_rows, stored
        )

    cdef int make_room(self, Py_ssize_t count) except -1 nogil:
        self.n_held = count
        if count > self.point_capacity:
            self.point_capacity = padded(count) if count > 1 else 1
            self.held = self.arena.replace(self.held, self.point_capacity * self.n_rows)
            self.weighted = self.arena.replace(self.weighted, self.point_capacity * self.n_rows)
            self.drift = self.arena.replace(self.drift, self.point_capacity)
        return 0

    cdef int hold(self, Points points, const double* start, double* squares) except -1 nogil:
        cdef SparseProduct columns = self.pick(points.slots, points.count)
        cdef Py_ssize_t first, count, k
        self.make_room(points.n_points)
        for k in range(self.n_held):
            self.drift[k] = simd.dot(self.picked_centres, points.values + k * points.stride, points.count)
        for k in range(ceil_divide(self.n_held, BUNDLE)):
            first, count = k * BUNDLE, in_bundle(k, self.n_held)
            bundle_combine(columns, points.values + first * points.stride, points.stride, count, -1,
                           self.vector(first), self.team)
            if squares != NULL:
                self.finish_bundle(first, count, start, squares + first)
        return 0

    cdef void finish_bundle(self, Py_ssize_t first, Py_ssize_t count, const double* start,
                            double* out) noexcept nogil:
        """Adds `start`, and centres for real, which leaves a drift of only rounding error."""
        cdef double[BUNDLE] shift, sums, squares
        cdef double* residuals = self.vector(first)
        cdef double value, target, root
        cdef Py_ssize_t i, k
        for k in range(BUNDLE):
            shift[k], sums[k], squares[k] = self.drift[first + k] if k < count else 0, 0, 0
        if count == 1:
            simd.axpy(shift[0], self.roots, residuals, self.n_rows)
            if start != NULL:
                simd.axpy(1, start, residuals, self.n_rows)
            sums[0] = simd.dot(self.roots, residuals, self.n_rows)
            squares[0] = simd.dot(residuals, residuals, self.n_rows)
        else:
            for i in range(self.n_rows):
                target, root = 0 if start == NULL else start[i], self.roots[i]
                for k in range(BUNDLE):
                    residuals[i * BUNDLE + k] = value = residuals[i * BUNDLE + k] + target + root * shift[k]
                    sums[k] += root * value
                    squares[k] += value * value
        for k in range(count):
            self.drift[first + k], out[k] = -sums[k] * self.centred, squares[k]

    cdef void read_held(self, double* vectors, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(ceil_divide(self.n_held, BUNDLE)):
            simd.unbundle(self.vector(k * BUNDLE), self.n_rows, in_bundle(k, self.n_held),
                          vectors + k * BUNDLE * stride, stride)
        for k in range(self.n_held):
            simd.axpy(self.drift[k], self.roots, vectors + k * stride, self.n_rows)

    cdef int write_held(self, const double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t k
        self.make_room(count)
        for k in range(ceil_divide(count, BUNDLE)):
            simd.bundle(vectors + k * BUNDLE * stride, stride, in_bundle(k, count), self.n_rows,
                        self.vector(k * BUNDLE))
        for k in range(count):
            self.drift[k] = -simd.dot(self.roots, vectors + k * stride, self.n_rows) * self.centred
        return 0

    cdef int gradients(self, double* out, Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t k, i, width
        cdef const double* residual
        cdef SparseLines lines = SparseLines(self.starts, self.rows, self.values, False, False, self.line_of)
        if self.n_lines == self.n_columns:
            return self.multiply(SparseProduct(lines, self.n_lines, self.n_rows, self.X.n_stored), self.centres, out,
                                 stride)
        for k in range(self.n_held):
            residual, width = self.vector(k), self.width(k // BUNDLE)
            for i in range(self.n_rows):
                self.weighted[k * self.n_rows + i] = self.roots[i] * (
                    residual[i * width] + self.roots[i] * self.drift[k]
                )
        # Centred residuals sum to zero, so the centres drop out.
        return self.X.multiply(True, NULL, self.weighted, self.n_rows, self.n_held, out, stride, self.team)

    cdef int slot_gradients(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                            Py_ssize_t stride) except -1 nogil:
        return self.multiply(self.pick(slots, count), self.picked_centres, out, stride)

    cdef int multiply(self, SparseProduct columns, const double* centres, double* out,
                      Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(ceil_divide(self.n_held, BUNDLE)):
            bundle_dots(columns, self.vector(k * BUNDLE), in_bundle(k, self.n_held),
                        out + k * BUNDLE * stride, stride, self.team)
        for k in range(self.n_held):
            simd.axpy(self.drift[k], centres, out + k * stride, columns.n_lines)
        return 0

    cdef double slot_gradient(self, Py_ssize_t slot, Py_ssize_t point) noexcept nogil:
        cdef Py_ssize_t column = self.column_of[slot], line = self.line_of[column], k
        cdef Py_ssize_t width = self.width(point // BUNDLE)
        cdef const double* residual = self.vector(point)
        cdef double total = self.centres[column] * self.drift[point]
        for k in range(self.starts[line], self.starts[line + 1]):
            total += self.values[k] * residual[self.rows[k] * width]
        return total

    cdef void subtract(self, Py_ssize_t slot, Py_ssize_t point, double amount) noexcept nogil:
        cdef Py_ssize_t column = self.column_of[slot], line = self.line_of[column], k
        cdef Py_ssize_t width = self.width(point // BUNDLE)
        cdef double* residual = self.vector(point)
        self.drift[point] += amount * self.centres[column]
        for k in range(self.starts[line], self.starts[line + 1]):
            residual[self.rows[k] * width] -= amount * self.values[k]

    cdef double column_work(self, Py_ssize_t column, Py_ssize_t n_points) noexcept nogil:
        return ceil_divide(n_points, BUNDLE) * sparse_product_work(self.sizes[column], 1)

    cdef double pass_work(self) noexcept nogil:
        return sparse_product_work(self.X.n_stored, self.X.n_lines)

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        return sparse_gram_work(self.n_rows, count, entries)

    cdef double column_size(self, Py_ssize_t column) noexcept nogil:
        return self.sizes[column]
