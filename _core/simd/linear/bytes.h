/* Rounding X to one byte for each number, and multiplying bytes by vectors of 16-bit integers. Those products are
   exact: no sum leaves 32 bits while it has at most MAX_BYTE_TERMS terms, and the vectors stay within LARGEST_SHORT. */

/* The integers that adding SF_ROUNDER has left in the last bits of each lane. */
SF_INLINE void SF(store_bytes)(int8_t *to, vec rounded) {
#if SF_BYTES == 64
    _mm_storel_epi64((__m128i *)to, _mm512_cvtepi64_epi8((__m512i)rounded));
#elif SF_BYTES == 32
    __m128i low = _mm256_cvtpd_epi32(rounded - SF_ROUNDER);
    int32_t four = _mm_cvtsi128_si32(_mm_shuffle_epi8(low, _mm_set1_epi32(0x0c080400)));
    memcpy(to, &four, 4);
#else
    SF_UNROLL for (int i = 0; i < LANES; i++) to[i] = (int8_t)(rounded[i] - SF_ROUNDER);
#endif
}

/* Returns the squares of what rounding has lost. */
SF_INLINE vec SF(round_to_bytes)(vec steps, int8_t *to) {
    vec rounded = steps + SF_ROUNDER, lost = steps - (rounded - SF_ROUNDER);
    SF(store_bytes)(to, rounded);
    return lost * lost;
}

SF_INLINE vec SF(byte_step)(vec low, vec high, vec centre) {
    return SF(larger)(SF(larger)(high - centre, centre - low) * (1 / 127.0), SF(splat)(1e-300));
}

SF_INLINE void SF(round_across_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, Rounded out,
                                        const int type) {
    enum { ROWS = 4 };
    double low[MAX_ROUNDED_WIDTH], high[MAX_ROUNDED_WIDTH], *inverse = low, *lost = high;
    const char *line[ROWS];
#define EACH_VECTOR \
    for (ptrdiff_t done = 0, k; k = done + LANES < length ? done : length - LANES, done < length; done += LANES)
#define FIND_ROWS(i) \
    SF_UNROLL for (int s = 0; s < ROWS; s++) line[s] = SF(line)(lines, i + s < n_lines ? i + s : i, type)
    for (ptrdiff_t k = 0; k < length; k++) low[k] = 1e300, high[k] = -1e300;
    for (ptrdiff_t i = 0; i < n_lines; i += ROWS) {
        FIND_ROWS(i);
        EACH_VECTOR {
            vec least = SF(load)(low + done), most = SF(load)(high + done);
            if (k < done) least = SF(load)(low + k), most = SF(load)(high + k);
            SF_UNROLL for (int s = 0; s < ROWS; s++) {
                SF_PREFETCH(line[s] + (2 * ROWS * lines->stride + k) * SF_SIZE(type));
                vec x = SF(numbers)(line[s], k, type);
                least = SF(smaller)(x, least), most = SF(larger)(x, most);
            }
            SF(store)(low + k, least), SF(store)(high + k, most);
        }
    }
    EACH_VECTOR {
        vec least = SF(load)(low + k), most = SF(load)(high + k), centre = 0.5 * (least + most);
        SF(store)(out.centres + k, centre), SF(store)(out.steps + k, SF(byte_step)(least, most, centre));
    }
    for (ptrdiff_t k = 0; k < length; k++) inverse[k] = 1 / out.steps[k], lost[k] = 0;
    for (ptrdiff_t i = 0; i < n_lines; i += ROWS) {
        FIND_ROWS(i);
        EACH_VECTOR { /* a ragged end counts some losses twice, which errs on the safe side */
            vec centre = SF(load)(out.centres + k), scale = SF(load)(inverse + k), sum = SF(load)(lost + k);
            SF_UNROLL for (int s = 0; s < ROWS; s++)
                if (i + s < n_lines)
                    sum += SF(round_to_bytes)((SF(numbers)(line[s], k, type) - centre) * scale,
                                              out.bytes + (i + s) * length + k);
            SF(store)(lost + k, sum);
        }
    }
    memcpy(out.losses, lost, length * sizeof(double));
#undef FIND_ROWS
}

/* Each line is a row, of LANES to MAX_ROUNDED_WIDTH floats. The bytes are laid out as the lines are, without gaps. */
SF_FUNCTION void SF(round_across)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, Rounded out) {
    if (lines->type == SF_FLOAT32) SF(round_across_of_type)(lines, n_lines, length, out, SF_FLOAT32);
    else SF(round_across_of_type)(lines, n_lines, length, out, SF_FLOAT64);
}

