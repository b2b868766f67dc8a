"""The loop over alphas, for every loss and penalty: watch some columns, improve a batch of points on them, check the
batch against all columns, and keep the points that are certified."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_POINTS, Points
from ..model.objective cimport NO_KINKS, Fit, Objective
from ..model.penalty cimport Penalty
from ..runtime.kernels cimport simd
from .certificate cimport Certificate, certificate
from .record cimport Record
from .screen cimport Screen
from .stepper cimport ACCEPT, OTHER_ROUTE, START_OVER, Request, Stepper, Verdict

import numpy as np

from ..model.objective import NeedsGram, NeedsRows

cdef Py_ssize_t MAX_STALLS = 8
cdef double CLEAR_FALL = 1e-4  # of the objective, in one try
cdef double BACKING_OFF = 0.9
cdef Py_ssize_t TREND_POINTS = 3


def entry_alpha(Objective objective, Penalty penalty, const double[::1] given=None):
    """The alpha below which a penalized column leaves zero, at the `given` gradient or that of no fit."""
    cdef const double* gradient = objective.null_gradient
    cdef Py_ssize_t j
    cdef double level = 0, g, width
    if given is not None:
        gradient = &given[0]
    if penalty.group_of != NULL:
        from .group_screen import GroupScreen

        return GroupScreen(objective, penalty, 0).entry_level(<const double[:objective.n_columns]>gradient)
    for j in range(objective.n_columns):
        g = gradient[j]
        if fabs(g) > 1e-13 * objective.norms[j] * objective.scale * objective.unit and objective.norms2[j] > 0:
            width = penalty.width(j, objective.norms2[j] if objective.is_quadratic else INFINITY)
            if 0 < width and level * width < fabs(g) and (penalty.upper(j) > 0 if g > 0 else penalty.lower(j) < 0):
                level = max(level, fabs(g) / width)
    return penalty.alpha_at(level)


@cython.final
cdef class PathLoop:
    """Keeps its last point, so that each call to `solve` starts warm."""

    cdef Objective objective
    cdef Penalty penalty
    cdef Screen screen
    cdef Stepper stepper
    cdef double tol
    cdef Py_ssize_t max_sweeps
    cdef double* scratch
    cdef double left  # to explain, at the last point that was certified
    # The point being worked on.
    cdef Py_ssize_t sweeps, stalls
    cdef double best_gap
    cdef bint has_backed_off

    def __init__(self, Stepper stepper, double tol, Py_ssize_t max_sweeps, const double[::1] start=None,
                 double intercept=NAN):
        self.stepper, self.tol, self.max_sweeps = stepper, tol, max_sweeps
        self.objective, self.penalty, self.screen = stepper.objective, stepper.penalty, stepper.screen
        self.scratch, self.left = self.screen.arena.doubles(self.objective.n_columns), self.objective.null.deviance
        if start is not None and self.objective.null.deviance > 0:
            with nogil:
                self.start_at(&start[0], intercept)

    cdef int start_at(self, const double* start, double intercept) except -1 nogil:
        """Squared error needs no intercept. For other losses it is found if it is NaN."""
        cdef Py_ssize_t p = self.objective.n_columns, j
        for j in range(p):
            if self.screen.up[j] + self.screen.down[j] > 0:
                self.screen.coef[j] = min(max(start[j], self.penalty.lower(j)), self.penalty.upper(j))
                self.screen.n_support += self.screen.coef[j] != 0
        if not self.objective.is_quadratic:
            self.objective.columns.expect_pulls(self.screen.n_support, 1)
        self.screen.watch(0, False)
        self.screen.record(0)
        if not self.objective.is_quadratic and isnan(intercept):
            self.objective.hold_with_intercepts(
                Points(self.screen.watched_slots, self.screen.n_watched, self.screen.points, 0, 1), self.screen.fits
            )
        elif not self.objective.is_quadratic:
            self.screen.fits[0].intercept = intercept + simd.dot(self.objective.columns.means, self.screen.coef, p)
        self.screen.check()
        if not (self.objective.is_quadratic or self.screen.fits[0].deviance < self.objective.null.deviance):
            self.start_over(0)  # so far out, Newton's method would crawl
        self.screen.resume_from(0)
        self.screen.n_points = 0
        return 0

    def gradient(self):
        """At the current point, for all columns."""
        result = np.array(<const double[:self.objective.n_columns]>self.screen.gradient)
        cdef double[::1] exact = result
        cdef Points point = Points(self.screen.watched_slots, self.screen.n_watched,
                                   self.screen.point(self.screen.resumed), 0, 1)
        cdef Fit fit = self.screen.fit
        if self.screen.is_estimated:
            with nogil:
                if not self.screen.is_held:
                    self.objective.hold(point, &fit)
                self.objective.columns.gradients(&exact[0], 0)
        return result

    def solve(self, const double[::1] alphas, advance, double work):
        """The arrays of a `Record`, and None. `advance(count)` is told of finished points, and the threads
        stand by if `work` is enough.

        If it needs another objective to go on, it returns the points so far, and NeedsGram or NeedsRows.
        """
        cdef Record record = Record(self.objective)
        cdef Py_ssize_t reported = 0, done
        cdef bint silent = advance is None
        need = None
        try:
            with self.objective.team.standing(work), nogil:
                self.next_point()
                while record.n_rows < alphas.shape[0]:
                    done = record.n_rows
                    self.offer(self.stepper, &alphas[done], alphas.shape[0] - done, record)
                    if not silent:
                        with gil:
                            advance(record.n_rows - reported)
                        reported = record.n_rows
        except (NeedsGram, NeedsRows) as error:
            need = error.with_traceback(None)
            if not silent:
                advance(record.n_rows - reported)
        return record.arrays(), need

    cdef void next_point(self) noexcept nogil:
        self.sweeps, self.stalls, self.best_gap, self.has_backed_off = 0, 0, INFINITY, False
        self.stepper.next_point()

    cdef int offer(self, Stepper stepper, const double* alphas, Py_ssize_t count, Record record) except -1 nogil:
        if stepper.gives_way(alphas[0], count):
            return self.offer(stepper.rival, alphas, count, record)
        return self.solve_batch(stepper, alphas, count, record)

    cdef int solve_batch(self, Stepper stepper, const double* alphas, Py_ssize_t count, Record record) except -1 nogil:
        """Solves the first few alphas, and records those that pass."""
        cdef Py_ssize_t[MAX_POINTS] sweeps
        cdef Request request = Request(
            alphas, min(count, self.screen.max_points), self.tol,
            self.screen.has_many_to_come(), self.left, self.max_sweeps,
            self.max_sweeps - self.sweeps, &sweeps[0]
        )
        cdef Py_ssize_t k = 0, valid, i
        self.screen.fewest_spares = 0
        request.count = stepper.plan(&request)
        request.rough &= request.count == 1
        self.screen.watch(self.penalty.level(alphas[request.count - 1]), stepper.needs_gram)
        count = stepper.improve(request)
        self.screen.may_estimate = True
        for i in range(count):  # a point that is out of sweeps is recorded with its true gap, valid or not
            self.screen.may_estimate &= self.sweeps + sweeps[i] < self.max_sweeps
        valid = self.screen.check()
        while k < count:
            self.sweeps += sweeps[k]
            if not self.settle(stepper, k, alphas[k], k < valid, record):
                break
            k += 1
        k = min(k, count - 1)
        if self.stepper.trend is not None:
            for i in range(max(0, k + 1 - TREND_POINTS), k + 1):
                self.stepper.trend.note(i, alphas[i])
        self.screen.resume_from(k)
        return 0

    cdef bint settle(self, Stepper stepper, Py_ssize_t k, double alpha, bint valid, Record record) except -1 nogil:
        """Records a point if it is certified, or can get no better. Otherwise it is solved again."""
        cdef bint may_go_on = self.sweeps < self.max_sweeps
        if may_go_on and not valid:
            return False
        cdef Certificate proof = self.certify(k, alpha)
        cdef Verdict verdict = stepper.judge(k, alpha, proof.gap <= self.tol) if may_go_on else ACCEPT
        if verdict == START_OVER:
            self.start_over(k)
            return False
        # Far from the optimum of a smooth loss, the gap can be the whole objective however fast that falls.
        cdef bint is_falling = not self.objective.is_quadratic and proof.left < (1 - CLEAR_FALL) * self.left
        self.left = proof.left
        if verdict == OTHER_ROUTE:
            return False
        if verdict != ACCEPT:
            self.stalls = 0 if is_falling or proof.gap < stepper.progress * self.best_gap else self.stalls + 1
            self.best_gap = min(self.best_gap, proof.gap)
            if self.stalls == MAX_STALLS // 2 and not self.objective.is_quadratic and self.objective.kinks == NO_KINKS:
                self.back_off(k)
            if self.stalls < MAX_STALLS:
                return False
            if self.tol > 1e-12:
                self.objective.need_rows()
        record.add(self.screen, k, alpha, proof, self.sweeps)
        self.next_point()
        return True

    cdef void back_off(self, Py_ssize_t k) noexcept nogil:
        """Where classes are all but separated, Newton's method can stall on gains that rounding error hides, just short
        of a point that it reaches from further away. It does so once for each alpha."""
        cdef Py_ssize_t i
        if not self.has_backed_off:
            self.has_backed_off = True
            for i in range(self.screen.n_watched):
                self.screen.point(k)[i] *= BACKING_OFF

    cdef void start_over(self, Py_ssize_t k) noexcept nogil:
        memset(self.screen.point(k), 0, self.screen.n_watched * sizeof(double))
        memcpy(self.screen.point_gradient(k), self.objective.null_gradient, self.objective.n_columns * sizeof(double))
        self.screen.n_points, self.screen.n_valid, self.screen.fits[k] = k + 1, k, self.objective.null
        self.next_point()

    cdef Certificate certify(self, Py_ssize_t k, double alpha) noexcept nogil:
        cdef Py_ssize_t count = self.screen.n_watched + self.screen.n_caught, i
        for i in range(count):
            self.scratch[i] = self.screen.point_gradient(k)[self.screen.watched[i]]
        return certificate(self.screen, self.penalty, alpha, k, self.scratch, count, self.screen.noises[k])
