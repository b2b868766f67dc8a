"""Newton's equations for groups, factored once for many points.

With the penalty's slope v linearized by its Hessian C, a step db from a point that lies d past a reference solves

    slack - H (d + db) = dv,    dv = C db on the free entries,    db = 0 on the others,

where the slack is the reference's gradient less v. That takes a factor of H + C on the free entries, or, by Woodbury's
identity, of I + R' C^-1 R on the rows.

In a multi-task fit C is a number for each column, which is the same for all targets, less a term of rank one along the
group. So one such factor serves every target, and a second one, with a row for each group, puts those terms back.
"""

cimport cython
from libc.string cimport memcpy, memset

from ..data.gram cimport Variables, plain_products
from ..data.matrix cimport dense_combine, dense_dots
from ..runtime.costs cimport group_entry_work
from ..runtime.kernels cimport Lines, double_lines, simd
from ..runtime.memory cimport row_stride
from ..runtime.team cimport Task
from .cholesky cimport Cholesky
from .group_hessian cimport GroupHessian
from .group_terms cimport Term

cdef double LEAST_DAMPING_BY_ROWS = 1e-6  # Woodbury's identity loses the square of one over this


@cython.final
cdef class GroupFactor:
    def __cinit__(self, GroupHessian hessian):
        self.hessian, self.terms, self.arena, self.team = hessian, hessian.terms, hessian.arena, hessian.objective.team
        self.factor, self.radial_factor = Cholesky(self.arena), Cholesky(self.arena)

    cdef int form(self, double alpha, const double* b, double damping) except -1 nogil:
        """At b. `damping` is a share of the terms' stiffness, and is added to C."""
        cdef Py_ssize_t g, i
        self.reserve()
        self.terms.bend(alpha, b, damping, self.curvature)
        self.n_free = self.n_fixed = self.n_bent = 0
        self.by_rows = self.hessian.has_roots and damping >= LEAST_DAMPING_BY_ROWS
        self.weights = <double*>memset(self.yields, 0, self.terms.line * sizeof(double)) + self.terms.line
        for i in range(self.terms.width):
            self.free[self.n_free] = self.fixed[self.n_fixed] = i
            self.yields[i] = 1 / self.curvature.diagonal[i] if self.curvature.diagonal[i] > 0 else 0
            self.n_free, self.n_fixed = self.n_free + (self.yields[i] > 0), self.n_fixed + (self.yields[i] == 0)
        for g in range(self.terms.count):
            if self.curvature.bends[g] > 0:
                self.weights[self.n_bent] = self.curvature.bends[g] / (self.curvature.radial[g] if self.by_rows else -1)
                self.bent[self.n_bent] = g
                self.n_bent += 1
        if self.by_rows:
            self.form_by_rows()
        else:
            self.form_by_entries()
        return self.form_radial() if self.terms.n_lines > 1 else 0

    cdef int respond(self, double* slack, double* steps, Py_ssize_t count) except -1 nogil:
        """For that many vectors: turns `slack` into dv, and `steps` from d into db."""
        self.slack, self.steps, self.count = slack, steps, count
        if not self.by_rows:
            self.solve_by_entries()
        else:
            self.for_each_vector(add_yields)
            self.subtract_response()
        if self.terms.n_lines > 1:
            if count * (self.terms.line + self.radial_factor.stride) > self.move_capacity:
                self.move_capacity = 2 * count * (self.terms.line + self.radial_factor.stride)
                self.moves = self.arena.replace(self.moves, self.move_capacity)
            self.lengths = self.moves + count * self.terms.line
            self.for_each_vector(measure_radially)
            self.radial_factor.solve_many(self.lengths, count, True, self.team)
            self.for_each_vector(move_radially)
            if self.by_rows:
                self.subtract_response()
            else:
                self.solve_by_entries()
        return self.for_each_vector(finish_steps)

    # Memory.

    cdef int reserve(self) except -1 nogil:
        if self.terms.size <= self.capacity:
            return 0
        cdef Py_ssize_t size = 3 * self.terms.size // 2, width = size // self.terms.n_lines + 1
        self.capacity, self.yields = size, self.arena.replace(self.yields, 2 * width)
        self.curvature.diagonal = self.arena.replace(self.curvature.diagonal, width)
        self.directions = self.arena.replace(self.directions, width)
        self.curvature.units = self.arena.replace(self.curvature.units, size)
        self.curvature.bends = self.arena.replace(self.curvature.bends, width)
        self.curvature.radial = self.arena.replace(self.curvature.radial, width)
        self.free = <Py_ssize_t*>self.arena.resize(self.free, 0, 2 * width * sizeof(Py_ssize_t))
        self.fixed = <Py_ssize_t*>self.arena.resize(self.fixed, 0, 2 * width * sizeof(Py_ssize_t))
        self.bent = <Py_ssize_t*>self.arena.resize(self.bent, 0, width * sizeof(Py_ssize_t))
        return 0

    cdef double* square_matrix(self, Py_ssize_t size) except NULL nogil:
        if (size + 1) * row_stride(size) > self.matrix_capacity:
            self.matrix_capacity = 3 * (size + 1) * row_stride(size) // 2
            self.matrix = self.arena.replace(self.matrix, self.matrix_capacity)
        return self.matrix

    cdef double* packed_lines(self, Py_ssize_t count, Py_ssize_t stride) except NULL nogil:
        if (count + 1) * (stride + 1) > self.packed_capacity:
            self.packed_capacity = 3 * (count + 1) * (stride + 1) // 2
            self.packed = self.arena.replace(self.packed, self.packed_capacity)
        return self.packed

    # The factors.

    cdef int decompose(self, Cholesky factor, Py_ssize_t size) except -1 nogil:
        """The square matrix. Where rounding has left it indefinite, its diagonal is raised."""
        cdef Py_ssize_t stride = row_stride(size), i
        cdef double raised = 1e-14
        factor.size = 0
        if size > factor.capacity:
            factor.reserve(size + size // 4)
        while not factor.factor(self.matrix, stride, size, 0, NULL, self.team):
            for i in range(size):
                self.matrix[i * stride + i] *= 1 + raised
            raised *= 30
            if raised > 1e30:
                with gil:
                    raise ValueError("The fit has overflowed. Rescale X or y.")
        return 0

    cdef int form_by_entries(self) except -1 nogil:
        cdef Py_ssize_t size = self.n_free, stride = row_stride(size), first = 0, stop, a, b, g
        cdef double* matrix = self.square_matrix(size)
        cdef const double* units = self.curvature.units
        cdef const double* row
        cdef double along
        self.hessian.need_gram()
        for a in range(size):
            row = self.hessian.gram + self.free[a] * self.terms.line
            for b in range(a + 1):
                matrix[a * stride + b] = row[self.free[b]]
            matrix[a * stride + a] += self.curvature.diagonal[self.free[a]]
        if self.terms.n_lines == 1:
            for g in range(self.terms.count):
                stop = first
                while stop < size and self.free[stop] < self.terms.terms[g].stop:
                    stop += 1
                for a in range(first, stop):
                    along = self.curvature.bends[g] * units[self.free[a]]
                    for b in range(first, a + 1):
                        matrix[a * stride + b] -= along * units[self.free[b]]
                first = stop
        return self.decompose(self.factor, size)

    cdef int form_by_rows(self) except -1 nogil:
        """A group's C^-1 is diag(yields) plus bend / radial times w w', for w = yields u."""
        cdef Py_ssize_t n = self.hessian.n_rows, stride = self.hessian.root_stride, count = self.n_free, line, g, i
        cdef double* roots = self.hessian.roots
        cdef double* matrix = self.square_matrix(n)
        cdef const Term* term
        if self.terms.n_lines == 1:
            self.terms.scale(self.curvature.units, self.yields, self.directions)
            for g in range(self.n_bent):
                term, line = self.terms.terms + self.bent[g], self.terms.line + g
                memset(roots + line * stride, 0, n * sizeof(double))
                for i in range(term.first, term.stop):
                    simd.axpy(self.directions[i], roots + i * stride, roots + line * stride, n)
                self.free[count] = line
                count += 1
        with gil:
            plain_products(Variables(double_lines(roots, stride, NULL), True, count, self.free, n, NULL, NULL),
                           self.yields, matrix, row_stride(n), self.team)
        for i in range(n):
            matrix[i * (row_stride(n) + 1)] += 1
        return self.decompose(self.factor, n)

    cdef int form_radial(self) except -1 nogil:
        """Moving group a by one along its u changes dv along that of b by -W_ab u_a'u_b, for W = (H^-1 + 1 / C)^-1."""
        cdef Py_ssize_t size = self.n_bent, stride = row_stride(size), n_lines = self.terms.n_lines, a, b, k
        cdef Py_ssize_t spacing = self.factor.stride
        cdef double* matrix = self.square_matrix(size)
        cdef double* solved = self.packed_lines(size + n_lines + 1, max(spacing, stride))
        cdef double* units = solved + size * spacing
        cdef double* overlaps = units + n_lines * stride
        cdef Py_ssize_t* places = self.fixed + self.n_fixed  # of each bent group among the free
        cdef double flat
        if self.by_rows:
            for a in range(size):
                memcpy(solved + a * spacing, self.hessian.roots + self.bent[a] * self.hessian.root_stride,
                       self.hessian.n_rows * sizeof(double))
            self.factor.solve_many(solved, size, False, self.team)
            with gil:
                plain_products(Variables(double_lines(solved, spacing, NULL), False, self.hessian.n_rows, NULL, size,
                                         NULL, NULL), NULL, matrix, stride, self.team)
        else:
            a = 0
            for b in range(self.n_free):
                if a < size and self.free[b] == self.bent[a]:
                    places[a] = b
                    a += 1
            for a in range(size):
                for b in range(self.n_free):
                    solved[a * spacing + b] = self.hessian.gram[self.bent[a] * self.terms.line + self.free[b]]
            self.factor.solve_many(solved, size, True, self.team)
            for a in range(size):
                for b in range(a + 1):
                    matrix[a * stride + b] = self.curvature.diagonal[self.bent[b]] * solved[a * spacing + places[b]]
        for k in range(n_lines):
            for a in range(size):
                units[k * stride + a] = self.curvature.units[k * self.terms.line + self.bent[a]]
        cdef Lines lines = double_lines(units, stride, NULL)
        for a in range(size):
            memset(overlaps, 0, (a + 1) * sizeof(double))
            simd.combine(&lines, n_lines, a + 1, units + a, 0, stride, 1, 1, overlaps, 0)
            for b in range(a + 1):
                matrix[a * stride + b] *= overlaps[b]
            flat = self.curvature.diagonal[self.bent[a]] * self.curvature.radial[self.bent[a]]
            matrix[a * stride + a] += flat * self.curvature.diagonal[self.bent[a]] / self.curvature.bends[self.bent[a]]
        return self.decompose(self.radial_factor, size)

    # The steps. Each stage leaves dv in the slack, as if C had no terms of rank one across the lines.

    cdef int for_each_vector(self, Task task) except -1 nogil:
        return self.team.run(task, <void*>self, self.count, 0.1 * group_entry_work(self.count * self.terms.size))

    cdef int subtract_response(self) except -1 nogil:
        """slack -= R (I + R' C^-1 R)^-1 R' steps"""
        cdef Py_ssize_t count = self.count * self.terms.n_lines
        cdef double* fits = self.packed_lines(count, self.factor.stride)
        self.hessian.to_rows(self.steps, count, fits, self.factor.stride)
        self.factor.solve_many(fits, count, True, self.team)
        return self.hessian.subtract_from_rows(fits, self.factor.stride, count, self.slack)

    cdef int solve_by_entries(self) except -1 nogil:
        """Also sets the steps. It solves (H + C) (d + db) = slack + C d, which saves the product of H with d."""
        cdef Py_ssize_t count = self.count * self.terms.n_lines, line = self.terms.line, stride = self.factor.stride
        cdef Py_ssize_t a, k, i
        cdef double* packed = self.packed_lines(count, stride + self.n_fixed)
        cdef double* pulls = packed + count * stride  # on the fixed entries
        cdef double* slack = self.slack
        cdef double* steps = self.steps
        cdef const double* diagonal = self.curvature.diagonal
        self.take_fixed_steps(count, pulls)
        for k in range(count):
            if self.terms.n_lines == 1:
                self.add_along(self.weights, self.curvature.units, steps + k * line, slack + k * line)
            for a in range(self.n_free):
                i = self.free[a]
                packed[k * stride + a] = slack[k * line + i] + diagonal[i] * steps[k * line + i]
        self.factor.solve_many(packed, count, True, self.team)
        for k in range(count):
            for a in range(self.n_free):
                i = k * line + self.free[a]
                steps[i], packed[k * stride + a] = packed[k * stride + a], packed[k * stride + a] - steps[i]
        memset(pulls, 0, count * self.n_fixed * sizeof(double))
        dense_dots(double_lines(self.hessian.gram, line, self.fixed), self.n_fixed, self.terms.width, steps, line,
                   count, 1, pulls, self.n_fixed, self.team)
        for k in range(count):
            for a in range(self.n_free):
                i = self.free[a]
                steps[k * line + i], slack[k * line + i] = packed[k * stride + a], packed[k * stride + a] * diagonal[i]
            for a in range(self.n_fixed):
                slack[k * line + self.fixed[a]] -= pulls[k * self.n_fixed + a]
        return 0

    cdef int take_fixed_steps(self, Py_ssize_t count, double* scratch) except -1 nogil:
        """Moves the part of d that is on fixed entries, which is mostly zero, into the slack of that many lines."""
        cdef Py_ssize_t line = self.terms.line, n_moved = 0, a, k
        cdef Py_ssize_t* moved = self.fixed + self.n_fixed
        cdef bint has_moved
        for a in range(self.n_fixed):
            moved[n_moved], has_moved = self.fixed[a], False
            for k in range(count):
                scratch[k * self.n_fixed + n_moved] = self.steps[k * line + self.fixed[a]]
                has_moved |= self.steps[k * line + self.fixed[a]] != 0
                self.steps[k * line + self.fixed[a]] = 0
            n_moved += has_moved
        return dense_combine(double_lines(self.hessian.gram, line, moved), n_moved, self.terms.width, scratch,
                             self.n_fixed, count, -1, self.slack, line, self.team)

    cdef void add_along(self, const double* weights, const double* directions, const double* line,
                        double* out) noexcept nogil:
        """out += weight w w' line on each bent group, for its direction w."""
        cdef const Term* term
        cdef Py_ssize_t g, i
        cdef double along
        for g in range(self.n_bent):
            term, along = self.terms.terms + self.bent[g], 0
            for i in range(term.first, term.stop):
                along += directions[i] * line[i]
            along *= weights[g]
            for i in range(term.first, term.stop):
                out[i] += along * directions[i]


# What is done for one vector.

cdef int add_yields(void* factor, Py_ssize_t k, Py_ssize_t thread) except -1 nogil:
    """steps += C^-1 slack"""
    cdef Py_ssize_t at = k * (<GroupFactor>factor).terms.size
    return yield_to(<GroupFactor>factor, (<GroupFactor>factor).slack + at, (<GroupFactor>factor).steps + at)


cdef int yield_to(GroupFactor self, const double* slack, double* steps) noexcept nogil:
    simd.add_scaled(steps, 1, self.yields, slack, self.terms.n_lines, self.terms.line, steps)
    if self.terms.n_lines == 1:
        self.add_along(self.weights, self.directions, slack, steps)
    return 0


cdef int measure_radially(void* factor, Py_ssize_t k, Py_ssize_t thread) except -1 nogil:
    return measure_along_units(<GroupFactor>factor, k)


cdef int measure_along_units(GroupFactor self, Py_ssize_t k) noexcept nogil:
    cdef double* sums = self.moves + k * self.terms.line
    cdef Py_ssize_t g
    simd.dots_across(self.curvature.units, self.slack + k * self.terms.size, self.terms.n_lines, self.terms.line, sums)
    for g in range(self.n_bent):
        self.lengths[k * self.radial_factor.stride + g] = sums[self.bent[g]]
    return 0


cdef int move_radially(void* factor, Py_ssize_t k, Py_ssize_t thread) except -1 nogil:
    return move_along_units(<GroupFactor>factor, k)


cdef int move_along_units(GroupFactor self, Py_ssize_t k) noexcept nogil:
    """By entries, the equations are then solved again in full, so the first solution is taken back."""
    cdef double* moves = self.moves + k * self.terms.line
    cdef double* steps = self.steps + k * self.terms.size
    cdef Py_ssize_t g
    for g in range(self.n_bent):
        moves[self.bent[g]] = self.lengths[k * self.radial_factor.stride + g]
    if self.by_rows:
        self.terms.scale(self.curvature.units, moves, steps)
    else:
        for g in range(self.terms.size):
            steps[g] = -steps[g]
        simd.add_scaled(steps, 1, moves, self.curvature.units, self.terms.n_lines, self.terms.line, steps)
    return 0


cdef int finish_steps(void* factor, Py_ssize_t k, Py_ssize_t thread) except -1 nogil:
    return finish(<GroupFactor>factor, k)


cdef int finish(GroupFactor self, Py_ssize_t k) noexcept nogil:
    cdef double* slack = self.slack + k * self.terms.size
    cdef double* steps = self.steps + k * self.terms.size
    if self.terms.n_lines > 1:
        self.terms.scale(self.curvature.units, self.moves + k * self.terms.line, steps)
    elif self.by_rows:
        memset(steps, 0, self.terms.size * sizeof(double))
    else:
        self.add_along(self.weights, self.curvature.units, steps, slack)
        return 0
    return yield_to(self, slack, steps)
