from ..data.columns cimport Columns, Points, Run
from ..runtime.kernels cimport Tally
from .objective cimport Fit, Objective

cdef double SAMPLED_ROWS
cdef Py_ssize_t TALLY_SIZE  # in doubles

cdef enum:
    NO_POINT = -1
    EVERY_POINT = -2


cdef class SmoothObjective(Objective):
    cdef Py_ssize_t row_stride, state_size, n_sums
    cdef double* fit_scales  # by row: from -A coef to the predictor's units
    cdef double magnitude  # of the terms that cancel in the mean loss
    cdef const double* widths  # of the penalty, where it has no bounds
    # The points being evaluated.
    cdef Fit* fits
    cdef Tally* tallies  # by part of the rows, and then by point
    cdef Py_ssize_t traced  # the point whose state is wanted
    cdef double* traced_state
    # The Hessian of `hessian_rows`.
    cdef double* state
    cdef double traced_curvature, hessian_curvature  # of the fits at those two points
    cdef double most_rows  # that it may be estimated from; 0 for all
    cdef bint is_inexact
    cdef bint is_delicate  # the rows have been asked for digits that a Hessian lacks, so it must agree with them
    cdef double total_weight  # the intercept's entry
    cdef double* shifts  # by slot: the intercept's row, over that
    cdef double* own_squares
    cdef double* own_lengths
    # For `hold_with_intercepts`: a vector over the rows and a state for each point.
    cdef double* vectors
    cdef double* point_states
    cdef Py_ssize_t vector_capacity, point_capacity

    cdef void rewrite(self, Py_ssize_t part, Run run) noexcept nogil
    cdef void fill(self, Py_ssize_t point, Py_ssize_t n_parts) noexcept nogil
    cdef int form_hessian(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil
    cdef double weigh(self, double* vector, const double* state, Py_ssize_t point) noexcept nogil
    cdef double square(self, Py_ssize_t slot, const double* state) noexcept nogil
    cdef double least_share(self, double count) noexcept nogil
    cdef double rewriting_work(self, Py_ssize_t n_points) noexcept nogil

    cdef void give_sums(self, Py_ssize_t point, double* sums) noexcept nogil
    cdef void take_sums(self, Py_ssize_t point, const double* sums) noexcept nogil

    cdef tuple traced_hessian(self, const Py_ssize_t[::1] columns)
    cdef int prepare_hessians(self) except -1
    cdef int prepare(self, Columns columns, Columns rows, Py_ssize_t state_size) except -1
    cdef void measure_null(self, double residual_square) noexcept nogil
    cdef double* state_of(self, Py_ssize_t point) noexcept nogil
    cdef Py_ssize_t start_rewriting(self, Fit* fits, Py_ssize_t n_points, double work) except -1 nogil
    cdef void finish_rewriting(self, Py_ssize_t n_parts, Py_ssize_t n_points) noexcept nogil
    cdef int pull(self, Points points, Fit* fits, double* out, Py_ssize_t stride) except -1 nogil
    cdef void adopt_traced_state(self) noexcept nogil
    cdef int reserve_vectors(self, Py_ssize_t count) except -1 nogil
    cdef int reserve_states(self, Py_ssize_t n_points) except -1 nogil
