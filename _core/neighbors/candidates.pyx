"""Keeps the k nearest of a stream of points, whatever search produces them.

Points are appended without order while their key is under a bound. Now and then the bound is lowered to
just above the kth key. Only the few that remain at the end are sorted, by (distance, row).
"""

from libc.string cimport memcpy

from .metric cimport distance_of

from ..runtime import cpu

cdef extern from "simd/neighbors/neighbors.h" nogil:
    ctypedef struct RankingLoops:
        double (*ceiling)(const double* keys, Py_ssize_t count, Py_ssize_t k) noexcept nogil
        Py_ssize_t (*keep)(double* keys, double* places, Py_ssize_t count, double bound) noexcept nogil
        void (*rank)(
            const double* distances, const double* rows, int32_t start, int32_t stop, int32_t* order
        ) noexcept nogil
        int32_t longest_run  # ranking is quadratic: longer lists are ranked in runs, which are then merged

cdef extern from *:
    """
    #define SF_LOOPS "simd/neighbors/ranking.h"
    #include "simd/common/each_level.h"
    #define ranking_loops_at(level) SF_AT_LEVEL(ranking_loops, level)
    """
    const RankingLoops* ranking_loops_at(int level)

cdef const RankingLoops* LOOPS = ranking_loops_at(cpu.level)

cdef enum:
    OVERRUN = 32  # the vector loops read and write this far past the last entry
    SPARE_TIES = 64  # ties with the kth that are carried along before their rows are compared


cdef inline Py_ssize_t crowd(Py_ssize_t k) noexcept nogil:
    return k + k // 2 + SPARE_TIES


cdef inline Py_ssize_t patience(Py_ssize_t k) noexcept nogil:
    """Tightening costs O(k), so it waits for O(k) new points."""
    return 1 + k // 4


cdef inline Py_ssize_t capacity(Py_ssize_t k) noexcept nogil:
    return (crowd(k) + patience(k) + MAX_SCAN + OVERRUN + 15) & ~15


cdef Py_ssize_t candidates_size(Py_ssize_t k) noexcept nogil:
    return capacity(k) * (4 * sizeof(double) + 2 * sizeof(int32_t))


cdef void attach_candidates(Candidates* found, void* memory, Py_ssize_t k) noexcept nogil:
    """Lays the arrays out in `candidates_size(k)` bytes."""
    found.keys = <double*>memory
    found.places = found.keys + capacity(k)
    found.distances = found.places + capacity(k)
    found.rows = found.distances + capacity(k)
    found.order = <int32_t*>(found.rows + capacity(k))
    found.spare = found.order + capacity(k)


cdef bint tighten(Candidates* found) noexcept nogil:
    """Lowers the bound. If too many near-ties remain it returns False: then `sort` and `keep_first`."""
    cdef double ceiling = LOOPS.ceiling(found.keys, found.count, found.k)
    found.bound = min(found.bound, ceiling * found.factor + found.offset)
    found.count = LOOPS.keep(found.keys, found.places, found.count, found.bound)
    found.tighten_at = found.count + patience(found.k)
    return found.count <= crowd(found.k)


cdef void merge(const Candidates* found, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop) noexcept nogil:
    """Merges two sorted runs of `order` into `spare`."""
    cdef Py_ssize_t left = start, right = middle, to = start
    cdef const double* distances = found.distances
    cdef int32_t a, b, b_first
    while left < middle and right < stop:
        a, b = found.order[left], found.order[right]
        b_first = distances[b] < distances[a]
        if distances[b] == distances[a]:
            b_first = found.rows[b] < found.rows[a]
        found.spare[to] = a + (b - a) * b_first
        left += 1 - b_first
        right += b_first
        to += 1
    memcpy(found.spare + to, found.order + left, (middle - left) * sizeof(int32_t))
    memcpy(found.spare + to + middle - left, found.order + right, (stop - right) * sizeof(int32_t))


cdef int sort(Candidates* found, const Metric* metric, const int32_t* row_at, void* team) except -1 nogil:
    """Orders the candidates, whose keys must be exact, by (distance, row). Without `row_at`, a place is a row."""
    cdef Py_ssize_t i, start = 0, count = found.count, run = LOOPS.longest_run
    while start < count:
        for i in range(start, min(start + run, count)):
            found.distances[i] = distance_of(metric, found.keys[i])
            found.rows[i] = row_at[<Py_ssize_t>found.places[i]] if row_at else found.places[i]
        LOOPS.rank(found.distances, found.rows, start, min(start + run, count), found.order)
        start += run
        if start < count:
            poll(team, 30 * run)
    while run < count:
        start = 0
        while start < count:
            merge(found, start, min(start + run, count), min(start + 2 * run, count))
            poll(team, 10 * run)
            start += 2 * run
        found.order, found.spare = found.spare, found.order
        run *= 2
    return 0


cdef void keep_first(Candidates* found) noexcept nogil:
    """After `sort`, drops all but the first k."""
    cdef Py_ssize_t i, k = found.k
    for i in range(k):
        found.distances[i], found.rows[i] = found.keys[found.order[i]], found.places[found.order[i]]
    found.keys, found.distances = found.distances, found.keys
    found.places, found.rows = found.rows, found.places
    found.count, found.tighten_at = k, k + patience(k)
    found.bound = min(found.bound, found.keys[k - 1] * found.factor + found.offset)
