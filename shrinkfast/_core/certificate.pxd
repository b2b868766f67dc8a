from .penalty cimport Penalty
from .screen cimport Screen

cdef double certificate(Screen screen, Penalty penalty, double alpha, const double* coefs,
                        const double* gradients, Py_ssize_t count, double loss, double noise) noexcept nogil
cdef double penalty_total(Screen screen, Penalty penalty, double alpha, const double* coefs) noexcept nogil
