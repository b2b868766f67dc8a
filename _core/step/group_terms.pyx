"""The penalty on the watched groups, in the units of `Groups`, for whole vectors at a time.

A vector has a line of `width` entries for each target that shares the Hessian. Usually that is one line, with the
members of a group side by side. In a multi-task fit a group has one entry in each line. Entries past a line's width
stay zero.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memset

from ..model.penalty cimport Penalty
from ..path.batch cimport Group
from ..path.screen cimport Screen
from ..runtime.memory cimport row_stride

cdef double EVEN = 10  # a group's largest curvature over its least, up to which all get the same stiffness
cdef double MOST_BEND = 1e7  # over the loss's curvature along the group: any more would cost that its digits
cdef Py_ssize_t MAX_ROOT_STEPS = 100


@cython.final
cdef class GroupTerms:
    def __cinit__(self, Screen screen, Penalty penalty):
        self.screen, self.penalty, self.arena = screen, penalty, screen.arena
        self.n_lines = screen.objective.n_predictors if screen.objective.is_quadratic else 1
        self.is_bounded = penalty.lowers != NULL or penalty.uppers != NULL
        self.terms = <Term*>self.arena.take(screen.groups.count * sizeof(Term))
        self.places = self.arena.indices(screen.objective.n_columns)

    cdef int load(self) except -1 nogil:
        """Follows the screen to its watch list."""
        cdef Py_ssize_t first = 0, stop, at, i, j
        cdef const Group* group
        self.width = self.screen.n_watched // self.n_lines
        self.line, self.count = row_stride(self.width), 0
        self.size, self.step = self.n_lines * self.line, self.line if self.n_lines > 1 else 1
        if self.size > self.capacity:
            self.capacity = 3 * self.size // 2
            self.stretches = self.arena.replace(self.stretches, self.capacity)
            self.lowers = self.arena.replace(self.lowers, self.capacity)
            self.uppers = self.arena.replace(self.uppers, self.capacity)
            self.squares = self.arena.replace(self.squares, self.capacity)
            self.lengths = self.arena.replace(self.lengths, self.capacity)
            self.stiffness = self.arena.replace(self.stiffness, self.capacity)
            self.softness = self.arena.replace(self.softness, self.capacity)
        while first < self.screen.n_watched:
            group, stop, at = self.screen.group_at(first), self.screen.group_stop(first), first // self.n_lines
            self.terms[self.count] = Term(at, at + (stop - first) * self.step, group.weight, group.l1, group.l2, True)
            for i in range(first, stop):
                j, self.places[i] = self.screen.watched[i], at
                self.stretches[at] = self.screen.groups.stretches[j]
                self.lowers[at] = self.penalty.lower(j) * self.stretches[at]
                self.uppers[at] = self.penalty.upper(j) * self.stretches[at]
                at += self.step
            first, self.count = stop, self.count + 1
        return 0

    cdef void measure(self, const double* squares) noexcept nogil:
        """Takes the Hessian's diagonal, for one line."""
        cdef Py_ssize_t g, i
        cdef double least, most
        cdef Term* term
        memset(self.lengths, 0, self.size * sizeof(double))
        memset(self.stiffness, 0, self.size * sizeof(double))
        memset(self.softness, 0, self.size * sizeof(double))
        for g in range(self.count):
            term, least, most = self.terms + g, INFINITY, 0
            for i from term.first <= i < term.stop by self.step:
                self.squares[i] = max(squares[i if self.n_lines == 1 else term.first], 1e-200)
                self.lengths[i] = sqrt(self.squares[i])
                least, most = min(least, self.squares[i]), max(most, self.squares[i])
            term.is_even = most <= EVEN * least
            for i from term.first <= i < term.stop by self.step:
                self.stiffness[i] = sqrt(least) * sqrt(most) if most <= EVEN * least else self.squares[i]
                self.softness[i] = 1 / self.stiffness[i]
                term.is_even &= not (-INFINITY < self.lowers[i] < 0 or 0 < self.uppers[i] < INFINITY)

    cdef void read(self, const double* point, double* b) noexcept nogil:
        """From a point of the screen."""
        cdef Py_ssize_t i
        memset(b, 0, self.size * sizeof(double))
        for i in range(self.screen.n_watched):
            b[self.places[i]] = point[i] * self.stretches[self.places[i]]

    cdef void write(self, const double* b, double* point) noexcept nogil:
        """A coefficient at a bound comes back exactly there."""
        cdef Py_ssize_t at, i, j
        for i in range(self.screen.n_watched):
            at, j = self.places[i], self.screen.watched[i]
            point[i] = b[at] / self.stretches[at]
            if self.is_bounded and (b[at] <= self.lowers[at] or point[i] < self.penalty.lower(j)):
                point[i] = self.penalty.lower(j)
            elif self.is_bounded and (b[at] >= self.uppers[at] or point[i] > self.penalty.upper(j)):
                point[i] = self.penalty.upper(j)

    cdef void clip(self, const double* b, double* out) noexcept nogil:
        """To the bounds."""
        cdef Py_ssize_t at, i
        for i in range(self.screen.n_watched):
            at = self.places[i]
            out[at] = min(max(b[at], self.lowers[at]), self.uppers[at])

    cdef double value(self, double alpha, const double* b) noexcept nogil:
        cdef double total = 0, square, size
        cdef const Term* term
        cdef Py_ssize_t g, i
        for g in range(self.count):
            term, square, size = self.terms + g, 0, 0
            for i from term.first <= i < term.stop by self.step:
                square, size = square + b[i] * b[i], size + fabs(b[i])
            total += term.weight * sqrt(square) + term.l1 * size + 0.5 * term.l2 * square
        return alpha * total

    cdef void shrink(self, double alpha, double share, const double* y, double* b) noexcept nogil:
        """The b that minimizes the penalty plus sum (share stiffness b^2 / 2 - y b)."""
        cdef double square, threshold, scale
        cdef const Term* term
        cdef Py_ssize_t step = self.step, g, i
        for g in range(self.count):
            term, square, threshold = self.terms + g, 0, alpha * self.terms[g].l1
            for i from term.first <= i < term.stop by step:
                b[i] = copysign(max(fabs(y[i]) - threshold, 0), y[i])
                if self.is_bounded and (self.uppers[i] if b[i] > 0 else self.lowers[i]) == 0:
                    b[i] = 0
                square += b[i] * b[i]
            square, threshold, scale = sqrt(square), alpha * term.weight, 0
            if square > threshold and not term.is_even:
                self.shrink_unevenly(term, alpha, share, square, b)
                continue
            if square > threshold:
                scale = (square - threshold) / (square * (share * self.stiffness[term.first] + alpha * term.l2))
            for i from term.first <= i < term.stop by step:
                b[i] *= scale

    cdef void shrink_unevenly(self, const Term* term, double alpha, double share, double norm,
                              double* b) noexcept nogil:
        """b starts as the thresholded y, with that norm. At a group's final norm N, an entry is N y / (curvature N +
        weight), or at its bound. One over the root of sum (b / N)^2 is nearly linear in N, and must be 1."""
        cdef double weight = alpha * term.weight, ridge = alpha * term.l2, low = 0, high = 0, size = 0
        cdef double total, slope, curvature, part, bound, step
        cdef Py_ssize_t i, _step
        for i from term.first <= i < term.stop by self.step:
            high = max(high, (norm - weight) / (share * self.stiffness[i] + ridge))
        high *= 2
        for _step in range(MAX_ROOT_STEPS):
            if weight == 0:
                size = 1
                break
            total = slope = 0
            for i from term.first <= i < term.stop by self.step:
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
        for i from term.first <= i < term.stop by self.step:
            b[i] *= size / ((share * self.stiffness[i] + ridge) * size + weight)
            b[i] = min(max(b[i], self.lowers[i]), self.uppers[i])

    cdef double reach(self, const double* b) noexcept nogil:
        """The sum of the sizes of its terms in the fit."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            total += fabs(b[i]) * self.lengths[i]
        return total

    cdef double noise(self, const double* b) noexcept nogil:
        return self.screen.noise(self.reach(b))

    cdef double distance(self, double alpha, const double* b, const double* gradient, double goal) noexcept nogil:
        """How far the gradient is from the penalty's slopes, in the worst group. It is at most 1 if that is within
        `goal` times the slopes, or is rounding error."""
        cdef double noise = 0.25 * self.noise(b), worst = 0, norm, bend, threshold, slack, total, shortest
        cdef const Term* term
        cdef Py_ssize_t step = self.step, g, i
        for g in range(self.count):
            term, norm, total, shortest = self.terms + g, 0, 0, INFINITY
            for i from term.first <= i < term.stop by step:
                norm += b[i] * b[i]
            norm, threshold = sqrt(norm), alpha * term.l1
            bend = alpha * (term.weight / norm + term.l2) if norm > 0 else 0
            for i from term.first <= i < term.stop by step:
                slack = gradient[i] - bend * b[i]
                slack -= copysign(threshold, b[i]) if b[i] != 0 else min(max(slack, -threshold), threshold)
                if self.is_bounded and (b[i] >= self.uppers[i] if slack > 0 else b[i] <= self.lowers[i]):
                    slack = 0
                slack = max(fabs(slack) - noise * self.lengths[i], 0)
                total, shortest = total + slack * slack, min(shortest, self.lengths[i])
            total = sqrt(total) - (alpha * term.weight if norm == 0 else 0)
            if not total <= 0:
                total /= goal * alpha * (term.weight + term.l1 + term.l2 * norm) + noise * shortest
                worst = max(worst, total if total < INFINITY else INFINITY)
        return worst

    cdef double step_size(self, double alpha, const double* b, const double* dv, const double* db,
                          double goal) noexcept nogil:
        """An estimate of `distance` from Newton's step, which changes the slopes by dv and b by db."""
        cdef double noise = 0.25 * self.noise(b), worst = 0, norm, total, change
        cdef const Term* term
        cdef Py_ssize_t step = self.step, g, i
        for g in range(self.count):
            term, norm, total = self.terms + g, 0, 0
            for i from term.first <= i < term.stop by step:
                change = dv[i] * (b[i] != 0) + self.squares[i] * db[i]
                norm, total = norm + b[i] * b[i], total + change * change
            change = goal * alpha * (term.weight + term.l1 + (term.l2 * sqrt(norm) if term.l2 > 0 else 0))
            change += noise * self.lengths[term.first]
            if not total <= worst * change * change:
                worst = total / (change * change) if total < INFINITY else INFINITY
        return sqrt(worst)

    cdef void bend(self, double alpha, const double* b, double damping, Curvature out) noexcept nogil:
        """`damping` is a share of the stiffness."""
        cdef double norm, along, flat
        cdef const Term* term
        cdef Py_ssize_t g, i
        memset(out.diagonal, 0, self.size * sizeof(double))
        memset(out.units, 0, self.size * sizeof(double))
        for g in range(self.count):
            term, norm, along = self.terms + g, 0, 0
            for i from term.first <= i < term.stop by self.step:
                norm, along = norm + b[i] * b[i], along + b[i] * b[i] * self.squares[i]
            out.bends[g], out.radial[g] = 0, 1
            if norm == 0 and alpha * term.weight > 0:
                continue
            if alpha * term.weight > 0:
                out.bends[g], out.radial[g] = min(alpha * term.weight / sqrt(norm), MOST_BEND * along / norm), 0
            norm = 1 / sqrt(norm) if out.bends[g] > 0 else 0
            for i from term.first <= i < term.stop by self.step:
                if self.lowers[i] < b[i] < self.uppers[i] and (b[i] != 0 or alpha * term.l1 == 0):
                    flat = alpha * term.l2 + damping * self.stiffness[i]
                    out.diagonal[i], out.units[i] = out.bends[g] + flat, b[i] * norm
                    out.radial[g] += out.units[i] * out.units[i] * flat / out.diagonal[i]
                else:
                    out.radial[g] += (b[i] * norm) ** 2
