/* Keys from one query to blocks of points, or to a block of boxes.

   Each lane holds one point and adds its columns in order, with no fused multiply-add, so a key has the
   same bits at every level. */
#include "lanes.h"

#undef BLOCK_VECTORS
#define BLOCK_VECTORS (BLOCK / LANES)

/* Calls function(kind, single, ...) with constants, so that each case compiles to its own loop. */
#define FOR_KIND(kind, function, ...)                           \
    (kind == SQUARES      ? function(SQUARES, __VA_ARGS__)    \
     : kind == MAGNITUDES ? function(MAGNITUDES, __VA_ARGS__) \
     : kind == LARGEST    ? function(LARGEST, __VA_ARGS__)    \
     : kind == POWERS     ? function(POWERS, __VA_ARGS__)     \
                          : function(GUARDED, __VA_ARGS__))
#define FOR_QUERY(query, function, ...)                                            \
    (query->points.single ? FOR_KIND(query->metric.kind, function, 1, __VA_ARGS__) \
                          : FOR_KIND(query->metric.kind, function, 0, __VA_ARGS__))

/* Adds one column's scaled differences to `count` running keys. */
SF_INLINE void SF(add_column)(int kind, int power, int count, const vec *gaps, vec *sums, vec *peaks) {
    vec terms[BLOCK];
    SF_UNROLL for (int v = 0; v < count; v++)
        terms[v] = kind == SQUARES || kind == POWERS ? gaps[v] * gaps[v] : SF(magnitude)(gaps[v]);
    if (kind == POWERS) {
        SF_UNROLL for (int v = 0; v < count; v++) terms[v] *= SF(magnitude)(gaps[v]);
        for (int done = 3; done < power; done++)
            SF_UNROLL for (int v = 0; v < count; v++) terms[v] *= SF(magnitude)(gaps[v]);
    }
    SF_UNROLL for (int v = 0; v < count; v++) {
        if (kind != LARGEST) sums[v] += terms[v];
        if (kind == LARGEST || kind == GUARDED) peaks[v] = SF(larger)(peaks[v], terms[v]);
    }
}

SF_INLINE vec SF(key)(int kind, const Query *query, vec sum, vec peak) {
    return kind == LARGEST ? peak : kind == GUARDED ? SF(larger)(peak, sum * query->metric.l1_share) : sum;
}

/* Scans `count` vectors from the place `first`. `wanted` has a bit for each point that is in range. */
SF_INLINE ptrdiff_t SF(scan_vectors)(int kind, int single, int count, const Query *query, ptrdiff_t first,
                                     uint64_t wanted, vec bound, double *keys, double *places) {
    const ptrdiff_t n_columns = query->points.n_columns;
    vec gaps[BLOCK], sums[BLOCK], peaks[BLOCK];
    SF_UNROLL for (int v = 0; v < count; v++) sums[v] = peaks[v] = SF(splat)(0);
    for (ptrdiff_t j = 0; j < n_columns; j++) {
        SF_UNROLL for (int v = 0; v < count; v++) {
            ptrdiff_t block = first + v / BLOCK_VECTORS * BLOCK, lane = v % BLOCK_VECTORS * LANES;
            vec values = SF(load_stored)(single, query->points.blocks, block * n_columns + j * BLOCK + lane);
            gaps[v] = (values - query->values[j]) * query->scale[j];
        }
        SF(add_column)(kind, query->metric.power, count, gaps, sums, peaks);
    }
    ptrdiff_t found = 0;
    vec place = SF(lane_numbers)() + (double)first;
    SF_UNROLL for (int v = 0; v < count; v++) {
        vec key = SF(key)(kind, query, sums[v], peaks[v]);
        unsigned chosen = SF(at_most)(key, bound) & (unsigned)(wanted >> v * LANES);
        found += SF(pack_chosen)(chosen, key, place + (double)(v * LANES), keys + found, places + found);
    }
    return found;
}

SF_INLINE ptrdiff_t SF(scan_as)(int kind, int single, const Query *query, ptrdiff_t start, ptrdiff_t stop,
                                double bound, double *keys, double *places) {
    /* Four sums hide the latency of an addition. The tail takes two where those fill a block. */
    enum { MANY = 4, FEW = BLOCK_VECTORS > 2 ? BLOCK_VECTORS : 2 };
    ptrdiff_t found = 0, first = start / BLOCK * BLOCK;
    uint64_t wanted = UINT64_MAX << (start - first);
    for (; first < stop; first += MANY * LANES, wanted = UINT64_MAX) {
        ptrdiff_t left = stop - first;
        wanted &= ((uint64_t)1 << (left < 63 ? left : 63)) - 1;
        if (FEW < MANY && left <= FEW * LANES)
            found += SF(scan_vectors)(kind, single, FEW, query, first, wanted, SF(splat)(bound),
                                      keys + found, places + found);
        else
            found += SF(scan_vectors)(kind, single, MANY, query, first, wanted, SF(splat)(bound),
                                      keys + found, places + found);
    }
    return found;
}

