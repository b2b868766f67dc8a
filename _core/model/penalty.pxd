cimport cython
from libc.math cimport INFINITY


# Around a coefficient: the interval on which the penalty is smooth, and a quadratic model of it.
cdef struct Piece:
    double low, high, slope, curvature


cdef class Penalty:
    cdef readonly bint convex
    cdef bint piecewise_quadratic  # then the model of a Piece is exact
    cdef readonly bint shrinks_to_zero
    cdef readonly bint has_finite_conjugate  # also past the threshold of a column without bounds
    cdef readonly bint is_ridge  # a weighted sum of squares, without bounds
    cdef const double* factors
    cdef const double* scales
    cdef const double* lowers
    cdef const double* uppers
    cdef object owner
    # With groups, which only the elastic net has, the methods below are of the rest of it. Both arrays are by column.
    cdef const Py_ssize_t* group_of  # NULL without groups
    cdef const double* group_weights  # times the factor: what its group's norm is multiplied by, at alpha = 1

    cdef int set_columns(self, const double[::1] factors, const double[::1] scales, const double[::1] lowers,
                         const double[::1] uppers) except -1
    cdef double value(self, Py_ssize_t j, double alpha, double b) noexcept nogil
    cdef double minimize(self, Py_ssize_t j, double alpha, double z, double norm2) noexcept nogil
    cdef Piece piece(self, Py_ssize_t j, double alpha, double b) noexcept nogil
    cdef double conjugate(self, Py_ssize_t j, double alpha, double g) noexcept nogil
    cdef double level(self, double alpha) noexcept nogil
    cdef double alpha_at(self, double level) noexcept nogil
    cdef double slope_per_alpha(self, Py_ssize_t j, double alpha, double b) noexcept nogil
    cdef double width(self, Py_ssize_t j, double norm2) noexcept nogil

    cdef inline double factor(self, Py_ssize_t j) noexcept nogil:
        return self.factors[j] if self.factors != NULL else 1

    cdef inline double scale(self, Py_ssize_t j) noexcept nogil:
        return self.scales[j] if self.scales != NULL else 1

    cdef inline double lower(self, Py_ssize_t j) noexcept nogil:
        return self.lowers[j] if self.lowers != NULL else -INFINITY

    cdef inline double upper(self, Py_ssize_t j) noexcept nogil:
        return self.uppers[j] if self.uppers != NULL else INFINITY


@cython.final
cdef class ElasticNetPenalty(Penalty):
    cdef double l1, l2

    cdef inline double linear(self, Py_ssize_t j, double alpha) noexcept nogil:
        return alpha * self.l1 * self.factor(j) * self.scale(j)

    cdef inline double quadratic(self, Py_ssize_t j, double alpha) noexcept nogil:
        return alpha * self.l2 * self.factor(j) * self.scale(j) * self.scale(j)


cdef extern from *:
    const double STIFF "1e8"  # a penalty's curvature, over its column's, from which a sweep is exact


cdef inline bint is_free(Piece piece, double b, double norm2) noexcept nogil:
    """Whether Newton steps move b."""
    return b != 0 and piece.low < b < piece.high and piece.curvature < STIFF * norm2
