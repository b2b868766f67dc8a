# The C interface, for Cython code. The caller need not hold the GIL. Errors arrive as Python exceptions.

# Fits ElasticNet(alpha, l1_ratio=l1_ratio) at its other defaults, in the calling thread; l1_ratio = 1 is the
# lasso. X is contiguous, by rows or by columns. Writes n_columns numbers to `coef`. A NULL `intercept` fits
# none, and a NULL `dual_gap` is skipped. It takes the GIL to check its input, and releases it to solve.
cdef int solve_lasso(const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, bint by_rows, const double* y,
                     double alpha, double l1_ratio, double* coef, double* intercept,
                     double* dual_gap) except -1 nogil

# The handle of a shrinkfast.KDTree, valid while that object lives. This call needs the GIL.
cdef const void* tree_handle(object tree) except NULL

# Writes the k nearest points to each of the queries, which are contiguous by rows, to `distances` and `rows`
# (n_queries * k numbers each). Threads may share a tree. It takes the GIL only to raise.
cdef int query_tree(const void* handle, const double* queries, Py_ssize_t n_queries, Py_ssize_t k,
                    double* distances, Py_ssize_t* rows) except -1 nogil
