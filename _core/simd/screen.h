/* The float32 product that screens points for a panel of queries, one query to a lane.

   A narrowed block is BLOCK squared norms, then BLOCK values of each column. */
#include "lanes.h"

SF_FUNCTION void SF(narrow)(const Narrowed *narrowed, ptrdiff_t start, ptrdiff_t stop) {
    const Narrowed to = *narrowed;
    for (ptrdiff_t place = start * BLOCK; place < stop * BLOCK; place += LANES) {
        float *block = to.blocks + place / BLOCK * (to.points.n_columns + 1) * BLOCK + place % BLOCK;
        vec norm = {0};
        for (ptrdiff_t j = 0; j < to.points.n_columns; j++) {
            vec value = (SF(column_at)(&to.points, place, j) - to.centre[j]) * to.scale[j];
            SF(store_floats)(block + (j + 1) * BLOCK, value);
            norm += value * value;
        }
        SF(store_floats)(block, norm);
    }
}

SF_INLINE fvec SF(load_floats)(const float *from) {
    fvec v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* Rounding is monotone, so a narrowed box still holds its narrowed points. The panel holds -2 q, so the
   sides are scaled alike, which swaps them. */
SF_FUNCTION void SF(screen_boxes)(const Panel *panel, const void *boxes, int count, float *gaps,
                                  float *totals) {
    const Narrowed from = panel->narrowed;
    const fvec zero = {0};
    for (ptrdiff_t j = 0; j < from.points.n_columns; j++)
        SF_UNROLL for (ptrdiff_t i = 0; i < 2 * BLOCK; i += LANES) {
            vec side = SF(load_stored)(from.points.single, boxes, 2 * j * BLOCK + i);
            side = (side - from.centre[j]) * from.scale[j];
            SF(store_floats)(panel->sides + 2 * j * BLOCK + i, side * -2.0);
        }
    for (int box = 0; box < count; box++) {
        fvec total = zero;
        for (int first = 0; first < PANEL; first += 3 * FLOAT_LANES) {
            fvec sums[3] = {zero, zero, zero};
            for (ptrdiff_t j = 0; j < from.points.n_columns; j++) SF_UNROLL for (int v = 0; v < 3; v++) {
                const float *sides = panel->sides + 2 * j * BLOCK + box;
                fvec query = SF(load_floats)(panel->values + j * PANEL + first + v * FLOAT_LANES);
                fvec gap = SF(smaller_floats)(SF(larger_floats)(query, sides[BLOCK] - zero), sides[0] - zero);
                gap -= query;
                sums[v] += gap * gap;
            }
            SF_UNROLL for (int v = 0; v < 3; v++) {
                fvec sum = sums[v] * 0.25f;
                memcpy(gaps + box * PANEL + first + v * FLOAT_LANES, &sum, sizeof sum);
                total += sum;
            }
        }
        float sum = 0;
        EACH_LANE(FLOAT_LANES) sum += LANE(total, lane);
        totals[box] = sum;
    }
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
            SF_UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                sums[i][v] += queries[v] * points[(j + 1) * BLOCK + i];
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

SF_FUNCTION ptrdiff_t SF(screen)(const Panel *panel, ptrdiff_t *block, ptrdiff_t stop, Hit *hits) {
    const ptrdiff_t n_columns = panel->narrowed.points.n_columns;
    ptrdiff_t count = 0, at = *block;
    for (; at < stop && count < PANEL; at++) {
        const float *points = panel->narrowed.blocks + at * (n_columns + 1) * BLOCK;
        for (int query = 0; query < PANEL; query += 3 * FLOAT_LANES)
            for (int point = 0; point < BLOCK; point += SF_REGISTERS / 4)
                count += SF(screen_tile)(panel->values + query, panel->limits + query, points + point,
                                         n_columns, query, (int32_t)(at * BLOCK + point), hits + count);
    }
    *block = at;
    return count;
}

static const ScreenLoops SF(screen_loops) = {SF(narrow), SF(screen_boxes), SF(screen), FLOAT_LANES};
