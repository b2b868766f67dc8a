/* The instructions behind bytes.h. `shorts` is a register of SHORTS 16-bit integers, and `ints` one of 32-bit sums.

   widen_bytes        loads SHORTS bytes
   add_pair_products  adds all the products of a and b to some lane or other
   add_two_rows       adds weights[0] a + weights[1] b to two registers, in any order of the columns
   columns_in_order   turns those two into four vectors of doubles
   four_sums          totals each of four registers */

#define SHORTS (SF_BYTES / 2)
#define shorts SF(shorts)
#define ints SF(ints)

#if SF_NEON
typedef int16x8_t shorts;
typedef int32x4_t ints;

SF_INLINE shorts SF(widen_bytes)(const char *from, const int type) {
    if (type == SF_INT8) return vmovl_s8(vld1_s8((const int8_t *)from));
    return vreinterpretq_s16_u16(vmovl_u8(vld1_u8((const uint8_t *)from)));
}

SF_INLINE void SF(add_pair_products)(ints *sum, shorts a, shorts b) {
    *sum = vmlal_high_s16(vmlal_s16(*sum, vget_low_s16(a), vget_low_s16(b)), a, b);
}

SF_INLINE void SF(add_two_rows)(ints *low, ints *high, shorts a, shorts b, const int16_t *weights) {
    int32_t two;
    memcpy(&two, weights, 4);
    int16x4_t pair = vreinterpret_s16_s32(vdup_n_s32(two));
    *low = vmlal_lane_s16(vmlal_lane_s16(*low, vget_low_s16(a), pair, 0), vget_low_s16(b), pair, 1);
    *high = vmlal_high_lane_s16(vmlal_high_lane_s16(*high, a, pair, 0), b, pair, 1);
}

SF_INLINE void SF(columns_in_order)(ints low, ints high, vec *sums) {
    sums[0] = vcvtq_f64_s64(vmovl_s32(vget_low_s32(low))), sums[1] = vcvtq_f64_s64(vmovl_high_s32(low));
    sums[2] = vcvtq_f64_s64(vmovl_s32(vget_low_s32(high))), sums[3] = vcvtq_f64_s64(vmovl_high_s32(high));
}

SF_INLINE void SF(four_sums)(const ints *sums, int32_t *totals) {
    vst1q_s32(totals, vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
}

#else
typedef long long shorts __attribute__((vector_size(SF_BYTES)));
typedef shorts ints;

SF_INLINE shorts SF(widen_bytes)(const char *from, const int type) {
#if SF_BYTES == 64
    __m256i bytes = _mm256_loadu_si256((const __m256i *)from);
#elif SF_BYTES == 32
    __m128i bytes = _mm_loadu_si128((const __m128i *)from);
#endif
#if SF_BYTES > 16
    return type == SF_INT8 ? X86(cvtepi8_epi16)(bytes) : X86(cvtepu8_epi16)(bytes);
#else
    __m128i bytes = _mm_loadl_epi64((const __m128i *)from), twice = _mm_unpacklo_epi8(bytes, bytes);
    return type == SF_INT8 ? _mm_srai_epi16(twice, 8) : _mm_srli_epi16(twice, 8);
#endif
}

SF_INLINE void SF(add_pair_products)(ints *sum, shorts a, shorts b) {
    ints total = X86(add_epi32)(*sum, X86(madd_epi16)(a, b));
    SF_IN_REGISTER(total);
    *sum = total;
}

SF_INLINE void SF(add_two_rows)(ints *low, ints *high, shorts a, shorts b, const int16_t *weights) {
    int32_t two;
    memcpy(&two, weights, 4);
    SF(add_pair_products)(low, X86(unpacklo_epi16)(a, b), X86(set1_epi32)(two));
    SF(add_pair_products)(high, X86(unpackhi_epi16)(a, b), X86(set1_epi32)(two));
}

/* Unpacking works within 16 bytes, so of every eight columns `low` has the first four, and `high` the others. */
SF_INLINE void SF(columns_in_order)(ints low, ints high, vec *sums) {
#if SF_BYTES == 64
    ints first = _mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high);
    ints second = _mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high);
    __m256i parts[4] = {_mm512_castsi512_si256(first), _mm512_extracti64x4_epi64(first, 1),
                        _mm512_castsi512_si256(second), _mm512_extracti64x4_epi64(second, 1)};
#elif SF_BYTES == 32
    __m128i parts[4] = {_mm256_castsi256_si128(low), _mm256_castsi256_si128(high), _mm256_extracti128_si256(low, 1),
                        _mm256_extracti128_si256(high, 1)};
#else
    __m128i parts[4] = {low, _mm_srli_si128(low, 8), high, _mm_srli_si128(high, 8)};
#endif
    SF_UNROLL for (int s = 0; s < 4; s++) sums[s] = X86(cvtepi32_pd)(parts[s]);
}

SF_INLINE void SF(four_sums)(const ints *sums, int32_t *totals) {
    ints ab = X86(add_epi32)(X86(unpacklo_epi32)(sums[0], sums[1]), X86(unpackhi_epi32)(sums[0], sums[1]));
    ints cd = X86(add_epi32)(X86(unpacklo_epi32)(sums[2], sums[3]), X86(unpackhi_epi32)(sums[2], sums[3]));
    ints all = X86(add_epi32)(X86(unpacklo_epi64)(ab, cd), X86(unpackhi_epi64)(ab, cd));
    __m128i parts[SF_BYTES / 16];
    memcpy(parts, &all, sizeof all);
    SF_UNROLL for (int s = 1; s < SF_BYTES / 16; s++) parts[0] = _mm_add_epi32(parts[0], parts[s]);
    _mm_storeu_si128((__m128i *)totals, parts[0]);
}
#endif

SF_INLINE shorts SF(load_shorts)(const int16_t *from) {
    shorts v;
    memcpy(&v, from, sizeof v);
    return v;
}
