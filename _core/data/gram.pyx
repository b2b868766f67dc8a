"""Gram matrices of dense X, centred, weighted and converted as X is read.

At 100 columns this runs about three times as fast as BLAS `syrk`, and it needs no centred copy of X.
"""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from ..runtime.costs cimport dense_gram_work
from ..runtime.kernels cimport Lines, Stream, double_lines, lines_from, number_at, simd
from .matrix cimport DenseMatrix
from ..runtime.memory cimport Arena, ceil_divide, padded, row_stride
from ..runtime.team cimport Team

import numpy as np

cdef object zeros = np.zeros

cdef enum:
    STRIP = 24  # variables side by side in a panel: the register tile's width
    BAND = 12  # variables multiplied at once in a panel that holds each variable as a line
    PANEL = 256  # samples packed at a time
    DEPTH = 128  # of them multiplied at a time, so that two strips stay in a first-level cache of 32 kB
    SHARED_PANELS = 8  # packed at once, where all threads multiply the same ones
    NARROW_PANEL = 64  # of few variables: then the panel stays in the first-level cache
    MIRROR = 16


@cython.final
cdef class CrossProducts:
    """out[i, j] = sum over samples of v_i v_j, for j <= i.

    The variables v are the `n_main` of the source and then, if there are targets, a constant and the targets.
    Products of two targets are left out, except for `target_squares`. A thread packs a panel of samples and
    multiplies it by itself. Threads split the samples if each can afford its own `out`. Otherwise they take turns:
    all pack a few panels, and then split the rows of `out`.
    """

    cdef Lines source
    cdef bint samples_are_lines
    cdef Py_ssize_t n_samples, n_main, n_targets, n_variables, n_wanted, panel, n_slices, n_panels, stride
    cdef Py_ssize_t next_sample  # of the shared panels
    cdef const Py_ssize_t* samples  # NULL for all, in order
    cdef const Py_ssize_t* picks  # of the variables, where each is not a line; NULL for all, in order
    cdef const double* variable_shift
    cdef const double* sample_shift
    cdef const double* weights  # by sample of the source; NULL for equal ones
    cdef double weight_scale
    cdef const double* targets
    cdef double* partial  # the `out` of each slice after the first
    cdef double* out
    cdef double* target_squares
    cdef double* panels
    cdef const double* offset
    cdef Team team

    cdef inline Py_ssize_t panel_size(self) noexcept nogil:
        return (self.n_variables + STRIP) * (self.panel + 8)

    cdef inline double* variable(self, double* panel, Py_ssize_t j) noexcept nogil:
        if self.samples_are_lines:
            return panel + j // STRIP * STRIP * self.panel + j % STRIP
        return panel + j * (self.panel + 8)

    cdef void pack(self, double* panel, Py_ssize_t first, Py_ssize_t count, double* squares) noexcept nogil:
        cdef double[PANEL] root
        cdef Py_ssize_t[PANEL] at
        cdef Py_ssize_t step = STRIP if self.samples_are_lines else 1, i, j, k, block, line
        cdef Py_ssize_t start = self.samples[first] if self.samples != NULL else first
        cdef bint consecutive = True
        cdef double equal = sqrt(self.weight_scale), value, total
        cdef const double* sample_shift = self.sample_shift + first if self.sample_shift != NULL else NULL
        cdef double* to
        cdef Lines lines
        for k in range(count):
            at[k] = self.samples[first + k] if self.samples != NULL else first + k
            consecutive &= at[k] == start + k
            root[k] = sqrt(self.weights[at[k]] * self.weight_scale) if self.weights != NULL else equal
        if self.picks != NULL:
            for k in range(count):
                self.pack_picked(lines_from(self.source, at[k], 0), root[k], panel + k * STRIP)
        elif self.samples_are_lines:
            for k in range(0, count, 8):
                for block in range(ceil_divide(self.n_main, STRIP)):
                    j = block * STRIP
                    lines = lines_from(self.source, 0, j)
                    lines.picks = at + k
                    lines.shift = self.variable_shift + j if self.variable_shift != NULL else NULL
                    simd.pack(&lines, min(8, count - k), min(STRIP, self.n_main - j),
                              sample_shift + k if sample_shift != NULL else NULL, root + k, NULL,
                              self.variable(panel, j) + k * STRIP, STRIP)
        elif consecutive:
            lines = lines_from(self.source, 0, start)
            lines.shift = sample_shift
            simd.pack(&lines, self.n_main, count, self.variable_shift, NULL, root, panel, self.panel + 8)
        else:
            for j in range(self.n_main):
                line, to = (j if self.source.picks == NULL else self.source.picks[j]), self.variable(panel, j)
                for k in range(count):
                    value = number_at(self.source.data, line * self.source.stride + at[k], self.source.type)
                    to[k] = (value - self.variable_shift[j]) * root[k]
        if self.n_targets:
            to = self.variable(panel, self.n_main)
            for k in range(count):
                to[k * step] = root[k]
        for i in range(self.n_targets):
            to, total = self.variable(panel, self.n_main + 1 + i), 0
            for k in range(count):
                value = self.targets[at[k] * self.n_targets + i] - self.variable_shift[self.n_main + i]
                to[k * step] = value = value * root[k]
                total += value * value
            squares[i] += total

    cdef void pack_picked(self, Lines sample, double root, double* out) noexcept nogil:
        cdef const Py_ssize_t* picks
        cdef const double* shifts
        cdef Py_ssize_t block, j
        for block in range(ceil_divide(self.n_main, STRIP)):
            picks, shifts = self.picks + block * STRIP, self.variable_shift + block * STRIP
            for j in range(min(STRIP, self.n_main - block * STRIP)):
                out[j] = root * (number_at(sample.data, picks[j], sample.type) - shifts[j])
            out += STRIP * self.panel

    cdef Stream following(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """The source of the panel after this one, if its samples are likely to be the next lines. Unless it is
        prefetched, packing takes a third of the time."""
        cdef Py_ssize_t start = self.samples[first] if self.samples != NULL else first
        cdef Py_ssize_t tiles = ceil_divide(self.n_variables * (self.n_variables + STRIP), 2 * 8 * STRIP)
        cdef Py_ssize_t pace = min(64, 8 + 8 * self.source.stride // tiles)  # each tile takes a step for each sample
        if self.samples != NULL and self.samples[first + count - 1] != start + count - 1:
            return Stream(NULL, NULL, 0)
        return Stream(<const char*>lines_from(self.source, start + count, 0).data,
                      <const char*>lines_from(self.source, start + 2 * count, 0).data, pace)

    cdef void multiply(self, double* panel, Py_ssize_t count, Py_ssize_t row, double* out,
                       Stream* stream) noexcept nogil:
        """Adds the products of the STRIP variables from `row` with the variables up to themselves."""
        cdef Py_ssize_t stop = min(row + STRIP, self.n_variables), i, j, width, block
        cdef Lines lines
        if not self.samples_are_lines:
            lines = double_lines(panel, self.panel + 8, NULL)
            for block in range(ceil_divide(stop - row, BAND)):
                i = row + block * BAND
                simd.dots(&lines, min(i + BAND, self.n_wanted), count, self.variable(panel, i), lines.stride,
                          min(BAND, stop - i), 1, out + i * self.stride, self.stride)
            return
        for block in range(ceil_divide(min(row, self.n_wanted), STRIP)):
            j = block * STRIP
            self.multiply_strips(panel, count, row, stop - row, j, min(STRIP, self.n_wanted - j), out, stream)
        if row < self.n_wanted:
            for i in range(row, stop, 8):
                width = min(i + 8, self.n_wanted) - row
                self.multiply_strips(panel, count, i, min(8, stop - i), row, width, out, stream)

    cdef inline void multiply_strips(self, double* panel, Py_ssize_t count, Py_ssize_t row, Py_ssize_t height,
                                     Py_ssize_t column, Py_ssize_t width, double* out, Stream* stream) noexcept nogil:
        cdef Py_ssize_t first = 0
        cdef Lines lines
        while first < count:
            lines = double_lines(self.variable(panel, column) + first * STRIP, STRIP, NULL)
            lines.upcoming = stream
            simd.combine(&lines, min(DEPTH, count - first), padded(width), self.variable(panel, row) + first * STRIP, 1,
                         STRIP, height, 1, out + row * self.stride + column, self.stride)
            first += DEPTH

    cdef int accumulate(self, Arena arena) except -1 nogil:
        cdef Py_ssize_t size = self.n_variables * self.stride, i
        cdef double work = dense_gram_work(self.n_samples, self.n_variables, self.n_wanted)
        cdef Py_ssize_t threads = self.team.threads(work)
        self.panel = NARROW_PANEL if self.samples_are_lines and self.n_variables <= 3 * STRIP else PANEL
        self.panel = min(self.panel, padded(self.n_samples), max(PANEL // 2, padded(self.n_samples // (32 * threads))))
        self.n_slices = threads if self.n_samples >= 12 * self.n_wanted * (threads - 1) else 1
        self.n_panels = threads if self.n_slices == threads else min(SHARED_PANELS, threads)
        self.partial = arena.zeros((self.n_slices - 1) * size)
        self.target_squares = arena.zeros(self.n_panels * padded(self.n_targets))
        self.panels = arena.doubles(self.n_panels * self.panel_size())
        for i in range(self.n_panels if self.samples_are_lines else 0):  # the last strip is wider than its variables
            memset(self.variable(self.panel_at(i), (self.n_variables - 1) // STRIP * STRIP), 0,
                   STRIP * self.panel * sizeof(double))
        if self.n_slices == threads:
            self.team.run(accumulate_slice, <void*>self, self.n_slices, work)
        else:
            with gil:
                self.accumulate_shared(work)
        for i in range(1, self.n_slices):
            simd.axpy(1, self.partial + (i - 1) * size, self.out, size)
        for i in range(1, self.n_panels):
            simd.axpy(1, self.target_squares + i * padded(self.n_targets), self.target_squares, self.n_targets)
        return 0

    cdef int accumulate_shared(self, double work) except -1:
        cdef double share = min(1.0, <double>self.n_panels * self.panel / self.n_samples)
        with self.team.standing(work), nogil:
            while self.next_sample < self.n_samples:
                self.team.run(pack_shared, <void*>self, self.n_panels, share * self.n_samples * self.n_variables)
                self.team.run(multiply_shared, <void*>self, ceil_divide(self.n_variables, STRIP), share * work)
                self.next_sample += self.n_panels * self.panel
        return 0

    cdef inline double* panel_at(self, Py_ssize_t index) noexcept nogil:
        return self.panels + index * self.panel_size()

    cdef inline Py_ssize_t shared_count(self, Py_ssize_t index) noexcept nogil:
        """The samples of that shared panel. Past the end it is not positive."""
        return min(self.panel, self.n_samples - self.next_sample - index * self.panel)

    cdef int finish(self) except -1 nogil:
        """Subtracts offset offset' and fills the upper triangle."""
        return self.team.run(finish_task, <void*>self, ceil_divide(self.n_main, MIRROR), self.n_main ** 2.0)


cdef int accumulate_slice(void* job, Py_ssize_t part, Py_ssize_t thread) except -1 nogil:
    return accumulate_part(<CrossProducts>job, part)


cdef int accumulate_part(CrossProducts c, Py_ssize_t part) except -1 nogil:
    cdef Py_ssize_t first = part * c.n_samples // c.n_slices, stop = (part + 1) * c.n_samples // c.n_slices
    cdef Py_ssize_t count, block
    cdef double* out = c.partial + (part - 1) * c.n_variables * c.stride if part else c.out
    cdef Stream stream
    while first < stop:
        count = min(c.panel, stop - first)
        c.pack(c.panel_at(part), first, count, c.target_squares + part * padded(c.n_targets))
        stream = c.following(first, count)
        for block in range(ceil_divide(c.n_variables, STRIP)):
            c.multiply(c.panel_at(part), count, block * STRIP, out, &stream)
            c.team.poll(0.02 * count * STRIP * STRIP * block)
        first += count
    return 0


cdef int pack_shared(void* job, Py_ssize_t index, Py_ssize_t thread) except -1 nogil:
    cdef Py_ssize_t first = (<CrossProducts>job).next_sample + index * (<CrossProducts>job).panel
    cdef Py_ssize_t count = (<CrossProducts>job).shared_count(index)
    cdef double* squares = (<CrossProducts>job).target_squares + index * padded((<CrossProducts>job).n_targets)
    if count > 0:
        (<CrossProducts>job).pack((<CrossProducts>job).panel_at(index), first, count, squares)
    return 0


cdef int multiply_shared(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    """The longest rows go first."""
    cdef Py_ssize_t row = (((<CrossProducts>job).n_variables - 1) // STRIP - task) * STRIP, index, count
    for index in range((<CrossProducts>job).n_panels):
        count = (<CrossProducts>job).shared_count(index)
        if count > 0:
            (<CrossProducts>job).multiply((<CrossProducts>job).panel_at(index), count, row, (<CrossProducts>job).out,
                                          NULL)
    return 0


cdef int finish_task(void* job, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef double* out = (<CrossProducts>job).out
    cdef const double* offset = (<CrossProducts>job).offset
    cdef Py_ssize_t stride = (<CrossProducts>job).stride, first = task * MIRROR, i, j
    cdef Py_ssize_t stop = min(first + MIRROR, (<CrossProducts>job).n_main)
    if offset != NULL:
        for i in range(first, stop):
            simd.axpy(-offset[i], offset, out + i * stride, i + 1)
    for j in range(stop):
        for i in range(max(first, j + 1), stop):
            out[j * stride + i] = out[i * stride + j]
    return 0


cdef int weighted_products(Variables variables, const double* weights, const double* extra, double* out,
                           Py_ssize_t stride, Team team) except -1:
    """Adds to `out` the variables' weighted products with each other (the lower triangle), then a row of those with a
    constant, and one of those with `extra`."""
    cdef CrossProducts c = CrossProducts()
    cdef Arena arena = Arena()
    c.source, c.samples_are_lines, c.n_samples = variables.source, variables.samples_are_lines, variables.n_samples
    if c.samples_are_lines:
        c.picks = variables.picks
    else:
        c.source.picks = variables.picks
    c.n_main, c.n_targets, c.n_wanted, c.n_variables = variables.count, 1, variables.count + 1, variables.count + 2
    c.variable_shift, c.weights, c.weight_scale, c.targets = variables.shifts, weights, 1, extra
    c.samples, c.out, c.stride, c.team = variables.samples, out, stride, team
    with nogil:
        return c.accumulate(arena)


cdef int plain_products(Variables variables, const double* weights, double* out, Py_ssize_t stride,
                        Team team) except -1:
    """Sets `out` to the weighted products alone, without picks or shifts. It fills both triangles."""
    cdef CrossProducts c = CrossProducts()
    cdef Arena arena = Arena()
    c.source, c.samples_are_lines, c.n_samples = variables.source, variables.samples_are_lines, variables.n_samples
    c.n_main = c.n_variables = c.n_wanted = variables.count
    c.samples, c.weights, c.weight_scale, c.out, c.stride, c.team = variables.samples, weights, 1, out, stride, team
    with nogil:
        memset(out, 0, variables.count * stride * sizeof(double))
        if variables.count and variables.n_samples:
            c.accumulate(arena)
            c.finish()
    return 0


def covariances(DenseMatrix X, const Py_ssize_t[::1] rows, const double[:, ::1] Y, const double[::1] weights,
                double total_weight, const double[::1] origin, Team team):
    """Over `rows` (None for all): the means of [X, Y] less `origin`, their variances, cov(X, X), cov(Y, X)."""
    cdef Py_ssize_t p = X.n_columns, t = Y.shape[1], i
    cdef CrossProducts c = CrossProducts()
    cdef Arena arena = Arena()
    c.source, c.samples_are_lines, c.team = X.lines, X.by_rows, team
    c.n_samples = X.n_rows if rows is None else rows.shape[0]
    c.n_main, c.n_targets, c.n_variables, c.n_wanted, c.stride = p, t, p + 1 + t, p + 1, row_stride(p + 1)
    if rows is not None:
        c.samples = &rows[0]
    if weights is not None:
        c.weights = &weights[0]
    c.variable_shift, c.weight_scale, c.targets = &origin[0], 1 / total_weight, &Y[0, 0]
    products, margins = zeros((c.n_variables, c.stride)), zeros((2, p + t))
    cdef double[:, ::1] out = products, margin = margins
    c.out, c.offset = &out[0, 0], &out[p, 0]
    with nogil:
        c.accumulate(arena)
        c.finish()
        for i in range(p):
            margin[0, i], margin[1, i] = out[p, i], out[i, i]
        for i in range(t):
            margin[0, p + i] = out[p + 1 + i, p]
            margin[1, p + i] = c.target_squares[i] - margin[0, p + i] * margin[0, p + i]
            simd.axpy(-margin[0, p + i], c.offset, &out[p + 1 + i, 0], p)
    return margins[0], margins[1], products[:p, :p], products[p + 1:, :p]


def row_products(DenseMatrix X, const double[::1] centres, const double[::1] column_weights, Team team):
    """(X - centres) diag(column_weights) (X - centres)'"""
    cdef CrossProducts c = CrossProducts()
    cdef Arena arena = Arena()
    c.source, c.samples_are_lines, c.team = X.lines, not X.by_rows, team
    c.n_samples, c.stride = X.n_columns, row_stride(X.n_rows)
    c.n_main = c.n_variables = c.n_wanted = X.n_rows
    c.sample_shift, c.weights, c.weight_scale = &centres[0], &column_weights[0], 1
    products = zeros((X.n_rows, c.stride))
    cdef double[:, ::1] out = products
    c.out = &out[0, 0]
    with nogil:
        c.accumulate(arena)
        c.finish()
    return products[:, :X.n_rows]


def blend(double a, const double[:, :] first, double b, const double[:, :] second, const double[::1] left,
          const double[::1] right):
    """a first + b second + left right', without temporaries. Rows must be contiguous."""
    cdef Py_ssize_t i, length = first.shape[1]
    result = zeros((first.shape[0], row_stride(length)))
    cdef double[:, ::1] out = result
    with nogil:
        for i in range(first.shape[0]):
            simd.axpy(a, &first[i, 0], &out[i, 0], length)
            simd.axpy(b, &second[i, 0], &out[i, 0], length)
            simd.axpy(left[i], &right[0], &out[i, 0], length)
    return result[:, :length]
