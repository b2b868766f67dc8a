"""The loss |b - A coef|^2 / 2 with b = sqrt(w) (y - mean), from the rows or from their Gram matrix.

Centring makes the mean of y the best intercept at every point.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from ..data.columns cimport MAX_POINTS, Columns, Points
from ..data.matrix cimport dense_combine
from ..runtime.kernels cimport double_lines, simd
from .objective cimport Fit, Objective

from .objective import NeedsRows


cdef class SquaredError(Objective):
    cdef int summarize(self, Columns columns, const double[::1] means, const double[::1] variances,
                       const double[::1] covariances) except -1:
        """Takes the means and variances of [X, y], and cov(y, X)."""
        cdef Py_ssize_t p = columns.n_columns, j
        cdef double kept = not columns.centred  # of each mean
        self.use_columns(columns)
        self.is_quadratic, self.null.intercept = True, (1 - kept) * means[p]
        self.null = self.fit_with(variances[p] + kept * means[p] * means[p])
        self.scale = sqrt(self.null.deviance)
        for j in range(p):
            if variances[j] > 0 and variances[p] > 0:
                self.null_gradient[j] = covariances[j]
            self.null_gradient[j] += kept * means[j] * means[p]
        return 0

    cdef Fit fit_with(self, double deviance) noexcept nogil:
        return Fit(self.null.intercept, deviance, deviance, 0, 0.5 * deviance, 0, 0, 1, 1, 1)

    cdef void update_squares(self, const Py_ssize_t* columns, Points points, Py_ssize_t point) noexcept nogil:
        """They never change."""


@cython.final
cdef class SquaredErrorFromGram(SquaredError):
    """For tall data, and for moments. The rows of `gram` must be contiguous."""

    cdef object owner

    def __init__(self, const double[:, :] gram, Py_ssize_t n_rows, const double[::1] means,
                 const double[::1] variances, const double[::1] covariances, intercept, team):
        cdef Columns columns = Columns()
        columns.summarize(n_rows, means, variances, covariances.shape[0], intercept, team)
        self.summarize(columns, means, variances, covariances)
        self.owner = gram.base
        self.whole_gram, self.gram_stride = &gram[0, 0], gram.strides[0] // <Py_ssize_t>sizeof(double)

    cdef int evaluate(self, Points points, Fit* fits, double* gradients, Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t k, i, j
        cdef double loss
        for k in range(points.n_points):
            memcpy(gradients + k * stride, self.null_gradient, self.n_columns * sizeof(double))
        dense_combine(double_lines(self.whole_gram, self.gram_stride, points.slots), points.count,
                      self.n_columns, points.values, points.stride, points.n_points, -1, gradients, stride,
                      self.team)
        for k in range(points.n_points):
            loss = self.null.deviance  # less coef'(A'b + gradient)
            for i in range(points.count):
                j = points.slots[i]
                loss -= points.values[k * points.stride + i] * (self.null_gradient[j] + gradients[k * stride + j])
            fits[k] = self.fit_with(max(loss, 0))
        return 0

    cdef double curvature(self, Points direction, double* gradients) except -1 nogil:
        return self.need_rows()

    cdef int need_rows(self) except -1 nogil:
        with gil:
            raise NeedsRows()


@cython.final
cdef class SquaredErrorFromRows(SquaredError):
    """A solver that wants the Gram matrix of more than `max_slots` columns gets NeedsGram."""

    def __init__(self, Columns columns, const double[:] y, means, variances, covariances, Py_ssize_t max_slots):
        cdef Py_ssize_t i
        self.summarize(columns, means, variances, covariances)
        self.max_slots, self.target = max_slots, columns.arena.zeros(self.n_rows)
        self.has_roots = True
        if self.null.deviance > 0:
            for i in range(self.n_rows):
                self.target[i] = columns.roots[i] * (y[i] - self.null.intercept)
        if self.null.intercept != 0:  # the mean itself was rounded
            simd.axpy(-simd.dot(columns.roots, self.target, self.n_rows), columns.roots, self.target, self.n_rows)

    cdef int hold(self, Points points, Fit* fits) except -1 nogil:
        cdef double[MAX_POINTS] squares
        cdef Py_ssize_t k
        self.columns.hold(points, self.target, squares)
        for k in range(points.n_points):
            fits[k] = self.fit_with(squares[k])
        return 0

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        return self.hold(points, fits)

    cdef int hessian_rows(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count, double* gram,
                          Py_ssize_t stride) except -1 nogil:
        return self.columns.gram_rows(first, count, gram, stride)

    cdef int hessian_roots(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                           Py_ssize_t stride) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(count):
            self.columns.read_column(slots[i], out + i * stride)
        return 0

    cdef double curvature(self, Points direction, double* gradients) except -1 nogil:
        cdef double square = 0
        self.columns.hold(direction, NULL, &square)
        self.columns.slot_gradients(direction.slots, direction.count, gradients, 0)
        return square

    cdef int times_hessians(self, Points directions, double* out, Py_ssize_t stride) except -1 nogil:
        cdef double square
        self.columns.hold(directions, NULL, &square if directions.n_points == 1 and self.columns.in_place else NULL)
        return self.columns.slot_gradients(directions.slots, directions.count, out, stride)
