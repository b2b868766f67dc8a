"""Residuals as if in twice the precision: Ogita, Rump and Oishi, "Accurate sum and dot product" (2005)."""

import numpy as np

cdef extern from * nogil:
    double fma "__builtin_fma"(double, double, double)


def precise_residuals(const double[:, :] X, const double[:, :] Y, const double[:, :] coefs,
                      const double[:] intercepts):
    """Y - X coefs' - intercepts, with a row for each target."""
    cdef Py_ssize_t target, i, j
    cdef double total, lost, product
    result = np.empty((Y.shape[1], Y.shape[0]))
    cdef double[:, ::1] residuals = result
    with nogil:
        for target in range(Y.shape[1]):
            for i in range(X.shape[0]):
                total = Y[i, target]
                lost = add(&total, -intercepts[target])
                for j in range(X.shape[1]):
                    product = X[i, j] * coefs[target, j]
                    lost += add(&total, -product) - fma(X[i, j], coefs[target, j], -product)
                residuals[target, i] = total + lost
    return result


cdef inline double add(double* total, double term) noexcept nogil:
    """Returns exactly what rounding took from the sum."""
    cdef double before = total[0]
    total[0] = before + term
    cdef double taken = total[0] - before
    return (before - (total[0] - taken)) + (term - taken)
