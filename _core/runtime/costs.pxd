cdef double WORK_PER_THREAD, WORK_PER_STANDING_THREAD, WORK_TO_STAND
cdef double WORK_PER_CELL, WORK_PER_VISIT, WORK_PER_POWER, WORK_PER_FLOAT_PRODUCT, WORK_PER_NARROWED
cdef double WORK_PER_NEIGHBOUR, WORK_PER_HIT, WORK_PER_EXACT, WORK_PER_BYTE_PRODUCT, WORK_PER_ROUNDED

cpdef double product_work(double numbers, Py_ssize_t n_vectors) noexcept nogil
cpdef double sparse_product_work(double n_stored, double n_lines) noexcept nogil
cpdef double row_pull_work(double n_stored, double n_rows) noexcept nogil
cpdef double row_pairs_work(double n_stored, double n_rows) noexcept nogil
cdef double sparse_gram_work(double n_rows, double n_columns, double n_stored) noexcept nogil
cpdef double dense_gram_work(double n_samples, double n_variables, double n_wanted) noexcept nogil
cpdef double sums_work(double numbers) noexcept nogil
cdef double gather_work(double numbers, bint from_rows) noexcept nogil
cpdef double loss_work(double n_rows) noexcept nogil
cdef double pair_work(double n_rows) noexcept nogil
cdef double flow_work(double n_edges) noexcept nogil
cpdef double factor_work(double size) noexcept nogil
cpdef double solve_work(double size) noexcept nogil
cdef double model_work(double n_watched, double size) noexcept nogil
cdef double new_hessian_work(double n_watched, double size) noexcept nogil
cdef double recursion_work(double size, Py_ssize_t depth) noexcept nogil
cdef double check_work(double pass_work, double n_columns) noexcept nogil
cdef double exact_fit_work(double size, double curved) noexcept nogil
cdef double gram_upkeep_work(double n_watched) noexcept nogil
cdef double gram_rows_work(double n_rows, double iteration_work) noexcept nogil
cdef double coordinate_work(double column_work) noexcept nogil
cdef double group_entry_work(double n_entries) noexcept nogil
cdef double byte_product_work(double numbers, Py_ssize_t n_vectors) noexcept nogil
cdef double rounding_work(double numbers) noexcept nogil
cdef double sweep_work(double n_stored, double n_columns) noexcept nogil
cdef double remote_round_work(double numbers) noexcept nogil
