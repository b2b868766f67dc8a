"""Anderson's acceleration of steps that all use one stale Hessian H.

Where a step d is close to linear in its starting point, the blend of past starting points whose step is shortest in
d'Hd is near the solution, and the same blend of the steps' ends is nearer. That converges as conjugate residuals do.
"""

cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy, memset

from ..runtime.kernels cimport Lines, double_lines, simd
from ..runtime.memory cimport Arena, padded

cdef double DEPENDENT = 1e-8  # a squared pivot under this share of its diagonal ends the steps that are used
cdef double MAX_SHARE = 30  # of one step in a blend


@cython.final
cdef class Anderson:
    def __cinit__(self, Arena arena):
        self.arena = arena

    cdef int reset(self, Py_ssize_t n_points, Py_ssize_t size) except -1 nogil:
        """Forgets all steps, and makes room for vectors of that size."""
        self.size, self.stride = size, padded(size)
        if 2 * DEPTH * n_points * self.stride > self.capacity:
            self.capacity = 3 * DEPTH * n_points * self.stride
            self.memory = self.arena.replace(self.memory, self.capacity)
        memset(self.counts, 0, sizeof(self.counts))
        return 0

    cdef double* entry(self, Py_ssize_t point, Py_ssize_t step) noexcept nogil:
        """A remembered step, followed by its end."""
        return self.memory + 2 * (point * DEPTH + step % DEPTH) * self.stride

    cdef bint mix(self, Py_ssize_t point, const double* step, const double* pull, double* end) noexcept nogil:
        """Remembers a step, with pull = H step, and replaces its `end` by a better one. Says if it did."""
        cdef Py_ssize_t now = self.counts[point], older = min(now, DEPTH - 1), used = 0, a, b, c
        cdef double (*products)[DEPTH]
        cdef double[DEPTH][DEPTH] system
        cdef double[DEPTH] shares
        cdef Py_ssize_t[DEPTH] ends
        cdef double own, diagonal, total = 0
        products = self.products[point]
        memcpy(self.entry(point, now), step, self.size * sizeof(double))
        memcpy(self.entry(point, now) + self.stride, end, self.size * sizeof(double))
        self.counts[point] += 1
        cdef Lines steps = double_lines(self.entry(point, 0), 2 * self.stride, NULL)
        memset(products[now % DEPTH], 0, DEPTH * sizeof(double))
        simd.dots(&steps, older + 1, self.size, pull, 0, 1, 1, products[now % DEPTH], 0)
        for a in range(older + 1):
            products[a][now % DEPTH] = products[now % DEPTH][a]
        # Least squares on the differences from this step, newest first, by elimination.
        own = products[now % DEPTH][now % DEPTH]
        for a in range(older):
            shares[a] = own - products[(now - 1 - a) % DEPTH][now % DEPTH]
            for b in range(a + 1):
                system[a][b] = products[(now - 1 - a) % DEPTH][(now - 1 - b) % DEPTH] + shares[a]
                system[a][b] -= products[(now - 1 - b) % DEPTH][now % DEPTH]
            diagonal = system[a][a]
            for b in range(a + 1):
                for c in range(b):
                    system[a][b] -= system[a][c] * system[b][c] / system[c][c]
            if not system[a][a] > DEPENDENT * fabs(diagonal):
                break
            used += 1
        for a in range(used):
            for b in range(a):
                shares[a] -= system[a][b] / system[b][b] * shares[b]
        for a in range(used - 1, -1, -1):
            for b in range(a + 1, used):
                shares[a] -= system[b][a] * shares[b]
            shares[a] /= system[a][a]
            total += fabs(shares[a])
        if used == 0 or not total <= MAX_SHARE:
            return False
        # As differences, so that a coordinate on which the ends agree keeps its exact value.
        for a in range(used):
            ends[a] = (now - 1 - a) % DEPTH
        cdef Lines older_ends = double_lines(self.entry(point, 0) + self.stride, 2 * self.stride, ends)
        older_ends.shift = self.entry(point, now) + self.stride
        simd.combine(&older_ends, used, self.size, shares, 0, 1, 1, 1, end, 0)
        return True
