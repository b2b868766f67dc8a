"""The softmax loss, on `ClassColumns`. Their intercepts are added to those of no fit, which are given.

A row's H is the sum over pairs of classes of p_k p_l (e_k - e_l)(e_k - e_l)', for its chances p. So the Hessian is a
weighted Gram matrix for each pair, without cancellation. A state is a line of chances for each class.

For the certificate, the residuals of every class must sum to zero. Taking the share e_k / mean(p_k) off the chances of
each class that is predicted too often by e_k, and giving it to the others, does that. The chance that moves in a row
has a root mean square of at most sum_k e_k / sqrt(mean(p_k)), which is the imbalance. No gradient moves by more than
that times its column's norm, and the loss's part of the gap grows by at most that times the root mean square of -log
min p.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from ..data.class_columns cimport ClassColumns
from ..data.columns cimport MAX_POINTS, Columns, Points, Run, WeightedGram
from ..runtime.kernels cimport Lines, Rows, Tally, double_lines, simd
from ..runtime.memory cimport ceil_divide, padded, row_stride
from .objective cimport Fit
from .smooth_objective cimport SAMPLED_ROWS, TALLY_SIZE, SmoothObjective

import numpy as np

cdef double LEAST_OWN_CHANCE = 1e-3  # in a Hessian: a row far on the wrong side would ask for an endless step
# A Hessian leaves out of a row the pairs of classes that are both under this share of an even chance. That changes the
# row's curvature in any direction by at most about this share.
cdef double UNLIKELY = 0.25
cdef double FEWEST_SAMPLED_ROWS = 15  # for each column of a pair
cdef double HELD_CELLS = 1 << 23  # rows times classes times points, or as many as X has entries

cdef enum:
    RUN = 120  # rows at a time, so that the lines of many classes stay in the cache


# The slots of two classes.
cdef struct Pair:
    Py_ssize_t* slots
    Py_ssize_t n_first, count


@cython.final
cdef class MultinomialObjective(SmoothObjective):
    """y numbers the classes, which have those `shares` of the weight. `offsets` has a line for each, or is None."""

    cdef ClassColumns classes
    cdef Columns inner
    cdef readonly object null_intercepts
    cdef object owner
    cdef const double* shares
    cdef const double* bases
    cdef const double* offsets
    cdef double* y
    cdef double* scratch  # for each part of the rows: a line of RUN for each class
    cdef double* totals  # of the residuals, by part, point and class
    cdef Py_ssize_t n_parts

    def __init__(self, Columns inner, const double[::1] y, const double[::1] shares, const double[::1] intercepts,
                 const double[:, ::1] offsets):
        cdef Py_ssize_t n_classes = shares.shape[0], i
        cdef double entries = 0, square = 0
        self.classes, self.inner = ClassColumns(inner, shares, inner.centred), inner
        self.prepare(self.classes, inner, self.classes.n_rows)
        self.n_predictors, self.n_coefs, self.n_sums = n_classes, self.classes.n_coefs, TALLY_SIZE + n_classes
        self.owner, self.shares, self.bases = (shares, intercepts, offsets), &shares[0], &intercepts[0]
        self.null_intercepts = np.asarray(intercepts)
        if offsets is not None:
            self.offsets = &offsets[0, 0]
        self.y = self.columns.arena.zeros(padded(inner.n_rows) + 8)
        with nogil:
            for i in range(inner.n_rows):
                self.y[i] = y[i]
            for i in range(inner.n_columns):
                entries += inner.column_size(i)
            self.max_points = <Py_ssize_t>min(max(4, max(HELD_CELLS, entries) / self.n_rows), MAX_POINTS)
            self.hold(Points(NULL, 0, NULL, 0, 1), &self.null)
            self.columns.gradients(self.null_gradient, 0)
            for i in range(n_classes):
                square = max(square, shares[i] * (1 - shares[i]))
            self.measure_null(square)

    # From the linear predictors to residuals.

    cdef Py_ssize_t start_rewriting(self, Fit* fits, Py_ssize_t n_points, double work) except -1 nogil:
        cdef Py_ssize_t n_parts = SmoothObjective.start_rewriting(self, fits, n_points, work), part
        if n_parts > self.n_parts:
            self.n_parts = n_parts
            self.scratch = self.columns.arena.replace(self.scratch, self.n_parts * self.n_predictors * RUN)
            self.totals = self.columns.arena.replace(self.totals, self.n_parts * MAX_POINTS * self.n_predictors)
        for part in range(n_parts):
            memset(self.class_totals(part, 0), 0, n_points * self.n_predictors * sizeof(double))
        return n_parts

    cdef inline double* class_totals(self, Py_ssize_t part, Py_ssize_t point) noexcept nogil:
        return self.totals + (part * MAX_POINTS + point) * self.n_predictors

    cdef void rewrite(self, Py_ssize_t part, Run run) noexcept nogil:
        cdef Py_ssize_t block, at, k
        for k in range(run.n_points // self.n_predictors):
            for block in range(ceil_divide(run.count, RUN)):
                at = block * RUN
                self.to_residuals(part, k, Run(run.values + k * self.n_predictors * run.stride + at, run.stride,
                                               self.n_predictors, run.first + at, min(RUN, run.count - at)))

    cdef void to_residuals(self, Py_ssize_t part, Py_ssize_t point, Run run) noexcept nogil:
        cdef double[RUN] values, worst, curvatures
        cdef Rows rows = Rows(&values[0], &worst[0], &curvatures[0])
        cdef double* lines = self.scratch + part * self.n_predictors * RUN
        cdef Lines residuals = double_lines(lines, RUN, NULL)
        cdef const double* roots = self.inner.roots + run.first
        cdef const double* offsets = NULL
        cdef Py_ssize_t k
        for k in range(self.n_predictors):
            if self.offsets != NULL:
                offsets = self.offsets + k * self.inner.n_rows + run.first
            simd.predictors(run.values + k * run.stride, self.fit_scales + run.first, offsets, self.bases[k], run.count,
                            lines + k * RUN)
        simd.softmax(self.y + run.first, lines, RUN, self.n_predictors, run.count, rows)
        simd.tally(roots, rows, run.count, INFINITY, worst, self.tallies + part * MAX_POINTS + point)
        simd.pack(&residuals, self.n_predictors, run.count, NULL, NULL, roots, run.values, run.stride)
        residuals = double_lines(run.values, run.stride, NULL)
        simd.dots(&residuals, self.n_predictors, run.count, roots, 0, 1, 1, self.class_totals(part, point), 0)
        if self.state_of(point) != NULL:
            self.to_chances(lines, run.first, run.count, self.state_of(point))

    cdef void to_chances(self, const double* residuals, Py_ssize_t first, Py_ssize_t count,
                         double* state) noexcept nogil:
        cdef Py_ssize_t line = self.classes.line, i, k
        for k in range(self.n_predictors):
            for i in range(count):
                state[k * line + first + i] = -residuals[k * RUN + i]
        for i in range(first, first + count):
            k = <Py_ssize_t>self.y[i]
            state[k * line + i] = max(1 + state[k * line + i], LEAST_OWN_CHANCE)

    cdef void fill(self, Py_ssize_t point, Py_ssize_t n_parts) noexcept nogil:
        cdef Tally tally = self.tallies[point]
        cdef double* totals = self.class_totals(0, point)
        cdef double deviance = 2 * max(tally.value, 0) if tally.value < INFINITY else INFINITY, imbalance = 0
        cdef Py_ssize_t k
        for k in range(1, n_parts):
            simd.axpy(1, self.class_totals(k, point), totals, self.n_predictors)
        for k in range(self.n_predictors):
            if totals[k] < 0 and self.inner.centred:
                imbalance -= totals[k] / sqrt(self.shares[k] - totals[k])
        self.fits[point] = Fit(0, deviance, deviance, 0, INFINITY, imbalance, 1, 0.5 * deviance / sqrt(tally.square),
                               tally.curvature, self.n_predictors * sqrt(tally.stiffness))

    cdef void give_sums(self, Py_ssize_t point, double* sums) noexcept nogil:
        SmoothObjective.give_sums(self, point, sums)
        memcpy(sums + TALLY_SIZE, self.class_totals(0, point), self.n_predictors * sizeof(double))

    cdef void take_sums(self, Py_ssize_t point, const double* sums) noexcept nogil:
        SmoothObjective.take_sums(self, point, sums)
        memcpy(self.class_totals(0, point), sums + TALLY_SIZE, self.n_predictors * sizeof(double))

    # Hessians.

    cdef int form_hessian(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t n_classes = self.n_predictors, widest = 0, k, other, slot
        cdef Py_ssize_t* starts = self.columns.arena.indices(n_classes + 1 + 2 * count)
        cdef Py_ssize_t* by_class = starts + n_classes + 1
        cdef Pair pair = Pair(by_class + count, 0, 0)
        self.sort_slots(count, starts, by_class)
        for k in range(n_classes):
            widest = max(widest, min(2 * (starts[k + 1] - starts[k]), self.inner.n_columns))
        cdef Py_ssize_t room = padded(self.inner.n_rows) + (widest + 3) * row_stride(widest + 1)
        cdef double* scratch = self.columns.arena.doubles(room)
        for slot in range(count):
            memset(gram + slot * stride, 0, count * sizeof(double))
        for k in range(n_classes):
            pair.n_first = starts[k + 1] - starts[k]
            for slot in range(pair.n_first):
                pair.slots[slot] = by_class[starts[k] + slot]
            for other in range(k):
                pair.count = pair.n_first + starts[other + 1] - starts[other]
                for slot in range(pair.n_first, pair.count):
                    pair.slots[slot] = by_class[starts[other] + slot - pair.n_first]
                self.add_pair(pair, self.pair_weights(k, other, scratch), scratch, gram, stride)
        self.hold_still(count, gram, stride)
        self.total_weight = self.hessian_curvature
        self.columns.arena.release(scratch)
        self.columns.arena.release(starts)
        return 0

    cdef void sort_slots(self, Py_ssize_t count, Py_ssize_t* starts, Py_ssize_t* by_class) noexcept nogil:
        cdef Py_ssize_t k, slot
        memset(starts, 0, (self.n_predictors + 1) * sizeof(Py_ssize_t))
        for slot in range(count):
            starts[self.classes.class_of(self.classes.column_of[slot])] += 1
        for k in range(self.n_predictors):
            starts[k + 1] += starts[k]
        for slot in range(count - 1, -1, -1):
            k = self.classes.class_of(self.classes.column_of[slot])
            starts[k] -= 1
            by_class[starts[k]] = slot

    cdef double pair_weights(self, Py_ssize_t k, Py_ssize_t other, double* weights) noexcept nogil:
        """Returns their mean."""
        cdef const double* a = self.state + k * self.classes.line
        cdef const double* b = self.state + other * self.classes.line
        cdef double least = 0 if self.is_delicate or self.most_rows else UNLIKELY / self.n_predictors
        self.is_inexact |= least > 0
        return simd.pair_weights(a, b, self.inner.roots, least, self.inner.n_rows, weights)

    cdef int add_pair(self, Pair pair, double total, double* scratch, double* gram, Py_ssize_t stride) except -1 nogil:
        """`scratch` starts with its weights."""
        if not total > 0:
            return 0
        self.classes.list_slots(pair.slots, pair.count)
        cdef Py_ssize_t size = self.classes.n_listed, width = row_stride(size + 1), a, b
        cdef Py_ssize_t* positions = self.classes.positions
        self.classes.n_asked = -1  # they are changed below
        cdef double* shifts = scratch + padded(self.inner.n_rows)
        cdef double* products = shifts + width
        cdef double* row
        cdef const double* source
        cdef double sign
        if size:
            self.inner.weighted_gram(
                WeightedGram(scratch, total, self.classes.listed, size, width, products, shifts, self.most_rows)
            )
        # Undo its centring, and put the intercept last.
        memset(products + size * width, 0, (size + 1) * sizeof(double))
        shifts[size] = 1
        for a in range(size + 1):
            simd.axpy(total * shifts[a], shifts, products + a * width, a + 1)
            for b in range(a):
                products[b * width + a] = products[a * width + b]
        for a in range(pair.count):
            positions[a] = size if positions[a] < 0 else positions[a]
        for a in range(pair.count):
            row, source = gram + pair.slots[a] * stride, products + positions[a] * width
            sign = 1 if a < pair.n_first else -1
            for b in range(pair.n_first):
                row[pair.slots[b]] += sign * source[positions[b]]
            for b in range(pair.n_first, pair.count):
                row[pair.slots[b]] -= sign * source[positions[b]]
        return 0

    cdef int hold_still(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        """Adding one number to a column's coefficients in all classes changes no chance. Where the penalty does not
        gain from that either, the direction is given curvature, so that steps keep out of it."""
        cdef Py_ssize_t p = self.inner.n_columns, n_present = 0, slot, other, j
        cdef Py_ssize_t* before = self.columns.arena.indices(count + 2 * (p + 1))  # the slot with the same column of X
        cdef Py_ssize_t* last = before + count
        cdef Py_ssize_t* counts = last + p + 1
        cdef double* means = self.columns.arena.zeros(p + 1)
        for j in range(p + 1):
            last[j], counts[j] = -1, 0
        for j in range(self.n_predictors):
            n_present += self.shares[j] > 0
        for slot in range(count):
            j = self.classes.column_of[slot]
            if j >= self.n_coefs or (self.widths != NULL and self.widths[j] == 0):
                j = p if j >= self.n_coefs else j % p
                before[slot], last[j], counts[j] = last[j], slot, counts[j] + 1
                means[j] += gram[slot * stride + slot] / self.n_predictors
        for j in range(p + 1):
            slot = last[j] if counts[j] == n_present else -1
            while slot >= 0:
                other = slot
                while other >= 0:
                    gram[slot * stride + other] += means[j] / self.n_predictors
                    other = before[other]
                slot = before[slot]
        self.columns.arena.release(means)
        self.columns.arena.release(before)
        return 0

    cdef double least_share(self, double count) noexcept nogil:
        """Each class is in many pairs, whose errors partly cancel."""
        cdef double size = min(2 * count / self.n_predictors, self.inner.n_columns) + 4
        cdef double rows = size * max(SAMPLED_ROWS / sqrt(self.n_predictors - 1), FEWEST_SAMPLED_ROWS)
        return min(1, rows / self.inner.n_rows) if self.inner.takes_samples else 1

    cdef double weigh(self, double* vector, const double* state, Py_ssize_t point) noexcept nogil:
        cdef double[RUN] means, totals, apart, weighted
        cdef double square = 0
        cdef Py_ssize_t line = self.classes.line, block, first, count, at, i, k
        for block in range(ceil_divide(self.inner.n_rows, RUN)):
            first = block * RUN
            count = min(RUN, self.inner.n_rows - first)
            for i in range(count):
                means[i] = totals[i] = 0
            for k in range(self.n_predictors):
                at = k * line + first
                for i in range(count):
                    means[i] += state[at + i] * vector[at + i]
                    totals[i] += state[at + i]
            for i in range(count):
                means[i] /= totals[i]
            for k in range(self.n_predictors):
                at = k * line + first
                for i in range(count):
                    apart[i] = vector[at + i] - means[i]
                    vector[at + i] = weighted[i] = state[at + i] * apart[i]
                square += simd.dot(apart, weighted, count)
        return square

    cdef void update_squares(self, const Py_ssize_t* columns, Points points, Py_ssize_t point) noexcept nogil:
        """From each class's own curvatures, which are kept in the first of `vectors`."""
        cdef const double* state = self.point_states + point * self.state_size
        cdef Py_ssize_t at, i, k
        cdef double total
        for k in range(self.n_predictors):
            at, total = k * self.classes.line, 1e-300
            for i in range(self.inner.n_rows):
                self.vectors[at + i] = state[at + i] * max(1 - state[at + i], 1e-10)
                total += self.inner.roots[i] * self.inner.roots[i] * self.vectors[at + i]
            self.totals[k] = total
        SmoothObjective.update_squares(self, columns, points, point)

    cdef double square(self, Py_ssize_t slot, const double* state) noexcept nogil:
        cdef Py_ssize_t j = self.classes.column_of[slot], k = self.classes.class_of(j)
        if j >= self.n_coefs:
            return self.totals[k]
        return self.inner.weighted_square(self.classes.inner_slot_of[j % self.inner.n_columns],
                                          self.vectors + k * self.classes.line, self.totals[k])


def class_deviances(const double[:, :, ::1] predictors, const double[::1] y, const double[::1] weights):
    """The weighted sum of the unit deviances at each point, from predictors by point, class and row."""
    cdef Py_ssize_t n_classes = predictors.shape[1], n_rows = y.shape[0], block, first, count, k
    result = np.zeros(predictors.shape[0])
    cdef double[::1] sums = result, lines = np.zeros(n_classes * RUN), labels = np.append(y, np.zeros(8))
    cdef double[RUN] values, worst, curvatures
    cdef Lines source
    with nogil:
        for k in range(predictors.shape[0]):
            for block in range(ceil_divide(n_rows, RUN)):
                first = block * RUN
                count, source = min(RUN, n_rows - first), double_lines(&predictors[k, 0, first], n_rows, NULL)
                simd.pack(&source, n_classes, count, NULL, NULL, NULL, &lines[0], RUN)
                simd.softmax(&labels[first], &lines[0], RUN, n_classes, count,
                             Rows(&values[0], &worst[0], &curvatures[0]))
                sums[k] += 2 * simd.dot(values, &weights[first], count)
    return result
