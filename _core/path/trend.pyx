"""Guesses the next points of a path from the last ones.

Under squared error the lasso's coefficients are linear in alpha. Under other losses they are nearer to linear in some
power of it, down to its logarithm where the classes are almost separated. The last two steps show which.
"""

cimport cython
from libc.math cimport log, pow
from libc.string cimport memset

from ..model.penalty cimport Penalty, Piece
from .screen cimport Screen

cdef double LEAST_POWER = 0.01


@cython.final
cdef class Trend:
    def __cinit__(self, Screen screen, Penalty penalty):
        self.screen, self.penalty, self.power = screen, penalty, 1
        self.last = screen.arena.zeros(screen.objective.n_columns)
        self.step = screen.arena.zeros(screen.objective.n_columns)

    cdef void note(self, Py_ssize_t point, double alpha) noexcept nogil:
        """Takes a point of the checked batch as the last one. Another try at the same alpha only replaces it."""
        cdef const double* values = self.screen.point(point)
        cdef double intercept = self.screen.fits[point].intercept, along = 0, before = 0, step, weighted
        cdef bint moves_on = alpha < self.alpha
        cdef Py_ssize_t i, j
        for i in range(self.screen.n_watched):
            j = self.screen.watched[i]
            step = values[i] - self.last[j]
            if values[i] != 0 and self.last[j] != 0 and self.last[j] != self.step[j]:
                weighted = self.screen.objective.norms2[j] * self.step[j]
                along, before = along + weighted * step, before + weighted * self.step[j]
            self.last[j], self.step[j] = values[i], step if moves_on else self.step[j] + step
        step, self.last_intercept = intercept - self.last_intercept, intercept
        self.intercept_step = step if moves_on else self.intercept_step + step
        if not moves_on:
            self.alpha_before = self.alpha_before if alpha == self.alpha else 0
            self.alpha = alpha
            return
        if not self.screen.objective.is_quadratic and along > 0 and 0 < alpha and self.alpha < self.alpha_before:
            along *= log(self.alpha / self.alpha_before) / log(alpha / self.alpha)  # as if the steps were even
            self.power = min(max(2 * log(along / before) / log(alpha / self.alpha_before), LEAST_POWER), 1)
        self.alpha_before, self.alpha = self.alpha, alpha

    cdef void record(self, double alpha) noexcept nogil:
        """Adds a guess at that alpha to the batch, with each coefficient kept within its piece."""
        cdef Py_ssize_t index = self.screen.n_points, i, j
        cdef double* point = self.screen.point(index)
        cdef Piece piece
        self.screen.record(self.penalty.level(alpha))
        if not (self.penalty.convex and alpha < self.alpha and self.alpha < self.alpha_before):
            return
        cdef double steps = (1 - pow(alpha / self.alpha, self.power)) / (
            pow(self.alpha_before / self.alpha, self.power) - 1
        )
        self.screen.fits[index].intercept = self.screen.fit.intercept + steps * self.intercept_step
        for i in range(self.screen.n_watched):
            j = self.screen.watched[i]
            if point[i] != 0:
                piece = self.penalty.piece(j, alpha, point[i])
                point[i] = min(max(point[i] + steps * self.step[j], piece.low), piece.high)
        if self.screen.groups.count:
            self.stop_groups_at_zero(point)

    cdef void stop_groups_at_zero(self, double* point) noexcept nogil:
        cdef double* current = self.screen.packed
        cdef Py_ssize_t first = 0, i
        for i in range(self.screen.n_watched):
            current[i] = self.screen.coef[self.screen.watched[i]]
        while first < self.screen.n_watched:
            if self.screen.group_at(first).weight > 0 and self.screen.group_dot(point, current, first) <= 0:
                memset(point + first, 0, (self.screen.group_stop(first) - first) * sizeof(double))
            first = self.screen.group_stop(first)
