"""How far a point is from optimal. Coefficients and gradients are by position in the screen's watch list."""

from libc.math cimport INFINITY, copysign, fabs

from .penalty cimport Penalty
from .screen cimport Screen


cdef double certificate(Screen screen, Penalty penalty, double alpha, const double* coefs,
                        const double* gradients, Py_ssize_t count, double loss, double noise) noexcept nogil:
    """The duality gap over |b|^2 if the penalty is convex. Otherwise the largest change in the fit, over
    |b|, that minimizing in one coordinate would make. Positions past the watched ones are zeros."""
    cdef Py_ssize_t i, j
    cdef double level = penalty.level(alpha), feasible = 1, largest = 0, b, g, norm2, over
    if screen.design.y_norm2 == 0:
        return 0
    for i in range(count):
        j, b, g = screen.watched[i], coefs[i] if i < screen.n_watched else 0, gradients[i]
        over = screen.excess(j, g, level) - noise
        if penalty.convex:
            if over > 0 and level * screen.width[j] > 0 and (
                penalty.upper(j) == INFINITY if g > 0 else penalty.lower(j) == -INFINITY
            ):
                feasible = min(feasible, level * screen.width[j] / (level * screen.width[j] + over))
        elif b != 0 or over > 0:
            norm2 = screen.design.norms2[j]
            largest = max(largest, screen.design.norms[j] * fabs(penalty.minimize(j, alpha, b + g / norm2, norm2) - b))
    if not penalty.convex:
        return largest / screen.design.y_norm
    cdef double gap = duality_gap(screen, penalty, alpha, coefs, gradients, count, loss, noise, 1)
    if feasible < 1:
        gap = min(gap, duality_gap(screen, penalty, alpha, coefs, gradients, count, loss, noise, feasible))
    # The optimum is not negative, so the objective itself is a bound.
    if not gap <= 0.5 * loss:
        gap = min(gap, 0.5 * loss + penalty_total(screen, penalty, alpha, coefs))
    return max(gap, 0) / screen.design.y_norm2


cdef double duality_gap(Screen screen, Penalty penalty, double alpha, const double* coefs, const double* gradients,
                        Py_ssize_t count, double loss, double noise, double shrink) noexcept nogil:
    """At the dual point shrink * residual: (1 - shrink)^2 loss / 2 + sum value(b) + conjugate(g) - g b.

    The conjugate is infinite past the threshold, so it sees each gradient less its rounding error. That is
    what lets unpenalized columns, and alpha = 0, have a finite gap.
    """
    cdef Py_ssize_t i, j
    cdef double gap = 0.5 * (1 - shrink) ** 2 * loss, level = penalty.level(alpha), b, g
    for i in range(count):
        j, b, g = screen.watched[i], coefs[i] if i < screen.n_watched else 0, shrink * gradients[i]
        if b != 0:
            gap += penalty.value(j, alpha, b) - g * b
        if screen.excess(j, g, level) > 0:
            gap += penalty.conjugate(j, alpha, copysign(max(0, fabs(g) - 2 * noise * screen.design.norms[j]), g))
    return gap


cdef double penalty_total(Screen screen, Penalty penalty, double alpha, const double* coefs) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(screen.n_watched):
        if coefs[i] != 0:
            total += penalty.value(screen.watched[i], alpha, coefs[i])
    return total
