"""The penalty on the watched groups, in the units of `Groups`, for whole vectors at a time.

A vector has a line of `width` entries for each target that shares the Hessian. Usually that is one line, with the
members of a group side by side. In a multi-task fit a group has one entry in each line. Entries past a line's width
stay zero. Methods that may run in several threads at once are given `sums`, which is scratch for two lines.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memcpy, memset

from ..model.penalty cimport ElasticNetPenalty
from ..path.batch cimport Group
from ..path.screen cimport Screen
from ..runtime.kernels cimport Lines, double_lines, simd
from ..runtime.memory cimport row_stride

cdef double EVEN = 10  # a group's largest curvature over its least, up to which all get the same stiffness
cdef double MOST_BEND = 1e7  # over the loss's curvature along the group: any more would cost that its digits
cdef Py_ssize_t MAX_ROOT_STEPS = 100


cdef inline double total(const Term* term, const double* line) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(term.first, term.stop):
        total += line[i]
    return total


cdef inline void fill(const Term* term, double value, double* line) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(term.first, term.stop):
        line[i] = value


@cython.final
cdef class GroupTerms:
    def __cinit__(self, Screen screen, ElasticNetPenalty penalty):
        self.screen, self.penalty, self.arena = screen, penalty, screen.arena
        self.n_lines = screen.objective.n_predictors if screen.objective.is_quadratic else 1
        self.is_bounded = penalty.lowers != NULL or penalty.uppers != NULL
        self.has_kinks = self.is_bounded or penalty.l1 > 0
        self.terms = <Term*>self.arena.take(screen.groups.count * sizeof(Term))

    cdef int load(self) except -1 nogil:
        """Follows the screen to its watch list."""
        cdef Py_ssize_t first = 0, stop, i, j
        cdef const Group* group
        self.width = self.screen.n_watched // self.n_lines
        self.line, self.count = row_stride(self.width), 0
        self.size = self.n_lines * self.line
        if self.line > self.capacity:
            self.capacity = 2 * self.line
            self.stretches = self.arena.replace(self.stretches, self.capacity)
            self.inverse_stretches = self.arena.replace(self.inverse_stretches, self.capacity)
            self.lowers = self.arena.replace(self.lowers, self.capacity)
            self.uppers = self.arena.replace(self.uppers, self.capacity)
            self.squares = self.arena.replace(self.squares, self.capacity)
            self.lengths = self.arena.replace(self.lengths, self.capacity)
            self.stiffness = self.arena.replace(self.stiffness, self.capacity)
            self.softness = self.arena.replace(self.softness, self.capacity)
        while first < self.screen.n_watched:
            group, stop = self.screen.group_at(first), self.screen.group_stop(first)
            self.terms[self.count] = Term(
                first // self.n_lines, stop // self.n_lines, group.weight, group.l1, group.l2, 0
            )
            first, self.count = stop, self.count + 1
        for i in range(self.width):
            j = self.screen.watched[i * self.n_lines]
            self.stretches[i] = self.screen.groups.stretches[j]
            self.inverse_stretches[i] = 1 / self.stretches[i]
            self.lowers[i] = self.penalty.lower(j) * self.stretches[i]
            self.uppers[i] = self.penalty.upper(j) * self.stretches[i]
        for i in range(self.width, self.line):
            self.lengths[i] = self.stiffness[i] = self.softness[i] = 0
        return 0

    cdef void measure(self) noexcept nogil:
        """Once `squares` has been set."""
        cdef Py_ssize_t g, i
        cdef double least, most, even
        cdef Term* term
        for g in range(self.count):
            term, least, most = self.terms + g, INFINITY, 0
            for i in range(term.first, term.stop):
                self.squares[i] = max(self.squares[i], 1e-200)
                self.lengths[i] = sqrt(self.squares[i])
                least, most = min(least, self.lengths[i]), max(most, self.lengths[i])
            term.is_even = most * most <= EVEN * least * least
            even = least * most * term.is_even
            for i in range(term.first, term.stop):
                self.stiffness[i] = even if even > 0 else self.squares[i]
                self.softness[i] = 1 / self.stiffness[i]
                term.is_even &= not (-INFINITY < self.lowers[i] < 0 or 0 < self.uppers[i] < INFINITY)

    # Between vectors, and values by position in the watch list.

    cdef void read(self, const double* values, const double* scales, double* out) noexcept nogil:
        """A point takes the stretches as its scales, and a gradient their inverses."""
        cdef Py_ssize_t i, k
        for k in range(self.n_lines):
            for i in range(self.width):
                out[k * self.line + i] = values[i * self.n_lines + k] * scales[i]
            for i in range(self.width, self.line):
                out[k * self.line + i] = 0

    cdef void write(self, const double* vector, const double* scales, double* out) noexcept nogil:
        cdef Py_ssize_t i, k
        for k in range(self.n_lines):
            for i in range(self.width):
                out[i * self.n_lines + k] = vector[k * self.line + i] * scales[i]

    cdef void write_point(self, const double* b, double* point) noexcept nogil:
        """A coefficient at a bound comes back exactly there."""
        cdef Py_ssize_t i, j
        self.write(b, self.inverse_stretches, point)
        if self.is_bounded:
            for i in range(self.width):
                j = self.screen.watched[i]
                if b[i] <= self.lowers[i] or point[i] < self.penalty.lower(j):
                    point[i] = self.penalty.lower(j)
                elif b[i] >= self.uppers[i] or point[i] > self.penalty.upper(j):
                    point[i] = self.penalty.upper(j)

    # Vectors.

    cdef void scale(self, const double* vector, const double* scales, double* out) noexcept nogil:
        """Each line by those."""
        cdef Lines lines = double_lines(vector, self.line, NULL)
        simd.pack(&lines, self.n_lines, self.line, NULL, NULL, scales, out, self.line)

    cdef void clip(self, const double* b, double* out) noexcept nogil:
        """To the bounds."""
        cdef Py_ssize_t i
        memcpy(out, b, self.size * sizeof(double))
        for i in range(self.width):
            out[i] = min(max(b[i], self.lowers[i]), self.uppers[i])

    cdef double value(self, double alpha, const double* b, double* sums) noexcept nogil:
        cdef double value = 0, square
        cdef const Term* term
        cdef Py_ssize_t g, i
        simd.dots_across(b, b, self.n_lines, self.line, sums)
        for g in range(self.count):
            term = self.terms + g
            square = total(term, sums)
            value += term.weight * sqrt(square) + 0.5 * term.l2 * square
            if self.has_kinks:
                for i in range(term.first, term.stop):
                    value += term.l1 * fabs(b[i])
        return alpha * value

    cdef void shrink(self, double alpha, double share, const double* y, double* b, double* sums) noexcept nogil:
        """The b that minimizes the penalty plus sum (share stiffness b^2 / 2 - y b)."""
        cdef double norm, threshold
        cdef const Term* term
        cdef Py_ssize_t g, i
        if self.n_lines == 1:
            memcpy(b, y, self.line * sizeof(double))
            y = b
        if self.has_kinks:
            for g in range(self.count):
                threshold = alpha * self.terms[g].l1
                for i in range(self.terms[g].first, self.terms[g].stop):
                    b[i] = copysign(max(fabs(b[i]) - threshold, 0), b[i])
                    b[i] *= (self.uppers[i] if b[i] > 0 else self.lowers[i]) != 0
        simd.dots_across(y, y, self.n_lines, self.line, sums)
        for g in range(self.count):
            term = self.terms + g
            norm, threshold = sqrt(total(term, sums)), alpha * term.weight
            if not norm > threshold:
                fill(term, 0, sums)
            elif term.is_even:
                fill(term, (norm - threshold) / (norm * (share * self.stiffness[term.first] + alpha * term.l2)), sums)
            else:
                self.shrink_unevenly(term, alpha, share, norm, b)
                fill(term, 1, sums)
        self.scale(y, sums, b)

    cdef void shrink_unevenly(self, const Term* term, double alpha, double share, double norm,
                              double* b) noexcept nogil:
        """b starts as the thresholded y, with that norm. At a group's final norm N, an entry is N y / (curvature N +
        weight), or at its bound. One over the root of sum (b / N)^2 is nearly linear in N, and must be 1."""
        cdef double weight = alpha * term.weight, ridge = alpha * term.l2, low = 0, high = 0, size = 0
        cdef double total, slope, curvature, part, bound, step
        cdef Py_ssize_t i, _step
        for i in range(term.first, term.stop):
            high = max(high, (norm - weight) / (share * self.stiffness[i] + ridge))
        high *= 2
        for _step in range(MAX_ROOT_STEPS):
            if weight == 0:
                size = 1
                break
            total = slope = 0
            for i in range(term.first, term.stop):
                curvature, bound = share * self.stiffness[i] + ridge, self.uppers[i] if b[i] > 0 else -self.lowers[i]
                part = fabs(b[i]) / (curvature * size + weight)
                if part * size > bound:
                    total, slope = total + (bound / size) ** 2, slope + (bound / size) ** 2 / size
                else:
                    total, slope = total + part * part, slope + part * part * curvature / (curvature * size + weight)
            low, high = (size, high) if total > 1 else (low, size)
            step = (sqrt(total) - 1) * total / slope
            size = size + step if low <= size + step <= high else 0.5 * (low + high)
            if fabs(step) <= 1e-9 * size:
                break
        for i in range(term.first, term.stop):
            b[i] *= size / ((share * self.stiffness[i] + ridge) * size + weight)
            b[i] = min(max(b[i], self.lowers[i]), self.uppers[i])

    cdef double reach(self, const double* b, double* sums) noexcept nogil:
        """The sum of the sizes of its terms in the fit."""
        cdef double reach = 0
        cdef Py_ssize_t i
        if self.n_lines > 1:
            simd.dots_across(b, b, self.n_lines, self.line, sums)
        for i in range(self.width):
            reach += (sqrt(sums[i]) if self.n_lines > 1 else fabs(b[i])) * self.lengths[i]
        return reach

    cdef double distance(self, double alpha, const double* b, const double* gradient, double goal, double* slack,
                         double* sums) noexcept nogil:
        """How far the gradient is from the penalty's slopes, in the worst group. It is at most 1 if that is within
        `goal` times the slopes, or is rounding error. `slack` is scratch for a vector."""
        cdef double noise = 0.25 * self.screen.noise(self.reach(b, sums)), worst = 0, threshold, over, shortest
        cdef double* norms = sums + self.line
        cdef const Term* term
        cdef Py_ssize_t g, i
        simd.dots_across(b, b, self.n_lines, self.line, sums)
        for g in range(self.count):
            term = self.terms + g
            norms[g] = sqrt(total(term, sums))
            fill(term, term.weight / norms[g] + term.l2 if norms[g] > 0 else 0, sums)
        simd.add_scaled(gradient, -alpha, sums, b, self.n_lines, self.line, slack)
        if self.has_kinks:
            for g in range(self.count):
                threshold = alpha * self.terms[g].l1
                for i in range(self.terms[g].first, self.terms[g].stop):
                    slack[i] -= copysign(threshold, b[i]) if b[i] != 0 else min(max(slack[i], -threshold), threshold)
                    slack[i] *= b[i] < self.uppers[i] if slack[i] > 0 else b[i] > self.lowers[i]
        simd.dots_across(slack, slack, self.n_lines, self.line, sums)
        for g in range(self.count):
            term, over, shortest = self.terms + g, 0, INFINITY
            for i in range(term.first, term.stop):
                threshold = noise * self.lengths[i]
                over, shortest = over + max(sums[i] - threshold * threshold, 0), min(shortest, threshold)
            over = sqrt(over) - (alpha * term.weight if norms[g] == 0 else 0)
            threshold = goal * alpha * (term.weight + term.l1 + term.l2 * norms[g]) + shortest
            if not over <= worst * threshold:
                worst = over / threshold if over < INFINITY else INFINITY
        return worst

    cdef int bend(self, double alpha, const double* b, double damping, Curvature out) except -1 nogil:
        """`damping` is a share of the stiffness."""
        cdef double* sums = self.arena.doubles(2 * self.line)
        cdef double* scales = <double*>memset(sums + self.line, 0, self.line * sizeof(double))
        cdef double square, along, flat
        cdef const Term* term
        cdef Py_ssize_t g, i
        simd.dots_across(b, b, self.n_lines, self.line, sums)
        memset(out.diagonal, 0, self.line * sizeof(double))
        for g in range(self.count):
            term, along = self.terms + g, 0
            square, out.bends[g], out.radial[g] = total(term, sums), 0, 0
            if square == 0 and alpha * term.weight > 0:
                continue
            if alpha * term.weight > 0:
                along = simd.dot(sums + term.first, self.squares + term.first, term.stop - term.first) / square
                out.bends[g] = min(alpha * term.weight / sqrt(square), MOST_BEND * along)
            for i in range(term.first, term.stop):
                flat = alpha * term.l2 + damping * self.stiffness[i]
                if self.lowers[i] < b[i] < self.uppers[i] and (b[i] != 0 or alpha * term.l1 == 0):
                    out.diagonal[i], scales[i] = out.bends[g] + flat, 1 / sqrt(square) if along > 0 else 0
                if along > 0:
                    out.radial[g] += sums[i] / square * (flat / out.diagonal[i] if out.diagonal[i] > 0 else 1)
        self.scale(b, scales, out.units)
        self.arena.release(sums)
        return 0
