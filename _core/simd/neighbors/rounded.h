/* Rounding rows to bytes, and the product that screens them for two registers of queries.

   A query has a 32-bit lane, in which four columns are multiplied at a time. Each half of it adds up two of those
   columns over a run of BYTE_RUN, in 16 bits that wrap. The sum is still exact, since both rows are scaled so that
   their entries in a half have a norm under the root of 2^15. A point's bytes are raised by LARGEST_BYTE, to be
   unsigned, and each run starts from minus what that adds. */
#include "lanes.h"

SF_INLINE double SF(stored_value)(int single, const void *values, ptrdiff_t j) {
    return single ? ((const float *)values)[j] : ((const double *)values)[j];
}

SF_INLINE vec SF(gaps_at)(int single, ScaledRow row, const double *from, const double *scale, ptrdiff_t j) {
    return (SF(load_stored)(single, row.values, j) * row.factor - SF(load)(from + j)) * SF(load)(scale + j);
}

SF_INLINE double SF(gap_squares_as)(int single, ScaledRow row, const double *from, const double *scale, ptrdiff_t n) {
    vec sums[4] = {0};
    ptrdiff_t j = 0;
    for (; j + 4 * LANES <= n; j += 4 * LANES) SF_UNROLL for (int v = 0; v < 4; v++) {
        vec gaps = SF(gaps_at)(single, row, from, scale, j + v * LANES);
        sums[v] += gaps * gaps;
    }
    double total = SF(total)(sums[0] + sums[1] + (sums[2] + sums[3]));
    for (; j < n; j++) {
        double gap = (SF(stored_value)(single, row.values, j) * row.factor - from[j]) * scale[j];
        total += gap * gap;
    }
    return total;
}

SF_FUNCTION double SF(gap_squares)(ScaledRow row, const double *from, const double *scale, ptrdiff_t n) {
    return row.single ? SF(gap_squares_as)(1, row, from, scale, n) : SF(gap_squares_as)(0, row, from, scale, n);
}

SF_FUNCTION void SF(narrow_row)(ScaledRow row, const double *from, const double *scale, ptrdiff_t n, float *out) {
    ptrdiff_t j = 0;
    for (; j + LANES <= n; j += LANES) SF(store_floats)(out + j, SF(gaps_at)(row.single, row, from, scale, j));
    for (; j < n; j++)
        out[j] = (float)((SF(stored_value)(row.single, row.values, j) * row.factor - from[j]) * scale[j]);
}

SF_FUNCTION Rounding SF(round_row)(const float *restrict values, ptrdiff_t width, int raised, uint8_t *restrict bytes) {
    const fvec zero = {0};
    const float rounder = 12582912.0f;
    fvec peaks = zero, losses = zero;
    float norm = 0, longest = 0, peak = 0, lost = 0;
    for (ptrdiff_t run = 0; run < width; run += BYTE_RUN) {
        fvec squares = zero;
        float halves[2] = {0};
        for (ptrdiff_t j = run; j < run + BYTE_RUN; j += FLOAT_LANES) {
            fvec x = SF(load_floats)(values + j);
            squares += x * x, peaks = SF(larger_floats)(peaks, x * x);
        }
        EACH_LANE(FLOAT_LANES) halves[lane / 2 % 2] += squares[lane];
        norm += halves[0] + halves[1];
        SF_UNROLL for (int half = 0; half < 2; half++) longest = halves[half] > longest ? halves[half] : longest;
    }
    if (!(norm < 1e30f)) return (Rounding){0, INFINITY, 0};
    EACH_LANE(FLOAT_LANES) peak = peaks[lane] > peak ? peaks[lane] : peak;
    float step = fmaxf(fmaxf(sqrtf(peak) / LARGEST_BYTE, sqrtf(longest) / LONGEST_RUN), 1e-15f), inverse = 1 / step;
    for (ptrdiff_t j = 0; j < width; j += FLOAT_LANES) {
        fvec steps = SF(load_floats)(values + j) * inverse, loss = steps - (steps + rounder - rounder);
        losses += loss * loss;
    }
    for (ptrdiff_t j = 0; j < width; j++)
        bytes[j] = (uint8_t)((int32_t)(values[j] * inverse + rounder - rounder) + raised);
    EACH_LANE(FLOAT_LANES) lost += losses[lane];
    return (Rounding){step, norm, step * sqrtf(lost)};
}

