cimport cython

from ..runtime.memory cimport Arena

cdef double DECIDED  # how near to 0 or 1 the evidence for a side must be


cdef struct Lengths:
    double primal, dual


@cython.final
cdef class Kinks:
    cdef Arena arena
    cdef Py_ssize_t count, capacity
    # What each one is.
    cdef double* width
    cdef double* base
    cdef double* softness
    # Where it stands.
    cdef double* z
    cdef double* t
    cdef double* s  # 1 - t, with its own digits
    cdef double* above
    cdef double* below
    # A step: dt = d (dz + h).
    cdef double* d
    cdef double* h
    cdef double* dz
    cdef double* dt
    cdef double* d_above
    cdef double* d_below
    cdef double* push  # base + t + d h
    cdef double* sides  # 1 or -1 if z seems to end on that side of the kink, and 0 if at it

    cdef int reserve(self, Py_ssize_t count) except -1 nogil
    cdef void add(self, double low, double high, double softness) noexcept nogil
    cdef void centre(self, double barrier) noexcept nogil
    cdef double aim_at_optimum(self, Py_ssize_t n_eased, double easing) noexcept nogil
    cdef Lengths predict(self) noexcept nogil
    cdef Py_ssize_t choose_sides(self) noexcept nogil
    cdef double gap_after(self, Lengths lengths) noexcept nogil
    cdef void aim_at_centre(self, double barrier, double share) noexcept nogil
    cdef Lengths correct(self) noexcept nogil
    cdef Lengths longest(self) noexcept nogil
    cdef void advance(self, Lengths lengths) noexcept nogil

    cdef void fix_sides(self, double share) noexcept nogil
    cdef void aim_at_face(self, const double* z, double share) noexcept nogil
    cdef double advance_on_face(self, double* z) noexcept nogil
    cdef double mismatch(self, const double* z, const double* t) noexcept nogil
