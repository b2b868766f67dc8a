"""Chooses the columns that a solver watches in its next batch: the support, and those most likely to join it.

A wrong choice costs time but never the answer, as the batch's check catches it. The constants below were
chosen on the benchmark's wide cases; halving or doubling one changes the time by about a tenth.
"""

from libc.math cimport INFINITY, log, nextafter
from libc.string cimport memset

from ..data.columns cimport MAX_POINTS
from .batch cimport Batch, trials_of
from ..model.objective cimport Objective
from ..runtime.kernels cimport simd
from ..runtime.memory cimport padded
from ..model.penalty cimport Penalty

cdef Appetite FOR_SQUARED_ERROR = Appetite(1.5, 48, 0.5, 48, 0.2)
cdef Appetite FOR_OTHER_LOSSES = Appetite(1.2, 80, 0.35, 16, 0.1)  # which multiply each of them in every round
cdef double SPARES_PER_PASS = 15
cdef double HALF_BATCHES = 10, QUARTER_BATCHES = 100  # the support squared, over the columns
cdef double STILL_TO_COME = 0.02  # columns that the last check caught, for each nonzero
cdef double TREND = 0.5  # the share of a trend that continues; the path bends as columns enter
cdef Py_ssize_t FEWEST_TO_JUDGE = 200  # nonzeros that show whether watched columns tend to enter
cdef double HORIZON = 0.1  # points this far below a failure, in level, say nothing of the true path


cdef class Screen(Batch):
    def __cinit__(self, Objective objective, Penalty penalty, Py_ssize_t max_points):
        self.priority = self.arena.doubles(padded(objective.n_columns))
        self.excess_now = self.arena.doubles(padded(objective.n_columns))
        self.excess_at_failure = self.arena.doubles(padded(objective.n_columns))
        self.caution, self.batch_size = 1, self.max_points
        self.appetite = FOR_SQUARED_ERROR if objective.is_quadratic else FOR_OTHER_LOSSES

    cdef int watch(self, double next_level, bint with_gram) except -1 nogil:
        """Starts a batch that will end at about `next_level`."""
        cdef Py_ssize_t p = self.objective.n_columns
        cdef Appetite appetite = self.appetite
        cdef double cut = -INFINITY, expected, wanted = appetite.spares + appetite.spares_per_member * self.n_support
        if self.objective.whole_gram == NULL and with_gram:
            # A spare column costs a row of the Gram matrix, and a miss costs a pass over all columns.
            wanted = min(wanted, appetite.spares / 2 + SPARES_PER_PASS * p / (appetite.spares + self.n_support))
        if 1.25 * wanted + max(self.n_support, self.n_unpenalized) < self.n_eligible:
            self.rank(next_level)
            expected = appetite.per_expected * simd.count_above(self.priority, p, 0)
            wanted = self.caution * (wanted + min(expected, appetite.most + appetite.most_per_member * self.n_support))
            wanted = max(wanted, self.fewest_spares)
            if wanted < simd.count_above(self.priority, p, -INFINITY):
                cut = self.cut(<Py_ssize_t>wanted)
        return self.begin(self.choose(cut, wanted), with_gram)

    cdef Py_ssize_t choose(self, double cut, double wanted) noexcept nogil:
        """Lists the columns that must be watched, and about `wanted` more, whose priority reaches the cut."""
        cdef Py_ssize_t count = 0, tied = <Py_ssize_t>(2 * wanted), j  # copies of one column could be legion
        cdef bint sure, chosen
        for j in range(self.objective.n_columns):
            sure = self.coef[j] != 0 or self.width[j] == 0
            chosen = sure or cut == -INFINITY or (self.priority[j] >= cut and (tied > 0 or self.priority[j] > cut))
            self.is_watched[j] = chosen = chosen and self.up[j] + self.down[j] > 0
            if chosen:
                self.watched[count] = j
                count += 1
                tied -= not sure
        return count

    cdef Py_ssize_t check(self) except -1 nogil:
        cdef Py_ssize_t m = self.n_points
        Batch.check(self)
        # Caution grows without limit only while no point passes, which guarantees progress.
        self.misses = 0 if self.n_valid == m else self.misses + 1 if self.n_valid <= 1 else 0
        if self.n_valid == m:
            self.caution = max(1, 0.9 * self.caution)
        elif self.misses or self.caution < 1.4:
            self.caution = min(2 * self.caution if self.misses > 4 else 1.1 * self.caution, self.objective.n_columns)
        self.batch_size = min(self.max_points, max(4, 2 * self.n_valid))
        return self.n_valid

    cdef Py_ssize_t batch_size_with_gram(self) noexcept nogil:
        """A longer batch watches more columns in vain, and each costs a row of the Gram matrix. That outweighs a check
        where the support is large."""
        cdef double rows_per_check = <double>self.n_support * self.n_support / self.objective.n_columns
        if self.objective.whole_gram != NULL or rows_per_check < HALF_BATCHES:
            return self.batch_size
        return min(self.batch_size, self.max_points // (2 if rows_per_check < QUARTER_BATCHES else 4) or 1)

    cdef bint has_many_to_come(self) noexcept nogil:
        """Then it would be a waste to finish a fit without them."""
        return self.n_caught > STILL_TO_COME * self.n_support

    cdef double expected_entries(self) noexcept nogil:
        """The columns that the last check caught, if they are likely to enter: where columns are correlated, most
        of those never do."""
        cdef Py_ssize_t size = self.n_support
        if size < FEWEST_TO_JUDGE or size < 0.8 * self.n_watched or 3 * (size + self.n_caught) > self.objective.n_rows:
            return 0
        return self.n_caught

    cdef void rank(self, double next_level) noexcept nogil:
        """Sets `priority`: positive for the columns expected in the next batch, and higher the sooner."""
        cdef Py_ssize_t p = self.objective.n_columns, j
        cdef double* now = self.excess_now
        cdef double* failure = self.excess_at_failure
        cdef double unit = self.objective.scale * self.objective.unit, ahead
        if self.is_estimated:
            for j in range(self.n_points):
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
        self.worst_excess(gradient, trials_of(&one, &level, &zero, NULL, 1), out)

    cdef void forecast(self, double next_level) noexcept nogil:
        """Sets `priority` to the excess that each column is expected to reach in the next batch."""
        cdef Py_ssize_t p = self.objective.n_columns, last = self.n_points - 1, first, start, k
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
        self.worst_excess(self.point_gradient(start),
                          trials_of(scales + start, levels + start, margins, NULL, last + 2 - start), self.priority)

    cdef double cut(self, Py_ssize_t count) noexcept nogil:
        """A priority that about `count` columns reach, by bisection."""
        cdef Py_ssize_t p = self.objective.n_columns, j, above, _step
        cdef double low = INFINITY, high = -INFINITY, middle
        for j in range(p):
            high = max(high, self.priority[j])
            low = min(low, self.priority[j] if self.priority[j] > -INFINITY else low)
        low -= self.objective.scale * self.objective.unit  # so that more than `count` lie above it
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
