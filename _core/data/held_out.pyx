"""The errors of linear fits on rows of which only the moments are known."""

from libc.math cimport fabs, sqrt

from ..runtime.kernels cimport double_lines, simd
from ..runtime.memory cimport Arena, row_stride
from ..runtime.team cimport Team
from .matrix cimport dense_combine

import numpy as np

cdef Py_ssize_t STRIP = 48  # rows of the triangle that are gathered at a time


def squared_errors(const double[:, :] xx, const double[:, :] xy, const double[::1] variances, const double[::1] means,
                   const Py_ssize_t[::1] columns, const double[:, ::1] values, Team team):
    """The mean squares of y - X b, and of the sum of its terms' sizes. The rows of `values` are the coefficients of
    `columns`, for each target in turn. Vectors run over X and then the targets."""
    cdef Py_ssize_t p = xx.shape[0], n_targets = xy.shape[0], count = values.shape[0], size = columns.shape[0]
    cdef Py_ssize_t stride = row_stride(size), target, k, i
    cdef Arena arena = Arena()
    cdef double* halves = arena.doubles(count * stride)  # b' times these is half of b'X'X b - 2 b'X'y
    cdef double* centres = arena.doubles(size)
    cdef double* strip = arena.doubles(STRIP * stride)
    cdef double* spreads = arena.doubles(size)
    cdef double* sizes = arena.doubles(size)
    cdef const double* b = &values[0, 0] if size else sizes
    result = np.empty((2, count))
    cdef double[:, ::1] out = result
    with nogil:
        for i in range(size):
            centres[i], spreads[i] = means[columns[i]], sqrt(variances[columns[i]])
        for k in range(count):
            target = k % n_targets
            for i in range(size):
                halves[k * stride + i] = -xy[target, columns[i]]
        add_triangle(xx, columns, b, count, strip, halves, stride, team)
        for k in range(count):
            target = p + k % n_targets
            out[0, k] = variances[target] + (means[target] - simd.dot(b, centres, size)) ** 2
            out[0, k] += 2 * simd.dot(b, halves + k * stride, size)
            for i in range(size):
                sizes[i] = fabs(b[i])
            out[1, k] = (sqrt(variances[target]) + simd.dot(sizes, spreads, size)) ** 2
            b += size
    return result


cdef int add_triangle(const double[:, :] xx, const Py_ssize_t[::1] columns, const double* values, Py_ssize_t count,
                      double* strip, double* out, Py_ssize_t stride, Team team) except -1 nogil:
    """out += values L, where L + L' is xx on the columns."""
    cdef Py_ssize_t size = columns.shape[0], first = 0, stop, row, i
    cdef double* line
    while first < size:
        stop = min(first + STRIP, size)
        for row in range(first, stop):
            line = strip + (row - first) * stride
            for i in range(row + 1):
                line[i] = xx[columns[row], columns[i]]
            line[row] /= 2
            for i in range(row + 1, stop):
                line[i] = 0
        dense_combine(double_lines(strip, stride, NULL), stop - first, stop, values + first, size, count, 1, out,
                      stride, team)
        first = stop
    return 0
