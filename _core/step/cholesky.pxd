cimport cython

from ..runtime.memory cimport Arena
from ..runtime.team cimport Team

cdef enum:
    BLOCK = 24  # columns appended at a time


# Rows of a whole matrix that is being factored.
cdef struct Panel:
    void* factor
    const double* matrix
    Py_ssize_t stride, size, first, stop, per_task


@cython.final
cdef class Cholesky:
    cdef Py_ssize_t size, capacity, stride
    cdef double* upper
    cdef double* inverse_diagonal
    cdef double* staged  # BLOCK rows
    cdef double rejected_pivot  # squared
    cdef Arena arena

    cdef int reserve(self, Py_ssize_t size) except -1 nogil
    cdef Py_ssize_t append(self, Py_ssize_t count, double smallest_share, Team team) except -1 nogil
    cdef bint factor(self, const double* matrix, Py_ssize_t stride, Py_ssize_t size, double weakest,
                     unsigned char* kept, Team team) except -1 nogil
    cdef bint factor_corner(self, Panel panel, double weakest, unsigned char* kept) noexcept nogil
    cdef void subtract_rows(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t row, Py_ssize_t end_row,
                            Py_ssize_t column, Py_ssize_t end_column) noexcept nogil
    cdef void scale_row(self, Py_ssize_t i, Py_ssize_t column, Py_ssize_t end_column) noexcept nogil
    cdef void make_identity(self, Py_ssize_t i) noexcept nogil
    cdef void accept(self, const double* column, double pivot) noexcept nogil
    cdef void drop(self, Py_ssize_t position, double* forward) noexcept nogil
    cdef int solve_many(self, double* vectors, Py_ssize_t count, bint both_ways, Team team) except -1 nogil
    cdef void solve_forward(self, double* vectors, Py_ssize_t n_vectors) noexcept nogil
    cdef void solve_backward(self, double* vectors, Py_ssize_t n_vectors) noexcept nogil
