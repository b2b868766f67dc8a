"""What becomes of a query's sorted neighbours, whichever search found them: a list, a count, a mean or a vote.

Each function for Python makes a `Reducer` that fills the arrays it is given. These have at least one query.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t
from libc.string cimport memset

from .candidates cimport Candidates
from .kdtree cimport read_table
from .metric cimport prefetch
from .tree cimport Table
from ..runtime.memory cimport Arena

MOST_WITHIN = 2048  # neighbours of a query that are handled in the search that counts them
cdef Py_ssize_t MOST_GATHERED = 1 << 29, SMALLEST_SLAB = 1 << 12, LARGEST_SLAB = 1 << 22  # bytes


@cython.final
cdef class Reducer:
    def __cinit__(self, *arrays):
        self.arrays, self.reduction = arrays, listing(1, NULL, NULL)

    def after(self, Py_ssize_t first):
        """For the queries from that one on."""
        cdef Reducer later = Reducer(*self.arrays)
        cdef Reduction wanted = self.reduction
        cdef Py_ssize_t listed = 0 if wanted.radii else first * (wanted.k - (wanted.first_own >= 0))
        wanted.first_own += first if wanted.first_own >= 0 else 0
        wanted.distances += listed if wanted.distances else 0
        wanted.rows += listed if wanted.rows else 0
        wanted.averages += first * wanted.width
        wanted.radii += first if wanted.radii else 0
        wanted.counts += first if wanted.counts else 0
        wanted.starts += first if wanted.starts else 0
        wanted.gathered += first if wanted.gathered else 0
        later.reduction = wanted
        return later

    def collect(self, const Py_ssize_t[::1] starts, double[::1] distances, Py_ssize_t[::1] rows):
        """Copies out the lists that `gathering` left. Returns False if it could not keep them all."""
        cdef Py_ssize_t query, start, count, i
        cdef const double* found
        if self.is_full:
            return False
        with nogil:
            for query in range(starts.shape[0] - 1):
                start, count = starts[query], starts[query + 1] - starts[query]
                found = <double*>self.reduction.gathered[query]
                prefetch(self.reduction.gathered[min(query + 4, starts.shape[0] - 2)])
                for i in range(count):
                    distances[start + i], rows[start + i] = found[i], (<int32_t*>(found + count))[i]
        return True

    @cython.critical_section
    @cython.critical_section
    cdef int add_slab(self, Pile* pile, Py_ssize_t least) except -1:
        cdef Arena slab = Arena()
        pile.left = pile.size = max(least, SMALLEST_SLAB, min(2 * pile.size, LARGEST_SLAB))
        pile.next = <char*>slab.take(pile.size)
        self.slabs.append(slab)
        self.slab_bytes += pile.size
        self.is_full |= self.slab_bytes > MOST_GATHERED
        return 0


def lists(distances, rows, Py_ssize_t first_own):
    """Both are new arrays of one shape, of float64 and of intp. `distances` may be None."""
    cdef Reducer reducer = Reducer(distances, rows)
    cdef Table table
    read_table(rows, &table)
    reducer.reduction = listing(table.n_columns + (first_own >= 0), NULL, <Py_ssize_t*>table.values)
    if distances is not None:
        read_table(distances, &table)
        reducer.reduction.distances = <double*>table.values
    reducer.reduction.first_own = first_own
    return reducer


cdef Reducer averaging(Py_ssize_t k, Py_ssize_t first_own, bint by_distance, double[:, ::1] out, source):
    cdef Reducer reducer = Reducer(out, source)
    reducer.reduction.k, reducer.reduction.first_own = k + (first_own >= 0), first_own
    reducer.reduction.averages, reducer.reduction.width = &out[0, 0], out.shape[1]
    reducer.reduction.by_distance = by_distance
    return reducer


def means(const double[:, ::1] targets, Py_ssize_t k, Py_ssize_t first_own, bint by_distance, out):
    cdef Reducer reducer = averaging(k, first_own, by_distance, out, targets)
    reducer.reduction.targets, reducer.reduction.per_row = &targets[0, 0], targets.shape[1]
    return reducer


def shares(const Py_ssize_t[:, ::1] votes, Py_ssize_t k, Py_ssize_t first_own, bint by_distance, out):
    cdef Reducer reducer = averaging(k, first_own, by_distance, out, votes)
    reducer.reduction.votes, reducer.reduction.per_row = &votes[0, 0], votes.shape[1]
    return reducer


def counts_within(const double[::1] radii, Py_ssize_t[::1] counts):
    """Of the points at a distance of at most each query's radius."""
    cdef Reducer reducer = Reducer(radii, counts)
    reducer.reduction.k, reducer.reduction.radii, reducer.reduction.counts = 0, &radii[0], &counts[0]
    return reducer


def gathering(radii, counts):
    """It also keeps their lists, within limits, which saves a second search. See `collect`."""
    cdef Reducer reducer = counts_within(radii, counts)
    cdef Arena arena = Arena()
    reducer.slabs, reducer.reduction.k, reducer.reduction.gatherer = [arena], MOST_WITHIN, <void*>reducer
    reducer.reduction.gathered = <char**>arena.take(len(counts) * sizeof(char*))
    return reducer


