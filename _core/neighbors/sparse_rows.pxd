cimport cython
from libc.stdint cimport int32_t


# The rows of CSR, or the columns of CSC.
@cython.final
cdef class Lines:
    cdef const Py_ssize_t[::1] starts
    cdef const int32_t[::1] places
    cdef const double[::1] values

    cdef bint has_small_whole_values(self) noexcept
