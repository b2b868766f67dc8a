"""Cox's partial likelihood: sum_t share_t log(S_t) - sum_i deaths_i eta_i, less the least that this can be.

Each S_t is a weighted sum of exp(eta) over a risk set. A graph says which: its first nodes are the rows and its last
the terms t, and a node is the sum of what its edges bring, in their order. Ties, strata and late entry are all in the
graph, and no sum has a subtraction. Going back along the edges gives each row's "mass": its expected deaths.

The Hessian in eta is diag(mass) less a part that lies between the risk sets' means. A state holds what applies that
part: a factor for each edge, and one for each term.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..runtime.kernels cimport BUNDLE, in_bundle, simd
from ..runtime.memory cimport ceil_divide, padded

import numpy as np

cdef double MODERATE = 150  # predictors up to this size can share one scale
cdef double NOTHING = -1e300  # the logarithm of a node that nothing reaches


@cython.final
cdef class PartialLikelihood:
    def __init__(self, const int32_t[::1] sources, const int32_t[::1] targets, const double[::1] scales,
                 Py_ssize_t n_nodes, const double[::1] shares, const double[::1] weights, const double[::1] deaths,
                 const double[::1] offsets, double floor):
        self.owner = sources, targets, scales, shares, weights, deaths, offsets
        self.n_rows, self.n_nodes, self.n_terms, self.n_edges = len(weights), n_nodes, len(shares), len(scales)
        self.sources, self.targets, self.scales, self.shares = &sources[0], &targets[0], &scales[0], &shares[0]
        self.weights, self.deaths, self.floor = &weights[0], &deaths[0], floor
        if offsets is not None:
            self.offsets = &offsets[0]
        self.state_size = padded(self.n_edges) + padded(self.n_terms)
        self.scratch_size = max(BUNDLE * padded(n_nodes), 2 * padded(n_nodes) + self.state_size)

    cdef void evaluate(self, double* vectors, Py_ssize_t stride, Py_ssize_t count, double* scratch,
                       double* values) noexcept nogil:
        """Gives the values of up to a bundle of predictors, and replaces those by the masses. Their padding is zero."""
        cdef Py_ssize_t n = self.n_rows, first_term = self.n_nodes - self.n_terms, i, k
        cdef double[BUNDLE] totals
        cdef double* vector
        cdef bint together = count > 1
        for k in range(count):
            together &= simd.largest_size(vectors + k * stride, n) <= MODERATE
        if not together:
            for k in range(count):
                values[k] = self.evaluate_one(vectors + k * stride, scratch, NULL)
            return
        for k in range(count):
            vector = vectors + k * stride
            values[k] = -simd.dot(self.deaths, vector, n) - self.floor
            simd.exponentiate(vector, n)
            for i in range(n):
                vector[i] *= self.weights[i]
            memset(vector + n, 0, (padded(n) - n) * sizeof(double))
        simd.bundle(vectors, stride, count, n, scratch)
        memset(scratch + BUNDLE * n, 0, BUNDLE * (self.n_nodes - n) * sizeof(double))
        simd.flow(self.sources, self.targets, self.scales, self.n_edges, 1, scratch)
        simd.hazards(self.shares, self.n_terms, scratch + BUNDLE * first_term, totals)
        memset(scratch, 0, BUNDLE * first_term * sizeof(double))
        simd.flow(self.targets, self.sources, self.scales, self.n_edges, -1, scratch)
        for k in range(count):
            values[k] += totals[k]
        scale_by_bundle(scratch, n, count, vectors, stride)

    cdef double evaluate_one(self, double* vector, double* scratch, double* state) noexcept nogil:
        """The same for predictors of any size: each node is measured in the largest exp(eta) that reaches it. Also
        writes the state, unless that is NULL. The second line of `scratch` is left with log(S_t) at the terms."""
        cdef Py_ssize_t n = self.n_rows, first_term = self.n_nodes - self.n_terms, e, i
        cdef double* nodes = scratch
        cdef double* tops = scratch + padded(self.n_nodes)
        cdef double* factors = tops + padded(self.n_nodes) if state == NULL else state
        cdef double* term_factors = factors + padded(self.n_edges)
        cdef double value = -simd.dot(self.deaths, vector, n) - self.floor, total
        memcpy(tops, vector, n * sizeof(double))
        memcpy(nodes, self.weights, n * sizeof(double))
        for i in range(n, self.n_nodes):
            tops[i], nodes[i] = NOTHING, 0
        for e in range(self.n_edges):
            tops[self.targets[e]] = max(tops[self.targets[e]], tops[self.sources[e]])
        for e in range(padded(self.n_edges)):
            factors[e] = tops[self.sources[e]] - tops[self.targets[e]] if e < self.n_edges else 0
        simd.exponentiate(factors, self.n_edges)
        for e in range(self.n_edges):
            factors[e] *= self.scales[e]
        self.flow_one(factors, 1, nodes)
        for i in range(self.n_terms):
            total = nodes[first_term + i]
            tops[first_term + i] += log(total)
            value += self.shares[i] * tops[first_term + i]
            nodes[first_term + i] = self.shares[i] / total
            term_factors[i] = nodes[first_term + i] / total
        memset(nodes, 0, first_term * sizeof(double))
        self.flow_one(factors, -1, nodes)
        for i in range(n):
            vector[i] = self.weights[i] * nodes[i]
        return value

    cdef void flow_one(self, const double* factors, Py_ssize_t step, double* nodes) noexcept nogil:
        cdef Py_ssize_t e
        if step > 0:
            for e in range(self.n_edges):
                nodes[self.targets[e]] += factors[e] * nodes[self.sources[e]]
        else:
            for e in range(self.n_edges - 1, -1, -1):
                nodes[self.sources[e]] += factors[e] * nodes[self.targets[e]]

    cdef void between_sets(self, const double* state, Py_ssize_t count, double* nodes) noexcept nogil:
        """For one vector v or a bundle of them: from weights times v at the rows, to what H v is short of mass times v,
        over the weights."""
        cdef Py_ssize_t width = BUNDLE if count > 1 else 1, first_term = self.n_nodes - self.n_terms, i, k
        cdef const double* term_factors = state + padded(self.n_edges)
        cdef double* terms = nodes + width * first_term
        memset(nodes + width * self.n_rows, 0, width * (self.n_nodes - self.n_rows) * sizeof(double))
        if count > 1:
            simd.flow(self.sources, self.targets, state, self.n_edges, 1, nodes)
            for i in range(self.n_terms):
                for k in range(BUNDLE):
                    terms[i * BUNDLE + k] *= term_factors[i]
        else:
            self.flow_one(state, 1, nodes)
            for i in range(self.n_terms):
                terms[i] *= term_factors[i]
        memset(nodes, 0, width * first_term * sizeof(double))
        if count > 1:
            simd.flow(self.targets, self.sources, state, self.n_edges, -1, nodes)
        else:
            self.flow_one(state, -1, nodes)

    def deviances(self, const double[:, ::1] fits):
        """For each row of `fits`, which are predictors without the offsets."""
        result = np.empty(fits.shape[0])
        cdef Py_ssize_t n = self.n_rows, count, bundle, i, k
        cdef double[::1] values = result, scratch = np.empty(self.scratch_size)
        cdef double[:, ::1] vectors = np.zeros((BUNDLE, padded(n)))
        cdef double mean
        with nogil:
            for bundle in range(ceil_divide(fits.shape[0], BUNDLE)):
                count = in_bundle(bundle, fits.shape[0])
                for k in range(count):
                    mean = simd.dot(self.weights, &fits[bundle * BUNDLE + k, 0], n)
                    for i in range(n):
                        vectors[k, i] = fits[bundle * BUNDLE + k, i] - mean if self.weights[i] > 0 else 0
                    if self.offsets != NULL:
                        simd.axpy(1, self.offsets, &vectors[k, 0], n)
                self.evaluate(&vectors[0, 0], padded(n), count, &scratch[0], &values[bundle * BUNDLE])
        return 2 * result.clip(0)

    def masses_and_sums(self, fits):
        """At one such row: the masses, and log(S_t)."""
        masses, nodes = np.array(fits, float), np.empty(self.scratch_size)
        cdef double[::1] vector = masses, scratch = nodes
        if self.offsets != NULL:
            simd.axpy(1, self.offsets, &vector[0], self.n_rows)
        self.evaluate_one(&vector[0], &scratch[0], NULL)
        return masses, nodes[padded(self.n_nodes):][self.n_nodes - self.n_terms:self.n_nodes]


cdef void scale_by_bundle(const double* bundle, Py_ssize_t length, Py_ssize_t count, double* vectors,
                          Py_ssize_t stride) noexcept nogil:
    cdef double[BUNDLE * 128] lines
    cdef Py_ssize_t block, first, size, i, k
    for block in range(ceil_divide(length, 128)):
        first = block * 128
        size = min(128, length - first)
        simd.unbundle(bundle + first * BUNDLE, size, count, lines, 128)
        for k in range(count):
            for i in range(size):
                vectors[k * stride + first + i] *= lines[k * 128 + i]
