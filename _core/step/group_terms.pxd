cimport cython

from ..model.penalty cimport Penalty
from ..path.screen cimport Screen
from ..runtime.memory cimport Arena


cdef struct Term:
    Py_ssize_t first, stop  # its entries in a line
    double weight, l1, l2
    bint is_even  # they have one stiffness, and no bounds but zero


# The penalty's Hessian at a point, plus a damping: on a group's free entries, diag(diagonal) - bend u u'.
cdef struct Curvature:
    double* diagonal  # for one line; zero for an entry that is not free
    double* units  # u
    double* bends  # by group
    double* radial  # by group: 1 - bend sum u^2 / diagonal


@cython.final
cdef class GroupTerms:
    cdef Screen screen
    cdef Penalty penalty
    cdef Arena arena
    cdef Term* terms
    cdef Py_ssize_t count, capacity
    cdef Py_ssize_t n_lines, width, line, size
    cdef bint is_bounded, has_kinks  # at single entries; neither if there are several lines
    # For one line.
    cdef double* stretches
    cdef double* inverse_stretches
    cdef double* lowers
    cdef double* uppers
    cdef double* squares  # the loss's curvature
    cdef double* lengths  # its root
    cdef double* stiffness  # that curvature, evened out over a group where it is nearly even
    cdef double* softness  # one over that

    cdef int load(self) except -1 nogil
    cdef void measure(self) noexcept nogil
    cdef void read(self, const double* values, const double* scales, double* out) noexcept nogil
    cdef void write(self, const double* vector, const double* scales, double* out) noexcept nogil
    cdef void write_point(self, const double* b, double* point) noexcept nogil
    cdef void scale(self, const double* vector, const double* scales, double* out) noexcept nogil
    cdef void clip(self, const double* b, double* out) noexcept nogil
    cdef double value(self, double alpha, const double* b, double* sums) noexcept nogil
    cdef void shrink(self, double alpha, double share, const double* y, double* b, double* sums) noexcept nogil
    cdef void shrink_unevenly(self, const Term* term, double alpha, double share, double norm, double* b) noexcept nogil
    cdef double reach(self, const double* b, double* sums) noexcept nogil
    cdef double distance(self, double alpha, const double* b, const double* gradient, double goal, double* slack,
                         double* sums) noexcept nogil
    cdef int bend(self, double alpha, const double* b, double damping, Curvature out) except -1 nogil
