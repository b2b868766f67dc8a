from libc.float cimport FLT_EPSILON, FLT_MAX
from libc.math cimport M_PI, asin, fabs, pow, sin, sqrt
from libc.stdint cimport int64_t


cdef extern from "simd/neighbors/neighbors.h" nogil:
    enum:
        BLOCK  # the points stored together, and the children of a tree's node

    void prefetch(const void* address)

    # The kinds of key. A search compares keys, which rise with the distance and cost less to find.
    enum:
        SQUARES  # p = 2
        MAGNITUDES  # p = 1
        LARGEST  # p = infinity
        POWERS  # small whole p
        GUARDED  # any p and any magnitude: the loops give a lower bound, and `exact_keys` the distance itself

    # Column j of the point at `place` is blocks[place // BLOCK][j][place % BLOCK].
    ctypedef struct Cloud:
        const void* blocks
        Py_ssize_t n_columns
        bint single  # float32, else float64

    ctypedef struct Metric:
        int kind
        int power  # p where it is small and whole, else 0
        double p
        double l1_share  # the distance is at least this share of the L1 distance
        int shape

    # The distance to x is the p-norm of (x - values) * scale.
    ctypedef struct Query:
        Cloud points
        Metric metric
        const double* scale
        double* values
        const void* unblocked  # the points again, as [place][column]; or NULL

    ctypedef struct DistanceLoops:
        # Appends the keys up to `bound` of the points in [start, stop), and their places. Returns how many.
        Py_ssize_t (*scan)(
            const Query*, Py_ssize_t start, Py_ssize_t stop, double bound, double* keys, double* places
        ) noexcept nogil
        # For each box of boxes[column][low, high][box], the bits of the least key within it, with the box's
        # number in place of the lowest three. Integers order them. From `count` to BLOCK they are INT64_MAX.
        void (*box_keys)(const Query*, const void* boxes, int count, int64_t* keys) noexcept nogil
        # The box around the points in [start, stop).
        void (*enclose)(
            const Cloud*, Py_ssize_t start, Py_ssize_t stop, double* low, double* high
        ) noexcept nogil
        # Updates the least nonzero magnitude and the greatest magnitude, which is NaN after a NaN.
        void (*magnitudes)(
            const void* values, bint single, Py_ssize_t count, double* smallest, double* largest
        ) noexcept nogil


# How the reported distance follows from the norm: as it is, or between unit vectors as cosine distance or as the angle.
cdef enum:
    PLAIN, HALF_SQUARE, ARC


cdef const DistanceLoops* distance_loops() noexcept nogil
cdef Metric make_metric(double p, Py_ssize_t n_columns, int shape) noexcept nogil
cdef bint powers_are_safe(const Metric* metric, double smallest, double largest) noexcept nogil
cdef double half_square(double key) noexcept nogil
cdef bint make_unit(double* values, Py_ssize_t count) noexcept nogil
cdef double squared_distance(const double* a, const double* b, const double* scale, Py_ssize_t count) noexcept nogil
cdef void exact_keys(const Query* query, const double* places, Py_ssize_t count, double* keys) noexcept nogil


cdef inline Py_ssize_t offset_of(Py_ssize_t place, Py_ssize_t n_columns) noexcept nogil:
    """Where a point's first column is stored. The others follow, BLOCK apart."""
    cdef Py_ssize_t lane = place & (BLOCK - 1)
    return (place - lane) * n_columns + lane


cdef inline double value_at(const void* values, bint single, Py_ssize_t at) noexcept nogil:
    return (<const float*>values)[at] if single else (<const double*>values)[at]


cdef inline void set_value(void* values, bint single, Py_ssize_t at, double value) noexcept nogil:
    if single:
        (<float*>values)[at] = <float>value
    else:
        (<double*>values)[at] = value


cdef inline float float_above(double value) noexcept nogil:
    return <float>min(value + fabs(value) * FLT_EPSILON, FLT_MAX)


cdef inline void unblock(const Cloud* points, Py_ssize_t place, void* to, Py_ssize_t row) noexcept nogil:
    """Copies a point to a row of a C-ordered array of its own type."""
    cdef Py_ssize_t j, n_columns = points.n_columns, offset = offset_of(place, n_columns)
    cdef const void* blocks = points.blocks
    cdef bint single = points.single
    for j in range(n_columns):
        set_value(to, single, row * n_columns + j, value_at(blocks, single, offset + j * BLOCK))


cdef inline double distance_of(const Metric* metric, double key) noexcept nogil:
    if metric.shape == HALF_SQUARE:
        return half_square(key if metric.kind == SQUARES else key * key)
    cdef double norm = sqrt(key) if metric.kind == SQUARES else pow(key, 1 / metric.p) if metric.kind == POWERS else key
    return 2 * asin(min(0.5 * norm, 1)) if metric.shape == ARC else norm


cdef inline double key_of(const Metric* metric, double distance) noexcept nogil:
    """The inverse of `distance_of`, up to rounding."""
    if metric.shape != PLAIN:
        distance = sqrt(2 * distance) if metric.shape == HALF_SQUARE else 2 * sin(0.5 * min(distance, M_PI))
    if metric.kind == SQUARES:
        return distance * distance
    return pow(distance, metric.p) if metric.kind == POWERS else distance
