/* `vec`, a register of LANES doubles at the current level. It takes the usual arithmetic operators, also
   against a scalar. v[i] is a lane. */
#ifndef SF_VECTOR_H
#define SF_VECTOR_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SF_JOIN_(a, b) a##_##b
#define SF_JOIN(a, b) SF_JOIN_(a, b)
#define SF(name) SF_JOIN(name, SF_LEVEL)
#define SF_FUNCTION static SF_TARGET
#define vec SF(vec)

#define LANES (SF_BYTES / 8)
#define SF_INLINE static inline __attribute__((always_inline)) SF_TARGET
#define SF_APART static __attribute__((noinline)) SF_TARGET
#define SF_UNROLL _Pragma("GCC unroll 32")
#define SF_PREFETCH(address) __builtin_prefetch(address)
#define SF_PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2)

/* Stops the compiler from loading `v` again for each use. */
#if SF_X86
#include <immintrin.h>
#define SF_IN_REGISTER(v) __asm__("" : "+v"(v))
#elif SF_ARM
#include <arm_neon.h>
#define SF_IN_REGISTER(v) __asm__("" : "+w"(v))
#else
#define SF_IN_REGISTER(v)
#endif
#endif

/* An x86 intrinsic, at this level's width. */
#undef X86
#if SF_BYTES == 64
#define X86(operation) _mm512_##operation
#elif SF_BYTES == 32
#define X86(operation) _mm256_##operation
#else
#define X86(operation) _mm_##operation
#endif

typedef double vec __attribute__((vector_size(SF_BYTES)));

SF_INLINE vec SF(splat)(double value) {
    vec zero = {0};
    return value - zero;
}

SF_INLINE vec SF(load)(const double *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

SF_INLINE vec SF(load_float)(const float *from) {
#if SF_BYTES == 64
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif SF_BYTES == 32
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#elif SF_NEON
    return vcvt_f64_f32(vld1_f32(from));
#else
    vec v = {0};
    SF_UNROLL for (int i = 0; i < LANES; i++) v[i] = from[i];
    return v;
#endif
}

SF_INLINE vec SF(load_bytes)(const char *from, const int is_signed) {
#if SF_BYTES == 64
    __m128i bytes = _mm_loadl_epi64((const __m128i *)from);
    return _mm512_cvtepi64_pd(is_signed ? _mm512_cvtepi8_epi64(bytes) : _mm512_cvtepu8_epi64(bytes));
#elif SF_BYTES == 32
    int32_t four;
    memcpy(&four, from, 4);
    __m128i bytes = _mm_cvtsi32_si128(four);
    return _mm256_cvtepi32_pd(is_signed ? _mm_cvtepi8_epi32(bytes) : _mm_cvtepu8_epi32(bytes));
#else
    vec v = {0};
    SF_UNROLL for (int i = 0; i < LANES; i++) v[i] = is_signed ? (int8_t)from[i] : (uint8_t)from[i];
    return v;
#endif
}

SF_INLINE void SF(store)(double *to, vec v) { memcpy(to, &v, sizeof v); }

/* The sum of the lanes, by halves. */
SF_INLINE double SF(total)(vec v) {
    double lanes[LANES];
    memcpy(lanes, &v, sizeof v);
    SF_UNROLL for (int half = LANES / 2; half; half /= 2)
        SF_UNROLL for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    return lanes[0];
}

/* The totals of four vectors, which share their shuffles. */
SF_INLINE void SF(four_totals)(vec a, vec b, vec c, vec d, double *totals) {
#if SF_BYTES == 64
    vec ab = _mm512_unpacklo_pd(a, b) + _mm512_unpackhi_pd(a, b);
    vec cd = _mm512_unpacklo_pd(c, d) + _mm512_unpackhi_pd(c, d);
    vec halves = _mm512_permutex2var_pd(ab, _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13), cd) +
                 _mm512_permutex2var_pd(ab, _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15), cd);
    _mm256_storeu_pd(totals, _mm512_castpd512_pd256(halves) + _mm512_extractf64x4_pd(halves, 1));
#elif SF_BYTES == 32
    vec ab = _mm256_hadd_pd(a, b), cd = _mm256_hadd_pd(c, d);
    _mm256_storeu_pd(totals, _mm256_permute2f128_pd(ab, cd, 0x20) + _mm256_permute2f128_pd(ab, cd, 0x31));
