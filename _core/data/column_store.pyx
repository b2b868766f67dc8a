"""Copies of some columns of dense X, each in a contiguous line.

Floats are centred and weighted as they are copied. Bytes stay as they are, at an eighth of the size. A column that is
no longer needed keeps its line until another takes it, since it often comes back, and gathering it from the rows of X
costs a cache miss for each number.
"""

cimport cython
from libc.string cimport memcpy

from ..runtime.costs cimport gather_work
from ..runtime.kernels cimport FLOAT64, Lines, has_bytes, item_size, lines_from, number_at, prefetch, simd
from ..runtime.memory cimport ceil_divide, row_stride

import numpy as np

cdef double ROOM = 1.5  # lines in use, for each that is needed

cdef enum:
    GATHER_ROWS = 64  # of C-ordered X, for one task
    GATHER_COLUMNS = 16  # of Fortran-ordered X
    AHEAD = 4  # columns


cdef struct Gather:
    Lines source, target
    const Py_ssize_t* places  # in the source
    const Py_ssize_t* columns
    const Py_ssize_t* line_of
    const double* means
    const double* roots
    Py_ssize_t count, n_rows


cdef inline char* line_for(const Gather* job, Py_ssize_t i) noexcept nogil:
    return <char*>lines_from(job.target, job.line_of[job.columns[i]], 0).data


