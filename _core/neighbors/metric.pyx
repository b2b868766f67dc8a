"""Minkowski distances. All arithmetic that decides a neighbour is here, compiled without fused operations."""

from libc.math cimport INFINITY, fabs, pow, sqrt

from ..runtime import cpu

cdef extern from *:
    """
    #define SF_LOOPS "simd/neighbors/distance.h"
    #include "simd/common/each_level.h"
    #define distance_loops_at(level) SF_AT_LEVEL(distance_loops, level)
    """
    const DistanceLoops* distance_loops_at(int level)

cdef const DistanceLoops* LOOPS = distance_loops_at(cpu.level)

cdef enum:
    MAX_POWER = 8  # above it, ordinary magnitudes would underflow
    SIDE_BY_SIDE = 4  # sums in flight, to hide the latency of an addition
    KEYS_TOGETHER = 6  # the same for scattered points: the usual five neighbours then take one turn

# A sum of powers in this range has lost nothing to underflow, and leaves room for margins.
cdef double SMALLEST_SUM = 1e-250, LARGEST_SUM = 1e250
cdef double COSINE_SPLIT = 2.0 ** 9 + 1  # rounds off nine bits, by Veltkamp's splitting
cdef double LEAST_RELATIVE_GAP = 2.0 ** -53  # between two different doubles


cdef const DistanceLoops* distance_loops() noexcept nogil:
    return LOOPS


cdef Metric make_metric(double p, Py_ssize_t n_columns, int shape) noexcept nogil:
    cdef int kind, power = <int>p if p <= MAX_POWER and p == <int>p else 0
    if power == 0:
        kind = LARGEST if p == INFINITY else GUARDED
    else:
        kind = MAGNITUDES if power == 1 else SQUARES if power == 2 else POWERS
    return Metric(kind, power, p, pow(n_columns, 1 / p - 1), shape)  # Hoelder's inequality


cdef inline double raised(const Metric* metric, double gap) noexcept nogil:
    """gap ** p, rounded as in the vector loops."""
    cdef double term = gap
    cdef int _done
    if metric.power == 0:
        return pow(gap, metric.p)
    for _done in range(1, metric.power):
        term *= gap
    return term


cdef bint powers_are_safe(const Metric* metric, double smallest, double largest) noexcept nogil:
    """Whether no key can underflow or overflow, given the range of the scaled nonzero magnitudes."""
    if metric.kind != SQUARES and metric.kind != POWERS:
        return True
    return (
        raised(metric, smallest * LEAST_RELATIVE_GAP) >= SMALLEST_SUM
        and raised(metric, 2 * largest) <= LARGEST_SUM
    )


cdef double half_square(double key) noexcept nogil:
    """The cosine distance, less its last bits. Those are rounding error, and would break the ties of rows that have
    no column in common, or the same share of them."""
    cdef double spread = 0.5 * key * COSINE_SPLIT
    return min(spread - (spread - 0.5 * key), 2)


cdef bint make_unit(double* values, Py_ssize_t count) noexcept nogil:
    """Scales them to length 1, unless all are zero. Dividing by the largest first keeps the squares from underflow, and
    gives exact multiples the same result."""
    cdef double smallest = INFINITY, peak = 0
    cdef double[SIDE_BY_SIDE] sums = [0, 0, 0, 0]
    cdef Py_ssize_t j, lane, whole = count - count % SIDE_BY_SIDE
    LOOPS.magnitudes(values, False, count, &smallest, &peak)
    if peak == 0:
        return False
    for j in range(count):
        values[j] /= peak
    for j in range(whole // SIDE_BY_SIDE):
        for lane in range(SIDE_BY_SIDE):
            sums[lane] += values[j * SIDE_BY_SIDE + lane] * values[j * SIDE_BY_SIDE + lane]
    for j in range(whole, count):
        sums[j - whole] += values[j] * values[j]
    cdef double inverse = 1 / sqrt((sums[0] + sums[1]) + (sums[2] + sums[3]))
    for j in range(count):
        values[j] *= inverse
    return True


def make_units(double[::1] values, const Py_ssize_t[::1] starts):
    """`make_unit` between each start and the next."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(starts.shape[0] - 1):
            if starts[i] < starts[i + 1]:
                make_unit(&values[starts[i]], starts[i + 1] - starts[i])


cdef double squared_distance(const double* a, const double* b, const double* scale, Py_ssize_t count) noexcept nogil:
    cdef double total = 0, gap
    cdef Py_ssize_t j
    for j in range(count):
        gap = (a[j] - b[j]) * scale[j]
        total += gap * gap
    return total


cdef inline double gap_at(const Query* query, Py_ssize_t offset, Py_ssize_t j) noexcept nogil:
    cdef double value = value_at(query.points.blocks, query.points.single, offset + j * BLOCK)
    return fabs((value - query.values[j]) * query.scale[j])


cdef inline double root(const Metric* metric, double total) noexcept nogil:
    return sqrt(total) if metric.power == 2 else pow(total, 1 / metric.p)


cdef double guarded_distance(const Query* query, Py_ssize_t place) noexcept nogil:
    """The plain formula, unless its sum leaves the safe range: then the same in units of the largest gap."""
    cdef Py_ssize_t j, offset = offset_of(place, query.points.n_columns)
    cdef double gap, total = 0, peak = 0
    for j in range(query.points.n_columns):
        gap = gap_at(query, offset, j)
        peak = max(peak, gap)
        total += raised(&query.metric, gap)
    if peak == 0 or SMALLEST_SUM <= total <= LARGEST_SUM:
        return root(&query.metric, total)
    total = 0
    for j in range(query.points.n_columns):
        total += raised(&query.metric, gap_at(query, offset, j) / peak)
    return peak * root(&query.metric, total)


cdef void exact_keys(const Query* query, const double* places, Py_ssize_t count, double* keys) noexcept nogil:
    """The keys of scattered points, for the two kinds that are first estimated: GUARDED and SQUARES."""
    cdef Py_ssize_t[KEYS_TOGETHER] offsets
    cdef double[KEYS_TOGETHER] totals
    cdef Py_ssize_t i, j, place, first = 0, n_columns = query.points.n_columns
    cdef const void* values = query.unblocked if query.unblocked else query.points.blocks
    cdef Py_ssize_t step = 1 if query.unblocked else BLOCK
    cdef double gap
    if query.metric.kind == GUARDED:
        for i in range(count):
            keys[i] = guarded_distance(query, <Py_ssize_t>places[i])
        return
    while first < count:
        for i in range(KEYS_TOGETHER):
            place, totals[i] = <Py_ssize_t>places[min(first + i, count - 1)], 0
            offsets[i] = place * n_columns if query.unblocked else offset_of(place, n_columns)
        for j in range(n_columns):
            for i in range(KEYS_TOGETHER):
                gap = value_at(values, query.points.single, offsets[i] + j * step) - query.values[j]
                gap *= query.scale[j]
                totals[i] += gap * gap
        for i in range(min(<Py_ssize_t>KEYS_TOGETHER, count - first)):
            keys[first + i] = totals[i]
        first += KEYS_TOGETHER
