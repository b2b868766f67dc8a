"""The columns of a fit with a predictor for each class: one copy of X's for each, and then the classes' intercepts.

Column k p + j is column j of X in class k. A vector over the rows is a line for each class, so to the columns of X,
which do all the work, a point is that many points.
"""

cimport cython
from libc.string cimport memcmp, memcpy, memset

from ..runtime.costs cimport pair_work
from ..runtime.kernels cimport simd
from ..runtime.memory cimport Arena, padded
from .columns cimport MAX_PARTS, Columns, Margin, Points, Rewriter, Run


cdef void rewrite_run(void* owner, Py_ssize_t part, Run run) noexcept nogil:
    (<ClassColumns>owner).rewrite(part, run)


@cython.final
cdef class ClassColumns(Columns):
    """A class whose share is zero has no use for its columns. The targets of a multi-task fit are classes too, and
    need no `intercepts`."""

    def __init__(self, Columns inner, const double[::1] shares, bint intercepts):
        cdef Py_ssize_t p = inner.n_columns, n_classes = shares.shape[0], size = n_classes * (p + 1), j, k
        self.inner, self.n_classes, self.n_coefs, self.line = inner, n_classes, n_classes * p, padded(inner.n_rows)
        self.n_rows, self.n_columns, self.max_rank = n_classes * self.line, size, n_classes * inner.n_rows
        self.team, self.arena, self.most_factored = inner.team, Arena(), inner.most_factored
        self.means, self.norms2 = self.arena.zeros(padded(size)), self.arena.zeros(padded(size))
        self.norms = self.arena.zeros(padded(size))
        for k in range(n_classes):
            if shares[k] > 0:
                memcpy(self.norms2 + k * p, inner.norms2, p * sizeof(double))
                memcpy(self.norms + k * p, inner.norms, p * sizeof(double))
                self.norms2[self.n_coefs + k] = self.norms[self.n_coefs + k] = intercepts
        self.column_of, self.positions = self.arena.indices(size), self.arena.indices(size)
        self.classes, self.asked = self.arena.indices(size), self.arena.indices(size)
        self.inner_slot_of, self.inner_columns = self.arena.indices(p), self.arena.indices(p)
        self.listed, self.position_of = self.arena.indices(p), self.arena.indices(p)
        for j in range(p):
            self.inner_slot_of[j] = self.position_of[j] = -1

    cdef Py_ssize_t class_of(self, Py_ssize_t column) noexcept nogil:
        return column // self.inner.n_columns if column < self.n_coefs else column - self.n_coefs

    # Loading.

    cdef void expect_most_columns(self) noexcept nogil:
        self.inner.expect_most_columns()
        self.in_place = self.inner.in_place

    cdef void expect_pulls(self, Py_ssize_t n_loaded, Py_ssize_t n_points) noexcept nogil:
        self.inner.expect_pulls(min(n_loaded, self.inner.n_columns), n_points * self.n_classes)
        self.in_place = self.inner.in_place

    cdef void expect_only_pulls(self) noexcept nogil:
        self.inner.expect_only_pulls()
        self.in_place = self.inner.in_place

    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        """Keeps the columns of X that some class still uses, in their order, and loads the others after them."""
        cdef Py_ssize_t p = self.inner.n_columns, kept = 0, slot, j
        cdef Py_ssize_t* is_used = self.position_of
        for slot in range(count):
            self.column_of[slot] = columns[slot]
            if columns[slot] < self.n_coefs and self.inner_slot_of[columns[slot] % p] >= 0:
                is_used[self.inner_slot_of[columns[slot] % p]] = 1
        for slot in range(self.n_inner_slots):
            j = self.inner_columns[slot]
            self.inner_slot_of[j] = -1
            if is_used[slot] > 0:
                if kept < slot:
                    self.inner.move(slot, kept)
                self.inner_columns[kept], self.inner_slot_of[j], is_used[slot] = j, kept, -1
                kept += 1
        self.n_slots, self.n_inner_slots, self.n_asked = count, kept, -1
        for slot in range(first, count):
            j = columns[slot] % p
            if columns[slot] < self.n_coefs and self.inner_slot_of[j] < 0:
                self.inner_columns[self.n_inner_slots], self.inner_slot_of[j] = j, self.n_inner_slots
                self.n_inner_slots += 1
        return self.inner.load(self.inner_columns, kept, self.n_inner_slots)

    cdef void assume_loaded(self) noexcept nogil:
        """Makes each column its own slot, as it is in a whole Gram matrix."""
        cdef Py_ssize_t j
        for j in range(self.n_columns):
            self.column_of[j] = j
        for j in range(self.inner.n_columns):
            self.inner_slot_of[j] = j

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        self.column_of[target], self.n_asked = self.column_of[source], -1

    cdef double column_work(self, Py_ssize_t column, Py_ssize_t n_points) noexcept nogil:
        """A column of X is multiplied for every class, and the slots that use it share that work."""
        cdef double share = (self.n_inner_slots + 1.0) / (self.n_slots + 1.0)
        return share * self.inner.column_work(column % self.inner.n_columns, n_points * self.n_classes)

    cdef double pass_work(self) noexcept nogil:
        return self.inner.pass_work() * (1 + self.n_classes / 8.0)

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        """One for each pair of classes, on the columns of either."""
        cdef double share = min(2.0 / self.n_classes, self.inner.n_columns / max(count, 1))
        cdef double each = self.inner.gram_work(share * count, share * entries) + pair_work(self.inner.n_rows)
        return 0.5 * self.n_classes * (self.n_classes - 1) * each

    cdef double column_size(self, Py_ssize_t column) noexcept nogil:
        return self.inner.column_size(column % self.inner.n_columns) if column < self.n_coefs else 0

    # From these slots to those of X.

    cdef void list_slots(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t column, slot, i
        if count == 0:  # `slots` may then be NULL
            self.n_asked = self.n_listed = 0
            return
        if count == self.n_asked and memcmp(slots, self.asked, count * sizeof(Py_ssize_t)) == 0:
            return
        memcpy(self.asked, slots, count * sizeof(Py_ssize_t))
        self.n_asked, self.n_listed = count, 0
        for i in range(count):
            column = self.column_of[slots[i]]
            self.classes[i], self.positions[i] = self.class_of(column), -1
            if column < self.n_coefs:
                slot = self.inner_slot_of[column - self.classes[i] * self.inner.n_columns]
                self.positions[i] = self.list_once(slot)
        self.finish_list()

    cdef Py_ssize_t list_once(self, Py_ssize_t item) noexcept nogil:
        """Returns its position in `listed`."""
        if self.position_of[item] < 0:
            self.listed[self.n_listed], self.position_of[item] = item, self.n_listed
            self.n_listed += 1
        return self.position_of[item]

    cdef void finish_list(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_listed):
            self.position_of[self.listed[i]] = -1

    cdef int reserve(self, Py_ssize_t n_points, Py_ssize_t width) except -1 nogil:
        cdef Py_ssize_t lines = n_points * self.n_classes
        if lines * width > self.capacity:
            self.capacity = 3 * lines * width // 2
            self.inner_values = self.arena.replace(self.inner_values, self.capacity)
            self.inner_gradients = self.arena.replace(self.inner_gradients, self.capacity)
        if n_points > self.plain_capacity:
            self.plain_capacity = n_points
            self.intercepts = self.arena.replace(self.intercepts, lines)
            self.totals = self.arena.replace(self.totals, MAX_PARTS * padded(lines))
        return 0

    cdef int translate(self, Points points) except -1 nogil:
        """Into `inner_points` and `intercepts`."""
        self.list_slots(points.slots, points.count)
        cdef Py_ssize_t width = self.n_listed, lines = points.n_points * self.n_classes, line, i, k
        self.reserve(points.n_points, self.inner.n_columns if self.in_place else max(width, 1))
        self.n_held = points.n_points
        memset(self.inner_values, 0, lines * width * sizeof(double))
        memset(self.intercepts, 0, lines * sizeof(double))
        for k in range(points.n_points):
            for i in range(points.count):
                line = k * self.n_classes + self.classes[i]
                if self.positions[i] < 0:
                    self.intercepts[line] = points.values[k * points.stride + i]
                else:
                    self.inner_values[line * width + self.positions[i]] = points.values[k * points.stride + i]
        self.inner_points = Points(self.listed, width, self.inner_values, width, lines)
        return 0

    cdef void gather(self, Py_ssize_t count, double* out, Py_ssize_t stride) noexcept nogil:
        """The gradients of the listed slots, from `inner_gradients` and `totals`."""
        cdef Py_ssize_t line, i, k
        for k in range(self.n_held):
            for i in range(count):
                line = k * self.n_classes + self.classes[i]
                out[k * stride + i] = (
                    self.totals[line] if self.positions[i] < 0
                    else self.inner_gradients[line * self.n_listed + self.positions[i]]
                )

    cdef void lay_out(self, double* out, Py_ssize_t stride) noexcept nogil:
        """The same for all columns."""
        cdef Py_ssize_t k
        for k in range(self.n_held):
            memcpy(out + k * stride, self.inner_gradients + k * self.n_coefs, self.n_coefs * sizeof(double))
            memcpy(out + k * stride + self.n_coefs, self.totals + k * self.n_classes, self.n_classes * sizeof(double))

    # The held vectors. Their stride is always `n_rows`.

    cdef int hold(self, Points points, const double* start, double* squares) except -1 nogil:
        self.translate(points)
        return self.inner.hold(self.inner_points, NULL, NULL)

    cdef void read_held(self, double* vectors, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t line
        self.inner.read_held(vectors, self.line)
        for line in range(self.inner.n_held):
            simd.axpy(-self.intercepts[line], self.inner.roots, vectors + line * self.line, self.inner.n_rows)

    cdef int write_held(self, const double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t line
        self.reserve(count, 1)
        self.n_held = count
        for line in range(count * self.n_classes):
            self.intercepts[line] = 0
            self.totals[line] = simd.dot(self.inner.roots, vectors + line * self.line, self.inner.n_rows)
        return self.inner.write_held(vectors, self.line, count * self.n_classes)

    cdef void rewrite(self, Py_ssize_t part, Run run) noexcept nogil:
        """The outer rewriter is given a line for each point and class."""
        cdef const double* roots = self.inner.roots + run.first
        cdef double* totals = self.totals + part * padded(run.n_points)
        cdef Py_ssize_t line
        for line in range(run.n_points):
            simd.axpy(-self.intercepts[line], roots, run.values + line * run.stride, run.count)
        self.outer.rewrite(self.outer.owner, part, run)
        for line in range(run.n_points):
            totals[line] += simd.dot(roots, run.values + line * run.stride, run.count)

    cdef Rewriter start_rewriting(self, Rewriter outer) noexcept nogil:
        self.outer = outer
        memset(self.totals, 0, outer.n_parts * padded(self.n_held * self.n_classes) * sizeof(double))
        return Rewriter(rewrite_run, <void*>self, outer.n_parts)

    cdef void finish_rewriting(self) noexcept nogil:
        cdef Py_ssize_t lines = self.n_held * self.n_classes, part
        for part in range(1, self.outer.n_parts):
            simd.axpy(1, self.totals + part * padded(lines), self.totals, lines)
        memset(self.intercepts, 0, lines * sizeof(double))

    cdef int rewrite_held(self, Rewriter rewriter) except -1 nogil:
        self.inner.rewrite_held(self.start_rewriting(rewriter))
        self.finish_rewriting()
        return 0

    # Products with them.

    cdef int gradients(self, double* out, Py_ssize_t stride) except -1 nogil:
        self.reserve(self.n_held, self.inner.n_columns)
        self.inner.gradients(self.inner_gradients, self.inner.n_columns)
        self.lay_out(out, stride)
        return 0

    cdef int prepare_estimates(self, bint is_worth_a_copy) except -1 nogil:
        cdef Py_ssize_t p = self.inner.n_columns, k
        self.inner.prepare_estimates(is_worth_a_copy)
        if self.blurs == NULL and self.inner.blurs != NULL:
            self.blurs = self.arena.zeros(padded(self.n_columns))
            for k in range(self.n_classes):
                memcpy(self.blurs + k * p, self.inner.blurs, p * sizeof(double))
        return 0

    cdef int estimate_gradients(self, const Py_ssize_t* points, Py_ssize_t n_points, double* out, Py_ssize_t stride,
                                Margin* margins) except -1 nogil:
        """Of all the held points. Each has the widest margin of its classes."""
        cdef Margin* each = <Margin*>self.arena.take(self.inner.n_held * sizeof(Margin))
        cdef Py_ssize_t line, k
        self.reserve(self.n_held, self.inner.n_columns)
        self.inner.estimate_gradients(NULL, self.inner.n_held, self.inner_gradients, self.inner.n_columns, each)
        self.lay_out(out, stride)
        for k in range(self.n_held):
            margins[k] = Margin(0, 0)
            for line in range(k * self.n_classes, (k + 1) * self.n_classes):
                margins[k] = Margin(max(margins[k].flat, each[line].flat), max(margins[k].size, each[line].size))
        self.arena.release(each)
        return 0

    cdef int column_gradients(self, const Py_ssize_t* columns, Py_ssize_t count, double* out,
                              Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t i, j
        self.n_asked, self.n_listed = -1, 0
        for i in range(count):
            self.classes[i], self.positions[i], j = self.class_of(columns[i]), -1, columns[i] % self.inner.n_columns
            if columns[i] < self.n_coefs:
                self.positions[i] = self.list_once(j)
        self.finish_list()
        self.reserve(self.n_held, self.n_listed)
        self.inner.column_gradients(self.listed, self.n_listed, self.inner_gradients, self.n_listed)
        self.gather(count, out, stride)
        return 0

    cdef int slot_gradients(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                            Py_ssize_t stride) except -1 nogil:
        self.list_slots(slots, count)
        self.reserve(self.n_held, self.n_listed)
        self.inner.slot_gradients(self.listed, self.n_listed, self.inner_gradients, self.n_listed)
        self.gather(count, out, stride)
        return 0

    cdef int pull(self, Points points, Rewriter rewriter, double* out, Py_ssize_t stride) except -1 nogil:
        self.translate(points)
        self.inner.pull(self.inner_points, self.start_rewriting(rewriter), self.inner_gradients,
                        self.inner.n_columns if self.in_place else self.n_listed)
        self.finish_rewriting()
        if self.in_place:
            self.lay_out(out, stride)
        else:
            self.gather(points.count, out, stride)
        return 0
