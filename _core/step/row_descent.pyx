"""The stepper for supports too large to factor, under any loss.

As in `descent`, sweeps bring columns in and a Newton step moves the free ones. Here the step comes from a
few conjugate-gradient iterations and is projected back onto the pieces. The alphas advance in lockstep, so one
pass over the columns serves them all. Where `Sweeps` apply they go first, and usually leave nothing to do.
"""

from libc.math cimport INFINITY, copysign, fabs, nextafter, sqrt
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_POINTS, Points
from ..model.objective cimport Fit
from ..model.penalty cimport STIFF, ElasticNetPenalty, Penalty, Piece, is_free
from ..path.certificate cimport certificate, penalty_total, twice_objective
from ..path.screen cimport Screen
from ..path.stepper cimport ACCEPT, OTHER_ROUTE, RETRY, ROUGH_TOL, Request, Stepper, Verdict
from ..path.trend cimport Trend
from ..runtime.costs cimport coordinate_work
from ..runtime.kernels cimport BUNDLE, simd
from ..runtime.memory cimport ceil_divide
from .support cimport Support, measure_support

cdef double FIRST_ITERATIONS = 60  # of a batch, until one has been counted
cdef double FIRST_INEXACT_ITERATIONS = 20  # under another loss, whose model is solved only roughly
cdef double FIRST_SWEPT_ITERATIONS = 12
cdef double SWEEP = 0.3  # what one in lanes costs for each point, beside an iteration
cdef double ROUGH_STEP = 0.05  # at which the sweeps over all watched columns end
cdef double STEP_PER_GAP = 3  # of a sweep: its last step, for each unit of the gap that it leaves
cdef double SPARES_PER_NONZERO = 2  # which cost a sweep little
cdef Py_ssize_t MAX_SWEEPS_IN_LANES = 600
# It finds the support of one fit from that many nonzeros, while the check catches that share more, for so many checks.
cdef double ROUGHLY_FROM = 300, MANY = 0.1, ROUGH_CHECKS = 20
# How far conjugate gradients reduce the residual while the support still changes, and once it has settled.
cdef double ROUGH = 0.25
cdef double FINE = 0.02
cdef double FORCING = 0.15
cdef double SLOW = 0.25  # a sweep that leaves more of the last one's squared move is beaten by conjugate gradients
cdef double DAMPING = 0.05  # the share of the diagonal that is first added to the Hessian after a step has failed
cdef double BARELY_NONZERO = 1e-10  # of a fit's rounding error
cdef Py_ssize_t MAX_ITERATIONS = 1000  # of one Newton step
cdef Py_ssize_t MAX_INEXACT_ITERATIONS = 150
cdef Py_ssize_t ITERATIONS_PER_CALL = 1000  # then the caller may prefer to factor
cdef Py_ssize_t MAX_HALVINGS = 8


