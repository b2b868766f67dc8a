cimport cython
from libc.stdint cimport int8_t

from ..runtime.memory cimport Arena
from ..runtime.team cimport Team
from .matrix cimport DenseMatrix


# Work on some columns of X, which is done while they are in the cache.
cdef struct Visitor:
    int (*visit)(void* owner, Py_ssize_t first, Py_ssize_t count) except -1 nogil
    void* owner


cdef bint can_pay(DenseMatrix X) noexcept


@cython.final
cdef class CoarseMatrix:
    cdef Arena arena
    cdef object lock
    cdef DenseMatrix X  # None until it is made
    cdef int8_t* bytes  # NULL if X has bytes itself
    # By column.
    cdef double* centres
    cdef double* steps
    cdef double* errors

    cdef bint make(self, DenseMatrix X, Visitor visitor, Team team) except -1
    cdef int correlate(self, double* vectors, Py_ssize_t stride, Py_ssize_t n_vectors, const double* offsets,
                       double* out, Py_ssize_t out_stride, double* sizes, Arena arena, Team team) except -1 nogil
