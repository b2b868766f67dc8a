"""The screen for a penalty with groups, which enter whole.

A group is rightly zero while the Euclidean norm of its gradients, each less its own L1 threshold, is within the level
times the group's weight. All of its columns get that excess as their own, so they are ranked as any others are.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from ..data.columns cimport MAX_POINTS
from ..model.objective cimport Objective
from ..model.penalty cimport ElasticNetPenalty
from ..runtime.kernels cimport Trials
from .batch cimport Group, Member, trials_of
from .screen cimport Appetite, Screen

cdef Appetite APPETITE = Appetite(1.2, 24, 0.5, 8, 0.05)  # in groups
cdef double MOST_SPARES = 400, MOST_EXPECTED = 1200  # in columns, however large the groups are
cdef Py_ssize_t HUGE_GROUP = 500  # columns


@cython.final
cdef class GroupScreen(Screen):
    def __cinit__(self, Objective objective, ElasticNetPenalty penalty, Py_ssize_t max_points):
        cdef Py_ssize_t p = objective.n_columns, g, n_used = 0
        self.groups.of, self.groups.stretches = penalty.group_of, self.arena.doubles(p)
        with nogil:
            self.sort_members()
            for g in range(self.groups.count):
                if self.groups.each[g].first < self.groups.each[g].stop:
                    self.measure(self.groups.each + g, penalty)
                    n_used += 1
        self.appetite = APPETITE
        self.appetite.most = min(APPETITE.most * self.n_eligible / max(n_used, 1.0), MOST_EXPECTED)
        self.appetite.spares = min(APPETITE.spares * self.n_eligible / max(n_used, 1.0), MOST_SPARES)

    cdef int sort_members(self) except -1 nogil:
        cdef Py_ssize_t p = self.objective.n_columns, total = 0, g, j
        cdef Group* group
        for j in range(p):
            self.groups.count = max(self.groups.count, self.groups.of[j] + 1)
        self.groups.each = <Group*>self.arena.zeros(self.groups.count * (sizeof(Group) // sizeof(double) + 1))
        self.groups.members = <Member*>self.arena.take(p * sizeof(Member))
        for j in range(p):
            self.groups.each[self.groups.of[j]].stop += self.up[j] + self.down[j] > 0
        for g in range(self.groups.count):
            group = self.groups.each + g
            total, group.first, group.stop = total + group.stop, total, total
        for j in range(p):
            if self.up[j] + self.down[j] > 0:
                group = self.groups.each + self.groups.of[j]
                self.groups.members[group.stop].column = j
                group.stop += 1
        return 0

    cdef void measure(self, Group* group, ElasticNetPenalty penalty) noexcept nogil:
        cdef Py_ssize_t j = 0, i
        cdef double longest = 0, stretch
        for i in range(group.first, group.stop):
            j = self.groups.members[i].column
            longest = max(longest, self.objective.norms[j] / penalty.scale(j))
        group.weight = penalty.factor(j) * penalty.group_weights[j] / longest
        group.l1 = penalty.factor(j) * penalty.l1 / longest
        group.l2 = penalty.factor(j) * penalty.l2 / longest / longest
        for i in range(group.first, group.stop):
            j = self.groups.members[i].column
            self.groups.stretches[j] = stretch = penalty.scale(j) * longest
            self.groups.members[i] = Member(j, stretch, self.objective.norms[j] / stretch)

    cdef inline double group_excess(self, const Group* group, const double* gradient, double level, double margin,
                                    double size) noexcept nogil:
        """`margin` is taken off each gradient over its column's norm, and `size` times its blur is added."""
        cdef const double* blurs = self.objective.columns.blurs
        cdef double total = 0, threshold = level * group.l1, over
        cdef Py_ssize_t i, j
        for i in range(group.first, group.stop):
            j = self.groups.members[i].column
            over = max(gradient[j] * self.up[j], -gradient[j] * self.down[j]) - margin
            over += 0 if blurs == NULL else size * blurs[j]
            over = max(over * self.groups.members[i].length - threshold, 0)
            total += over * over
        return sqrt(total) - level * group.weight

    def entry_level(self, const double[::1] gradient):
        """Below which a penalized group leaves zero."""
        cdef double rounding = 1e-13 * self.objective.scale * self.objective.unit, level = 0, low, high, middle
        cdef const Group* group
        cdef Py_ssize_t g
        for g in range(self.groups.count):
            group = self.groups.each + g
            if group.weight > 0 and self.group_excess(group, &gradient[0], level, rounding, 0) > 0:
                low, high = level, self.group_excess(group, &gradient[0], 0, 0, 0) / group.weight
                while group.l1 > 0 and low < 0.5 * (low + high) < high:
                    middle = 0.5 * (low + high)
                    if self.group_excess(group, &gradient[0], middle, 0, 0) > 0:
                        low = middle
                    else:
                        high = middle
                level = high
        return level

    # The check.

    cdef void list_suspects(self, Trials trials) noexcept nogil:
        cdef Py_ssize_t g, k
        cdef const Group* group
        self.n_caught = 0
        if self.n_watched == self.n_eligible or trials.count == 0:
            return
        cdef double level = self.largest_gradients(self.gradients, trials, self.worst)
        for g in range(self.groups.count):
            group = self.groups.each + g
            if group.first == group.stop or self.is_watched[self.groups.members[group.first].column]:
                continue
            if self.excess_at_largest(group, self.worst, level) <= 0:
                continue
            for k in range(trials.count):
                if self.group_excess(group, self.point_gradient(k), trials.levels[k], trials.margins[k],
                                     0 if trials.sizes == NULL else trials.sizes[k]) > 0:
                    self.catch(group)
                    break

    cdef void confirm_suspects(self) noexcept nogil:
        cdef Py_ssize_t first = self.n_watched, stop = self.n_watched + self.n_caught, k
        cdef const Group* group
        self.n_valid, self.n_caught = self.n_points, 0
        while first < stop:
            group, first = self.group_at(first), self.group_stop(first)
            for k in range(self.n_points):
                if self.group_excess(group, self.point_gradient(k), self.levels[k], self.noises[k], 0) > 0:
                    self.n_valid = min(self.n_valid, k)
                    self.catch(group)
                    break

    cdef void catch(self, const Group* group) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(group.first, group.stop):
            self.watched[self.n_watched + self.n_caught] = self.groups.members[i].column
            self.n_caught += 1

    cdef double largest_gradients(self, const double* gradients, Trials trials, double* out) noexcept nogil:
        """Each column's, over its norm, once all are scaled to the lowest level, which it returns. A group's excess at
        those bounds its excess at each point."""
        cdef double[MAX_POINTS + 1] scales, zeros, margins, sizes
        cdef double lowest = INFINITY, share
        cdef Py_ssize_t k
        for k in range(trials.count):
            lowest = min(lowest, trials.levels[k])
        for k in range(trials.count):
            share = lowest / trials.levels[k] if lowest > 0 else 1
            scales[k], zeros[k], margins[k] = share * trials.scales[k], 0, share * trials.margins[k]
            sizes[k] = 0 if trials.sizes == NULL else share * trials.sizes[k]
        Screen.worst_excess(self, gradients, trials_of(scales, zeros, margins, sizes, trials.count), out)
        return lowest

    cdef inline double excess_at_largest(self, const Group* group, const double* largest, double level) noexcept nogil:
        cdef double total = 0, threshold = level * group.l1
        cdef Py_ssize_t i
        for i in range(group.first, group.stop):
            total += max(largest[self.groups.members[i].column] * self.groups.members[i].length - threshold, 0) ** 2
        return sqrt(total) - level * group.weight

    # The choice of groups to watch.

    cdef void worst_excess(self, const double* gradients, Trials trials, double* out) noexcept nogil:
        """A bound, which is only ranked by."""
        cdef double level = self.largest_gradients(gradients, trials, out), worst
        cdef const Group* group
        cdef Py_ssize_t g, i
        for g in range(self.groups.count):
            group = self.groups.each + g
            worst = self.excess_at_largest(group, out, level)
            for i in range(group.first, group.stop):
                out[self.groups.members[i].column] = worst

    cdef inline bint is_sure(self, const Group* group) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(group.first, group.stop):
            if self.coef[self.groups.members[i].column] != 0:
                return True
        return group.weight == 0

    cdef double expected_entries(self) noexcept nogil:
        """A huge group may enter at any time, and the stepper is chosen before that is known."""
        cdef double entries = Screen.expected_entries(self)
        cdef Py_ssize_t size, g
        for g in range(self.groups.count):
            size = self.groups.each[g].stop - self.groups.each[g].first
            if size > max(entries, HUGE_GROUP * self.objective.n_predictors) and not self.is_sure(self.groups.each + g):
                entries = size
        return entries

    cdef void rank(self, double next_level) noexcept nogil:
        cdef Py_ssize_t g, i
        Screen.rank(self, next_level)
        for g in range(self.groups.count):
            if self.is_sure(self.groups.each + g):
                for i in range(self.groups.each[g].first, self.groups.each[g].stop):
                    self.priority[self.groups.members[i].column] = -INFINITY

    cdef Py_ssize_t choose(self, double cut, double wanted) noexcept nogil:
        """A group that is not expected to enter is no spare if it is larger than all that are wanted."""
        cdef Py_ssize_t count = 0, tied = <Py_ssize_t>(2 * wanted), size, g, i
        cdef const Group* group
        cdef double priority
        cdef bint chosen
        for g in range(self.groups.count):
            group = self.groups.each + g
            size = group.stop - group.first
            chosen = size == 0 or cut == -INFINITY or self.is_sure(group)
            if not chosen:
                priority = self.priority[self.groups.members[group.first].column]
                chosen = priority >= cut and (tied > 0 or priority > cut) and (priority > 0 or size <= wanted)
                tied -= size * chosen
            for i in range(group.first, group.stop):
                self.is_watched[self.groups.members[i].column] = chosen
                if chosen:
                    self.watched[count] = self.groups.members[i].column
                    count += 1
        return count
