/* Lane-wise operations that C's operators lack, on `vec` and on `fvec`, a register of FLOAT_LANES floats.
   Include it from a loop header: like vector.h, it is read once for each level. */
#ifndef SF_LANES_H
#define SF_LANES_H
#include <math.h>

#include "neighbors.h"

#define fvec SF(fvec)
#define tally SF(tally)
#define EACH_LANE(count) SF_UNROLL for (int lane = 0; lane < (count); lane++)
#define FLOAT_LANES (SF_BYTES / 4)
#define COUNT_IF(counts, condition) ((counts) -= (tally)(condition)) /* a true lane is -1 */
#endif

typedef float fvec __attribute__((vector_size(SF_BYTES)));
typedef int64_t tally __attribute__((vector_size(SF_BYTES)));

/* Bit i is set where a[i] <= b[i]. */
#if SF_BYTES == 64
SF_INLINE unsigned SF(at_most)(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
SF_INLINE unsigned SF(floats_at_most)(fvec a, fvec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
#elif SF_X86
SF_INLINE unsigned SF(at_most)(vec a, vec b) { return X86(movemask_pd)((vec)(a <= b)); }
SF_INLINE unsigned SF(floats_at_most)(fvec a, fvec b) { return X86(movemask_ps)((fvec)(a <= b)); }
#elif SF_NEON
SF_INLINE unsigned SF(at_most)(vec a, vec b) { return (unsigned)vaddvq_u64(vcleq_f64(a, b) & (uint64x2_t){1, 2}); }
SF_INLINE unsigned SF(floats_at_most)(fvec a, fvec b) { return vaddvq_u32(vcleq_f32(a, b) & (uint32x4_t){1, 2, 4, 8}); }
#else
SF_INLINE unsigned SF(at_most)(vec a, vec b) { return (a[0] <= b[0]) | (a[1] <= b[1]) << 1; }
SF_INLINE unsigned SF(floats_at_most)(fvec a, fvec b) {
    unsigned bits = 0;
    EACH_LANE(FLOAT_LANES) bits |= (unsigned)(a[lane] <= b[lane]) << lane;
    return bits;
}
#endif

/* Like `larger` and `smaller`, these give b where a is NaN. */
#if SF_X86
SF_INLINE fvec SF(smaller_floats)(fvec a, fvec b) { return X86(min_ps)(a, b); }
SF_INLINE fvec SF(larger_floats)(fvec a, fvec b) { return X86(max_ps)(a, b); }
/* `store`, as one instruction: gcc 12 sometimes splits the memcpy there into a move for each lane. */
SF_INLINE void SF(put)(double *to, vec v) { X86(storeu_pd)(to, v); }
SF_INLINE void SF(put_floats)(float *to, fvec v) { X86(storeu_ps)(to, v); }
#else
SF_INLINE fvec SF(smaller_floats)(fvec a, fvec b) { return SF_CHOOSE(a < b, a, b); }
SF_INLINE fvec SF(larger_floats)(fvec a, fvec b) { return SF_CHOOSE(a > b, a, b); }
SF_INLINE void SF(put)(double *to, vec v) { SF(store)(to, v); }
SF_INLINE void SF(put_floats)(float *to, fvec v) { memcpy(to, &v, sizeof v); }
#endif

SF_INLINE vec SF(magnitude)(vec a) { return (vec)((tally)a & INT64_MAX); }
SF_INLINE int SF(lowest_bit)(uint64_t bits) { return __builtin_ctzll(bits); }
SF_INLINE int SF(count_bits)(unsigned bits) { return __builtin_popcount(bits); }

SF_INLINE fvec SF(load_floats)(const float *from) {
    fvec v;
    memcpy(&v, from, sizeof v);
    return v;
}

/* 0, 1, 2, ... */
SF_INLINE vec SF(lane_numbers)(void) {
    vec numbers = {0};
    EACH_LANE(LANES) numbers[lane] = lane;
    return numbers;
}

/* -infinity in the lanes below `count`, +infinity in the rest: a mask for `larger` and `smaller`. */
SF_INLINE vec SF(infinite_from)(ptrdiff_t count) {
    return (SF(lane_numbers)() + (0.5 - (double)count)) * (double)INFINITY;
}

SF_INLINE double SF(largest)(vec v) {
#if SF_BYTES == 64
    return _mm512_reduce_max_pd(v);
#else
    double largest = v[0];
    EACH_LANE(LANES) largest = largest > v[lane] ? largest : v[lane];
    return largest;
#endif
}

SF_INLINE double SF(smallest)(vec v) { return -SF(largest)(-v); }

/* Adds 1 to the lanes where a < b. */
SF_INLINE tally SF(count_less)(tally counts, vec a, vec b) {
#if SF_BYTES == 64
    __mmask8 less = _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
    return (tally)_mm512_mask_add_epi64((__m512i)counts, less, (__m512i)counts, _mm512_set1_epi64(1));
#else
    return COUNT_IF(counts, a < b);
#endif
}

/* Packs the `chosen` lanes of a and b at to_a and to_b, and counts them. It may write a whole register. */
SF_INLINE int SF(pack_chosen)(unsigned chosen, vec a, vec b, double *to_a, double *to_b) {
#if SF_BYTES == 64
    SF(put)(to_a, _mm512_mask_compress_pd(a, (__mmask8)chosen, a));
    SF(put)(to_b, _mm512_mask_compress_pd(b, (__mmask8)chosen, b));
    return SF(count_bits)(chosen);
#elif SF_BYTES == 32
    /* Byte i of an entry names the 32-bit word that moves to word i. */
    static const uint64_t moves[16] = {
        0,          0x0100,         0x0302,         0x03020100,
        0x0504,     0x05040100,     0x05040302,     0x050403020100,
        0x0706,     0x07060100,     0x07060302,     0x070603020100,
        0x07060504, 0x070605040100, 0x070605040302, 0x0706050403020100};
    __m256i move = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(moves[chosen]));
    SF(put)(to_a, (vec)_mm256_permutevar8x32_ps((fvec)a, move));
    SF(put)(to_b, (vec)_mm256_permutevar8x32_ps((fvec)b, move));
    return SF(count_bits)(chosen);
#else
    int count = 0;
    EACH_LANE(LANES) {
        to_a[count] = a[lane];
        to_b[count] = b[lane];
        count += chosen >> lane & 1;
    }
    return count;
#endif
}

/* How many lanes are below `limit`. */
SF_INLINE int SF(count_under)(tally counts, int64_t limit) {
#if SF_BYTES == 64
    return SF(count_bits)(_mm512_cmplt_epi64_mask((__m512i)counts, _mm512_set1_epi64(limit)));
#else
    int count = 0;
    EACH_LANE(LANES) count += counts[lane] < limit;
    return count;
#endif
}

/* v in the lanes whose count is below `limit`, and zero in the rest. */
SF_INLINE vec SF(where_under)(tally counts, int64_t limit, vec v) {
    return (vec)((tally)v & (tally)(counts < limit));
}

/* A register from an array of floats, if `single`, or of doubles. */
SF_INLINE vec SF(load_stored)(int single, const void *values, ptrdiff_t at) {
    return single ? SF(load_float)((const float *)values + at) : SF(load)((const double *)values + at);
}

/* Column j of the LANES points from `place`, a multiple of LANES. */
SF_INLINE vec SF(column_at)(const Cloud *points, size_t place, ptrdiff_t j) {
    ptrdiff_t at = (place / BLOCK * points->n_columns + j) * BLOCK + place % BLOCK;
    return SF(load_stored)(points->single, points->blocks, at);
}

SF_INLINE void SF(store_floats)(float *to, vec v) {
#if SF_BYTES == 64
    _mm256_storeu_ps(to, _mm512_cvtpd_ps(v));
#elif SF_BYTES == 32
    _mm_storeu_ps(to, _mm256_cvtpd_ps(v));
#elif SF_NEON
    vst1_f32(to, vcvt_f32_f64(v));
#else
    EACH_LANE(LANES) to[lane] = (float)v[lane];
#endif
}
