"""The mean loss as a function of the coefficients: what the path loop and the steppers know of X and y.

"Gradient" is everywhere the loss's downhill direction, A' residuals.
"""

from ..data.columns cimport MAX_POINTS, Columns, Points
from ..runtime.abstract cimport not_implemented
from ..runtime.memory cimport padded

import numpy as np


class NeedsRows(Exception):
    """The Gram matrix has too few digits for this problem."""


class NeedsGram(Exception):
    """The solver wants so many columns that the whole Gram matrix is cheaper."""


cdef class Objective:
    @property
    def null_deviance(self):
        return self.null.deviance

    @property
    def null_bulk(self):
        return self.null.bulk

    @property
    def null_curvature(self):
        return self.null.curvature

    def gradient_at_no_fit(self):
        return np.array(<double[:self.n_columns]>self.null_gradient)

    cdef int use_columns(self, Columns columns) except -1:
        self.columns, self.team, self.n_rows = columns, columns.team, columns.n_rows
        self.n_columns = self.n_coefs = self.max_slots = columns.n_columns
        self.n_predictors, self.max_points, self.unit, self.reach = 1, MAX_POINTS, 1, 2
        self.norms = self.lengths = columns.norms
        self.norms2 = self.squares = columns.norms2
        self.null_gradient = columns.arena.zeros(padded(self.n_columns))
        return 0

    cdef int evaluate(self, Points points, Fit* fits, double* gradients, Py_ssize_t stride) except -1 nogil:
        """Each point's fit, and its gradient for all columns."""
        self.hold(points, fits)
        return self.columns.gradients(gradients, stride)

    cdef int hold(self, Points points, Fit* fits) except -1 nogil:
        """Each point's fit. The columns then hold its residuals."""
        return not_implemented()

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        """The same, after moving each intercept to its best. `times_hessians` then refers to these points."""
        return not_implemented()

    cdef int hessian_rows(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count, double* gram,
                          Py_ssize_t stride) except -1 nogil:
        """Fills gram[s, :s + 1] for first <= s < count, where slot s holds columns[s]."""
        return not_implemented()

    cdef int hessian_roots(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                           Py_ssize_t stride) except -1 nogil:
        """In place of `hessian_rows`: for each slot, a vector over the rows. The Hessian is their Gram matrix."""
        return not_implemented()

    cdef double curvature(self, Points direction, double* gradients) except -1 nogil:
        """d'Hd, and -Hd at its slots, for the Hessian H of `hessian_rows` but with the digits that it loses."""
        return not_implemented()

    cdef int times_hessians(self, Points directions, double* out, Py_ssize_t stride) except -1 nogil:
        """out[k] = -H_k directions[k] at their slots, with the Hessian of point k."""
        return not_implemented()

    cdef void update_squares(self, const Py_ssize_t* columns, Points points, Py_ssize_t point) noexcept nogil:
        """Sets `squares` from that point's Hessian, at the slots of `points`, where slot s holds columns[s]."""
        not_implemented()

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        """For the Hessian on that many columns, with that many entries in all."""
        return self.columns.gram_work(count, entries)

    cdef double weighing_work(self, Py_ssize_t n_points) noexcept nogil:
        """What `times_hessians` takes beyond its two products."""
        return 0

    cdef int need_rows(self) except -1 nogil:
        """Raises NeedsRows unless it has them."""
        return 0
