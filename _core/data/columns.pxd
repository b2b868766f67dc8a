from ..runtime.kernels cimport SparseLines
from ..runtime.memory cimport Arena
from ..runtime.team cimport Team

cdef enum:
    MAX_POINTS = 32  # in one batch
    MAX_PARTS = 32  # of the rows, in one pass
    NEVER_FACTORED = 10000  # columns, whose Hessian and its factor pass 2 GB
    MAX_RUN = 480  # rows that a `Rewriter` is given at a time


# Coefficient vectors that share one list of columns: values[point * stride + i] belongs to slots[i].
cdef struct Points:
    const Py_ssize_t* slots
    Py_ssize_t count
    const double* values
    Py_ssize_t stride, n_points


# A run of rows in the vector of each point: values[point * stride + i] belongs to row first + i.
cdef struct Run:
    double* values
    Py_ssize_t stride, n_points, first, count


# Changes a run in place. Different parts of the rows may be rewritten at once.
cdef struct Rewriter:
    void (*rewrite)(void* owner, Py_ssize_t part, Run run) noexcept nogil
    void* owner
    Py_ssize_t n_parts


# Fits of X as it is, which are not yet centred or weighted.
cdef struct RawFits:
    double* values  # -X coef, by point and row
    Py_ssize_t stride, n_points
    const double* centres  # each point's value at the columns' centres
    const double* roots
    double* totals  # for each point, the sum so far of what has been rewritten


cdef void rewrite_raw(Rewriter rewriter, Py_ssize_t part, RawFits fits, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil


# A'HA over some slots, for row weights H, with each column centred again under H if the fit is centred.
cdef struct WeightedGram:
    const double* weights
    double total  # of the weights, each times its row's own
    const Py_ssize_t* slots  # NULL for the first `count`
    Py_ssize_t count, stride
    double* gram  # its lower triangle is the result; the rest is scratch, with two more rows and a further column
    double* shifts  # what the new centring takes off each column
    double most_rows  # if this is positive, dense columns may estimate it from a sample of about so many


# How far a point's estimated gradient can be off, over its column's norm: flat + size * `Columns.blurs`.
cdef struct Margin:
    double flat, size


cdef class Columns:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef Py_ssize_t max_rank
    cdef Py_ssize_t most_factored  # columns, for memory's sake
    cdef bint centred
    cdef double* means  # zero unless centred
    cdef double* norms2  # zero for a column that cannot help the fit
    cdef double* norms
    cdef Team team
    cdef Arena arena
    # Only with rows.
    cdef double* roots  # square roots of the weights, which sum to 1
    cdef Py_ssize_t n_held
    cdef bint is_sparse
    cdef bint loads_cheaply  # a column costs only its own entries
    cdef double* blurs  # by column, once `estimate_gradients` uses a coarse copy
    cdef bint in_place  # loaded columns are read from X, so products are as fast as ever but single columns are slow
    cdef bint takes_samples  # see `WeightedGram.most_rows`
    cdef bint never_pulled  # its user only holds vectors and multiplies them back
    cdef Py_ssize_t* column_of  # by slot
    cdef double* by_column  # while in place: scratch for each point
    cdef Py_ssize_t spread_capacity
    cdef double* plain  # the held vectors one after another, while they are rewritten
    cdef Py_ssize_t plain_capacity

    cdef int summarize(self, Py_ssize_t n_rows, const double[::1] means, const double[::1] variances,
                       Py_ssize_t n_columns, bint intercept, Team team) except -1
    cdef int weigh_rows(self, const double[::1] weights, double total_weight) except -1

    cdef void expect_many_loads(self) noexcept nogil
    cdef void expect_most_columns(self) noexcept nogil
    cdef void expect_pulls(self, Py_ssize_t n_loaded, Py_ssize_t n_points) noexcept nogil
    cdef void expect_only_pulls(self) noexcept nogil
    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil
    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef double column_work(self, Py_ssize_t column, Py_ssize_t n_points) noexcept nogil
    cdef double pass_work(self) noexcept nogil
    cdef double gram_work(self, double count, double entries) noexcept nogil
    cdef double column_size(self, Py_ssize_t column) noexcept nogil

    cdef void read_column(self, Py_ssize_t slot, double* out) noexcept nogil
    cdef SparseLines sparse_lines(self, const Py_ssize_t* slots, Py_ssize_t count, double* centres) noexcept nogil
    cdef int gram_rows(self, Py_ssize_t first, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil
    cdef int weighted_gram(self, WeightedGram job) except -1 nogil
    cdef double weighted_square(self, Py_ssize_t slot, const double* weights, double total) noexcept nogil

    cdef int hold(self, Points points, const double* start, double* squares) except -1 nogil
    cdef void read_held(self, double* vectors, Py_ssize_t stride) noexcept nogil
    cdef int write_held(self, const double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil
    cdef int rewrite_held(self, Rewriter rewriter) except -1 nogil
    cdef double distance_to_blend(self, Py_ssize_t point, Py_ssize_t a, Py_ssize_t b, double share) noexcept nogil
    cdef void subtract(self, Py_ssize_t slot, Py_ssize_t point, double amount) noexcept nogil

    cdef int gradients(self, double* out, Py_ssize_t stride) except -1 nogil
    cdef int prepare_estimates(self, bint is_worth_a_copy) except -1 nogil
    cdef int estimate_gradients(self, const Py_ssize_t* points, Py_ssize_t n_points, double* out, Py_ssize_t stride,
                                Margin* margins) except -1 nogil
    cdef int column_gradients(self, const Py_ssize_t* columns, Py_ssize_t count, double* out,
                              Py_ssize_t stride) except -1 nogil
    cdef int slot_gradients(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                            Py_ssize_t stride) except -1 nogil
    cdef double slot_gradient(self, Py_ssize_t slot, Py_ssize_t point) noexcept nogil
    cdef int reserve_by_column(self, Py_ssize_t n_points) except -1 nogil
    cdef int spread(self, Points points) except -1 nogil
    cdef int pull(self, Points points, Rewriter rewriter, double* out, Py_ssize_t stride) except -1 nogil
