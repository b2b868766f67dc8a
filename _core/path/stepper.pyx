"""What the path loop knows of the ways to improve points. They are in `step/`."""

from ..model.penalty cimport Penalty
from ..runtime.abstract cimport not_implemented
from .screen cimport Screen
from .trend cimport Trend

ROUGH_TOL = 1e-2


cdef class Stepper:
    def __cinit__(self, Screen screen, Penalty penalty, Trend trend, *settings):
        self.screen, self.objective, self.penalty, self.trend = screen, screen.objective, penalty, trend
        self.progress = 0.5

    cdef bint gives_way(self, double alpha, Py_ssize_t count) noexcept nogil:
        """Whether its rival is expected to solve `count` alphas from that one sooner."""
        return False

    cdef bint is_better_at_first(self, Py_ssize_t count) noexcept nogil:
        """Whether, as a rival, it should take the rough solves that only find the support."""
        return False

    cdef double work(self, double alpha, Py_ssize_t count) noexcept nogil:
        """To solve that many, if it is a rival."""
        return not_implemented()

    cdef Py_ssize_t plan(self, Request* request) noexcept nogil:
        """How many of the alphas it takes in one batch. It may also tell the screen how many columns to watch."""
        return not_implemented()

    cdef Py_ssize_t improve(self, Request request) except -1 nogil:
        """Records a point in the screen for each of the first alphas, on the watched columns. Returns how many."""
        return not_implemented()

    cdef Verdict judge(self, Py_ssize_t point, double alpha, bint within_tol) noexcept nogil:
        """Of a point that has been checked against all columns."""
        return ACCEPT if within_tol else RETRY

    cdef void next_point(self) noexcept nogil:
        """Tells it that the loop has moved on to another alpha."""
