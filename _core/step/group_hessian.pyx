"""The loss's Hessian H on one line of the watched entries, in the groups' units.

Where the rows are fewer than the entries it is held as R R', for the objective's roots R. Otherwise it is a matrix.
"""

cimport cython
from libc.string cimport memset

from ..data.class_columns cimport ClassColumns
from ..data.gram cimport Variables, plain_products
from ..data.matrix cimport dense_combine, dense_dots
from ..path.screen cimport Screen
from ..runtime.kernels cimport Lines, double_lines, simd
from ..runtime.memory cimport ceil_divide, row_stride
from .group_terms cimport GroupTerms

cdef double FEW_ROWS = 0.8  # for each entry
cdef Py_ssize_t GATHERED_ROWS = 64  # by one task


cdef struct Gather:
    const double* source
    Py_ssize_t source_stride
    const Py_ssize_t* slots
    const double* scales
    Py_ssize_t size
    double* out
    Py_ssize_t stride


cdef int gather_rows(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Gather job = (<Gather*>argument)[0]
    cdef Py_ssize_t a, b
    cdef const double* row
    cdef double scale
    for a in range(task * GATHERED_ROWS, min((task + 1) * GATHERED_ROWS, job.size)):
        row, scale = job.source + job.slots[a] * job.source_stride, job.scales[a]
        for b in range(job.size):
            job.out[a * job.stride + b] = row[job.slots[b]] * job.scales[b] * scale
    return 0


@cython.final
cdef class GroupHessian:
    def __cinit__(self, Screen screen, GroupTerms terms):
        self.screen, self.objective, self.terms, self.arena = screen, screen.objective, terms, screen.arena
        self.n_rows = self.objective.n_rows
        if terms.n_lines > 1:
            self.n_rows = (<ClassColumns>self.objective.columns).inner.n_rows
        self.slots = self.arena.indices(self.objective.n_columns // terms.n_lines)
        self.root_stride = row_stride(self.n_rows)

    cdef bint prefers_roots(self, double width) noexcept nogil:
        return self.objective.has_roots and self.n_rows < FEW_ROWS * width

    cdef int load(self) except -1 nogil:
        """After the terms. For a loss other than squared error, it forms the Hessian anew."""
        cdef Py_ssize_t n_lines = self.terms.n_lines, i
        self.width = self.terms.width
        for i in range(self.width):
            self.slots[i] = self.screen.watched_slots[i] if n_lines == 1 else (
                (<ClassColumns>self.objective.columns).inner_slot_of[self.screen.watched[i * n_lines]]
            )
        self.has_roots = self.prefers_roots(self.width)
        self.has_gram = not self.has_roots
        if self.has_roots:
            self.load_roots()
        else:
            self.load_gram()
        for i in range(self.width):
            self.terms.squares[i] = self.gram[i * (self.terms.line + 1)] if self.has_gram else simd.dot(
                self.roots + i * self.root_stride, self.roots + i * self.root_stride, self.n_rows
            )
        self.terms.measure()
        return 0

    cdef int load_roots(self) except -1 nogil:
        cdef Py_ssize_t size = (self.terms.line + self.terms.count) * self.root_stride
        if size > self.root_capacity:
            self.root_capacity = 3 * size // 2
            self.roots = self.arena.replace(self.roots, self.root_capacity)
        self.objective.hessian_roots(self.slots, self.width, self.roots, self.root_stride)
        cdef Lines lines = double_lines(self.roots, self.root_stride, NULL)
        simd.pack(&lines, self.width, self.n_rows, NULL, self.terms.inverse_stretches, NULL, self.roots,
                  self.root_stride)
        return 0

    cdef int load_gram(self) except -1 nogil:
        cdef Py_ssize_t line = self.terms.line, stride, count, a, b
        cdef const double* source
        cdef double* formed = NULL
        if self.width * line > self.gram_capacity:
            self.gram_capacity = 3 * self.width * line // 2
            self.gram = self.arena.replace(self.gram, self.gram_capacity)
        if self.has_roots:
            with gil:
                plain_products(Variables(double_lines(self.roots, self.root_stride, NULL), False, self.n_rows, NULL,
                                         self.width, NULL, NULL), NULL, self.gram, line, self.objective.team)
            return 0
        if self.terms.n_lines > 1 and self.objective.whole_gram == NULL:
            count = (<ClassColumns>self.objective.columns).n_inner_slots
            stride = row_stride(count)
            source = formed = self.arena.doubles(count * stride)
            self.objective.hessian_rows(NULL, 0, count, formed, stride)
            for a in range(count):
                for b in range(a):
                    formed[b * stride + a] = formed[a * stride + b]
        else:
            if not self.objective.is_quadratic:
                self.screen.working.gram_count = 0
            if self.screen.working.gram_count < self.screen.working.count:
                self.screen.working.complete_gram()
            source, stride = self.screen.working.gram, self.screen.working.stride
        cdef Gather gather = Gather(
            source, stride, self.slots, self.terms.inverse_stretches, self.width, self.gram, line
        )
        self.objective.team.run(gather_rows, &gather, ceil_divide(self.width, GATHERED_ROWS), 0.5 * self.width * line)
        self.arena.release(formed)
        return 0

    cdef int need_gram(self) except -1 nogil:
        if not self.has_gram:
            self.has_gram = True
            self.load_gram()
        return 0

    cdef int to_rows(self, const double* lines, Py_ssize_t count, double* out, Py_ssize_t stride) except -1 nogil:
        """out = R' lines"""
        memset(out, 0, count * stride * sizeof(double))
        return dense_combine(double_lines(self.roots, self.root_stride, NULL), self.width, self.n_rows, lines,
                             self.terms.line, count, 1, out, stride, self.objective.team)

    cdef int subtract_from_rows(self, const double* fits, Py_ssize_t stride, Py_ssize_t count,
                                double* out) except -1 nogil:
        """out -= R fits"""
        return dense_dots(double_lines(self.roots, self.root_stride, NULL), self.width, self.n_rows, fits, stride,
                          count, -1, out, self.terms.line, self.objective.team)

    cdef int subtract(self, const double* lines, Py_ssize_t count, double* out) except -1 nogil:
        """out -= H lines"""
        cdef Py_ssize_t line = self.terms.line
        if not self.has_roots:
            return dense_dots(double_lines(self.gram, line, NULL), self.width, self.width, lines, line, count, -1, out,
                              line, self.objective.team)
        if count > self.fit_capacity:
            self.fit_capacity = count
            self.fits = self.arena.replace(self.fits, count * self.root_stride)
        self.to_rows(lines, count, self.fits, self.root_stride)
        return self.subtract_from_rows(self.fits, self.root_stride, count, out)
