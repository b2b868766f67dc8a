"""A copy of wide rows, such as embeddings, and a second one of a byte for each number, which `wide.pyx` screens."""

cimport cython
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..runtime.costs cimport WORK_PER_ROUNDED
from ..runtime.memory cimport Arena, ceil_divide
from ..runtime.team cimport Team
from .kdtree cimport read_table
from .metric cimport distance_loops, value_at
from .tree cimport Table

import numpy as np

from ..runtime import cpu

cdef extern from *:
    """
    #define SF_LOOPS "simd/neighbors/rounded.h"
    #include "simd/common/each_level.h"
    #define byte_loops_at(level) SF_AT_LEVEL(byte_loops, level)
    """
    const ByteLoops* byte_loops_at(int level)

cdef const ByteLoops* LOOPS = byte_loops_at(cpu.level)

IS_FAST = LOOPS.is_fast
MAX_COLUMNS = 1 << 16
USUAL_LOSS = 0.0115  # of a row's length, to rounding
cdef double SMALLEST = 1e-60, LARGEST = 1e60  # nonzero magnitudes, of values and scales, whose squares are safe
cdef Py_ssize_t CELLS_PER_TASK = 1 << 18, PROBES = 16


cdef const ByteLoops* byte_loops() noexcept nogil:
    return LOOPS


cdef struct Copy:
    void* rows
    Table X
    Py_ssize_t per_task
    float* scratch


