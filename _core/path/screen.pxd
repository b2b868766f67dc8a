from .batch cimport Batch


# How many columns to watch beyond the support.
cdef struct Appetite:
    double per_expected  # for each one that the forecast has entering
    double most, most_per_member  # but of those at most the first, and the second for each member of the support
    double spares, spares_per_member  # and these beyond those


cdef class Screen(Batch):
    cdef Appetite appetite
    cdef double* priority  # by column
    cdef double* excess_now
    cdef double* excess_at_failure
    cdef double fewest_spares  # set by a solver that knows better
    cdef double caution  # multiplies the number of candidates
    cdef Py_ssize_t misses  # batches in a row that made no headway
    cdef Py_ssize_t batch_size  # advised for the next batch

    cdef int watch(self, double next_level, bint with_gram) except -1 nogil
    cdef Py_ssize_t choose(self, double cut, double wanted) noexcept nogil
    cdef Py_ssize_t batch_size_with_gram(self) noexcept nogil
    cdef bint has_many_to_come(self) noexcept nogil
    cdef double expected_entries(self) noexcept nogil
    cdef void rank(self, double next_level) noexcept nogil
    cdef void forecast(self, double next_level) noexcept nogil
    cdef void excesses(self, const double* gradient, double level, double* out) noexcept nogil
    cdef double cut(self, Py_ssize_t count) noexcept nogil
