"""Lets a solver ignore most columns, and proves afterwards that it was right to.

The solver works on the watched columns: the support and those most likely to join it. It records a batch of
points. One product with X then gives every column's gradient at all of them, which shows the first point
where an unwatched column should have entered, and which columns to watch next.
"""

cimport cython
from libc.math cimport INFINITY, fabs, log, nextafter, sqrt
from libc.string cimport memcpy, memset

from .design cimport Design, Points, RowDesign
from .kernels cimport simd
from .memory cimport Arena, padded, row_stride
from .penalty cimport Penalty
from .working_set cimport WorkingSet

import os
cdef double FEWEST_SPARES = float(os.environ.get("K0", 48))
cdef double SPARES_PER_MEMBER = float(os.environ.get("KM", 0.5))
cdef double SPARES_PER_PASS = float(os.environ.get("KA", 15))
cdef double CANDIDATES_PER_EXPECTED = float(os.environ.get("KE", 1.5))
cdef double GROWTH = float(os.environ.get("KG", 1))
cdef double TREND = float(os.environ.get("TR", 0.5))
cdef Py_ssize_t SUSPECT_SHARE = int(os.environ.get("SS", 16))
cdef double HORIZON = 0.1
cdef double CANCELLATION = 1e3  # terms this many times y cost a Gram matrix six digits


