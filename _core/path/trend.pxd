cimport cython

from ..model.penalty cimport Penalty
from .screen cimport Screen


@cython.final
cdef class Trend:
    cdef Screen screen
    cdef Penalty penalty
    cdef double alpha, alpha_before  # of the last two points
    cdef double power
    cdef double* last  # by column
    cdef double* step  # from the point before
    cdef double last_intercept, intercept_step

    cdef void note(self, Py_ssize_t point, double alpha) noexcept nogil
    cdef void record(self, double alpha) noexcept nogil
    cdef void stop_groups_at_zero(self, double* point) noexcept nogil