cdef int gather_floats(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Gather job = (<Gather*>argument)[0]
    cdef Py_ssize_t start = task * GATHER_ROWS, stop = min(start + GATHER_ROWS, job.n_rows), row, i, k
    cdef Py_ssize_t stride = job.source.stride
    cdef const void* column
    cdef double* line
    cdef double mean
    for row in range(start, stop, 8):  # one cache line of each copy at a time
        for k in range(job.count):
            column = lines_from(job.source, 0, job.places[min(k + AHEAD, job.count - 1)]).data
            for i in range(row, min(row + 8, stop)):
                prefetch(<const char*>column + i * stride * item_size(job.source))
            line, mean = <double*>line_for(&job, k), job.means[job.columns[k]]
            column = lines_from(job.source, 0, job.places[k]).data
            for i in range(row, min(row + 8, stop)):
                line[i] = job.roots[i] * (number_at(column, i * stride, job.source.type) - mean)
    return 0


cdef int gather_bytes(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef Gather job = (<Gather*>argument)[0]
    cdef Py_ssize_t start = task * GATHER_ROWS, stop = min(start + GATHER_ROWS, job.n_rows), i, k
    cdef const char* column
    cdef char* line
    for k in range(job.count):
        line, column = line_for(&job, k), <const char*>job.source.data + job.places[k]
        for i in range(start, stop):
            line[i] = column[i * job.source.stride]
    return 0


cdef int gather_columns(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Gather* job = <Gather*>argument
    cdef Py_ssize_t k
    cdef Lines column
    for k in range(task * GATHER_COLUMNS, min((task + 1) * GATHER_COLUMNS, job.count)):
        column = lines_from(job.source, job.places[k], 0)
        if has_bytes(job.target):
            memcpy(line_for(job, k), column.data, job.n_rows)
        else:
            simd.pack(&column, 1, job.n_rows, job.means + job.columns[k], NULL, job.roots, <double*>line_for(job, k), 0)
    return 0


@cython.final
cdef class ColumnStore:
    def __cinit__(self, Matrix X, Columns owner):
        cdef Py_ssize_t p = X.n_columns
        self.X, self.arena, self.means, self.roots = X, owner.arena, owner.means, owner.roots
        self.is_remote = not isinstance(X, DenseMatrix)
        self.is_raw = not self.is_remote and has_bytes((<DenseMatrix>X).lines)
        self.lines = Lines(NULL, row_stride(X.n_rows), FLOAT64, NULL, NULL, NULL)
        if self.is_raw:
            self.lines.type, self.lines.stride = (<DenseMatrix>X).lines.type, 8 * row_stride(ceil_divide(X.n_rows, 8))
            self.picked_means = self.arena.doubles(p)
        self.line_of, self.column_in = self.arena.indices(p), self.arena.indices(p)
        self.last_visits, self.picked = self.arena.indices(p), self.arena.indices(p)
        self.clear()

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t j
        self.arena.release(<void*>self.lines.data)
        self.lines.data, self.count, self.capacity, self.hand = NULL, 0, 0, 0
        for j in range(self.X.n_columns):
            self.line_of[j] = -1

    cdef int fetch(self, const Py_ssize_t* kept, Py_ssize_t n_kept, const Py_ssize_t* wanted, Py_ssize_t n_wanted,
                   Columns owner) except -1 nogil:
        """Copies the `wanted` columns that it lacks. Of the others, only the `kept` ones are sure to stay."""
        cdef Py_ssize_t missing = 0, line, i
        self.visit += 1
        for i in range(n_kept + n_wanted):
            line = self.line_of[kept[i] if i < n_kept else wanted[i - n_kept]]
            if line >= 0:
                self.last_visits[line] = self.visit
            elif i >= n_kept:
                self.picked[missing] = wanted[i - n_kept]
                missing += 1
        if missing == 0:
            return 0
        self.reserve(n_kept + n_wanted)
        for i in range(missing):
            line = self.free_line(n_kept + n_wanted)
            self.line_of[self.picked[i]], self.column_in[line] = line, self.picked[i]
            self.last_visits[line] = self.visit
        if not self.is_remote:
            return self.gather(<DenseMatrix>self.X, self.picked, missing, owner)
        with gil:
            return gather_remote(self, missing, owner)

    cdef int reserve(self, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t size = self.lines.stride * item_size(self.lines)
        if min(count, self.X.n_columns) > self.capacity:
            if self.is_remote:
                with gil:
                    self.X.owner.require_room(self.X.n_rows, count)
            self.capacity = min(2 * count + 64, self.X.n_columns)
            self.lines.data = self.arena.resize(<void*>self.lines.data, self.count * size, self.capacity * size)
        return 0

    cdef Py_ssize_t free_line(self, Py_ssize_t needed) noexcept nogil:
        if self.count < min(ROOM * needed, self.capacity):
            self.count += 1
            return self.count - 1
        while self.last_visits[self.hand] == self.visit:
            self.hand = (self.hand + 1) % self.count
        self.line_of[self.column_in[self.hand]] = -1
        return self.hand

    cdef int gather(self, DenseMatrix source, const Py_ssize_t* places, Py_ssize_t count,
                    Columns owner) except -1 nogil:
        """The columns in `picked`, which have those places in the source."""
        cdef Py_ssize_t n = self.X.n_rows
        cdef Gather job = Gather(source.lines, self.lines, places, self.picked, self.line_of, self.means, self.roots,
                                 count, n)
        cdef double work = gather_work(<double>count * n, source.by_rows)
        if not source.by_rows:
            return owner.team.run(gather_columns, &job, ceil_divide(count, GATHER_COLUMNS), work)
        return owner.team.run(gather_bytes if self.is_raw else gather_floats, &job, ceil_divide(n, GATHER_ROWS), work)

    cdef Lines pick(self, const Py_ssize_t* columns, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        """The copies of columns[slots[i]], or of the first columns if `slots` is NULL. They last until the next call.
        Raw ones have their means as the `shift`."""
        cdef Lines lines = self.lines
        cdef Py_ssize_t i, j
        for i in range(count):
            j = columns[i if slots == NULL else slots[i]]
            self.picked[i] = self.line_of[j]
            if self.is_raw:
                self.picked_means[i] = self.means[j]
        lines.picks, lines.shift = self.picked, self.picked_means
        return lines


cdef int gather_remote(ColumnStore store, Py_ssize_t count, Columns owner) except -1:
    cdef Py_ssize_t[::1] places = np.arange(count, dtype=np.intp)
    return store.gather(store.X.some_columns(<Py_ssize_t[:count]>store.picked), &places[0], count, owner)
