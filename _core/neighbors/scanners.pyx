"""The scanners of given distances, and of rows with missing values."""

cimport cython

from ..runtime.memory cimport padded
from .metric cimport PLAIN
from .scan cimport UNRELATED, Scanner, Seeker
from .sparse_rows cimport Lines

INFINITE_KEY = UNRELATED


@cython.final
cdef class GivenTable(Scanner):
    """A distance for each query and point."""

    cdef const double[:, ::1] table

    def __init__(self, const double[:, ::1] table):
        self.table = table
        self.set_up(table.shape[1], table.shape[0], 1, PLAIN, table.shape[1])

    cdef int search(self, Seeker* seeker, Py_ssize_t one) except -1 nogil:
        return self.offer(seeker, &self.table[seeker.query, 0], NULL, self.n_rows)


@cython.final
cdef class GivenGraph(Scanner):
    """The stored entries of a CSR matrix are the only neighbours."""

    cdef Lines graph

    def __init__(self, graph):
        self.graph = Lines(graph)
        self.set_up(graph.shape[1], graph.shape[0], 1, PLAIN, 200 + 20 * graph.nnz / max(graph.shape[0], 1))

    cdef int search(self, Seeker* seeker, Py_ssize_t one) except -1 nogil:
        cdef Py_ssize_t start = self.graph.starts[seeker.query], count = self.graph.starts[seeker.query + 1] - start
        return self.offer(seeker, &self.graph.values[start], &self.graph.places[start], count) if count else 0


@cython.final
cdef class RowsWithGaps(Scanner):
    """Euclidean distance on the columns that neither row lacks, scaled up to all columns."""

    cdef const double[:, ::1] columns, queries  # the first has a line for each column of the points

    def __init__(self, const double[:, ::1] columns, const double[:, ::1] queries):
        self.columns, self.queries = columns, queries
        self.set_up(columns.shape[1], queries.shape[0], 2, PLAIN, columns.shape[1] * (2.0 + columns.shape[0]))
        self.scratch_size = 2 * padded(self.n_rows) * sizeof(double)

    cdef int search(self, Seeker* seeker, Py_ssize_t one) except -1 nogil:
        cdef double* scratch = <double*>seeker.scratch
        cdef double* counts = scratch + padded(self.n_rows)
        cdef const double* column
        cdef double value, gap
        cdef Py_ssize_t i, j
        for i in range(self.n_rows):
            scratch[i] = counts[i] = 0
        for j in range(self.columns.shape[0]):
            column, value = &self.columns[j, 0], self.queries[seeker.query, j]
            if value != value:
                continue
            for i in range(self.n_rows):
                gap = column[i] - value
                scratch[i] += gap * gap if gap == gap else 0
                counts[i] += 1.0 if gap == gap else 0
        for i in range(self.n_rows):
            scratch[i] = scratch[i] * (self.columns.shape[0] / counts[i]) if counts[i] else UNRELATED
        return self.offer(seeker, scratch, NULL, self.n_rows)
