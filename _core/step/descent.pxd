cimport cython

from .active_set cimport ActiveSet
from ..model.objective cimport Objective
from ..runtime.memory cimport Arena
from ..model.penalty cimport Penalty, Piece
from ..path.screen cimport Screen
from ..path.working_set cimport WorkingSet

cdef enum:
    ALWAYS_FACTORED = 1000  # nonzeros up to which a fit is finished exactly


cdef struct Candidate:
    double change
    Py_ssize_t column


@cython.final
cdef class GramDescent:
    cdef Objective objective
    cdef Penalty penalty
    cdef Screen screen
    cdef WorkingSet working
    cdef ActiveSet active
    cdef Arena arena
    cdef double alpha, noise, accuracy, stale_solves
    cdef bint stale, admits_weak
    cdef bint diverged  # once, so weak pivots stay out for good
    cdef double* coef
    cdef Py_ssize_t capacity
    cdef Py_ssize_t* support  # in order of entry; may list zeros
    cdef Py_ssize_t n_support
    cdef char* in_support
    cdef char* parked  # held still for now, because its pivot is weak
    cdef Py_ssize_t n_parked, n_resting, ties  # the resting are parked with nothing to gain
    # By slot.
    cdef double* gradient
    cdef double* unsynced  # steps that the gradient does not reflect yet
    # By position in the active set.
    cdef Piece* pieces
    cdef double* own_gradient
    cdef double* slack  # gradient less the penalty's slope
    cdef double* forward
    cdef double* direction
    # Scratch.
    cdef Candidate* candidates
    cdef Py_ssize_t* moved
    cdef Py_ssize_t* asked
    cdef double* scratch

    cdef int reserve(self, Py_ssize_t size) except -1 nogil
    cdef int start(self, const double* gradient) except -1 nogil
    cdef Py_ssize_t solve(self, double alpha, Py_ssize_t max_sweeps, double enough) except -1 nogil
    cdef bint release_parked(self) noexcept nogil
    cdef bint is_far_out(self, Py_ssize_t j) noexcept nogil
    cdef double sweep(self, double tolerance) noexcept nogil
    cdef double change(self, Py_ssize_t j, double new) noexcept nogil
    cdef int update_active_set(self) except -1 nogil
    cdef void drop_outdated(self) noexcept nogil
    cdef int resolve_dependence(self) except -1 nogil
    cdef double load_members(self) noexcept nogil
    cdef double newton(self, Py_ssize_t max_steps) except -1 nogil
    cdef int follow_direction(self) except -1 nogil
    cdef double backtrack(self, double length) noexcept nogil
    cdef Py_ssize_t first_boundary(self, const double* direction, Py_ssize_t count, double* length) noexcept nogil
    cdef void advance(self, const double* direction, Py_ssize_t count, double length,
                      Py_ssize_t blocker) noexcept nogil
    cdef int sync_gradient(self) except -1 nogil
