"""What `Kinks` is for terms with one kink, for the norms of groups.

A group's term is |z|, where z is `widths` times its coefficients. That is the least `top` with (top, z) in the
second-order cone, whose dual is (1, w) with |w| <= 1. The method keeps top + z'w near twice the barrier, and steps by
Nesterov and Todd's (1997) scaling.
"""

cimport cython
from libc.math cimport fabs, hypot, sqrt
from libc.string cimport memset

from ..path.screen cimport Screen
from ..runtime.kernels cimport simd
from .kinks cimport DECIDED, Lengths

cdef double NEAREST = 1e-14  # to the edge of a cone, beyond which the distance is rounding error


cdef inline double dot(const Cone* cone, const double* a, const double* b) noexcept nogil:
    return simd.dot(a + cone.first, b + cone.first, cone.stop - cone.first)


cdef double to_edge(const Cone* cone, double top, double d_top, const double* x, const double* dx) noexcept nogil:
    """One over the share of a step at which it leaves the cone."""
    cdef double norm = sqrt(dot(cone, x, x)), room = (top - norm) * (top + norm)
    cdef double along = (top * d_top - dot(cone, x, dx)) / room
    return sqrt(max(along * along - (d_top * d_top - dot(cone, dx, dx)) / room, 0)) - along