def within(Reducer averager, const double[::1] radii, Py_ssize_t[::1] counts):
    """Makes means or shares those within radii: NaN without neighbours, and unset with over MOST_WITHIN."""
    averager.arrays += radii, counts
    averager.reduction.k, averager.reduction.radii, averager.reduction.counts = MOST_WITHIN, &radii[0], &counts[0]
    return averager


def lists_within(const double[::1] radii, const Py_ssize_t[::1] starts, double[::1] distances, Py_ssize_t[::1] rows):
    """Those points, of which there must be some. `starts` is 0, then the running total of their counts."""
    cdef Reducer reducer = Reducer(radii, starts, distances, rows)
    cdef Py_ssize_t i, most = 0
    for i in range(radii.shape[0]):
        most = max(most, starts[i + 1] - starts[i])
    reducer.reduction = listing(most, &distances[0], &rows[0])
    reducer.reduction.radii, reducer.reduction.starts = &radii[0], &starts[0]
    return reducer


cdef Reduction listing(Py_ssize_t k, double* distances, Py_ssize_t* rows) noexcept nogil:
    cdef Reduction wanted
    memset(&wanted, 0, sizeof(Reduction))
    wanted.k, wanted.first_own, wanted.distances, wanted.rows = k, -1, distances, rows
    return wanted


cdef bint takes_list(const Reduction* wanted, Py_ssize_t query, Py_ssize_t n_within) noexcept nogil:
    """Takes any count, and says whether the neighbours are still to be sorted and reduced."""
    if wanted.counts == NULL:
        return True
    wanted.counts[query] = n_within
    if wanted.gatherer == NULL:
        return wanted.averages != NULL and n_within <= wanted.k
    if n_within > wanted.k:
        (<Reducer>wanted.gatherer).is_full = True
    return not (<Reducer>wanted.gatherer).is_full


cdef int reduce(const Reduction* wanted, const Candidates* found, Py_ssize_t query, Pile* pile) except -1 nogil:
    cdef Py_ssize_t count = found.count, start = 0, i, at
    if wanted.gatherer:
        return gather(wanted, found, query, pile)
    if wanted.first_own >= 0:
        count -= skip_row(found, wanted.first_own + query)
    if wanted.starts:
        start, count = wanted.starts[query], min(count, wanted.starts[query + 1] - wanted.starts[query])
    elif wanted.radii == NULL:
        count = wanted.k - (wanted.first_own >= 0)
        start = query * count
    if wanted.averages:
        average(wanted, found, count, wanted.averages + query * wanted.width)
        return 0
    for i in range(count):
        at = found.order[i]
        wanted.rows[start + i] = <Py_ssize_t>found.rows[at]
        if wanted.distances:
            wanted.distances[start + i] = found.distances[at]
    return 0


cdef int gather(const Reduction* wanted, const Candidates* found, Py_ssize_t query, Pile* pile) except -1 nogil:
    """A list is its distances, and then its rows in 32 bits."""
    cdef Py_ssize_t count = found.count, size = (count + (count + 1) // 2) * sizeof(double), i
    if size > pile.left:
        with gil:
            (<Reducer>wanted.gatherer).add_slab(pile, size)
    cdef double* distances = <double*>pile.next
    for i in range(count):
        distances[i] = found.distances[found.order[i]]
        (<int32_t*>(distances + count))[i] = <int32_t>found.rows[found.order[i]]
    wanted.gathered[query], pile.next, pile.left = pile.next, pile.next + size, pile.left - size
    return 0


cdef inline bint skip_row(const Candidates* found, Py_ssize_t row) noexcept nogil:
    """Takes it out of the order, if it is there."""
    cdef Py_ssize_t kept = 0, i
    for i in range(found.count):
        found.order[kept] = found.order[i]
        kept += found.rows[found.order[i]] != row
    return kept < found.count


cdef inline double weight_of(const Reduction* wanted, const Candidates* found, Py_ssize_t i) noexcept nogil:
    """In units of the nearest distance, 1 / distance cannot overflow, and exact matches share all the weight."""
    cdef double nearest = found.distances[found.order[0]], distance = found.distances[found.order[i]]
    return nearest / distance if wanted.by_distance and distance > nearest else 1


cdef void average(const Reduction* wanted, const Candidates* found, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i, t, first
    cdef double weight, total = 0
    for t in range(wanted.width):
        out[t] = 0
    for i in range(count):
        weight, first = weight_of(wanted, found, i), <Py_ssize_t>found.rows[found.order[i]] * wanted.per_row
        total += weight
        for t in range(wanted.per_row):
            if wanted.votes:
                out[wanted.votes[first + t]] += weight
            else:
                out[t] += weight * wanted.targets[first + t]
    for t in range(wanted.width):
        out[t] = out[t] / total if count else NAN


cdef void prefetch_output(const Reduction* wanted, Py_ssize_t query) noexcept nogil:
    cdef Py_ssize_t j, start = query * (wanted.k - (wanted.first_own >= 0))
    if wanted.averages:
        prefetch(wanted.averages + query * wanted.width)
    elif not wanted.radii:
        for j in range(min(wanted.k // 8 + 2, 16)):  # a cache line holds 8
            prefetch(wanted.rows + start + min(8 * j, wanted.k - 1))
            if wanted.distances:
                prefetch(wanted.distances + start + min(8 * j, wanted.k - 1))
