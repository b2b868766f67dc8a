/* Selecting and sorting a few dozen keys by counting comparisons. With no branch to mispredict, this is
   several times faster than a heap. Every array has a spare register's worth of room at its end. */
#include "lanes.h"

/* A value that at least k keys do not exceed, within 1/256 of the keys' range of the kth smallest. */
SF_FUNCTION double SF(ceiling)(double *keys, ptrdiff_t count, ptrdiff_t k) {
    enum { STEPS = 2 * LANES };
    vec lows = SF(splat)(keys[0]), highs = lows;
    SF(store)(keys + count, lows);
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        lows = SF(smaller)(lows, SF(load)(keys + i));
        highs = SF(larger)(highs, SF(load)(keys + i));
    }
    double low[LANES], high[LANES], marks[STEPS + 2];
    SF(store)(low, lows);
    SF(store)(high, highs);
    SF_UNROLL for (int half = LANES / 2; half; half /= 2) EACH_LANE(half) {
        low[lane] = low[lane] < low[lane + half] ? low[lane] : low[lane + half];
        high[lane] = high[lane] > high[lane + half] ? high[lane] : high[lane + half];
    }
    if (k == 1) return low[0];
    if (k == count) return high[0];
    double bottom = low[0], top = high[0];
    for (int resolution = 1; resolution < 256; resolution *= STEPS) {
        double step = (top - bottom) * (1.0 / STEPS);
        vec lower = (SF(lane_numbers)() + 1.0) * step + bottom;
        vec upper = (SF(lane_numbers)() + (1.0 + LANES)) * step + bottom;
        tally below_lower = {0}, below_upper = {0};
        for (ptrdiff_t i = 0; i < count; i++) {
            COUNT_IF(below_lower, SF(splat)(keys[i]) <= lower);
            COUNT_IF(below_upper, SF(splat)(keys[i]) <= upper);
        }
        int too_low = SF(count_under)(below_lower, k) + SF(count_under)(below_upper, k);
        marks[0] = bottom;
        SF(store)(marks + 1, lower);
        SF(store)(marks + 1 + LANES, upper);
        marks[STEPS + 1] = top;
        bottom = marks[too_low];
        top = marks[too_low + 1];
    }
    return top;
}

/* Drops the keys above a finite bound, with their places, and counts the rest. */
SF_FUNCTION ptrdiff_t SF(keep)(double *keys, double *places, ptrdiff_t count, double bound) {
    ptrdiff_t kept = 0;
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec key = SF(load)(keys + i);
        unsigned present = (1u << (count - i < LANES ? count - i : LANES)) - 1;
        unsigned chosen = SF(at_most)(key, SF(splat)(bound)) & present;
        kept += SF(pack_chosen)(chosen, key, SF(load)(places + i), keys + kept, places + kept);
    }
    return kept;
}

/* Puts each entry at its rank, the number of entries before it, and returns the sum of the ranks. */
SF_INLINE int64_t SF(place_by_rank)(int by_row, const double *distances, const double *rows, int32_t start,
                                    int32_t stop, int32_t *order) {
    int64_t total = 0;
    for (int32_t first = start; first < stop; first += 2 * LANES) {
        tally ranks[2] = {0};
        for (int32_t other = start; other < stop; other++) SF_UNROLL for (int v = 0; v < 2; v++) {
            vec ours = SF(load)(distances + first + v * LANES), theirs = SF(splat)(distances[other]);
            COUNT_IF(ranks[v], theirs < ours);
            if (by_row)
                COUNT_IF(ranks[v], (theirs == ours) & (SF(splat)(rows[other]) < SF(load)(rows + first + v * LANES)));
        }
        int64_t rank[2 * LANES];
        memcpy(rank, ranks, sizeof rank);
        for (int32_t i = 0; i < (stop - first < 2 * LANES ? stop - first : 2 * LANES); i++) {
            order[start + rank[i]] = first + i;
            total += rank[i];
        }
    }
    return total;
}

/* Fills order[start:stop] with those indices, sorted by (distance, row). Tied distances share a rank, which
   shows in the sum; only then are the rows compared. */
SF_FUNCTION void SF(rank)(const double *distances, const double *rows, int32_t start, int32_t stop, int32_t *order) {
    int64_t count = stop - start;
    if (SF(place_by_rank)(0, distances, rows, start, stop, order) != count * (count - 1) / 2)
        SF(place_by_rank)(1, distances, rows, start, stop, order);
}

static const RankingLoops SF(ranking_loops) = {SF(ceiling), SF(keep), SF(rank), 32 * LANES};
