"""The objective of a `Loss` that is a sum over the rows.

The intercept is one more unknown. Every Hessian has it eliminated, by centring the columns again under the rows'
curvatures. A state is those, and after them their mean.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_POINTS, MAX_RUN, Columns, Points, Run, WeightedGram
from ..runtime.costs cimport loss_work
from ..runtime.kernels cimport Lines, Rows, Tally, double_lines, simd
from ..runtime.memory cimport ceil_divide
from .loss cimport Loss, RobustLoss
from .objective cimport NO_KINKS, ROUNDED, SHARP, Fit
from .smooth_objective cimport TALLY_SIZE, SmoothObjective

cdef Py_ssize_t MAX_INTERCEPT_STEPS = 300
cdef Tally NO_ROWS = Tally(0, 0, 0, 0, 0, 0, 0, 0)


cdef int balance_task(void* owner, Py_ssize_t point, Py_ssize_t thread) except -1 nogil:
    return (<PointwiseObjective>owner).balance(point)


@cython.final
cdef class PointwiseObjective(SmoothObjective):
    """The search for the best intercept starts from the one given. That is taken as the best if the loss has a kink, or
    if the first pass over X has found the `null_gradient`."""

    def __init__(self, Columns columns, Loss loss, double intercept, const double[::1] null_gradient=None):
        cdef Py_ssize_t j
        self.prepare(columns, columns, columns.n_rows + 1)
        if isinstance(loss, RobustLoss):
            self.kinks = ROUNDED if (<RobustLoss>loss).softness else SHARP
        self.has_roots, self.n_sums = True, TALLY_SIZE + 1
        self.loss, self.reach, self.null.intercept = loss, loss.reach, intercept * columns.centred
        with nogil:
            self.saturated = loss.saturated(columns.roots)
            self.magnitude = fabs(self.saturated) + loss.magnitude(columns.roots)
            if null_gradient is not None:
                self.evaluate_null()
                for j in range(self.n_columns):
                    self.null_gradient[j] = null_gradient[j] if self.norms2[j] > 0 else 0
            else:
                self.hold_with_intercepts(Points(NULL, 0, NULL, 0, 1), &self.null)
                columns.gradients(self.null_gradient, 0)
            # Offsets, or the lack of an intercept, can leave no fit so far out that its residuals are no guide.
            self.measure_null(min(self.tallies[0].square, (loss.cap / loss.reach) ** 2))

    cdef void evaluate_null(self) noexcept nogil:
        """At the intercept that it has, without a vector over the rows."""
        cdef double[MAX_RUN] zeros, residuals
        cdef Py_ssize_t first = 0
        memset(zeros, 0, sizeof(zeros))
        self.fits, self.tallies[0] = &self.null, NO_ROWS
        while first < self.n_rows:
            self.to_residuals(first, min(MAX_RUN, self.n_rows - first), zeros, self.null.intercept, residuals, NULL,
                              self.tallies)
            first += MAX_RUN
        self.fill(0, 1)

    cdef void rewrite(self, Py_ssize_t part, Run run) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(run.n_points):
            self.to_residuals(run.first, run.count, run.values + k * run.stride, self.fits[k].intercept,
                              run.values + k * run.stride, self.state_of(k), self.tallies + part * MAX_POINTS + k)

    cdef void to_residuals(self, Py_ssize_t first, Py_ssize_t count, const double* vector, double intercept,
                           double* residuals, double* state, Tally* tally) noexcept nogil:
        """For a run of rows of -A coef. Also writes their part of the state, unless that is NULL."""
        cdef double[MAX_RUN] predictors, values, slopes, curvatures
        cdef Rows rows = Rows(&values[0], &slopes[0], &curvatures[0])
        cdef const double* offsets = NULL if self.loss.offsets == NULL else self.loss.offsets + first
        simd.predictors(vector, self.fit_scales + first, offsets, intercept, count, predictors)
        self.loss.rows(first, count, predictors, rows)
        simd.tally(self.columns.roots + first, rows, count, self.loss.cap, residuals, tally)
        if state != NULL:
            self.loss.hessian_weights(rows, count, state + first)

    cdef void fill(self, Py_ssize_t point, Py_ssize_t n_parts) noexcept nogil:
        cdef Fit* fit = self.fits + point
        cdef Tally tally = self.tallies[point]
        fit.deviance, fit.bulk = 2 * max(tally.value - self.saturated, 0), 2 * max(tally.bulk - self.saturated, 0)
        fit.curvature, fit.stiffness, fit.mismatch = self.loss.mean_curvature(tally), sqrt(tally.stiffness), 0
        if not tally.value + tally.square + tally.stiffness < INFINITY:
            fit.deviance, fit.stiffness = INFINITY, 0
        fit.spread = tally.pearson if self.loss.bounded_by_pearson else INFINITY
        fit.imbalance, fit.imbalance_limit = tally.residual * self.columns.centred, 0.5 * tally.size
        fit.doubt = sqrt(tally.square) / fit.imbalance_limit if tally.size > 0 else 0

    cdef void give_sums(self, Py_ssize_t point, double* sums) noexcept nogil:
        SmoothObjective.give_sums(self, point, sums)
        sums[TALLY_SIZE] = self.saturated

    cdef void take_sums(self, Py_ssize_t point, const double* sums) noexcept nogil:
        SmoothObjective.take_sums(self, point, sums)
        self.saturated = sums[TALLY_SIZE]

    @property
    def scales_of_loss(self):
        """What it takes from all of y, for `Loss.take_scales`."""
        return self.loss.reach, self.loss.cap

    # Hessians.

    cdef void total_up(self, double* state) noexcept nogil:
        cdef const double* roots = self.columns.roots
        cdef double total = 1e-300
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            total += roots[i] * roots[i] * state[i]
        state[self.n_rows] = total

    cdef int form_hessian(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        self.total_up(self.state)
        self.total_weight = self.state[self.n_rows]
        return self.columns.weighted_gram(
            WeightedGram(self.state, self.total_weight, NULL, count, stride, gram, self.shifts, self.most_rows)
        )

    cdef int hessian_roots(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                           Py_ssize_t stride) except -1 nogil:
        cdef const double* roots = self.columns.roots
        cdef double* weighted = self.columns.arena.doubles(2 * self.n_rows)
        cdef double* scales = weighted + self.n_rows
        cdef Lines line
        cdef Py_ssize_t i
        self.total_up(self.state)
        self.total_weight, self.is_inexact = self.state[self.n_rows], False
        for i in range(self.n_rows):
            weighted[i], scales[i] = self.columns.centred * roots[i] * self.state[i], sqrt(self.state[i])
        for i in range(count):
            self.columns.read_column(slots[i], out)
            self.shifts[slots[i]] = simd.dot(weighted, out, self.n_rows) / self.total_weight
            simd.axpy(-self.shifts[slots[i]], roots, out, self.n_rows)
            line = double_lines(out, 0, NULL)
            simd.pack(&line, 1, self.n_rows, NULL, NULL, scales, out, 0)
            out += stride
        self.columns.arena.release(weighted)
        return 0

    cdef double least_share(self, double count) noexcept nogil:
        """Where a loss has kinks, too few rows have curvature."""
        return SmoothObjective.least_share(self, count) if self.kinks == NO_KINKS else 1

    cdef double weigh(self, double* vector, const double* state, Py_ssize_t point) noexcept nogil:
        cdef const double* roots = self.columns.roots
        cdef double[MAX_RUN] weighted
        cdef double mean = 0, square = 0
        cdef Py_ssize_t block, first, count, i
        if self.columns.centred:
            for block in range(ceil_divide(self.n_rows, MAX_RUN)):
                first = block * MAX_RUN
                count = min(MAX_RUN, self.n_rows - first)
                for i in range(count):
                    weighted[i] = state[first + i] * vector[first + i]
                mean += simd.dot(weighted, roots + first, count) / state[self.n_rows]
            simd.axpy(-mean, roots, vector, self.n_rows)
        for block in range(ceil_divide(self.n_rows, MAX_RUN)):
            first = block * MAX_RUN
            count = min(MAX_RUN, self.n_rows - first)
            for i in range(count):
                weighted[i] = state[first + i] * vector[first + i]
            square += simd.dot(weighted, vector + first, count)
            memcpy(vector + first, weighted, count * sizeof(double))
        return square

    cdef double square(self, Py_ssize_t slot, const double* state) noexcept nogil:
        return self.columns.weighted_square(slot, state, state[self.n_rows])

    # The best intercepts.

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        self.reserve_states(points.n_points)
        if points.n_points > self.residual_capacity:
            self.residual_capacity = points.n_points
            self.residuals = self.columns.arena.replace(self.residuals, points.n_points * self.row_stride)
        self.fits = fits
        self.columns.hold(points, NULL, NULL)
        self.columns.read_held(self.vectors, self.row_stride)
        self.team.run(balance_task, <void*>self, points.n_points, 3 * loss_work(self.n_rows * points.n_points))
        return self.columns.write_held(self.residuals, self.row_stride, points.n_points)

    cdef int balance(self, Py_ssize_t point) except -1 nogil:
        """Moves a point's intercept to where its residuals sum to zero, by Newton's method within a bracket. The reach
        of a step doubles until there is one."""
        cdef Fit* fit = self.fits + point
        cdef Tally* tally = self.tallies + point
        cdef double* state = self.point_states + point * self.state_size
        cdef Py_ssize_t at = point * self.row_stride, block, first, _step
        cdef double low = -INFINITY, high = INFINITY, reach = self.loss.reach, last = INFINITY, step, trial, terms
        for _step in range(MAX_INTERCEPT_STEPS):
            tally[0] = NO_ROWS
            for block in range(ceil_divide(self.n_rows, MAX_RUN)):
                first = block * MAX_RUN
                self.to_residuals(first, min(MAX_RUN, self.n_rows - first), self.vectors + at + first, fit.intercept,
                                  self.residuals + at + first, state, tally)
            self.fill(point, 1)
            self.team.poll(loss_work(self.n_rows))
            terms = tally.size + tally.curvature * (0.5 * self.loss.reach + fabs(fit.intercept))
            if self.kinks == SHARP or not fabs(fit.imbalance) > 4 * DBL_EPSILON * terms:
                break
            if fit.imbalance > 0:
                low = fit.intercept
            else:
                high = fit.intercept
            step = fit.imbalance / tally.curvature
            # Down the slope of an exponential, Newton's steps stay the same.
            if not fabs(step) <= reach or (fabs(step) > 0.9 * last and fabs(step) > 0.2 * self.loss.reach):
                step, reach = copysign(reach, fit.imbalance), 2 * reach
            last = fabs(fit.imbalance / tally.curvature)
            trial = fit.intercept + step if low < fit.intercept + step < high else 0.5 * (low + high)
            if not low < trial < high:
                break
            fit.intercept = trial
        self.total_up(state)
        return 0
