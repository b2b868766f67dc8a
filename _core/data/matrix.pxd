cimport cython

from ..runtime.kernels cimport Lines, SparseLines
from ..runtime.team cimport Team


cdef class Matrix:
    cdef readonly Py_ssize_t n_rows, n_columns, n_stored
    cdef Py_ssize_t n_lines, length
    cdef bint by_rows  # whether a line is a row
    cdef object owner

    cdef int multiply(self, bint transposed, const double* shift, const double* vectors, Py_ssize_t stride,
                      Py_ssize_t n_vectors, double* out, Py_ssize_t out_stride, Team team) except -1 nogil


@cython.final
cdef class DenseMatrix(Matrix):
    cdef Lines lines


@cython.final
cdef class SparseMatrix(Matrix):
    cdef SparseLines lines

    cdef Py_ssize_t count_parts(self) noexcept nogil


cdef int dense_dots(Lines lines, Py_ssize_t n_lines, Py_ssize_t length, const double* vectors,
                    Py_ssize_t stride, Py_ssize_t n_vectors, double sign, double* out, Py_ssize_t out_stride,
                    Team team) except -1 nogil

cdef int dense_combine(Lines lines, Py_ssize_t n_lines, Py_ssize_t length, const double* weights,
                       Py_ssize_t stride, Py_ssize_t n_vectors, double sign, double* out,
                       Py_ssize_t out_stride, Team team) except -1 nogil