/* The whole products of TILE_ROWS rows with the queries. */
#if SF_BYTES > 16
#define ivec SF(ivec)
typedef long long ivec __attribute__((vector_size(SF_BYTES)));

SF_INLINE ivec SF(load_integers)(const void *from) {
    ivec v;
    memcpy(&v, from, sizeof v);
    return v;
}

SF_INLINE void SF(byte_tile)(const BytePanel *panel, const uint8_t *bytes, ptrdiff_t width, fvec out[TILE_ROWS][2]) {
    ivec totals[TILE_ROWS][2] = {0};
    const char *queries = (const char *)panel->bytes, *starts = (const char *)panel->starts;
    for (ptrdiff_t run = 0; run < width; run += BYTE_RUN, starts += 2 * SF_BYTES) {
        ivec sums[TILE_ROWS][2];
        SF_UNROLL for (int i = 0; i < TILE_ROWS; i++)
            SF_UNROLL for (int g = 0; g < 2; g++) sums[i][g] = SF(load_integers)(starts + g * SF_BYTES);
        SF_UNROLL for (int j = 0; j < BYTE_RUN; j += 4, queries += 2 * SF_BYTES) {
            ivec groups[2] = {SF(load_integers)(queries), SF(load_integers)(queries + SF_BYTES)};
            SF_IN_REGISTER(groups[0]);
            SF_IN_REGISTER(groups[1]);
            SF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
                int32_t four;
                memcpy(&four, bytes + i * width + run + j, 4);
                SF_UNROLL for (int g = 0; g < 2; g++) {
                    ivec sum = X86(add_epi16)(sums[i][g], X86(maddubs_epi16)(X86(set1_epi32)(four), groups[g]));
                    SF_IN_REGISTER(sum);
                    sums[i][g] = sum;
                }
            }
        }
        SF_UNROLL for (int i = 0; i < TILE_ROWS; i++)
            SF_UNROLL for (int g = 0; g < 2; g++)
                totals[i][g] = X86(add_epi32)(totals[i][g], X86(madd_epi16)(sums[i][g], X86(set1_epi16)(1)));
    }
    SF_UNROLL for (int i = 0; i < TILE_ROWS; i++)
        SF_UNROLL for (int g = 0; g < 2; g++) out[i][g] = X86(cvtepi32_ps)(totals[i][g]);
}
#elif SF_NEON
/* With the dot-product extension, which every Apple processor has, the sums go straight to 32 bits. Without it each
   16-bit lane has one column of the four, which is less than a half. */
