cimport cython

from ..runtime.kernels cimport Tally
from .loss cimport Loss
from .objective cimport Fit
from .smooth_objective cimport SmoothObjective


@cython.final
cdef class PointwiseObjective(SmoothObjective):
    cdef Loss loss
    cdef double saturated  # the mean of the rows' least values
    cdef double* residuals  # for each point of `hold_with_intercepts`
    cdef Py_ssize_t residual_capacity

    cdef void evaluate_null(self) noexcept nogil
    cdef void to_residuals(self, Py_ssize_t first, Py_ssize_t count, const double* vector, double intercept,
                           double* residuals, double* state, Tally* tally) noexcept nogil
    cdef void total_up(self, double* state) noexcept nogil
    cdef int balance(self, Py_ssize_t point) except -1 nogil
