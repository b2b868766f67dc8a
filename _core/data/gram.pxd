from ..runtime.kernels cimport Lines
from ..runtime.team cimport Team


# Some columns of a dense matrix, each less its shift.
cdef struct Variables:
    Lines source
    bint samples_are_lines
    Py_ssize_t n_samples
    const Py_ssize_t* samples  # NULL for the first so many
    Py_ssize_t count
    const Py_ssize_t* picks  # NULL for the first `count`
    const double* shifts  # one for each, and then a zero


cdef int weighted_products(Variables variables, const double* weights, const double* extra, double* out,
                           Py_ssize_t stride, Team team) except -1
cdef int plain_products(Variables variables, const double* weights, double* out, Py_ssize_t stride, Team team) except -1
