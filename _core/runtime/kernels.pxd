# Each loop is specified beside its definition, in _core/simd/.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

ctypedef Py_ssize_t size

cdef extern from "simd/linear/kernels.h" nogil:
    enum:
        BUNDLE
        MAX_ROUNDED_WIDTH, MAX_BYTE_TERMS, LARGEST_SHORT
        FLOAT64 "SF_FLOAT64"
        FLOAT32 "SF_FLOAT32"
        INT8 "SF_INT8"
        UINT8 "SF_UINT8"

    size size_of_type "SF_SIZE"(int type)
    void prefetch "sf_prefetch"(const void* address)

    ctypedef struct Stream:
        const char* start
        const char* stop
        size pace

    ctypedef struct Lines:
        const void* data
        size stride
        int type
        const size* picks
        const double* shift
        Stream* upcoming

    ctypedef struct SparseLines:
        const void* starts
        const void* indices
        const void* values
        bint wide
        bint single
        const size* picks

    ctypedef struct Rounded:
        int8_t* bytes
        double* centres
        double* steps
        double* losses

    ctypedef struct ByteProduct:
        const int16_t* vectors
        size stride, n_vectors
        const double* units
        const double* totals
        const double* steps
        const double* offsets
        double* out
        size out_stride, ahead

    ctypedef struct Thresholds:
        const double* up
        const double* down
        const double* width
        const double* blurs

    ctypedef struct Trials:
        const double* scales
        const double* levels
        const double* margins
        const double* sizes
        size count

    ctypedef struct SweptEntry:
        int32_t row
        float value

    ctypedef struct SweptGroup:
        int32_t first, stop
        float curvature, weight, l1, l2, sensitivity

    ctypedef struct SweptColumns:
        SweptEntry* entries
        size* starts
        float* centres
        SweptGroup* groups
        size n_groups

    ctypedef struct SweptPoints:
        float* alphas
        float* worst
        float* agreement
        float* drift
        float* start
        float* gradients
        float* moves
        float* previous
        float* scratch
        float* residuals

    ctypedef struct Rows:
        double* values
        double* residuals
        double* curvatures

    ctypedef struct Tally:
        double value, residual, curvature, size, square, pearson, stiffness, bulk

    ctypedef struct Kernels:
        void dots(const Lines*, size n_lines, size length, const double* vectors, size stride, size n_vectors,
                  double sign, double* out, size out_stride) nogil
        void combine(const Lines*, size n_lines, size length, const double* weights, size stride, size step,
                     size n_vectors, double sign, double* out, size out_stride) nogil
        double dot(const double*, const double*, size length) nogil
        void axpy(double a, const double* x, double* y, size length) nogil
        void dots_across(const double* a, const double* b, size n_lines, size stride, double* sums) nogil
        void add_scaled(const double* a, double sign, const double* scales, const double* b, size n_lines, size stride,
                        double* out) nogil
        void rotate(double c, double s, const double* row, double* spike, double* out, size length) nogil
        void pack(const Lines*, size n_lines, size length, const double* line_shift, const double* line_scale,
                  const double* scale, double* out, size out_stride) nogil
        void sums_along(const Lines*, size n_lines, size length, const double* w, const double* wy,
                        double* sums, size stride) nogil
        void sums_across(const Lines*, size n_lines, size length, const double* w, const double* wy,
                         double* sums, size stride) nogil
        void worst_excess(const double* g, size stride, Trials, Thresholds, size length, double* worst) nogil
        size count_above(const double* values, size length, double cut) nogil
        size list_above(const double* values, size length, double cut, size* out) nogil
        void round_across(const Lines*, size n_lines, size length, Rounded out) nogil
        void round_along(const Lines*, size n_lines, size length, Rounded out) nogil
        void byte_product(const Lines*, size n_rows, size n_columns, bint by_rows, const ByteProduct*) nogil
        void sparse_dots(const SparseLines*, size first, size last, const double* vectors, size n_vectors,
                         double* out, size out_stride) nogil
        void sparse_combine(const SparseLines*, size first, size last, const double* weights, size stride,
                            size n_vectors, double sign, double* out) nogil
        void transpose(const double* lines, size stride, size n_lines, size length, double* out, size out_stride) nogil
        void bundle(const double* vectors, size stride, size n_vectors, size length, double* out) nogil
        void unbundle(const double* mixed, size length, size n_vectors, double* out, size stride) nogil
        void predictors(const double* fits, const double* scales, const double* offsets, double intercept,
                        size length, double* out) nogil
        void logistic(const double* y, const double* predictors, size length, Rows out) nogil
        void tweedie(const double* y, const double* terms, double power, const double* predictors, size length,
                     Rows out) nogil
        void huber(const double* y, double delta, const double* predictors, size length, Rows out) nogil
        void softmax(const double* y, double* lines, size stride, size n_classes, size length, Rows out) nogil
        double pair_weights(const double* a, const double* b, const double* roots, double least, size length,
                            double* out) nogil
        void tally(const double* roots, Rows rows, size length, double cap, double* weighted, Tally* sums) nogil
        void ratio_moments(const double* lines, size stride, const double* tops, const double* bottoms,
                           const double* weights, size n_rows, size length, double* squares, double* fourths) nogil
        void exponentiate(double* values, size length) nogil
        double largest_size(const double* values, size length) nogil
        void flow(const int32_t* sources, const int32_t* targets, const double* scales, size n_edges, size step,
                  double* nodes) nogil
        void hazards(const double* shares, size count, double* nodes, double* totals) nogil
        size float_lanes
        void sweep(const SweptColumns*, const SweptPoints*, const int32_t* order) nogil
        void carry_on(float* values, float* previous, size count, const float* shares) nogil

cdef const Kernels* simd


cdef inline Lines double_lines(const double* data, size stride, const Py_ssize_t* picks) noexcept nogil:
    return Lines(data, stride, FLOAT64, picks, NULL, NULL)


cdef inline size item_size(Lines lines) noexcept nogil:
    return size_of_type(lines.type)


cdef inline bint has_bytes(Lines lines) noexcept nogil:
    return item_size(lines) == 1


cdef inline Lines lines_from(Lines lines, size line, size position) noexcept nogil:
    """The lines from `line` on, each from `position` on. The caller moves `shift`."""
    if lines.picks != NULL:
        lines.picks += line
    else:
        position += line * lines.stride
    lines.data = <const char*>lines.data + position * item_size(lines)
    return lines


cdef inline double number_at(const void* values, size k, int type) noexcept nogil:
    """A sparse matrix's `single` is also its type."""
    if type == FLOAT64:
        return (<const double*>values)[k]
    if type == FLOAT32:
        return (<const float*>values)[k]
    return <double>(<const int8_t*>values)[k] if type == INT8 else <double>(<const uint8_t*>values)[k]


cdef inline size index_at(const void* indices, size k, bint wide) noexcept nogil:
    return <size>(<const int64_t*>indices)[k] if wide else (<const int32_t*>indices)[k]


cdef inline size in_bundle(size bundle, size n_vectors) noexcept nogil:
    """How many of the vectors that one has."""
    return min(BUNDLE, n_vectors - bundle * BUNDLE)
