"""Calls the lasso solver and the tree from code that has released the GIL."""

from shrinkfast.capi cimport query_tree, solve_lasso, tree_handle

import numpy as np


def lasso(const double[:, ::1] X, const double[::1] y, double alpha):
    """(intercept, coef)"""
    cdef double[::1] coef = np.empty(X.shape[1])
    cdef double intercept
    if y.shape[0] != X.shape[0]:
        raise ValueError("y needs one value for each row of X.")
    with nogil:
        solve_lasso(&X[0, 0], X.shape[0], X.shape[1], True, &y[0], alpha, 1.0, &coef[0], &intercept, NULL)
    return intercept, np.asarray(coef)


def nearest(tree, const double[:, ::1] queries, Py_ssize_t k):
    """(distances, rows). The queries must have the columns of the tree."""
    cdef const void* handle = tree_handle(tree)
    cdef double[:, ::1] distances = np.empty((queries.shape[0], k))
    cdef Py_ssize_t[:, ::1] rows = np.empty((queries.shape[0], k), dtype=np.intp)
    with nogil:
        query_tree(handle, &queries[0, 0], queries.shape[0], k, &distances[0, 0], &rows[0, 0])
    return np.asarray(distances), np.asarray(rows)
