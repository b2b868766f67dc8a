cimport cython

from ..path.screen cimport Screen
from .kinks cimport Lengths


cdef struct Cone:
    Py_ssize_t first, stop  # positions in the watch list
    double top, d_top  # the bound on |z|, and its step
    double d, bend  # a step has dw = push - w - d (dz - bend a a'dz)
    double lead, rest  # and d_top = rest - lead a'dz
    bint at_apex  # where z seems to end


@cython.final
cdef class Cones:
    cdef Screen screen
    cdef Cone* cones
    cdef Py_ssize_t count
    # By position in the watch list.
    cdef double* widths
    cdef double* z
    cdef double* w
    cdef double* dz
    cdef double* dw
    cdef double* a
    cdef double* push

    cdef void load(self, double alpha, double wall, double noise, const double* point) noexcept nogil
    cdef double total(self) noexcept nogil
    cdef void centre(self, double barrier) noexcept nogil
    cdef double aim(self, double barrier) noexcept nogil
    cdef void add_curvature(self, double* gram, Py_ssize_t stride) noexcept nogil
    cdef void add_pulls(self, double* pulls) noexcept nogil
    cdef void follow(self, const double* step) noexcept nogil
    cdef Lengths longest(self, Lengths lengths) noexcept nogil
    cdef Py_ssize_t choose_sides(self) noexcept nogil
    cdef double gap_after(self, Lengths lengths) noexcept nogil
    cdef bint advance(self, Lengths lengths) noexcept nogil

    cdef void fix_sides(self, double share) noexcept nogil
    cdef void aim_at_face(self, const double* point, double share) noexcept nogil
    cdef double advance_on_face(self) noexcept nogil
    cdef double mismatch(self, const double* point) noexcept nogil
    cdef void snap(self, double* point, double furthest) noexcept nogil
