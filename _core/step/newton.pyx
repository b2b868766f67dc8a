"""Proximal Newton steps for a batch of points, all on one Hessian.

Each point minimizes the penalty plus a quadratic model of its loss, by `GramDescent` or
`GroupDescent`. The model has the point's own
gradient, and the shared Hessian scaled to the point's mean curvature; `Anderson` makes up for the difference. The
Hessian is formed again when that would save more rounds than it costs. Where it costs many, it is estimated from a
sample of the rows.

A non-convex penalty enters the model as its tangent, which lies above it.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, log, sqrt
from libc.string cimport memcpy

from ..data.columns cimport MAX_POINTS
from ..model.objective cimport NO_KINKS
from ..model.penalty cimport Penalty, Piece
from ..path.screen cimport Screen
from ..path.stepper cimport Request, Stepper
from ..path.trend cimport Trend
from ..runtime.abstract cimport not_implemented
from ..runtime.costs cimport check_work, factor_work, model_work, new_hessian_work
from ..runtime.kernels cimport BUNDLE, simd
from .anderson cimport Anderson
from .descent cimport GramDescent
from .lockstep cimport Lane, Lockstep
from .support cimport Support, measure_support

import numpy as np

from ..model.penalty import ElasticNetPenalty

cdef double WIDEST_BATCH = 3.2  # the first alpha of a batch over its last
cdef double WIDEST_REMOTE_BATCH = 10, REMOTE_SPARES = 200
cdef double USUAL_ROUNDS = 5
cdef double ROUNDS_WHEN_FRESH = 2.5  # that a point takes to finish on a new Hessian
cdef double HESSIANS_WHEN_ALONE = 3  # that a point takes without a trend to start from
cdef double ROUNDS_FOR_A_SAMPLE = 1.5  # of the rows: what a Hessian from one may cost
cdef double MOST_SCALING = 10
cdef Py_ssize_t MAX_ROUNDS = 100  # then the loop judges whether they make progress
cdef Py_ssize_t MAX_ROUNDS_WITH_KINKS = 30  # then an interior-point method may take over
cdef Py_ssize_t MAX_IDLE_ROUNDS = 3  # that gain nothing, even on a new Hessian
cdef Py_ssize_t ALWAYS_NEWTON = 100  # nonzeros up to which the rival is not asked


cdef class NewtonStepper(Lockstep):
    def __cinit__(self, Screen screen, Penalty penalty, Trend trend, Stepper rival):
        cdef Py_ssize_t p = screen.objective.n_columns
        self.rival, self.model_penalty, self.anderson = rival, penalty, Anderson(screen.arena)
        if penalty.lowers == NULL and penalty.uppers == NULL:
            self.smooth.widths = screen.width
        self.best_count, self.widest, self.doubt = BUNDLE, MAX_POINTS, 1
        self.max_rounds = MAX_ROUNDS if self.objective.kinks == NO_KINKS else MAX_ROUNDS_WITH_KINKS
        self.patience = MAX_IDLE_ROUNDS
        self.step, self.pull = screen.arena.doubles(p + 1), screen.arena.doubles(p + 1)
        self.end = screen.arena.doubles(p + 1)

    # For a subclass, which minimizes the models.

    cdef int load_hessian(self, Py_ssize_t count) except -1 nogil:
        """Forms it, for that many points."""
        return not_implemented()

    cdef int step_each(self, Request request, double goal) except -1 nogil:
        """For each point that `needs_step`: sets its aim from its `model_gradient`, and calls `finish_step`."""
        return not_implemented()

    cdef double models_work(self, double n_watched, double size, Py_ssize_t n_points) noexcept nogil:
        """To minimize that many, with `size` free coefficients."""
        return not_implemented()

    cdef double factoring_work(self, double n_watched, double size) noexcept nogil:
        """What a new Hessian costs once its entries are known."""
        return not_implemented()

    cdef double factored_size(self) noexcept nogil:
        return not_implemented()

    # Planning.

    cdef bint gives_way(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef double size = max(self.screen.n_support, self.screen.n_unpenalized)
        if self.rival is None or size + self.screen.expected_entries() <= ALWAYS_NEWTON:
            return False
        count = min(count, BUNDLE)
        if size > self.objective.columns.most_factored:
            return True
        self.rival.budget = self.work(alpha, count)
        return self.rival.work(alpha, count) < self.rival.budget

    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef Support support = measure_support(self.screen, self.penalty, alpha, count)
        cdef double size = support.size + self.screen.expected_entries()
        cdef double each = support.iteration_work + self.smooth.rewriting_work(count)  # round
        each += self.models_work(size, size, count)
        if support.curved > 0 and count > 1 and not self.screen.groups.count:
            each += count * factor_work(size)
        cdef double gram_work = support.gram_work * (size / support.size) ** 2
        cdef double hessian = self.factoring_work(size, size) + self.sampled(gram_work, size, each)
        hessian *= max(1, <double>count / self.widest) if count > 1 else HESSIANS_WHEN_ALONE
        if count == 1 and self.screen.all_free:  # on wide data only the ridge keeps it from being singular
            hessian *= max(1, size / self.objective.columns.max_rank) ** 2
        return hessian + USUAL_ROUNDS * each

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        cdef Py_ssize_t count = 1, most = min(request.count, self.screen.batch_size, self.best_count)
        cdef double widest = WIDEST_BATCH
        if self.objective.is_remote:  # where a round costs the same for any number of points, and a miss costs rounds
            most, widest = request.count, WIDEST_REMOTE_BATCH
            self.screen.fewest_spares = REMOTE_SPARES + self.screen.n_support
        # A non-convex problem must start each alpha from the one before.
        while self.penalty.convex and count < most and widest * request.alphas[count] > request.alphas[0]:
            count += 1
        self.widest = count if count < most else MAX_POINTS
        self.objective.columns.expect_pulls(
            max(self.screen.n_watched, self.screen.n_unpenalized, self.screen.n_support + 48), self.screen.max_points
        )
        return count

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        Lockstep.improve(self, request)
        self.doubt = max(1, self.doubt / 1.5) if request.rough or self.lanes[0].gap <= request.tol else 2 * self.doubt
        if request.count > 1:
            self.choose_count(request)
        return request.count

    cdef void choose_count(self, Request request) noexcept nogil:
        """More points share the cost of a Hessian and of reading X, but the steps of each grow as about their root."""
        cdef double shared = self.hessian_work(request.count), steps = 0, least = INFINITY, work
        cdef Py_ssize_t count, k
        if not self.screen.is_evaluated:
            shared += check_work(self.objective.columns.pass_work(), self.objective.n_columns)
        for k in range(request.count):
            steps += <double>request.sweeps[k] / request.count
        for count in range(4, self.screen.max_points + 4, 4):
            work = (shared + (1 + steps * sqrt(<double>count / request.count)) * self.round_work(count)) / count
            if work < least:
                least, self.best_count = work, count

    cdef bint wants_hessian(self, Py_ssize_t count, double goal) noexcept nogil:
        """Whether the rounds that are left at the present rate cost more than a new Hessian and its own rounds."""
        cdef Py_ssize_t pending = 0, k
        cdef double rounds = 0
        cdef const Lane* lane
        for k in range(count):
            lane = self.lanes + k
            if not lane.done:
                pending += 1
                if lane.idle_rounds or lane.shrinking >= 1:
                    rounds += MAX_ROUNDS
                elif lane.shrinking > 0:
                    rounds += 2 * log(max(goal, 1e-15) / max(lane.gap, goal)) / log(lane.shrinking)
        rounds = rounds / pending - ROUNDS_WHEN_FRESH
        return rounds > 0 and rounds * self.round_work(pending) > self.hessian_work(pending)

    cdef double round_work(self, Py_ssize_t n_points) noexcept nogil:
        return self.pull_work(n_points) + self.models_work(self.size, self.factored_size(), n_points)

    cdef double gram_work(self) noexcept nogil:
        cdef Py_ssize_t m = self.size - 1, i
        cdef double entries = 0
        for i in range(m):
            entries += self.objective.columns.column_size(self.screen.watched[i])
        return self.objective.gram_work(m, entries)

    cdef double hessian_work(self, Py_ssize_t n_points) noexcept nogil:
        cdef double gram = self.sampled(self.gram_work(), self.size - 1, self.round_work(n_points))
        return gram + self.factoring_work(self.size - 1, self.factored_size())

    cdef double sample_share(self, double gram_work, double size, double round_work) noexcept nogil:
        """Of the rows, for the next Hessian. A sample costs further rounds, so it is taken only to save more."""
        cdef double affordable = ROUNDS_FOR_A_SAMPLE * round_work / gram_work
        cdef double share = self.doubt * max(self.smooth.least_share(size), affordable)
        return share if share < 0.5 and not self.smooth.is_delicate else 1

    cdef double sampled(self, double gram_work, double size, double round_work) noexcept nogil:
        """What is left of that work."""
        cdef double fixed = min(self.objective.gram_work(0, 0), gram_work)
        return fixed + (gram_work - fixed) * self.sample_share(gram_work, size, round_work)

    # Stepping.

    cdef int start(self, Request request) except -1 nogil:
        cdef Py_ssize_t k
        self.has_hessian &= self.screen.working.gram_count == self.screen.working.count and request.count == 1
        for k in range(request.count):
            self.tightness[k] = 0 if request.rough else 1
        return self.anderson.reset(request.count, self.size)

    cdef bint is_finished(self, Py_ssize_t k, double gap, double goal) noexcept nogil:
        """The gap is mostly far above the true excess. Where it is not, as under a strong ridge penalty or near the top
        of a path, it allows errors of its root in the coefficients, and one more step removes most of those."""
        return gap <= goal and gap * self.tightness[k] <= max(goal * sqrt(goal), DBL_EPSILON)

    cdef int take_steps(self, Request request, double goal) except -1 nogil:
        if not self.has_hessian or (self.lanes[self.middle].moved and self.wants_hessian(request.count, goal)):
            self.smooth.adopt_traced_state()
            self.form_hessian(request.count)
        self.step_each(request, goal)
        if self.smooth.is_delicate and self.smooth.is_inexact:
            self.form_hessian(request.count)
            self.step_each(request, goal)
        return 0

    cdef int form_hessian(self, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t pending = 0, k
        if self.smooth.most_rows and self.rounds:  # the last sample may have been to blame
            self.doubt *= 8 if self.lanes[self.middle].idle_rounds else 1.5
        for k in range(count):
            pending += not self.lanes[k].done
        cdef double share = self.sample_share(self.gram_work(), self.size - 1, self.round_work(pending))
        self.smooth.most_rows = share * self.objective.n_rows / self.objective.n_predictors if share < 1 else 0
        self.has_hessian = True
        self.load_hessian(count)
        for k in range(count):
            self.anderson.counts[k] = 0
            if self.lanes[k].moved:  # rates start afresh
                self.lanes[k].promise = 0
            self.lanes[k].shrinking = 0
        return 0

    cdef bint needs_step(self, Py_ssize_t k) noexcept nogil:
        """Also sets its scaling."""
        cdef double scaling = self.screen.fits[k].curvature / self.smooth.hessian_curvature
        if not self.lanes[k].moved:
            self.anderson.counts[k] = 0
        elif self.anderson.counts[k] == 0:
            self.scalings[k] = min(max(scaling, 1 / MOST_SCALING), MOST_SCALING)
        return self.lanes[k].moved and not self.lanes[k].done

    cdef void model_gradient(self, Py_ssize_t k, double* out) noexcept nogil:
        """At its kept point, with the intercept eliminated and over its scaling."""
        cdef const double* gradients = self.gradients + k * self.stride
        cdef Py_ssize_t m = self.size - 1, i
        for i in range(m):
            out[i] = (gradients[i] - self.smooth.shifts[self.screen.watched_slots[i]] * gradients[m]) / self.scalings[k]

    cdef void finish_step(self, Py_ssize_t k, double alpha, const double* gradient) noexcept nogil:
        """Once its aim has the coefficients, at which that is the model's gradient."""
        cdef Py_ssize_t m = self.size - 1, i
        cdef const double* kept = self.kept + k * self.stride
        cdef const double* gradients = self.gradients + k * self.stride
        cdef double* aim = self.aims + k * self.stride
        cdef double scaling = self.scalings[k], blended
        cdef Piece piece
        aim[m], self.pull[m] = kept[m] + gradients[m] / (scaling * self.smooth.total_weight), gradients[m]
        for i in range(m):  # the pull is the scaled Hessian times the step
            self.step[i], self.pull[i] = aim[i] - kept[i], gradients[i] - scaling * gradient[i]
            aim[m] -= self.smooth.shifts[self.screen.watched_slots[i]] * self.step[i]
        self.step[m] = aim[m] - kept[m]
        self.note_promise(k, simd.dot(self.step, self.pull, self.size))
        if self.tightness[k] > 0 and self.lanes[k].gap > 0:
            self.tightness[k] = min(1, 0.5 * self.lanes[k].promise / (self.lanes[k].gap * self.lanes[k].best))
        memcpy(self.end, aim, self.size * sizeof(double))
        if self.anderson.mix(k, self.step, self.pull, self.end):
            for i in range(m):  # the blend keeps the step's zeros, signs and bounds
                blended, self.end[i] = self.end[i], aim[i]
                if aim[i] != 0:
                    piece = self.model_penalty.piece(self.screen.watched[i], alpha, aim[i])
                    if piece.low < aim[i] < piece.high:
                        self.end[i] = min(max(blended, piece.low), piece.high)
        self.write_point(k, self.end)


