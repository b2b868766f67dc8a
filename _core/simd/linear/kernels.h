/* What the loops of the linear models take, and the table that holds them for one vector level. */
#ifndef SF_LINEAR_H
#define SF_LINEAR_H
#include <stddef.h>
#include <stdint.h>

/* Memory that will be read next. A product prefetches from its start while it works, and moves that on. */
typedef struct {
    const char *start, *stop;
    ptrdiff_t pace; /* bytes for each step of a product's inner loop */
} Stream;

/* Contiguous runs of numbers: the rows of a C-ordered matrix, or the columns of a Fortran-ordered one. */
typedef struct {
    const void *data;
    ptrdiff_t stride;       /* numbers from one line to the next */
    int single;             /* float32, not float64 */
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
    void (*worst_excess)(const double *, ptrdiff_t, ptrdiff_t, const double *, const double *, const double *,
                         const double *, const double *, const double *, ptrdiff_t, double *);
    ptrdiff_t (*count_above)(const double *, ptrdiff_t, double);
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
    void (*exponentiate)(double *, ptrdiff_t);
    double (*largest_size)(const double *, ptrdiff_t);
    void (*flow)(const int32_t *, const int32_t *, const double *, ptrdiff_t, ptrdiff_t, double *);
    void (*hazards)(const double *, ptrdiff_t, double *, double *);
} Kernels;

#endif