#elif SF_NEON
    vst1q_f64(totals, vpaddq_f64(a, b)), vst1q_f64(totals + 2, vpaddq_f64(c, d));
#else
    totals[0] = SF(total)(a), totals[1] = SF(total)(b), totals[2] = SF(total)(c), totals[3] = SF(total)(d);
#endif
}

/* Mirrors a square of LANES vectors in its diagonal. */
SF_INLINE void SF(mirror)(vec *v) {
#if SF_BYTES == 64
    vec pairs[8], fours[8];
    SF_UNROLL for (int i = 0; i < 8; i += 2)
        pairs[i] = _mm512_unpacklo_pd(v[i], v[i + 1]), pairs[i + 1] = _mm512_unpackhi_pd(v[i], v[i + 1]);
    SF_UNROLL for (int i = 0; i < 8; i++)
        fours[i] = i & 2 ? _mm512_shuffle_f64x2(pairs[i - 2], pairs[i], 0xdd)
                         : _mm512_shuffle_f64x2(pairs[i], pairs[i + 2], 0x88);
    SF_UNROLL for (int i = 0; i < 4; i++) {
        v[i] = _mm512_shuffle_f64x2(fours[i], fours[i + 4], 0x88);
        v[i + 4] = _mm512_shuffle_f64x2(fours[i], fours[i + 4], 0xdd);
    }
#elif SF_BYTES == 32
    vec pairs[4] = {_mm256_unpacklo_pd(v[0], v[1]), _mm256_unpackhi_pd(v[0], v[1]), _mm256_unpacklo_pd(v[2], v[3]),
                    _mm256_unpackhi_pd(v[2], v[3])};
    SF_UNROLL for (int i = 0; i < 2; i++) {
        v[i] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x20);
        v[i + 2] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x31);
    }
#else
    vec first = {v[0][0], v[1][0]}, second = {v[0][1], v[1][1]};
    v[0] = first, v[1] = second;
#endif
}

/* Lane by lane, test ? yes : no, where `test` compares vectors of the same width. */
#define SF_CHOOSE(test, yes, no) \
    ((__typeof__(yes))(((test) & (__typeof__(test))(yes)) | (~(test) & (__typeof__(test))(no))))

/* Lane by lane, a > b ? a : b. Arm's own maximum treats NaN otherwise. */
SF_INLINE vec SF(larger)(vec a, vec b) {
#if SF_X86
    return X86(max_pd)(a, b);
#else
    return SF_CHOOSE(a > b, a, b);
#endif
}

/* Lane by lane, a < b ? a : b. */
SF_INLINE vec SF(smaller)(vec a, vec b) {
#if SF_X86
    return X86(min_pd)(a, b);
#else
    return SF_CHOOSE(a < b, a, b);
#endif
}

/* Lane by lane, a >= b ? yes : no. */
SF_INLINE vec SF(where_at_least)(vec a, vec b, vec yes, vec no) { return SF_CHOOSE(a >= b, yes, no); }

/* 2^k, for the whole number k that adding SF_ROUNDER has left in the last bits of each lane. */
#define SF_ROUNDER 6755399441055744.0
SF_INLINE vec SF(power_of_two)(vec rounded) {
    uint64_t __attribute__((vector_size(SF_BYTES))) bits;
    memcpy(&bits, &rounded, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&rounded, &bits, sizeof bits);
    return rounded;
}

/* Splits positive, normal x as 2^k times a number from sqrt(1/2) to sqrt(2), which it returns. */
SF_INLINE vec SF(mantissa)(vec x, vec *k) {
    uint64_t __attribute__((vector_size(SF_BYTES))) bits, exponent;
    const uint64_t one = 0x3ff0000000000000, root_of_half = 0x3fe6a09e667f3bcd, two_to_52 = 0x4330000000000000;
    memcpy(&bits, &x, sizeof bits);
    bits += one - root_of_half;
    exponent = (bits >> 52) | two_to_52;
    bits = (bits << 12 >> 12) + root_of_half;
    memcpy(k, &exponent, sizeof bits);
    memcpy(&x, &bits, sizeof bits);
    *k -= 4503599627370496.0 + 1023;
    return x;
}
