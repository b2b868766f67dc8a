/* What the loops of the linear models take, and the table that holds them for one vector level. */
#ifndef SF_LINEAR_H
#define SF_LINEAR_H
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* Memory that will be read next. A product prefetches from its start while it works, and moves that on. */
typedef struct {
    const char *start, *stop;
    ptrdiff_t pace; /* bytes for each step of a product's inner loop */
} Stream;

enum { SF_FLOAT64, SF_FLOAT32, SF_INT8, SF_UINT8 }; /* the types of dense X; Windows has its own INT8 */
#define SF_SIZE(type) ((type) == SF_FLOAT64 ? 8 : (type) == SF_FLOAT32 ? 4 : 1)

/* Contiguous runs of numbers: the rows of a C-ordered matrix, or the columns of a Fortran-ordered one. */
typedef struct {
    const void *data;
    ptrdiff_t stride;       /* numbers from one line to the next */
    int type;
    const ptrdiff_t *picks; /* line i is stored at picks[i]; NULL for i itself */
    const double *shift;    /* subtracted from each number as it is read; may be NULL */
    Stream *upcoming;       /* may be NULL */
} Lines;

/* The lines of a CSR or CSC matrix. */
typedef struct {
    const void *starts, *indices, *values;
    int wide;   /* 64-bit starts and indices, not 32-bit */
    int single; /* float32 values */
    const ptrdiff_t *picks;
} SparseLines;

/* Sparse products take this many vectors at once, interleaved, or else one. */
enum { BUNDLE = 8 };

/* Columns that are about centre + step * bytes. `losses` is what rounding took from each, squared and in steps. */
typedef struct {
    int8_t *bytes;
    double *centres, *steps, *losses;
} Rounded;

/* out[j, k] = totals[j] offsets[k] + units[j] steps[k] (column_k . vectors[j]), for columns of bytes. Where `totals` is
   NULL, the first term is out[j, k] itself. The byte that lies `ahead` of each is prefetched. */
typedef struct {
    const int16_t *vectors;
    ptrdiff_t stride, n_vectors;
    const double *units, *totals, *steps, *offsets;
    double *out;
    ptrdiff_t out_stride, ahead;
} ByteProduct;

enum { MAX_ROUNDED_WIDTH = 256, MAX_BYTE_TERMS = 1024, LARGEST_SHORT = 8191 };

/* The thresholds of zero coefficients, by column. A gradient may be wrong by some size times `blurs`, unless NULL. */
typedef struct {
    const double *up, *down, *width, *blurs;
} Thresholds;

/* By point: a gradient is multiplied by its scale, and then has its margin taken off. */
typedef struct {
    const double *scales, *levels, *margins, *sizes;
    ptrdiff_t count;
} Trials;

/* Sparse columns for sweeps. Each has a multiple of four entries, and is centred implicitly. */
typedef struct {
    int32_t row;
    float value;
} SweptEntry;

/* Consecutive columns. Their penalty is that of a `Group`, and `sensitivity` is the curvature over its slope. */
typedef struct {
    int32_t first, stop;
    float curvature, weight, l1, l2, sensitivity;
} SweptGroup;

typedef struct {
    SweptEntry *entries;
    ptrdiff_t *starts;
    float *centres;
    SweptGroup *groups;
    ptrdiff_t n_groups;
} SweptColumns;

/* Aligned arrays of vectors, each with `float_lanes` points. */
typedef struct {
    float *alphas, *worst, *agreement, *drift;
    float *start, *gradients, *moves, *previous; /* by column */
    float *residuals, *scratch;
} SweptPoints;

/* A loss on some rows: half the unit deviance, its downhill slope in the linear predictor, and its curvature. */
typedef struct {
    double *values, *residuals, *curvatures;
} Rows;

/* Weighted sums of those, with |residual|, residual^2, that over the curvature, curvature^2, and capped values. */
typedef struct {
    double value, residual, curvature, size, square, pearson, stiffness, bulk;
} Tally;

typedef struct {
    void (*dots)(const Lines *, ptrdiff_t, ptrdiff_t, const double *, ptrdiff_t, ptrdiff_t, double, double *,
                 ptrdiff_t);
    void (*combine)(const Lines *, ptrdiff_t, ptrdiff_t, const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double,
                    double *, ptrdiff_t);
    double (*dot)(const double *, const double *, ptrdiff_t);
    void (*axpy)(double, const double *, double *, ptrdiff_t);
    void (*dots_across)(const double *, const double *, ptrdiff_t, ptrdiff_t, double *);
    void (*add_scaled)(const double *, double, const double *, const double *, ptrdiff_t, ptrdiff_t, double *);
    void (*rotate)(double, double, const double *, double *, double *, ptrdiff_t);
    void (*pack)(const Lines *, ptrdiff_t, ptrdiff_t, const double *, const double *, const double *, double *,
                 ptrdiff_t);
    void (*sums_along)(const Lines *, ptrdiff_t, ptrdiff_t, const double *, const double *, double *, ptrdiff_t);
    void (*sums_across)(const Lines *, ptrdiff_t, ptrdiff_t, const double *, const double *, double *, ptrdiff_t);
    void (*worst_excess)(const double *, ptrdiff_t, Trials, Thresholds, ptrdiff_t, double *);
    ptrdiff_t (*count_above)(const double *, ptrdiff_t, double);
    ptrdiff_t (*list_above)(const double *, ptrdiff_t, double, ptrdiff_t *);
    void (*round_across)(const Lines *, ptrdiff_t, ptrdiff_t, Rounded);
    void (*round_along)(const Lines *, ptrdiff_t, ptrdiff_t, Rounded);
    void (*byte_product)(const Lines *, ptrdiff_t, ptrdiff_t, int, const ByteProduct *);
    void (*sparse_dots)(const SparseLines *, ptrdiff_t, ptrdiff_t, const double *, ptrdiff_t, double *, ptrdiff_t);
    void (*sparse_combine)(const SparseLines *, ptrdiff_t, ptrdiff_t, const double *, ptrdiff_t, ptrdiff_t, double,
                           double *);
    void (*transpose)(const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t);
    void (*bundle)(const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *);
    void (*unbundle)(const double *, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t);
    void (*predictors)(const double *, const double *, const double *, double, ptrdiff_t, double *);
    void (*logistic)(const double *, const double *, ptrdiff_t, Rows);
    void (*tweedie)(const double *, const double *, double, const double *, ptrdiff_t, Rows);
    void (*huber)(const double *, double, const double *, ptrdiff_t, Rows);
    void (*softmax)(const double *, double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, Rows);
    double (*pair_weights)(const double *, const double *, const double *, double, ptrdiff_t, double *);
    void (*tally)(const double *, Rows, ptrdiff_t, double, double *, Tally *);
    void (*ratio_moments)(const double *, ptrdiff_t, const double *, const double *, const double *, ptrdiff_t,
                          ptrdiff_t, double *, double *);
    void (*exponentiate)(double *, ptrdiff_t);
    double (*largest_size)(const double *, ptrdiff_t);
    void (*flow)(const int32_t *, const int32_t *, const double *, ptrdiff_t, ptrdiff_t, double *);
    void (*hazards)(const double *, ptrdiff_t, double *, double *);
    ptrdiff_t float_lanes;
    void (*sweep)(const SweptColumns *, const SweptPoints *, const int32_t *);
    void (*carry_on)(float *, float *, ptrdiff_t, const float *);
} Kernels;

#define sf_prefetch(address) __builtin_prefetch(address)

#endif
