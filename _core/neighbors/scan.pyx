# distutils: extra_compile_args = -ffp-contract=off
"""Neighbours without a tree: a `Scanner` offers the keys of all points, and `Candidates` keeps the nearest."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from ..runtime.abstract cimport not_implemented
from ..runtime.memory cimport Arena, padded
from ..runtime.team cimport Team
from .candidates cimport MAX_SCAN, Candidates, attach_candidates, candidates_size, keep_first, sort, tighten
from .metric cimport PLAIN, SQUARES, Metric, distance_of, key_of, make_metric
from .search cimport ROOT_MARGIN

import numpy as np

cdef double UNRELATED = 1e300  # the key of two rows that have no column in common; its distance is reported as infinite
cdef double WORK_PER_TASK = 2e5


cdef struct Offer:
    const double* keys
    const int32_t* rows
    Py_ssize_t count
    double factor, offset  # as those of `Candidates`; the keys are exact if the factor is 1


cdef class Scanner:
    """Some queries and the points that they search."""

    cdef Metric metric
    cdef Py_ssize_t n_rows, n_queries
    cdef const int32_t[::1] all_rows
    cdef double work  # for a query

    cdef int set_up(self, Py_ssize_t n_rows, Py_ssize_t n_queries, double p, int shape, double work) except -1:
        self.n_rows, self.n_queries, self.metric, self.work = n_rows, n_queries, make_metric(p, 1, shape), work
        self.all_rows = np.arange(n_rows, dtype=np.int32)
        return 0

    cdef int offer(self, Py_ssize_t query, double* scratch, Offer* out) except -1 nogil:
        """`out` starts as exact keys of all rows, in `scratch`."""
        return not_implemented()

    cdef double measure(self, Py_ssize_t query, Py_ssize_t row) noexcept nogil:
        """The exact key, if the offered ones are estimates."""
        return 0


@cython.final
cdef class GivenTable(Scanner):
    """A distance for each query and point."""

    cdef const double[:, ::1] table

    def __init__(self, const double[:, ::1] table):
        self.table = table
        self.set_up(table.shape[1], table.shape[0], 1, PLAIN, table.shape[1])

    cdef int offer(self, Py_ssize_t query, double* scratch, Offer* out) except -1 nogil:
        out.keys = &self.table[query, 0]
        return 0


@cython.final
cdef class Lines:
    """The rows of CSR, or the columns of CSC."""

    cdef const Py_ssize_t[::1] starts
    cdef const int32_t[::1] places
    cdef const double[::1] values

    def __init__(self, X):
        self.starts, self.places = np.asarray(X.indptr, np.intp), np.asarray(X.indices, np.int32)
        self.values = np.asarray(X.data, float)


@cython.final
cdef class GivenGraph(Scanner):
    """The stored entries of a CSR matrix are the only neighbours."""

    cdef Lines graph

    def __init__(self, graph):
        self.graph = Lines(graph)
        self.set_up(graph.shape[1], graph.shape[0], 1, PLAIN, 200 + 20 * graph.nnz / max(graph.shape[0], 1))

    cdef int offer(self, Py_ssize_t query, double* scratch, Offer* out) except -1 nogil:
        cdef Py_ssize_t start = self.graph.starts[query]
        out.count = self.graph.starts[query + 1] - start
        if out.count:
            out.keys, out.rows = &self.graph.values[start], &self.graph.places[start]
        return 0


@cython.final
cdef class RowsWithGaps(Scanner):
    """Euclidean distance on the columns that neither row lacks, scaled up to all columns."""

    cdef const double[:, ::1] columns, queries  # the first has a line for each column of the points

    def __init__(self, const double[:, ::1] columns, const double[:, ::1] queries):
        self.columns, self.queries = columns, queries
        self.set_up(columns.shape[1], queries.shape[0], 2, PLAIN, columns.shape[1] * (2.0 + columns.shape[0]))

    cdef int offer(self, Py_ssize_t query, double* scratch, Offer* out) except -1 nogil:
        cdef double* counts = scratch + padded(self.n_rows)
        cdef const double* column
        cdef double value, gap
        cdef Py_ssize_t i, j
        for i in range(self.n_rows):
            scratch[i] = counts[i] = 0
        for j in range(self.columns.shape[0]):
            column, value = &self.columns[j, 0], self.queries[query, j]
            for i in range(self.n_rows if value == value else 0):
                gap = column[i] - value
                scratch[i] += gap * gap if gap == gap else 0
                counts[i] += 1.0 if gap == gap else 0
        for i in range(self.n_rows):
            scratch[i] = scratch[i] * (self.columns.shape[0] / counts[i]) if counts[i] else UNRELATED
        return 0


@cython.final
cdef class SparseRows(Scanner):
    """For p = 1 or 2. With N for a row's key from the origin, a key is estimated as N(x) + N(q) less a term for each
    column that both have. That is off by at most e (N(x) + N(q)) <= e (3 N(q) + 2 key), where e covers the rounding of
    sums over the entries of two rows. So the margins are those of the screen in `brute.pyx`."""

    cdef Lines rows, columns, queries
    cdef const double[::1] norms
    cdef double error

    def __init__(self, Lines rows, Lines columns, const double[::1] norms, queries, double p, int shape):
        """`rows` and the CSR `queries` have sorted indices."""
        self.rows, self.columns, self.norms, self.queries = rows, columns, norms, Lines(queries)
        longest = max(np.diff(rows.starts).max(), np.diff(queries.indptr).max(initial=0))
        self.error = (4 * longest + 8) * DBL_EPSILON
        shared = np.diff(columns.starts).take(queries.indices).sum() / max(queries.shape[0], 1)
        self.set_up(norms.shape[0], queries.shape[0], p, shape, 1000 + norms.shape[0] + shared)

    cdef inline double term(self, double gap) noexcept nogil:
        return gap * gap if self.metric.kind == SQUARES else fabs(gap)

    cdef int offer(self, Py_ssize_t query, double* scratch, Offer* out) except -1 nogil:
        cdef Py_ssize_t start = self.queries.starts[query], stop = self.queries.starts[query + 1], at, first, count, i
        cdef const int32_t* rows
        cdef const double* values
        cdef double norm = 0, value
        for at in range(start, stop):
            norm += self.term(self.queries.values[at])
        for i in range(self.n_rows):
            scratch[i] = self.norms[i] + norm
        for at in range(start, stop):
            first, value = self.columns.starts[self.queries.places[at]], self.queries.values[at]
            count = self.columns.starts[self.queries.places[at] + 1] - first
            if count == 0:
                continue
            rows, values = &self.columns.places[first], &self.columns.values[first]
            if self.metric.kind == SQUARES:
                for i in range(count):
                    scratch[rows[i]] -= 2 * value * values[i]
            else:
                for i in range(count):
                    scratch[rows[i]] -= fabs(value) + fabs(values[i]) - fabs(value - values[i])
        out.factor, out.offset = 1 + 5 * self.error, 7 * self.error * norm
        return 0

    cdef double measure(self, Py_ssize_t query, Py_ssize_t row) noexcept nogil:
        """In the order of the columns, as for dense rows."""
        cdef Py_ssize_t a = self.queries.starts[query], a_stop = self.queries.starts[query + 1]
        cdef Py_ssize_t b = self.rows.starts[row], b_stop = self.rows.starts[row + 1]
        cdef bint has_a, has_b
        cdef double key = 0
        while a < a_stop or b < b_stop:
            has_a = b == b_stop or (a < a_stop and self.queries.places[a] <= self.rows.places[b])
            has_b = a == a_stop or (b < b_stop and self.rows.places[b] <= self.queries.places[a])
            key += self.term((self.rows.values[b] if has_b else 0) - (self.queries.values[a] if has_a else 0))
            a, b = a + has_a, b + has_b
        return key


cdef struct Job:
    void* scanner
    void* team
    Py_ssize_t k, first_own, per_task  # as in `queries.pyx`
    double* distances
    Py_ssize_t* rows
    const double* radii
    Py_ssize_t* counts
    const Py_ssize_t* starts
    char* memory
    Py_ssize_t memory_each  # thread


cdef void make_exact(Scanner scanner, Py_ssize_t query, const Offer* offer, Candidates* found) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(found.count if offer.factor > 1 else 0):
        found.keys[i] = scanner.measure(query, <Py_ssize_t>found.places[i])


cdef int keep_nearest(Scanner scanner, const Job* job, Py_ssize_t query, const Offer* offer,
                      Candidates* found) except -1 nogil:
    cdef Py_ssize_t start = 0, i
    found.k = found.tighten_at = min(job.k, offer.count)
    found.bound, found.factor, found.offset = INFINITY, offer.factor + ROOT_MARGIN, offer.offset
    while start < offer.count:
        for i in range(start, min(start + MAX_SCAN, offer.count)):
            if offer.keys[i] <= found.bound:
                found.keys[found.count], found.places[found.count] = max(offer.keys[i], 0), offer.rows[i]
                found.count += 1
        start += MAX_SCAN
        if (found.count >= found.tighten_at or start >= offer.count) and not tighten(found):
            make_exact(scanner, query, offer, found)
            sort(found, &scanner.metric, &scanner.all_rows[0], job.team)
            keep_first(found)
    make_exact(scanner, query, offer, found)
    return 0


cdef void keep_within(Scanner scanner, const Job* job, Py_ssize_t query, const Offer* offer,
                      Candidates* found) noexcept nogil:
    """It only counts them if the job does."""
    cdef double radius = job.radii[query], key
    cdef double bound = key_of(&scanner.metric, radius) * (offer.factor + ROOT_MARGIN) + offer.offset
    cdef Py_ssize_t i
    for i in range(offer.count):
        if offer.keys[i] <= bound:
            key = scanner.measure(query, offer.rows[i]) if offer.factor > 1 else offer.keys[i]
            if distance_of(&scanner.metric, key) <= radius:
                if job.counts == NULL:
                    found.keys[found.count], found.places[found.count] = key, offer.rows[i]
                found.count += 1


cdef int answer(Scanner scanner, const Job* job, Py_ssize_t query, char* memory) except -1 nogil:
    cdef double* scratch = <double*>(memory + candidates_size(job.k))
    cdef Py_ssize_t own = job.first_own + query if job.first_own >= 0 else -1
    cdef Py_ssize_t count = job.k - (own >= 0), start = query * count, skipped = 0, i, at
    cdef Offer offer = Offer(scratch, &scanner.all_rows[0], scanner.n_rows, 1, 0)
    cdef Candidates found
    attach_candidates(&found, memory, job.k)
    found.count = 0
    scanner.offer(query, scratch, &offer)
    if job.radii == NULL:
        keep_nearest(scanner, job, query, &offer, &found)
    else:
        keep_within(scanner, job, query, &offer, &found)
        if job.counts != NULL:
            job.counts[query] = found.count
            return 0
        start, count = job.starts[query], found.count
    sort(&found, &scanner.metric, &scanner.all_rows[0], job.team)
    for i in range(count):
        skipped |= found.rows[found.order[i]] == own
        at = found.order[i + skipped]
        job.rows[start + i] = <Py_ssize_t>found.rows[at]
        job.distances[start + i] = found.distances[at] if found.keys[at] < UNRELATED else INFINITY
    return 0


cdef int answer_some(void* argument, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    cdef const Job* job = <Job*>argument
    cdef Py_ssize_t query
    for query in range(task * job.per_task, min((task + 1) * job.per_task, (<Scanner>job.scanner).n_queries)):
        answer(<Scanner>job.scanner, job, query, job.memory + thread * job.memory_each)
    return 0


cdef int run(Job job, Scanner scanner, Team team) except -1:
    cdef Arena arena = Arena()
    cdef double work = scanner.work * scanner.n_queries
    job.scanner, job.team, job.per_task = <void*>scanner, <void*>team, 1 + <Py_ssize_t>(WORK_PER_TASK / scanner.work)
    job.memory_each = candidates_size(job.k) + 2 * padded(scanner.n_rows) * sizeof(double)
    job.memory = <char*>arena.take(team.threads(work) * job.memory_each)
    with nogil:
        return team.run(answer_some, &job, (scanner.n_queries - 1) // job.per_task + 1, work)


def find_nearest(Scanner scanner, double[:, ::1] distances, Py_ssize_t[:, ::1] rows, Team team, Py_ssize_t first_own):
    """These three are those of `queries.pyx`."""
    cdef Py_ssize_t k = rows.shape[1] + (first_own >= 0)
    if rows.shape[0]:
        run(Job(NULL, NULL, k, first_own, 0, &distances[0, 0], &rows[0, 0], NULL, NULL, NULL, NULL, 0), scanner, team)


def count_within(Scanner scanner, const double[::1] radii, Py_ssize_t[::1] counts, Team team):
    if counts.shape[0]:
        run(Job(NULL, NULL, 1, -1, 0, NULL, NULL, &radii[0], &counts[0], NULL, NULL, 0), scanner, team)


def find_within(Scanner scanner, const double[::1] radii, const Py_ssize_t[::1] starts, double[::1] distances,
                Py_ssize_t[::1] rows, Team team):
    cdef Py_ssize_t most = np.diff(starts).max(initial=0)
    if most:
        run(Job(NULL, NULL, most, -1, 0, &distances[0], &rows[0], &radii[0], NULL, &starts[0], NULL, 0), scanner, team)
