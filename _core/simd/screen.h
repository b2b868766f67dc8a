/* The float32 product that screens points for a panel of queries, one query to a lane.

   A narrowed block is BLOCK squared norms, then BLOCK values of each column. */
#include "lanes.h"

SF_INLINE void SF(narrow_as)(int single, const Points *points, ptrdiff_t start, ptrdiff_t stop,
                             const double *centre, const double *scale, float *narrowed) {
    const ptrdiff_t n_columns = points->n_columns;
    for (ptrdiff_t block = start; block < stop; block++)
        for (int first = 0; first < BLOCK; first += LANES) {
            float *to = narrowed + block * (n_columns + 1) * BLOCK + first;
            vec norm = {0};
            for (ptrdiff_t j = 0; j < n_columns; j++) {
                ptrdiff_t at = (block * n_columns + j) * BLOCK + first;
                vec value = (SF(load_stored)(single, points->blocks, at) - centre[j]) * scale[j];
                SF(store_floats)(to + (j + 1) * BLOCK, value);
                norm += value * value;
            }
            SF(store_floats)(to, norm);
        }
}

SF_FUNCTION void SF(narrow)(const Points *points, ptrdiff_t start, ptrdiff_t stop, const double *centre,
                            const double *scale, float *narrowed) {
    if (points->single) SF(narrow_as)(1, points, start, stop, centre, scale, narrowed);
    else SF(narrow_as)(0, points, start, stop, centre, scale, narrowed);
}

SF_INLINE fvec SF(load_floats)(const float *from) {
    fvec v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* One tile of sums that fills the registers: TILE_POINTS points by TILE_VECTORS vectors of queries. */
SF_INLINE ptrdiff_t SF(screen_tile)(const float *panel, const float *limits, const float *points,
                                    ptrdiff_t n_columns, int32_t first_query, int32_t first_place, Hit *hits) {
    enum { TILE_POINTS = SF_REGISTERS / 4, TILE_VECTORS = 3 };
    const fvec zero = {0};
    fvec sums[TILE_POINTS][TILE_VECTORS];
    SF_UNROLL for (int i = 0; i < TILE_POINTS; i++)
        SF_UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] = points[i] - zero;
    for (ptrdiff_t j = 0; j < n_columns; j++) {
        fvec queries[TILE_VECTORS];
        SF_UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            queries[v] = SF(load_floats)(panel + j * PANEL + v * FLOAT_LANES);
        SF_UNROLL for (int i = 0; i < TILE_POINTS; i++)
            SF_UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] += queries[v] * points[(j + 1) * BLOCK + i];
    }
    uint64_t hit_queries = 0;
    SF_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        fvec least = sums[0][v];
        SF_UNROLL for (int i = 1; i < TILE_POINTS; i++) least = SF(smaller_floats)(least, sums[i][v]);
        hit_queries |= (uint64_t)SF(floats_at_most)(least, SF(load_floats)(limits + v * FLOAT_LANES))
                       << v * FLOAT_LANES;
    }
    if (!hit_queries) return 0;
    float values[TILE_POINTS][TILE_VECTORS * FLOAT_LANES];
    SF_UNROLL for (int i = 0; i < TILE_POINTS; i++) SF_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        fvec sum = sums[i][v];
        memcpy(values[i] + v * FLOAT_LANES, &sum, sizeof sum);
    }
    ptrdiff_t count = 0;
    for (; hit_queries; hit_queries &= hit_queries - 1) {
        int query = SF(lowest_bit)(hit_queries);
        SF_UNROLL for (int i = 0; i < TILE_POINTS; i++) {
            Hit hit = {first_query + query, first_place + i, values[i][query]};
            hits[count] = hit;
            count += hit.value <= limits[query];
        }
    }
    return count;
}

/* Screens from `*block` until `stop`, or until PANEL hits have gathered, and moves `*block` on. */
SF_FUNCTION ptrdiff_t SF(screen)(const float *panel, const float *limits, const float *narrowed,
                                 ptrdiff_t n_columns, ptrdiff_t *block, ptrdiff_t stop, Hit *hits) {
    ptrdiff_t count = 0, at = *block;
    for (; at < stop && count < PANEL; at++)
        for (int query = 0; query < PANEL; query += 3 * FLOAT_LANES)
            for (int point = 0; point < BLOCK; point += SF_REGISTERS / 4)
                count += SF(screen_tile)(panel + query, limits + query, narrowed + at * (n_columns + 1) * BLOCK + point,
                                         n_columns, query, (int32_t)(at * BLOCK + point), hits + count);
    *block = at;
    return count;
}

static const ScreenLoops SF(screen_loops) = {SF(narrow), SF(screen), FLOAT_LANES};
