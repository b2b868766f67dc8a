"""What a solver may ask of X. It knows nothing of y.

The columns stand for A = sqrt(w) (X - means), with weights that sum to 1. They keep the user's units;
standardization scales the penalty instead.

A solver works on a few columns at a time, which it loads into numbered slots. The columns also hold one vector over
the rows for each of some points, usually its residual, in whatever layout multiplies fastest.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from ..runtime.abstract cimport not_implemented
from ..runtime.costs cimport loss_work
from ..runtime.kernels cimport Lines, double_lines, simd
from ..runtime.memory cimport Arena, ceil_divide, padded
from ..runtime.team cimport Team


cdef struct Rewriting:
    Rewriter rewriter
    double* vectors
    Py_ssize_t n_rows, n_points


cdef int rewrite_part(void* argument, Py_ssize_t part, Py_ssize_t thread) except -1 nogil:
    cdef Rewriting* job = <Rewriting*>argument
    cdef Py_ssize_t start = part * job.n_rows // job.rewriter.n_parts, block, first
    cdef Py_ssize_t stop = (part + 1) * job.n_rows // job.rewriter.n_parts
    for block in range(ceil_divide(stop - start, MAX_RUN)):
        first = start + block * MAX_RUN
        job.rewriter.rewrite(job.rewriter.owner, part,
                             Run(job.vectors + first, padded(job.n_rows), job.n_points, first,
                                 min(MAX_RUN, stop - first)))
    return 0


cdef void rewrite_raw(Rewriter rewriter, Py_ssize_t part, RawFits fits, Py_ssize_t first,
                      Py_ssize_t count) noexcept nogil:
    """Leaves what X itself is to be multiplied by. The product is then short by the centres times the totals."""
    cdef Lines lines = double_lines(fits.values, fits.stride, NULL)
    cdef Py_ssize_t k
    simd.pack(&lines, fits.n_points, count, fits.centres, NULL, fits.roots + first, fits.values, fits.stride)
    rewriter.rewrite(rewriter.owner, part, Run(fits.values, fits.stride, fits.n_points, first, count))
    for k in range(fits.n_points):
        fits.totals[k] += simd.dot(fits.values + k * fits.stride, fits.roots + first, count)
    simd.pack(&lines, fits.n_points, count, NULL, NULL, fits.roots + first, fits.values, fits.stride)


cdef class Columns:
    """By itself, only their means and norms, which is all that moments keep. Subclasses have the rows."""

    cdef int summarize(self, Py_ssize_t n_rows, const double[::1] means, const double[::1] variances,
                       Py_ssize_t n_columns, bint intercept, Team team) except -1:
        cdef Py_ssize_t j
        cdef double kept = 0 if intercept else 1  # of each mean
        self.n_rows, self.n_columns, self.max_rank = n_rows, n_columns, n_rows - intercept
        self.centred, self.team, self.arena = intercept, team, Arena()
        self.most_factored = NEVER_FACTORED
        self.means = self.arena.zeros(padded(n_columns))
        self.norms2 = self.arena.zeros(padded(n_columns))
        self.norms = self.arena.zeros(padded(n_columns))
        for j in range(n_columns):
            self.means[j] = (1 - kept) * means[j]
            self.norms2[j] = variances[j] + kept * means[j] * means[j]
            self.norms2[j] *= self.norms2[j] > 1e-290
            self.norms[j] = sqrt(self.norms2[j])
        return 0

    cdef int weigh_rows(self, const double[::1] weights, double total_weight) except -1:
        cdef Py_ssize_t i
        cdef double equal = sqrt(1 / total_weight)
        self.roots = self.arena.doubles(self.n_rows)
        for i in range(self.n_rows):
            self.roots[i] = equal if weights is None else sqrt(weights[i] / total_weight)
            self.max_rank -= self.roots[i] == 0
        return 0

    # Loading.

    cdef void expect_many_loads(self) noexcept nogil:
        """A hint that a path is to be followed."""

    cdef void expect_most_columns(self) noexcept nogil:
        """A hint that most columns are about to be loaded, and need no Gram matrix. They may go `in_place`."""

    cdef void expect_pulls(self, Py_ssize_t n_loaded, Py_ssize_t n_points) noexcept nogil:
        """A hint that about that many are to be loaded for `pull` and `weighted_gram`. They may go `in_place`."""

    cdef void expect_only_pulls(self) noexcept nogil:
        """A hint that all are to be loaded, for `pull` alone. They may go `in_place`."""

    cdef int load(self, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        """Puts columns[s] in slot s, for first <= s < count."""
        return not_implemented()

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        """Gives a loaded column another slot."""
        not_implemented()

    cdef double column_work(self, Py_ssize_t column, Py_ssize_t n_points) noexcept nogil:
        """To multiply a column by that many held vectors."""
        return not_implemented()

    cdef double pass_work(self) noexcept nogil:
        """To multiply all columns by one."""
        return not_implemented()

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        """For `weighted_gram` on that many columns, with that many entries in all."""
        return not_implemented()

    cdef double column_size(self, Py_ssize_t column) noexcept nogil:
        """Its entries."""
        return self.n_rows

    cdef void read_column(self, Py_ssize_t slot, double* out) noexcept nogil:
        not_implemented()

    cdef SparseLines sparse_lines(self, const Py_ssize_t* slots, Py_ssize_t count, double* centres) noexcept nogil:
        """If `is_sparse`: those columns are these lines less the roots times their centres, until the next product."""
        not_implemented()

    # Gram matrices.

    cdef int gram_rows(self, Py_ssize_t first, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        """Fills gram[s, :s + 1] for first <= s < count."""
        return not_implemented()

    cdef int weighted_gram(self, WeightedGram job) except -1 nogil:
        return not_implemented()

    cdef double weighted_square(self, Py_ssize_t slot, const double* weights, double total) noexcept nogil:
        """A diagonal entry of `weighted_gram`, near enough for a preconditioner."""
        return not_implemented()

    # The held vectors.

    cdef int hold(self, Points points, const double* start, double* squares) except -1 nogil:
        """Holds start - A coef for each point, and reports their squared norms. Without `start`, which then is zero,
        `squares` may be NULL."""
        return not_implemented()

    cdef void read_held(self, double* vectors, Py_ssize_t stride) noexcept nogil:
        not_implemented()

    cdef int write_held(self, const double* vectors, Py_ssize_t stride, Py_ssize_t count) except -1 nogil:
        """Holds these in their place."""
        return not_implemented()

    cdef int rewrite_held(self, Rewriter rewriter) except -1 nogil:
        cdef Py_ssize_t stride = padded(self.n_rows)
        if self.n_held > self.plain_capacity:
            self.plain_capacity = self.n_held
            self.plain = self.arena.replace(self.plain, self.n_held * stride)
        cdef Rewriting job = Rewriting(rewriter, self.plain, self.n_rows, self.n_held)
        self.read_held(self.plain, stride)
        self.team.run(rewrite_part, &job, rewriter.n_parts, loss_work(self.n_rows * self.n_held))
        return self.write_held(self.plain, stride, self.n_held)

    cdef double distance_to_blend(self, Py_ssize_t point, Py_ssize_t a, Py_ssize_t b, double share) noexcept nogil:
        """From a point's vector to (1 - share) times a's plus `share` times b's. Only if `loads_cheaply`."""
        return not_implemented()

    cdef void subtract(self, Py_ssize_t slot, Py_ssize_t point, double amount) noexcept nogil:
        """held[point] -= amount * column"""
        not_implemented()

    # Products with them.

    cdef int gradients(self, double* out, Py_ssize_t stride) except -1 nogil:
        """out[point] = A' held[point]"""
        return not_implemented()

    cdef int prepare_estimates(self, bint is_worth_a_copy) except -1 nogil:
        """Sets `blurs` if there is a coarse copy of X, or one is now made."""
        return 0

    cdef int estimate_gradients(self, const Py_ssize_t* points, Py_ssize_t n_points, double* out, Py_ssize_t stride,
                                Margin* margins) except -1 nogil:
        """out[k] is about A' held[points[k]], for the first points if that is NULL. This and the next need `blurs` or
        `loads_cheaply`."""
        return not_implemented()

    cdef int column_gradients(self, const Py_ssize_t* columns, Py_ssize_t count, double* out,
                              Py_ssize_t stride) except -1 nogil:
        """As `gradients`, for a few columns that are not loaded."""
        return not_implemented()

    cdef int slot_gradients(self, const Py_ssize_t* slots, Py_ssize_t count, double* out,
                            Py_ssize_t stride) except -1 nogil:
        """As `gradients`, for some loaded columns."""
        return not_implemented()

    cdef double slot_gradient(self, Py_ssize_t slot, Py_ssize_t point) noexcept nogil:
        return not_implemented()

    cdef int reserve_by_column(self, Py_ssize_t n_points) except -1 nogil:
        if n_points > self.spread_capacity:
            self.spread_capacity = n_points
            self.by_column = self.arena.replace(self.by_column, n_points * self.n_columns)
        return 0

    cdef int spread(self, Points points) except -1 nogil:
        """Writes the points to `by_column`."""
        cdef Py_ssize_t p = self.n_columns, i, k
        self.reserve_by_column(points.n_points)
        memset(self.by_column, 0, points.n_points * p * sizeof(double))
        for k in range(points.n_points):
            for i in range(points.count):
                self.by_column[k * p + self.column_of[points.slots[i]]] = points.values[k * points.stride + i]
        return 0

    cdef int pull(self, Points points, Rewriter rewriter, double* out, Py_ssize_t stride) except -1 nogil:
        """A' rewritten(-A coef) for each point: at its slots, or at every column if `in_place`. What is held
        afterwards is not defined."""
        self.hold(points, NULL, NULL)
        self.rewrite_held(rewriter)
        return self.slot_gradients(points.slots, points.count, out, stride)
