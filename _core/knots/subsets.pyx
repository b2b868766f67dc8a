"""The best subset of each size, by branch and bound on a triangular factor (Gatu and Kontoghiorghes, 2006).

A node has some columns that are fixed in its subsets, and the factor of the free ones and y with those projected out.
Its leading columns give a subset of each size at no cost. Child j fixes the first j free columns and drops the next,
so each subset is met once. No subset of a node fits better than all its columns do, which bounds the search. The bound
is strongest where the columns that matter most come first, so nodes are sorted by what dropping each would lose.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..runtime.memory cimport Arena
from ..runtime.team cimport Team

import numpy as np

cdef Py_ssize_t FEWEST_TO_SORT = 6  # free columns
cdef Py_ssize_t DROPS_TO_SORT = 3


# Row i of the factor starts at rows + i * stride. After the `size` free columns comes y.
cdef struct Node:
    double* rows
    Py_ssize_t* columns
    Py_ssize_t stride, size
    Py_ssize_t n_fixed
    Py_ssize_t unsorted  # drops since its columns were sorted


@cython.final
cdef class SubsetSearch:
    cdef Team team
    cdef Py_ssize_t largest
    cdef double[::1] losses  # the least so far, by size
    cdef Py_ssize_t[:, ::1] members  # of those subsets
    cdef Py_ssize_t* fixed
    cdef double* inverse
    cdef double* costs
    cdef Node* levels  # room for a node with each count of fixed columns

    cdef int visit(self, Node node) except -1 nogil:
        """The first child takes the node's place, so the depth is at most the largest size."""
        cdef Py_ssize_t j, reach
        cdef double whole
        while True:
            whole = node.rows[node.size * (node.stride + 1)] ** 2
            reach = self.largest_to_gain(node, whole) - node.n_fixed
            if reach < 1:
                return 0
            if node.n_fixed + 1 == self.largest:
                self.try_each(node)
                return 0
            if node.unsorted >= DROPS_TO_SORT and node.size >= FEWEST_TO_SORT and self.is_deep(node, reach):
                self.sort(node)
                node.unsorted = 0
            self.try_leading(node)
            self.team.poll(2.0 * node.size * node.size)
            for j in range(min(node.size - 1, reach) - 1, 0, -1):
                if whole < self.losses[node.n_fixed + j + 1]:
                    memcpy(self.fixed + node.n_fixed, node.columns, j * sizeof(Py_ssize_t))
                    self.visit(without(node, j, self.levels[node.n_fixed + j]))
            if node.size < 2:
                return 0
            node = without(node, 0, node)

    cdef inline bint is_deep(self, Node node, Py_ssize_t reach) noexcept nogil:
        """Whether enough of the search lies below it to repay sorting."""
        return reach > 2 or node.size < 100

    cdef Py_ssize_t largest_to_gain(self, Node node, double whole) noexcept nogil:
        """The largest size whose best subset the node may improve on."""
        cdef Py_ssize_t size = min(node.n_fixed + node.size, self.largest)
        while size > node.n_fixed and not whole < self.losses[size]:
            size -= 1
        return size

    cdef void try_leading(self, Node node) noexcept nogil:
        cdef Py_ssize_t count
        cdef double loss = 0
        for count in range(node.size, 0, -1):
            loss += node.rows[count * node.stride + node.size] ** 2
            if node.n_fixed + count <= self.largest and loss < self.losses[node.n_fixed + count]:
                self.keep(node.n_fixed, node.columns, count, loss)

    cdef void try_each(self, Node node) noexcept nogil:
        """Each free column by itself, where only one more may be added."""
        cdef Py_ssize_t i, j
        cdef double square, product, loss, gap, total = 0
        for i in range(node.size + 1):
            total += node.rows[i * node.stride + node.size] ** 2
        for j in range(node.size):
            square = product = 0
            for i in range(j + 1):
                square += node.rows[i * node.stride + j] ** 2
                product += node.rows[i * node.stride + j] * node.rows[i * node.stride + node.size]
            if total * (1 - 1e-9) - product * product / square < self.losses[self.largest]:
                loss = 0  # again, without cancellation
                for i in range(node.size + 1):
                    gap = node.rows[i * node.stride + node.size]
                    loss += (gap - product / square * node.rows[i * node.stride + j] if i <= j else gap) ** 2
                if loss < self.losses[self.largest]:
                    self.keep(node.n_fixed, node.columns + j, 1, loss)

    cdef void keep(self, Py_ssize_t n_fixed, const Py_ssize_t* others, Py_ssize_t count, double loss) noexcept nogil:
        self.losses[n_fixed + count] = loss
        memcpy(&self.members[n_fixed + count, 0], self.fixed, n_fixed * sizeof(Py_ssize_t))
        memcpy(&self.members[n_fixed + count, n_fixed], others, count * sizeof(Py_ssize_t))

    cdef void sort(self, Node node) noexcept nogil:
        """By insertion, since the order of its parent mostly holds."""
        cdef Py_ssize_t size = node.size, i, j, k
        cdef double* line = self.inverse  # a row of the inverse of the factor
        cdef const double* row
        cdef double square, coef, entry
        for i in range(size):
            for k in range(i, size + 1):
                line[k] = k == i
            square = 0
            for j in range(i, size):
                row = node.rows + j * node.stride
                entry = line[j] / row[j]
                square += entry * entry
                for k in range(j + 1, size + 1):
                    line[k] -= entry * row[k]
            coef = line[size]
            self.costs[i] = coef * coef / square
        for i in range(1, size):
            j = i
            while j > 0 and self.costs[j] > self.costs[j - 1]:
                self.costs[j - 1], self.costs[j] = self.costs[j], self.costs[j - 1]
                swap_with_next(node, j - 1)
                j -= 1


