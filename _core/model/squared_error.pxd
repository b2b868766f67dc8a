cimport cython

from ..data.columns cimport Columns
from .objective cimport Fit, Objective


cdef class SquaredError(Objective):
    cdef int summarize(self, Columns columns, const double[::1] means, const double[::1] variances,
                       const double[::1] covariances) except -1
    cdef Fit fit_with(self, double deviance) noexcept nogil


@cython.final
cdef class SquaredErrorFromRows(SquaredError):
    cdef double* target  # b
