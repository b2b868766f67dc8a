"""The sum of several targets' squared errors, on `ClassColumns`. Every target has the same Hessian, and those of
`hessian_rows` and `hessian_roots` are one target's, by the slots of the inner columns."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..data.class_columns cimport ClassColumns
from ..data.columns cimport Points
from ..data.matrix cimport dense_combine
from ..runtime.kernels cimport double_lines, simd
from .objective cimport Fit, Objective
from .squared_error cimport SquaredError, SquaredErrorFromRows

import numpy as np

cdef double HELD_CELLS = 1 << 23  # in the gradients, or the residuals, of a batch


@cython.final
cdef class MultiTaskError(SquaredError):
    """From the objective of each target. They all have the same columns, or all the same Gram matrix."""

    cdef ClassColumns tasks
    cdef Objective first
    cdef readonly object null_intercepts
    cdef double* targets  # as a held vector
    cdef double* vectors
    cdef Py_ssize_t capacity

    def __init__(self, list objectives):
        cdef SquaredError one = objectives[0]
        cdef Py_ssize_t p = one.n_columns, k
        cdef double total = 0
        self.first, self.tasks = one, ClassColumns(one.columns, np.ones(len(objectives)), False)
        self.use_columns(self.tasks)
        self.n_predictors, self.n_coefs, self.is_quadratic = len(objectives), self.tasks.n_coefs, True
        self.whole_gram, self.gram_stride, self.has_roots = one.whole_gram, one.gram_stride, one.has_roots
        if self.whole_gram != NULL:
            self.tasks.assume_loaded()
        else:
            self.targets = self.tasks.arena.zeros(self.n_rows)
        self.max_points = <Py_ssize_t>min(max(2, HELD_CELLS / max(self.n_columns, self.has_roots * self.n_rows)), 16)
        self.null_intercepts = np.empty(self.n_predictors)
        for k, one in enumerate(objectives):
            total, self.null_intercepts[k] = total + one.null.deviance, one.null.intercept
            memcpy(self.null_gradient + k * p, one.null_gradient, p * sizeof(double))
            if self.whole_gram == NULL:
                memcpy(self.targets + k * self.tasks.line, (<SquaredErrorFromRows>one).target,
                       one.n_rows * sizeof(double))
        self.null, self.scale = self.fit_with(total), sqrt(total)

    cdef int evaluate(self, Points points, Fit* fits, double* gradients, Py_ssize_t stride) except -1 nogil:
        if self.whole_gram == NULL:
            return Objective.evaluate(self, points, fits, gradients, stride)
        cdef Py_ssize_t p = self.first.n_columns, k, i, j
        cdef double loss
        self.tasks.translate(points)
        cdef Points inner = self.tasks.inner_points
        for k in range(points.n_points):
            memcpy(gradients, self.null_gradient, self.n_columns * sizeof(double))
            dense_combine(double_lines(self.whole_gram, self.gram_stride, inner.slots), inner.count, p,
                          inner.values + k * self.n_predictors * inner.stride, inner.stride, self.n_predictors, -1,
                          gradients, p, self.team)
            loss = self.null.deviance
            for i in range(points.count):
                j = points.slots[i]
                loss -= points.values[k * points.stride + i] * (self.null_gradient[j] + gradients[j])
            fits[k], gradients = self.fit_with(max(loss, 0)), gradients + stride
        return 0

    cdef int hold(self, Points points, Fit* fits) except -1 nogil:
        cdef Py_ssize_t k
        cdef double* vector
        if points.n_points > self.capacity:
            self.capacity = points.n_points
            self.vectors = self.tasks.arena.replace(self.vectors, self.capacity * self.n_rows)
            memset(self.vectors, 0, self.capacity * self.n_rows * sizeof(double))
        self.tasks.hold(points, NULL, NULL)
        self.tasks.read_held(self.vectors, self.n_rows)
        for k in range(points.n_points):
            vector = self.vectors + k * self.n_rows
            simd.axpy(1, self.targets, vector, self.n_rows)
            fits[k] = self.fit_with(simd.dot(vector, vector, self.n_rows))
        return self.tasks.write_held(self.vectors, self.n_rows, points.n_points)

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        return self.hold(points, fits)

    cdef int hessian_rows(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count, double* gram,
                          Py_ssize_t stride) except -1 nogil:
        return self.first.hessian_rows(columns, first, count, gram, stride)

    cdef int hessian_roots(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                           Py_ssize_t stride) except -1 nogil:
        return self.first.hessian_roots(slots, count, out, stride)

    cdef int times_hessians(self, Points directions, double* out, Py_ssize_t stride) except -1 nogil:
        self.tasks.hold(directions, NULL, NULL)
        return self.tasks.slot_gradients(directions.slots, directions.count, out, stride)

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        return self.first.gram_work(count / self.n_predictors, entries / self.n_predictors)

    cdef int need_rows(self) except -1 nogil:
        return self.first.need_rows()
