"""The stepper for losses with a kink, or nearly one: an interior-point method that ends on the optimal face.

Each row is one of the `Kinks`, and so is each L1 term and each bound; groups are `Cones`. No multiplier of a bound can
pass its column's norm times the largest residual, so a kink of that slope is as good as a wall. Once it is clear which
terms end at their kinks, the iterate is projected onto those equations (Mehrotra and Ye, 1993), which is exact.

Huber's loss comes here only when too few rows are within delta for Newton's method. A non-convex penalty enters as its
tangent, until that stays the same.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from ..data.columns cimport NEVER_FACTORED, Columns, Points, WeightedGram
from ..model.loss cimport RobustLoss
from ..model.penalty cimport Penalty
from ..model.pointwise cimport PointwiseObjective
from ..path.screen cimport Screen
from ..path.stepper cimport ACCEPT, RETRY, Request, Stepper, Verdict
from ..path.trend cimport Trend
from ..runtime.kernels cimport simd
from ..runtime.memory cimport Arena, row_stride
from .cholesky cimport Cholesky
from .cones cimport Cones
from .descent cimport ALWAYS_FACTORED
from .kinks cimport Kinks, Lengths

cdef Py_ssize_t MAX_ITERATIONS = 200
cdef Py_ssize_t MAX_TANGENTS = 30
cdef Py_ssize_t MAX_PROJECTIONS = 12
cdef double TO_THE_EDGE = 0.9995  # the most that is taken of the longest step
cdef double SHORT = 0.1  # after a shorter predictor, the corrector can be wild, and is scaled down
# The first barrier over a typical term, when starting from the alpha before and from far away.
cdef double WARM = 0.02
cdef double COLD = 0.5
cdef Py_ssize_t JAMMED = 3  # short steps in a row, after which cones start again further from their edges
# Rows at their kinks get ever stiffer, and would swamp all other curvature. They stay within these times the usual.
cdef double STIFFEST = 1e8
cdef double STIFFEST_IN_THE_END = 1e12
cdef double SOFTEST = 1e2  # where dependent columns leave directions that only a weak penalty decides
# Gaps, as shares of the objective: from where the face is tried though it is not clear, and where rounding rules.
cdef double SMALL_GAP = 1e-9
cdef double LEAST_GAP = 1e-17
cdef double REGULARIZED = 1e-14  # of each diagonal entry before centring
cdef double LOOSE = 1e-7  # of their curvature, with which the other terms hold a projection still along the face
cdef double OUTSIDE = 1e-9  # how far rounding may take a dual out of its range
# Beside dependent columns, L1 terms this much weaker than a wall let the iterate drift. A second try leaves them out.
cdef double WEAK = 1e-7
cdef Py_ssize_t SPARES = 32  # a column that is missed costs a whole solve
# Newton's method gets Huber's loss with so many rows within delta, for each coefficient and in all, and so many tries.
cdef double INSIDE_PER_COEF = 3
cdef double FEWEST_INSIDE = 20
cdef Py_ssize_t NEWTON_TRIES = 2


@cython.final
cdef class InteriorStepper(Stepper):
    cdef PointwiseObjective rows
    cdef RobustLoss loss
    cdef Columns columns
    cdef Arena arena
    cdef Kinks kinks
    cdef Cones cones
    cdef Cholesky factor
    cdef Py_ssize_t size, capacity, tries, iterations
    cdef bint is_linear, is_settled
    cdef double alpha, total_weight, noise
    cdef double weakest, faintest  # L1 terms over their walls: the least that is listed, and that was
    # By position in the watch list, and then the intercept.
    cdef double* point
    cdef double* trial
    cdef double* step
    cdef double* linears  # of the penalty
    cdef double* quadratics
    cdef double* shifts
    cdef double* dampings  # added to the diagonal, to cover its rounding error
    cdef unsigned char* kept  # by the factor
    cdef double* gram
    # For the kinks after the rows.
    cdef Py_ssize_t* positions
    cdef double* targets
    cdef double* vector  # over the rows

    def __cinit__(self, Screen screen, Penalty penalty, Trend trend, Stepper rival):
        cdef Py_ssize_t size = screen.objective.n_columns + 1
        self.rows, self.columns = screen.objective, screen.objective.columns
        self.arena, self.rival, self.cones = screen.arena, rival, Cones(screen)
        self.loss, self.kinks, self.factor = self.rows.loss, Kinks(self.arena), Cholesky(self.arena)
        self.point, self.trial, self.step = self.arena.doubles(size), self.arena.doubles(size), self.arena.doubles(size)
        self.linears, self.quadratics = self.arena.doubles(size), self.arena.doubles(size)
        self.shifts, self.dampings = self.arena.doubles(size), self.arena.doubles(size)
        self.kept = <unsigned char*>self.arena.take(size)
        self.positions, self.targets = self.arena.indices(3 * size), self.arena.doubles(3 * size)
        self.vector = self.arena.doubles(self.objective.n_rows)

    # Planning.

    cdef bint gives_way(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef double size = max(self.screen.n_support, self.screen.n_unpenalized)
        cdef double inside = self.screen.fit.stiffness ** 2  # the share of the rows
        if self.rival is None:
            return False
        self.tries += self.screen.n_caught == 0
        if size > ALWAYS_FACTORED:
            return self.tries <= 3 * NEWTON_TRIES or 2 * size > NEVER_FACTORED
        return self.tries <= NEWTON_TRIES and (
            inside > 0.5 or inside * self.columns.max_rank >= INSIDE_PER_COEF * size + FEWEST_INSIDE
        )

    cdef void next_point(self) noexcept nogil:
        self.tries, self.weakest = 0, 0

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        self.screen.fewest_spares = SPARES
        self.columns.expect_pulls(max(self.screen.n_unpenalized, self.screen.n_support + SPARES), 1)
        return 1

    cdef Verdict judge(self, Py_ssize_t point, double alpha, bint within_tol) noexcept nogil:
        """Another try would end in the same place, unless it leaves terms out."""
        if not within_tol and self.faintest < WEAK:
            self.weakest = WEAK
            return RETRY
        return ACCEPT if within_tol or self.is_settled else RETRY

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        cdef Py_ssize_t most = min(request.first_max_sweeps, MAX_TANGENTS * MAX_ITERATIONS), tangent
        cdef double alpha = request.alphas[0], mismatch = 0
        if self.objective.null.deviance == 0:  # no fit is needed
            most = 0
        self.size, self.iterations = self.screen.n_watched, 0
        if self.size > NEVER_FACTORED:
            with gil:
                raise ValueError(
                    f"A quantile fit takes up to {NEVER_FACTORED} columns at a time, and the one at alpha={alpha:g} "
                    f"needs {self.size}. Use a larger alpha or l1_ratio."
                )
        self.trend.record(alpha)
        self.read_point()
        self.noise = self.screen.point_noise(0)
        self.read_penalty(alpha)
        for tangent in range(MAX_TANGENTS):
            mismatch = self.solve(most, tangent > 0 or (self.screen.n_support > 0 and alpha > 0.5 * self.trend.alpha))
            self.is_settled = not self.read_penalty(alpha)
            if self.is_settled or self.iterations >= most:
                break
        request.sweeps[0] = self.iterations
        self.report(mismatch)
        return 1

    cdef int report(self, double mismatch) except -1 nogil:
        """The point, and its residuals or its gradient from the duals, which are in `vector`."""
        cdef Points point = Points(self.screen.watched_slots, self.size, self.point, 0, 1)
        memcpy(self.screen.point(0), self.point, self.size * sizeof(double))
        self.screen.fits[0].intercept, self.loss.duals = self.point[self.size], self.vector
        self.screen.is_evaluated, self.screen.is_held = self.columns.in_place, not self.columns.in_place
        if self.screen.is_held:
            self.objective.hold(point, self.screen.fits)
        else:
            self.objective.evaluate(point, self.screen.fits, self.screen.gradients, self.screen.gradient_stride)
        self.loss.duals, self.screen.fits[0].mismatch = NULL, mismatch
        return 0

    # The problem as kinks.

    cdef bint read_penalty(self, double alpha) noexcept nogil:
        """At the point. Says if it has changed."""
        cdef Py_ssize_t i, j
        cdef bint changed = False
        cdef double linear
        self.alpha, self.is_linear = alpha, self.loss.softness == 0 and not self.screen.groups.count
        for i in range(self.size):
            j = self.screen.watched[i]
            linear = alpha * self.penalty.slope_per_alpha(j, alpha, 0 if self.penalty.convex else self.point[i])
            changed |= fabs(linear - self.linears[i]) > self.noise * self.objective.norms[j]
            self.linears[i] = linear
            self.quadratics[i] = self.penalty.piece(j, alpha, 1).curvature if self.penalty.convex else 0
            self.is_linear &= self.quadratics[i] == 0
        return changed

    cdef int list_kinks(self) except -1 nogil:
        cdef double low = self.loss.low, high = self.loss.high, weight, wall, linear, lower, upper
        cdef Py_ssize_t i, j
        self.faintest = 1
        self.kinks.reserve(self.objective.n_rows + 3 * self.size)
        for i in range(self.objective.n_rows):
            weight = self.columns.roots[i] * self.columns.roots[i]
            self.kinks.add(weight * low, weight * high, weight * self.loss.softness * (high - low) ** 2)
        for i in range(self.size):
            j = self.screen.watched[i]
            wall = 2 * max(high, -low) * self.objective.norms[j]
            lower, upper = self.penalty.lower(j), self.penalty.upper(j)
            linear = min(self.linears[i], wall) if self.linears[i] > self.noise * self.objective.norms[j] else 0
            linear *= linear >= self.weakest * wall
            self.faintest = min(self.faintest, linear / wall if linear > 0 else 1)
            self.add_kink(i, 0, -wall if upper == 0 else -linear, wall if lower == 0 else linear)
            if -INFINITY < lower < 0:
                self.add_kink(i, lower, 0, wall)
            if 0 < upper < INFINITY:
                self.add_kink(i, upper, -wall, 0)
        self.cones.load(self.alpha, 2 * max(high, -low), self.noise, self.point)
        return 0

    cdef void add_kink(self, Py_ssize_t position, double target, double low, double high) noexcept nogil:
        """In target - coefficient."""
        cdef Py_ssize_t at = self.kinks.count - self.objective.n_rows
        if low < high:
            self.positions[at], self.targets[at] = position, target
            self.kinks.add(low, high, 0)

    cdef int measure(self, const double* point, bint is_step, double* z) except -1 nogil:
        """z at a point, or its change by a step."""
        cdef Py_ssize_t n = self.objective.n_rows, i
        cdef const double* width = self.kinks.width
        cdef const double* scales = self.rows.fit_scales
        cdef double share = not is_step, intercept = point[self.size]
        self.columns.hold(Points(self.screen.watched_slots, self.size, point, 0, 1), NULL, NULL)
        self.columns.read_held(z, 0)
        for i in range(n):
            z[i] = width[i] * ((share * self.loss.y[i] - intercept) - z[i] * scales[i])
        for i in range(self.kinks.count - n):
            z[n + i] = width[n + i] * (share * self.targets[i] - point[self.positions[i]])
        return 0

    # Newton's equations, with the kinks and the intercept eliminated.

    cdef int factor_equations(self) except -1 nogil:
        cdef Py_ssize_t n = self.objective.n_rows, stride = row_stride(self.size + 1), i
        cdef const double* width = self.kinks.width
        cdef const double* scales = self.rows.fit_scales
        if (self.size + 2) * stride > self.capacity:
            self.capacity = 3 * (self.size + 2) * stride // 2
            self.gram = self.arena.replace(self.gram, self.capacity)
        for i in range(n):
            self.kinks.dz[i] = self.kinks.d[i] * width[i]
            self.vector[i] = self.kinks.dz[i] * (width[i] * scales[i] * scales[i])
        self.total_weight = simd.dot(self.kinks.dz, width, n)
        self.columns.weighted_gram(WeightedGram(self.vector, self.total_weight if self.total_weight > 0 else 1,
                                                self.screen.watched_slots, self.size, stride, self.gram, self.shifts,
                                                0))
        for i in range(self.size):
            self.dampings[i] = REGULARIZED * (self.gram[i * stride + i] + self.total_weight * self.shifts[i] ** 2)
            self.gram[i * stride + i] += self.quadratics[i] + self.dampings[i]
        for i in range(self.kinks.count - n):
            self.gram[self.positions[i] * (stride + 1)] += self.kinks.d[n + i] * width[n + i] * width[n + i]
        self.cones.add_curvature(self.gram, stride)
        memset(self.kept, True, self.size)
        return self.factor.factor(self.gram, stride, self.size, 0.1 * REGULARIZED, self.kept, self.objective.team)

    cdef double find_pulls(self, const double* point) except -1 nogil:
        """The right side, in `step`. Returns its largest entry, over its column's norm."""
        cdef Py_ssize_t n = self.objective.n_rows, i
        cdef const double* width = self.kinks.width
        cdef const double* push = self.kinks.push
        for i in range(n):
            self.vector[i] = -width[i] * push[i] * self.rows.fit_scales[i]
        self.columns.write_held(self.vector, 0, 1)
        self.columns.slot_gradients(self.screen.watched_slots, self.size, self.step, 0)
        self.step[self.size] = simd.dot(width, push, n) if self.columns.centred else 0
        for i in range(self.kinks.count - n):
            self.step[self.positions[i]] += width[n + i] * push[n + i]
        self.cones.add_pulls(self.step)
        cdef double largest = fabs(self.step[self.size])
        for i in range(self.size):
            self.step[i] -= self.quadratics[i] * point[i]
            largest = max(largest, fabs(self.step[i]) / self.objective.norms[self.screen.watched[i]])
        return largest

    cdef int find_step(self) except -1 nogil:
        """From the right side: `step`, and the kinks' dz."""
        cdef Py_ssize_t m = self.size, i
        for i in range(m):
            self.step[i] = (self.step[i] - self.shifts[i] * self.step[m]) * self.kept[i]
        self.factor.solve_forward(self.step, 1)
        for i in range(m):
            self.step[i] *= self.kept[i]
        self.factor.solve_backward(self.step, 1)
        self.step[m] = self.step[m] / self.total_weight if self.total_weight > 0 else 0
        self.step[m] -= simd.dot(self.shifts, self.step, m)
        self.cones.follow(self.step)
        return self.measure(self.step, True, self.kinks.dz)

    cdef double unresolved(self) noexcept nogil:
        """The largest gradient, over its column's norm, that the step leaves because of the dampings."""
        cdef double largest = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            largest = max(largest, self.dampings[i] * fabs(self.step[i]) / self.objective.norms[self.screen.watched[i]])
        return largest

    # The method.

    cdef double solve(self, Py_ssize_t most, bint is_warm) except -1 nogil:
        """Leaves the rows' duals in `vector`, and returns their mismatch."""
        cdef Py_ssize_t short_steps = 0, undecided, _iteration
        cdef double caution = WARM if is_warm and not self.screen.groups.count else COLD
        cdef double first = self.start(caution), size = first, stiffest = STIFFEST, before, gap, share, barrier
        cdef double unresolved = INFINITY, least_gap = INFINITY
        cdef bint is_stuck = False, has_room
        cdef Lengths lengths
        for _iteration in range(min(MAX_ITERATIONS, most - self.iterations)):
            self.iterations += 1
            gap = self.kinks.aim_at_optimum(self.objective.n_rows, self.easing(size) / stiffest) + self.cones.aim(0)
            self.factor_equations()
            self.find_pulls(self.point)
            self.find_step()
            before, unresolved = unresolved, self.unresolved()
            if stiffest > SOFTEST and unresolved > max(self.noise, 0.1 * gap / self.loss.reach, 0.3 * before):
                stiffest, unresolved = max(stiffest / 100, SOFTEST), 0
                continue
            lengths = self.shortened(self.kinks.predict(), 1)
            undecided = self.kinks.choose_sides() + self.cones.choose_sides()
            share = (self.kinks.gap_after(lengths) + self.cones.gap_after(lengths)) / gap
            # Mehrotra's rule can go round in circles. A plain step towards the centre ends that.
            is_stuck, least_gap = gap > 0.9 * least_gap and not is_stuck, min(gap, least_gap)
            barrier = (0.3 if is_stuck else min(share, 1) ** 3) * gap / (2 * (self.kinks.count + self.cones.count))
            self.kinks.aim_at_centre(barrier, 0 if is_stuck else min(1, min(lengths.primal, lengths.dual) / SHORT))
            self.cones.aim(barrier)
            self.find_pulls(self.point)
            self.find_step()
            lengths = self.shortened(self.kinks.correct(), min(max(1 - share, 0.9), TO_THE_EDGE))
            if not simd.dot(self.kinks.dt, self.kinks.dt, self.kinks.count) < INFINITY:
                break
            self.kinks.advance(lengths)
            has_room = self.cones.advance(lengths)
            simd.axpy(lengths.primal, self.step, self.point, self.size + 1)
            size = self.bulk()
            if (undecided == 0 or gap < SMALL_GAP * size) and self.project():
                return self.finish(self.trial, self.kinks.dt)
            if gap < SMALL_GAP * size and unresolved <= self.noise:  # the easing may hide a small residual
                stiffest = min(10 * stiffest, STIFFEST_IN_THE_END)
            short_steps = short_steps + 1 if self.cones.count and lengths.primal < SHORT else 0
            if short_steps == JAMMED and gap > SMALL_GAP * size:
                caution, short_steps, least_gap = 10 * caution, 0, INFINITY
                first = size = self.start(caution)
            elif not (has_room and LEAST_GAP * size <= gap < first / LEAST_GAP):
                break
        if not size < 2 * first:  # it has diverged
            self.read_point()
        self.snap(self.point, sqrt(DBL_EPSILON) * self.loss.reach)
        return self.finish(self.point, self.kinks.t)

    cdef void read_point(self) noexcept nogil:
        memcpy(self.point, self.screen.point(0), self.size * sizeof(double))
        self.point[self.size] = self.screen.fits[0].intercept

    cdef double start(self, double caution) except -1 nogil:
        """With a barrier of `caution` times a typical term. Returns `bulk`."""
        self.list_kinks()
        self.measure(self.point, False, self.kinks.z)
        cdef double size = self.bulk(), barrier = caution * size / self.kinks.count
        self.kinks.centre(barrier)
        self.cones.centre(barrier)
        memset(self.kinks.sides, 0, self.kinks.count * sizeof(double))
        return size

    cdef double bulk(self) noexcept nogil:
        """About the size of the objective, with outliers moved in."""
        cdef double size = self.rounding(self.point), cap = self.loss.cap / (self.loss.high - self.loss.low)
        cdef Py_ssize_t i
        for i in range(self.objective.n_rows):
            size += min(fabs(self.kinks.z[i]), cap * self.kinks.width[i])
        for i in range(self.size):
            size += (self.linears[i] + self.quadratics[i] * fabs(self.point[i])) * fabs(self.point[i])
        return size + self.cones.total()

    cdef double easing(self, double size) noexcept nogil:
        """One over the usual curvature, which is the square of a dual over the objective."""
        cdef double square = 0, dual, least = 0.1 * size / self.loss.reach  # the objective is about the duals times y
        cdef Py_ssize_t i
        for i in range(self.objective.n_rows):
            dual = self.kinks.base[i] + self.kinks.t[i]
            square += self.kinks.width[i] * dual * dual
        return size / max(square, least * least / (self.loss.high - self.loss.low))

    cdef Lengths shortened(self, Lengths lengths, double share) noexcept nogil:
        """Only in a linear program can the two differ."""
        lengths = self.cones.longest(lengths)
        lengths = Lengths(min(1, share * lengths.primal), min(1, share * lengths.dual))
        if not self.is_linear:
            lengths.primal = lengths.dual = min(lengths.primal, lengths.dual)
        return lengths

    cdef bint project(self) except -1 nogil:
        """Onto the face that the kinks have chosen, in `trial`. Says if that is optimal."""
        cdef double* z = self.kinks.d_above
        cdef double before = INFINITY, outside = 0, mismatch, infeasible
        cdef bint moves = True
        cdef Py_ssize_t _step
        memcpy(self.trial, self.point, (self.size + 1) * sizeof(double))
        self.measure(self.trial, False, z)
        self.kinks.fix_sides(LOOSE)
        self.cones.fix_sides(LOOSE)
        self.factor_equations()
        self.kinks.fix_sides(0)
        for _step in range(MAX_PROJECTIONS):
            self.kinks.aim_at_face(z, moves)
            self.cones.aim_at_face(self.trial, moves)
            infeasible = self.find_pulls(self.trial)
            if not moves and infeasible <= 0.5 * self.noise:
                break
            self.find_step()
            simd.axpy(1, self.step, self.trial, self.size + 1)
            outside = max(self.kinks.advance_on_face(z), self.cones.advance_on_face())
            mismatch = self.kinks.mismatch(z, self.kinks.dt) + self.cones.mismatch(self.trial)
            if not (outside < 1e-3 and (mismatch < 0.5 * before or mismatch <= self.rounding(self.trial))):
                return False
            moves, before = mismatch > 0.01 * self.rounding(self.trial) and mismatch < 0.5 * before, mismatch
        if moves or not (outside <= OUTSIDE and infeasible <= 2 * self.noise):
            return False
        self.snap(self.trial, INFINITY)
        self.measure(self.trial, False, z)
        return self.kinks.mismatch(z, self.kinks.dt) <= self.rounding(self.trial)

    cdef double rounding(self, const double* point) noexcept nogil:
        """What the mismatch can be at the optimum."""
        cdef double terms = fabs(point[self.size]) + self.loss.reach
        cdef Py_ssize_t i
        for i in range(self.size):
            terms += fabs(point[i]) * self.objective.norms[self.screen.watched[i]]
        return 16 * DBL_EPSILON * terms * (self.loss.high - self.loss.low)

    cdef void snap(self, double* point, double furthest) noexcept nogil:
        """Puts coefficients exactly at the kinks where they end, if that changes the fit by no more than `furthest`."""
        cdef Py_ssize_t n = self.objective.n_rows, i, j, at
        self.cones.snap(point, furthest)
        for i in range(self.kinks.count - n):
            at = self.positions[i]
            j = self.screen.watched[at]
            if self.kinks.sides[n + i] == 0 and fabs(point[at] - self.targets[i]) * self.objective.norms[j] <= furthest:
                point[at] = self.targets[i]
            point[at] = min(max(point[at], self.penalty.lower(j)), self.penalty.upper(j))

    cdef double finish(self, const double* point, const double* t) except -1 nogil:
        cdef Py_ssize_t i
        if point != self.point:
            memcpy(self.point, point, (self.size + 1) * sizeof(double))
        self.measure(point, False, self.kinks.z)
        for i in range(self.objective.n_rows):
            self.vector[i] = self.loss.low + (self.loss.high - self.loss.low) * t[i]
        self.kinks.count = self.objective.n_rows  # the certificate has its own account of the penalty
        return max(0, self.kinks.mismatch(self.kinks.z, t) - self.rounding(point))
