from ..model.objective cimport Objective
from ..model.penalty cimport Penalty
from .screen cimport Screen
from .trend cimport Trend

cdef double ROUGH_TOL  # where a `rough` request stops

cdef enum Verdict:
    ACCEPT
    RETRY  # from the check's accurate gradient
    OTHER_ROUTE  # the point is for the other stepper to finish
    START_OVER  # from no fit


# What the loop asks of a batch.
cdef struct Request:
    const double* alphas
    Py_ssize_t count
    double tol
    bint rough  # many columns are still to come, so it would be a waste to finish the fit without them
    double left  # to explain, at the last point that was certified
    Py_ssize_t max_sweeps, first_max_sweeps  # the first point may have used some
    Py_ssize_t* sweeps  # to report, for each point


cdef class Stepper:
    cdef Screen screen
    cdef Objective objective
    cdef Penalty penalty
    cdef Trend trend  # None if it starts each point from the one before
    cdef Stepper rival  # None if it has none
    cdef double budget  # of a rival: the work of the stepper that gave way to it
    cdef bint needs_gram  # of the watched columns
    cdef double progress  # a retry that leaves more than this share of the gap has stalled

    cdef bint gives_way(self, double alpha, Py_ssize_t count) noexcept nogil
    cdef bint is_better_at_first(self, Py_ssize_t count) noexcept nogil
    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t plan(self, Request* request) noexcept nogil
    cdef Py_ssize_t improve(self, Request request) except -1 nogil
    cdef Verdict judge(self, Py_ssize_t point, double alpha, bint within_tol) noexcept nogil
    cdef void next_point(self) noexcept nogil
