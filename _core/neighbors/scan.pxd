from libc.stdint cimport int32_t

from .candidates cimport Candidates
from .metric cimport Metric


# One query's search.
cdef struct Seeker:
    Candidates found  # its places are rows
    Py_ssize_t query  # among the scanner's
    double radius  # negative in a search for the k nearest
    bint estimated
    Py_ssize_t n_within  # points within the radius; they are kept only while they are at most `found.k`
    void* team
    void* scratch  # the thread's, unless the scanner points it elsewhere


cdef class Scanner:
    cdef Metric metric
    cdef Py_ssize_t n_rows, n_queries
    cdef Py_ssize_t batch, lanes  # it searches up to `batch` queries at once, best in multiples of `lanes`
    cdef Py_ssize_t scratch_size  # in bytes
    cdef double work  # for a query

    cdef void set_up(self, Py_ssize_t n_rows, Py_ssize_t n_queries, double p, int shape, double work) noexcept
    cdef int search(self, Seeker* seekers, Py_ssize_t count) except -1 nogil
    cdef void prepare(self, void* scratch) noexcept nogil
    cdef double measure(self, const Seeker* seeker, Py_ssize_t row) noexcept nogil

    cdef void allow_estimates(self, Seeker* seeker, double factor, double offset) noexcept nogil
    cdef int offer(self, Seeker* seeker, const double* keys, const int32_t* rows, Py_ssize_t count) except -1 nogil


cdef double UNRELATED
