"""Solves one alpha on the watched columns, to rounding, through their Hessian.

Sweeps of coordinate descent bring columns in. Between sweeps, Newton's method minimizes over the free
coefficients, each kept within the smooth piece of the penalty that it lies in: the step stops where the first
reaches an end of its piece, drops that one, and goes on. No step raises the objective.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove

from .active_set cimport ActiveSet
from ..runtime.costs cimport solve_work
from ..runtime.kernels cimport simd
from ..runtime.memory cimport padded
from ..model.penalty cimport Penalty, Piece, is_free
from ..path.screen cimport Screen

# Factoring n columns costs about as much as n / 8 solves, and refining a stale factor about 12.
cdef double COLUMNS_PER_SOLVE = 8
cdef double SOLVES_TO_REFINE = 12
cdef Py_ssize_t FEWEST_ENTRIES = 16  # allowed in one sweep; or half the support, if that is more
cdef Py_ssize_t MAX_NEWTON_STEPS = 30
cdef double FAR_OUT = 5  # one column's term in the linear predictor
cdef double NEGLIGIBLE = 4 * DBL_EPSILON  # share of the null objective


cdef int larger_change_first(const void* a, const void* b) noexcept nogil:
    cdef const Candidate* x = <const Candidate*>a
    cdef const Candidate* y = <const Candidate*>b
    if x.change == y.change:
        return -1 if x.column < y.column else 1
    return -1 if x.change > y.change else 1


@cython.final
cdef class GramDescent:
    def __cinit__(self, Screen screen, Penalty penalty):
        self.screen, self.penalty, self.objective, self.working = screen, penalty, screen.objective, screen.working
        self.arena, self.coef, self.active = screen.arena, screen.coef, ActiveSet(screen.working)
        self.support = self.arena.indices(self.objective.n_columns)
        self.in_support = self.arena.flags(self.objective.n_columns)
        self.parked = self.arena.flags(self.objective.n_columns)

    cdef int reserve(self, Py_ssize_t size) except -1 nogil:
        self.capacity = size
        self.gradient, self.unsynced = self.arena.replace(self.gradient, size), self.arena.replace(self.unsynced, size)
        self.own_gradient = self.arena.replace(self.own_gradient, size)
        self.slack = self.arena.replace(self.slack, size)
        self.forward, self.direction = self.arena.replace(self.forward, size), self.arena.replace(self.direction, size)
        self.scratch = self.arena.replace(self.scratch, size)
        self.moved = <Py_ssize_t*>self.arena.resize(self.moved, 0, size * sizeof(Py_ssize_t))
        self.asked = <Py_ssize_t*>self.arena.resize(self.asked, 0, size * sizeof(Py_ssize_t))
        self.candidates = <Candidate*>self.arena.resize(self.candidates, 0, size * sizeof(Candidate))
        self.pieces = <Piece*>self.arena.resize(self.pieces, 0, size * sizeof(Piece))
        return 0

    cdef int start(self, const double* gradient) except -1 nogil:
        """Follows the screen to its watch list and its coefficients, at which that is the gradient, by column."""
        cdef Py_ssize_t i, j
        if padded(self.working.count + 1) > self.capacity:
            self.reserve(2 * padded(self.working.count + 1))
        for i in range(self.working.count):
            self.gradient[i], self.unsynced[i] = gradient[self.working.column_of[i]], 0
        for i in range(self.active.size - 1, -1, -1):
            if self.coef[self.active.columns[i]] == 0:
                self.active.drop(i, NULL)
        self.active.renumber()
        for i in range(self.screen.n_watched):
            j = self.screen.watched[i]
            if self.coef[j] != 0 and not self.in_support[j]:
                self.support[self.n_support], self.in_support[j] = j, True
                self.n_support += 1
        return 0

    cdef Py_ssize_t solve(self, double alpha, Py_ssize_t max_sweeps, double enough) except -1 nogil:
        """Returns the number of sweeps. A change in the fit under `enough` need not be made, where it is costly."""
        cdef Py_ssize_t sweeps = 0, newton_steps = 1
        cdef double tolerance = 0, remaining, change
        self.alpha, self.admits_weak, self.ties = alpha, False, 0
        # Then let the caller judge the point from an accurate gradient.
        max_sweeps = min(max_sweeps, 100 + (5 * self.screen.n_watched if self.penalty.shrinks_to_zero else 0))
        while sweeps < max_sweeps:
            self.update_active_set()
            # Where Newton's model is not exact, rounding level is costly and `tol` asks for much less.
            self.accuracy = max(self.noise, tolerance)
            if not self.penalty.piecewise_quadratic or (self.stale and self.n_support > ALWAYS_FACTORED):
                self.accuracy = max(self.accuracy, enough)
            remaining = self.newton(newton_steps)
            change = self.sweep(self.accuracy)
            sweeps += 1
            if change == 0 and remaining <= self.accuracy:
                if not self.release_parked() or self.diverged:
                    return sweeps
                self.admits_weak = True
            # While the support still changes, one step will do.
            newton_steps = 1 if change > 1e-4 * self.objective.scale else MAX_NEWTON_STEPS
            # Rounding error can flip a tied column in and out for ever.
            if max(change, remaining) < 1e4 * self.noise and (self.ties > 2 or sweeps > 10 + self.n_support):
                tolerance = 2 * max(tolerance, self.noise)
            self.objective.team.poll(20.0 * self.screen.n_watched)
        self.release_parked()
        return sweeps

    cdef bint release_parked(self) noexcept nogil:
        """Says whether any of them was waiting to move."""
        cdef Py_ssize_t i
        cdef bint any_waited = self.n_parked > self.n_resting
        if self.n_parked:
            for i in range(self.n_support):
                self.parked[self.support[i]] = False
        self.n_parked = self.n_resting = 0
        return any_waited

    cdef double sweep(self, double tolerance) noexcept nogil:
        """Minimizes over each coordinate that Newton's method does not settle, largest change first.

        Returns the largest change in the fit, or 0 if none is above `tolerance`.
        """
        cdef double level = self.penalty.level(self.alpha), largest = 0, g, b, new, change
        cdef Py_ssize_t count = 0, entries = max(FEWEST_ENTRIES, self.n_support // 2), i, j, slot
        cdef const double* norms2 = self.objective.squares
        for i in range(self.screen.n_watched):
            j, g = self.screen.watched[i], self.gradient[self.screen.watched_slots[i]]
            b = self.coef[j]
            if b == 0:
                if self.screen.excess(j, g, level) <= self.noise * self.objective.unit:
                    continue
            elif self.parked[j] or (self.penalty.convex and self.active.contains[j]):
                continue
            change = self.change(j, self.penalty.minimize(j, self.alpha, b + g / norms2[j], norms2[j]))
            if change > tolerance:
                largest = max(largest, change)
            elif self.penalty.shrinks_to_zero or self.active.contains[j]:
                continue
            self.candidates[count] = Candidate(change, j)
            count += 1
        qsort(self.candidates, count, sizeof(Candidate), larger_change_first)
        for i in range(count):
            j = self.candidates[i].column
            slot, b = self.working.slot_of[j], self.coef[j]
            if b == 0 and entries == 0 and self.penalty.shrinks_to_zero:
                continue
            new = self.penalty.minimize(j, self.alpha, b + self.gradient[slot] / norms2[j], norms2[j])
            if b == 0 and self.penalty.shrinks_to_zero and self.change(j, new) <= tolerance:
                continue
            entries -= b == 0
            self.coef[j] = new
            simd.axpy(b - new, self.working.gram + slot * self.working.stride, self.gradient, self.working.count)
            if not self.in_support[j]:
                self.support[self.n_support], self.in_support[j] = j, True
                self.n_support += 1
        return largest

    cdef double change(self, Py_ssize_t j, double new) noexcept nogil:
        """The size of a move in the units of y: its effect on the fit, and on a stiff penalty's slope."""
        cdef double square = self.objective.squares[j]
        cdef double b = self.coef[j]
        if new == b:
            return 0
        if not self.penalty.convex and new == 0:  # the penalty drops, however small the column
            return max(fabs(b) * self.objective.lengths[j], 1e-3 * self.objective.scale)
        if self.penalty.convex and self.penalty.piecewise_quadratic:
            square += self.penalty.piece(j, self.alpha, new if new != 0 else b).curvature
        return fabs(new - b) * square / self.objective.lengths[j]

    cdef int update_active_set(self) except -1 nogil:
        """Makes the free coefficients the members of the active set."""
        cdef Py_ssize_t count, kept, i, j
        cdef double terms
        cdef Piece piece
        self.drop_outdated()
        while True:
            count, kept, terms = 0, 0, 0
            for i in range(self.n_support):
                j = self.support[i]
                self.in_support[j] = self.coef[j] != 0
                if not self.in_support[j]:
                    continue
                self.support[kept] = j
                kept += 1
                terms += fabs(self.coef[j]) * self.objective.lengths[j]
                if not (self.active.contains[j] or self.parked[j]):
                    piece = self.penalty.piece(j, self.alpha, self.coef[j])
                    if is_free(piece, self.coef[j], self.objective.squares[j]):
                        self.active.columns[self.active.size + count] = j
                        self.active.diagonal[self.active.size + count] = piece.curvature
                        count += 1
            self.n_support, self.noise = kept, self.screen.noise(terms)
            if self.active.admit(count) == count:
                return 0
            if self.penalty.convex and not self.penalty.piecewise_quadratic:
                self.active.admit_damped()  # a smooth penalty has no kinks to swap at
            else:
                self.resolve_dependence()
                self.drop_outdated()

    cdef void drop_outdated(self) noexcept nogil:
        """Drops the members that are no longer free, and deals with those whose curvature has changed."""
        cdef Py_ssize_t changed = 0, i, j
        cdef bint too_flat = False
        cdef Piece piece
        for i in range(self.active.size - 1, -1, -1):
            j = self.active.columns[i]
            if self.coef[j] != 0:
                piece = self.penalty.piece(j, self.alpha, self.coef[j])
                if is_free(piece, self.coef[j], self.objective.squares[j]):
                    self.moved[changed] = j
                    changed += piece.curvature != self.active.diagonal[i]
                    too_flat |= piece.curvature > self.active.diagonal[i]
                    continue
            self.active.drop(i, NULL)
        cdef double solves_to_factor = self.active.size / COLUMNS_PER_SOLVE
        # A factor with too much curvature still gives downhill steps, and repeating them converges.
        self.stale = (
            2 * changed > self.active.size and not too_flat
            and self.stale_solves + SOLVES_TO_REFINE < solves_to_factor
        )
        if self.stale or changed == 0:
            return
        if changed > 1 + solves_to_factor:
            self.active.clear()
            self.stale_solves = 0
            return
        j = 0
        for i in range(self.active.size - 1, -1, -1):
            if j < changed and self.active.columns[i] == self.moved[j]:
                self.active.drop(i, NULL)
                j += 1

    cdef int resolve_dependence(self) except -1 nogil:
        """The newcomer after the members has no safely positive pivot, so along its null direction the
        objective is almost linear, or concave. Follow that to the end of a piece, which swaps a column out."""
        cdef Py_ssize_t last = self.active.size, j = self.active.columns[last], blocker, i
        cdef double* direction = self.direction
        cdef double pivot = self.active.factor.rejected_pivot, slope = 0, length = INFINITY, sign, curvature
        cdef double terms = self.active.null_length
        cdef bint rises
        self.load_members()
        self.pieces[last] = self.penalty.piece(j, self.alpha, self.coef[j])
        self.slack[last] = self.gradient[self.active.slots[last]] - self.pieces[last].slope
        slope = simd.dot(self.slack, self.active.null_direction, last + 1)
        cdef bint tie = fabs(slope) <= self.noise * terms and pivot > -1e-8 * self.objective.squares[j]
        if tie and self.pieces[last].slope == 0 and self.is_far_out(j):
            self.parked[j] = True
            self.n_parked, self.n_resting = self.n_parked + 1, self.n_resting + 1
            return 0
        if tie:  # equally good either way: take the newcomer back to zero
            self.pieces[last].low, self.pieces[last].high = min(0, self.coef[j]), max(0, self.coef[j])
        sign = 1 if (self.coef[j] < 0 if tie else slope > 0) else -1
        for i in range(last + 1):
            direction[i] = sign * self.active.null_direction[i]
        blocker = self.first_boundary(direction, last + 1, &length)
        curvature = pivot + 4 * DBL_EPSILON * terms * terms  # at most
        self.ties += tie
        if tie:
            rises = length * length * curvature > NEGLIGIBLE * self.objective.null.deviance
        else:
            rises = length * curvature > fabs(slope)
        if blocker < 0 or rises:
            if not self.admits_weak:  # a weak pivot spoils those after it, so let the others go first
                self.parked[j] = True
                self.n_parked += 1
                return 0
            if self.active.admit_by_rows():
                return 0
            if blocker < 0:  # an exact dependence with no end: the slope was rounding error
                for i in range(last + 1):
                    direction[i] = -self.coef[j] * self.active.null_direction[i]
                self.pieces[last].low, self.pieces[last].high, length = min(0, self.coef[j]), max(0, self.coef[j]), 1
                blocker = self.first_boundary(direction, last + 1, &length)
        self.advance(direction, last + 1, length, blocker)
        for i in range(last):
            self.own_gradient[i] += length * self.active.diagonal[i] * direction[i]
        return self.sync_gradient()

    cdef bint is_far_out(self, Py_ssize_t j) noexcept nogil:
        """Whether a model of the loss says nothing of the way back to zero: between separated classes it is flat."""
        return not self.objective.is_quadratic and fabs(self.coef[j]) * self.objective.norms[j] > FAR_OUT

    cdef double load_members(self) noexcept nogil:
        """Sets the members' pieces and slack from the synced gradient. Returns the largest slack."""
        cdef Py_ssize_t i
        for i in range(self.active.size):
            self.own_gradient[i] = self.gradient[self.active.slots[i]]
        return measure_slack(self)

    cdef double newton(self, Py_ssize_t max_steps) except -1 nogil:
        """Returns how far the members still are from stationary."""
        cdef Py_ssize_t _step
        cdef double remaining = self.load_members()
        if remaining == 0:
            return 0
        for _step in range(max_steps):
            self.follow_direction()
            self.stale_solves += self.stale
            remaining = 0 if self.penalty.piecewise_quadratic and not self.stale else measure_slack(self)
            if remaining <= self.accuracy or (self.penalty.convex and not self.penalty.piecewise_quadratic):
                break  # a smooth penalty's curvature has moved on: factor again
        self.sync_gradient()
        return remaining

    cdef int follow_direction(self) except -1 nogil:
        """Minimizes the quadratic model, dropping each member that reaches an end of its piece."""
        cdef Py_ssize_t size = self.active.size, blocker, after, i
        cdef double length, safe
        memcpy(self.forward, self.slack, size * sizeof(double))
        self.active.factor.solve_forward(self.forward, 1)
        while True:
            memcpy(self.direction, self.forward, size * sizeof(double))
            self.active.factor.solve_backward(self.direction, 1)
            length = 1
            blocker = self.first_boundary(self.direction, size, &length)
            if self.penalty.convex and not self.penalty.piecewise_quadratic:
                safe = self.backtrack(length)
                if safe < length:
                    length, blocker = safe, -1
            self.advance(self.direction, size, length, blocker)
            for i in range(size):  # (gram + diagonal) direction = slack
                self.own_gradient[i] -= length * (self.slack[i] - self.active.diagonal[i] * self.direction[i])
                self.slack[i] *= 1 - length
                self.forward[i] *= 1 - length
            self.objective.team.poll(solve_work(size))
            if blocker < 0:
                return 0
            self.active.drop(blocker, self.forward)
            size -= 1
            after = size - blocker
            memmove(self.own_gradient + blocker, self.own_gradient + blocker + 1, after * sizeof(double))
            memmove(self.slack + blocker, self.slack + blocker + 1, after * sizeof(double))
            memmove(self.pieces + blocker, self.pieces + blocker + 1, after * sizeof(Piece))

    cdef double backtrack(self, double length) noexcept nogil:
        """Halves a step until the true objective does not rise."""
        cdef Py_ssize_t i, j, _halving
        cdef double slope = 0, curvature = 0, before = 0, after, d
        for i in range(self.active.size):
            j, d = self.active.columns[i], self.direction[i]
            slope += self.own_gradient[i] * d
            curvature += (self.slack[i] - self.active.diagonal[i] * d) * d
            before += self.penalty.value(j, self.alpha, self.coef[j])
        for _halving in range(60):
            after = length * (0.5 * length * curvature - slope)
            for i in range(self.active.size):
                j = self.active.columns[i]
                after += self.penalty.value(j, self.alpha, self.coef[j] + length * self.direction[i])
            if after <= before + 16 * NEGLIGIBLE * self.objective.null.deviance:
                return length
            length /= 2
        return 0

    cdef Py_ssize_t first_boundary(self, const double* direction, Py_ssize_t count, double* length) noexcept nogil:
        """Shortens `length` to where the first coefficient leaves its piece. Returns its position, or -1."""
        cdef Py_ssize_t blocker = -1, i
        cdef double room, shortest = length[0]
        for i in range(count):
            room = fabs((self.pieces[i].high if direction[i] > 0 else self.pieces[i].low)
                        - self.coef[self.active.columns[i]])
            if room < shortest * fabs(direction[i]):
                shortest, blocker = room / fabs(direction[i]), i
        length[0] = shortest
        return blocker

    cdef void advance(self, const double* direction, Py_ssize_t count, double length,
                      Py_ssize_t blocker) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double new
        for i in range(count):
            j = self.active.columns[i]
            new = min(max(self.coef[j] + length * direction[i], self.pieces[i].low), self.pieces[i].high)
            if i == blocker:
                new = self.pieces[i].high if direction[i] > 0 else self.pieces[i].low
            elif fabs(new) < 1e-12 * fabs(self.coef[j]) and fabs(new) * self.objective.lengths[j] < self.noise:
                new = 0  # tied with the blocker
            self.unsynced[self.active.slots[i]] += new - self.coef[j]
            self.coef[j] = new

    cdef int sync_gradient(self) except -1 nogil:
        cdef Py_ssize_t n_moved = 0, n_asked = 0, i, slot
        for i in range(self.screen.n_watched):
            self.moved[n_moved] = self.asked[n_asked] = slot = self.screen.watched_slots[i]
            n_moved += self.unsynced[slot] != 0
            n_asked += not self.active.contains[self.screen.watched[i]]
        self.working.subtract_products(self.moved, n_moved, self.unsynced, self.asked, n_asked, self.scratch,
                                       self.gradient)
        for i in range(n_moved):
            self.unsynced[self.moved[i]] = 0
        for i in range(self.active.size):
            self.gradient[self.active.slots[i]] = self.own_gradient[i]
        return 0


cdef double measure_slack(GramDescent self) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double largest = 0
    for i in range(self.active.size):
        j = self.active.columns[i]
        if self.coef[j] == 0:  # a step ended exactly there
            self.pieces[i], self.slack[i] = Piece(0, 0, 0, 0), 0
            continue
        self.pieces[i] = self.penalty.piece(j, self.alpha, self.coef[j])
        self.slack[i] = self.own_gradient[i] - self.pieces[i].slope
        largest = max(largest, fabs(self.slack[i]) / self.objective.lengths[j])
    return largest
