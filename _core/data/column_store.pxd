cimport cython

from ..runtime.kernels cimport Lines
from ..runtime.memory cimport Arena
from .columns cimport Columns
from .matrix cimport DenseMatrix, Matrix


@cython.final
cdef class ColumnStore:
    cdef Matrix X
    cdef Arena arena
    cdef const double* means
    cdef const double* roots
    cdef bint is_remote
    cdef bint is_raw  # the copies are X's own bytes
    cdef Lines lines
    cdef Py_ssize_t count, capacity, hand, visit
    cdef Py_ssize_t* line_of  # by column; -1 without a copy
    cdef Py_ssize_t* column_in  # by line
    cdef Py_ssize_t* last_visits  # by line
    cdef Py_ssize_t* picked
    cdef double* picked_means  # NULL unless `is_raw`

    cdef int fetch(self, const Py_ssize_t* kept, Py_ssize_t n_kept, const Py_ssize_t* wanted, Py_ssize_t n_wanted,
                   Columns owner) except -1 nogil
    cdef int reserve(self, Py_ssize_t count) except -1 nogil
    cdef Py_ssize_t free_line(self, Py_ssize_t needed) noexcept nogil
    cdef int gather(self, DenseMatrix source, const Py_ssize_t* places, Py_ssize_t count, Columns owner) except -1 nogil
    cdef Lines pick(self, const Py_ssize_t* columns, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil
    cdef void clear(self) noexcept nogil
