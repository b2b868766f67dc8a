"""`RowDescent` for a penalty with groups.

A group enters barely nonzero, in the direction of its gradient, and a step that takes it back past zero stops there. On
a nonzero group the norm adds diag(bend) - a a' to the Hessian, and the preconditioner has that too.
"""

cimport cython
from libc.math cimport copysign, sqrt

from ..model.penalty cimport Piece, is_free
from ..path.batch cimport Group
from .row_descent cimport RowDescent

cdef double BARELY_NONZERO = 1e-6  # of the step that the group would take by itself
cdef double MOST_BEND = 1e6  # over the loss's curvature along the group


@cython.final
cdef class GroupRowDescent(RowDescent):
    cdef Py_ssize_t* stops  # of the groups, in the list of free positions
    cdef Py_ssize_t n_groups, radial_capacity
    # One row for each point.
    cdef double* radials  # a
    cdef double* lifts  # what the preconditioner gains is their square

    def __cinit__(self):
        self.moves_singly, self.stops = False, self.screen.arena.indices(self.screen.groups.count)

    cdef int reserve(self) except -1 nogil:
        RowDescent.reserve(self)
        if self.capacity > self.radial_capacity:
            self.radial_capacity = self.capacity
            self.radials = self.screen.arena.replace(self.radials, self.capacity)
            self.lifts = self.screen.arena.replace(self.lifts, self.capacity)
        return 0

    cdef Py_ssize_t sweep(self, Py_ssize_t k, double noise) except -1 nogil:
        """Also takes the slopes of the groups' norms off the gradients."""
        cdef double* point = self.screen.point(k)
        cdef double* gradients = self.gradients + k * self.stride
        cdef double alpha = self.alphas[k], norm, bend, stretch
        cdef Py_ssize_t first = 0, entered = 0, i, j
        cdef bint was_zero
        cdef Piece piece
        while first < self.screen.n_watched:
            norm = self.screen.group_norm(point, first)
            if norm == 0 and alpha * self.screen.group_at(first).weight > 0:
                entered += self.enter(k, first, noise)
                norm = self.screen.group_norm(point, first)
            if norm > 0 or alpha * self.screen.group_at(first).weight == 0:
                bend = alpha * self.screen.group_at(first).weight / norm if norm > 0 else 0
                for i in range(first, self.screen.group_stop(first)):
                    j, was_zero = self.screen.watched[i], point[i] == 0
                    stretch = self.screen.groups.stretches[j]
                    gradients[i] -= bend * (stretch * point[i]) * stretch
                    piece = self.penalty.piece(j, alpha, point[i])
                    if was_zero or not is_free(piece, point[i], self.objective.squares[j]):
                        entered += self.release(k, i, noise) and was_zero
            first = self.screen.group_stop(first)
        return entered

    cdef Py_ssize_t enter(self, Py_ssize_t k, Py_ssize_t first, double noise) noexcept nogil:
        """Returns how many coefficients did."""
        cdef double* point = self.screen.point(k)
        cdef const double* gradients = self.gradients + k * self.stride
        cdef const Group* group = self.screen.group_at(first)
        cdef double total = 0, over
        cdef Py_ssize_t entered = 0, i, j
        for i in range(first, self.screen.group_stop(first)):
            j = self.screen.watched[i]
            over = (max(gradients[i] * self.screen.up[j], -gradients[i] * self.screen.down[j]) - noise)
            over = max(over * self.objective.norms[j] / self.screen.groups.stretches[j] - self.alphas[k] * group.l1, 0)
            point[i], total = copysign(over, gradients[i]), total + over * over
        over = BARELY_NONZERO * max(1 - self.alphas[k] * group.weight / sqrt(total), 0) if total > 0 else 0
        for i in range(first, self.screen.group_stop(first)):
            j = self.screen.watched[i]
            point[i] *= over / (self.screen.groups.stretches[j] * self.objective.null.curvature)
            point[i] = min(max(point[i], self.penalty.lower(j)), self.penalty.upper(j))
            entered += point[i] != 0
        return entered

    cdef int choose_free(self) except -1 nogil:
        cdef Py_ssize_t g, i, k
        RowDescent.choose_free(self)
        self.n_groups = 0
        for i in range(1, self.n_free + 1):
            if i == self.n_free or (
                self.screen.group_at(self.free_positions[i]) != self.screen.group_at(self.free_positions[i - 1])
            ):
                self.stops[self.n_groups] = i
                self.n_groups += 1
        for k in range(self.n_points):
            for g in range(self.n_groups):
                self.bend(k, self.stops[g - 1] if g else 0, self.stops[g])
        return 0

    cdef void bend(self, Py_ssize_t k, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Adds a group's Hessian to a point's model, and by Sherman and Morrison's formula to its preconditioner."""
        cdef double weight = self.alphas[k] * self.screen.group_at(self.free_positions[first]).weight
        cdef double square = 0, along = 0, left = 0, bend = 0, stretch, unit
        cdef Py_ssize_t at, i, j
        for i in range(first, stop):
            at, j = k * self.stride + i, self.screen.watched[self.free_positions[i]]
            square += (self.start[at] * self.screen.groups.stretches[j]) ** 2
            along += (self.start[at] * self.objective.lengths[j]) ** 2
            self.radials[at] = self.lifts[at] = 0
        if square == 0 or weight == 0:
            return
        bend = min(weight / sqrt(square), MOST_BEND * along / square)
        for i in range(first, stop):
            at, stretch = k * self.stride + i, self.screen.groups.stretches[self.screen.watched[self.free_positions[i]]]
            unit = self.start[at] * stretch / sqrt(square)
            if self.preconditioner[at] > 0:
                self.curvatures[at] += bend * stretch * stretch
                along = 1 / (1 + bend * stretch * stretch * self.preconditioner[at])
                self.preconditioner[at] *= along
                self.radials[at], left = sqrt(bend) * stretch * unit, left + unit * unit * along
            else:
                left += unit * unit
        left = 1 / sqrt(left)
        for i in range(k * self.stride + first, k * self.stride + stop):
            self.lifts[i] = left * self.preconditioner[i] * self.radials[i]

    cdef void add_curvature(self, Py_ssize_t k, const double* search, double* product) noexcept nogil:
        RowDescent.add_curvature(self, k, search, product)
        self.add_outer(-1, self.radials + k * self.stride, search, product)

    cdef void precondition(self, Py_ssize_t k, const double* slack, double* out) noexcept nogil:
        RowDescent.precondition(self, k, slack, out)
        self.add_outer(1, self.lifts + k * self.stride, slack, out)

    cdef void add_outer(self, double sign, const double* a, const double* x, double* out) noexcept nogil:
        """out += sign a a'x on each group"""
        cdef Py_ssize_t first = 0, g, i
        cdef double along
        for g in range(self.n_groups):
            along = 0
            for i in range(first, self.stops[g]):
                along += a[i] * x[i]
            along *= sign
            for i in range(first, self.stops[g]):
                out[i] += along * a[i]
            first = self.stops[g]

    cdef void move_along(self, Py_ssize_t k, double length) noexcept nogil:
        cdef double* point = self.screen.point(k)
        cdef const double* start = self.start + k * self.stride
        cdef Py_ssize_t first = 0, g, i
        cdef double along, stretch
        for i in range(self.n_free):  # the last try may have taken a coefficient off its bound
            point[self.free_positions[i]] = start[i]
        RowDescent.move_along(self, k, length)
        for g in range(self.n_groups):
            along = 0
            for i in range(first, self.stops[g]):
                stretch = self.screen.groups.stretches[self.screen.watched[self.free_positions[i]]]
                along += (stretch * start[i]) * (stretch * point[self.free_positions[i]])
            if along < 0 and self.alphas[k] * self.screen.group_at(self.free_positions[first]).weight > 0:
                for i in range(first, self.stops[g]):
                    point[self.free_positions[i]] = 0
            first = self.stops[g]
