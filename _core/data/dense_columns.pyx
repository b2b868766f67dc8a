"""The columns of a dense X. Loaded ones are copied to a `ColumnStore`, unless they are read in place."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from ..runtime.costs cimport dense_gram_work, product_work
from ..runtime.kernels cimport Lines, double_lines, has_bytes, item_size, lines_from, number_at, simd
from ..runtime.memory cimport ceil_divide, padded, row_stride
from ..runtime.team cimport Team
from .coarse cimport CoarseMatrix, Visitor, can_pay
from .column_store cimport ColumnStore
from .columns cimport Columns, Margin, Points, Rewriter, WeightedGram
from .dense_pull cimport Pull, dense_pull
from .gram cimport Variables, weighted_products
from .matrix cimport DenseMatrix, Matrix, dense_combine, dense_dots
from .row_sample cimport sample_rows

cdef Py_ssize_t COPIED_CELLS = 1 << 25  # up to here a copy costs less than the sweeps that it allows
cdef double COPIED_SHARE = 0.3  # of the bytes of a tall X, that copies and held vectors may take beside pulls
cdef Py_ssize_t ALWAYS_COPIED_CELLS = 1 << 19
cdef Py_ssize_t FACTORED_BYTE_COLUMNS = 2000  # X comes as bytes where memory is short
cdef double PICKED_SHARE = 0.5  # of the rows, up to which picking them out of columns beats giving others no weight
cdef double UNSEEN = 1e-6
cdef double FAR = 30  # standard deviations from zero

cdef enum:
    GRAM_ROWS = 48
    GRAM_LENGTH = 1024  # of the rows of X, at a time
    PARTS = 32  # of the rows, each with its own sums, so that the result does not depend on the threads
    PANEL_ROWS = 8  # which are still in the cache when they are read again


cdef struct GramRows:
    Lines lines
    const double* scales  # of the rows, on one side; NULL if the lines have their weights
    Py_ssize_t n_rows, first, count, stride
    double* gram
    double* panels  # one for each thread
    void* team


@cython.final
cdef class DenseColumns(Columns):
    """X is a `DenseMatrix`, or a `RemoteMatrix`."""

    cdef Matrix X
    cdef Lines lines  # of X, if it is here
    cdef ColumnStore store
    cdef Py_ssize_t n_slots
    cdef CoarseMatrix coarse  # None if there is never to be one
    cdef double* coarse_offsets
    cdef double* held  # one line for each point, then as many of scratch
    cdef Py_ssize_t stride, point_capacity
    cdef bint is_far  # some column is, so products with X itself would lose digits
    # While in place.
    cdef double* pulls  # a line for each part of the rows; if `has_pulls`, the first is the one point's gradient
    cdef bint has_pulls

    def __init__(self, Matrix X, CoarseMatrix coarse, weights, total_weight, means, variances, intercept, team):
        cdef Py_ssize_t j
        self.summarize(X.n_rows, means, variances, X.n_columns, intercept, team)
        self.weigh_rows(weights, total_weight)
        self.X, self.stride, self.loads_cheaply, self.takes_samples = X, row_stride(X.n_rows), True, True
        self.column_of, self.store = self.arena.indices(X.n_columns), ColumnStore(X, self)
        if isinstance(X, DenseMatrix):
            self.lines = (<DenseMatrix>X).lines
            self.coarse = coarse if can_pay(X) else None
        if self.store.is_raw:
            self.most_factored = FACTORED_BYTE_COLUMNS
        for j in range(X.n_columns):
            self.is_far |= fabs(self.means[j]) > FAR * self.norms[j] > 0

    # Loading.

    cdef void expect_pulls(self, Py_ssize_t n_loaded, Py_ssize_t n_points) noexcept nogil:
        cdef double size = 2 * n_loaded * item_size(self.store.lines) + 3 * n_points * sizeof(double)  # of a row
        if self.n_rows >= self.n_columns and self.X.n_stored > ALWAYS_COPIED_CELLS:
            if size > COPIED_SHARE * self.n_columns * item_size(self.lines):
                self.expect_only_pulls()

    cdef void expect_only_pulls(self) noexcept nogil:
        if not (self.in_place or self.lines.data == NULL or (self.never_pulled and self.X.n_stored < COPIED_CELLS)):
            self.store.clear()
            self.arena.release(self.held)
            self.arena.release(self.plain)
            self.held = self.plain = NULL
            self.point_capacity = self.plain_capacity = 0
            self.in_place = True

    cdef void expect_most_columns(self) noexcept nogil:
        self.in_place |= self.X.n_stored >= COPIED_CELLS and self.lines.data != NULL and not self.is_far

    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        memmove(self.column_of + first, columns + first, (count - first) * sizeof(Py_ssize_t))
        self.n_slots = count
        return 0 if self.in_place else self.store.fetch(self.column_of, first, columns + first, count - first, self)

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        self.column_of[target] = self.column_of[source]

    # Gram matrices.

    cdef int gram_rows(self, Py_ssize_t first, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        cdef double work = product_work(0.5 * (first + count) * self.n_rows, count - first)
        cdef Py_ssize_t n_tasks = ceil_divide(count - first, GRAM_ROWS), i
        cdef Py_ssize_t size = min(self.team.threads(work), n_tasks) * GRAM_ROWS * panel_stride(self.n_rows)
        if self.in_place:
            self.in_place = False
            self.load(self.column_of, 0, count)
        cdef double* scratch = self.arena.doubles(size + self.n_rows)
        cdef GramRows job = GramRows(self.store.pick(self.column_of, NULL, count), NULL, self.n_rows, first, count,
                                     stride, gram, scratch, <void*>self.team)
        if self.store.is_raw:
            job.scales = scratch + size
            for i in range(self.n_rows):
                scratch[size + i] = self.roots[i] * self.roots[i]
        self.team.run(gram_task, &job, n_tasks, work)
        self.arena.release(scratch)
        return 0

    cdef int weighted_gram(self, WeightedGram job) except -1 nogil:
        cdef bint is_raw = self.in_place or self.store.is_raw
        cdef Py_ssize_t stride = job.stride, n_used, i
        cdef double* products = <double*>memset(job.gram, 0, (job.count + 2) * stride * sizeof(double))
        cdef double* shifts = self.arena.zeros(job.count + 1)
        cdef double* weights = self.arena.doubles(self.n_rows)
        cdef Py_ssize_t* used = self.arena.indices(self.n_rows + job.count)
        cdef double usual
        cdef Py_ssize_t* columns = used + self.n_rows
        cdef const double* sums = products + (job.count + (not is_raw)) * stride
        cdef Variables variables = Variables(self.lines, self.X.by_rows, self.n_rows, NULL, job.count, NULL, shifts)
        n_used = sample_rows(job, self.roots, self.n_rows, used, weights)
        for i in range(job.count):
            columns[i] = self.column_of[i if job.slots == NULL else job.slots[i]]
            shifts[i] = is_raw * self.means[columns[i]]
            if columns[i] != i:
                variables.picks = columns
        if not self.in_place:
            variables.source, variables.samples_are_lines = self.store.lines, False
            variables.picks = self.store.pick(columns, NULL, job.count).picks
        if not is_raw:  # the copies have their rows' own weights
            for i in range(n_used):
                weights[used[i]] /= self.roots[used[i]] * self.roots[used[i]]
        if job.most_rows or 0 < n_used < (0.9 if variables.samples_are_lines else PICKED_SHARE) * self.n_rows:
            variables.n_samples, variables.samples = n_used, used
        with gil:
            weighted_products(variables, weights, self.roots, products, stride, self.team)
        for i in range(job.count):
            job.shifts[i] = self.centred * sums[i] / job.total
            simd.axpy(-job.shifts[i], sums, products + i * stride, i + 1)
            usual = job.total * self.norms2[columns[i]]
            if job.most_rows and products[i * stride + i] < UNSEEN * usual:  # the sample has missed a rare value
                products[i * stride + i] = usual
        self.arena.release(used)
        self.arena.release(weights)
        self.arena.release(shifts)
        return 0

    cdef double weighted_square(self, Py_ssize_t slot, const double* weights, double total) noexcept nogil:
        return total * self.norms2[self.column_of[slot]]

    # The held vectors.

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
            self.subtract_copies(points)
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

    cdef int subtract_copies(self, Points points) except -1 nogil:
        cdef Lines lines = self.store.pick(self.column_of, points.slots, points.count)
        cdef const double* means = lines.shift
        cdef Py_ssize_t k
        if means == NULL:
            return dense_combine(lines, points.count, self.n_rows, points.values, points.stride, self.n_held, -1,
                                 self.held, self.stride, self.team)
        lines.shift = NULL
        memset(self.vector(self.n_held), 0, self.n_held * self.stride * sizeof(double))
        dense_combine(lines, points.count, self.n_rows, points.values, points.stride, self.n_held, 1,
                      self.vector(self.n_held), self.stride, self.team)
        for k in range(self.n_held):
            self.subtract_raw_fit(k, simd.dot(means, points.values + k * points.stride, points.count))
        return 0

    cdef int subtract_in_place(self, Points points, bint are_residuals) except -1 nogil:
        cdef Py_ssize_t p = self.n_columns, k
        self.spread(points)
        if self.X.by_rows and self.n_held == 1 and are_residuals:
            return self.subtract_and_pull()
        self.X.multiply(False, NULL, self.by_column, p, self.n_held, self.vector(self.n_held), self.stride, self.team)
        for k in range(self.n_held):
            self.subtract_raw_fit(k, simd.dot(self.means, self.by_column + k * p, p))
        return 0

    cdef void subtract_raw_fit(self, Py_ssize_t point, double at_means) noexcept nogil:
        """It is in the point's scratch."""
        cdef const double* fit = self.vector(self.n_held + point)
        cdef double* held = self.vector(point)
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            held[i] -= self.roots[i] * (fit[i] - at_means)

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
        cdef Lines line
        if not self.in_place:
            line = lines_from(self.store.lines, self.store.line_of[j], 0)
            if self.store.is_raw:
                simd.pack(&line, 1, self.n_rows, self.means + j, NULL, self.roots, out, 0)
            else:
                memcpy(out, line.data, self.n_rows * sizeof(double))
            return
        for i in range(self.n_rows):
            out[i] = number_at(self.lines.data, i * self.n_columns + j if self.X.by_rows else j * self.n_rows + i,
                               self.lines.type)
            out[i] = self.roots[i] * (out[i] - self.means[j])

    cdef const double* column(self, Py_ssize_t slot) noexcept nogil:
        """It may be valid only until the next product."""
        if not (self.in_place or self.store.is_raw):
            return <const double*>lines_from(self.store.lines, self.store.line_of[self.column_of[slot]], 0).data
        self.read_column(slot, self.vector(self.n_held))
        return self.vector(self.n_held)

    cdef inline double* vector(self, Py_ssize_t point) noexcept nogil:
        return self.held + point * self.stride

    # Products with them.

    cdef double* weighted(self, const Py_ssize_t* points, Py_ssize_t n_points) noexcept nogil:
        """What X itself is multiplied by, for some of the held points."""
        cdef Lines lines = double_lines(self.held, self.stride, points)
        simd.pack(&lines, n_points, self.n_rows, NULL, NULL, self.roots, self.vector(self.n_held), self.stride)
        return self.vector(self.n_held)

    cdef int gradients(self, double* out, Py_ssize_t stride) except -1 nogil:
        if self.has_pulls:
            memcpy(out, self.pulls, self.n_columns * sizeof(double))
            return 0
        return self.X.multiply(True, self.means, self.weighted(NULL, self.n_held), self.stride, self.n_held, out,
                               stride, self.team)

    cdef int prepare_estimates(self, bint is_worth_a_copy) except -1 nogil:
        cdef Py_ssize_t j
        if self.blurs != NULL or self.coarse is None:
            return 0
        if not (is_worth_a_copy or has_bytes(self.lines) or self.coarse.X is not None):
            return 0
        with gil:
            self.coarse.make(self.X, Visitor(NULL, NULL), self.team)
        self.coarse_offsets, self.blurs = self.arena.doubles(self.n_columns), self.arena.zeros(padded(self.n_columns))
        for j in range(self.n_columns):
            self.coarse_offsets[j] = self.coarse.centres[j] - self.means[j]
            self.blurs[j] = self.coarse.errors[j] / self.norms[j] if self.norms[j] > 0 else 0
        return 0

    cdef int estimate_gradients(self, const Py_ssize_t* points, Py_ssize_t n_points, double* out, Py_ssize_t stride,
                                Margin* margins) except -1 nogil:
        cdef double* vectors = self.weighted(points, n_points)
        cdef double square
        cdef Py_ssize_t i, k
        if self.blurs == NULL:
            memset(margins, 0, n_points * sizeof(Margin))
            return self.X.multiply(True, self.means, vectors, self.stride, n_points, out, stride, self.team)
        cdef double* sizes = self.arena.doubles(n_points)
        self.coarse.correlate(vectors, self.stride, n_points, self.coarse_offsets, out, stride, sizes, self.arena,
                              self.team)
        for k in range(n_points):
            square = 0
            for i in range(self.n_rows):
                square += (vectors[k * self.stride + i] / max(self.roots[i], 1e-300)) ** 2
            margins[k] = Margin(sqrt(square), sizes[k])
        self.arena.release(sizes)
        return 0

    cdef int column_gradients(self, const Py_ssize_t* columns, Py_ssize_t count, double* out,
                              Py_ssize_t stride) except -1 nogil:
        self.store.fetch(self.column_of, self.n_slots, columns, count, self)
        return self.multiply(self.store.pick(columns, NULL, count), count, out, stride)

    cdef int multiply(self, Lines copies, Py_ssize_t count, double* out, Py_ssize_t stride) except -1 nogil:
        cdef const double* vectors = self.weighted(NULL, self.n_held) if self.store.is_raw else self.held
        cdef Py_ssize_t k
        for k in range(self.n_held):
            memset(out + k * stride, 0, count * sizeof(double))
        return dense_dots(copies, count, self.n_rows, vectors, self.stride, self.n_held, 1, out, stride, self.team)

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
        return self.multiply(self.store.pick(self.column_of, slots, count), count, out, stride)

    cdef int pull(self, Points points, Rewriter rewriter, double* out, Py_ssize_t stride) except -1 nogil:
        cdef Pull pull = Pull(self.lines, self.X.by_rows, self.n_rows, points.count, self.means, self.roots,
                              self.is_far, points.values, points.stride, points.n_points, rewriter, out, stride)
        if self.in_place:
            self.spread(points)
            pull.coefs, pull.coef_stride, pull.n_columns = self.by_column, self.n_columns, self.n_columns
        else:
            pull.lines, pull.by_rows = self.store.pick(self.column_of, points.slots, points.count), False
            pull.means, pull.lines.shift = pull.lines.shift, NULL
            if not self.store.is_raw:
                pull.roots, pull.centres_first = NULL, False
        return dense_pull(pull, self.arena, self.team)

    cdef double slot_gradient(self, Py_ssize_t slot, Py_ssize_t point) noexcept nogil:
        return simd.dot(self.column(slot), self.vector(point), self.n_rows)

    cdef void subtract(self, Py_ssize_t slot, Py_ssize_t point, double amount) noexcept nogil:
        self.has_pulls = False
        simd.axpy(-amount, self.column(slot), self.vector(point), self.n_rows)

    # Costs.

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
        count, lines = min(PANEL_ROWS, stop - row), lines_from(d.lines, row, 0)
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


