/* The float32 product that screens points for a panel of queries, one query to a lane. A group is the
   queries of one register.

   A narrowed block is BLOCK values of each column, as in the tree. */
#include "lanes.h"

SF_FUNCTION void SF(narrow)(const Narrowed *narrowed, ptrdiff_t start, ptrdiff_t stop) {
    const Narrowed to = *narrowed;
    for (ptrdiff_t place = start * BLOCK; place < stop * BLOCK; place += LANES) {
        float *block = to.blocks + place / BLOCK * to.points.n_columns * BLOCK + place % BLOCK;
        vec norm = {0};
        for (ptrdiff_t j = 0; j < to.points.n_columns; j++) {
            vec value = (SF(column_at)(&to.points, place, j) - to.centre[j]) * to.scale[j];
            if (to.blocks != to.points.blocks) SF(store_floats)(block + j * BLOCK, value);
            norm += value * value;
        }
        SF(store_floats)(to.norms + place, norm);
    }
}

/* Rounding is monotone, so a narrowed box still holds its narrowed points. The panel holds -2 q, so the
   sides are scaled alike, which swaps them. */
SF_FUNCTION void SF(screen_boxes)(const Panel *panel, uint64_t groups, const void *boxes, float *gaps,
                                  float *totals) {
    const Narrowed from = panel->narrowed;
    const fvec zero = {0};
    const float quarter = 0.25f * (1 - from.points.n_columns * 0x1p-23f); /* less the rounding of a long sum */
    for (ptrdiff_t j = 0; j < from.points.n_columns; j++)
        SF_UNROLL for (ptrdiff_t i = 0; i < 2 * BLOCK; i += LANES) {
            vec side = SF(load_stored)(from.points.single, boxes, 2 * j * BLOCK + i);
            side = (side - from.centre[j]) * from.scale[j];
            SF(store_floats)(panel->sides + 2 * j * BLOCK + i, side * -2.0);
        }
    for (int box = 0; box < BLOCK; box++) totals[box] = 0;
    for (; groups; groups &= groups - 1) {
        const int first = SF(lowest_bit)(groups) * FLOAT_LANES;
        fvec sums[BLOCK];
        SF_UNROLL for (int box = 0; box < BLOCK; box++) sums[box] = zero;
        for (ptrdiff_t j = 0; j < from.points.n_columns; j++) {
            const float *high = panel->sides + 2 * j * BLOCK, *low = high + BLOCK;
            fvec queries = SF(load_floats)(panel->values + j * PANEL + first);
            SF_UNROLL for (int box = 0; box < BLOCK; box++) {
                fvec raised = SF(larger_floats)(queries, low[box] - zero);
                fvec gap = SF(smaller_floats)(raised, high[box] - zero) - queries;
                sums[box] += gap * gap;
            }
        }
        SF_UNROLL for (int box = 0; box < BLOCK; box++) {
            SF(put_floats)(gaps + box * PANEL + first, sums[box] * quarter);
            totals[box] += sums[box][0] + sums[box][FLOAT_LANES / 2];
        }
    }
}

SF_FUNCTION uint64_t SF(groups_within)(const Panel *panel, uint64_t groups, const float *gaps) {
    uint64_t within = 0;
    SF_UNROLL for (int first = 0; first < PANEL; first += FLOAT_LANES) {
        fvec bounds = SF(load_floats)(panel->bounds + first);
        unsigned lanes = SF(floats_at_most)(SF(load_floats)(gaps + first), bounds);
        within |= (uint64_t)(lanes != 0) << first / FLOAT_LANES;
    }
    return within & groups;
}

SF_INLINE void SF(add_products)(int n_points, int n_groups, const float *values, const float *points,
                                ptrdiff_t start, ptrdiff_t stop, fvec sums[BLOCK][3]) {
    for (ptrdiff_t j = start; j < stop; j++) {
        fvec queries[3];
        SF_UNROLL for (int g = 0; g < n_groups; g++)
            queries[g] = SF(load_floats)(values + j * PANEL + g * FLOAT_LANES);
        SF_UNROLL for (int i = 0; i < n_points; i++)
            SF_UNROLL for (int g = 0; g < n_groups; g++)
                sums[i][g] += queries[g] * points[j * BLOCK + i];
    }
}