@cython.final
cdef class Screen:
    def __cinit__(self, Design design, Penalty penalty, Py_ssize_t max_points):
        cdef Py_ssize_t p = design.n_columns, size = padded(p), j
        cdef double inverse
        self.design, self.arena = design, Arena()
        self.working = WorkingSet(design, self.arena)
        self.up = self.arena.zeros(7 * size)
        self.down, self.width = self.up + size, self.up + 2 * size
        self.coef, self.priority = self.up + 3 * size, self.up + 4 * size
        self.watched = self.arena.indices(3 * p)
        self.watched_slots, self.packed_slots = self.watched + p, self.watched + 2 * p
        self.is_watched = <char*>memset(self.arena.take(p), 0, p)
        # The residuals and gradients of a batch stay small beside X.
        self.max_points = min(max_points, max(8, min(design.n_rows, p) // 2))
        self.batch_size = self.max_points
        self.gradient_stride = row_stride(p)
        self.gradients = self.arena.doubles((self.max_points + 1) * self.gradient_stride)
        for j in range(self.max_points + 1):
            memset(self.point_gradient(j) + p, 0, (size - p) * sizeof(double))
        self.gradient, self.caution = design.correlations, 1
        with nogil:
            for j in range(p):
                if design.norms2[j] > 0 and penalty.factor(j) < INFINITY and penalty.lower(j) < penalty.upper(j):
                    inverse = 1 / design.norms[j]
                    self.up[j], self.down[j] = inverse * (penalty.upper(j) > 0), inverse * (penalty.lower(j) < 0)
                    self.width[j] = inverse * penalty.width(j, design.norms2[j])
                    self.n_eligible += 1
                    self.n_unpenalized += self.width[j] == 0

    cdef int watch(self, double next_level, bint with_gram) except -1 nogil:
        """Starts a batch that will end at about `next_level`."""
        cdef Py_ssize_t p = self.design.n_columns, count = 0, last = self.n_points - 1, tied, j, i
        cdef double cut = -INFINITY, expected, wanted = FEWEST_SPARES + SPARES_PER_MEMBER * self.n_support
        cdef bint sure, chosen
        if self.design.whole_gram == NULL and with_gram:
            # A spare column costs a row of the Gram matrix, and a miss costs a pass over all columns.
            wanted = min(wanted, FEWEST_SPARES / 2 + SPARES_PER_PASS * p / (FEWEST_SPARES + self.n_support))
        if 1.25 * wanted + max(self.n_support, self.n_unpenalized) < self.n_eligible:
            self.rank(next_level)
            expected = CANDIDATES_PER_EXPECTED * simd.count_above(self.priority, p, 0)
            wanted = self.caution * (wanted + min(expected, FEWEST_SPARES + GROWTH * self.n_support))
            if wanted < simd.count_above(self.priority, p, -INFINITY):
                cut = self.cut(<Py_ssize_t>wanted)
        tied = <Py_ssize_t>(2 * wanted) if cut > -INFINITY else p  # copies of one column could be legion
        for j in range(p):
            sure = self.coef[j] != 0 or self.width[j] == 0
            chosen = sure or (self.priority[j] >= cut and (tied > 0 or self.priority[j] > cut))
            self.is_watched[j] = chosen = chosen and self.up[j] + self.down[j] > 0
            if chosen:
                self.watched[count] = j
                count += 1
                tied -= not sure
        self.n_watched, self.n_points, self.n_caught, self.point_stride = count, 0, 0, row_stride(count)
        if self.point_stride > self.points_capacity:
            self.points_capacity = 2 * self.point_stride
            self.points = <double*>self.arena.resize(
                self.points, 0, 3 * self.max_points * self.points_capacity * sizeof(double)
            )
            self.packed = self.points + self.max_points * self.points_capacity
        self.working.load(self.watched, count, self.is_watched, with_gram)
        for i in range(count):
            self.watched_slots[i] = self.working.slot_of[self.watched[i]]
        if self.interpolated and self.resumed < last:  # newly watched columns have only approximate gradients
            self.record(0)
            self.exact_gradients(Points(self.watched_slots, count, self.points, 0, 1), count, <double*>self.gradient, &expected)
            self.n_points = 0
        return 0

    cdef void rank(self, double next_level) noexcept nogil:
        """Sets `priority`: positive for the columns expected in the next batch, and higher the sooner."""
        cdef Py_ssize_t p = self.design.n_columns, j
        cdef double* now = self.priority + padded(p)
        cdef double* failure = now + padded(p)
        cdef double unit = self.design.y_norm, ahead
        for j in range(self.n_points if self.interpolated else 0):
            if j >= self.resumed or j == (self.n_points - 1) // 2 or self.n_valid < self.n_points:
                self.fill_in(j)
        self.excesses(self.gradient, self.levels[self.resumed] if self.n_points else next_level, now)
        if self.resumed < self.n_valid < self.n_points:
            self.excesses(self.point_gradient(self.n_valid), self.levels[self.n_valid], failure)
        else:
            failure = now
        if self.n_points:
            self.forecast(next_level)
        for j in range(p):
            ahead = self.priority[j] if self.n_points else now[j]
            if self.coef[j] != 0 or self.width[j] == 0:
                self.priority[j] = -INFINITY
            elif now[j] > 0:
                self.priority[j] = 2 * unit + now[j]
            elif failure[j] > 0:  # by how early on the way there its excess crosses zero
                self.priority[j] = unit + unit * failure[j] / (failure[j] - now[j])
            else:
                self.priority[j] = unit * ahead / (ahead - now[j]) if ahead > 0 else ahead

    cdef void excesses(self, const double* gradient, double level, double* out) noexcept nogil:
        cdef double one = 1, zero = 0
        simd.worst_excess(gradient, 0, 1, &one, &level, &zero, self.up, self.down, self.width,
                          self.design.n_columns, out)

    cdef void forecast(self, double next_level) noexcept nogil:
        """Sets `priority` to the excess that each column is expected to reach in the next batch."""
        cdef Py_ssize_t p = self.design.n_columns, last = self.n_points - 1, first, start, k
        cdef double[MAX_POINTS + 1] scales, levels, margins
        cdef double reach = 0
        cdef double* expected
        # Past a failure the points drift from the true path, and at level 0 every gradient is alike.
        while last > self.resumed and self.levels[last] <= HORIZON * self.levels[min(self.n_valid, last - 1)]:
            last -= 1
        first, start = last // 2, min(self.n_valid, last + 1)
        for k in range(last + 2):  # points are compared by gradient / level
            levels[k], margins[k] = self.levels[last], 0
            scales[k] = levels[k] / self.levels[k] if k < last and self.levels[k] > 0 else 1
        # That ratio changes slowly: extend its trend against log(level).
        if self.levels[first] > self.levels[last] > next_level:
            reach = TREND * min(4, log(self.levels[last] / next_level) / log(self.levels[first] / self.levels[last]))
        elif next_level < self.levels[last]:
            levels[last + 1] = next_level
        expected = <double*>memset(self.point_gradient(last + 1), 0, p * sizeof(double))
        simd.axpy(1 + reach, self.point_gradient(last), expected, p)
        simd.axpy(-reach * scales[first], self.point_gradient(first), expected, p)
        simd.worst_excess(self.point_gradient(start), self.gradient_stride, last + 2 - start, scales + start,
                          levels + start, margins, self.up, self.down, self.width, p, self.priority)

    cdef double cut(self, Py_ssize_t count) noexcept nogil:
        """A priority that about `count` columns reach, by bisection."""
        cdef Py_ssize_t p = self.design.n_columns, j, above, _step
        cdef double low = INFINITY, high = -INFINITY, middle
        for j in range(p):
            high = max(high, self.priority[j])
            low = min(low, self.priority[j] if self.priority[j] > -INFINITY else low)
        low -= self.design.y_norm  # so that more than `count` lie above it
        for _step in range(200):
            middle = 0.5 * (low + high)
            if not low < middle < high:
                break
            above = simd.count_above(self.priority, p, middle)
            if above < count:
                high = middle
            elif above > count + count // 16:
                low = middle
            else:
                return middle
        return nextafter(low, INFINITY)

    cdef void record(self, double level) noexcept nogil:
        """Adds the current coefficients to the batch."""
        cdef double* point = self.point(self.n_points)
        cdef Py_ssize_t i
        for i in range(self.n_watched):
            point[i] = self.coef[self.watched[i]]
        self.levels[self.n_points] = level
        self.n_points += 1

    cdef Py_ssize_t check(self) except -1 nogil:
        """Evaluates the batch. Returns how many of its first points no unwatched column contradicts."""
        cdef Py_ssize_t m = self.n_points, stride = self.point_stride, count = 0, i, j, k
        cdef double[MAX_POINTS] terms
        cdef double value
        cdef bint used
        memset(terms, 0, sizeof(terms))
        for i in range(self.n_watched):
            used = False
            for k in range(m):
                self.packed[k * stride + count] = value = self.points[k * stride + i]
                terms[k] += fabs(value) * self.design.norms[self.watched[i]]
                used |= value != 0
            self.packed_slots[count] = self.watched_slots[i]
            count += used
        self.cancels = False
        for k in range(m):
            self.noises[k] = self.noise(terms[k])
            self.cancels |= not terms[k] <= CANCELLATION * self.design.y_norm
        if self.cancels:
            self.design.need_rows()
        cdef Points points = Points(self.packed_slots, count, self.packed, stride, m)
        self.interpolated = self.evaluate_from_anchors(points)
        if not self.interpolated:
            self.design.evaluate(points, self.gradients, self.gradient_stride, self.losses)
            self.list_suspects(m, self.levels, self.noises)
        self.n_valid, count = m, self.n_watched
        for i in range(self.n_watched, self.n_watched + self.n_caught):
            j = self.watched[i]
            for k in range(m):
                if self.excess(j, self.point_gradient(k)[j], self.levels[k]) > self.noises[k]:
                    self.n_valid, self.watched[count] = min(self.n_valid, k), j
                    count += 1
                    break
        self.n_caught = count - self.n_watched
        # Caution grows without limit only while no point passes, which guarantees progress.
        if self.n_valid > 1 or self.n_valid == m:
            self.caution = min(1.5, max(1, self.caution * (0.9 if self.n_valid == m else 1.1)))
        else:
            self.caution *= 1.1
        self.batch_size = min(self.max_points, max(4, 2 * self.n_valid))
        return self.n_valid

    cdef void list_suspects(self, Py_ssize_t count, const double* levels, const double* margins) noexcept nogil:
        """Lists, after the watched columns, the others whose excess in the first gradients passes the margin."""
        cdef double[MAX_POINTS] ones
        cdef Py_ssize_t j
        self.n_caught = 0
        if self.n_watched == self.n_eligible:
            return
        for j in range(count):
            ones[j] = 1
        simd.worst_excess(self.gradients, self.gradient_stride, count, ones, levels, margins, self.up, self.down,
                          self.width, self.design.n_columns, self.priority)
        for j in range(self.design.n_columns):
            if self.priority[j] > 0 and not self.is_watched[j] and self.up[j] + self.down[j] > 0:
                self.watched[self.n_watched + self.n_caught] = j
                self.n_caught += 1

    cdef bint evaluate_from_anchors(self, Points points) except -1 nogil:
        """Multiplies X by only every fourth point, if that will do.

        Between two anchors, a residual is a blend of theirs plus a small deviation e, so a column's excess is
        at most the anchors' plus |e|. Only the watched columns, and those that this bound does not clear, get
        exact gradients there.
        """
        cdef Py_ssize_t m = points.n_points, n_anchors = max(3, m // 4), loaded = self.working.count, a, i, k
        cdef double[MAX_POINTS] levels, margins, squares
        cdef double* rows = self.packed + self.max_points * self.point_stride
        cdef Points others = points
        if not self.design.loads_cheaply or m < 7 or 8 * self.n_watched > self.n_eligible or self.thinning_pause:
            self.thinning_pause = max(0, self.thinning_pause - 1)
            return False
        for a in range(n_anchors):
            self.anchors[a] = a * (m - 1) // (n_anchors - 1)
            levels[a], margins[a] = self.levels[self.anchors[a]], 0
        others.values = <double*>memcpy(rows, points.values, m * points.stride * sizeof(double))
        for k in range(m):
            self.blend(k, points.values, points.stride, points.count, -1, rows + k * points.stride)
        (<RowDesign>self.design).set_residuals(others, False, squares)
        for a in range(n_anchors - 1):
            for k in range(self.anchors[a], self.anchors[a + 1] + 1):
                margins[a] = min(margins[a], -sqrt(squares[k]))
                margins[a + 1] = min(margins[a + 1], -sqrt(squares[k]))
        for a in range(n_anchors):
            memcpy(rows + a * points.stride, points.values + self.anchors[a] * points.stride, points.count * sizeof(double))
        others.n_points = n_anchors
        self.design.evaluate(others, self.gradients, self.gradient_stride, squares)
        self.list_suspects(n_anchors, levels, margins)
        if self.n_caught > min(self.n_eligible // SUSPECT_SHARE, self.design.n_columns - loaded):
            self.thinning_pause = 1
            return False
        for a in range(n_anchors - 1, 0, -1):
            memcpy(self.point_gradient(self.anchors[a]), self.point_gradient(a), self.design.n_columns * sizeof(double))
        # The suspects borrow the slots after the working set's.
        for i in range(self.n_caught):
            self.working.column_of[loaded + i] = self.watched[self.n_watched + i]
            self.watched_slots[self.n_watched + i] = loaded + i
        self.design.load(self.working.column_of, loaded, loaded + self.n_caught)
        self.exact_gradients(points, self.n_watched + self.n_caught, self.gradients, self.losses)
        return True

    cdef void blend(self, Py_ssize_t k, const double* rows, Py_ssize_t stride, Py_ssize_t length, double sign,
                    double* out) noexcept nogil:
        """out += sign * the blend of the anchors' rows that has point k's level."""
        cdef Py_ssize_t a = 0
        while self.anchors[a + 1] < k:
            a += 1
        cdef double high = self.levels[self.anchors[a]], low = self.levels[self.anchors[a + 1]]
        cdef double share = (high - self.levels[k]) / (high - low) if high > low else k == self.anchors[a + 1]
        simd.axpy(sign * (1 - share), rows + self.anchors[a] * stride, out, length)
        simd.axpy(sign * share, rows + self.anchors[a + 1] * stride, out, length)

    cdef void fill_in(self, Py_ssize_t k) noexcept nogil:
        """Gives a point between anchors approximate gradients for the other columns, good enough to rank by."""
        cdef Py_ssize_t p = self.design.n_columns, i
        cdef double* blended = <double*>memset(self.priority, 0, p * sizeof(double))
        self.blend(k, self.gradients, self.gradient_stride, p, 1, blended)
        for i in range(self.n_watched + self.n_caught):
            blended[self.watched[i]] = self.point_gradient(k)[self.watched[i]]
        memcpy(self.point_gradient(k), blended, p * sizeof(double))

    cdef int exact_gradients(self, Points points, Py_ssize_t count, double* out, double* losses) except -1 nogil:
        """Writes the points' gradients, by column, for the first `count` columns of the watch list."""
        cdef double* by_position = self.arena.doubles(points.n_points * count)
        cdef Py_ssize_t i, k
        (<RowDesign>self.design).set_residuals(points, True, losses)
        (<RowDesign>self.design).slot_gradients(self.watched_slots, count, by_position, count)
        for k in range(points.n_points):
            for i in range(count):
                out[k * self.gradient_stride + self.watched[i]] = by_position[k * count + i]
        self.arena.release(by_position)
        return 0

    cdef void resume_from(self, Py_ssize_t point) noexcept nogil:
        """Makes a point of the checked batch the current one."""
        cdef Py_ssize_t i
        self.gradient, self.resumed, self.n_support = self.point_gradient(point), point, 0
        for i in range(self.n_watched):
            self.coef[self.watched[i]] = self.point(point)[i]
            self.n_support += self.point(point)[i] != 0
