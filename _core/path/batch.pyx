"""A batch of points that use only some watched columns, and its check against all the others.

One product with X gives every column's gradient at all the points, which shows the first point where an
unwatched column should have entered. On dense X that product is first estimated, within a proven margin, and only the
"suspects" that the margin does not clear are multiplied exactly.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_POINTS, Margin, Points
from ..model.objective cimport Objective
from ..runtime.kernels cimport Thresholds, Trials, simd
from ..runtime.memory cimport Arena, padded, row_stride
from ..model.penalty cimport Penalty
from .working_set cimport WorkingSet

cdef double CANCELLATION = 1e3  # terms this many times y cost a Gram matrix six digits
# Shares of the columns. Beyond the first, estimates save nothing; beyond the others, the suspects cost more than
# estimating every point, and than the exact product.
cdef double MOST_WATCHED = 0.3, SUSPECTS_OF_ANCHORS = 0.04, MOST_SUSPECTS = 0.12
cdef Py_ssize_t FEWEST_FOR_ANCHORS = 7  # points
cdef double CLEAR = 0.3  # of its margin: an estimate is all but sure to be nearer than that

cdef double[MAX_POINTS] ONES
for index in range(MAX_POINTS):
    ONES[index] = 1


cdef class Batch:
    def __cinit__(self, Objective objective, Penalty penalty, Py_ssize_t max_points):
        cdef Py_ssize_t p = objective.n_columns, size = padded(p), j
        cdef double inverse, curvature
        self.objective, self.arena = objective, Arena()
        self.working = WorkingSet(objective, self.arena)
        self.up, self.down, self.width = self.arena.zeros(size), self.arena.zeros(size), self.arena.zeros(size)
        self.coef, self.worst = self.arena.zeros(size), self.arena.zeros(size)
        self.watched, self.watched_slots = self.arena.indices(p), self.arena.indices(p)
        self.packed_slots, self.listed = self.arena.indices(p), self.arena.indices(p)
        self.is_watched = self.arena.flags(p)
        # The residuals and gradients of a batch stay small beside X.
        self.max_points = min(max_points, max(8 if objective.is_quadratic else 16, min(objective.n_rows, p) // 2))
        self.max_points = min(max_points if objective.is_remote else self.max_points, objective.max_points)
        if max_points > 1:
            objective.columns.expect_many_loads()
        self.gradient_stride = row_stride(p)
        self.gradients = self.arena.doubles((self.max_points + 1) * self.gradient_stride)
        for j in range(self.max_points + 1):
            memset(self.point_gradient(j) + p, 0, (size - p) * sizeof(double))
        self.gradient, self.fit, self.may_estimate = objective.null_gradient, objective.null, True
        with nogil:
            for j in range(p):
                if objective.norms2[j] > 0 and penalty.factor(j) < INFINITY and penalty.lower(j) < penalty.upper(j):
                    inverse = 1 / objective.norms[j]
                    self.up[j], self.down[j] = inverse * (penalty.upper(j) > 0), inverse * (penalty.lower(j) < 0)
                    curvature = objective.norms2[j] if objective.is_quadratic else INFINITY
                    self.width[j] = inverse * penalty.width(j, curvature)
                    self.n_eligible += 1
                    self.n_unpenalized += self.width[j] == 0
        self.all_free = self.n_unpenalized == self.n_eligible and penalty.piecewise_quadratic
        self.all_free &= penalty.lowers == NULL and penalty.uppers == NULL

    cdef int begin(self, Py_ssize_t count, bint with_gram) except -1 nogil:
        """Starts an empty batch on the first `count` columns of `watched`."""
        cdef Py_ssize_t i
        self.n_watched, self.n_points, self.n_caught, self.point_stride = count, 0, 0, row_stride(count)
        self.is_evaluated = self.is_held = False
        if self.point_stride > self.points_capacity:
            self.points_capacity = 2 * self.point_stride
            self.points = self.arena.replace(self.points, self.max_points * self.points_capacity)
            self.packed = self.arena.replace(self.packed, self.max_points * self.points_capacity)
        self.working.load(self.watched, count, self.is_watched, with_gram)
        for i in range(count):
            self.watched_slots[i] = self.working.slot_of[self.watched[i]]
        if self.is_estimated and self.objective.is_quadratic:  # the gradients of newly watched columns
            self.record(0)
            self.objective.hold(Points(self.watched_slots, count, self.points, 0, 1), self.fits)
            self.exact_gradients(1, <double*>self.gradient)
            self.n_points = 0
        return 0

    cdef void record(self, double level) noexcept nogil:
        """Adds the current coefficients to the batch."""
        cdef double* point = self.point(self.n_points)
        cdef Py_ssize_t i
        for i in range(self.n_watched):
            point[i] = self.coef[self.watched[i]]
        self.levels[self.n_points], self.fits[self.n_points] = level, self.fit
        self.n_points += 1

    cdef Py_ssize_t check(self) except -1 nogil:
        """Evaluates the batch. Returns how many of its first points no unwatched column contradicts."""
        cdef Py_ssize_t m = self.n_points, stride = self.point_stride, count = 0, i, k
        cdef double[MAX_POINTS] terms
        cdef double value
        cdef bint used
        for i in range(self.n_watched):
            used = False
            for k in range(m):
                self.packed[k * stride + count] = value = self.points[k * stride + i]
                used |= value != 0
            self.packed_slots[count] = self.watched_slots[i]
            count += used
        self.cancels = False
        for k in range(m):
            terms[k] = self.point_terms(k)
            self.cancels |= not terms[k] <= CANCELLATION * self.objective.scale
        if self.cancels:
            self.objective.need_rows()
        cdef Points points = Points(self.packed_slots, count, self.packed, stride, m)
        self.is_estimated, self.n_anchors = False, m
        cdef bint estimates = not self.is_evaluated and self.can_estimate()
        if estimates and not self.is_held:
            self.objective.hold(points, self.fits)
        elif not (self.is_held or self.is_evaluated):
            self.objective.evaluate(points, self.fits, self.gradients, self.gradient_stride)
        for k in range(m):  # until now, a point's fit may have been that of a failed step far from it
            self.noises[k] = self.noise_at(k, terms[k])
        if estimates or self.is_held:
            self.is_estimated = estimates and (self.estimate_from_anchors() or self.estimate_each())
            if not self.is_estimated:
                self.objective.columns.gradients(self.gradients, self.gradient_stride)
        if not self.is_estimated:
            self.find_caught()
        self.n_checks += 1
        return self.n_valid

    cdef void find_caught(self) noexcept nogil:
        """Lists them after the watched columns, and sets `n_valid`."""
        self.list_suspects(trials_of(ONES, self.levels, self.noises, NULL, self.n_points))
        self.confirm_suspects()

    cdef void list_suspects(self, Trials trials) noexcept nogil:
        """Lists, after the watched columns, the others that have an excess in the first gradients."""
        cdef Py_ssize_t i, j
        self.n_caught = 0
        if self.n_watched == self.n_eligible or trials.count == 0:
            return
        self.worst_excess(self.gradients, trials, self.worst)
        for i in range(simd.list_above(self.worst, self.objective.n_columns, 0, self.listed)):
            j = self.listed[i]
            if not self.is_watched[j] and self.up[j] + self.down[j] > 0:
                self.watched[self.n_watched + self.n_caught] = j
                self.n_caught += 1

    cdef void confirm_suspects(self) noexcept nogil:
        """Keeps those whose gradients do show an excess at some point, and sets `n_valid`."""
        cdef Py_ssize_t m = self.n_points, count = self.n_watched, i, j, k
        self.n_valid = m
        for i in range(self.n_watched, self.n_watched + self.n_caught):
            j = self.watched[i]
            for k in range(m):
                if self.excess(j, self.point_gradient(k)[j], self.levels[k]) > self.noises[k]:
                    self.n_valid, self.watched[count] = min(self.n_valid, k), j
                    count += 1
                    break
        self.n_caught = count - self.n_watched

    cdef void worst_excess(self, const double* gradients, Trials trials, double* out) noexcept nogil:
        """Each column's largest."""
        cdef const double* blurs = NULL if trials.sizes == NULL else self.objective.columns.blurs
        simd.worst_excess(gradients, self.gradient_stride, trials, Thresholds(self.up, self.down, self.width, blurs),
                          self.objective.n_columns, out)

    cdef double point_terms(self, Py_ssize_t k) noexcept nogil:
        """The sizes of the terms in a recorded point's fit, added up."""
        cdef double terms = 0
        cdef Py_ssize_t i
        for i in range(self.n_watched):
            terms += fabs(self.point(k)[i]) * self.objective.norms[self.watched[i]]
        return terms

    cdef double point_noise(self, Py_ssize_t k) noexcept nogil:
        """`noise` at a recorded point, before the check."""
        return self.noise_at(k, self.point_terms(k))

    # Estimates.

    cdef bint can_estimate(self) except -1 nogil:
        """One fit gets a coarse copy only once it has failed a check."""
        if not self.may_estimate or self.objective.columns.in_place or self.n_watched > MOST_WATCHED * self.n_eligible:
            return False
        self.objective.columns.prepare_estimates(self.max_points > 1 or self.n_checks > 0)
        return self.objective.columns.loads_cheaply or self.objective.columns.blurs != NULL

    cdef bint estimate_from_anchors(self) except -1 nogil:
        """Multiplies X by only every fourth of the held points, if that will do.

        Between two anchors, a residual is a blend of theirs plus a small deviation e, so a column's excess is
        at most the anchors' plus |e|.
        """
        cdef Py_ssize_t m = self.n_points, n_anchors = max(3, m // 4), a, k
        cdef double[MAX_POINTS] levels, allowed, sizes
        cdef Margin[MAX_POINTS] margins
        cdef double share, distance
        if not self.objective.columns.loads_cheaply or m < FEWEST_FOR_ANCHORS or self.thinning_pause:
            self.thinning_pause = max(0, self.thinning_pause - 1)
            return False
        for a in range(n_anchors):
            self.anchors[a] = a * (m - 1) // (n_anchors - 1)
            levels[a], allowed[a] = self.levels[self.anchors[a]], 0
        for k in range(m):
            share = self.blend_share(k, &a)
            if k != self.anchors[a] and k != self.anchors[a + 1]:
                distance = self.objective.columns.distance_to_blend(k, self.anchors[a], self.anchors[a + 1], share)
                allowed[a], allowed[a + 1] = min(allowed[a], -distance), min(allowed[a + 1], -distance)
        self.objective.columns.estimate_gradients(self.anchors, n_anchors, self.gradients, self.gradient_stride,
                                                  margins)
        for a in range(n_anchors):
            allowed[a], sizes[a] = allowed[a] - margins[a].flat, margins[a].size
        self.list_suspects(trials_of(ONES, levels, allowed, sizes, n_anchors))
        share = MOST_SUSPECTS / 2 if self.objective.columns.blurs == NULL else SUSPECTS_OF_ANCHORS
        if self.n_caught > share * self.n_eligible:
            self.thinning_pause = 1
            return False
        for a in range(n_anchors - 1, 0, -1):
            memcpy(self.point_gradient(self.anchors[a]), self.point_gradient(a),
                   self.objective.n_columns * sizeof(double))
        self.n_anchors = n_anchors
        self.exact_gradients(m, self.gradients)
        self.confirm_suspects()
        return True

    cdef bint estimate_each(self) except -1 nogil:
        """From the coarse copy, if that will do. A point that its estimates clearly contradict needs no proof."""
        cdef Py_ssize_t m = self.n_points, plausible, k
        cdef double[MAX_POINTS] allowed, sizes
        cdef Margin[MAX_POINTS] margins
        if self.objective.columns.blurs == NULL:
            return False
        self.objective.columns.estimate_gradients(NULL, m, self.gradients, self.gradient_stride, margins)
        for k in range(m):
            allowed[k], sizes[k] = self.noises[k] + margins[k].flat, -CLEAR * margins[k].size
        self.list_suspects(trials_of(ONES, self.levels, allowed, sizes, m))
        self.confirm_suspects()
        plausible = self.n_valid
        if plausible == 0:
            return True
        for k in range(m):
            allowed[k], sizes[k] = self.noises[k] - margins[k].flat, margins[k].size
        self.list_suspects(trials_of(ONES, self.levels, allowed, sizes, plausible))
        if self.n_caught > MOST_SUSPECTS * self.n_eligible:
            return False
        self.exact_gradients(m, self.gradients)
        if plausible < m:
            self.find_caught()
        else:
            self.confirm_suspects()
        self.n_valid = min(self.n_valid, plausible)
        return True

    cdef double blend_share(self, Py_ssize_t k, Py_ssize_t* anchor) noexcept nogil:
        """Finds the anchor before point k. Returns the share of the one after in the blend that has k's level."""
        cdef Py_ssize_t a = 0
        while self.anchors[a + 1] < k:
            a += 1
        cdef double high = self.levels[self.anchors[a]], low = self.levels[self.anchors[a + 1]]
        anchor[0] = a
        return (high - self.levels[k]) / (high - low) if high > low else k == self.anchors[a + 1]

    cdef void fill_in(self, Py_ssize_t k) noexcept nogil:
        """Gives a point between anchors approximate gradients for the other columns, good enough to rank by."""
        cdef Py_ssize_t p = self.objective.n_columns, a, i
        if self.n_anchors == self.n_points:
            return
        cdef double share = self.blend_share(k, &a)
        if k == self.anchors[a] or k == self.anchors[a + 1]:
            return
        cdef double* blended = <double*>memset(self.worst, 0, p * sizeof(double))
        simd.axpy(1 - share, self.point_gradient(self.anchors[a]), blended, p)
        simd.axpy(share, self.point_gradient(self.anchors[a + 1]), blended, p)
        for i in range(self.n_watched + self.n_caught):
            blended[self.watched[i]] = self.point_gradient(k)[self.watched[i]]
        memcpy(self.point_gradient(k), blended, p * sizeof(double))

    cdef int exact_gradients(self, Py_ssize_t n_points, double* out) except -1 nogil:
        """Writes the held points' gradients, by column, for the watched columns and the suspects."""
        cdef Py_ssize_t count = self.n_watched + self.n_caught, i, k
        cdef double* by_position = self.arena.doubles(n_points * count)
        self.objective.columns.slot_gradients(self.watched_slots, self.n_watched, by_position, count)
        if self.n_caught:
            self.objective.columns.column_gradients(self.watched + self.n_watched, self.n_caught,
                                                    by_position + self.n_watched, count)
        for k in range(n_points):
            for i in range(count):
                out[k * self.gradient_stride + self.watched[i]] = by_position[k * count + i]
        self.arena.release(by_position)
        return 0

    cdef void resume_from(self, Py_ssize_t point) noexcept nogil:
        """Makes a point of the checked batch the current one."""
        cdef Py_ssize_t i
        self.gradient, self.resumed, self.n_support = self.point_gradient(point), point, 0
        self.fit = self.fits[point]
        for i in range(self.n_watched):
            self.coef[self.watched[i]] = self.point(point)[i]
            self.n_support += self.point(point)[i] != 0
