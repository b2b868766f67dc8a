"""The rows from which a weighted Gram matrix is formed or estimated."""

cdef double GOLDEN_RATIO = 0.6180339887498949

cdef enum:
    GROUP = 8  # rows that are passed over together


cdef Py_ssize_t sample_rows(WeightedGram job, const double* roots, Py_ssize_t n_rows, Py_ssize_t* rows,
                            double* weights) noexcept nogil:
    """Lists them in order, and sets their `weights`, which add up to the job's total. Returns how many.

    Without a limit they are all that have weight. With one, the weights are laid end to end and cut into that many
    steps. A row as long as a step is taken as it is, and of the others one from each step, at no fixed place in it.
    """
    cdef Py_ssize_t count = 0, first = 0, i
    cdef double step = job.total / job.most_rows, place = 0.5, ahead = 0.5 * step, taken = 0, weight, following
    if job.most_rows == 0:
        for i in range(n_rows):
            weights[i], rows[count] = job.weights[i] * roots[i] * roots[i], i
            count += weights[i] > 0
        return count
    while first < n_rows:
        if first + GROUP <= n_rows:
            weight = group_weight(job.weights + first, roots + first)
            if weight < min(ahead, step):
                ahead, first = ahead - weight, first + GROUP
                continue
        for i in range(first, min(first + GROUP, n_rows)):
            weight = job.weights[i] * roots[i] * roots[i]
            if weight < step:
                ahead -= weight
                if ahead > 0 or weight == 0:
                    continue
                following = place + GOLDEN_RATIO - (place + GOLDEN_RATIO >= 1)
                weight, ahead, place = step, ahead + step * (1 - place + following), following
            weights[i], rows[count], taken = weight, i, taken + weight
            count += 1
        first += GROUP
    for i in range(count):
        weights[rows[i]] *= job.total / taken
    return count


cdef inline double group_weight(const double* weights, const double* roots) noexcept nogil:
    cdef double[2] sums = [0, 0]
    cdef Py_ssize_t i, k
    for i in range(0, GROUP, 2):
        for k in range(2):
            sums[k] += weights[i + k] * roots[i + k] * roots[i + k]
    return sums[0] + sums[1]
