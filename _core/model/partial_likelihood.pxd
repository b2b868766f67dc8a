cimport cython
from libc.stdint cimport int32_t


@cython.final
cdef class PartialLikelihood:
    cdef object owner
    cdef Py_ssize_t n_rows, n_nodes, n_terms, n_edges
    cdef Py_ssize_t state_size, scratch_size
    cdef const int32_t* sources
    cdef const int32_t* targets
    cdef const double* scales
    cdef const double* shares  # by term
    # By row.
    cdef const double* weights
    cdef const double* deaths  # times the weights
    cdef const double* offsets  # NULL for none
    cdef double floor  # the least value that any predictors could give

    cdef void evaluate(self, double* vectors, Py_ssize_t stride, Py_ssize_t count, double* scratch,
                       double* values) noexcept nogil
    cdef double evaluate_one(self, double* vector, double* scratch, double* state) noexcept nogil
    cdef void flow_one(self, const double* factors, Py_ssize_t step, double* nodes) noexcept nogil
    cdef void between_sets(self, const double* state, Py_ssize_t count, double* nodes) noexcept nogil