SF_INLINE void SF(round_along_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, Rounded out,
                                       const int type) {
    for (ptrdiff_t i = 0; i < n_lines; i++) {
        const char *line = SF(line)(lines, i, type);
        vec least = SF(splat)(1e300), most = -least, sum = SF(splat)(0);
        EACH_VECTOR {
            SF_PREFETCH(line + k * SF_SIZE(type) + 2048);
            vec x = SF(numbers)(line, k, type);
            least = SF(smaller)(x, least), most = SF(larger)(x, most);
        }
        double low = least[0], high = most[0];
        SF_UNROLL for (int s = 1; s < LANES; s++)
            low = least[s] < low ? least[s] : low, high = most[s] > high ? most[s] : high;
        vec centre = SF(splat)(0.5 * (low + high)), step = SF(byte_step)(SF(splat)(low), SF(splat)(high), centre);
        vec scale = 1 / step;
        EACH_VECTOR
            sum += SF(round_to_bytes)((SF(numbers)(line, k, type) - centre) * scale, out.bytes + i * length + k);
        out.centres[i] = centre[0], out.steps[i] = step[0], out.losses[i] = SF(total)(sum);
    }
#undef EACH_VECTOR
}

/* Each line is a column, of at least LANES floats. */
SF_FUNCTION void SF(round_along)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, Rounded out) {
    if (lines->type == SF_FLOAT32) SF(round_along_of_type)(lines, n_lines, length, out, SF_FLOAT32);
    else SF(round_along_of_type)(lines, n_lines, length, out, SF_FLOAT64);
}

SF_INLINE void SF(finish_byte_sum)(const ByteProduct *job, ptrdiff_t j, ptrdiff_t column, int32_t sum) {
    double *to = job->out + j * job->out_stride + column;
    *to = (job->totals ? job->totals[j] * job->offsets[column] : *to) + job->units[j] * job->steps[column] * sum;
}

/* For any layout and length. It is all that a level without intrinsics has. */
SF_INLINE void SF(plain_byte_product)(const Lines *lines, ptrdiff_t n_rows, ptrdiff_t n_columns,
                                      const ByteProduct *job, const int by_rows, const int type) {
    enum { WIDTH = 64 };
    for (ptrdiff_t first = 0; first < n_columns; first += WIDTH)
        for (ptrdiff_t j = 0; j < job->n_vectors; j++) {
            const int16_t *vector = job->vectors + j * job->stride;
            ptrdiff_t width = n_columns - first < WIDTH ? n_columns - first : WIDTH;
            int32_t sums[WIDTH] = {0};
            for (ptrdiff_t a = 0; a < (by_rows ? n_rows : width); a++) {
                const char *line = by_rows ? SF(line)(lines, a, type) + first : SF(line)(lines, first + a, type);
                for (ptrdiff_t b = 0; b < (by_rows ? width : n_rows); b++)
                    sums[by_rows ? b : a] +=
                        (type == SF_INT8 ? (int8_t)line[b] : (uint8_t)line[b]) * vector[by_rows ? a : b];
            }
            for (ptrdiff_t k = 0; k < width; k++) SF(finish_byte_sum)(job, j, first + k, sums[k]);
        }
}

#if SF_X86 || SF_NEON
#include "shorts.h"
#define BYTE_VECTORS (SF_REGISTERS == 32 ? 8 : 4)

/* On SHORTS columns from k, of which the first `skipped` are done already. */
SF_INLINE void SF(byte_combine_tile)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t k, ptrdiff_t skipped,
                                     const ByteProduct *job, ptrdiff_t first, const int count, const int type) {
    const ptrdiff_t stride = job->stride, step = lines->stride;
    const char *line = (const char *)lines->data + k;
    const int16_t *vectors = job->vectors + first * stride;
    ints low[BYTE_VECTORS], high[BYTE_VECTORS];
    SF_UNROLL for (int j = 0; j < count; j++) low[j] = high[j] = (ints){0};
    for (ptrdiff_t i = 0; i < n_lines; i += 2, line += 2 * step) {
        const char *next = i + 1 < n_lines ? line + step : line; /* the vectors end in a zero */
        SF_PREFETCH(line + job->ahead), SF_PREFETCH(next + job->ahead);
        shorts a = SF(widen_bytes)(line, type), b = SF(widen_bytes)(next, type);
        SF_UNROLL for (int j = 0; j < count; j++) SF(add_two_rows)(low + j, high + j, a, b, vectors + j * stride + i);
    }
    SF_UNROLL for (int j = 0; j < count; j++) {
        vec sums[4];
        double *to = job->out + (first + j) * job->out_stride + k, each[SHORTS];
        SF(columns_in_order)(low[j], high[j], sums);
        if (skipped) {
            memcpy(each, sums, sizeof each);
            for (ptrdiff_t s = skipped; s < SHORTS; s++) SF(finish_byte_sum)(job, first + j, k + s, (int32_t)each[s]);
            continue;
        }
        SF_UNROLL for (int s = 0; s < 4; s++) {
            ptrdiff_t at = k + s * LANES;
            vec before = job->totals ? job->totals[first + j] * SF(load)(job->offsets + at) : SF(load)(to + s * LANES);
            SF(store)(to + s * LANES, before + job->units[first + j] * SF(load)(job->steps + at) * sums[s]);
        }
    }
}

