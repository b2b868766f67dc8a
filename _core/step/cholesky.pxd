cimport cython

from ..runtime.memory cimport Arena
from ..runtime.team cimport Team

cdef enum:
    BLOCK = 24  # columns appended at a time


@cython.final
cdef class Cholesky:
    cdef Py_ssize_t size, capacity, stride
    cdef double* upper
    cdef double* inverse_diagonal
    cdef double* staged  # BLOCK rows
    cdef double rejected_pivot  # squared
    cdef Arena arena

    cdef int reserve(self, Py_ssize_t size) except -1 nogil
    cdef Py_ssize_t append(self, Py_ssize_t count, double smallest_share) noexcept nogil
    cdef bint factor(self, const double* matrix, Py_ssize_t stride, Py_ssize_t size, double weakest,
                     unsigned char* kept, Team team) except -1 nogil
    cdef void accept(self, const double* column, double pivot) noexcept nogil
    cdef void drop(self, Py_ssize_t position, double* forward) noexcept nogil
    cdef void solve_forward(self, double* vectors, Py_ssize_t n_vectors) noexcept nogil
    cdef void solve_backward(self, double* vectors, Py_ssize_t n_vectors) noexcept nogil
