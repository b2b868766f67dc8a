"""Sums of ridge's leave-one-out errors over rows, at every alpha."""

from libc.string cimport memset

from ..runtime.kernels cimport Lines, double_lines, simd
from ..runtime.memory cimport Arena, row_stride

cdef Py_ssize_t STRIP = 12  # rows whose errors are in the first-level cache at a time


def add_moments(const double[:, ::1] values, const double[::1] weights, double[::1] first, double[::1] second):
    """Adds the weighted sums of each column's values and of their squares."""
    cdef Py_ssize_t i, j
    cdef double weight
    with nogil:
        for i in range(values.shape[0]):
            weight = weights[i]
            for j in range(values.shape[1]):
                first[j] += weight * values[i, j]
                second[j] += weight * values[i, j] * values[i, j]


def add_errors(const double[:, ::1] along, const double[::1] residuals, const double[::1] complements,
               const double[::1] weights, const double[:, ::1] lost, const double[::1] coordinates,
               double[::1] first, double[::1] second):
    """`add_moments` of one target's squared errors, which are never stored. `lost` is (rank, alphas), and an error is

    (residual + sum_k along_k coordinate_k lost_k) / (complement + weight sum_k along_k^2 lost_k).
    """
    cdef Py_ssize_t rank = lost.shape[0], n_alphas = lost.shape[1], stride = row_stride(n_alphas), row = 0, count, i, k
    cdef Lines lines = double_lines(&lost[0, 0], n_alphas, NULL)
    cdef Arena arena = Arena()
    # Each row of a strip has two lines in these: its numerator's and its divisor's.
    cdef double* factors = arena.doubles(2 * STRIP * rank)
    cdef double* parts = arena.doubles(2 * STRIP * stride)
    cdef double* sums = arena.zeros(2 * stride)
    with nogil:
        while row < along.shape[0]:
            count = min(STRIP, along.shape[0] - row)
            for i in range(count):
                for k in range(rank):
                    factors[2 * i * rank + k] = along[row + i, k] * coordinates[k]
                    factors[(2 * i + 1) * rank + k] = along[row + i, k] * along[row + i, k] * weights[row + i]
            memset(parts, 0, 2 * count * stride * sizeof(double))
            simd.combine(&lines, rank, n_alphas, factors, rank, 1, 2 * count, 1, parts, stride)
            simd.ratio_moments(parts, stride, &residuals[row], &complements[row], &weights[row], count, n_alphas, sums,
                               sums + stride)
            row += count
        simd.axpy(1, sums, &first[0], n_alphas)
        simd.axpy(1, sums + stride, &second[0], n_alphas)
