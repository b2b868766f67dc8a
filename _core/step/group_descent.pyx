"""Minimizes a quadratic model plus a penalty with groups, for a batch of points that share the model's Hessian.

A point's unknown is y = rho b + v, where v is a slope of the penalty at b. `GroupTerms.shrink` recovers b from it, with
exact zeros, so that entering, leaving and bounds need no bookkeeping. The optimum has v equal to the gradient
(Robinson's normal map). Newton's equations for that are factored at one point of the batch, all points step by them,
and `Anderson` makes up for the difference.

A group that the factor has wrongly as zero, or wrongly as free, responds by rho where it should by the loss's curvature
along it, once the other groups have adapted. So rho is set to that curvature, as measured on the weakest groups.

A point that gets no better, even on factors of its own, is finished by `finish_carefully`.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from ..model.penalty cimport Penalty
from ..path.screen cimport Screen
from ..runtime.costs cimport dense_gram_work, factor_work, group_entry_work, product_work
from ..runtime.kernels cimport BUNDLE, Lines, double_lines, simd
from .anderson cimport Anderson
from .group_factor cimport GroupFactor
from .group_hessian cimport GroupHessian
from .group_terms cimport GroupTerms, Term

cdef double CAUTION = 3  # on a step's length, in judging that it has finished a point
cdef double DAMPING = 1e-3  # of rho
cdef double FIRST_SHARE = 0.5, LEAST_SHARE = 1e-3
cdef double FURTHEST_CHANGE = 4  # of the share, from one factor to the next
cdef Py_ssize_t FEWEST_ROUNDS = 12  # on one factor, unless the points stop gaining
cdef Py_ssize_t PATIENCE = 4  # rounds in which a point's distance must fall by a third
cdef Py_ssize_t MAX_FAILURES = 4  # factors at a point itself that left more than a tenth of its distance

cdef enum:
    PROBES = 4  # groups whose curvature is measured


cdef struct Errand:
    void* descent
    void (*action)(GroupDescent, Py_ssize_t) noexcept nogil


cdef int run_errand(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    (<Errand*>argument).action(<GroupDescent>(<Errand*>argument).descent, task)
    return 0


@cython.final
cdef class GroupDescent:
    def __cinit__(self, Screen screen, Penalty penalty):
        self.screen, self.arena, self.team, self.share = screen, screen.arena, screen.objective.team, FIRST_SHARE
        self.terms, self.anderson = GroupTerms(screen, penalty), Anderson(screen.arena)
        self.hessian = GroupHessian(screen, self.terms)
        self.factor = GroupFactor(self.hessian)

    # For a stepper. Points and gradients are by position in the watch list.

    cdef int load(self, Py_ssize_t count) except -1 nogil:
        """Follows the screen to its watch list and Hessian, for that many points."""
        cdef Py_ssize_t size, each, room = max(count, PROBES), k
        cdef Quest* quest
        self.terms.load()
        self.hessian.load()
        size, self.count, self.has_factor = self.terms.size, count, False
        each = 4 * size + 2 * self.terms.line
        if count * each + 2 * room * size > self.capacity:
            self.capacity = 2 * (count * each + 2 * room * size)
            self.memory = self.arena.replace(self.memory, self.capacity)
        self.slack, self.steps = self.memory + count * each, self.memory + count * each + room * size
        for k in range(count):
            quest = self.quests + k
            quest.best, quest.done = self.memory + k * each, True
            quest.gradient, quest.y, quest.b = quest.best + size, quest.best + 2 * size, quest.best + 3 * size
            quest.sums = quest.best + 4 * size
        return 0

    cdef void pose(self, Py_ssize_t k, double alpha, double goal, const double* point,
                   const double* gradient) noexcept nogil:
        """The model has that gradient at that point, or if those are NULL, what it has for the first quest. Its slack
        is wanted within `goal` times the penalty's slopes."""
        cdef Quest* quest = self.quests + k
        quest.alpha, quest.goal, quest.enough, quest.rounds, quest.failures = alpha, goal, 1, 0, 0
        quest.yardstick = self.yardstick / (goal * alpha) if goal * alpha > 0 else 0
        if point == NULL:
            memcpy(quest.best, self.quests[0].best, 2 * self.terms.size * sizeof(double))
        else:
            self.terms.read(point, self.terms.stretches, quest.best)
            self.terms.read(gradient, self.terms.inverse_stretches, quest.gradient)
        quest.distance = self.terms.distance(alpha, quest.best, quest.gradient, goal, quest.y, quest.sums)
        quest.penalty, quest.done = self.terms.value(alpha, quest.best, quest.sums), quest.distance <= 1

    cdef int try_points(self, const double* points, Py_ssize_t stride) except -1 nogil:
        """Starts from these where they are better."""
        cdef Py_ssize_t k
        for k in range(self.count):
            self.terms.read(points + k * stride, self.terms.stretches, self.quests[k].b)
        self.list_unfinished(1)
        return self.evaluate()

    cdef int solve(self, double reduction, Py_ssize_t max_rounds) except -1 nogil:
        """A point may also stop once its distance is down to that share."""
        cdef Quest* centre = NULL
        cdef double before = 0
        cdef bint is_serving = False  # the factor
        cdef Py_ssize_t k
        self.list_unfinished(max_rounds)
        for k in range(self.n_listed):
            self.quests[self.listed[k]].enough = max(1, reduction * self.quests[self.listed[k]].distance)
        self.for_each_listed(restart)
        while self.n_listed:
            centre = self.quests + self.listed[self.n_listed // 2]
            if centre.failures >= MAX_FAILURES:
                self.listed[0], self.n_listed, is_serving = centre - self.quests, 1, False
                finish_carefully(self, centre, max_rounds)
                centre.done = True
            else:
                before = INFINITY if self.has_factor else centre.distance
                if not self.has_factor:
                    self.refactor(centre)
                is_serving = self.iterate(max_rounds)
                centre.failures += centre.distance > 0.1 * before
            self.list_unfinished(max_rounds)
            self.has_factor = is_serving
        return 0

    cdef void answer(self, Py_ssize_t k, double* point, double* gradient) noexcept nogil:
        """`gradient` may be NULL."""
        self.terms.write_point(self.quests[k].best, point)
        if gradient != NULL:
            self.terms.write(self.quests[k].gradient, self.terms.stretches, gradient)

    cdef double round_work(self, double width, double size, Py_ssize_t count) noexcept nogil:
        """For that many points, with `width` entries in a line of which `size` are free."""
        cdef double n = self.hessian.n_rows, n_lines = self.terms.n_lines
        cdef double numbers = n * (2 * width + n) if self.hessian.prefers_roots(width) else (
            width * (width - size) + size * size
        )
        cdef double work = product_work(numbers, count * self.terms.n_lines) + group_entry_work(count * n_lines * width)
        return work if n_lines == 1 else 2 * work + product_work(size * size, count)

    cdef double factoring_work(self, double size, double n_groups) noexcept nogil:
        cdef double n = self.hessian.n_rows
        if not self.hessian.prefers_roots(size):
            return (factor_work(size) + size * size) * (1 if self.terms.n_lines == 1 else 6)
        if self.terms.n_lines == 1:
            return dense_gram_work(size + n_groups, n, n) + factor_work(n)
        return 2 * dense_gram_work(size, n, n) + dense_gram_work(n, size, size) + factor_work(n) + factor_work(size)

    # The rounds.

    cdef void list_unfinished(self, Py_ssize_t max_rounds) noexcept nogil:
        cdef Py_ssize_t k
        self.n_listed = 0
        for k in range(self.count):
            self.listed[self.n_listed] = k
            self.n_listed += not self.quests[k].done and self.quests[k].rounds < max_rounds

    cdef int for_each_listed(self, void (*action)(GroupDescent, Py_ssize_t) noexcept nogil) except -1 nogil:
        cdef Errand errand = Errand(<void*>self, action)
        cdef double work = 0.5 * group_entry_work(self.n_listed * self.terms.size)
        return self.team.run(run_errand, &errand, self.n_listed, work)

    cdef int evaluate(self) except -1 nogil:
        """The listed quests' b, which they keep if it is better. Leaves the gradients in `slack`."""
        self.for_each_listed(start_evaluating)
        self.hessian.subtract(self.steps, self.n_listed * self.terms.n_lines, self.slack)
        return self.for_each_listed(keep_if_better)

    cdef int refactor(self, Quest* centre) except -1 nogil:
        cdef Quest* quest
        cdef Py_ssize_t k
        self.factor.form(centre.alpha, centre.b, DAMPING * self.share)
        cdef double share = min(max(self.weak_curvature(), self.share / FURTHEST_CHANGE), self.share * FURTHEST_CHANGE)
        share = min(max(sqrt(share * self.share), LEAST_SHARE), 1)
        for k in range(self.n_listed):
            quest = self.quests + self.listed[k]
            self.add_stiffened(quest.y, share - self.share, quest.b, quest.y)
        self.share = share
        return 0

    cdef void add_stiffened(self, const double* a, double share, const double* b, double* out) noexcept nogil:
        """out = a + share stiffness b"""
        simd.add_scaled(a, share, self.terms.stiffness, b, self.terms.n_lines, self.terms.line, out)

    cdef double weak_curvature(self) except -1 nogil:
        """The geometric mean over the groups with the most bend, as a share of their stiffness."""
        cdef Py_ssize_t size = self.terms.size, line = self.terms.line, weakest = 0, g, i, k, t
        cdef Py_ssize_t count = min(PROBES if self.terms.n_lines < BUNDLE else 1, self.factor.n_bent)
        cdef const double* units = self.factor.curvature.units
        cdef const Term* probed[PROBES]
        cdef double last = INFINITY, most, bend, total = 0, give
        memset(self.slack, 0, count * size * sizeof(double))
        memset(self.steps, 0, count * size * sizeof(double))
        for k in range(count):
            most = 0
            for g in range(self.terms.count):
                bend = self.factor.curvature.bends[g] * self.terms.softness[self.terms.terms[g].first]
                if most < bend < last:
                    most, weakest = bend, g
            probed[k], last = self.terms.terms + weakest, most
            for t in range(self.terms.n_lines):
                for i in range(probed[k].first, probed[k].stop):
                    self.slack[k * size + t * line + i] = units[t * line + i]
        self.factor.respond(self.slack, self.steps, count)
        for k in range(count):
            give = 0
            for t in range(self.terms.n_lines):
                for i in range(probed[k].first, probed[k].stop):
                    give += units[t * line + i] * self.terms.stiffness[i] * self.steps[k * size + t * line + i]
            total -= log(max(give, 1) if give < INFINITY else 1)
        return exp(total / count) if count else self.share

    cdef bint iterate(self, Py_ssize_t max_rounds) except -1 nogil:
        """Steps the listed quests on the present factor, until they seem done or a new one would pay. Says if the
        factor still serves: all that are not done had only stopped too soon."""
        cdef Py_ssize_t[MAX_POINTS] stepped
        cdef Py_ssize_t n_stepped = self.n_listed, count, k, _round
        cdef double each = self.round_work(self.terms.width, self.factor.n_free, self.n_listed)
        cdef double worth = self.factoring_work(self.factor.n_free, self.factor.n_bent) / each
        cdef Quest* quest
        self.anderson.reset(self.count, self.terms.size)
        for k in range(n_stepped):
            stepped[k], quest = self.listed[k], self.quests + self.listed[k]
            quest.least, quest.idle_rounds, quest.before = INFINITY, 0, quest.distance
        for _round in range(FEWEST_ROUNDS + <Py_ssize_t>min(worth, 100)):
            self.for_each_listed(start_step)
            self.factor.respond(self.slack, self.steps, self.n_listed)
            self.for_each_listed(finish_step)
            count = 0
            for k in range(self.n_listed):
                self.listed[count], quest = self.listed[k], self.quests + self.listed[k]
                count += not seems_done(quest) and quest.idle_rounds < PATIENCE and quest.rounds < max_rounds
            self.n_listed = count
            if count == 0:
                break
        memcpy(self.listed, stepped, n_stepped * sizeof(Py_ssize_t))
        self.n_listed = n_stepped
        self.evaluate()
        return self.review()

    cdef bint review(self) noexcept nogil:
        """After their evaluation, learns the listed quests' yardsticks, and restarts those that have strayed."""
        cdef bint is_serving = True
        cdef double logs = 0, count = 0
        cdef Quest* quest
        cdef Py_ssize_t k
        for k in range(self.n_listed):
            quest = self.quests + self.listed[k]
            is_serving &= quest.done or (seems_done(quest) and quest.distance < 0.5 * quest.before)
            if quest.distance == quest.last_distance and 0 < quest.distance < INFINITY and quest.stride > 0:
                quest.yardstick = quest.distance / quest.stride
                logs, count = logs + log(quest.yardstick * quest.goal * quest.alpha), count + 1
            elif not quest.last_distance < 30 * quest.distance:
                restart(self, k)
        if count and fabs(logs) < INFINITY:
            self.yardstick = exp(logs / count)
        return is_serving


cdef inline bint seems_done(const Quest* quest) noexcept nogil:
    return CAUTION * quest.stride * quest.yardstick <= quest.enough


# What is done for one of the listed quests.

cdef void restart(GroupDescent self, Py_ssize_t index) noexcept nogil:
    """From its best point."""
    cdef const Quest* quest = self.quests + self.listed[index]
    self.add_stiffened(quest.gradient, self.share, quest.best, quest.y)
    self.terms.shrink(quest.alpha, self.share, quest.y, quest.b, quest.sums)


cdef inline void subtract(const double* a, const double* b, double* out, Py_ssize_t size) noexcept nogil:
    cdef Lines line = double_lines(a, 0, NULL)
    line.shift = b
    simd.pack(&line, 1, size, NULL, NULL, NULL, out, 0)


cdef void start_evaluating(GroupDescent self, Py_ssize_t index) noexcept nogil:
    cdef const Quest* quest = self.quests + self.listed[index]
    cdef Py_ssize_t size = self.terms.size
    memcpy(self.slack + index * size, quest.gradient, size * sizeof(double))
    subtract(quest.b, quest.best, self.steps + index * size, size)


cdef void keep_if_better(GroupDescent self, Py_ssize_t index) noexcept nogil:
    cdef Quest* quest = self.quests + self.listed[index]
    cdef Py_ssize_t size = self.terms.size
    cdef double* step = self.steps + index * size
    cdef const double* gradient = self.slack + index * size
    cdef double penalty = self.terms.value(quest.alpha, quest.b, quest.sums)
    cdef double gain = 0.5 * (simd.dot(step, gradient, size) + simd.dot(step, quest.gradient, size))
    cdef double rise = penalty - quest.penalty - gain
    cdef double rounding = 16 * DBL_EPSILON * quest.penalty
    if rise > -rounding:
        rounding += self.screen.noise(self.terms.reach(quest.best, quest.sums)) * self.terms.reach(step, quest.sums)
    cdef double distance = self.terms.distance(quest.alpha, quest.b, gradient, quest.goal, step, quest.sums)
    quest.last_distance = distance
    cdef bint is_finished = distance <= 1 and rise <= quest.goal * quest.penalty
    if rise < -rounding or (rise <= rounding and distance < quest.distance) or is_finished:
        memcpy(quest.best, quest.b, size * sizeof(double))
        memcpy(quest.gradient, gradient, size * sizeof(double))
        quest.distance, quest.penalty, quest.done = distance, penalty, distance <= quest.enough


cdef void start_step(GroupDescent self, Py_ssize_t index) noexcept nogil:
    cdef const Quest* quest = self.quests + self.listed[index]
    cdef Py_ssize_t size = self.terms.size
    cdef double* slack = self.slack + index * size
    subtract(quest.gradient, quest.y, slack, size)
    self.add_stiffened(slack, self.share, quest.b, slack)
    subtract(quest.b, quest.best, self.steps + index * size, size)


cdef void finish_step(GroupDescent self, Py_ssize_t index) noexcept nogil:
    """From dv and db."""
    cdef Quest* quest = self.quests + self.listed[index]
    cdef Py_ssize_t size = self.terms.size
    cdef double* step = self.slack + index * size
    cdef double* pull = self.steps + index * size
    self.add_stiffened(step, self.share, pull, step)
    self.terms.scale(step, self.terms.softness, pull)
    quest.stride = sqrt(simd.dot(step, pull, size))
    if not 0 < quest.yardstick < INFINITY:
        quest.yardstick = 0.1 * quest.distance / quest.stride
    simd.axpy(1, step, quest.y, size)
    self.anderson.mix(self.listed[index], step, pull, quest.y)
    self.terms.shrink(quest.alpha, self.share, quest.y, quest.b, quest.sums)
    quest.idle_rounds = 0 if quest.stride < 0.67 * quest.least else quest.idle_rounds + 1
    quest.least, quest.rounds = min(quest.least, quest.stride), quest.rounds + 1


# The proximal point method, with Newton's method on the dual of each of its problems (Li, Sun and Toh, 2018).

cdef double LEAST_DAMPING = 1e-13
cdef Py_ssize_t MAX_CAREFUL_STEPS = 200, MAX_STEPS_FOR_A_CENTRE = 20, MAX_SEARCH_STEPS = 40


cdef struct Dual:
    double damping
    double* centre
    double* x
    double* v  # the model's gradient at x
    double* dx


cdef int finish_carefully(GroupDescent self, Quest* quest, Py_ssize_t max_rounds) except -1 nogil:
    """For the one listed quest. It minimizes the model plus damping stiffness (b - centre)^2 / 2, moves the centre
    there and lowers the damping. That problem's dual is smooth and convex in x, where b = shrink(rho centre + v), so a
    search along Newton's step gains however many groups it crosses."""
    cdef Py_ssize_t size = self.terms.size, steps = 0, i, _step
    cdef double* memory = self.arena.doubles(5 * size)
    cdef Dual dual = Dual(self.share, memory, memory + size, memory + 2 * size, memory + 3 * size)
    cdef double* b = memory + 4 * size
    cdef double gap, moved, length
    centre_at_best(self, quest, &dual)
    for _step in range(min(MAX_CAREFUL_STEPS, max_rounds - quest.rounds)):
        quest.rounds += 1
        dual_slope(self, quest, &dual, NULL, 0)
        self.evaluate()
        if quest.done:
            break
        gap = moved = 0
        for i in range(size):
            b[i], self.slack[i], self.steps[i] = quest.b[i], self.slack[i] - dual.v[i], 0
            gap += self.slack[i] * (dual.x[i] - b[i])
            moved += dual.damping * self.terms.stiffness[i % self.terms.line] * (b[i] - dual.centre[i]) ** 2
        if gap <= 0.25 * moved and steps > 0:
            memcpy(dual.centre, b, size * sizeof(double))
            dual.damping, steps = max(dual.damping / (10 if steps <= 3 else 3), LEAST_DAMPING), 0
            continue
        if steps >= MAX_STEPS_FOR_A_CENTRE:
            centre_at_best(self, quest, &dual)
            dual.damping, steps = min(30 * dual.damping, 1), 0
            continue
        steps += 1
        self.factor.form(quest.alpha, b, dual.damping)
        self.factor.respond(self.slack, self.steps, 1)
        for i in range(size):
            b[i] += self.steps[i]
            dual.dx[i] = b[i] - dual.x[i]
        length = search_dual(self, quest, &dual)
        simd.axpy(length, dual.dx, dual.x, size)
        simd.axpy(length, self.slack, dual.v, size)
        # The step's own end has digits that a small damping takes from b.
        self.terms.clip(b, quest.b)
        self.evaluate()
        if quest.done:
            break
    self.arena.release(memory)
    return 0


cdef void centre_at_best(GroupDescent self, const Quest* quest, Dual* dual) noexcept nogil:
    memcpy(dual.centre, quest.best, self.terms.size * sizeof(double))
    memcpy(dual.x, quest.best, self.terms.size * sizeof(double))
    memcpy(dual.v, quest.gradient, self.terms.size * sizeof(double))


cdef double dual_slope(GroupDescent self, Quest* quest, const Dual* dual, const double* dv,
                       double length) noexcept nogil:
    """So far along the step, which is zero if dv is NULL. Sets the quest's b."""
    cdef Py_ssize_t size = self.terms.size, i
    cdef double slope = 0
    self.add_stiffened(dual.v, dual.damping, dual.centre, quest.y)
    if dv != NULL:
        simd.axpy(length, dv, quest.y, size)
    self.terms.shrink(quest.alpha, dual.damping, quest.y, quest.b, quest.sums)
    if dv != NULL:
        for i in range(size):
            slope += dv[i] * (quest.b[i] - dual.x[i] - length * dual.dx[i])
    return slope


cdef double search_dual(GroupDescent self, Quest* quest, const Dual* dual) noexcept nogil:
    """The share of the step at which the slope is nearly zero, by secants and bisection in turn."""
    cdef double first = dual_slope(self, quest, dual, self.slack, 0), low = 0, high = 1, length = 1, slope
    cdef double at_low = first, at_high = dual_slope(self, quest, dual, self.slack, 1)
    cdef Py_ssize_t step
    if not first < 0 or at_high <= -0.01 * first:
        return 1
    for step in range(MAX_SEARCH_STEPS):
        length = low + (high - low) * (0.5 if step % 2 else at_low / (at_low - at_high))
        slope = dual_slope(self, quest, dual, self.slack, length)
        if 0.1 * first <= slope <= -0.01 * first:
            break
        if slope < 0:
            low, at_low = length, slope
        else:
            high, at_high = length, slope
    return length
