"""A batch of points that use only some watched columns, and its check against all the others.

One product with X gives every column's gradient at all the points, which shows the first point where an
unwatched column should have entered.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_POINTS, Points
from ..model.objective cimport Objective
from ..runtime.kernels cimport simd
from ..runtime.memory cimport Arena, padded, row_stride
from ..model.penalty cimport Penalty
from .working_set cimport WorkingSet

cdef double CANCELLATION = 1e3  # terms this many times y cost a Gram matrix six digits
cdef Py_ssize_t SUSPECT_SHARE = 16  # gathering more than 1/16 of the columns costs more than the full product


cdef class Batch:
    def __cinit__(self, Objective objective, Penalty penalty, Py_ssize_t max_points):
        cdef Py_ssize_t p = objective.n_columns, size = padded(p), j
        cdef double inverse, curvature
        self.objective, self.arena = objective, Arena()
        self.working = WorkingSet(objective, self.arena)
        self.up, self.down, self.width = self.arena.zeros(size), self.arena.zeros(size), self.arena.zeros(size)
        self.coef, self.worst = self.arena.zeros(size), self.arena.zeros(size)
        self.watched, self.watched_slots = self.arena.indices(p), self.arena.indices(p)
        self.packed_slots = self.arena.indices(p)
        self.is_watched = self.arena.flags(p)
        # The residuals and gradients of a batch stay small beside X.
        self.max_points = min(max_points, max(8 if objective.is_quadratic else 16, min(objective.n_rows, p) // 2))
        self.max_points = min(self.max_points, objective.max_points)
        self.gradient_stride = row_stride(p)
        self.gradients = self.arena.doubles((self.max_points + 1) * self.gradient_stride)
        for j in range(self.max_points + 1):
            memset(self.point_gradient(j) + p, 0, (size - p) * sizeof(double))
        self.gradient, self.fit = objective.null_gradient, objective.null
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
        cdef bint approximate = self.interpolated and self.resumed < self.n_points - 1
        self.n_watched, self.n_points, self.n_caught, self.point_stride = count, 0, 0, row_stride(count)
        self.is_evaluated = False
        if self.point_stride > self.points_capacity:
            self.points_capacity = 2 * self.point_stride
            self.points = self.arena.replace(self.points, self.max_points * self.points_capacity)
            self.packed = self.arena.replace(self.packed, self.max_points * self.points_capacity)
        self.working.load(self.watched, count, self.is_watched, with_gram)
        for i in range(count):
            self.watched_slots[i] = self.working.slot_of[self.watched[i]]
        if approximate and self.objective.is_quadratic:  # the gradients of newly watched columns
            self.record(0)
            self.objective.hold(Points(self.watched_slots, count, self.points, 0, 1), self.fits)
            self.held_gradients(1, count, <double*>self.gradient)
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
        for k in range(m):
            terms[k] = 0
        for i in range(self.n_watched):
            used = False
            for k in range(m):
                self.packed[k * stride + count] = value = self.points[k * stride + i]
                terms[k] += fabs(value) * self.objective.norms[self.watched[i]]
                used |= value != 0
            self.packed_slots[count] = self.watched_slots[i]
            count += used
        self.cancels = False
        for k in range(m):
            self.noises[k] = self.noise_at(k, terms[k])
            self.cancels |= not terms[k] <= CANCELLATION * self.objective.scale
        if self.cancels:
            self.objective.need_rows()
        cdef Points points = Points(self.packed_slots, count, self.packed, stride, m)
        self.interpolated = not self.is_evaluated and self.evaluate_from_anchors(points)
        if not (self.interpolated or self.is_evaluated):
            self.objective.evaluate(points, self.fits, self.gradients, self.gradient_stride)
        self.find_caught()
        return self.n_valid

    cdef void find_caught(self) noexcept nogil:
        """Lists them after the watched columns, and sets `n_valid`."""
        cdef Py_ssize_t m = self.n_points, count = self.n_watched, i, j, k
        if not self.interpolated:
            self.list_suspects(m, self.levels, self.noises)
        self.n_valid = m
        for i in range(self.n_watched, self.n_watched + self.n_caught):
            j = self.watched[i]
            for k in range(m):
                if self.excess(j, self.point_gradient(k)[j], self.levels[k]) > self.noises[k]:
                    self.n_valid, self.watched[count] = min(self.n_valid, k), j
                    count += 1
                    break
        self.n_caught = count - self.n_watched

    cdef void worst_excess(self, const double* gradients, Py_ssize_t count, const double* scales, const double* levels,
                           const double* margins, double* out) noexcept nogil:
        """Each column's largest excess, less the margin, over that many scaled gradients."""
        simd.worst_excess(gradients, self.gradient_stride, count, scales, levels, margins, self.up, self.down,
                          self.width, self.objective.n_columns, out)

    cdef double point_noise(self, Py_ssize_t k) noexcept nogil:
        """`noise` at a recorded point, before the check."""
        cdef double terms = 0
        cdef Py_ssize_t i
        for i in range(self.n_watched):
            terms += fabs(self.point(k)[i]) * self.objective.norms[self.watched[i]]
        return self.noise_at(k, terms)

    cdef void list_suspects(self, Py_ssize_t count, const double* levels, const double* margins) noexcept nogil:
        """Lists, after the watched columns, the others whose excess in the first gradients passes the margin."""
        cdef double[MAX_POINTS] ones
        cdef Py_ssize_t j
        self.n_caught = 0
        if self.n_watched == self.n_eligible:
            return
        for j in range(count):
            ones[j] = 1
        self.worst_excess(self.gradients, count, ones, levels, margins, self.worst)
        for j in range(self.objective.n_columns):
            if self.worst[j] > 0 and not self.is_watched[j] and self.up[j] + self.down[j] > 0:
                self.watched[self.n_watched + self.n_caught] = j
                self.n_caught += 1

    cdef bint evaluate_from_anchors(self, Points points) except -1 nogil:
        """Multiplies X by only every fourth point, if that will do.

        Between two anchors, a residual is a blend of theirs plus a small deviation e, so a column's excess is
        at most the anchors' plus |e|. Only the watched columns, and those that this bound does not clear, get
        exact gradients there.
        """
        cdef Py_ssize_t m = points.n_points, n_anchors = max(3, m // 4), loaded = self.working.count, a, i, k
        cdef double[MAX_POINTS] levels, margins
        cdef double share, distance
        cdef bint is_wide = self.objective.columns.loads_cheaply and not self.objective.columns.in_place
        if not is_wide or m < 7 or 8 * self.n_watched > self.n_eligible or self.thinning_pause:
            self.thinning_pause = max(0, self.thinning_pause - 1)
            return False
        for a in range(n_anchors):
            self.anchors[a] = a * (m - 1) // (n_anchors - 1)
            levels[a], margins[a] = self.levels[self.anchors[a]], 0
        self.objective.hold(points, self.fits)
        for k in range(m):
            share = self.blend_share(k, &a)
            if k != self.anchors[a] and k != self.anchors[a + 1]:
                distance = self.objective.columns.distance_to_blend(k, self.anchors[a], self.anchors[a + 1], share)
                margins[a], margins[a + 1] = min(margins[a], -distance), min(margins[a + 1], -distance)
        self.objective.columns.some_gradients(self.anchors, n_anchors, self.gradients, self.gradient_stride)
        self.list_suspects(n_anchors, levels, margins)
        if self.n_caught > min(self.n_eligible // SUSPECT_SHARE, self.objective.n_columns - loaded):
            self.thinning_pause = 1
            return False
        for a in range(n_anchors - 1, 0, -1):
            memcpy(self.point_gradient(self.anchors[a]), self.point_gradient(a),
                   self.objective.n_columns * sizeof(double))
        # The suspects borrow the slots after the working set's.
        for i in range(self.n_caught):
            self.working.column_of[loaded + i] = self.watched[self.n_watched + i]
            self.watched_slots[self.n_watched + i] = loaded + i
        self.objective.columns.load(self.working.column_of, loaded, loaded + self.n_caught)
        self.held_gradients(m, self.n_watched + self.n_caught, self.gradients)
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
        cdef double* blended = <double*>memset(self.worst, 0, p * sizeof(double))
        cdef double share = self.blend_share(k, &a)
        simd.axpy(1 - share, self.point_gradient(self.anchors[a]), blended, p)
        simd.axpy(share, self.point_gradient(self.anchors[a + 1]), blended, p)
        for i in range(self.n_watched + self.n_caught):
            blended[self.watched[i]] = self.point_gradient(k)[self.watched[i]]
        memcpy(self.point_gradient(k), blended, p * sizeof(double))

    cdef int held_gradients(self, Py_ssize_t n_points, Py_ssize_t count, double* out) except -1 nogil:
        """Writes the held points' gradients, by column, for the first `count` columns of the watch list."""
        cdef double* by_position = self.arena.doubles(n_points * count)
        cdef Py_ssize_t i, k
        self.objective.columns.slot_gradients(self.watched_slots, count, by_position, count)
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
