"""The objective of Cox's partial likelihood.

The loss is not a sum over the rows, so a point's whole vector is held before it is rewritten. It has no intercept, but
the columns are centred, which changes nothing else. A state is the likelihood's, and then the diagonal of H.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from ..data.columns cimport MAX_POINTS, Columns, Points
from ..runtime.costs cimport flow_work, sparse_product_work
from ..runtime.kernels cimport BUNDLE, in_bundle, simd
from ..runtime.memory cimport ceil_divide
from .objective cimport Fit
from .partial_likelihood cimport PartialLikelihood
from .smooth_objective cimport NO_POINT, SmoothObjective

# In a Hessian, a death has at least this curvature. Where another row has nearly all the risk it has almost none, and
# would ask for an endless step.
cdef double LEAST_CURVATURE = 1e-9
cdef double CANCELLED = 1e-15  # of a column's square: the rounding error of its diagonal entry

cdef enum:
    MAX_TASKS = 4  # bundles at a time


cdef int evaluate_task(void* owner, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    (<CoxObjective>owner).evaluate_bundle(task)
    return 0


cdef int weigh_task(void* owner, Py_ssize_t task, Py_ssize_t thread) except -1 nogil:
    (<CoxObjective>owner).weigh_columns(task)
    return 0


@cython.final
cdef class CoxObjective(SmoothObjective):
    cdef PartialLikelihood likelihood
    cdef double events  # their share of the weight
    cdef double[MAX_POINTS] sizes  # of each point's largest predictor
    cdef bint is_complete  # the first of `point_states`
    cdef double* scratches  # one for each task
    cdef Py_ssize_t n_scratches, first, count  # the slots or points at hand

    def __init__(self, Columns columns, PartialLikelihood likelihood):
        cdef Py_ssize_t i
        self.prepare(columns, columns, likelihood.state_size + columns.n_rows)
        self.likelihood, columns.never_pulled = likelihood, True
        with nogil:
            for i in range(likelihood.n_terms):
                self.events += likelihood.shares[i]
            self.hold(Points(NULL, 0, NULL, 0, 1), &self.null)
            columns.gradients(self.null_gradient, 0)
            self.measure_null(self.events)

    cdef int run(self, int (*task)(void*, Py_ssize_t, Py_ssize_t) except -1 nogil, Py_ssize_t first,
                 Py_ssize_t count) except -1 nogil:
        """On each bundle of that many vectors, which the columns then hold."""
        cdef Py_ssize_t n_tasks = ceil_divide(count, BUNDLE)
        if n_tasks > self.n_scratches:
            self.n_scratches = n_tasks
            self.scratches = self.columns.arena.replace(self.scratches, n_tasks * self.likelihood.scratch_size)
        self.first, self.count = first, count
        self.team.run(task, <void*>self, n_tasks, n_tasks * flow_work(self.likelihood.n_edges))
        return self.columns.write_held(self.vectors, self.row_stride, count)

    # From the linear predictor to residuals.

    cdef int hold(self, Points points, Fit* fits) except -1 nogil:
        cdef Py_ssize_t k
        cdef double size
        self.reserve_vectors(points.n_points)
        self.fits = fits
        self.columns.hold(points, NULL, NULL)
        self.columns.read_held(self.vectors, self.row_stride)
        self.run(evaluate_task, 0, points.n_points)
        self.traced, self.traced_curvature, size = NO_POINT, self.events, INFINITY
        for k in range(points.n_points):  # a failed step may be far out
            size = min(size, self.sizes[k])
        self.magnitude = fabs(self.likelihood.floor) + 0.1 * self.events * size
        return 0

    cdef int pull(self, Points points, Fit* fits, double* out, Py_ssize_t stride) except -1 nogil:
        self.hold(points, fits)
        if self.columns.in_place:
            return self.columns.gradients(out, stride)
        return self.columns.slot_gradients(points.slots, points.count, out, stride)

    cdef void evaluate_bundle(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t count = in_bundle(task, self.count), first = task * BUNDLE, n = self.n_rows, i, k
        cdef double* scratch = self.scratches + task * self.likelihood.scratch_size
        cdef double* vectors = self.vectors + first * self.row_stride
        cdef const double* deaths = self.likelihood.deaths
        cdef const double* scales = self.fit_scales
        cdef double[BUNDLE] values
        cdef double* vector
        cdef double deviance, stiffness
        for k in range(count):
            vector = vectors + k * self.row_stride
            simd.predictors(vector, scales, self.likelihood.offsets, 0, n, vector)
            self.sizes[first + k] = simd.largest_size(vector, n)
            if first + k == self.traced:
                # Most states are never used, so they wait in this form until they are completed.
                memcpy(self.traced_state + self.likelihood.state_size, vector, n * sizeof(double))
        self.likelihood.evaluate(vectors, self.row_stride, count, scratch, values)
        for k in range(count):
            vector = vectors + k * self.row_stride
            for i in range(n):
                vector[i] = (vector[i] - deaths[i]) * scales[i]
            deviance = 2 * max(values[k], 0) if values[k] < INFINITY else INFINITY
            stiffness = sqrt(min(self.events, deviance)) + sqrt(simd.dot(vector, vector, n))
            self.fits[first + k] = Fit(0, deviance, deviance, 0, INFINITY, 0, 0, 1, self.events, stiffness)

    cdef void complete(self, double* state, double* scratch) noexcept nogil:
        cdef double* diagonal = state + self.likelihood.state_size
        cdef Py_ssize_t i
        self.likelihood.evaluate_one(diagonal, scratch, state)
        for i in range(self.n_rows):
            diagonal[i] = max(diagonal[i], LEAST_CURVATURE * self.likelihood.deaths[i])
            diagonal[i] *= self.fit_scales[i] * self.fit_scales[i]

    # Hessians.

    cdef int form_hessian(self, Py_ssize_t count, double* gram, Py_ssize_t stride) except -1 nogil:
        """Each column is weighed, and multiplied by those up to itself."""
        cdef Py_ssize_t* slots = self.columns.arena.indices(count)
        cdef Py_ssize_t first = 0, size, slot
        for slot in range(count):
            slots[slot] = slot
        self.complete(self.state, self.scratches)
        self.total_weight = self.events
        while first < count:
            size = min(count - first, BUNDLE * (MAX_TASKS if self.columns.in_place else 2))
            self.reserve_vectors(size)
            self.run(weigh_task, first, size)
            self.columns.slot_gradients(slots, first + size, gram + first * stride, stride)
            first += size
        for slot in range(count):
            gram[slot * stride + slot] += CANCELLED * self.events * self.norms2[self.columns.column_of[slot]]
        self.columns.arena.release(slots)
        return 0

    cdef void weigh_columns(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t count = in_bundle(task, self.count), k
        cdef double* vectors = self.vectors + task * BUNDLE * self.row_stride
        for k in range(count):
            self.columns.read_column(self.first + task * BUNDLE + k, vectors + k * self.row_stride)
        self.weigh_some(vectors, count, self.state, self.scratches + task * self.likelihood.scratch_size)

    cdef double weigh_some(self, double* vectors, Py_ssize_t count, const double* state,
                           double* nodes) noexcept nogil:
        """Up to a bundle of them, a block of rows at a time. Returns the sum of v'Hv."""
        cdef double[BUNDLE * 128] lines
        cdef const double* diagonal = state + self.likelihood.state_size
        cdef const double* roots = self.columns.roots
        cdef Py_ssize_t width = BUNDLE if count > 1 else 1, block, first, size, i, k
        cdef double square = 0
        cdef double* vector
        for block in range(ceil_divide(self.n_rows, 128)):
            first = block * 128
            size = min(128, self.n_rows - first)
            for k in range(count):
                for i in range(size):
                    lines[k * 128 + i] = roots[first + i] * vectors[k * self.row_stride + first + i]
            simd.bundle(lines, 128, count, size, nodes + first * width)
        self.likelihood.between_sets(state, count, nodes)
        for block in range(ceil_divide(self.n_rows, 128)):
            first = block * 128
            size = min(128, self.n_rows - first)
            simd.unbundle(nodes + first * width, size, count, lines, 128)
            for k in range(count):
                vector = vectors + k * self.row_stride + first
                for i in range(size):
                    lines[k * 128 + i] = diagonal[first + i] * vector[i] - roots[first + i] * lines[k * 128 + i]
                square += simd.dot(vector, lines + k * 128, size)
                for i in range(size):
                    vector[i] = lines[k * 128 + i]
        return square

    cdef double least_share(self, double count) noexcept nogil:
        return 1

    cdef double rewriting_work(self, Py_ssize_t n_points) noexcept nogil:
        return ceil_divide(n_points, BUNDLE) * flow_work(self.likelihood.n_edges)

    cdef double weighing_work(self, Py_ssize_t n_points) noexcept nogil:
        return 0.7 * flow_work(self.likelihood.n_edges)

    cdef double gram_work(self, double count, double entries) noexcept nogil:
        cdef double products = self.columns.gram_work(count, entries)
        if not self.columns.loads_cheaply:
            products = sparse_product_work(entries, count) * count / (2 * BUNDLE)
        return products + (2 + 0.6 * count / BUNDLE) * flow_work(self.likelihood.n_edges)

    cdef double weigh(self, double* vector, const double* state, Py_ssize_t point) noexcept nogil:
        return self.weigh_some(vector, 1, state, self.scratches)

    # Conjugate gradients use the Hessian of the middle point for all, so that they too are weighed as a bundle.

    cdef int hold_with_intercepts(self, Points points, Fit* fits) except -1 nogil:
        self.reserve_states(1)
        self.traced, self.is_complete = points.n_points // 2, False
        self.hold(points, fits)
        memcpy(self.point_states, self.traced_state, self.state_size * sizeof(double))
        return 0

    cdef void update_squares(self, const Py_ssize_t* columns, Points points, Py_ssize_t point) noexcept nogil:
        if not self.is_complete:
            self.complete(self.point_states, self.scratches)
        self.is_complete = True
        SmoothObjective.update_squares(self, columns, points, 0)

    cdef int times_hessians(self, Points directions, double* out, Py_ssize_t stride) except -1 nogil:
        self.columns.hold(directions, NULL, NULL)
        self.columns.read_held(self.vectors, self.row_stride)
        self.weigh_some(self.vectors, directions.n_points, self.point_states, self.scratches)
        self.columns.write_held(self.vectors, self.row_stride, directions.n_points)
        return self.columns.slot_gradients(directions.slots, directions.count, out, stride)

    cdef double square(self, Py_ssize_t slot, const double* state) noexcept nogil:
        return self.columns.weighted_square(slot, state + self.likelihood.state_size, self.events)