/* On four columns from k, of which the first `skipped` are done already. */
SF_INLINE void SF(byte_dots_tile)(const Lines *lines, ptrdiff_t length, ptrdiff_t k, ptrdiff_t skipped,
                                  const ByteProduct *job, ptrdiff_t first, const int count, const int type) {
    static const int16_t masks[64] = {[32 ... 63] = -1};
    const ptrdiff_t stride = job->stride, step = lines->stride;
    const char *line = (const char *)lines->data + k * step;
    const int16_t *vectors = job->vectors + first * stride;
    ints sums[BYTE_VECTORS / 2][4];
    shorts x[4];
    SF_UNROLL for (int j = 0; j < count; j++) SF_UNROLL for (int s = 0; s < 4; s++) sums[j][s] = (ints){0};
#define STEP(at, mask)                                                                          \
    SF_UNROLL for (int s = 0; s < 4; s++) x[s] = SF(widen_bytes)(line + s * step + at, type);   \
    SF_UNROLL for (int j = 0; j < count; j++) {                                                 \
        shorts v = SF(load_shorts)(vectors + j * stride + at) mask;                             \
        SF_UNROLL for (int s = 0; s < 4; s++) SF(add_pair_products)(&sums[j][s], x[s], v);      \
    }
    ptrdiff_t i = 0;
    for (; i + SHORTS <= length; i += SHORTS) {
        SF_UNROLL for (int s = 0; s < 4; s++) SF_PREFETCH(line + s * step + i + job->ahead);
        STEP(i, )
    }
    if (i < length) { STEP(length - SHORTS, & SF(load_shorts)(masks + 32 - SHORTS + length - i)) }
#undef STEP
    SF_UNROLL for (int j = 0; j < count; j++) {
        int32_t totals[4];
        SF(four_sums)(sums[j], totals);
        SF_UNROLL for (int s = 0; s < 4; s++) if (s >= skipped) SF(finish_byte_sum)(job, first + j, k + s, totals[s]);
    }
}
#endif

SF_INLINE void SF(byte_product_of_type)(const Lines *lines, ptrdiff_t n_rows, ptrdiff_t n_columns,
                                        const ByteProduct *job, const int by_rows, const int type) {
#if SF_X86 || SF_NEON
    const ptrdiff_t width = by_rows ? SHORTS : 4;
    if (n_columns >= width && (by_rows || n_rows >= SHORTS)) {
        for (ptrdiff_t done = 0; done < n_columns; done += width)
            for (ptrdiff_t j = 0, k = done + width < n_columns ? done : n_columns - width; j < job->n_vectors;) {
#define TILE(count) (by_rows ? SF(byte_combine_tile)(lines, n_rows, k, done - k, job, j, count, type) \
                             : SF(byte_dots_tile)(lines, n_rows, k, done - k, job, j, count, type)), j += count
                ptrdiff_t left = job->n_vectors - j;
                if (by_rows && left >= BYTE_VECTORS) TILE(BYTE_VECTORS);
                else if (left >= BYTE_VECTORS / 2) TILE(BYTE_VECTORS / 2);
                else if (left >= 2) TILE(2);
                else TILE(1);
#undef TILE
            }
        return;
    }
#endif
    SF(plain_byte_product)(lines, n_rows, n_columns, job, by_rows, type);
}

/* The lines have no picks. */
SF_FUNCTION void SF(byte_product)(const Lines *lines, ptrdiff_t n_rows, ptrdiff_t n_columns, int by_rows,
                                  const ByteProduct *given) {
    const ByteProduct job = *given; /* stores to `out` cannot alias the copy */
    if (by_rows && lines->type == SF_INT8) SF(byte_product_of_type)(lines, n_rows, n_columns, &job, 1, SF_INT8);
    else if (by_rows) SF(byte_product_of_type)(lines, n_rows, n_columns, &job, 1, SF_UINT8);
    else if (lines->type == SF_INT8) SF(byte_product_of_type)(lines, n_rows, n_columns, &job, 0, SF_INT8);
    else SF(byte_product_of_type)(lines, n_rows, n_columns, &job, 0, SF_UINT8);
}

#undef BYTE_VECTORS
