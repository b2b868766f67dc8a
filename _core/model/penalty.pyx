"""Penalties, by what they do to one coefficient at a time. A new one is a subclass with these few methods."""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, copysign, exp, fabs, log, pow, sqrt

from ..runtime.abstract cimport not_implemented

import numpy as np

cdef double TIE = 1 + 1e-12  # a nonzero minimum must beat zero by more than rounding


cdef class Penalty:
    """Column j has a factor (infinite excludes it), bounds, and a scale: it pays for scale * b."""

    cdef int set_columns(self, const double[::1] factors, const double[::1] scales, const double[::1] lowers,
                         const double[::1] uppers) except -1:
        """Each may be None."""
        self.owner = []
        self.factors, self.scales = keep(self.owner, factors), keep(self.owner, scales)
        self.lowers, self.uppers = keep(self.owner, lowers), keep(self.owner, uppers)
        return 0

    @property
    def has_groups(self):
        return self.group_of != NULL

    cdef double value(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        return not_implemented()

    cdef double minimize(self, Py_ssize_t j, double alpha, double z, double norm2) noexcept nogil:
        """The global minimizer of norm2 (b - z)^2 / 2 + value(b)."""
        return not_implemented()

    cdef Piece piece(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        not_implemented()

    cdef double conjugate(self, Py_ssize_t j, double alpha, double g) noexcept nogil:
        """max_b g b - value(b). Convex penalties only."""
        return not_implemented()

    cdef double level(self, double alpha) noexcept nogil:
        """Zero is a coordinate's minimum while |gradient| <= level(alpha) * width(j)."""
        return alpha

    cdef double alpha_at(self, double level) noexcept nogil:
        return level

    cdef double width(self, Py_ssize_t j, double norm2) noexcept nogil:
        """With an infinite norm2, the slope at zero."""
        return not_implemented()

    cdef double slope_per_alpha(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        """The factor of the L1 penalty that is tangent at b."""
        if b == 0 or alpha == 0:
            return self.width(j, INFINITY)
        return fabs(self.piece(j, alpha, b).slope) / alpha

    def curvatures(self, const double[::1] alphas, const Py_ssize_t[::1] columns, const double[:, ::1] values):
        """The model curvature at each coefficient of a path; infinite where it is at a kink or bound."""
        result = np.empty((values.shape[0], values.shape[1]))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t k, i
        cdef Piece piece
        for k in range(values.shape[0]):
            for i in range(values.shape[1]):
                out[k, i] = INFINITY
                if values[k, i] != 0:
                    piece = self.piece(columns[i], alphas[k], values[k, i])
                    if piece.low < values[k, i] < piece.high:
                        out[k, i] = piece.curvature
        return result

    def total(self, const Py_ssize_t[::1] columns, const double[::1] values):
        """The penalty of one coefficient vector at alpha = 1."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(values.shape[0]):
            total += self.value(columns[i], 1, values[i]) if values[i] != 0 else 0
        if self.group_of == NULL:
            return total
        cdef Py_ssize_t j
        squares = {}
        for i in range(values.shape[0]):
            j = columns[i]
            size = self.group_weights[j] * self.factor(j) * self.scale(j) * values[i] if values[i] != 0 else 0
            squares[self.group_of[j]] = squares.get(self.group_of[j], 0) + size * size
        return total + np.sqrt(list(squares.values())).sum()


cdef const double* keep(list owner, const double[::1] values) except? NULL:
    if values is None:
        return NULL
    owner.append(values.base)
    return &values[0]


@cython.final
cdef class ElasticNetPenalty(Penalty):
    """alpha f (l1 t + l2 t^2 / 2) with t = scale |b|, within bounds. Also the adaptive lasso and garrote.

    `groups` is each column's number, the size of its group, and the share of l1 that stays with single columns. The
    rest goes to sqrt(size) times each group's Euclidean norm of t. The finite factors of a group must be equal.
    """

    def __init__(self, double l1, double l2, factors=None, scales=None, lowers=None, uppers=None, groups=None):
        cdef const Py_ssize_t[::1] numbers
        self.set_columns(factors, scales, lowers, uppers)
        self.l1, self.l2, self.has_finite_conjugate = l1, l2, l2 > 0
        self.is_ridge = l1 == 0 and l2 == 1 and lowers is None and uppers is None and groups is None
        self.convex = self.piecewise_quadratic = self.shrinks_to_zero = True
        if groups is not None:
            numbers, self.l1 = groups.numbers, l1 * groups.within
            self.owner.append(groups)
            self.group_of = &numbers[0]
            self.group_weights = keep(self.owner, l1 * (1 - groups.within) * np.sqrt(groups.sizes))

    cdef double value(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        return self.linear(j, alpha) * fabs(b) + 0.5 * self.quadratic(j, alpha) * b * b

    cdef double minimize(self, Py_ssize_t j, double alpha, double z, double norm2) noexcept nogil:
        cdef double pull = norm2 * fabs(z) - self.linear(j, alpha)
        if pull <= 0:
            return 0
        return min(max(copysign(pull, z) / (norm2 + self.quadratic(j, alpha)), self.lower(j)), self.upper(j))

    cdef Piece piece(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        cdef double linear = self.linear(j, alpha), quadratic = self.quadratic(j, alpha)
        return Piece(0 if linear > 0 and b > 0 else self.lower(j), 0 if linear > 0 and b < 0 else self.upper(j),
                     copysign(linear, b) + quadratic * b, quadratic)

    cdef double conjugate(self, Py_ssize_t j, double alpha, double g) noexcept nogil:
        cdef double pull = fabs(g) - self.linear(j, alpha), quadratic = self.quadratic(j, alpha)
        cdef double reach = self.upper(j) if g > 0 else -self.lower(j)
        if pull <= 0:
            return 0
        if quadratic == 0:
            return pull * reach
        reach = min(reach, pull / quadratic)
        return reach * (pull - 0.5 * quadratic * reach)

    cdef double width(self, Py_ssize_t j, double norm2) noexcept nogil:
        if self.group_of != NULL:  # were it alone in its group
            return (self.l1 + self.group_weights[j]) * self.factor(j) * self.scale(j)
        return self.linear(j, 1)

    cdef double slope_per_alpha(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        return self.linear(j, 1)


@cython.final
cdef class BridgePenalty(Penalty):
    """alpha f (scale |b|)^q, for any q >= 0 but 1."""

    cdef double q

    def __init__(self, double q, factors=None, scales=None):
        self.set_columns(factors, scales, None, None)
        self.q, self.convex, self.shrinks_to_zero, self.piecewise_quadratic = q, q > 1, q < 1, q == 0
        self.has_finite_conjugate = q > 1

    cdef inline double power(self, double t) noexcept nogil:
        return sqrt(t) if self.q == 0.5 else pow(t, self.q)

    cdef double value(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        return alpha * self.factor(j) * self.power(self.scale(j) * fabs(b)) if b != 0 else 0

    cdef inline double jump(self, double mu) noexcept nogil:
        """For q < 1, the z at which the minimizer of (t - z)^2 / 2 + mu t^q leaves zero."""
        return pow(2 * mu * (1 - self.q), 1 / (2 - self.q)) * (2 - self.q) / (2 * (1 - self.q))

    cdef double minimize(self, Py_ssize_t j, double alpha, double z, double norm2) noexcept nogil:
        # In u = b / z the problem is (u - 1)^2 / 2 + mu u^q, whose stationary points have u + c u^(q-1) = 1.
        cdef double mu, c, u = 1, step = 1, term
        cdef int _iteration
        if z == 0 or alpha * self.factor(j) == 0:
            return z
        mu = self.value(j, alpha, z) / (norm2 * z) / z
        c = mu * self.q
        if self.q < 1:
            if not TIE * self.jump(mu) < 1:
                return 0
            for _iteration in range(50):  # the left side is convex, so Newton descends to the larger root
                term = c * self.power(u) / u
                step = (u + term - 1) / (1 + (self.q - 1) * term / u)
                u -= step
                if step <= 1e-9:
                    break
            return u * z
        # In t = log u, the logarithm of the left side is convex and almost piecewise linear.
        cdef double t = min(0, -log(c) / (self.q - 1))
        if not c < INFINITY:
            return copysign(DBL_MIN, z)
        for _iteration in range(50):
            u, term = exp(t), c * exp((self.q - 1) * t)
            step = log(u + term) * (u + term) / (u + (self.q - 1) * term)
            t -= step
            if step <= 1e-10:
                break
        return copysign(max(exp(t) * fabs(z), DBL_MIN), z)

    cdef Piece piece(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        cdef double slope = self.q * self.value(j, alpha, b) / b
        cdef bint crosses_zero = self.q >= 2 or alpha * self.factor(j) == 0
        # Above q = 1 a step stops short of zero, which is never optimal; a sweep can then cross it.
        cdef double end = 1e-3 * b if self.q > 1 else 0
        # A concave penalty is modelled by its tangent, which lies above it: then every step is downhill.
        return Piece(-INFINITY if crosses_zero or b < 0 else end, INFINITY if crosses_zero or b > 0 else end, slope,
                     (self.q - 1) * slope / b if self.q > 1 else 0)

    cdef double conjugate(self, Py_ssize_t j, double alpha, double g) noexcept nogil:
        cdef double weight = alpha * self.factor(j)
        if g == 0 or weight == 0:
            return 0 if g == 0 else INFINITY
        return (self.q - 1) * weight * pow(fabs(g) / (self.scale(j) * weight * self.q), self.q / (self.q - 1))

    cdef double level(self, double alpha) noexcept nogil:
        return pow(alpha, 1 / (2 - self.q)) if self.q < 1 else alpha

    cdef double alpha_at(self, double level) noexcept nogil:
        return pow(level, 2 - self.q) if self.q < 1 else level

    cdef double width(self, Py_ssize_t j, double norm2) noexcept nogil:
        if self.q > 1:
            return 0
        return norm2 * self.jump(self.factor(j) * self.power(self.scale(j)) / norm2)


@cython.final
cdef class FoldedConcavePenalty(Penalty):
    """In t = scale |b| and lam = alpha f, the slope is lam up to knee * lam, and falls to 0 at gamma * lam.

    MCP has knee 0 and SCAD has knee 1.
    """

    cdef double knee, gamma

    def __init__(self, double knee, double gamma, factors=None, scales=None):
        self.set_columns(factors, scales, None, None)
        self.knee, self.gamma = knee, gamma
        self.piecewise_quadratic = self.shrinks_to_zero = True

    cdef inline double height(self, double lam, double t) noexcept nogil:
        t = min(t, self.gamma * lam)
        return lam * t - 0.5 * max(0, t - self.knee * lam) ** 2 / (self.gamma - self.knee)

    cdef double value(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        return self.height(alpha * self.factor(j), self.scale(j) * fabs(b))

    cdef double minimize(self, Py_ssize_t j, double alpha, double z, double norm2) noexcept nogil:
        cdef double lam = alpha * self.factor(j), scale = self.scale(j), bend = 1 / (self.gamma - self.knee)
        cdef double a = norm2 / (scale * scale), t = scale * fabs(z)
        cdef double near = max(0, t - lam / a), far = max(t, self.gamma * lam)
        if a > bend:  # convex in this coordinate
            if t >= self.gamma * lam:
                return z
            if near > self.knee * lam:
                near = (a * t - self.gamma * lam * bend) / (a - bend)
            return copysign(near, z) / scale
        near = min(near, self.knee * lam)
        if TIE * (a * (far - t) ** 2 + 2 * self.height(lam, far)) < a * (near - t) ** 2 + 2 * lam * near:
            return copysign(far, z) / scale
        return copysign(near, z) / scale

    cdef Piece piece(self, Py_ssize_t j, double alpha, double b) noexcept nogil:
        cdef double lam = alpha * self.factor(j), scale = self.scale(j), size = fabs(b)
        cdef double knee = self.knee * lam / scale, flat = self.gamma * lam / scale
        cdef double bend = scale * scale / (self.gamma - self.knee)
        cdef Piece piece
        if lam == 0:
            return Piece(-INFINITY, INFINITY, 0, 0)
        if size >= flat:
            piece = Piece(flat, INFINITY, 0, 0)
        elif size > knee:
            piece = Piece(knee, flat, bend * (flat - size), -bend)
        else:
            piece = Piece(0, knee, lam * scale, 0)
        return piece if b > 0 else Piece(-piece.high, -piece.low, -piece.slope, piece.curvature)

    cdef double width(self, Py_ssize_t j, double norm2) noexcept nogil:
        return self.factor(j) * min(self.scale(j), sqrt(norm2 * (self.gamma + self.knee)))
