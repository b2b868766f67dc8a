cimport cython

from .kdtree cimport Tree
from .memory cimport Arena
from .search cimport Search
from .team cimport Team

cdef enum:
    BATCH = 96  # queries that share each pass over the points


@cython.final
cdef class Screen:
    cdef const Tree* tree
    cdef Arena arena
    cdef float* narrowed
    cdef double* centre
    cdef double* scale
    cdef double unit, error
    cdef Py_ssize_t n_blocks

    cdef Py_ssize_t scratch_size(self) noexcept nogil
    cdef int search(self, Search* searches, Py_ssize_t count, void* scratch) except -1 nogil


cdef Screen make_screen(const Tree* tree, Team team)
cdef bint can_screen(const Search* search) noexcept nogil
cdef double screen_work(const Tree* tree, Py_ssize_t k, Py_ssize_t n_queries) noexcept nogil
cdef int scan_all(Search* searches, Py_ssize_t count) except -1 nogil
