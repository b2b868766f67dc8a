"""The accepted points of a path, stored as their nonzeros."""

cimport cython

from .certificate cimport Certificate
from ..model.objective cimport Objective
from ..runtime.memory cimport Arena
from .screen cimport Screen

import numpy as np

cdef object zeros = np.zeros, empty = np.empty, INDEX = np.dtype(np.intp)

cdef enum:  # the facts of a point, in the order of the fields of `Trace`
    ALPHAS
    INTERCEPTS
    DEVIANCES
    CURVATURES
    CERTIFICATES
    LEFT
    SWEEPS
    N_FACTS


@cython.final
cdef class Record:
    def __cinit__(self, Objective objective):
        self.objective, self.arena = objective, Arena()

    cdef int add(self, Screen screen, Py_ssize_t point, double alpha, Certificate proof,
                 Py_ssize_t sweeps) except -1 nogil:
        cdef const double* values = screen.point(point)
        cdef Py_ssize_t i, count = self.n_entries
        if count + screen.n_watched > self.entries_capacity:
            self.entries_capacity = 2 * count + 4 * screen.max_points * screen.n_watched
            self.entries = <Entry*>self.arena.resize(
                self.entries, count * sizeof(Entry), self.entries_capacity * sizeof(Entry)
            )
        for i in range(screen.n_watched):
            self.entries[count] = Entry(screen.watched[i], values[i])
            count += values[i] != 0
        self.n_entries = count
        return self.add_row(Row(alpha, screen.fits[point], proof, sweeps, count))

    cdef int add_null(self, double alpha) except -1 nogil:
        """Adds the point where every coefficient is zero."""
        return self.add_row(Row(alpha, self.objective.null, Certificate(0, 0), 0, self.n_entries))

    cdef int add_row(self, Row row) except -1 nogil:
        if self.n_rows == self.rows_capacity:
            self.rows_capacity = 2 * self.n_rows + 16
            self.rows = <Row*>self.arena.resize(self.rows, self.n_rows * sizeof(Row), self.rows_capacity * sizeof(Row))
        self.rows[self.n_rows] = row
        self.n_rows += 1
        return 0

    cdef tuple arrays(self):
        """The columns that are ever nonzero, their values at each point, and an array for each fact."""
        cdef Py_ssize_t p = self.objective.n_columns, used = 0, start = 0, j, k, i
        cdef Py_ssize_t* place = <Py_ssize_t*>self.arena.zeros(p)
        cdef double intercept
        cdef Entry entry
        for i in range(self.n_entries):
            used += place[self.entries[i].column] == 0
            place[self.entries[i].column] = 1
        result = empty(used, INDEX), zeros((self.n_rows, used)), empty((N_FACTS, self.n_rows))
        cdef Py_ssize_t[::1] columns = result[0]
        cdef double[:, ::1] values = result[1], facts = result[2]
        used = 0
        for j in range(p):
            if place[j]:
                columns[used], place[j] = j, used
                used += 1
        for k in range(self.n_rows):
            intercept = self.rows[k].fit.intercept
            for i in range(start, self.rows[k].stop):
                entry = self.entries[i]
                values[k, place[entry.column]] = entry.value
                intercept -= self.objective.columns.means[entry.column] * entry.value
            start = self.rows[k].stop
            facts[ALPHAS, k], facts[INTERCEPTS, k] = self.rows[k].alpha, intercept
            facts[DEVIANCES, k], facts[CURVATURES, k] = self.rows[k].fit.deviance, self.rows[k].fit.curvature
            facts[CERTIFICATES, k], facts[LEFT, k] = self.rows[k].proof.gap, self.rows[k].proof.left
            facts[SWEEPS, k] = self.rows[k].sweeps
        return (result[0], result[1], *result[2])
