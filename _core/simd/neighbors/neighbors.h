/* What the neighbour loops share with Cython. metric.pxd, brute.pxd and rounded.pxd describe each member. */
#ifndef SF_NEIGHBORS_H
#define SF_NEIGHBORS_H
#include <stddef.h>
#include <stdint.h>

/* Without the empty statement gcc drops a function that only prefetches. */
#define prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)

enum { BLOCK = 8, PANEL = 48, SUMMED_RUN = 256 };
enum { SQUARES, MAGNITUDES, LARGEST, POWERS, GUARDED };

typedef struct {
    const void *blocks;
    ptrdiff_t n_columns;
    int single;
} Cloud;

typedef struct {
    int kind, power;
    double p, l1_share;
    int shape;
} Metric;

typedef struct {
    Cloud points;
    Metric metric;
    const double *scale;
    double *values;
    const void *unblocked;
} Query;

typedef struct {
    ptrdiff_t (*scan)(const Query *, ptrdiff_t, ptrdiff_t, double, double *, double *);
    void (*box_keys)(const Query *, const void *, int, int64_t *);
    void (*enclose)(const Cloud *, ptrdiff_t, ptrdiff_t, double *, double *);
    void (*magnitudes)(const void *, int, ptrdiff_t, double *, double *);
} DistanceLoops;

typedef struct {
    double (*ceiling)(const double *, ptrdiff_t, ptrdiff_t);
    ptrdiff_t (*keep)(double *, double *, ptrdiff_t, double);
    void (*rank)(const double *, const double *, int32_t, int32_t, int32_t *);
    int32_t longest_run;
} RankingLoops;

typedef struct {
    int32_t query, place;
    float value;
} Hit;

typedef struct {
    Cloud points;
    double *centre, *scale;
    float *blocks, *norms;
} Narrowed;

typedef struct {
    float limits[PANEL], bounds[PANEL];
    Narrowed narrowed;
    float *values, *sides;
} Panel;

typedef struct {
    void (*narrow)(const Narrowed *, ptrdiff_t, ptrdiff_t);
    void (*screen_boxes)(const Panel *, uint64_t, const void *, float *, float *);
    uint64_t (*groups_within)(const Panel *, uint64_t, const float *);
    ptrdiff_t (*screen)(const Panel *, uint64_t, ptrdiff_t *, ptrdiff_t, Hit *);
    int float_lanes;
} ScreenLoops;

enum { BYTE_RUN = 64, LARGEST_BYTE = 90, LONGEST_RUN = 178, TILE_ROWS = 4, MAX_BYTE_LANES = 32 };

typedef struct {
    float step, norm, lost;
} Rounding;

typedef struct {
    const uint8_t *bytes;
    const Rounding *roundings;
    ptrdiff_t width;
} ByteRows;

typedef struct {
    float steps[MAX_BYTE_LANES], blurs[MAX_BYTE_LANES], limits[MAX_BYTE_LANES];
    int8_t *bytes;
    uint16_t *starts;
} BytePanel;

typedef struct {
    const void *values;
    int single;
    double factor;
} ScaledRow;

typedef struct {
    double (*gap_squares)(ScaledRow, const double *, const double *, ptrdiff_t);
    void (*narrow_row)(ScaledRow, const double *, const double *, ptrdiff_t, float *);
    Rounding (*round_row)(const float *, ptrdiff_t, int, uint8_t *);
    ptrdiff_t (*screen)(const BytePanel *, ByteRows, ptrdiff_t *, ptrdiff_t, Hit *);
    int lanes, is_fast;
} ByteLoops;

#endif
