"""Harrell's C, by one sweep from the last time to the first with the rows at risk in a Fenwick tree."""

import numpy as np

cdef enum:
    LEAVES, ENTERS, DIES


cdef inline void add(double[::1] tree, Py_ssize_t rank, double weight) noexcept nogil:
    rank += 1
    while rank < tree.shape[0]:
        tree[rank] += weight
        rank += rank & -rank


cdef inline double below(const double[::1] tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


def count_pairs(const Py_ssize_t[::1] rows, const signed char[::1] actions, const Py_ssize_t[::1] ranks,
                const double[::1] weights):
    """The weight of the pairs in which the row that dies has the higher rank, with ties as a half; and of all pairs.

    In turn, each of `rows` leaves the rows at risk (0), enters them (1), or is compared with them (2).
    """
    cdef double[::1] tree = np.zeros(ranks.shape[0] + 1)
    cdef double agreeing = 0, compared = 0, at_risk = 0, weight
    cdef Py_ssize_t step, rank, count = 0
    with nogil:
        for step in range(rows.shape[0]):
            rank, weight = ranks[rows[step]], weights[rows[step]]
            if actions[step] != DIES:
                weight *= 1 if actions[step] == ENTERS else -1
                count += 1 if actions[step] == ENTERS else -1
                at_risk += weight
                add(tree, rank, weight)
            elif count:
                agreeing += 0.5 * weight * (below(tree, rank) + below(tree, rank + 1))
                compared += weight * at_risk
    return agreeing, compared