SF_INLINE void SF(byte_tile)(const BytePanel *panel, const uint8_t *bytes, ptrdiff_t width, fvec out[TILE_ROWS][2]) {
    int32x4_t totals[TILE_ROWS][2] = {0};
    const int8_t *queries = panel->bytes;
    for (ptrdiff_t run = 0; run < width; run += BYTE_RUN) {
        int16x8_t lows[TILE_ROWS][2] = {0}, highs[TILE_ROWS][2] = {0};
        for (int j = 0; j < BYTE_RUN; j += 4, queries += 2 * SF_BYTES) SF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
            uint32_t four;
            memcpy(&four, bytes + i * width + run + j, 4);
            int8x16_t point = (int8x16_t)vsubq_u8((uint8x16_t)vdupq_n_u32(four), vdupq_n_u8(LARGEST_BYTE));
            SF_UNROLL for (int g = 0; g < 2; g++) {
                int8x16_t group = vld1q_s8(queries + g * SF_BYTES);
#ifdef __ARM_FEATURE_DOTPROD
                totals[i][g] = vdotq_s32(totals[i][g], point, group);
#else
                lows[i][g] = vmlal_s8(lows[i][g], vget_low_s8(point), vget_low_s8(group));
                highs[i][g] = vmlal_high_s8(highs[i][g], point, group);
#endif
            }
        }
        SF_UNROLL for (int i = 0; i < TILE_ROWS; i++)
            SF_UNROLL for (int g = 0; g < 2; g++)
                totals[i][g] += vpaddq_s32(vpaddlq_s16(lows[i][g]), vpaddlq_s16(highs[i][g]));
    }
    SF_UNROLL for (int i = 0; i < TILE_ROWS; i++)
        SF_UNROLL for (int g = 0; g < 2; g++) out[i][g] = vcvtq_f32_s32(totals[i][g]);
}
#else
SF_INLINE void SF(byte_tile)(const BytePanel *panel, const uint8_t *bytes, ptrdiff_t width, fvec out[TILE_ROWS][2]) {
    for (int i = 0; i < TILE_ROWS; i++) {
        int32_t totals[2 * FLOAT_LANES] = {0};
        for (ptrdiff_t j = 0; j < width; j++)
            EACH_LANE(2 * FLOAT_LANES)
                totals[lane] += (bytes[i * width + j] - LARGEST_BYTE) *
                                panel->bytes[(j / 4 * 2 * FLOAT_LANES + lane) * 4 + j % 4];
        EACH_LANE(2 * FLOAT_LANES) out[i][lane / FLOAT_LANES][lane % FLOAT_LANES] = (float)totals[lane];
    }
}
#endif

SF_FUNCTION ptrdiff_t SF(screen_bytes)(const BytePanel *panel, ByteRows rows, ptrdiff_t *row, ptrdiff_t stop,
                                       Hit *hits) {
    ptrdiff_t count = 0, first = *row;
    for (; first < stop && count < MAX_BYTE_LANES; first += TILE_ROWS) {
        fvec values[TILE_ROWS][2];
        SF(byte_tile)(panel, rows.bytes + first * rows.width, rows.width, values);
        SF_UNROLL for (int g = 0; g < 2; g++) {
            const fvec steps = SF(load_floats)(panel->steps + g * FLOAT_LANES);
            const fvec blurs = SF(load_floats)(panel->blurs + g * FLOAT_LANES);
            const fvec limits = SF(load_floats)(panel->limits + g * FLOAT_LANES);
            float lowest[TILE_ROWS][FLOAT_LANES];
            fvec least = {0};
            SF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
                const Rounding point = rows.roundings[first + i];
                values[i][g] = point.norm - point.lost * blurs - point.step * steps * values[i][g];
                least = i ? SF(smaller_floats)(least, values[i][g]) : values[i][g];
            }
            unsigned close = SF(floats_at_most)(least, limits);
            if (!close) continue;
            SF_UNROLL for (int i = 0; i < TILE_ROWS; i++) SF(put_floats)(lowest[i], values[i][g]);
            for (; close; close &= close - 1) {
                const int lane = SF(lowest_bit)(close), query = g * FLOAT_LANES + lane;
                SF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
                    hits[count] = (Hit){query, (int32_t)(first + i), lowest[i][lane]};
                    count += lowest[i][lane] <= panel->limits[query];
                }
            }
        }
    }
    *row = first;
    return count;
}

#if SF_BYTES > 16 || SF_NEON
enum { SF(has_fast_tile) = 1 };
#else
enum { SF(has_fast_tile) = 0 };
#endif

static const ByteLoops SF(byte_loops) = {SF(gap_squares), SF(narrow_row), SF(round_row), SF(screen_bytes),
                                         2 * FLOAT_LANES, SF(has_fast_tile)};