@cython.final
cdef class Cones:
    def __cinit__(self, Screen screen):
        cdef Py_ssize_t size = screen.objective.n_columns if screen.groups.count else 0
        self.screen, self.cones = screen, <Cone*>screen.arena.take(screen.groups.count * sizeof(Cone))
        self.widths, self.push = screen.arena.doubles(size), screen.arena.doubles(size)
        self.a = screen.arena.doubles(size)
        self.z, self.dz = screen.arena.doubles(size), screen.arena.doubles(size)
        self.w, self.dw = screen.arena.doubles(size), screen.arena.doubles(size)

    cdef void load(self, double alpha, double wall, double noise, const double* point) noexcept nogil:
        """The watched groups whose weights are above the noise. None needs more than a `wall` for each column."""
        cdef Py_ssize_t first = 0, stop, i, j
        cdef double weight, shortest
        self.count = 0
        while self.screen.groups.count and first < self.screen.n_watched:
            stop = self.screen.group_stop(first)
            weight = min(alpha * self.screen.group_at(first).weight, wall * sqrt(stop - first))
            shortest = 1
            for i in range(first, stop):
                j = self.screen.watched[i]
                shortest = min(shortest, self.screen.objective.norms[j] / self.screen.groups.stretches[j])
            if weight > noise * shortest:
                self.cones[self.count] = Cone(first, stop, 0, 0, 0, 0, 0, 0, False)
                self.count += 1
                for i in range(first, stop):
                    self.widths[i] = weight * self.screen.groups.stretches[self.screen.watched[i]]
                    self.z[i] = self.widths[i] * point[i]
            first = stop

    cdef double total(self) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t c
        for c in range(self.count):
            total += sqrt(dot(self.cones + c, self.z, self.z))
        return total

    cdef void centre(self, double barrier) noexcept nogil:
        cdef Cone* cone
        cdef Py_ssize_t c, i
        for c in range(self.count):
            cone = self.cones + c
            cone.top = barrier + hypot(barrier, sqrt(dot(cone, self.z, self.z)))
            for i in range(cone.first, cone.stop):
                self.w[i] = -self.z[i] / cone.top

    cdef double aim(self, double barrier) noexcept nogil:
        """Returns the gap."""
        cdef double gap = 0, primal, dual, own, twice_gamma, first, wanted
        cdef Cone* cone
        cdef Py_ssize_t c, i
        for c in range(self.count):
            cone = self.cones + c
            primal, dual = sqrt(dot(cone, self.z, self.z)), sqrt(dot(cone, self.w, self.w))
            primal, dual = sqrt((cone.top - primal) * (cone.top + primal)), sqrt((1 - dual) * (1 + dual))
            own = max(cone.top + dot(cone, self.z, self.w), primal * dual)
            twice_gamma, gap = sqrt(2 + 2 * own / (primal * dual)), gap + own
            first, wanted = (1 / dual + cone.top / primal) / twice_gamma, 2 * barrier / (primal * primal)
            for i in range(cone.first, cone.stop):
                self.a[i] = (self.w[i] / dual - self.z[i] / primal) / twice_gamma
            cone.d, cone.bend = dual / primal, 2 / (1 + 2 * dot(cone, self.a, self.a))
            cone.lead, cone.rest = first * cone.bend, 0.5 * cone.bend * (wanted * cone.top - 1) / cone.d
            for i in range(cone.first, cone.stop):
                self.push[i] = -wanted * self.z[i] - cone.lead * (wanted * cone.top - 1) * self.a[i]
        return gap

    cdef void add_curvature(self, double* gram, Py_ssize_t stride) noexcept nogil:
        cdef const Cone* cone
        cdef Py_ssize_t c, i, k
        cdef double along
        for c in range(self.count):
            cone = self.cones + c
            for i in range(cone.first, cone.stop):
                along = cone.d * cone.bend * self.widths[i] * self.a[i]
                for k in range(cone.first, i):
                    gram[i * stride + k] -= along * self.widths[k] * self.a[k]
                gram[i * stride + i] += cone.d * self.widths[i] ** 2 * max(1 - cone.bend * self.a[i] ** 2, 0)

    cdef void add_pulls(self, double* pulls) noexcept nogil:
        cdef Py_ssize_t c, i
        for c in range(self.count):
            for i in range(self.cones[c].first, self.cones[c].stop):
                pulls[i] += self.widths[i] * self.push[i]

    cdef void follow(self, const double* step) noexcept nogil:
        """Completes that step of the coefficients."""
        cdef Cone* cone
        cdef Py_ssize_t c, i
        cdef double along
        for c in range(self.count):
            cone = self.cones + c
            for i in range(cone.first, cone.stop):
                self.dz[i] = self.widths[i] * step[i]
            along = dot(cone, self.a, self.dz)
            cone.d_top = cone.rest - cone.lead * along
            for i in range(cone.first, cone.stop):
                self.dw[i] = self.push[i] - self.w[i] - cone.d * (self.dz[i] - cone.bend * self.a[i] * along)

    cdef Lengths longest(self, Lengths lengths) noexcept nogil:
        """Shortens those of the kinks."""
        cdef const Cone* cone
        cdef Py_ssize_t c
        for c in range(self.count):
            cone = self.cones + c
            lengths.primal = 1 / max(1 / lengths.primal, to_edge(cone, cone.top, cone.d_top, self.z, self.dz))
            lengths.dual = 1 / max(1 / lengths.dual, to_edge(cone, 1, 0, self.w, self.dw))
        return lengths

    cdef Py_ssize_t choose_sides(self) noexcept nogil:
        cdef Py_ssize_t undecided = 0, c
        cdef double evidence
        for c in range(self.count):
            evidence = -self.cones[c].d_top / self.cones[c].top
            self.cones[c].at_apex = evidence > 0.5
            undecided += fabs(evidence - self.cones[c].at_apex) > DECIDED
        return undecided

    cdef double gap_after(self, Lengths lengths) noexcept nogil:
        cdef double gap = 0
        cdef Py_ssize_t c, i
        for c in range(self.count):
            gap += self.cones[c].top + lengths.primal * self.cones[c].d_top
            for i in range(self.cones[c].first, self.cones[c].stop):
                gap += (self.z[i] + lengths.primal * self.dz[i]) * (self.w[i] + lengths.dual * self.dw[i])
        return gap

    cdef bint advance(self, Lengths lengths) noexcept nogil:
        """Says if there is room for another step."""
        cdef bint has_room = True
        cdef Cone* cone
        cdef Py_ssize_t c, i
        for c in range(self.count):
            cone = self.cones + c
            cone.top += lengths.primal * cone.d_top
            for i in range(cone.first, cone.stop):
                self.z[i] += lengths.primal * self.dz[i]
                self.w[i] += lengths.dual * self.dw[i]
            has_room &= max(sqrt(dot(cone, self.z, self.z)) / cone.top, sqrt(dot(cone, self.w, self.w))) < 1 - NEAREST
        return has_room

    # Projection onto the face. Away from its apex a norm is smooth, and this is Newton's method. It leaves the iterate
    # as it is, and keeps its own duals in `dw`.

    cdef void fix_sides(self, double share) noexcept nogil:
        """A norm that is smooth keeps that share of its curvature along z."""
        cdef Cone* cone
        cdef Py_ssize_t c, i
        cdef double norm
        for c in range(self.count):
            cone = self.cones + c
            norm = sqrt(dot(cone, self.z, self.z))
            cone.at_apex |= norm == 0
            if not cone.at_apex:
                cone.d, cone.bend = 1 / norm, 1 - share * min(0.5 * cone.d * cone.bend * norm, 1)
            for i in range(cone.first, cone.stop):
                self.dw[i] = self.w[i]
                self.a[i] = self.a[i] if cone.at_apex else self.z[i] / norm

    cdef void aim_at_face(self, const double* point, double share) noexcept nogil:
        """With a share of 0, a group at its apex only adjusts its duals."""
        cdef const Cone* cone
        cdef Py_ssize_t c, i
        cdef double along, norm
        for c in range(self.count):
            cone = self.cones + c
            for i in range(cone.first, cone.stop):
                self.dz[i] = self.widths[i] * point[i]
            along, norm = dot(cone, self.a, self.dz), sqrt(dot(cone, self.dz, self.dz))
            for i in range(cone.first, cone.stop):
                self.push[i] = -self.dz[i] / norm if not cone.at_apex else (
                    self.dw[i] - share * cone.d * (self.dz[i] - cone.bend * self.a[i] * along)
                )

    cdef double advance_on_face(self) noexcept nogil:
        """After `follow`. Returns how far the duals are outside their range."""
        cdef double outside = 0
        cdef Py_ssize_t c, i
        for c in range(self.count):
            for i in range(self.cones[c].first, self.cones[c].stop):
                self.dw[i] += self.w[i]
            if self.cones[c].at_apex:
                outside = max(outside, sqrt(dot(self.cones + c, self.dw, self.dw)) - 1)
        return outside

    cdef double mismatch(self, const double* point) noexcept nogil:
        """At most what the groups at their apexes lose by not being there."""
        cdef double total = 0, square
        cdef Py_ssize_t c, i
        for c in range(self.count):
            square = 0
            for i in range(self.cones[c].first, self.cones[c].stop):
                square += (self.widths[i] * point[i]) ** 2
            total += 2 * sqrt(square) * self.cones[c].at_apex
        return total

    cdef void snap(self, double* point, double furthest) noexcept nogil:
        """Makes those groups zero, if that changes the fit by no more than `furthest`."""
        cdef const Cone* cone
        cdef Py_ssize_t c
        for c in range(self.count):
            cone = self.cones + c
            if cone.at_apex and self.screen.group_norm(point, cone.first) <= furthest:
                memset(point + cone.first, 0, (cone.stop - cone.first) * sizeof(double))
