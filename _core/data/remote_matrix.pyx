"""X on other machines. Its products and columns come from Python."""

cimport cython

from ..runtime.team cimport Team
from .matrix cimport DenseMatrix, Matrix

import numpy as np


@cython.final
cdef class RemoteMatrix(Matrix):
    """`source` has `shape`, `multiply(vectors, transposed, shift)` and `columns(indices)`."""

    def __cinit__(self, source):
        self.owner = source
        self.n_rows, self.n_columns = source.shape
        self.n_stored = self.n_rows * self.n_columns

    def some_columns(self, const Py_ssize_t[::1] columns):
        return DenseMatrix(self.owner.columns(np.array(columns)))

    cdef int multiply(self, bint transposed, const double* shift, const double* vectors, Py_ssize_t stride,
                      Py_ssize_t n_vectors, double* out, Py_ssize_t out_stride, Team team) except -1 nogil:
        cdef Py_ssize_t length = self.n_rows if transposed else self.n_columns, k
        cdef Py_ssize_t out_length = self.n_columns if transposed else self.n_rows
        with gil:
            products = self.owner.multiply(
                np.array([<const double[:length]>(vectors + k * stride) for k in range(n_vectors)]), transposed,
                None if shift == NULL else np.array(<const double[:self.n_columns]>shift)
            )
            for k in range(n_vectors):
                np.asarray(<double[:out_length]>(out + k * out_stride))[:] = products[k]
        return 0