@cython.final
cdef class SeparableNewtonStepper(NewtonStepper):
    """For a penalty without groups."""

    cdef GramDescent descent
    cdef double[::1] tangent_factors
    cdef double* by_position
    cdef double* by_column

    def __cinit__(self):
        cdef Py_ssize_t p = self.objective.n_columns
        if not self.penalty.convex:
            self.tangent_factors = np.zeros(p)
            self.model_penalty = ElasticNetPenalty(1, 0, self.tangent_factors)
        self.descent = GramDescent(self.screen, self.model_penalty)
        self.by_position, self.by_column = self.screen.arena.doubles(p), self.screen.arena.zeros(p)

    cdef double models_work(self, double n_watched, double size, Py_ssize_t n_points) noexcept nogil:
        return n_points * model_work(n_watched, size)

    cdef double factoring_work(self, double n_watched, double size) noexcept nogil:
        return new_hessian_work(n_watched, size)

    cdef double factored_size(self) noexcept nogil:
        return self.descent.active.size

    cdef int load_hessian(self, Py_ssize_t count) except -1 nogil:
        self.descent.active.clear()
        self.descent.active.ill_conditioned, self.screen.working.gram_count = False, 0
        return self.screen.working.complete_gram()

    cdef int step_each(self, Request request, double goal) except -1 nogil:
        cdef Py_ssize_t i, k
        for i in range(request.count):
            k = request.count - 1 - i if self.rounds % 2 else i  # back and forth, so that the factor changes least
            if self.needs_step(k):
                self.take_step(k, request.alphas[k])
        return 0

    cdef int take_step(self, Py_ssize_t k, double alpha) except -1 nogil:
        cdef Py_ssize_t m = self.size - 1, i, j
        cdef const double* kept = self.kept + k * self.stride
        self.model_gradient(k, self.by_position)
        for i in range(m):
            j = self.screen.watched[i]
            self.screen.coef[j], self.by_column[j] = kept[i], self.by_position[i]
            if not self.penalty.convex:
                self.tangent_factors[j] = self.penalty.slope_per_alpha(j, alpha, kept[i])
        self.descent.start(self.by_column)
        self.descent.solve(alpha / self.scalings[k], MAX_ROUNDS + 5 * m, 0)
        for i in range(m):
            self.aims[k * self.stride + i] = self.screen.coef[self.screen.watched[i]]
            self.by_position[i] = self.descent.gradient[self.screen.watched_slots[i]]
        self.finish_step(k, alpha, self.by_position)
        return 0
