"""The objective of a loss whose rows lie in parts on other machines.

Each part evaluates points by an objective of its own, on columns that have the whole's means and total weight. So its
sums add up to those of the whole, and only coefficients and those sums travel. Nothing here has the size of the rows.
"""

cimport cython
from libc.string cimport memcpy, memset

from ..data.columns cimport MAX_POINTS, Columns, Points
from ..runtime.costs cimport dense_gram_work, product_work, remote_round_work
from ..runtime.kernels cimport BUNDLE
from .objective cimport NO_KINKS, Fit
from .smooth_objective cimport SmoothObjective

import numpy as np

cdef double HESSIAN_PER_PULL = 2  # in arithmetic, up to which every round brings one along
cdef double FIRST_SAMPLE = 400  # rows of such a Hessian, for each column. They double whenever one is used.


@cython.final
cdef class RemoteColumns(Columns):
    """It only keeps track of the slots."""

    cdef Columns like
    cdef Py_ssize_t n_slots

    def __cinit__(self, Columns like, Py_ssize_t n_rows):
        self.like, self.arena, self.team, self.in_place = like, like.arena, like.team, True
        self.n_rows, self.n_columns, self.max_rank, self.centred = n_rows, like.n_columns, n_rows, like.centred
        self.means, self.norms, self.norms2 = like.means, like.norms, like.norms2
        self.most_factored = like.most_factored
        self.column_of = self.arena.indices(self.n_columns)

    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        memcpy(self.column_of, columns, count * sizeof(Py_ssize_t))
        self.n_slots = count
        return 0

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        self.column_of[target] = self.column_of[source]

    cdef double column_work(self, Py_ssize_t column, Py_ssize_t n_points) noexcept nogil:
        return product_work(self.n_rows, BUNDLE)

    cdef double pass_work(self) noexcept nogil:
        return remote_round_work(<double>self.n_rows * self.n_columns)

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        return self.pass_work() + dense_gram_work(self.n_rows, count, count) + remote_round_work(10 * count * count)


