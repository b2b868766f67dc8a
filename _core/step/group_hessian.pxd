cimport cython

from ..model.objective cimport Objective
from ..path.screen cimport Screen
from ..runtime.memory cimport Arena
from .group_terms cimport GroupTerms


@cython.final
cdef class GroupHessian:
    cdef Screen screen
    cdef Objective objective
    cdef GroupTerms terms
    cdef Arena arena
    cdef Py_ssize_t n_rows, width
    cdef Py_ssize_t* slots  # by entry of a line
    cdef double* roots  # a line over the rows for each entry, and room for one for each group
    cdef double* gram  # with the stride of a vector's lines
    cdef double* fits
    cdef bint has_roots, has_gram
    cdef Py_ssize_t root_stride, root_capacity, gram_capacity, fit_capacity

    cdef bint prefers_roots(self, double width) noexcept nogil
    cdef int load(self) except -1 nogil
    cdef int load_roots(self) except -1 nogil
    cdef int load_gram(self) except -1 nogil
    cdef int need_gram(self) except -1 nogil
    cdef int to_rows(self, const double* lines, Py_ssize_t count, double* out, Py_ssize_t stride) except -1 nogil
    cdef int subtract_from_rows(self, const double* fits, Py_ssize_t stride, Py_ssize_t count,
                                double* out) except -1 nogil
    cdef int subtract(self, const double* lines, Py_ssize_t count, double* out) except -1 nogil