cdef inline void rotate(const double* upper, const double* lower, Py_ssize_t count, double* new_upper,
                        double* new_lower) noexcept nogil:
    """Turns two rows so that the lower one starts with zero. Either may be written in place."""
    cdef double length = sqrt(upper[0] * upper[0] + lower[0] * lower[0]), a, b
    cdef double cosine = upper[0] / length if length else 1, sine = lower[0] / length if length else 0
    cdef Py_ssize_t k
    for k in range(count):
        a, b = upper[k], lower[k]
        new_upper[k], new_lower[k] = cosine * a + sine * b, cosine * b - sine * a


cdef void swap_with_next(Node node, Py_ssize_t j) noexcept nogil:
    cdef double* row = node.rows + j
    cdef Py_ssize_t i
    node.columns[j], node.columns[j + 1] = node.columns[j + 1], node.columns[j]
    row[(j + 1) * node.stride] = 0
    for i in range(j + 2):
        row[i * node.stride], row[i * node.stride + 1] = row[i * node.stride + 1], row[i * node.stride]
    row += j * node.stride
    rotate(row, row + node.stride, node.size + 1 - j, row, row + node.stride)


cdef Node without(Node node, Py_ssize_t j, Node room) noexcept nogil:
    """Child j. In the node's own room, the factor moves one place to the right."""
    cdef Node child = Node(room.rows, room.columns, room.stride, node.size - j - 1, node.n_fixed + j, node.unsorted + 1)
    cdef const double* source = node.rows + j * (node.stride + 1) + 1
    cdef Py_ssize_t i
    cdef double* row
    if j == 0:
        child.rows, child.columns = node.rows + 1, node.columns + 1
    else:
        memcpy(child.columns, node.columns + j + 1, child.size * sizeof(Py_ssize_t))
        memcpy(child.rows, source, (child.size + 1) * sizeof(double))
    for i in range(child.size + 1):
        row = child.rows + i * (child.stride + 1)
        rotate(row, source + (i + 1) * node.stride + i, child.size + 1 - i, row, row + child.stride)
    return child


def best_subsets(const double[:, ::1] factor, Py_ssize_t largest, Team team):
    """Row k of the result starts with the best k columns. `factor` is the upper triangle of [X, y], whose columns of X
    are independent."""
    cdef SubsetSearch search = SubsetSearch()
    cdef Arena arena = Arena()
    cdef Py_ssize_t p = factor.shape[0] - 1, level, side, j
    members = np.zeros((largest + 1, largest + 1), np.intp)
    search.team, search.largest, search.members = team, largest, members
    search.losses = np.full(p + 2, INFINITY)
    search.fixed, search.inverse, search.costs = arena.indices(p + 1), arena.doubles(p + 1), arena.doubles(p + 1)
    search.levels = <Node*>arena.take((largest + 1) * sizeof(Node))
    for level in range(max(largest, 1)):
        side = p + 1 - level
        search.levels[level] = Node(arena.doubles((side + 1) * side), arena.indices(side), side, p, 0, DROPS_TO_SORT)
    cdef Node root = search.levels[0]
    memcpy(root.rows, &factor[0, 0], (p + 1) * (p + 1) * sizeof(double))
    for j in range(p):
        root.columns[j] = j
    with nogil:
        search.visit(root)
    return members
