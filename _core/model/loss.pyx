"""Losses that are a sum over the rows. A new one is a subclass with `row`."""

cimport cython
from libc.math cimport INFINITY, fabs, log, log1p, pow
from libc.string cimport memcpy

from ..data.columns cimport MAX_RUN
from ..runtime.abstract cimport not_implemented
from ..runtime.kernels cimport Rows, Tally, simd
from ..runtime.memory cimport Arena, ceil_divide, padded

import numpy as np

# In a Hessian, a row has at least this curvature for each unit of its residual. One far on the wrong side has almost
# none, and would ask for an endless step.
cdef double LEAST_CURVATURE = 1e-3
cdef double OUTLIER_CURVATURE = 0.01  # the share of delta / |r| that a row beyond delta gets there
cdef double OUTLYING = 100  # times what y makes usual: the most that a row's loss counts in `Fit.bulk`


cdef class Loss:
    """Holds y and the offsets. A subclass sets `bounded_by_pearson` if the certificate may use that sharper bound."""

    def __cinit__(self, const double[::1] y, const double[::1] offsets, *settings):
        self.n_rows, self.arena, self.reach, self.cap = y.shape[0], Arena(), 2, INFINITY
        self.y = self.copied(y)
        if offsets is not None:
            self.offsets = self.copied(offsets)

    def take_scales(self, double reach, double cap):
        """Those of the whole y, of which this is a part."""
        self.reach, self.cap = reach, cap

    cdef double* copied(self, const double[::1] values) except NULL:
        """Vector loops read past the end."""
        return <double*>memcpy(self.arena.zeros(padded(self.n_rows) + 8), &values[0], self.n_rows * sizeof(double))

    cdef Row row(self, double y, double predictor) noexcept nogil:
        not_implemented()

    cdef double saturated(self, const double* roots) noexcept nogil:
        """The mean of the least values that the rows can have, under the weights roots^2."""
        return 0

    cdef double magnitude(self, const double* roots) noexcept nogil:
        """The same for the size of the terms that cancel in a value, beyond those."""
        return 0

    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil:
        """`row` for a run of rows. Override it with a vector loop for speed."""
        cdef Py_ssize_t i
        cdef Row row
        for i in range(count):
            row = self.row(self.y[first + i], predictors[i])
            out.values[i], out.residuals[i], out.curvatures[i] = row.value, row.residual, row.curvature

    cdef void hessian_weights(self, Rows rows, Py_ssize_t count, double* out) noexcept nogil:
        cdef double least = LEAST_CURVATURE * 2 / self.reach
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = max(rows.curvatures[i], least * fabs(rows.residuals[i]))

    cdef double mean_curvature(self, Tally tally) noexcept nogil:
        return tally.curvature

    def deviances(self, const double[:, ::1] fits, const double[::1] weights):
        """The weighted sum of the unit deviances for each row of `fits`, which are predictors without the offsets."""
        result = np.zeros(fits.shape[0])
        cdef double[::1] sums = result, roots = np.sqrt(weights)
        cdef double[MAX_RUN] predictors, values, residuals, curvatures
        cdef Py_ssize_t block, first, count, k
        cdef double least
        with nogil:
            least = self.saturated(&roots[0])
            for k in range(fits.shape[0]):
                for block in range(ceil_divide(self.n_rows, MAX_RUN)):
                    first = block * MAX_RUN
                    count = min(MAX_RUN, self.n_rows - first)
                    self.predict(first, count, &fits[k, first], predictors)
                    self.rows(first, count, predictors, Rows(&values[0], &residuals[0], &curvatures[0]))
                    sums[k] += simd.dot(values, &weights[first], count)
                sums[k] = 2 * max(0, sums[k] - least)
        return result

    def derivatives(self, const double[::1] fits):
        """The residual of each row, and its weight in a Hessian."""
        result = np.empty((2, padded(self.n_rows)))
        cdef double[:, ::1] out = result
        cdef double[MAX_RUN] predictors, values, curvatures
        cdef Py_ssize_t block, first, count
        cdef Rows rows
        with nogil:
            for block in range(ceil_divide(self.n_rows, MAX_RUN)):
                first = block * MAX_RUN
                count, rows = min(MAX_RUN, self.n_rows - first), Rows(&values[0], &out[0, first], &curvatures[0])
                self.predict(first, count, &fits[first], predictors)
                self.rows(first, count, predictors, rows)
                self.hessian_weights(rows, count, &out[1, first])
        return result[0, :self.n_rows], result[1, :self.n_rows]

    cdef void predict(self, Py_ssize_t first, Py_ssize_t count, const double* fits, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(padded(count)):
            out[i] = fits[i] if i < count else 0
        if self.offsets != NULL:
            simd.axpy(1, self.offsets + first, out, count)


@cython.final
cdef class LogisticLoss(Loss):
    """log(1 + exp(predictor)) - y predictor, for y from 0 to 1."""

    def __cinit__(self):
        self.bounded_by_pearson = True

    cdef double saturated(self, const double* roots) noexcept nogil:
        cdef double total = 0, y
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            y = self.y[i]
            if y * (1 - y) > 0:
                total -= roots[i] * roots[i] * (y * log(y) + (1 - y) * log1p(-y))
        return total

    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil:
        simd.logistic(self.y + first, predictors, count, out)


cdef class PowerLoss(Loss):
    """Tweedie's, whose variance is the mean to a power: 1 for Poisson and 2 for Gamma."""

    cdef double power
    cdef double* terms  # see the vector loop

    def __cinit__(self, y, offsets, double power, *settings):
        positive = np.asarray(y) > 0
        safe = np.where(positive, y, 1.0)
        self.power = power
        if power > 0:
            self.cap = OUTLYING * max(np.max(y) if power < 2 else np.min(y), 1e-140) ** (2 - power)
        if power == 1 or power == 2:
            self.terms = self.copied(np.log(safe))
        elif power == 0:
            self.terms = self.copied(np.square(y) / 2)
        else:
            self.terms = self.copied(positive * safe ** (2 - power) / ((1 - power) * (2 - power)))

    cdef double magnitude(self, const double* roots) noexcept nogil:
        cdef const double* sizes = self.y if self.power == 1 else self.terms
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            total += roots[i] * roots[i] * fabs(sizes[i])
        return 1 if self.power == 2 else total


@cython.final
cdef class TweedieLoss(PowerLoss):
    """The predictor is the logarithm of the mean."""

    def __cinit__(self):
        self.bounded_by_pearson = self.power == 1

    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil:
        simd.tweedie(self.y + first, self.terms + first, self.power, predictors, count, out)


@cython.final
cdef class IdentityTweedieLoss(PowerLoss):
    """The predictor is the mean, which must be positive and is typically `reach`."""

    def __cinit__(self, y, offsets, power, double reach):
        self.reach = reach

    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil:
        cdef double[MAX_RUN] logs
        cdef double inverse
        cdef Py_ssize_t i
        for i in range(padded(count)):
            logs[i] = log(predictors[i]) if predictors[i] > 0 else 0
        simd.tweedie(self.y + first, self.terms + first, self.power, logs, count, out)
        for i in range(count):
            if predictors[i] > 0:
                inverse = 1 / predictors[i]
                out.curvatures[i] = max((out.curvatures[i] + out.residuals[i]) * inverse * inverse,
                                        0.1 * pow(inverse, self.power))
                out.residuals[i] *= inverse
            else:  # finite, so that a row without weight does not count
                out.values[i], out.residuals[i], out.curvatures[i] = 1e290, 1e140, 0


cdef class RobustLoss(Loss):
    """The largest of u r - softness u^2 / 2 for u from `low` to `high`, where r = y - predictor. The residual is that
    u. `spread` is the size of a typical r."""

    def __cinit__(self, y, offsets, double spread, double low, double high, *settings):
        self.low, self.high, self.reach, self.cap = low, high, spread, OUTLYING * spread * (high - low)


@cython.final
cdef class HuberLoss(RobustLoss):
    def __cinit__(self):
        self.softness = 1

    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil:
        simd.huber(self.y + first, self.high, predictors, count, out)
        if self.duals != NULL:
            memcpy(out.residuals, self.duals + first, count * sizeof(double))

    cdef void hessian_weights(self, Rows rows, Py_ssize_t count, double* out) noexcept nogil:
        cdef double square = self.high * self.high
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = max(rows.curvatures[i], OUTLIER_CURVATURE * square / (rows.values[i] + 0.5 * square))

    cdef double mean_curvature(self, Tally tally) noexcept nogil:
        return max(tally.curvature, OUTLIER_CURVATURE * tally.square / (tally.bulk + 1e-300))


@cython.final
cdef class QuantileLoss(RobustLoss):
    cdef double at_kink  # the residual of a row that is fitted exactly

    def __cinit__(self, y, offsets, spread, low, high, double at_kink):
        self.at_kink = at_kink

    cdef void rows(self, Py_ssize_t first, Py_ssize_t count, const double* predictors, Rows out) noexcept nogil:
        cdef double low = self.low, high = self.high, at_kink = self.at_kink, r
        cdef Py_ssize_t i
        for i in range(count):
            r = self.y[first + i] - predictors[i]
            out.values[i], out.curvatures[i] = max(low * r, high * r), 0
            out.residuals[i] = (r > 0) * high + (r < 0) * low + (r == 0) * at_kink
        if self.duals != NULL:
            memcpy(out.residuals, self.duals + first, count * sizeof(double))

    cdef double mean_curvature(self, Tally tally) noexcept nogil:
        """The density of r at zero, if r has the distribution whose likelihood this loss is."""
        return -self.low * self.high / max(tally.bulk, 1e-16 * self.reach)
