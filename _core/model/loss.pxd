from ..runtime.kernels cimport Rows, Tally
from ..runtime.memory cimport Arena


cdef struct Row:
    double value  # half the unit deviance, or that plus a term in y alone: see `Loss.saturated`
    double residual  # minus its derivative in the linear predictor
    double curvature  # its second derivative


cdef class Loss:
    cdef Arena arena
    cdef Py_ssize_t n_rows
    cdef double* y
    cdef double* offsets  # NULL for none
    cdef bint bounded_by_pearson
    cdef double reach  # a sizeable change of a predictor
    cdef double cap  # of a row's value in `Fit.bulk`

    cdef double* copied(self, const double[::1] values) except NULL
    cdef Row row(self, double y, double predictor) noexcept nogil
    cdef double saturated(self, const double* roots) noexcept nogil
    cdef double magnitude(self, const double* roots) noexcept nogil
    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil
    cdef void hessian_weights(self, Rows rows, Py_ssize_t count, double* out) noexcept nogil
    cdef double mean_curvature(self, Tally tally) noexcept nogil
    cdef void predict(self, Py_ssize_t first, Py_ssize_t count, const double* fits, double* out) noexcept nogil


cdef class RobustLoss(Loss):
    cdef double low, high, softness
    cdef const double* duals  # unless NULL, the residuals to report
