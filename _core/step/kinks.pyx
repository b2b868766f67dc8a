"""The vector algebra of a primal-dual interior-point method, for a sum of terms that each have one kink.

A term is the largest of (base + t) z - softness (base + t)^2 / 2 for t from 0 to 1, where z is `width` times an affine
function of the coefficients. At the optimum

    z - softness (base + t) = above - below,    above s = below t = 0,    s = 1 - t,

with all four of those not negative. The method keeps the two products near a falling `barrier`.
"""

cimport cython
from libc.math cimport fabs, hypot

from ..runtime.memory cimport Arena

DECIDED = 0.3


@cython.final
cdef class Kinks:
    def __cinit__(self, Arena arena):
        self.arena = arena

    cdef int reserve(self, Py_ssize_t count) except -1 nogil:
        """Forgets all, and makes room for that many."""
        self.count = 0
        if count <= self.capacity:
            return 0
        self.capacity = count = count + count // 8
        self.width, self.base = self.arena.replace(self.width, count), self.arena.replace(self.base, count)
        self.softness, self.z = self.arena.replace(self.softness, count), self.arena.replace(self.z, count)
        self.t, self.s = self.arena.replace(self.t, count), self.arena.replace(self.s, count)
        self.above, self.below = self.arena.replace(self.above, count), self.arena.replace(self.below, count)
        self.d, self.h = self.arena.replace(self.d, count), self.arena.replace(self.h, count)
        self.dz, self.dt = self.arena.replace(self.dz, count), self.arena.replace(self.dt, count)
        self.d_above, self.d_below = self.arena.replace(self.d_above, count), self.arena.replace(self.d_below, count)
        self.push, self.sides = self.arena.replace(self.push, count), self.arena.replace(self.sides, count)
        return 0

    cdef void add(self, double low, double high, double softness) noexcept nogil:
        """A term whose slope runs from `low` to `high`."""
        self.width[self.count], self.base[self.count] = high - low, low / (high - low) if high > low else 0
        self.softness[self.count] = softness
        self.count += 1

    cdef void centre(self, double barrier) noexcept nogil:
        """Sets the rest from z."""
        cdef double root, large, small
        cdef Py_ssize_t i
        for i in range(self.count):
            root = hypot(self.z[i], 2 * barrier) + fabs(self.z[i])
            large, small = barrier + 0.5 * root, barrier + 2 * barrier * barrier / root
            self.above[i], self.below[i] = (large, small) if self.z[i] > 0 else (small, large)
            self.s[i], self.t[i] = barrier / self.above[i], barrier / self.below[i]

    # Mehrotra's predictor and corrector. After each `aim`, the caller finds dz from d and `push`.

    cdef double aim_at_optimum(self, Py_ssize_t n_eased, double easing) noexcept nogil:
        """Returns the sum of the products. For this step the first terms are softer, by `easing` times their width."""
        cdef double gap = 0, both, softness
        cdef Py_ssize_t i
        for i in range(self.count):
            both, softness = self.s[i] * self.t[i], self.softness[i] + (easing if i < n_eased else 0) * self.width[i]
            self.d[i] = both / (softness * both + self.above[i] * self.t[i] + self.below[i] * self.s[i])
        for i in range(self.count):
            self.h[i] = self.z[i] - self.softness[i] * (self.base[i] + self.t[i])
            self.push[i] = self.base[i] + self.t[i] + self.d[i] * self.h[i]
            gap += self.above[i] * self.s[i] + self.below[i] * self.t[i]
        return gap

    cdef Lengths predict(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.count):
            self.d_above[i], self.d_below[i] = 0, 0
        return self.correct()

    cdef Py_ssize_t choose_sides(self) noexcept nogil:
        """The predictor takes t all the way to an end, or hardly moves it (Tapia's indicator). Returns for how many
        terms that is not yet so."""
        cdef Py_ssize_t undecided = 0, i
        cdef double evidence
        for i in range(self.count):
            evidence = self.dt[i] / (self.s[i] if self.dt[i] > 0 else self.t[i])
            self.sides[i] = (evidence > 0.5) - (evidence < -0.5)
            undecided += fabs(evidence - self.sides[i]) > DECIDED
        return undecided

    cdef double gap_after(self, Lengths lengths) noexcept nogil:
        cdef double gap = 0, dt
        cdef Py_ssize_t i
        for i in range(self.count):
            dt = lengths.dual * self.dt[i]
            gap += (self.above[i] + lengths.primal * self.d_above[i]) * (self.s[i] - dt) + (
                self.below[i] + lengths.primal * self.d_below[i]
            ) * (self.t[i] + dt)
        return gap

    cdef void aim_at_centre(self, double barrier, double share) noexcept nogil:
        """With that share of the predictor's second-order terms. The wanted products go in `d_above` and `d_below`."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.d_above[i] = barrier + share * self.d_above[i] * self.dt[i]
            self.d_below[i] = barrier - share * self.d_below[i] * self.dt[i]
        for i in range(self.count):
            self.h[i] += (self.d_below[i] * self.s[i] - self.d_above[i] * self.t[i]) / (self.s[i] * self.t[i])
        for i in range(self.count):
            self.push[i] = self.base[i] + self.t[i] + self.d[i] * self.h[i]

    cdef Lengths correct(self) noexcept nogil:
        """Completes the step. Returns how much of it can be taken."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.dt[i] = self.d[i] * (self.dz[i] + self.h[i])
        for i in range(self.count):
            self.d_above[i] = (self.d_above[i] + self.above[i] * self.dt[i]) / self.s[i] - self.above[i]
        for i in range(self.count):
            self.d_below[i] = (self.d_below[i] - self.below[i] * self.dt[i]) / self.t[i] - self.below[i]
        return self.longest()

    cdef Lengths longest(self) noexcept nogil:
        cdef double primal = 2, dual = 2
        cdef Py_ssize_t i
        for i in range(self.count):
            if min(self.above[i] + primal * self.d_above[i], self.below[i] + primal * self.d_below[i]) < 0:
                primal = 1 / max(-self.d_above[i] / self.above[i], -self.d_below[i] / self.below[i])
            if min(self.t[i] + dual * self.dt[i], self.s[i] - dual * self.dt[i]) < 0:
                dual = 1 / max(-self.dt[i] / self.t[i], self.dt[i] / self.s[i])
        return Lengths(primal, dual)

    cdef void advance(self, Lengths lengths) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.count):
            self.z[i] += lengths.primal * self.dz[i]
            self.above[i] += lengths.primal * self.d_above[i]
            self.below[i] += lengths.primal * self.d_below[i]
        for i in range(self.count):
            self.t[i] += lengths.dual * self.dt[i]
            self.s[i] -= lengths.dual * self.dt[i]

    # Projection onto the face that `sides` describe. It leaves the iterate as it is, and keeps its own t in `dt`.

    cdef void fix_sides(self, double share) noexcept nogil:
        """The terms that are not at their kinks keep that share of their d."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.dt[i] = self.t[i] if self.sides[i] == 0 else self.sides[i] > 0
            self.d[i] *= 1 if self.sides[i] == 0 else share

    cdef void aim_at_face(self, const double* z, double share) noexcept nogil:
        """With a share of 0, it only makes the duals feasible."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.h[i] = share * (z[i] - self.softness[i] * (self.base[i] + self.dt[i]))
            self.push[i] = self.base[i] + self.dt[i] + self.d[i] * self.h[i]

    cdef double advance_on_face(self, double* z) noexcept nogil:
        """Returns how far t is outside its range."""
        cdef double outside = 0
        cdef Py_ssize_t i
        for i in range(self.count):
            self.dt[i] += self.d[i] * (self.dz[i] + self.h[i])
            z[i] += self.dz[i]
            outside = max(outside, fabs(self.dt[i] - 0.5) - 0.5)
        return outside

    cdef double mismatch(self, const double* z, const double* t) noexcept nogil:
        """At most what the terms lose by having that t and not their best."""
        cdef double total = 0, slope
        cdef Py_ssize_t i
        for i in range(self.count):
            slope = z[i] - self.softness[i] * (self.base[i] + t[i])
            total += max(slope * (1 - t[i]), -slope * t[i])
        return total