/* A tile of sums that stays in the registers: `n_points` from `place`, by `n_groups` from `first_query`. */
SF_INLINE ptrdiff_t SF(screen_tile)(int n_points, int n_groups, const Panel *panel, int first_query,
                                    size_t place, Hit *hits) {
    const ptrdiff_t n_columns = panel->narrowed.points.n_columns;
    const float *points = panel->narrowed.blocks + place / BLOCK * n_columns * BLOCK + place % BLOCK;
    const float *norms = panel->narrowed.norms + place;
    const float *limits = panel->limits + first_query;
    const fvec zero = {0};
    fvec sums[BLOCK][3];
    SF_UNROLL for (int i = 0; i < n_points; i++)
        SF_UNROLL for (int g = 0; g < n_groups; g++) sums[i][g] = norms[i] - zero;
    ptrdiff_t start = 0;
    if (n_columns > SUMMED_RUN) { /* each run is summed apart, which bounds the rounding error by its length */
        float totals[BLOCK][3 * FLOAT_LANES] = {{0}};
        for (; start + SUMMED_RUN < n_columns; start += SUMMED_RUN) {
            SF(add_products)(n_points, n_groups, panel->values + first_query, points, start, start + SUMMED_RUN, sums);
            SF_UNROLL for (int i = 0; i < n_points; i++)
                SF_UNROLL for (int g = 0; g < n_groups; g++) {
                    float *total = totals[i] + g * FLOAT_LANES;
                    SF(put_floats)(total, SF(load_floats)(total) + sums[i][g]);
                    sums[i][g] = zero;
                }
        }
        SF(add_products)(n_points, n_groups, panel->values + first_query, points, start, n_columns, sums);
        SF_UNROLL for (int i = 0; i < n_points; i++)
            SF_UNROLL for (int g = 0; g < n_groups; g++) sums[i][g] += SF(load_floats)(totals[i] + g * FLOAT_LANES);
    } else {
        SF(add_products)(n_points, n_groups, panel->values + first_query, points, 0, n_columns, sums);
    }
    uint64_t hit_queries = 0;
    SF_UNROLL for (int g = 0; g < n_groups; g++) {
        fvec least[BLOCK];
        SF_UNROLL for (int i = 0; i < n_points; i++) least[i] = sums[i][g];
        SF_UNROLL for (int half = n_points / 2; half; half /= 2)
            SF_UNROLL for (int i = 0; i < half; i++) least[i] = SF(smaller_floats)(least[i], least[i + half]);
        uint64_t lanes = SF(floats_at_most)(least[0], SF(load_floats)(limits + g * FLOAT_LANES));
        hit_queries |= lanes << g * FLOAT_LANES;
    }
    if (!hit_queries) return 0;
    float values[BLOCK][3 * FLOAT_LANES];
    SF_UNROLL for (int i = 0; i < n_points; i++)
        SF_UNROLL for (int g = 0; g < n_groups; g++) SF(put_floats)(values[i] + g * FLOAT_LANES, sums[i][g]);
    ptrdiff_t count = 0;
    for (; hit_queries; hit_queries &= hit_queries - 1) {
        int query = SF(lowest_bit)(hit_queries);
        unsigned close = 0;
        SF_UNROLL for (int i = 0; i < n_points; i++)
            close |= (unsigned)(values[i][query] <= limits[query]) << i;
        for (; close; close &= close - 1) {
            int i = SF(lowest_bit)(close);
            hits[count++] = (Hit){first_query + query, (int32_t)place + i, values[i][query]};
        }
    }
    return count;
}

/* Three groups at once load least for each product. */
SF_FUNCTION ptrdiff_t SF(screen)(const Panel *panel, uint64_t groups, ptrdiff_t *block, ptrdiff_t stop,
                                 Hit *hits) {
    enum { TILE_POINTS = SF_REGISTERS / 4 };
    uint64_t triples = groups & groups >> 1 & groups >> 2 & 0x249249249249; /* every third bit */
    uint64_t singles = groups ^ 7 * triples;
    ptrdiff_t count = 0, at = *block;
    for (; at < stop && count < PANEL; at++) {
        for (uint64_t left = triples; left; left &= left - 1)
            for (size_t place = at * BLOCK; place < (size_t)(at + 1) * BLOCK; place += TILE_POINTS)
                count += SF(screen_tile)(TILE_POINTS, 3, panel, SF(lowest_bit)(left) * FLOAT_LANES, place,
                                         hits + count);
        for (uint64_t left = singles; left; left &= left - 1)
            count += SF(screen_tile)(BLOCK, 1, panel, SF(lowest_bit)(left) * FLOAT_LANES, at * BLOCK,
                                     hits + count);
    }
    *block = at;
    return count;
}

static const ScreenLoops SF(screen_loops) = {SF(narrow), SF(screen_boxes), SF(groups_within), SF(screen),
                                             FLOAT_LANES};
