"""What the steppers for smooth losses share: a batch of points advances in rounds.

A round evaluates every unfinished point in one pass over the watched columns. A point that has got better is kept, and
a subclass then steps on from it. One that has got worse moves part of the way back.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..data.columns cimport MAX_POINTS, Points
from ..model.objective cimport Fit
from ..path.certificate cimport certificate, penalty_total, twice_objective
from ..path.stepper cimport ROUGH_TOL, Request, Stepper
from ..runtime.abstract cimport not_implemented
from ..runtime.memory cimport row_stride

# The share of a failed step that is tried next. The loss can rise far more steeply than a parabola, past a row that had
# no curvature, so the first few retreats are short.
cdef double MOST_KEPT = 0.4
cdef double[3] LEAST_KEPT = [0.3, 0.1, 0.03]
cdef Py_ssize_t MAX_RETREATS = 30
cdef double MOST_ROUNDING = 1e-6  # of the null deviance


cdef class Lockstep(Stepper):
    def __cinit__(self):
        self.smooth = self.objective

    # For a subclass.

    cdef int start(self, Request request) except -1 nogil:
        """Makes ready for a batch, whose vectors have `size` entries. Sets `max_rounds`."""
        return not_implemented()

    cdef int take_steps(self, Request request, double goal) except -1 nogil:
        """For each unfinished point that has `moved`: sets its aim, notes its promise, and writes the point to try."""
        return not_implemented()

    cdef double value_at(self, Py_ssize_t k, double alpha) noexcept nogil:
        return twice_objective(self.screen, self.penalty, alpha, k)

    cdef double gap_at(self, Py_ssize_t k, double alpha, double noise, double goal) noexcept nogil:
        """On the watched columns. Above the goal, an estimate will do."""
        cdef const double* gradients = self.gradients + k * self.stride
        return certificate(self.screen, self.penalty, alpha, k, gradients, self.size - 1, noise).gap

    cdef bint is_finished(self, Py_ssize_t k, double gap, double goal) noexcept nogil:
        return gap <= goal

    # The rounds.

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        cdef double goal = 0.9 * (max(request.tol, ROUGH_TOL) if request.rough else request.tol)
        cdef Py_ssize_t k
        self.reserve(request.count)
        self.start_lanes(request)
        self.start(request)
        self.rounds = 0
        self.evaluate(request.count)
        while self.review(request, goal) and self.rounds < min(self.max_rounds, request.first_max_sweeps):
            self.take_steps(request, goal)
            for k in range(request.count):
                request.sweeps[k] += not self.lanes[k].done
            self.rounds += 1
            self.evaluate(request.count)
        self.screen.is_evaluated = self.objective.columns.in_place or self.size > self.objective.n_columns
        for k in range(request.count):
            if not self.lanes[k].moved:
                self.write_point(k, self.kept + k * self.stride)
                self.screen.is_evaluated = False
        return request.count

    cdef int reserve(self, Py_ssize_t count) except -1 nogil:
        self.size, self.stride = self.screen.n_watched + 1, row_stride(self.screen.n_watched + 1)
        if count * self.stride > self.capacity:
            self.capacity = 3 * count * self.stride // 2
            self.kept = self.screen.arena.replace(self.kept, self.capacity)
            self.aims = self.screen.arena.replace(self.aims, self.capacity)
            self.gradients = self.screen.arena.replace(self.gradients, self.capacity)
            self.packed = self.screen.arena.replace(self.packed, self.capacity)
        if self.packed_gradients == NULL:
            self.packed_gradients = self.screen.arena.doubles(self.screen.max_points * self.objective.n_columns)
        return 0

    cdef void read_point(self, Py_ssize_t k, double* vector) noexcept nogil:
        memcpy(vector, self.screen.point(k), (self.size - 1) * sizeof(double))
        vector[self.size - 1] = self.screen.fits[k].intercept

    cdef void write_point(self, Py_ssize_t k, const double* vector) noexcept nogil:
        memcpy(self.screen.point(k), vector, (self.size - 1) * sizeof(double))
        self.screen.fits[k].intercept = vector[self.size - 1]

    cdef void start_lanes(self, Request request) noexcept nogil:
        """Each starts from the trend, and falls back on the current point if that is worse."""
        cdef double* kept
        cdef double best
        cdef Py_ssize_t k, i
        for k in range(request.count):
            kept = self.kept + k * self.stride
            for i in range(self.size - 1):
                kept[i] = self.screen.coef[self.screen.watched[i]]
            kept[self.size - 1] = self.screen.fit.intercept
            memcpy(self.aims + k * self.stride, kept, self.size * sizeof(double))
            best = self.screen.fit.deviance + 2 * penalty_total(self.screen, self.penalty, request.alphas[k], kept)
            self.lanes[k] = Lane(False, False, best, INFINITY, 0, 0, MAX_RETREATS - 1, 0)
            request.sweeps[k] = 0
            self.trend.record(request.alphas[k])

    cdef int evaluate(self, Py_ssize_t count) except -1 nogil:
        """The unfinished points."""
        cdef Py_ssize_t[MAX_POINTS] pending
        cdef Fit[MAX_POINTS] fits
        cdef Py_ssize_t n = 0, m = self.size - 1, p = self.objective.n_columns, stride, k, i
        cdef const Py_ssize_t* watched = self.screen.watched
        cdef double* gradients
        cdef double* by_column
        for k in range(count):
            if not self.lanes[k].done:
                memcpy(self.packed + n * self.stride, self.screen.point(k), m * sizeof(double))
                pending[n], fits[n] = k, self.screen.fits[k]
                n += 1
        self.smooth.traced, self.middle = n // 2, pending[n // 2]
        stride = p if self.objective.columns.in_place else m
        self.smooth.pull(Points(self.screen.watched_slots, m, self.packed, self.stride, n), fits,
                         self.packed_gradients, stride)
        for k in range(n):
            gradients, by_column = self.gradients + pending[k] * self.stride, self.screen.point_gradient(pending[k])
            self.screen.fits[pending[k]] = fits[k]
            gradients[m] = fits[k].imbalance if self.objective.n_coefs == p else 0  # else the columns have theirs
            if self.objective.columns.in_place:
                memcpy(by_column, self.packed_gradients + k * stride, p * sizeof(double))
                for i in range(m):
                    gradients[i] = by_column[watched[i]]
            else:
                memcpy(gradients, self.packed_gradients + k * stride, m * sizeof(double))
                for i in range(m):
                    by_column[watched[i]] = gradients[i]
        return 0

    cdef Py_ssize_t review(self, Request request, double goal) noexcept nogil:
        """Keeps each point that has got better, and moves the others back. Returns how many are unfinished."""
        cdef Py_ssize_t pending = 0, k
        cdef Lane* lane
        cdef double value, noise, rounding, gap
        for k in range(request.count):
            lane = self.lanes + k
            if lane.done:
                continue
            value, noise = self.value_at(k, request.alphas[k]), self.screen.point_noise(k)
            rounding = self.objective.scale + sqrt(min(lane.best, self.objective.null.bulk))
            # A point that is far out has so much noise that any rise would pass for it.
            rounding = min(rounding * noise / self.objective.unit, MOST_ROUNDING * self.objective.null.deviance)
            rounding += 64 * DBL_EPSILON * (self.smooth.magnitude + lane.best)
            lane.moved = value <= lane.best + rounding < INFINITY or lane.retreats >= MAX_RETREATS
            if lane.moved:
                gap = self.gap_at(k, request.alphas[k], noise, goal)
                if value < lane.best - rounding or gap < 0.7 * lane.gap or (0 < lane.shrinking < 0.3 and gap > 0.1):
                    lane.idle_rounds = 0
                else:
                    lane.idle_rounds += 1
                lane.best, lane.gap, lane.retreats = value, min(gap, lane.gap), 0
                lane.done = self.is_finished(k, gap, goal) or lane.idle_rounds > self.patience
                self.read_point(k, self.kept + k * self.stride)
            else:
                self.retreat(k, 0.5 * (value - lane.best))
            pending += not lane.done
        return pending

    cdef void retreat(self, Py_ssize_t k, double rise) noexcept nogil:
        """To the lowest point of a parabola along the plain step, and in the end to its start."""
        cdef Lane* lane = self.lanes + k
        cdef double* aim = self.aims + k * self.stride
        cdef const double* kept = self.kept + k * self.stride
        cdef double share = 0.5 * lane.promise / (lane.promise + rise)
        cdef Py_ssize_t i
        cdef double least = LEAST_KEPT[min(lane.retreats, 2)]
        lane.retreats += 1
        share = 0 if lane.retreats >= MAX_RETREATS else min(share, MOST_KEPT) if share > least else least
        lane.promise, lane.shrinking = share * lane.promise, 1
        for i in range(self.size):
            aim[i] = kept[i] + share * (aim[i] - kept[i]) if share > 0 else kept[i]
        self.write_point(k, aim)

    cdef void note_promise(self, Py_ssize_t k, double promise) noexcept nogil:
        self.lanes[k].shrinking = promise / self.lanes[k].promise if self.lanes[k].promise > 0 else 0
        self.lanes[k].promise = promise

    cdef double pull_work(self, Py_ssize_t n_points) noexcept nogil:
        """To evaluate that many points."""
        cdef Py_ssize_t m = self.screen.n_watched, i
        cdef double work = 0
        for i in range(m):
            work += 2 * self.objective.columns.column_work(self.screen.watched[i], n_points)
        if self.objective.columns.in_place:
            work *= <double>self.objective.n_columns / max(m, 1)
        return work + self.smooth.rewriting_work(n_points)
