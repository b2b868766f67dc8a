"""The stepper for squared error and a penalty with groups, where the loss is its own model for `GroupDescent`."""

cimport cython
from libc.math cimport INFINITY, pow

from ..model.penalty cimport Penalty
from ..path.certificate cimport penalty_total
from ..path.screen cimport Screen
from ..path.stepper cimport ACCEPT, RETRY, ROUGH_TOL, Request, Stepper, Verdict
from ..path.trend cimport Trend
from ..runtime.costs cimport check_work, product_work
from ..runtime.kernels cimport BUNDLE
from .group_descent cimport GroupDescent
from .support cimport Support, measure_support

cdef double GROWTH = 0.6  # the rounds of a point grow as this power of the points in its batch
cdef double WIDEST_BATCH = 2.5  # the first alpha of a batch over its last
cdef double USUAL_ROUNDS = 12, USUAL_FACTORS = 1.5  # of a batch
cdef double ALWAYS_FACTORED = 100  # nonzeros in a line, up to which the rival is not asked


@cython.final
cdef class GroupStepper(Stepper):
    cdef GroupDescent descent
    cdef double* point
    cdef double* gradient
    cdef Py_ssize_t best_count  # of points in a batch
    cdef double tightening  # of the goal, for a point that has failed the certificate

    def __cinit__(self, Screen screen, Penalty penalty, Trend trend, Stepper rival):
        self.descent, self.rival, self.best_count = GroupDescent(screen, penalty), rival, BUNDLE
        self.needs_gram = self.descent.terms.n_lines == 1 and self.objective.n_rows >= self.objective.n_columns
        self.point = screen.arena.doubles(self.objective.n_columns)
        self.gradient = screen.arena.doubles(self.objective.n_columns)

    cdef bint gives_way(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef double size = self.expected_size()
        if self.rival is None or size <= ALWAYS_FACTORED:
            return False
        if self.rival.is_better_at_first(count):
            return True
        count = min(count, BUNDLE)
        if self.descent.terms.n_lines == 1:
            size = min(size, self.descent.hessian.n_rows)
        if size > self.objective.columns.most_factored / 2:
            return True
        return self.rival.work(alpha, count) < self.work(alpha, count)

    cdef double expected_size(self) noexcept nogil:
        cdef double size = max(self.screen.n_support + self.screen.expected_entries(), self.screen.n_unpenalized)
        return size / self.descent.terms.n_lines

    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef Support support = measure_support(self.screen, self.penalty, alpha, count)
        cdef double size = self.expected_size()
        cdef double work = USUAL_FACTORS * self.descent.factoring_work(size, size / 4)
        if not self.descent.hessian.prefers_roots(size):
            work += support.gram_work * (1 if count == 1 or self.descent.terms.n_lines > 1 else 0.3)
        return work + USUAL_ROUNDS * self.descent.round_work(size, size, count)

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        cdef Py_ssize_t count = 1, most = min(request.count, self.screen.batch_size, self.best_count)
        while count < most and WIDEST_BATCH * request.alphas[count] > request.alphas[0]:
            count += 1
        return count

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        cdef double tol = max(request.tol, ROUGH_TOL) if request.rough else request.tol, spent
        cdef Py_ssize_t i, k
        self.descent.load(request.count)
        for i in range(self.screen.n_watched):
            self.point[i] = self.screen.coef[self.screen.watched[i]]
            self.gradient[i] = self.screen.gradient[self.screen.watched[i]]
        # The gap is about the goal times the penalty, and may be `tol` times twice the objective.
        spent = 2 * penalty_total(self.screen, self.penalty, request.alphas[0], self.point)
        tol *= self.tightening * min(1.3 * (1 + self.screen.fit.deviance / spent) if spent > 0 else 1, 20)
        for k in range(request.count):
            self.trend.record(request.alphas[k])
            self.descent.pose(k, request.alphas[k], tol, NULL if k else self.point, self.gradient)
        self.descent.try_points(self.screen.points, self.screen.point_stride)
        self.descent.solve(0, request.first_max_sweeps)
        for k in range(request.count):
            self.descent.answer(k, self.screen.point(k), NULL)
            request.sweeps[k] = self.descent.quests[k].rounds
        if request.count > 2:
            self.choose_count(request)
        return request.count

    cdef void choose_count(self, Request request) noexcept nogil:
        """More points share the factor, the check and the reading of the Hessian."""
        cdef double width = self.descent.terms.width, size = self.descent.factor.n_free, least = INFINITY, rounds = 0
        cdef double work, shared = self.descent.factoring_work(size, self.descent.factor.n_bent)
        shared += product_work(width * width, 8)
        cdef Py_ssize_t count, k
        if self.objective.whole_gram == NULL:
            shared += check_work(self.objective.columns.pass_work(), self.objective.n_columns)
        for k in range(request.count):
            rounds += <double>request.sweeps[k] / request.count
        for count in range(4, self.screen.max_points + 4, 2):
            work = self.descent.round_work(width, size, count)
            work *= 2 + rounds * pow(<double>count / request.count, GROWTH)
            if (shared + work) / count < least:
                least, self.best_count = (shared + work) / count, count

    cdef Verdict judge(self, Py_ssize_t point, double alpha, bint within_tol) noexcept nogil:
        self.tightening *= 1 if within_tol else 0.1
        return ACCEPT if within_tol else RETRY

    cdef void next_point(self) noexcept nogil:
        self.tightening = 1
