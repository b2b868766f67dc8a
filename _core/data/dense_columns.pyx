"""The columns of a dense X. Loaded ones are copied, weighted and centred, unless they are read in place."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from ..runtime.costs cimport dense_gram_work, gather_work, product_work
from ..runtime.kernels cimport Lines, double_lines, lines_from, number_at, simd
from ..runtime.memory cimport ceil_divide, row_stride
from .columns cimport Columns, Points, Rewriter, WeightedGram
from .dense_pull cimport Pull, dense_pull
from .gram cimport Variables, weighted_products
from .matrix cimport DenseMatrix, dense_combine, dense_dots
from .row_sample cimport sample_rows

cdef Py_ssize_t COPIED_CELLS = 1 << 25  # up to here a copy costs less than the sweeps that it allows
cdef double COPIED_SHARE = 0.3  # of the bytes of a tall X, that copies and held vectors may take beside pulls
cdef Py_ssize_t ALWAYS_COPIED_CELLS = 1 << 19
cdef double PICKED_SHARE = 0.5  # of the rows, up to which picking them out of columns beats giving others no weight
cdef double UNSEEN = 1e-6
cdef double FAR = 30  # standard deviations from zero

cdef enum:
    GATHER_ROWS = 64  # of C-ordered X, for one task
    GATHER_COLUMNS = 16  # of Fortran-ordered X
    GRAM_ROWS = 48
    PARTS = 32  # of the rows, each with its own sums, so that the result does not depend on the threads
    PANEL_ROWS = 8  # which are still in the cache when they are read again


cdef struct Job:
    void* owner
    const Py_ssize_t* columns
    Py_ssize_t first, count, stride
    double* gram


@cython.final
cdef class DenseColumns(Columns):
    cdef DenseMatrix X
    cdef double* loaded  # one line for each slot
    cdef double* held  # one line for each point, then as many of scratch
    cdef Py_ssize_t stride, slot_capacity, point_capacity
    cdef bint is_far  # some column is, so products with X itself would lose digits
    # While in place.
    cdef double* pulls  # a line for each part of the rows; if `has_pulls`, the first is the one point's gradient
    cdef bint has_pulls

    def __init__(self, DenseMatrix X, weights, total_weight, means, variances, intercept, team):
        cdef Py_ssize_t j
        self.summarize(X.n_rows, means, variances, X.n_columns, intercept, team)
        self.weigh_rows(weights, total_weight)
        self.X, self.stride, self.loads_cheaply, self.takes_samples = X, row_stride(X.n_rows), True, True
        self.column_of = self.arena.indices(X.n_columns)
        for j in range(X.n_columns):
            self.is_far |= fabs(self.means[j]) > FAR * self.norms[j] > 0

    cdef void expect_pulls(self, Py_ssize_t n_loaded, Py_ssize_t n_points) noexcept nogil:
        cdef double lines = 2 * n_loaded + 3 * n_points, share = COPIED_SHARE * (0.5 if self.X.lines.single else 1)
        if self.n_rows >= self.n_columns and lines > share * self.n_columns and self.X.n_stored > ALWAYS_COPIED_CELLS:
            self.expect_only_pulls()

    cdef void expect_only_pulls(self) noexcept nogil:
        if not (self.in_place or (self.never_pulled and self.X.n_stored < COPIED_CELLS)):
            self.arena.release(self.loaded)
            self.arena.release(self.held)
            self.arena.release(self.plain)
            self.loaded = self.held = self.plain = NULL
            self.slot_capacity = self.point_capacity = self.plain_capacity = 0
            self.in_place = True

    cdef void expect_most_columns(self) noexcept nogil:
        self.in_place |= self.X.n_stored >= COPIED_CELLS and not self.is_far

    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t line = self.stride * sizeof(double)
        cdef Job job = Job(<void*>self, columns, first, count, 0, NULL)
        cdef double work = gather_work(<double>(count - first) * self.n_rows, self.X.by_rows)
        memmove(self.column_of + first, columns + first, (count - first) * sizeof(Py_ssize_t))
        if self.in_place:
            return 0
        if count > self.slot_capacity:
            self.slot_capacity = min(2 * count, self.n_columns)
            self.loaded = <double*>self.arena.resize(self.loaded, first * line, self.slot_capacity * line)
        if self.X.by_rows:
            return self.team.run(gather_from_rows, &job, ceil_divide(self.n_rows, GATHER_ROWS), work)
        return self.team.run(gather_columns, &job, ceil_divide(count - first, GATHER_COLUMNS), work)

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        self.column_of[target] = self.column_of[source]
        if not self.in_place:
            memcpy(self.loaded + target * self.stride, self.loaded + source * self.stride, self.n_rows * sizeof(double))

    cdef int gram_rows(self, Py_ssize_t first, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        cdef Job job = Job(<void*>self, NULL, first, count, stride, gram)
        if self.in_place:
            self.in_place = False
            self.load(self.column_of, 0, count)
        return self.team.run(gram_task, &job, ceil_divide(count - first, GRAM_ROWS),
                             product_work(0.5 * (first + count) * self.n_rows, count - first))

    cdef int weighted_gram(self, WeightedGram job) except -1 nogil:
        cdef Py_ssize_t stride = job.stride, n_used, i
        cdef double* products = <double*>memset(job.gram, 0, (job.count + 2) * stride * sizeof(double))
        cdef double* shifts = self.arena.zeros(job.count + 1)
        cdef double* weights = self.arena.doubles(self.n_rows)
        cdef Py_ssize_t* used = self.arena.indices(self.n_rows + job.count)
        cdef double usual
        cdef Py_ssize_t* columns = used + self.n_rows
        cdef const double* sums = products + (job.count + (not self.in_place)) * stride
        cdef Variables variables = Variables(
            double_lines(self.loaded, self.stride, NULL), False, self.n_rows, NULL, job.count, job.slots, shifts
        )
        n_used = sample_rows(job, self.roots, self.n_rows, used, weights)
        if not self.in_place:  # the copies have their rows' own weights
            for i in range(n_used):
                weights[used[i]] /= self.roots[used[i]] * self.roots[used[i]]
        if self.in_place:
            variables.source, variables.samples_are_lines, variables.picks = self.X.lines, self.X.by_rows, NULL
            for i in range(job.count):
                columns[i] = self.column_of[i if job.slots == NULL else job.slots[i]]
                shifts[i] = self.means[columns[i]]
                if columns[i] != i:
                    variables.picks = columns
        if job.most_rows or 0 < n_used < (0.9 if variables.samples_are_lines else PICKED_SHARE) * self.n_rows:
            variables.n_samples, variables.samples = n_used, used
        with gil:
            weighted_products(variables, weights, self.roots, products, stride, self.team)
        for i in range(job.count):
            job.shifts[i] = self.centred * sums[i] / job.total
            simd.axpy(-job.shifts[i], sums, products + i * stride, i + 1)
            usual = job.total * self.norms2[self.column_of[i if job.slots == NULL else job.slots[i]]]
            if job.most_rows and products[i * stride + i] < UNSEEN * usual:  # the sample has missed a rare value
                products[i * stride + i] = usual
        self.arena.release(used)
        self.arena.release(weights)
        self.arena.release(shifts)
        return 0

    cdef double weighted_square(self, Py_ssize_t slot, const double* weights, double total) noexcept nogil:
        return total * self.norms2[self.column_of[slot]]

    cdef int make_room(self, Py_ssize_t count) except -1 nogil:
        self.n_held, self.has_pulls = count, False
        if count > self.point_capacity:
            self.point_capacity = count
            self.held = self.arena.replace(self.held, 2 * count * self.stride)
        return 0

    cdef int hold(self, Points points, const double* start, double* squares) except -1 nogil:
        cdef Py_ssize_t k, size = self.n_rows * sizeof(double)
        self.make_room(points.n_points)
        for k in range(self.n_held):
            if start != NULL:
                memcpy(self.vector(k), start, size)
            else:
                memset(self.vector(k), 0, size)
        if self.in_place:
            self.subtract_in_place(points, squares != NULL)
        else:
            dense_combine(double_lines(self.loaded, self.stride, points.slots), points.count, self.n_rows,
                          points.values, points.stride, self.n_held, -1, self.held, self.stride, self.team)
        if squares != NULL:
            for k in range(self.n_held):
                squares[k] = simd.dot(self.vector(k), self.vector(k), self.n_rows)
        return 0

    cdef void read_held(self, double* vectors, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_held):
            memcpy(vectors + k * stride, self.vector(k), self.n_rows * sizeof(double))

    cdef int write_held(self, const double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t k
        self.make_room(count)
        for k in range(count):
            memcpy(self.vector(k), vectors + k * stride, self.n_rows * sizeof(double))
        return 0

    cdef double distance_to_blend(self, Py_ssize_t point, Py_ssize_t a, Py_ssize_t b, double share) noexcept nogil:
        cdef double* difference = self.vector(self.n_held)
        memcpy(difference, self.vector(point), self.n_rows * sizeof(double))
        simd.axpy(share - 1, self.vector(a), difference, self.n_rows)
        simd.axpy(-share, self.vector(b), difference, self.n_rows)
        return sqrt(simd.dot(difference, difference, self.n_rows))

    cdef int pull(self, Points points, Rewriter rewriter, double* out, Py_ssize_t stride) except -1 nogil:
        cdef Pull pull = Pull(double_lines(self.loaded, self.stride, points.slots), False, self.n_rows, points.count,
                              NULL, NULL, False, points.values, points.stride, points.n_points, rewriter, out, stride)
        if self.in_place:
            self.spread(points)
            pull.lines, pull.by_rows, pull.means, pull.roots = self.X.lines, self.X.by_rows, self.means, self.roots
            pull.centres_first = self.is_far
            pull.coefs, pull.coef_stride, pull.n_columns = self.by_column, self.n_columns, self.n_columns
        return dense_pull(pull, self.arena, self.team)

    cdef int subtract_in_place(self, Points points, bint are_residuals) except -1 nogil:
        cdef Py_ssize_t p = self.n_columns, i, k
        cdef double* fits = self.vector(self.n_held)
        cdef double shift
        self.spread(points)
        if self.X.by_rows and self.n_held == 1 and are_residuals:
            return self.subtract_and_pull()
        self.X.multiply(False, NULL, self.by_column, p, self.n_held, fits, self.stride, self.team)
        for k in range(self.n_held):
            shift = simd.dot(self.means, self.by_column + k * p, p)
            for i in range(self.n_rows):
                self.vector(k)[i] -= self.roots[i] * (fits[k * self.stride + i] - shift)
        return 0

    cdef int subtract_and_pull(self) except -1 nogil:
        """The gradient is nearly always wanted next, and costs little while the rows are in the cache."""
        cdef Py_ssize_t p = self.n_columns, part
        if self.pulls == NULL:
            self.pulls = self.arena.doubles(PARTS * p)
        self.team.run(pull_task, <void*>self, PARTS, 2 * product_work(self.X.n_stored, 1))
        for part in range(1, PARTS):
            simd.axpy(1, self.pulls + part * p, self.pulls, p)
        self.has_pulls = True
        return 0

    cdef void read_column(self, Py_ssize_t slot, double* out) noexcept nogil:
        cdef Py_ssize_t j = self.column_of[slot], i
        if not self.in_place:
            memcpy(out, self.loaded + slot * self.stride, self.n_rows * sizeof(double))
            return
        for i in range(self.n_rows):
            out[i] = number_at(self.X.lines.data, i * self.n_columns + j if self.X.by_rows else j * self.n_rows + i,
                               self.X.lines.single)
            out[i] = self.roots[i] * (out[i] - self.means[j])

    cdef const double* column(self, Py_ssize_t slot) noexcept nogil:
        """While in place, it is valid until the next product."""
        if not self.in_place:
            return self.loaded + slot * self.stride
        self.read_column(slot, self.vector(self.n_held))
        return self.vector(self.n_held)

    cdef inline double* vector(self, Py_ssize_t point) noexcept nogil:
        return self.held + point * self.stride

    cdef int gradients(self, double* out, Py_ssize_t stride) except -1 nogil:
        if self.has_pulls:
            memcpy(out, self.pulls, self.n_columns * sizeof(double))
            return 0
        return self.some_gradients(NULL, self.n_held, out, stride)

    cdef int some_gradients(self, const Py_ssize_t* points, Py_ssize_t n_points, double* out,
                            Py_ssize_t stride) except -1 nogil:
        cdef Lines lines = double_lines(self.held, self.stride, points)
        cdef double* weighted = self.vector(self.n_held)
        simd.pack(&lines, n_points, self.n_rows, NULL, NULL, self.roots, weighted, self.stride)
        return self.X.multiply(True, self.means, weighted, self.stride, n_points, out, stride, self.team)

    cdef int slot_gradients(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                            Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t k, i
        if self.in_place:
            self.reserve_by_column(self.n_held)
            self.gradients(self.by_column, self.n_columns)
            for k in range(self.n_held):
                for i in range(count):
                    out[k * stride + i] = self.by_column[k * self.n_columns + self.column_of[slots[i]]]
            return 0
        for k in range(self.n_held):
            memset(out + k * stride, 0, count * sizeof(double))
        return dense_dots(double_lines(self.loaded, self.stride, slots), count, self.n_rows, self.held,
                          self.stride, self.n_held, 1, out, stride, self.team)

    cdef double slot_gradient(self, Py_ssize_t slot, Py_ssize_t point) noexcept nogil:
        return simd.dot(self.column(slot), self.vector(point), self.n_rows)

    cdef void subtract(self, Py_ssize_t slot, Py_ssize_t point, double amount) noexcept nogil:
        self.has_pulls = False
        simd.axpy(-amount, self.column(slot), self.vector(point), self.n_rows)

    cdef double column_work(self, Py_ssize_t column, Py_ssize_t n_points) noexcept nogil:
        return product_work(self.n_rows, n_points)

    cdef double pass_work(self) noexcept nogil:
        return product_work(self.X.n_stored, 1)

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        return dense_gram_work(self.n_rows, count, count)


cdef int pull_task(void* owner, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    return pull_part(<DenseColumns>owner, task)


cdef int pull_part(DenseColumns d, Py_ssize_t part) except -1 nogil:
    cdef Py_ssize_t p = d.n_columns, row = part * d.n_rows // PARTS, stop = (part + 1) * d.n_rows // PARTS, count, i
    cdef double* pulls = <double*>memset(d.pulls + part * p, 0, p * sizeof(double))
    cdef double shift = simd.dot(d.means, d.by_column, p)
    cdef double[PANEL_ROWS] fits
    cdef Lines lines
    while row < stop:
        count, lines = min(PANEL_ROWS, stop - row), lines_from(d.X.lines, row, 0)
        memset(fits, 0, sizeof(fits))
        simd.dots(&lines, count, p, d.by_column, p, 1, 1, fits, PANEL_ROWS)
        for i in range(count):
            d.held[row + i] -= d.roots[row + i] * (fits[i] - shift)
            fits[i] = d.roots[row + i] * d.held[row + i]
        lines.shift = d.means
        simd.combine(&lines, count, p, fits, PANEL_ROWS, 1, 1, 1, pulls, p)
        d.team.poll(product_work(count * p, 2))
        row += count
    return 0


cdef int gather_from_rows(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Job* job = <Job*>argument
    cdef Py_ssize_t start = task * GATHER_ROWS, stop = min(start + GATHER_ROWS, (<DenseColumns>job.owner).n_rows)
    cdef Py_ssize_t stride = (<DenseColumns>job.owner).stride, row, slot, column, i
    cdef Lines X = (<DenseColumns>job.owner).X.lines
    cdef const double* roots = (<DenseColumns>job.owner).roots
    cdef const double* means = (<DenseColumns>job.owner).means
    cdef double* loaded = (<DenseColumns>job.owner).loaded
    for row in range(start, stop, 8):  # one cache line of each loaded column at a time
        for slot in range(job.first, job.count):
            column = job.columns[slot]
            for i in range(row, min(row + 8, stop)):
                loaded[slot * stride + i] = roots[i] * (
                    number_at(X.data, i * X.stride + column, X.single) - means[column]
                )
    return 0


cdef int gather_columns(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Job* job = <Job*>argument
    cdef Py_ssize_t start = job.first + task * GATHER_COLUMNS, slot
    for slot in range(start, min(start + GATHER_COLUMNS, job.count)):
        gather_column(<DenseColumns>job.owner, job.columns[slot], slot)
    return 0


cdef inline void gather_column(DenseColumns d, Py_ssize_t column, Py_ssize_t slot) noexcept nogil:
    cdef Lines line = lines_from(d.X.lines, column, 0)
    simd.pack(&line, 1, d.n_rows, d.means + column, NULL, d.roots, d.loaded + slot * d.stride, 0)


cdef int gram_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Job* job = <Job*>argument
    cdef Py_ssize_t stop = job.count - task * GRAM_ROWS  # the longest rows first
    return gram_block(<DenseColumns>job.owner, max(job.first, stop - GRAM_ROWS), stop, job.gram, job.stride)


cdef int gram_block(DenseColumns d, Py_ssize_t first, Py_ssize_t stop, double* gram,
                    Py_ssize_t stride) except -1 nogil:
    cdef Py_ssize_t slot, start, length
    cdef Lines lines
    for slot in range(first, stop):
        memset(gram + slot * stride, 0, stop * sizeof(double))
    for start in range(0, d.n_rows, 1024):
        length = min(1024, d.n_rows - start)
        lines = double_lines(d.loaded + start, d.stride, NULL)
        simd.dots(&lines, stop, length, d.loaded + first * d.stride + start, d.stride, stop - first, 1,
                  gram + first * stride, stride)
        d.team.poll(product_work(stop * length, stop - first))
    return 0
