cimport cython

from ..data.columns cimport MAX_POINTS
from ..model.penalty cimport ElasticNetPenalty
from ..path.screen cimport Screen
from ..runtime.kernels cimport SweptColumns, SweptGroup, SweptPoints
from ..runtime.memory cimport Arena


@cython.final
cdef class Sweeps:
    cdef Screen screen
    cdef ElasticNetPenalty penalty
    cdef Arena arena
    cdef SweptColumns columns
    cdef Py_ssize_t* positions  # in the watch list, of the columns that are swept
    cdef Py_ssize_t size
    cdef double* units  # a coefficient's, in the sweeps
    cdef Py_ssize_t widest  # group
    cdef double* curvatures  # by group, once they are known
    cdef double* by_row  # zeros, between uses
    # The batch that is being improved.
    cdef const double* alphas
    cdef const double* gradients
    cdef const double* goals
    cdef Py_ssize_t count, max_sweeps, block_size
    cdef Py_ssize_t[MAX_POINTS] sweeps  # of each block of lanes
    cdef float* memory

    cdef void choose(self, bint takes_all) noexcept nogil
    cdef bint is_near_entry(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t k) noexcept nogil
    cdef int load(self) except -1 nogil
    cdef SweptGroup describe(self, Py_ssize_t first) noexcept nogil
    cdef double largest_curvature(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef Py_ssize_t improve(self, const double* alphas, Py_ssize_t count, const double* gradients, const double* goals,
                            Py_ssize_t max_sweeps, bint takes_all) except -1 nogil
    cdef SweptPoints read_points(self, Py_ssize_t first, Py_ssize_t count, float* memory) noexcept nogil
    cdef void write_points(self, Py_ssize_t first, Py_ssize_t count, SweptPoints points) noexcept nogil
    cdef int improve_block(self, Py_ssize_t block, float* memory) except -1 nogil
