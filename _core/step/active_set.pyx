"""The columns that a Newton step or a LARS segment moves, with the Cholesky factor of their Gram matrix."""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memmove

from .cholesky cimport BLOCK, Cholesky
from ..data.columns cimport Points
from ..runtime.costs cimport factor_work
from ..runtime.kernels cimport simd
from ..path.working_set cimport WorkingSet

# Squared pivots, as shares of their diagonal. A small one is compared with its rounding error, which is about
# 1e-16 of its null direction's squared length. A weak one has lost half its digits in the Gram matrix.
cdef double SMALL_PIVOT = 1e-5
cdef double WEAK_PIVOT = 1e-8
cdef double ABOVE_ROUNDING = 1e-11
cdef double DAMPING = 1e-14
# A combination of columns this much shorter than its terms is rounding error, even by the rows.
cdef double DEPENDENT = 1e-13
cdef Py_ssize_t MAX_REFINEMENTS = 6


@cython.final
cdef class ActiveSet:
    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t p = working.objective.n_columns
        self.working, self.objective, self.arena = working, working.objective, working.arena
        self.factor = Cholesky(self.arena)
        self.columns, self.slots, self.diagonal = self.arena.indices(p), self.arena.indices(p), self.arena.doubles(p)
        self.null_direction, self.correction = self.arena.doubles(p), self.arena.doubles(p)
        self.contains = self.arena.flags(p)

    cdef void renumber(self) noexcept nogil:
        """Follows a change of the working set, in which every member must have stayed."""
        cdef Py_ssize_t i
        for i in range(self.size):
            self.slots[i] = self.working.slot_of[self.columns[i]]

    cdef Py_ssize_t admit(self, Py_ssize_t count) except -1 nogil:
        """Appends `count` waiting newcomers, up to one that nearly depends on the members. Returns how many.

        For that one, `null_direction` is the change in the members, and then 1 for itself, that alters the
        fit least.
        """
        cdef Py_ssize_t start = self.size, stop = start + count, block, admitted, i, k
        cdef const double* gram
        cdef double* staged
        if stop > self.factor.capacity:
            self.factor.reserve(min(stop + stop // 2 + 64, max(stop, self.working.count)))
        for i in range(start, stop):
            self.slots[i] = self.working.slot_of[self.columns[i]]
        while self.size < stop:
            block = 1 if self.ill_conditioned else min(BLOCK, stop - self.size)
            for k in range(self.size, self.size + block):
                gram = self.working.gram + self.slots[k] * self.working.stride
                staged = self.factor.staged + (k - self.size) * self.factor.stride
                for i in range(k + 1):
                    staged[i] = gram[self.slots[i]]
                staged[k] += self.diagonal[k]
            admitted = self.factor.append(block, INFINITY if self.ill_conditioned else SMALL_PIVOT,
                                          self.objective.team)
            for i in range(self.size, self.size + admitted):
                self.contains[self.columns[i]] = True
            self.size += admitted
            self.objective.team.poll(factor_work(self.size) - factor_work(self.size - admitted))
            if admitted < block:
                self.rejected = self.factor.staged + admitted * self.factor.stride
                for i in range(self.size):
                    self.null_direction[i] = -self.rejected[i]
                self.factor.solve_backward(self.null_direction, 1)
                self.null_direction[self.size], self.null_length = 1, 0
                for i in range(self.size + 1):
                    self.null_length += fabs(self.null_direction[i]) * self.objective.lengths[self.columns[i]]
                if not self.factor.rejected_pivot > max(
                    WEAK_PIVOT * self.objective.squares[self.columns[self.size]], ABOVE_ROUNDING * self.null_length ** 2
                ):
                    break
                self.force(self.factor.rejected_pivot)
        return self.size - start

    cdef bint admit_by_rows(self) except -1 nogil:
        """Measures the rejected newcomer's pivot on the rows, and admits it unless it truly is dependent."""
        cdef Py_ssize_t size = self.size, i, _round
        cdef double* direction = self.null_direction
        cdef double* correction = self.correction
        cdef double square = 0, gain
        for _round in range(MAX_REFINEMENTS):  # the direction came from the Gram matrix, and has its errors
            square = self.objective.curvature(Points(self.slots, size + 1, direction, 0, 1), correction)
            for i in range(size + 1):
                square += self.diagonal[i] * direction[i] * direction[i]
                correction[i] -= self.diagonal[i] * direction[i]
            if not square > (DEPENDENT * self.null_length) ** 2:
                return False
            self.factor.solve_forward(correction, 1)
            gain = simd.dot(correction, correction, size)
            simd.axpy(-1, correction, self.rejected, size)
            self.factor.solve_backward(correction, 1)
            simd.axpy(1, correction, direction, size)
            if gain < 0.01 * square:
                square -= gain
                break
        else:
            return False  # it keeps shrinking, or the factor cannot resolve it
        self.force(square)
        self.ill_conditioned = True
        return True

    cdef void admit_damped(self) noexcept nogil:
        """Admits the rejected newcomer with enough added to its diagonal to cover its pivot's rounding error."""
        cdef double pivot = max(self.factor.rejected_pivot, 0) + DAMPING * self.null_length ** 2
        self.diagonal[self.size] += pivot - self.factor.rejected_pivot
        self.force(pivot)

    cdef double worth_measuring(self, double noise) noexcept nogil:
        """The excess from which a rejected newcomer is measured on the rows. For a Gram matrix that means
        starting again, which rounding error alone must not cause."""
        return 30 * noise if self.objective.whole_gram != NULL else 0

    cdef void force(self, double squared_pivot) noexcept nogil:
        self.factor.accept(self.rejected, sqrt(squared_pivot))
        self.contains[self.columns[self.size]] = True
        self.size += 1

    cdef void drop(self, Py_ssize_t position, double* forward) noexcept nogil:
        cdef Py_ssize_t after = self.size - position - 1
        self.factor.drop(position, forward)
        self.contains[self.columns[position]] = False
        memmove(self.columns + position, self.columns + position + 1, after * sizeof(Py_ssize_t))
        memmove(self.slots + position, self.slots + position + 1, after * sizeof(Py_ssize_t))
        memmove(self.diagonal + position, self.diagonal + position + 1, after * sizeof(double))
        self.size -= 1

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.contains[self.columns[i]] = False
        self.size = self.factor.size = 0
