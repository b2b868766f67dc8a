from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from ..data.columns cimport MAX_POINTS, Points
from ..model.objective cimport Fit, Objective
from ..runtime.kernels cimport Trials
from ..runtime.memory cimport Arena
from .working_set cimport WorkingSet


cdef inline Trials trials_of(const double* scales, const double* levels, const double* margins, const double* sizes,
                             Py_ssize_t count) noexcept nogil:
    """Cython's own constructor would copy an array to where the struct's pointer points."""
    return Trials(scales, levels, margins, sizes, count)


# The penalty's groups, each in units that give its longest column a norm of 1. In those, with t = stretch * b, it pays
# alpha (weight |t|_2 + l1 |t|_1 + l2 |t|_2^2 / 2).
cdef struct Group:
    Py_ssize_t first, stop  # in the list of members
    double weight, l1, l2


cdef struct Member:
    Py_ssize_t column
    double stretch
    double length  # the column's norm in those units


cdef struct Groups:
    Py_ssize_t count  # 0 if the penalty has none
    Group* each
    const Py_ssize_t* of  # by column
    Member* members  # the columns that can be nonzero
    double* stretches  # theirs again, by column


cdef class Batch:
    cdef Objective objective
    cdef WorkingSet working
    cdef Arena arena

    # By column. Zero is optimal while max(g up, -g down) <= level * width; all three are over the norm.
    cdef double* up
    cdef double* down
    cdef double* width
    cdef double* coef  # the current point
    cdef Fit fit  # of the point that the batch started from
    cdef const double* gradient  # at that point
    cdef double* worst  # scratch
    cdef Py_ssize_t* listed  # scratch
    cdef char* is_watched

    cdef Py_ssize_t* watched  # followed by the unwatched columns that the last check caught
    cdef Py_ssize_t* watched_slots
    cdef Py_ssize_t n_watched, n_caught, n_eligible, n_unpenalized, n_support
    cdef bint all_free  # the penalty is a sum of squares, without bounds
    cdef Groups groups  # the members of one are watched, or caught, together and side by side

    # The batch. Points are stored by position in `watched`, their gradients by column.
    cdef Py_ssize_t n_points, max_points, points_capacity, point_stride, gradient_stride
    cdef double* points
    cdef double* packed
    cdef Py_ssize_t* packed_slots
    cdef double* gradients
    cdef double[MAX_POINTS] levels, noises
    cdef Fit[MAX_POINTS] fits
    cdef bint is_evaluated  # a stepper has left every column's gradient, and the fits
    cdef bint is_held  # a stepper has left the fits, and residuals that the points alone do not give
    cdef Py_ssize_t n_valid, resumed, n_checks
    cdef bint may_estimate
    cdef bint is_estimated  # only the watched and the caught columns of valid points have exact gradients
    cdef Py_ssize_t[MAX_POINTS] anchors  # if they are fewer than the points, only they have every column's gradient
    cdef Py_ssize_t n_anchors, thinning_pause
    cdef bint cancels  # terms of the fit are far larger than the scale

    cdef int begin(self, Py_ssize_t count, bint with_gram) except -1 nogil
    cdef void record(self, double level) noexcept nogil
    cdef Py_ssize_t check(self) except -1 nogil
    cdef void find_caught(self) noexcept nogil
    cdef void list_suspects(self, Trials trials) noexcept nogil
    cdef void confirm_suspects(self) noexcept nogil
    cdef void worst_excess(self, const double* gradients, Trials trials, double* out) noexcept nogil
    cdef bint can_estimate(self) except -1 nogil
    cdef bint estimate_from_anchors(self) except -1 nogil
    cdef bint estimate_each(self) except -1 nogil
    cdef double blend_share(self, Py_ssize_t k, Py_ssize_t* anchor) noexcept nogil
    cdef double point_terms(self, Py_ssize_t k) noexcept nogil
    cdef double point_noise(self, Py_ssize_t k) noexcept nogil
    cdef void fill_in(self, Py_ssize_t k) noexcept nogil
    cdef int exact_gradients(self, Py_ssize_t n_points, double* out) except -1 nogil
    cdef void resume_from(self, Py_ssize_t point) noexcept nogil

    cdef inline double* point(self, Py_ssize_t k) noexcept nogil:
        return self.points + k * self.point_stride

    cdef inline double* point_gradient(self, Py_ssize_t k) noexcept nogil:
        return self.gradients + k * self.gradient_stride

    cdef inline double excess(self, Py_ssize_t j, double g, double level) noexcept nogil:
        """How far a zero coefficient is from optimal, over its column's norm. Not positive if it is optimal."""
        return max(g * self.up[j], -g * self.down[j]) - level * self.width[j]

    cdef inline Group* group_at(self, Py_ssize_t position) noexcept nogil:
        """Of a position in the watch list."""
        return self.groups.each + self.groups.of[self.watched[position]]

    cdef inline Py_ssize_t group_stop(self, Py_ssize_t first) noexcept nogil:
        """The position after the group that starts there."""
        return first + self.group_at(first).stop - self.group_at(first).first

    cdef inline const Member* members_at(self, Py_ssize_t first) noexcept nogil:
        """By position, for the group that starts at that one."""
        return self.groups.members + (self.group_at(first).first - first)

    cdef inline double group_dot(self, const double* a, const double* b, Py_ssize_t first) noexcept nogil:
        """Of two points, over the group that starts at that position, in its units."""
        cdef const Member* members = self.members_at(first)
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(first, self.group_stop(first)):
            total += (members[i].stretch * a[i]) * (members[i].stretch * b[i])
        return total

    cdef inline double group_norm(self, const double* point, Py_ssize_t first) noexcept nogil:
        return sqrt(self.group_dot(point, point, first))

    cdef inline double noise(self, double terms) noexcept nogil:
        """The rounding error of a gradient over its column's norm, where `terms` is sum |b_j| norm_j."""
        return 16 * DBL_EPSILON * (self.objective.scale + terms)

    cdef inline double noise_at(self, Py_ssize_t k, double terms) noexcept nogil:
        """The same at an evaluated point. Squared error has y centred, so there the intercept is not a term."""
        if self.objective.is_quadratic:
            return self.noise(terms)
        terms += fabs(self.fits[k].intercept) + 0.1 * self.objective.reach
        return self.objective.unit * self.noise(self.fits[k].stiffness * terms / self.objective.unit)
