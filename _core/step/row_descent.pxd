from ..data.columns cimport MAX_POINTS
from ..path.stepper cimport Stepper
from .sweeps cimport Sweeps


cdef class RowDescent(Stepper):
    cdef Py_ssize_t exact_up_to  # nonzeros, up to which it leaves a point for the other stepper to finish
    cdef double usual_iterations, fewest_iterations  # of a batch
    cdef bint moves_singly  # it can minimize over one coordinate exactly
    cdef Sweeps sweeper  # None where it does not apply
    cdef const double* alphas
    cdef Py_ssize_t n_points, stride, capacity, n_free, iterations, sweeps
    cdef Py_ssize_t moves  # of single coordinates, since the gradients were computed
    cdef bint[MAX_POINTS] done, stuck
    cdef double[MAX_POINTS] dampings
    cdef Py_ssize_t* free_positions
    cdef Py_ssize_t* free_slots
    # One row for each point.
    cdef double* gradients
    cdef double* slack
    cdef double* curvatures
    cdef double* preconditioner  # zero where the coordinate is not free
    cdef double* steps
    cdef double* search
    cdef double* start

    cdef int reserve(self) except -1 nogil
    cdef int solve(self, Py_ssize_t max_sweeps, double tol) except -1 nogil
    cdef double reduction(self, bint all_free, bint rough, Py_ssize_t entered, double tol, double gap) noexcept nogil
    cdef int refresh_residuals(self) except -1 nogil
    cdef int drop_bad_guesses(self) except -1 nogil
    cdef bint sweep_in_lanes(self, Py_ssize_t max_sweeps, double tol) except -1 nogil
    cdef int cycle(self, Py_ssize_t max_sweeps, double tol) except -1 nogil
    cdef double minimize(self, Py_ssize_t k, Py_ssize_t i) except? -1 nogil
    cdef bint release(self, Py_ssize_t k, Py_ssize_t i, double noise) noexcept nogil
    cdef Py_ssize_t sweep(self, Py_ssize_t k, double noise) except -1 nogil
    cdef int choose_free(self) except -1 nogil
    cdef void add_curvature(self, Py_ssize_t k, const double* search, double* product) noexcept nogil
    cdef void precondition(self, Py_ssize_t k, const double* slack, double* out) noexcept nogil
    cdef int conjugate_gradients(self, double reduction) except -1 nogil
    cdef void move_along(self, Py_ssize_t k, double length) noexcept nogil
    cdef int take_steps(self) except -1 nogil
