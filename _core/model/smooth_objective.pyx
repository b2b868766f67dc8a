"""What the objectives of all losses but squared error share.

Here the Hessian A'HA changes from point to point. A point's "state" is what a subclass needs to apply its H: for a sum
over the rows, their curvatures.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_PARTS, MAX_POINTS, Columns, Points, Rewriter, Run
from ..runtime.abstract cimport not_implemented
from ..runtime.costs cimport loss_work
from ..runtime.kernels cimport Tally, simd
from ..runtime.memory cimport padded, row_stride
from .objective cimport Fit, Objective

import numpy as np

cdef double CANCELLED = 1e-13  # of a column's weighted square: what centring it again may leave is rounding error
# Of a column's curvature at no fit. With less, a weak ridge would pass for stiff, and be stepped without a search.
cdef double LEAST_SQUARE = 1e-8
TALLY_SIZE = sizeof(Tally) // sizeof(double)
SAMPLED_ROWS = 50  # for each column, which leaves a Hessian right to within about a quarter
cdef Py_ssize_t FEWEST_ROWS_IN_A_PART = 48


cdef void rewrite_run(void* owner, Py_ssize_t part, Run run) noexcept nogil:
    (<SmoothObjective>owner).rewrite(part, run)


cdef int weigh_task(void* owner, Py_ssize_t point, Py_ssize_t thread) except -1 nogil:
    (<SmoothObjective>owner).weigh(
        (<SmoothObjective>owner).vectors + point * (<SmoothObjective>owner).row_stride,
        (<SmoothObjective>owner).point_states + point * (<SmoothObjective>owner).state_size, point
    )
    return 0


cdef class SmoothObjective(Objective):
    # For a subclass.

    cdef void rewrite(self, Py_ssize_t part, Run run) noexcept nogil:
        """Turns -A coef into residuals, adds them to that part's `tallies`, and writes any `state_of` a point."""
        not_implemented()

    cdef void fill(self, Py_ssize_t point, Py_ssize_t n_parts) noexcept nogil:
        """Its fit, from `tallies[point]`, which is by now the sum over the parts."""
        not_implemented()

    cdef int form_hessian(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        """The lower triangle at `state`, on the first slots. With an intercept, also `shifts` and `total_weight`."""
        return not_implemented()

    cdef double weigh(self, double* vector, const double* state, Py_ssize_t point) noexcept nogil:
        """Multiplies a vector v over the rows by H, and returns v'Hv. Different points may be weighed at once."""
        return not_implemented()

    cdef double square(self, Py_ssize_t slot, const double* state) noexcept nogil:
        """A diagonal entry of the Hessian, near enough for a preconditioner."""
        return not_implemented()

    cdef double least_share(self, double count) noexcept nogil:
        """Of the rows, that a Hessian on so many columns can be estimated from."""
        return min(1, SAMPLED_ROWS * (count + 4) / self.n_rows) if self.columns.takes_samples else 1

    cdef double rewriting_work(self, Py_ssize_t n_points) noexcept nogil:
        return loss_work(self.n_rows * n_points)

    cdef double weighing_work(self, Py_ssize_t n_points) noexcept nogil:
        return loss_work(self.n_rows * n_points)

    cdef void give_sums(self, Py_ssize_t point, double* sums) noexcept nogil:
        """The `n_sums` numbers that `fill` reads, once it has. Those of several sets of rows add up."""
        memcpy(sums, self.tallies + point, sizeof(Tally))

    cdef void take_sums(self, Py_ssize_t point, const double* sums) noexcept nogil:
        memcpy(self.tallies + point, sums, sizeof(Tally))

    # Setting up.

    cdef int prepare_hessians(self) except -1:
        self.traced, self.total_weight = NO_POINT, 1
        self.shifts = self.columns.arena.zeros(self.n_columns)
        self.squares = self.own_squares = self.columns.arena.doubles(self.n_columns)
        self.lengths = self.own_lengths = self.columns.arena.doubles(self.n_columns)
        return 0

    cdef int prepare(self, Columns columns, Columns rows, Py_ssize_t state_size) except -1:
        """`rows` are the columns of X itself."""
        cdef Py_ssize_t i
        self.use_columns(columns)
        self.row_stride, self.state_size = padded(self.n_rows), padded(state_size)
        self.n_sums = TALLY_SIZE
        self.prepare_hessians()
        self.fit_scales = columns.arena.doubles(rows.n_rows)
        self.tallies = <Tally*>columns.arena.take(MAX_PARTS * MAX_POINTS * sizeof(Tally))
        self.state, self.traced_state = columns.arena.doubles(self.state_size), columns.arena.doubles(self.state_size)
        for i in range(rows.n_rows):
            self.fit_scales[i] = -1 / rows.roots[i] if rows.roots[i] * rows.roots[i] > 0 else 0
        return 0

    cdef void measure_null(self, double residual_square) noexcept nogil:
        """Once `null` is known, with the mean square of its residuals."""
        cdef Py_ssize_t j
        self.scale = sqrt(self.null.bulk)
        if residual_square > 0 and self.scale > 0:
            self.unit = 2 * sqrt(residual_square) / self.scale
        for j in range(self.n_columns):
            self.own_squares[j] = self.null.curvature * self.norms2[j]
            self.own_lengths[j] = sqrt(self.own_squares[j])

    cdef int reserve_vectors(self, Py_ssize_t count) except -1 nogil:
        if count > self.vector_capacity:
            self.vector_capacity = count
            self.vectors = self.columns.arena.replace(self.vectors, count * self.row_stride)
            memset(self.vectors, 0, count * self.row_stride * sizeof(double))
        return 0

    cdef int reserve_states(self, Py_ssize_t n_points) except -1 nogil:
        if n_points > self.point_capacity:
            self.point_capacity = n_points
            self.point_states = self.columns.arena.replace(self.point_states, n_points * self.state_size)
        return self.reserve_vectors(n_points)

    # From the linear predictor to residuals.

    cdef double* state_of(self, Py_ssize_t point) noexcept nogil:
        """NULL if it is not wanted."""
        if self.traced == EVERY_POINT:
            return self.point_states + point * self.state_size
        return self.traced_state if point == self.traced else NULL

    cdef Py_ssize_t start_rewriting(self, Fit* fits, Py_ssize_t n_points, double work) except -1 nogil:
        """Returns how many parts the rows are split into."""
        cdef Py_ssize_t most = min(MAX_PARTS, 1 + self.n_rows // self.n_predictors // FEWEST_ROWS_IN_A_PART), part
        cdef Py_ssize_t n_parts = min(self.team.threads(work + loss_work(self.n_rows * n_points)), most)
        for part in range(n_parts):
            memset(self.tallies + part * MAX_POINTS, 0, n_points * sizeof(Tally))
        self.fits = fits
        return n_parts

    cdef void finish_rewriting(self, Py_ssize_t n_parts, Py_ssize_t n_points) noexcept nogil:
        cdef Py_ssize_t part, k
        for part in range(1, n_parts):
            simd.axpy(1, <double*>(self.tallies + part * MAX_POINTS), <double*>self.tallies,
                      n_points * TALLY_SIZE)
        for k in range(n_points):
            self.fill(k, n_parts)
        if self.traced >= 0:
            self.traced_curvature = self.fits[self.traced].curvature
        self.traced = NO_POINT

    cdef int pull(self, Points points, Fit* fits, double* out, Py_ssize_t stride) except -1 nogil:
        """Each point's fit, and its gradient as `Columns.pull` gives it."""
        cdef double work = 0
        if self.columns.in_place:
            work = 2 * self.columns.pass_work() * (1 + points.n_points / 8.0)
        elif self.columns.loads_cheaply or self.n_predictors > 1:
            work = 2 * points.count * self.columns.column_work(0, points.n_points)
        cdef Py_ssize_t n_parts = self.start_rewriting(fits, points.n_points, work)
        self.columns.pull(points, Rewriter(rewrite_run, <void*>self, n_parts), out, stride)
        self.finish_rewriting(n_parts, points.n_points)
        return 0

    cdef int evaluate(self, Points points, Fit* fits, double* gradients, Py_ssize_t stride) except -1 nogil:
        if self.columns.in_place:
            return self.pull(points, fits, gradients, stride)
        return Objective.evaluate(self, points, fits, gradients, stride)

    cdef int hold(self, Points points, Fit* fits) except -1 nogil:
        cdef Py_ssize_t n_parts = self.start_rewriting(fits, points.n_points, 0)
        self.columns.hold(points, NULL, NULL)
        self.columns.rewrite_held(Rewriter(rewrite_run, <void*>self, n_parts))
        self.finish_rewriting(n_parts, points.n_points)
        return 0

    # One Hessian for all points.

    cdef void adopt_traced_state(self) noexcept nogil:
        """Moves the Hessian to the point that was `traced` in the last `pull`."""
        self.state, self.traced_state = self.traced_state, self.state
        self.hessian_curvature = max(self.traced_curvature, 1e-300)

    cdef int hessian_rows(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count, double* gram,
                          Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t slot, j
        cdef double least
        self.is_inexact = self.most_rows > 0
        self.form_hessian(count, gram, stride)
        for slot in range(count):
            j = columns[slot]
            least = CANCELLED * self.total_weight * (self.shifts[slot] * self.shifts[slot] + CANCELLED * self.norms2[j])
            gram[slot * stride + slot] = self.own_squares[j] = max(gram[slot * stride + slot], least, 1e-300)
            self.own_lengths[j] = sqrt(self.own_squares[j])
        return 0

    cdef double curvature(self, Points direction, double* gradients) except -1 nogil:
        self.is_delicate = True
        self.reserve_vectors(1)
        self.columns.hold(direction, NULL, NULL)
        self.columns.read_held(self.vectors, self.row_stride)
        cdef double square = self.weigh(self.vectors, self.state, 0)
        self.columns.write_held(self.vectors, self.row_stride, 1)
        self.columns.slot_gradients(direction.slots, direction.count, gradients, 0)
        return square

    def hessian(self, const Py_ssize_t[::1] columns, const double[::1] values):
        """On those columns, at the fit that has those values in them and the intercept of no fit. It takes over the
        slots."""
        cdef Py_ssize_t count = columns.shape[0]
        cdef Py_ssize_t[::1] slots = np.arange(count, dtype=np.intp)
        cdef Fit fit = self.null
        with nogil:
            self.columns.expect_pulls(count, 1)
            self.columns.load(&columns[0], 0, count)
            self.traced = 0
            self.hold(Points(&slots[0], count, &values[0], 0, 1), &fit)
        lower = self.traced_hessian(columns)[0]
        return lower + np.tril(lower, -1).T

    cdef tuple traced_hessian(self, const Py_ssize_t[::1] columns):
        """Its lower triangle on those columns, which are in the slots; `shifts`; and `total_weight`."""
        cdef Py_ssize_t count = columns.shape[0], stride = row_stride(count + 1)
        result = np.zeros((count + 2, stride))
        cdef double[:, ::1] gram = result
        with nogil:
            self.is_delicate = True
            self.adopt_traced_state()
            self.hessian_rows(&columns[0] if count else NULL, 0, count, &gram[0, 0], stride)
        return np.tril(result[:count, :count]), np.array([self.shifts[i] for i in range(count)]), self.total_weight

    # A Hessian for each point, which is never formed.

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        self.reserve_states(points.n_points)
        self.traced = EVERY_POINT
        return self.hold(points, fits)

    cdef int times_hessians(self, Points directions, double* out, Py_ssize_t stride) except -1 nogil:
        self.columns.hold(directions, NULL, NULL)
        self.columns.read_held(self.vectors, self.row_stride)
        self.team.run(weigh_task, <void*>self, directions.n_points, self.weighing_work(directions.n_points) / 2)
        self.columns.write_held(self.vectors, self.row_stride, directions.n_points)
        return self.columns.slot_gradients(directions.slots, directions.count, out, stride)

    cdef void update_squares(self, const Py_ssize_t* columns, Points points, Py_ssize_t point) noexcept nogil:
        cdef const double* state = self.point_states + point * self.state_size
        cdef double least = LEAST_SQUARE * self.null.curvature
        cdef Py_ssize_t i, slot
        for i in range(points.count):
            slot = points.slots[i]
            self.own_squares[columns[slot]] = max(self.square(slot, state), least * self.norms2[columns[slot]], 1e-300)
