from .columns cimport WeightedGram


cdef Py_ssize_t sample_rows(WeightedGram job, const double* roots, Py_ssize_t n_rows, Py_ssize_t* rows,
                            double* weights) noexcept nogil