cdef class RowDescent(Stepper):
    def __cinit__(self, Screen screen, Penalty penalty, Trend trend, Py_ssize_t exact_up_to):
        self.exact_up_to, self.moves_singly = exact_up_to, self.objective.is_quadratic
        self.fewest_iterations = FIRST_ITERATIONS if self.objective.is_quadratic else FIRST_INEXACT_ITERATIONS
        if self.objective.is_quadratic and self.objective.columns.is_sparse and isinstance(penalty, ElasticNetPenalty):
            if penalty.lowers == NULL and penalty.uppers == NULL and not screen.all_free:
                self.sweeper, self.fewest_iterations = Sweeps(screen, penalty), FIRST_SWEPT_ITERATIONS
        self.usual_iterations = self.fewest_iterations

    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t n_points = ceil_divide(BUNDLE, self.objective.n_predictors)
        cdef Support support = measure_support(self.screen, self.penalty, alpha, n_points)
        cdef double iterations = self.usual_iterations, room
        if support.curved == 0:  # the condition number grows without bound as the support nears the number of rows
            room = max(1e-3, 1 - sqrt(support.size / self.objective.n_rows))
            iterations = max(iterations, self.fewest_iterations / room)
        cdef double entering = support.iteration_work * self.screen.expected_entries() / support.size
        entering = min(entering, coordinate_work(n_points * self.objective.columns.pass_work()))
        iterations *= 1 if count > 1 else 0.5
        iterations *= ceil_divide(count, n_points) if self.objective.n_predictors > 1 else 1
        return iterations * (support.iteration_work + entering + self.objective.weighing_work(n_points))

    cdef bint is_better_at_first(self, Py_ssize_t count) noexcept nogil:
        """A Gram matrix would be formed for many columns that do not stay. It has a few tries."""
        if count > 1 or not self.penalty.convex or self.screen.n_support < ROUGHLY_FROM:
            return False
        return self.screen.n_caught > MANY * self.screen.n_support and self.screen.n_checks < ROUGH_CHECKS

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        self.screen.fewest_spares = self.screen.expected_entries()
        if self.screen.fewest_spares > 0.5 * self.objective.n_columns:
            self.objective.columns.expect_most_columns()
        if self.objective.columns.in_place:  # then watching a column costs nothing
            self.screen.fewest_spares, request.rough = self.objective.n_columns, False
        if self.sweeper is not None:
            self.screen.fewest_spares = max(self.screen.fewest_spares, SPARES_PER_NONZERO * self.screen.n_support)
            return min(request.count, max(simd.float_lanes, BUNDLE) * self.objective.team.threads(1e7))
        # A non-convex problem must start each alpha from the one before.
        return min(request.count, ceil_divide(BUNDLE, self.objective.n_predictors)) if self.penalty.convex else 1

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        cdef Py_ssize_t k
        self.alphas, self.n_points = request.alphas, request.count
        for k in range(request.count):
            self.trend.record(request.alphas[k])
        self.reserve()
        self.solve(request.first_max_sweeps, max(request.tol, ROUGH_TOL) if request.rough else request.tol)
        self.usual_iterations = self.iterations + (0 if self.done[0] else self.usual_iterations)
        for k in range(request.count):
            request.sweeps[k] = self.sweeps
        return request.count

    cdef Verdict judge(self, Py_ssize_t point, double alpha, bint within_tol) noexcept nogil:
        cdef Py_ssize_t nonzeros = 0, i
        for i in range(self.screen.n_watched):
            nonzeros += self.screen.point(point)[i] != 0
        if self.exact_up_to and max(nonzeros, self.screen.n_unpenalized) <= self.exact_up_to:
            return OTHER_ROUTE
        return ACCEPT if within_tol else RETRY

    cdef int reserve(self) except -1 nogil:
        self.stride = self.screen.point_stride
        if self.n_points * self.stride <= self.capacity:
            return 0
        self.capacity = 3 * self.n_points * self.stride // 2
        self.gradients = self.screen.arena.replace(self.gradients, self.capacity)
        self.slack = self.screen.arena.replace(self.slack, self.capacity)
        self.curvatures = self.screen.arena.replace(self.curvatures, self.capacity)
        self.preconditioner = self.screen.arena.replace(self.preconditioner, self.capacity)
        self.steps = self.screen.arena.replace(self.steps, self.capacity)
        self.search = self.screen.arena.replace(self.search, self.capacity)
        self.start = self.screen.arena.replace(self.start, self.capacity)
        if self.free_positions == NULL:
            self.free_positions = self.screen.arena.indices(self.objective.n_columns)
            self.free_slots = self.screen.arena.indices(self.objective.n_columns)
        return 0

    cdef int solve(self, Py_ssize_t max_sweeps, double tol) except -1 nogil:
        """Improves the screen's recorded points in place."""
        cdef Py_ssize_t n_watched = self.screen.n_watched, k, entered, remaining
        cdef double noise, gap, worst
        cdef bint all_free = self.screen.all_free
        cdef bint rough = self.n_points > 1 and not all_free
        cdef bint cycles = self.moves_singly and not self.objective.columns.in_place
        self.iterations = self.sweeps = 0
        for k in range(self.n_points):
            self.done[k] = self.stuck[k] = False
            self.dampings[k] = 0
        self.refresh_residuals()
        if not self.objective.is_quadratic:
            self.drop_bad_guesses()
        if self.sweeper is not None and self.alphas[self.n_points - 1] > 0:
            if self.sweep_in_lanes(max_sweeps, tol):
                return 0
        elif self.n_points == 1 and self.penalty.convex and cycles and not all_free:
            self.cycle(max_sweeps - 1, tol)
        while self.sweeps < max_sweeps and self.iterations < ITERATIONS_PER_CALL:
            self.objective.columns.slot_gradients(self.screen.watched_slots, n_watched, self.gradients, self.stride)
            entered, remaining, worst, self.moves = 0, 0, tol, 0
            for k in range(self.n_points):
                if self.done[k]:
                    continue
                noise = self.screen.point_noise(k)
                if not rough:  # a rough step cannot have converged
                    gap = certificate(self.screen, self.penalty, self.alphas[k], k, self.gradients + k * self.stride,
                                      n_watched, noise).gap
                    self.done[k] = gap <= 0.9 * tol and (self.sweeps > 0 or self.screen.n_unpenalized == 0)
                    worst = max(worst, gap)
                if not self.done[k]:
                    entered += self.sweep(k, noise)
                    remaining += 1
            self.sweeps += 1
            self.iterations += 2
            if remaining == 0:
                break
            self.choose_free()
            rough = not all_free and entered > 0.002 * remaining * n_watched
            self.conjugate_gradients(self.reduction(all_free, rough, entered, tol, worst))
            self.take_steps()
        return 0

    cdef double reduction(self, bint all_free, bint rough, Py_ssize_t entered, double tol, double gap) noexcept nogil:
        """How far the next step should bring its residual down."""
        cdef double wanted = ROUGH if rough else FINE
        if all_free:  # the gap falls as the square of the residual
            wanted = max(1e-12, 0.3 * sqrt(tol / gap))
        elif self.n_points == 1 and entered == 0 and self.penalty.convex:  # no restart is needed on the way
            wanted = min(FINE, max(FINE**3, 0.3 * tol / gap))
        if self.objective.is_quadratic:
            return wanted
        return max(wanted, min(FORCING, sqrt(gap)))  # the model of another loss holds only so far

    cdef int refresh_residuals(self) except -1 nogil:
        return self.objective.hold_with_intercepts(
            Points(self.screen.watched_slots, self.screen.n_watched, self.screen.points, self.stride, self.n_points),
            self.screen.fits
        )

    cdef int drop_bad_guesses(self) except -1 nogil:
        """For the current point. Far out, Newton's method would crawl."""
        cdef Py_ssize_t dropped = 0, k, i
        for k in range(self.n_points):
            if not self.screen.fits[k].deviance <= 2 * self.screen.fit.deviance:
                dropped, self.screen.fits[k] = dropped + 1, self.screen.fit
                for i in range(self.screen.n_watched):
                    self.screen.point(k)[i] = self.screen.coef[self.screen.watched[i]]
        return self.refresh_residuals() if dropped else 0

    cdef bint sweep_in_lanes(self, Py_ssize_t max_sweeps, double tol) except -1 nogil:
        """Roughly on all watched columns, and then on those that matter, for as long as each call gains well. Says if
        all points are done."""
        cdef Py_ssize_t n_watched = self.screen.n_watched, count, k
        cdef double[MAX_POINTS] goals, before
        cdef double last = INFINITY, caution = STEP_PER_GAP, worst, gap, spent
        cdef bint is_worse = False
        while self.sweeps < max_sweeps:
            self.objective.columns.slot_gradients(self.screen.watched_slots, n_watched, self.gradients, self.stride)
            worst = 0
            for k in range(self.n_points):
                gap = certificate(self.screen, self.penalty, self.alphas[k], k, self.gradients + k * self.stride,
                                  n_watched, self.screen.point_noise(k)).gap if last < INFINITY else 1
                spent = 2 * penalty_total(self.screen, self.penalty, self.alphas[k], self.screen.point(k))
                before[k], worst = self.screen.fits[k].deviance + spent, max(worst, gap)
                # The gap is about the steps times the penalty, and may be `tol` times twice the objective.
                goals[k] = caution * tol * min(before[k] / spent, 30) if self.sweeps else ROUGH_STEP
                if gap <= 0.9 * tol:
                    goals[k] = INFINITY
            if worst <= 0.9 * tol:
                return True
            if not worst < 0.3 * last:
                break
            if self.sweeps:
                last, caution = worst, 0.3 * caution
            memcpy(self.start, self.screen.points, self.n_points * self.stride * sizeof(double))
            count = self.sweeper.improve(self.alphas, self.n_points, self.gradients, goals,
                                         min(max_sweeps - self.sweeps, MAX_SWEEPS_IN_LANES), self.sweeps == 0)
            self.sweeps, self.iterations = self.sweeps + count, self.iterations + 2 + <Py_ssize_t>(SWEEP * count)
            self.refresh_residuals()
            for k in range(self.n_points):
                if not twice_objective(self.screen, self.penalty, self.alphas[k], k) <= (1 + 1e-3 * tol) * before[k]:
                    memcpy(self.screen.point(k), self.start + k * self.stride, n_watched * sizeof(double))
                    is_worse = True
            if is_worse:
                self.refresh_residuals()
                break
        return False

    cdef int cycle(self, Py_ssize_t max_sweeps, double tol) except -1 nogil:
        """Plain coordinate descent on one point, for as long as it converges fast, as it does on nearly orthogonal
        columns. It reads each column once, where a step by conjugate gradients reads it twice."""
        cdef double* point = self.screen.point(0)
        cdef double level = self.penalty.level(self.alphas[0]), before = INFINITY, moved, worst, step
        cdef Py_ssize_t i, j
        while self.sweeps < max_sweeps:
            moved = worst = 0
            for i in range(self.screen.n_watched):
                if point[i] != 0 or self.sweeps < 3 or self.sweeps % 4 == 0:
                    j = self.screen.watched[i]
                    step = fabs(self.minimize(0, i)) * self.objective.norms[j]
                    moved += step * step
                    worst = max(worst, step - tol * level * self.screen.width[j])
            self.sweeps += 1
            self.iterations += 1
            if worst <= 0 or (self.sweeps > 2 and moved > SLOW * before):
                break
            before = moved
        return 0

    cdef double minimize(self, Py_ssize_t k, Py_ssize_t i) except? -1 nogil:
        """Over one coordinate of a point, under squared error. Returns the step."""
        cdef Py_ssize_t j = self.screen.watched[i], slot = self.screen.watched_slots[i]
        cdef double b = self.screen.point(k)[i], norm2 = self.objective.norms2[j]
        cdef double g = self.objective.columns.slot_gradient(slot, k)
        cdef double new = self.penalty.minimize(j, self.alphas[k], b + g / norm2, norm2)
        cdef Fit* fit = &self.screen.fits[k]
        if new != b:
            fit.deviance += (new - b) * ((new - b) * norm2 - 2 * g)
            fit.spread = 0.5 * fit.deviance
            self.objective.columns.subtract(slot, k, new - b)
            self.screen.point(k)[i] = new
            self.moves += 1
        if i % 256 == 0:
            self.objective.team.poll(256 * self.objective.columns.column_work(j, BUNDLE))
        return new - b

    cdef bint release(self, Py_ssize_t k, Py_ssize_t i, double noise) noexcept nogil:
        """Frees a coordinate for the next Newton step, by a move too small to change the residual. Says if it did."""
        cdef Py_ssize_t j = self.screen.watched[i]
        cdef double* point = self.screen.point(k)
        cdef double b = point[i], square = self.objective.squares[j]
        cdef double g = self.gradients[k * self.stride + i]
        cdef double new = self.penalty.minimize(j, self.alphas[k], b + g / square, square)
        if new == b:
            return False
        if self.penalty.piece(j, self.alphas[k], new).curvature >= STIFF * square:  # then this is its minimum
            point[i] = new
        elif b == 0:
            point[i] = copysign(min(fabs(new), BARELY_NONZERO * noise * self.objective.norms[j] / square), new)
        else:
            point[i] = nextafter(b, new)
        return True

    cdef Py_ssize_t sweep(self, Py_ssize_t k, double noise) except -1 nogil:
        """Deals with each coordinate of a point that Newton's method does not settle. Returns the entries."""
        cdef const double* point = self.screen.point(k)
        cdef const double* gradients = self.gradients + k * self.stride
        cdef double alpha = self.alphas[k], level = self.penalty.level(alpha), b
        cdef Py_ssize_t entered = 0, i, j
        cdef bint quadratic = self.objective.is_quadratic
        cdef bint visits_all = not self.penalty.convex or (quadratic and self.stuck[k])
        cdef bint enters_softly = not quadratic or (self.objective.columns.in_place and not visits_all)
        for i in range(self.screen.n_watched):
            j, b = self.screen.watched[i], point[i]
            if b == 0:
                if self.screen.excess(j, gradients[i], level) <= noise:
                    continue
            elif not visits_all and is_free(self.penalty.piece(j, alpha, b), b, self.objective.squares[j]):
                continue
            if not quadratic or (b == 0 and enters_softly):
                entered += self.release(k, i, noise) and b == 0
            else:
                entered += self.minimize(k, i) != 0 and b == 0
        return entered

    cdef int choose_free(self) except -1 nogil:
        """Lists the positions that are nonzero in some point, and sets up each point's quadratic model."""
        cdef Py_ssize_t i, j, k, at
        cdef double b
        cdef bint used
        cdef Piece piece
        self.n_free = 0
        for i in range(self.screen.n_watched):
            used = False
            for k in range(self.n_points):
                used |= not self.done[k] and self.screen.point(k)[i] != 0
            self.free_positions[self.n_free], self.free_slots[self.n_free] = i, self.screen.watched_slots[i]
            self.n_free += used
        self.objective.update_squares(
            self.screen.working.column_of, Points(self.free_slots, self.n_free, NULL, 0, 0), self.n_points // 2
        )
        if self.moves:
            self.objective.columns.slot_gradients(self.free_slots, self.n_free, self.slack, self.stride)
        for k in range(self.n_points):
            for i in range(self.n_free):
                j, at = self.screen.watched[self.free_positions[i]], k * self.stride + i
                if not self.moves:
                    self.slack[at] = self.gradients[k * self.stride + self.free_positions[i]]
                self.start[at] = b = self.screen.point(k)[self.free_positions[i]]
                self.preconditioner[at] = self.curvatures[at] = 0
                if b != 0 and not self.done[k]:
                    piece = self.penalty.piece(j, self.alphas[k], b)
                    if is_free(piece, b, self.objective.squares[j]):
                        self.slack[at] -= piece.slope
                        self.curvatures[at] = max(0, piece.curvature) + self.dampings[k] * self.objective.squares[j]
                        self.preconditioner[at] = 1 / (self.objective.squares[j] + self.curvatures[at])
        return 0

    cdef void add_curvature(self, Py_ssize_t k, const double* search, double* product) noexcept nogil:
        """Turns minus the loss's Hessian times `search` into the whole Hessian times it."""
        cdef const double* curvatures = self.curvatures + k * self.stride
        cdef Py_ssize_t i
        for i in range(self.n_free):
            product[i] = curvatures[i] * search[i] - product[i]

    cdef void precondition(self, Py_ssize_t k, const double* slack, double* out) noexcept nogil:
        cdef const double* preconditioner = self.preconditioner + k * self.stride
        cdef Py_ssize_t i
        for i in range(self.n_free):
            out[i] = preconditioner[i] * slack[i]

    cdef int conjugate_gradients(self, double reduction) except -1 nogil:
        """Roughly solves (Hessian + curvatures) steps = slack on each point's free coordinates."""
        cdef Py_ssize_t n = self.n_free, k, i, running = 0, _iteration
        cdef Py_ssize_t most = MAX_ITERATIONS if self.objective.is_quadratic else MAX_INEXACT_ITERATIONS
        cdef double[MAX_POINTS] square, goal
        cdef double length, new
        cdef double* search
        cdef double* slack
        cdef double* product
        memset(self.steps, 0, self.n_points * self.stride * sizeof(double))
        for k in range(self.n_points):
            self.precondition(k, self.slack + k * self.stride, self.search + k * self.stride)
            square[k] = simd.dot(self.search + k * self.stride, self.slack + k * self.stride, n)
            goal[k] = reduction * reduction * square[k]
            running += square[k] > 0
        for _iteration in range(most):
            if running == 0:
                break
            self.objective.times_hessians(
                Points(self.free_slots, n, self.search, self.stride, self.n_points), self.gradients, self.stride
            )
            self.iterations += 1
            running = 0
            for k in range(self.n_points):
                if square[k] == 0:
                    continue
                search, slack = self.search + k * self.stride, self.slack + k * self.stride
                product = self.gradients + k * self.stride
                self.add_curvature(k, search, product)
                length = square[k] / simd.dot(search, product, n)
                if not 0 < length < 1e12:  # a flat direction
                    square[k] = 0
                    continue
                simd.axpy(length, search, self.steps + k * self.stride, n)
                simd.axpy(-length, product, slack, n)
                self.precondition(k, slack, product)
                new = simd.dot(product, slack, n)
                length = new / square[k]
                for i in range(n):
                    search[i] = product[i] + length * search[i]
                square[k] = new if new > 1e-12 * goal[k] else 0
                running += new > goal[k]
        return 0

    cdef void move_along(self, Py_ssize_t k, double length) noexcept nogil:
        """From the point's start, with each coefficient clipped to its piece."""
        cdef Py_ssize_t i, at
        cdef Piece piece
        for i in range(self.n_free):
            at = k * self.stride + i
            if self.preconditioner[at] > 0:
                piece = self.penalty.piece(self.screen.watched[self.free_positions[i]], self.alphas[k], self.start[at])
                self.screen.point(k)[self.free_positions[i]] = min(
                    max(self.start[at] + (length * self.steps[at] if length > 0 else 0), piece.low), piece.high
                )

    cdef int take_steps(self) except -1 nogil:
        """Moves each point as far along its step as lowers its objective."""
        cdef double[MAX_POINTS] before, length, intercepts
        cdef bint[MAX_POINTS] pending
        cdef Py_ssize_t k, halving, remaining
        for k in range(self.n_points):
            pending[k], length[k], intercepts[k] = not self.done[k], 1, self.screen.fits[k].intercept
            if pending[k]:
                before[k] = (1 + 1e-14) * twice_objective(self.screen, self.penalty, self.alphas[k], k)
        for halving in range(MAX_HALVINGS + 1):
            for k in range(self.n_points):
                if pending[k]:
                    self.move_along(k, length[k])
                    self.screen.fits[k].intercept = intercepts[k]
            self.refresh_residuals()
            self.iterations += 1
            remaining = 0
            for k in range(self.n_points):
                if pending[k]:
                    pending[k] = length[k] > 0 and not before[k] >= twice_objective(
                        self.screen, self.penalty, self.alphas[k], k
                    )
                    self.stuck[k] = halving > 1  # then the next sweep visits every coordinate
                    if pending[k]:
                        length[k] = length[k] / 3 if halving < MAX_HALVINGS - 1 else 0
                        remaining += 1
            if remaining == 0:
                break
        if not self.moves_singly:  # no sweep can help a point that is stuck
            for k in range(self.n_points):
                self.dampings[k] = 0.2 * self.dampings[k] if length[k] > 0.3 else max(4 * self.dampings[k], DAMPING)
        return 0