SF_FUNCTION ptrdiff_t SF(scan)(const Query *query, ptrdiff_t start, ptrdiff_t stop, double bound,
                               double *keys, double *places) {
    return FOR_QUERY(query, SF(scan_as), query, start, stop, bound, keys, places);
}

SF_INLINE void SF(box_keys_as)(int kind, int single, const Query *query, const void *boxes, int count,
                               int64_t *keys) {
    vec gaps[BLOCK], sums[BLOCK], peaks[BLOCK];
    SF_UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] = peaks[v] = SF(splat)(0);
    for (ptrdiff_t j = 0; j < query->points.n_columns; j++) {
        vec value = SF(splat)(query->values[j]);
        SF_UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            vec low = SF(load_stored)(single, boxes, 2 * j * BLOCK + v * LANES);
            vec high = SF(load_stored)(single, boxes, (2 * j + 1) * BLOCK + v * LANES);
            gaps[v] = (SF(smaller)(SF(larger)(value, low), high) - value) * query->scale[j];
        }
        SF(add_column)(kind, query->metric.power, BLOCK_VECTORS, gaps, sums, peaks);
    }
    SF_UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
        vec key = SF(key)(kind, query, sums[v], peaks[v]);
        tally bits, box = {0}, absent = {0};
        EACH_LANE(LANES) box[lane] = v * LANES + lane;
        COUNT_IF(absent, box >= count);
        memcpy(&bits, &key, sizeof bits);
        bits = ((bits & -BLOCK) | box | -absent) & INT64_MAX;
        memcpy(&key, &bits, sizeof bits);
        SF(put)((double *)keys + v * LANES, key);
    }
}

SF_FUNCTION void SF(box_keys)(const Query *query, const void *boxes, int count, int64_t *keys) {
    FOR_QUERY(query, SF(box_keys_as), query, boxes, count, keys);
}

SF_FUNCTION void SF(enclose)(const Cloud *points, ptrdiff_t start, ptrdiff_t stop, double *low,
                             double *high) {
    const ptrdiff_t n_columns = points->n_columns;
    const ptrdiff_t first = start / LANES * LANES, last = (stop - 1) / LANES * LANES;
    /* Only the first and last vectors hold other points: +infinity marks their lanes. */
    const vec after = SF(infinite_from)(stop - last), before = -SF(infinite_from)(start - first);
    const vec outside_first = first == last ? SF(larger)(before, after) : before;
    const vec outside_last = first == last ? outside_first : after;
    for (ptrdiff_t j = 0; j < n_columns; j++) {
        vec a = SF(column_at)(points, first, j), b = SF(column_at)(points, last, j);
        vec lows = SF(smaller)(SF(larger)(a, outside_first), SF(larger)(b, outside_last));
        vec highs = SF(larger)(SF(smaller)(a, -outside_first), SF(smaller)(b, -outside_last));
        for (ptrdiff_t place = first + LANES; place < last; place += LANES) {
            lows = SF(smaller)(lows, SF(column_at)(points, place, j));
            highs = SF(larger)(highs, SF(column_at)(points, place, j));
        }
        low[j] = SF(smallest)(lows);
        high[j] = SF(largest)(highs);
    }
}

/* Magnitudes are ordered as their bits are, with NaN above infinity; subtracting 1 sends zero to the top. */
SF_INLINE void SF(magnitudes_as)(int single, const void *values, ptrdiff_t count, double *smallest,
                                 double *largest) {
    int64_t low, high;
    memcpy(&low, smallest, sizeof low);
    memcpy(&high, largest, sizeof high);
    low -= 1;
    for (ptrdiff_t i = 0; i < count; i++) {
        double value = single ? ((const float *)values)[i] : ((const double *)values)[i];
        int64_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits &= INT64_MAX;
        high = bits > high ? bits : high;
        bits = (bits - 1) & INT64_MAX;
        low = bits < low ? bits : low;
    }
    low += 1;
    memcpy(smallest, &low, sizeof low);
    memcpy(largest, &high, sizeof high);
}

SF_FUNCTION void SF(magnitudes)(const void *values, int single, ptrdiff_t count, double *smallest,
                                double *largest) {
    if (single) SF(magnitudes_as)(1, values, count, smallest, largest);
    else SF(magnitudes_as)(0, values, count, smallest, largest);
}

static const DistanceLoops SF(distance_loops) = {SF(scan), SF(box_keys), SF(enclose), SF(magnitudes)};
