"""The stepper for squared error that finishes each point to rounding error, by `GramDescent`."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from ..model.penalty cimport Penalty
from ..path.certificate cimport twice_objective
from ..path.screen cimport Screen
from ..path.stepper cimport ACCEPT, RETRY, START_OVER, Request, Stepper, Verdict
from ..path.trend cimport Trend
from ..runtime.costs cimport exact_fit_work, factor_work, gram_rows_work, gram_upkeep_work
from ..runtime.kernels cimport BUNDLE
from .descent cimport GramDescent
from .row_descent cimport RowDescent
from .support cimport Support, measure_support


@cython.final
cdef class ExactStepper(Stepper):
    cdef GramDescent descent
    cdef Py_ssize_t exact_up_to  # nonzeros; beyond, the rival may stop at `tol` where that is faster
    cdef double gram_share  # of the cost of new Gram rows that one batch bears; later ones use them too
    cdef double best_objective  # of the point being worked on, doubled

    def __cinit__(self, Screen screen, Penalty penalty, Trend trend, RowDescent rival, Py_ssize_t n_alphas):
        self.descent, self.rival, self.needs_gram = GramDescent(screen, penalty), rival, True
        self.exact_up_to = 0 if rival is None else rival.exact_up_to
        self.gram_share = min(1.0, <double>BUNDLE / n_alphas)
        self.progress = 0.01  # a solve that must be repeated has met rounding error, even if it gained a little

    cdef bint gives_way(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef double size = max(self.screen.n_support, self.screen.n_unpenalized)
        cdef double waiting = self.screen.expected_entries()
        if self.rival is not None and self.rival.is_better_at_first(count):
            return True
        if self.rival is None or size + waiting <= self.exact_up_to:
            return False
        if size > self.objective.columns.most_factored or self.screen.n_support == 0:
            return True
        count = min(count, BUNDLE)
        return self.rival.work(alpha, count) < self.work(alpha, count)

    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil:
        cdef Support support = measure_support(self.screen, self.penalty, alpha, BUNDLE)
        cdef double size = support.size, waiting = self.screen.expected_entries()
        cdef double work = count * exact_fit_work(size, support.curved) + gram_upkeep_work(self.screen.n_watched)
        if self.descent.active.size < size / 2:
            work += factor_work(size) + gram_rows_work(size / 2, support.iteration_work)
        return work + self.gram_share * gram_rows_work(waiting * (1 + 0.5 * waiting / size), support.iteration_work)

    cdef inline bint is_delicate(self) noexcept nogil:
        return self.screen.cancels or self.descent.active.ill_conditioned

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        return 1 if self.is_delicate() else min(request.count, self.screen.batch_size_with_gram())

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        cdef double enough = min(0.01 * request.tol, 1e-8) * sqrt(request.left)
        cdef Py_ssize_t k
        self.descent.start(self.screen.gradient)
        for k in range(request.count):
            request.sweeps[k] = self.descent.solve(
                request.alphas[k], request.max_sweeps if k else request.first_max_sweeps, enough
            )
            self.screen.record(self.penalty.level(request.alphas[k]))
            self.screen.n_support = self.descent.n_support
            if self.gives_way(request.alphas[k], BUNDLE):
                return k + 1
        return request.count

    cdef Verdict judge(self, Py_ssize_t point, double alpha, bint within_tol) noexcept nogil:
        if not self.is_delicate():
            return ACCEPT if within_tol else RETRY
        cdef double null = self.objective.null.deviance, scale = self.objective.scale, before = self.best_objective
        self.best_objective = twice_objective(self.screen, self.penalty, alpha, point)
        # Rounding error can leave a point worse than no fit, or than its own last try.
        cdef bint is_worse = not self.best_objective - 1e-7 * null <= min(null, before)
        if self.screen.cancels and is_worse and not self.descent.diverged:
            self.descent.diverged = True
            return START_OVER
        # The gap is blind to directions whose gradient is below rounding, so wait for the objective to settle.
        if within_tol and fabs(before - self.best_objective) <= scale * max(1e-13 * scale, self.screen.noises[point]):
            return ACCEPT
        return RETRY

    cdef void next_point(self) noexcept nogil:
        self.best_objective = INFINITY
