from ..data.columns cimport Columns, Points
from ..runtime.team cimport Team


# The loss at one point. The caller sets `intercept`, and an objective fills in the rest.
cdef struct Fit:
    double intercept  # where every column is at its mean
    double deviance  # twice the mean loss
    double bulk  # the same, with the loss of an outlier capped
    double mismatch  # the loss's part of the gap at the residuals, where those are not its exact slopes
    double spread  # the loss's part of the gap at s times the residuals is at most (1 - s)^2 spread
    double imbalance  # the gradient of the intercept
    double doubt  # how far removing a unit of that can move a gradient, over its column's norm
    double imbalance_limit  # removing that much would take all the residuals of one sign
    double curvature  # the mean over the rows
    double stiffness  # its root mean square: what a unit of rounding in the predictors does to the residuals


# In the loss of a row.
cdef enum Kinkedness:
    NO_KINKS
    ROUNDED
    SHARP


cdef class Objective:
    cdef Columns columns
    cdef Team team
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef Py_ssize_t n_predictors  # of each row: one, or one for each class
    cdef Py_ssize_t n_coefs  # any columns after these are intercepts, whose gradients count as `Fit.imbalance`
    cdef bint is_remote  # then it can only be pulled, and each round is a pass for many machines
    cdef Py_ssize_t max_points  # of a batch, for memory's sake
    cdef const double* norms  # of the columns
    cdef const double* norms2
    # With every coefficient zero.
    cdef Fit null
    cdef double scale  # the root of its bulk deviance: what tolerances are relative to
    cdef double reach  # a sizeable change of a predictor
    cdef double unit  # from that to the size of the residuals, which has other units under most losses
    cdef double* null_gradient
    # The Hessian, which for squared error is the Gram matrix.
    cdef bint is_quadratic
    cdef Kinkedness kinks
    cdef const double* squares  # its diagonal, by column
    cdef const double* lengths  # their roots
    cdef const double* whole_gram  # if it is at hand; then each column is its own slot
    cdef Py_ssize_t gram_stride, max_slots
    cdef bint has_roots  # see `hessian_roots`

    cdef int use_columns(self, Columns columns) except -1
    cdef int evaluate(self, Points points, Fit* fits, double* gradients, Py_ssize_t stride) except -1 nogil
    cdef int hold(self, Points points, Fit* fits) except -1 nogil
    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil
    cdef int hessian_rows(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count, double* gram,
                          Py_ssize_t stride) except -1 nogil
    cdef int hessian_roots(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                           Py_ssize_t stride) except -1 nogil
    cdef double curvature(self, Points direction, double* gradients) except -1 nogil
    cdef int times_hessians(self, Points directions, double* out, Py_ssize_t stride) except -1 nogil
    cdef void update_squares(self, const Py_ssize_t* columns, Points points, Py_ssize_t point) noexcept nogil
    cdef double gram_work(self, double count, double entries) noexcept nogil
    cdef double weighing_work(self, Py_ssize_t n_points) noexcept nogil
    cdef int need_rows(self) except -1 nogil
