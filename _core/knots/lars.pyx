"""Least-angle regression and its relatives: paths that are linear between knots.

Along a segment every member's gradient stays at +-alpha. Ties are not broken: at each knot the direction
solves a small non-negative least-squares problem over all tied columns, by Lawson and Hanson's method.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memcpy, memmove, memset

from ..step.active_set cimport ActiveSet
from ..data.columns cimport MAX_POINTS
from ..path.certificate cimport Certificate
from ..data.columns cimport Points
from ..model.objective cimport Objective
from ..runtime.costs cimport solve_work
from ..runtime.kernels cimport simd
from ..runtime.memory cimport padded
from ..model.penalty cimport Penalty
from ..path.record cimport Record
from ..path.screen cimport Screen
from ..path.working_set cimport WorkingSet

cdef double SAME_KNOT = 1 - 1e-12  # events this close in alpha are one knot
cdef double REFINED = 1e-14  # a correction's square, as a share of the direction's, after which the next is rounding
cdef Py_ssize_t DELICATE_BATCH = 4
cdef Py_ssize_t MAX_REFINEMENTS = 4

cdef enum Method:
    LAR  # a member never leaves
    LASSO  # a member leaves when its coefficient reaches zero
    STAGEWISE  # a member rests rather than move against its gradient

METHODS = {"lar": LAR, "lasso": LASSO, "stagewise": STAGEWISE}


@cython.final
cdef class Homotopy:
    cdef Objective objective
    cdef Screen screen
    cdef WorkingSet working
    cdef ActiveSet active
    cdef Method method
    cdef double alpha, noise
    cdef Py_ssize_t max_active, capacity, segment
    cdef bint solved  # whether `direction` and `rates` are those of the members
    cdef bint full  # of members
    cdef bint changed  # whether a member has entered or left since the last step
    cdef bint rolled_back
    cdef double* coef
    cdef Py_ssize_t* barred_in  # by column: the segment that it cannot join
    cdef double* signs  # by column: which way a member entered
    # By slot. As alpha falls by 1, coefficients rise by `steps` and gradients by `rates`.
    cdef double* gradient
    cdef double* steps
    cdef double* rates
    # By position in the active set.
    cdef double* targets  # gradient / alpha: +-1 but for rounding error, which this way shrinks with alpha
    cdef double* forward
    cdef double* direction
    cdef double* trial
    cdef Py_ssize_t* asked
    cdef Py_ssize_t* asked_columns
    cdef Py_ssize_t n_asked

    def __cinit__(self, Objective objective, Penalty thresholds, Method method, Py_ssize_t max_active):
        self.objective, self.method, self.max_active = objective, method, max_active
        self.screen = Screen(objective, thresholds, MAX_POINTS)
        self.working, self.coef = self.screen.working, self.screen.coef
        self.active = ActiveSet(self.working)
        self.signs = self.screen.arena.doubles(objective.n_columns)
        self.barred_in = <Py_ssize_t*>self.screen.arena.zeros(objective.n_columns)

    cdef int reserve(self, Py_ssize_t size) except -1 nogil:
        self.capacity = size
        self.gradient = self.screen.arena.replace(self.gradient, size)
        self.steps = self.screen.arena.replace(self.steps, size)
        self.rates = self.screen.arena.replace(self.rates, size)
        self.targets = self.screen.arena.replace(self.targets, size)
        self.forward = self.screen.arena.replace(self.forward, size)
        self.direction = self.screen.arena.replace(self.direction, size)
        self.trial = self.screen.arena.replace(self.trial, size)
        self.asked = <Py_ssize_t*>self.screen.arena.resize(self.asked, 0, size * sizeof(Py_ssize_t))
        self.asked_columns = <Py_ssize_t*>self.screen.arena.resize(self.asked_columns, 0, size * sizeof(Py_ssize_t))
        return 0

    cdef int start_batch(self) except -1 nogil:
        """Follows the screen to its current point, which is an earlier knot if a check failed."""
        cdef Py_ssize_t size = padded(self.working.count + 1), i, j
        if size > self.capacity:
            self.reserve(2 * size)
        for i in range(self.working.count):
            self.gradient[i] = self.screen.gradient[self.working.column_of[i]]
        if self.method == STAGEWISE and self.rolled_back:
            self.active.clear()
        for i in range(self.active.size - 1, -1, -1):
            j = self.active.columns[i]
            if self.coef[j] == 0 and (self.rolled_back or not self.screen.is_watched[j]):
                self.active.drop(i, NULL)
        self.active.renumber()
        self.segment += 1
        if self.method != STAGEWISE:
            for i in range(self.screen.n_watched):
                j = self.screen.watched[i]
                if self.coef[j] != 0 and not self.active.contains[j]:
                    self.admit(j, True)
        for i in range(self.active.size):
            j = self.active.columns[i]
            self.forward[i] = self.targets[i] = self.gradient[self.active.slots[i]] / self.alpha
            self.direction[i] = 0
            if self.method == LASSO and self.coef[j] != 0:
                self.signs[j] = copysign(1, self.coef[j])
        self.active.factor.solve_forward(self.forward, 1)
        self.solved = self.full = False
        return 0

    cdef bint admit(self, Py_ssize_t j, bint matters) except -1 nogil:
        """Appends a column, unless it depends on the members. Only one that `matters` is measured on the rows."""
        self.active.columns[self.active.size], self.active.diagonal[self.active.size] = j, 0
        return self.active.admit(1) or (matters and self.active.admit_by_rows())

    cdef int enter(self, Py_ssize_t j, double overshoot) except -1 nogil:
        cdef Py_ssize_t last = self.active.size, slot = self.working.slot_of[j]
        cdef const double* column
        if not self.admit(j, fabs(overshoot) > self.active.worth_measuring(self.noise) * self.objective.norms[j]):
            self.barred_in[j] = self.segment
            return 0
        self.forward[last] = self.targets[last] = self.gradient[slot] / self.alpha
        self.signs[j], self.direction[last], self.solved = copysign(1, overshoot), 0, False
        self.changed, column = True, self.active.factor.staged
        self.forward[last] -= simd.dot(column, self.forward, last)
        self.forward[last] *= self.active.factor.inverse_diagonal[last]
        return 0

    cdef void leave(self, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t after = (self.active.size - position - 1) * sizeof(double)
        self.gradient[self.active.slots[position]] = self.alpha * self.targets[position]
        self.active.drop(position, self.forward)
        memmove(self.targets + position, self.targets + position + 1, after)
        memmove(self.direction + position, self.direction + position + 1, after)
        self.solved, self.changed = False, True

    cdef int refine_trial(self) except -1 nogil:
        """A factor with pivots from the rows solves only to a few digits. No later step would mend that error, and
        the members' gradients would drift from alpha."""
        cdef Py_ssize_t size = self.active.size, _round
        cdef double* correction = self.rates
        cdef double square, change
        if size == 0:
            return 0
        for _round in range(MAX_REFINEMENTS):
            square = self.objective.curvature(Points(self.active.slots, size, self.trial, 0, 1), correction)
            simd.axpy(1, self.targets, correction, size)
            self.active.factor.solve_forward(correction, 1)
            change = simd.dot(correction, correction, size)
            self.active.factor.solve_backward(correction, 1)
            simd.axpy(1, correction, self.trial, size)
            if change <= REFINED * square:
                break
        return 0

    cdef int solve_direction(self) except -1 nogil:
        """Moves `direction` to the members' equiangular one, dropping any whose sign constraint stops it."""
        cdef Py_ssize_t blocker, i, j
        cdef double length, old, new, terms
        while True:
            memcpy(self.trial, self.forward, self.active.size * sizeof(double))
            self.active.factor.solve_backward(self.trial, 1)
            if self.active.ill_conditioned:
                self.refine_trial()
            blocker, length, terms = -1, INFINITY, 0
            for i in range(self.active.size):
                j = self.active.columns[i]
                terms += self.objective.norms[j] * (fabs(self.coef[j]) + self.alpha * fabs(self.trial[i]))
                # A gradient within rounding of zero has no sign to move with.
                if (self.method == LASSO and self.coef[j] == 0) or (
                    self.method == STAGEWISE and self.alpha * self.screen.width[j] > self.noise
                ):
                    old, new = self.signs[j] * self.direction[i], self.signs[j] * self.trial[i]
                    if self.alpha * new * self.objective.norms[j] <= self.noise:
                        new = old / (old - new) if old > max(new, 0) else 0
                        if new < length:
                            blocker, length = i, new
            self.objective.team.poll(solve_work(self.active.size))
            if blocker < 0:
                break
            if blocker == self.active.size - 1 and self.direction[blocker] == 0:  # only rounding let it in
                self.barred_in[self.active.columns[blocker]] = self.segment
            for i in range(self.active.size):
                self.direction[i] += min(length, 1) * (self.trial[i] - self.direction[i])
            self.leave(blocker)
        self.noise, self.solved, self.n_asked = self.screen.noise(terms), True, 0
        memset(self.steps, 0, self.working.count * sizeof(double))
        memset(self.rates, 0, self.working.count * sizeof(double))
        for i in range(self.active.size):
            self.steps[self.active.slots[i]] = self.direction[i] = self.trial[i]
        for i in range(self.screen.n_watched):
            self.asked[self.n_asked] = self.screen.watched_slots[i]
            self.asked_columns[self.n_asked] = self.screen.watched[i]
            self.n_asked += not self.active.contains[self.screen.watched[i]]
        return self.working.subtract_products(self.active.slots, self.active.size, self.steps, self.asked,
                                              self.n_asked, self.trial, self.rates)

    cdef double next_entry(self) except -1 nogil:
        """Lets in the tied columns that must enter here. Returns the alpha at which the next one will."""
        cdef Py_ssize_t best, i, j, slot, rounds = 0
        cdef double entry, at_end, overshoot, room, largest, best_overshoot = 0
        while True:
            if not self.solved:
                self.solve_direction()
            if self.active.size >= self.objective.columns.max_rank:  # any other column is a combination of the members
                return 0
            best, entry, largest = -1, 0, 0
            for i in range(self.n_asked):
                j, slot = self.asked_columns[i], self.asked[i]
                # A column enters if, and only if, this segment would not take its gradient to zero at alpha 0.
                at_end = self.gradient[slot] + self.alpha * self.rates[slot]
                overshoot = self.screen.excess(j, at_end, 0)
                if overshoot <= self.noise:
                    continue
                room = self.alpha * self.screen.width[j]
                room -= copysign(1, at_end) * self.gradient[slot] / self.objective.norms[j]
                if room > self.screen.noise(0) and overshoot < SAME_KNOT * (overshoot + room):
                    if overshoot > entry * (overshoot + room):
                        entry = overshoot / (overshoot + room)
                elif overshoot > largest and self.barred_in[j] != self.segment:
                    best, largest, best_overshoot = j, overshoot, at_end
            rounds += 1
            if best < 0 or rounds > 100 + 10 * self.screen.n_watched:
                return self.alpha * entry
            if self.active.size >= self.max_active:
                self.full = True
                return self.alpha
            self.enter(best, best_overshoot)

    cdef int advance(self, double alpha) except -1 nogil:
        """Moves down to `alpha`, or to where a member leaves if that comes first."""
        cdef double length = self.alpha - alpha, b, d
        cdef Py_ssize_t blocker = -1, i, j
        for i in range(self.active.size):
            j, d = self.active.columns[i], self.direction[i]
            b = self.coef[j]
            if self.method == LASSO and b * d < 0 and fabs(b) < length * fabs(d):
                if fabs(b + self.alpha * d) * self.objective.norms[j] > self.noise:
                    blocker, length = i, -b / d
        if blocker >= 0:
            alpha = self.alpha - length
        for i in range(self.n_asked):
            self.gradient[self.asked[i]] += length * self.rates[self.asked[i]]
        self.alpha = alpha
        self.segment += 1
        for i in range(self.active.size - 1, -1, -1):
            j, d = self.active.columns[i], self.direction[i]
            b = self.coef[j] + length * d
            if self.method == LASSO and self.signs[j] * d < 0 and (
                i == blocker or self.signs[j] * b * self.objective.norms[j] <= self.noise
            ):
                b = 0
                self.leave(i)
            self.coef[j] = b
        return 0

    def trace(self, double last_alpha, Py_ssize_t max_steps, advance=None):
        """The arrays of a `Record`, for the knots down to `last_alpha`."""
        cdef Record record = Record(self.objective)
        cdef Py_ssize_t j, accepted = 1
        cdef double pull
        cdef bint silent = advance is None
        with nogil:
            for j in range(self.objective.n_columns):
                pull = self.screen.excess(j, self.objective.null_gradient[j], 0)
                if pull > self.screen.noise(0):
                    self.alpha = max(self.alpha, pull / self.screen.width[j])
            self.noise = self.screen.noise(0)
            record.add_null(self.alpha)
            while self.alpha > last_alpha and record.n_rows <= max_steps and not self.full:
                accepted = self.trace_batch(last_alpha, max_steps + 1 - record.n_rows, record)
                if not silent:
                    with gil:
                        advance(accepted)
        return record.arrays()

    cdef Py_ssize_t trace_batch(self, double last_alpha, Py_ssize_t max_steps, Record record) except -1 nogil:
        cdef double start = self.alpha, entry
        cdef Py_ssize_t valid, k, m = self.screen.n_points
        # The batch is expected to lower alpha by the same factor as the one before.
        cdef double fall = self.screen.levels[m - 1] / self.screen.levels[0] if m > 1 else 0.5
        self.screen.watch(max(last_alpha, fall * start), True)
        self.start_batch()
        self.screen.record(start)
        m = min(self.screen.batch_size - 1, max_steps)
        if self.screen.cancels or self.active.ill_conditioned:  # take accurate gradients from the rows more often
            m = min(m, DELICATE_BATCH)
        entry = self.next_entry()
        while self.screen.n_points <= m and self.alpha > last_alpha and not self.full:
            self.changed = False
            self.advance(max(entry, last_alpha))
            if self.alpha > last_alpha:
                entry = self.next_entry()
                # A dependent column that reaches the threshold by rounding error makes no knot.
                if not (self.changed or self.full):
                    continue
                if self.alpha > SAME_KNOT * self.screen.levels[self.screen.n_points - 1]:
                    continue
            self.screen.record(self.alpha)
        valid = max(1, self.screen.check())
        for k in range(1, valid):
            record.add(self.screen, k, self.screen.levels[k], Certificate(0, 0), 0)
        self.rolled_back = valid < self.screen.n_points
        self.full &= not self.rolled_back
        self.screen.resume_from(valid - 1)
        self.alpha = self.screen.levels[valid - 1]
        return valid - 1
