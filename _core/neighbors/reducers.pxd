cimport cython

from .candidates cimport Candidates


# What is wanted of each query's neighbours. Any pointer may be NULL.
cdef struct Reduction:
    Py_ssize_t k  # neighbours to find, its own row included; within radii, the most that are kept for a query
    Py_ssize_t first_own  # query i is the training row first_own + i, which it skips; or -1
    # Lists.
    double* distances
    Py_ssize_t* rows
    # Averages of `targets`, or of `votes`: the places among the averages at which each training row has a 1.
    double* averages
    const double* targets
    const Py_ssize_t* votes
    Py_ssize_t per_row, width
    bint by_distance
    # Within radii, query i either lists from starts[i] on, or counts into counts[i]. If that is at most k, it may then
    # also average, or leave its list in a slab of the `gatherer`.
    const double* radii
    Py_ssize_t* counts
    const Py_ssize_t* starts
    void* gatherer
    char** gathered


# What is left of one thread's slab.
cdef struct Pile:
    char* next
    Py_ssize_t left, size


@cython.final
cdef class Reducer:
    cdef Reduction reduction
    cdef tuple arrays
    cdef list slabs
    cdef Py_ssize_t slab_bytes
    cdef bint is_full  # some list could not be gathered

    cdef int add_slab(self, Pile* pile, Py_ssize_t least) except -1


cdef Reduction listing(Py_ssize_t k, double* distances, Py_ssize_t* rows) noexcept nogil
cdef bint takes_list(const Reduction* wanted, Py_ssize_t query, Py_ssize_t n_within) noexcept nogil
cdef int reduce(const Reduction* wanted, const Candidates* found, Py_ssize_t query, Pile* pile) except -1 nogil
cdef void prefetch_output(const Reduction* wanted, Py_ssize_t query) noexcept nogil