cdef int copy_task(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Copy* copy = <Copy*>argument
    cdef Py_ssize_t first = task * copy.per_task, width = (<RoundedRows>copy.rows).rounded.width
    return (<RoundedRows>copy.rows).take_rows(&copy.X, first, min(first + copy.per_task, copy.X.n_rows),
                                              copy.scratch + thread * width)


@cython.final
cdef class RoundedRows:
    """For Euclidean distance under a scale, or for cosine. Arrays are in C order.

    It starts with a sample of the rows. After `fill` it has them all, and never changes.
    """

    def __cinit__(self, sample, const double[::1] scale, bint is_cosine):
        cdef Py_ssize_t n_columns = scale.shape[0]
        read_table(sample, &self.table)
        self.points, self.arena, self.is_cosine = sample, Arena(), is_cosine
        self.zeros, self.centre = self.arena.zeros(n_columns), self.arena.zeros(n_columns)
        self.scale = <double*>memcpy(self.arena.doubles(n_columns), &scale[0], n_columns * sizeof(double))
        self.rounded_scale = self.arena.doubles(n_columns)
        self.rounded.width = BYTE_RUN * ceil_divide(n_columns, BYTE_RUN)

    def closeness(self):
        """For the first few rows of the sample: the squared distance to the nearest of the rest, over the mean."""
        cdef Py_ssize_t n_rows = self.table.n_rows, n_columns = self.table.n_columns, i, j, other
        cdef double* probe = self.arena.doubles(n_columns)
        cdef double least, total, square
        shares = []
        self.factors = self.arena.doubles(n_rows)
        for i in range(n_rows):
            self.factors[i] = self.factor_of(row_of(&self.table, i))
        for i in range(PROBES):
            least, total = INFINITY, 0
            for j in range(n_columns):
                probe[j] = value_at(row_of(&self.table, i), self.table.single, j) * self.factors[i]
            for other in range(PROBES, n_rows):
                square = LOOPS.gap_squares(self.row(other), probe, self.scale, n_columns)
                least, total = min(least, square), total + square
            shares.append(least * (n_rows - PROBES) / total if 0 < total < INFINITY else 0)
        return shares

    def fill(self, X, Team team):
        """Raises OverflowError if a value is not finite, or is too large or small for the screen."""
        cdef Py_ssize_t n_rows = len(X), width = self.rounded.width, i
        cdef Py_ssize_t n_tiled = TILE_ROWS * ceil_divide(n_rows, TILE_ROWS)
        cdef double work = WORK_PER_ROUNDED * n_rows * width
        cdef Copy copy = Copy(<void*>self, self.table, 1 + CELLS_PER_TASK // width, NULL)
        if not self.is_safe(self.scale, False):
            raise OverflowError()
        self.find_centre()
        self.points = np.empty(X.shape, X.dtype)
        read_table(X, &copy.X)
        read_table(self.points, &self.table)
        self.factors = self.arena.doubles(n_rows)
        self.rounded.bytes = <uint8_t*>self.arena.take(n_tiled * width)
        self.rounded.roundings = <Rounding*>self.arena.take(n_tiled * sizeof(Rounding))
        for i in range(n_rows, n_tiled):
            memset(<uint8_t*>self.rounded.bytes + i * width, LARGEST_BYTE, width)
            (<Rounding*>self.rounded.roundings)[i] = Rounding(0, INFINITY, 0)
        copy.scratch = <float*>self.arena.zeros(team.threads(work) * width // 2)
        with nogil:
            team.run(copy_task, &copy, ceil_divide(n_rows, copy.per_task), work)

    cdef double factor_of(self, const void* values) noexcept nogil:
        if not self.is_cosine:
            return 1
        cdef ScaledRow row = ScaledRow(values, self.table.single, 1)
        cdef double square = LOOPS.gap_squares(row, self.zeros, self.scale, self.table.n_columns)
        return 1 / sqrt(square) if square else 0

    cdef void find_centre(self) noexcept nogil:
        """The mean of the sample, and the unit. An outlier would have made its rows seem close."""
        cdef const Table* X = &self.table
        cdef Py_ssize_t i, j
        cdef ScaledRow row = ScaledRow(NULL, X.single, 1)
        for i in range(X.n_rows):
            row.values = row_of(X, i)
            row.factor = self.factor_of(row.values)
            for j in range(X.n_columns):
                self.centre[j] += value_at(row.values, row.single, j) * (row.factor / X.n_rows)
        cdef double square = LOOPS.gap_squares(row, self.centre, self.scale, X.n_columns)
        self.unit = 1 / sqrt(square) if square > 0 else 1
        for j in range(X.n_columns):
            self.rounded_scale[j] = self.scale[j] * self.unit

    cdef bint is_safe(self, const void* values, bint single) noexcept nogil:
        """Whether float64 keys lose nothing to underflow or overflow. NaN in float32 shows later."""
        cdef double smallest = INFINITY, largest = 0
        if not single:
            distance_loops().magnitudes(values, False, self.table.n_columns, &smallest, &largest)
        return smallest >= SMALLEST and largest <= LARGEST

    cdef int take_rows(self, const Table* X, Py_ssize_t first, Py_ssize_t stop, float* scratch) except -1 nogil:
        """A row's `lost` becomes at least its length times the usual loss, and its `norm` allows for its sum."""
        cdef Py_ssize_t size = row_of(&self.table, 1) - row_of(&self.table, 0), width = self.rounded.width, i
        cdef Rounding rounding
        for i in range(first, stop):
            self.factors[i] = self.factor_of(memcpy(<void*>row_of(&self.table, i), row_of(X, i), size))
            LOOPS.narrow_row(self.row(i), self.centre, self.rounded_scale, X.n_columns, scratch)
            rounding = LOOPS.round_row(scratch, width, LARGEST_BYTE, <uint8_t*>self.rounded.bytes + i * width)
            if not (rounding.norm < INFINITY and self.is_safe(row_of(X, i), X.single)):
                with gil:
                    raise OverflowError()
            rounding.lost = max(rounding.lost, USUAL_LOSS * sqrt(rounding.norm), 1e-15)
            rounding.norm *= 1 - (width // BYTE_RUN + BYTE_RUN) * FLT_EPSILON
            (<Rounding*>self.rounded.roundings)[i] = rounding
        return 0
