cimport cython

from ..runtime.memory cimport Arena
from ..runtime.team cimport Task, Team
from .cholesky cimport Cholesky
from .group_hessian cimport GroupHessian
from .group_terms cimport Curvature, GroupTerms


@cython.final
cdef class GroupFactor:
    cdef GroupTerms terms
    cdef GroupHessian hessian
    cdef Arena arena
    cdef Team team
    cdef Curvature curvature
    cdef bint by_rows
    cdef Cholesky factor, radial_factor
    # Of the first line.
    cdef Py_ssize_t* free  # its free entries; `by_rows`, followed by the lines of R that stand for the groups
    cdef Py_ssize_t* fixed
    cdef Py_ssize_t n_free, n_fixed
    cdef double* yields  # one over the diagonal where that is free, and else zero; followed by the weights
    # The groups that have a bend. With one line, each adds weight w w' to C^-1 `by_rows`, and else to C with w = u.
    cdef Py_ssize_t* bent
    cdef Py_ssize_t n_bent
    cdef double* weights
    cdef double* directions
    # The vectors being responded to.
    cdef double* slack
    cdef double* steps
    cdef Py_ssize_t count
    cdef double* moves  # of the groups along their u, in a line for each
    cdef double* lengths  # the same by bent group
    # Scratch.
    cdef double* matrix
    cdef double* packed
    cdef Py_ssize_t capacity, matrix_capacity, packed_capacity, move_capacity

    cdef int form(self, double alpha, const double* b, double damping) except -1 nogil
    cdef int respond(self, double* slack, double* steps, Py_ssize_t count) except -1 nogil

    cdef int reserve(self) except -1 nogil
    cdef double* square_matrix(self, Py_ssize_t size) except NULL nogil
    cdef double* packed_lines(self, Py_ssize_t count, Py_ssize_t stride) except NULL nogil
    cdef int decompose(self, Cholesky factor, Py_ssize_t size) except -1 nogil
    cdef int form_by_entries(self) except -1 nogil
    cdef int form_by_rows(self) except -1 nogil
    cdef int form_radial(self) except -1 nogil
    cdef int for_each_vector(self, Task task) except -1 nogil
    cdef int subtract_response(self) except -1 nogil
    cdef int solve_by_entries(self) except -1 nogil
    cdef int take_fixed_steps(self, Py_ssize_t count, double* scratch) except -1 nogil
    cdef void add_along(self, const double* weights, const double* directions, const double* line,
                        double* out) noexcept nogil