@cython.final
cdef class RemoteObjective(SmoothObjective):
    """`judge` is the objective of any one row, which turns sums into fits. `unfitted` has all of y and no use for X.

    `ask(columns, values, intercepts, traced, share, widths)` returns the sum of `evaluate_part` over the parts.
    """

    cdef SmoothObjective judge
    cdef RemoteColumns slots
    cdef object ask
    cdef tuple question, answer  # the last
    cdef object traced_at, hessian_at  # a point, any Hessian that came along, and its share of the rows
    cdef double sample_rows
    cdef bint has_kinks  # then too few rows have curvature for a sample
    cdef readonly object null_intercepts

    def __init__(self, SmoothObjective judge, SmoothObjective unfitted, Py_ssize_t n_rows, ask):
        self.judge, self.ask, self.slots = judge, ask, RemoteColumns(judge.columns, n_rows * judge.n_predictors)
        self.use_columns(self.slots)
        self.prepare_hessians()
        self.n_predictors, self.n_coefs, self.is_remote = judge.n_predictors, judge.n_coefs, True
        self.null, self.reach, self.magnitude = unfitted.null, unfitted.reach, unfitted.magnitude
        self.has_kinks = unfitted.kinks != NO_KINKS
        self.measure_null(0)
        self.sample_rows = FIRST_SAMPLE
        self.unit, self.null_intercepts = unfitted.unit, getattr(unfitted, "null_intercepts", None)

    def find_null_gradient(self, const double[::1] known):
        cdef Fit fit = self.null
        cdef Py_ssize_t j
        if known is None:
            self.pull(Points(NULL, 0, NULL, 0, 1), &fit, self.null_gradient, 0)
            return
        for j in range(self.n_columns):
            self.null_gradient[j] = known[j] if self.norms2[j] > 0 else 0

    cdef int pull(self, Points points, Fit* fits, double* out, Py_ssize_t stride) except -1 nogil:
        with gil:
            return self.pull_from_parts(points, fits, out, stride)

    cdef int pull_from_parts(self, Points points, Fit* fits, double* out, Py_ssize_t stride) except -1:
        cdef Py_ssize_t count = self.slots.n_slots, traced = self.traced, i, j, k
        cdef double[:, ::1] values = np.zeros((points.n_points, count)), sums, gradients
        columns = np.array([self.slots.column_of[i] for i in range(count)], np.intp)
        intercepts = np.array([fits[k].intercept for k in range(points.n_points)])
        for k in range(points.n_points):
            for i in range(points.count):
                values[k, points.slots[i]] = points.values[k * points.stride + i]
        cdef double share = self.sample_rows * count / self.n_rows
        share = share if share < 0.5 and not self.has_kinks else 1
        is_cheap = 0 < share * count * count <= 4 * HESSIAN_PER_PULL * self.n_columns * max(points.n_points, 2 * BUNDLE)
        # The check of a start is followed by a round on the same point, which wants a Hessian.
        wanted = -1 if not is_cheap else 0 if points.n_points == 1 else traced
        question = columns, np.asarray(values), intercepts, wanted, share, self.own_widths()
        if not (self.question and all(map(np.array_equal, question, self.question))):
            self.answer, self.question = self.ask(*question), question
        sums, gradients, hessian = self.answer
        self.judge.start_rewriting(fits, points.n_points, 0)
        for k in range(points.n_points):
            self.judge.take_sums(k, &sums[k, 0])
            self.judge.fill(k, 1)
            for j in range(self.n_columns):
                out[k * stride + j] = gradients[k, j] if self.norms2[j] > 0 else 0
        if traced >= 0:
            point = columns, np.array(values[traced:traced + 1]), intercepts[traced:traced + 1]
            self.traced_at = point, hessian, share
            self.traced_curvature, self.traced = fits[traced].curvature, -1
        return 0

    cdef object own_widths(self):
        if self.widths == NULL or self.n_predictors == 1:  # only the Hessian of classes has a use for them
            return None
        return np.array(<const double[:self.n_coefs]>self.widths)

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        """Only a warm start asks, and can do with the intercept that it has."""
        return 0

    cdef void adopt_traced_state(self) noexcept nogil:
        SmoothObjective.adopt_traced_state(self)
        with gil:
            self.hessian_at = self.traced_at

    cdef int form_hessian(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        with gil:
            return self.hessian_from_parts(count, gram, stride)

    cdef int hessian_from_parts(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1:
        cdef double[:, ::1] lower
        cdef double[::1] shifts
        cdef Py_ssize_t i
        point, hessian, share = self.hessian_at
        if hessian is None or (self.is_delicate and share < 1):
            hessian, share = self.ask(*point, 0, 1.0, self.own_widths())[2], 1
        lower, shifts, self.total_weight = hessian
        self.is_inexact, self.sample_rows = share < 1, min(2 * self.sample_rows, self.n_rows)
        for i in range(count):
            memcpy(gram + i * stride, &lower[i, 0], (i + 1) * sizeof(double))
            self.shifts[i] = shifts[i]
        return 0

    cdef double curvature(self, Points direction, double* gradients) except -1 nogil:
        """A direction that the Hessian cannot resolve counts as flat. The certificate does not rely on that."""
        memset(gradients, 0, direction.count * sizeof(double))
        return 0

    cdef double rewriting_work(self, Py_ssize_t n_points) noexcept nogil:
        return self.columns.pass_work()


def evaluate_part(SmoothObjective objective, const Py_ssize_t[::1] columns, const double[:, ::1] values,
                  const double[::1] intercepts, Py_ssize_t traced, double share, const double[::1] widths):
    """For each point, the sums that its fit is made from, and its gradient. Also `traced_hessian` from that share of
    the rows, unless point `traced` is negative."""
    cdef Py_ssize_t count = columns.shape[0], n_points = intercepts.shape[0], p = objective.n_columns, k
    result = np.zeros((n_points, objective.n_sums)), np.zeros((n_points, p))
    cdef double[:, ::1] sums = result[0], gradients = result[1]
    cdef Py_ssize_t[::1] slots = np.arange(count + 1, dtype=np.intp)
    cdef const double* first = &values[0, 0] if count else NULL
    cdef Points points = Points(&slots[0], count, first, count, n_points)
    cdef const Py_ssize_t* loaded = &columns[0] if count else &slots[0]
    cdef Fit[MAX_POINTS] fits
    with nogil:
        for k in range(n_points):
            fits[k].intercept = intercepts[k]
        objective.columns.expect_only_pulls()
        objective.columns.load(loaded, 0, count)
        objective.traced = traced
        objective.pull(points, fits, &gradients[0, 0], p)
        for k in range(n_points):
            objective.give_sums(k, &sums[k, 0])
    if traced < 0:
        return *result, None
    objective.columns.load(loaded, 0, 0)  # dense columns stay in place, but a Hessian needs sparse ones copied
    objective.columns.expect_pulls(count, 1)
    objective.columns.load(loaded, 0, count)
    if widths is not None:
        objective.widths = &widths[0]
    objective.most_rows = share * objective.n_rows / objective.n_predictors if share < 1 else 0
    return *result, objective.traced_hessian(columns)