cdef inline Py_ssize_t panel_stride(Py_ssize_t n_rows) noexcept nogil:
    return row_stride(min(n_rows, GRAM_LENGTH))


cdef int gram_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const GramRows* job = <GramRows*>argument
    cdef Py_ssize_t stop = job.count - task * GRAM_ROWS, first = max(job.first, stop - GRAM_ROWS)  # the longest first
    cdef Py_ssize_t stride = panel_stride(job.n_rows), slot, block, start, length
    cdef double* panel = job.panels + thread * GRAM_ROWS * stride
    cdef Lines lines
    for slot in range(first, stop):
        memset(job.gram + slot * job.stride, 0, stop * sizeof(double))
    for block in range(ceil_divide(job.n_rows, GRAM_LENGTH)):
        start = block * GRAM_LENGTH
        length, lines = min(GRAM_LENGTH, job.n_rows - start), lines_from(job.lines, first, start)
        lines.shift = NULL
        if job.scales == NULL:
            simd.pack(&lines, stop - first, length, NULL, NULL, NULL, panel, stride)
        else:
            simd.pack(&lines, stop - first, length, job.lines.shift + first, NULL, job.scales + start, panel, stride)
        lines = lines_from(job.lines, 0, start)
        simd.dots(&lines, stop, length, panel, stride, stop - first, 1, job.gram + first * job.stride, job.stride)
        (<Team>job.team).poll(product_work(stop * length, stop - first))
    return 0
