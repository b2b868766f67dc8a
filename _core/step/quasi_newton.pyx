"""Limited-memory BFGS (Liu and Nocedal, 1989), for a penalty that is a sum of squares and too many columns to factor.

A step costs one pass over X, which is read in place.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from ..data.columns cimport MAX_POINTS
from ..path.stepper cimport Request
from ..runtime.costs cimport recursion_work
from ..runtime.kernels cimport BUNDLE, simd
from ..runtime.memory cimport ceil_divide
from .lockstep cimport Lockstep
from .support cimport Support, measure_support

cdef enum:
    DEPTH = 8  # steps that a point remembers

cdef double FIRST_ROUNDS = 30  # of a batch, until one has been counted
cdef double UNFINISHED = 3  # times the rounds of a try that did not finish: what another is expected to take
# The share of the loss's diagonal in the preconditioner. All of it would scatter the eigenvalues that the penalty alone
# holds together.
cdef double DIAGONAL_SHARE = 0.1


@cython.final
cdef class QuasiNewtonStepper(Lockstep):
    cdef double usual_rounds, each_round
    cdef Py_ssize_t n_penalized  # the watched columns that are not intercepts
    cdef double* curvatures  # of the penalty at alpha = 1; the intercept has none
    cdef double* norms  # of the columns
    cdef double* slack  # the gradient less the penalty's slope
    cdef double* scales  # the preconditioner
    cdef double* memory  # for each point: its steps, each followed by the fall in the slack that it brought
    cdef Py_ssize_t memory_capacity
    cdef Py_ssize_t[MAX_POINTS] counts  # of those; -1 before the first
    cdef double[MAX_POINTS][DEPTH] products  # of each step with its fall

    def __cinit__(self):
        cdef Py_ssize_t size = self.objective.n_columns + 1
        self.curvatures, self.norms = self.screen.arena.doubles(size), self.screen.arena.doubles(size)
        self.slack, self.scales = self.screen.arena.doubles(size), self.screen.arena.doubles(size)
        self.usual_rounds, self.patience = FIRST_ROUNDS, 4 * DEPTH

    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef Support support = measure_support(self.screen, self.penalty, alpha, count)
        cdef double each = self.smooth.rewriting_work(count) + count * recursion_work(support.size, DEPTH)
        self.each_round = support.iteration_work + each
        return self.usual_rounds * self.each_round

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        self.objective.columns.expect_only_pulls()
        return min(request.count, ceil_divide(BUNDLE, self.objective.n_predictors))

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        Lockstep.improve(self, request)
        self.usual_rounds = max(self.rounds * (1 if self.lanes[0].done else UNFINISHED), FIRST_ROUNDS / 2)
        return request.count

    cdef int start(self, Request request) except -1 nogil:
        cdef Py_ssize_t m = self.size - 1, size = request.count * 2 * (DEPTH + 1) * self.stride, i
        self.n_penalized = 0
        for i in range(m):
            self.n_penalized += self.screen.watched[i] < self.objective.n_coefs
            self.curvatures[i] = self.penalty.piece(self.screen.watched[i], 1, 1).curvature
            self.norms[i] = self.objective.norms[self.screen.watched[i]]
        self.curvatures[m], self.norms[m] = 0, 1
        for i in range(request.count):
            self.counts[i] = -1
        if size > self.memory_capacity:
            self.memory, self.memory_capacity = self.screen.arena.replace(self.memory, size), size
        # Once that many are spent, Newton's method is the better bet.
        self.max_rounds = <Py_ssize_t>max(3 * FIRST_ROUNDS, self.budget / self.each_round if self.budget
                                          else 3 * self.usual_rounds)
        return 0

    cdef double value_at(self, Py_ssize_t k, double alpha) noexcept nogil:
        cdef const double* point = self.screen.point(k)
        cdef Py_ssize_t i
        for i in range(self.size - 1):
            self.slack[i] = self.curvatures[i] * point[i]
        return self.screen.fits[k].deviance + alpha * simd.dot(self.slack, point, self.size - 1)

    cdef double gap_at(self, Py_ssize_t k, double alpha, double noise, double goal) noexcept nogil:
        cdef const double* point = self.screen.point(k)
        cdef const double* gradients = self.gradients + k * self.stride
        cdef double doubt = fabs(self.screen.fits[k].imbalance) * self.screen.fits[k].doubt, curvature, gap
        cdef Py_ssize_t i
        for i in range(self.n_penalized):
            curvature = alpha * self.curvatures[i]
            self.slack[i] = fabs(gradients[i] - curvature * point[i]) + doubt * self.norms[i]
            self.scales[i] = self.slack[i] / (curvature + 1e-300)
        gap = 0.5 * simd.dot(self.slack, self.scales, self.n_penalized) / self.lanes[k].best
        if self.screen.fits[k].spread == INFINITY:  # the loss's part
            gap += 0.25 * fabs(self.screen.fits[k].imbalance) / self.screen.fits[k].imbalance_limit
        if goal < gap < 1e30 and self.lanes[k].idle_rounds == 0:
            return gap
        return Lockstep.gap_at(self, k, alpha, noise, goal)

    cdef int take_steps(self, Request request, double goal) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(request.count):
            if self.lanes[k].moved and not self.lanes[k].done:
                self.take_step(k, request.alphas[k])
        return 0

    cdef inline double* entry(self, Py_ssize_t k, Py_ssize_t step) noexcept nogil:
        return self.memory + 2 * (k * (DEPTH + 1) + step % (DEPTH + 1)) * self.stride

    cdef void take_step(self, Py_ssize_t k, double alpha) noexcept nogil:
        cdef const double* kept = self.kept + k * self.stride
        cdef const double* gradients = self.gradients + k * self.stride
        cdef double* aim = self.aims + k * self.stride
        cdef double diagonal = DIAGONAL_SHARE * max(self.screen.fits[k].curvature, 1e-100)
        cdef Py_ssize_t i
        for i in range(self.size):
            self.slack[i] = gradients[i] - alpha * self.curvatures[i] * kept[i]
            self.scales[i] = 1 / (diagonal * self.norms[i] * self.norms[i] + alpha * self.curvatures[i])
        self.remember(k)
        self.find_direction(k, aim)
        self.note_promise(k, simd.dot(aim, self.slack, self.size))
        simd.axpy(1, kept, aim, self.size)
        self.write_point(k, aim)

    cdef void remember(self, Py_ssize_t k) noexcept nogil:
        """Completes the last entry, which holds the point and slack before its step, and begins the next."""
        cdef const double* kept = self.kept + k * self.stride
        cdef double* step = self.entry(k, max(self.counts[k], 0))
        cdef double product = 1
        cdef Py_ssize_t i
        if self.counts[k] >= 0:
            for i in range(self.size):
                step[i] = kept[i] - step[i]
            simd.axpy(-1, self.slack, step + self.stride, self.size)
            product = self.products[k][self.counts[k] % DEPTH] = simd.dot(step, step + self.stride, self.size)
        self.counts[k] = self.counts[k] + 1 if 0 < product < INFINITY else 0
        memcpy(self.entry(k, self.counts[k]), kept, self.size * sizeof(double))
        memcpy(self.entry(k, self.counts[k]) + self.stride, self.slack, self.size * sizeof(double))

    cdef void find_direction(self, Py_ssize_t k, double* direction) noexcept nogil:
        """By the two-loop recursion."""
        cdef Py_ssize_t count = self.counts[k], oldest = max(0, count - DEPTH), n, i
        cdef double[DEPTH] shares
        cdef double share, length = DIAGONAL_SHARE
        cdef const double* fall
        if count:
            fall = self.entry(k, count - 1) + self.stride
            for i in range(self.size):
                direction[i] = self.scales[i] * fall[i]
            length = self.products[k][(count - 1) % DEPTH] / simd.dot(direction, fall, self.size)
        memcpy(direction, self.slack, self.size * sizeof(double))
        for n in range(count - 1, oldest - 1, -1):
            shares[n % DEPTH] = simd.dot(self.entry(k, n), direction, self.size) / self.products[k][n % DEPTH]
            simd.axpy(-shares[n % DEPTH], self.entry(k, n) + self.stride, direction, self.size)
        for i in range(self.size):
            direction[i] *= length * self.scales[i]
        for n in range(oldest, count):
            share = simd.dot(self.entry(k, n) + self.stride, direction, self.size) / self.products[k][n % DEPTH]
            simd.axpy(shares[n % DEPTH] - share, self.entry(k, n), direction, self.size)
