/* Dense products, blocked for registers. They read X in place: converting, centring and multiplying in one
   pass is what BLAS cannot do. Callers block for the caches. */

#define DOT_LINES (SF_REGISTERS == 32 ? 4 : 3)
#define DOT_VECTORS (SF_REGISTERS == 32 ? 6 : 4)
#define COMBINE_VECTORS (SF_REGISTERS == 32 ? 8 : 4)
#define COMBINE_WIDTH 3

/* An AVX2 tile of `combine` needs all 16 registers, and left to itself gcc keeps one of its sums on the stack. */
SF_INLINE void SF(add_product)(vec *sum, vec a, vec b) {
    vec total = *sum + a * b;
    if (SF_BYTES == 32) { SF_IN_REGISTER(total); }
    *sum = total;
}

/* 1 in the last `count` lanes, else 0. A ragged end is read as a whole vector that overlaps the one before. */
SF_INLINE vec SF(last_lanes)(ptrdiff_t count) {
    static const double steps[16] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    return SF(load)(steps + 8 - LANES + count);
}

/* The part of a stream that a tile of so many steps prefetches. Its start is NULL if there is none. */
SF_INLINE Stream SF(take)(Stream *stream, ptrdiff_t steps) {
    Stream part = {NULL, NULL, 0};
    if (stream && stream->start < stream->stop) part = *stream, stream->start += stream->pace * steps;
    return part;
}

SF_INLINE void SF(prefetch)(Stream *part) {
    if (part->start) SF_PREFETCH_FAR(part->start), part->start += part->pace;
}

SF_INLINE void SF(dots_step)(vec sums[][DOT_LINES], const char **line, const double *shift, const double *vectors,
                             ptrdiff_t stride, ptrdiff_t k, const vec *mask, const int count, const int type,
                             const int shifted) {
    vec x[DOT_LINES];
    SF_UNROLL for (int i = 0; i < DOT_LINES; i++) {
        x[i] = SF(numbers)(line[i], k, type);
        if (shifted) x[i] -= shift[i];
        if (mask) x[i] *= *mask;
    }
    SF_UNROLL for (int j = 0; j < count; j++) {
        vec v = SF(load)(vectors + j * stride + k);
        SF_IN_REGISTER(v);
        SF_UNROLL for (int i = 0; i < DOT_LINES; i++) sums[j][i] += x[i] * v;
    }
}

SF_INLINE void SF(dots_tile)(const char **line, const double *shift, ptrdiff_t n_lines, ptrdiff_t length,
                             const double *vectors, ptrdiff_t stride, double sign, double *out,
                             ptrdiff_t out_stride, ptrdiff_t ahead, Stream *stream, const int count,
                             const int type, const int shifted) {
    Stream upcoming = SF(take)(shifted ? NULL : stream, length / LANES);
    vec sums[DOT_VECTORS][DOT_LINES];
    SF_UNROLL for (int j = 0; j < count; j++)
        SF_UNROLL for (int i = 0; i < DOT_LINES; i++) sums[j][i] = SF(splat)(0);
    ptrdiff_t k = 0;
    for (; k + LANES <= length; k += LANES) {
        if (shifted) SF_UNROLL for (int i = 0; i < DOT_LINES; i++) SF_PREFETCH(line[i] + ahead + k * SF_SIZE(type));
        SF(prefetch)(&upcoming);
        SF(dots_step)(sums, line, shift, vectors, stride, k, NULL, count, type, shifted);
    }
    if (k < length) {
        vec mask = SF(last_lanes)(length - k);
        SF(dots_step)(sums, line, shift, vectors, stride, length - LANES, &mask, count, type, shifted);
    }
    SF_UNROLL for (int j = 0; j < count; j++) {
        double totals[4];
        SF(four_totals)(sums[j][0], sums[j][1], sums[j][2], sums[j][DOT_LINES - 1], totals);
        double *to = out + j * out_stride;
        if (n_lines >= DOT_LINES) SF_UNROLL for (int i = 0; i < DOT_LINES; i++) to[i] += sign * totals[i];
        else SF_UNROLL for (int i = 0; i < DOT_LINES - 1; i++) if (i < n_lines) to[i] += sign * totals[i];
    }
}

SF_INLINE void SF(dots_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *vectors,
                                ptrdiff_t stride, ptrdiff_t n_vectors, double sign, double *out,
                                ptrdiff_t out_stride, const int type, const int shifted) {
    ptrdiff_t ahead = DOT_LINES * lines->stride * SF_SIZE(type);
    for (ptrdiff_t first = 0; first < n_lines; first += DOT_LINES) {
        const char *line[DOT_LINES];
        double shift[DOT_LINES];
        SF_UNROLL for (int i = 0; i < DOT_LINES; i++) {
            ptrdiff_t at = first + i < n_lines ? first + i : n_lines - 1; /* a short tile repeats its last line */
            line[i] = SF(line)(lines, at, type);
            shift[i] = shifted && lines->shift ? lines->shift[at] : 0;
        }
        for (ptrdiff_t j = 0; j < n_vectors;) {
#define TILE(count)                                                                                         \
    SF(dots_tile)(line, shift, n_lines - first, length, vectors + j * stride, stride, sign,                 \
                  out + j * out_stride + first, out_stride, ahead, lines->upcoming, count, type, shifted), j += count
            ptrdiff_t left = n_vectors - j;
            if (left >= DOT_VECTORS && left != 8) TILE(DOT_VECTORS);
            else if (left >= 4) TILE(4);
            else if (left >= 2) TILE(2);
            else TILE(1);
#undef TILE
        }
    }
}

/* out[j, i] += sign * sum_k (line_i[k] - shift[i]) * vectors[j, k] */
SF_FUNCTION void SF(dots)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *vectors,
                          ptrdiff_t stride, ptrdiff_t n_vectors, double sign, double *out, ptrdiff_t out_stride) {
    if (length < LANES) {
        for (ptrdiff_t i = 0; i < n_lines; i++) {
            const char *line = SF(line)(lines, i, lines->type);
            double shift = lines->shift ? lines->shift[i] : 0;
            for (ptrdiff_t j = 0; j < n_vectors; j++) {
                double sum = 0;
                for (ptrdiff_t k = 0; k < length; k++)
                    sum += (SF(number)(line, k, lines->type) - shift) * vectors[j * stride + k];
                out[j * out_stride + i] += sign * sum;
            }
        }
    } else if (lines->type == SF_FLOAT64 && !lines->shift) {
        SF(dots_of_type)(lines, n_lines, length, vectors, stride, n_vectors, sign, out, out_stride, SF_FLOAT64, 0);
    } else {
#define CALL(type) SF(dots_of_type)(lines, n_lines, length, vectors, stride, n_vectors, sign, out, out_stride, type, 1)
        FOR_EACH_TYPE(CALL)
#undef CALL
    }
}

SF_INLINE void SF(combine_tile)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t k, const double *weights,
                                ptrdiff_t stride, ptrdiff_t step, vec sign, double *out, ptrdiff_t out_stride,
                                const int count, const int width, const int type, const int shifted) {
    vec sums[COMBINE_VECTORS][COMBINE_WIDTH], shift[COMBINE_WIDTH];
    Stream upcoming = SF(take)(shifted ? NULL : lines->upcoming, n_lines);
    SF_UNROLL for (int w = 0; w < width; w++) {
        shift[w] = shifted && lines->shift ? SF(load)(lines->shift + k + w * LANES) : SF(splat)(0);
        SF_UNROLL for (int j = 0; j < count; j++) sums[j][w] = SF(splat)(0);
    }
    SF_UNROLL for (int j = 0; j < count; j++) /* they are needed only at the end */
        SF_UNROLL for (int w = 0; w < width * LANES; w += 8) SF_PREFETCH(out + j * out_stride + k + w);
    for (ptrdiff_t i = 0; i < n_lines; i++, weights += step) {
        const char *line = SF(line)(lines, i, type);
        vec x[COMBINE_WIDTH];
        SF(prefetch)(&upcoming);
        SF_UNROLL for (int w = 0; w < width; w++) {
            x[w] = SF(numbers)(line, k + w * LANES, type);
            if (shifted) x[w] -= shift[w];
            if (shifted && w * LANES * SF_SIZE(type) % 64 == 0)
                SF_PREFETCH(line + (k + w * LANES) * SF_SIZE(type) + 384);
        }
        SF_UNROLL for (int j = 0; j < count; j++) {
            vec weight = SF(splat)(weights[j * stride]);
            SF_UNROLL for (int w = 0; w < width; w++) SF(add_product)(&sums[j][w], weight, x[w]);
        }
    }
    SF_UNROLL for (int j = 0; j < count; j++)
        SF_UNROLL for (int w = 0; w < width; w++) {
            double *to = out + j * out_stride + k + w * LANES;
            SF(store)(to, SF(load)(to) + sign * sums[j][w]);
        }
}

/* The tiles that do most of the work. In a function of their own, their loops keep every address in a register. */
SF_APART void SF(combine_plain_tiles)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t k, const double *weights,
                                      ptrdiff_t stride, ptrdiff_t step, ptrdiff_t n_vectors, const vec *sign,
                                      double *out, ptrdiff_t out_stride, int width) {
    const Lines plain = {lines->data, lines->stride, SF_FLOAT64, NULL, NULL, lines->upcoming};
#define TILES(stride, width)                                                                                \
    for (ptrdiff_t j = 0; j < n_vectors; j += COMBINE_VECTORS)                                              \
        SF(combine_tile)(&plain, n_lines, k, weights + j * stride, stride, step, *sign, out + j * out_stride, \
                         out_stride, COMBINE_VECTORS, width, SF_FLOAT64, 0)
    if (width == 1) { if (stride == 1) TILES(1, 1); else TILES(stride, 1); }
    else if (width == 2) { if (stride == 1) TILES(1, 2); else TILES(stride, 2); }
    else { if (stride == 1) TILES(1, COMBINE_WIDTH); else TILES(stride, COMBINE_WIDTH); }
#undef TILES
}

SF_INLINE void SF(combine_strip)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t k, const double *weights,
                                 ptrdiff_t stride, ptrdiff_t step, ptrdiff_t n_vectors, vec sign, double *out,
                                 ptrdiff_t out_stride, const int width, const int type, const int shifted) {
    ptrdiff_t j = shifted || lines->picks ? 0 : n_vectors / COMBINE_VECTORS * COMBINE_VECTORS;
    if (j) SF(combine_plain_tiles)(lines, n_lines, k, weights, stride, step, j, &sign, out, out_stride, width);
    while (j < n_vectors) {
#define TILE(count)                                                                                         \
    SF(combine_tile)(lines, n_lines, k, weights + j * stride, stride, step, sign, out + j * out_stride,     \
                     out_stride, count, width, type, shifted), j += count
        ptrdiff_t left = n_vectors - j;
        if (left >= COMBINE_VECTORS) TILE(COMBINE_VECTORS);
        else if (left >= 4) TILE(4);
        else if (left >= 2) TILE(2);
        else TILE(1);
#undef TILE
    }
}

SF_INLINE void SF(combine_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *weights,
                                   ptrdiff_t stride, ptrdiff_t step, ptrdiff_t n_vectors, double sign, double *out,
                                   ptrdiff_t out_stride, const int type, const int shifted) {
    for (ptrdiff_t k = 0; k < length;) {
#define STRIP(at, signs, width)                                                                             \
    SF(combine_strip)(lines, n_lines, at, weights, stride, step, n_vectors, signs, out, out_stride, width,  \
                      type, shifted), k += width * LANES
        ptrdiff_t left = length - k, part = left < LANES ? left : LANES;
        if (left >= COMBINE_WIDTH * LANES && left != 4 * LANES) STRIP(k, SF(splat)(sign), COMBINE_WIDTH);
        else if (left >= 2 * LANES) STRIP(k, SF(splat)(sign), 2);
        else STRIP(k + part - LANES, sign * SF(last_lanes)(part), 1);
#undef STRIP
    }
}

/* out[j, k] += sign * sum_i weights[j * stride + i * step] * (line_i[k] - shift[k]) */
SF_FUNCTION void SF(combine)(const Lines *given, ptrdiff_t n_lines, ptrdiff_t length, const double *weights,
                             ptrdiff_t stride, ptrdiff_t step, ptrdiff_t n_vectors, double sign, double *out,
                             ptrdiff_t out_stride) {
    const Lines copy = *given, *lines = &copy; /* stores to `out` cannot alias the copy */
    if (length < LANES) {
        for (ptrdiff_t j = 0; j < n_vectors; j++)
            for (ptrdiff_t k = 0; k < length; k++) {
                double sum = 0, shift = lines->shift ? lines->shift[k] : 0;
                for (ptrdiff_t i = 0; i < n_lines; i++)
                    sum += weights[j * stride + i * step] *
                           (SF(number)(SF(line)(lines, i, lines->type), k, lines->type) - shift);
                out[j * out_stride + k] += sign * sum;
            }
    } else if (lines->type == SF_FLOAT64 && !lines->shift) {
        SF(combine_of_type)(lines, n_lines, length, weights, stride, step, n_vectors, sign, out, out_stride, SF_FLOAT64,
                            0);
    } else {
#define CALL(type) \
    SF(combine_of_type)(lines, n_lines, length, weights, stride, step, n_vectors, sign, out, out_stride, type, 1)
        FOR_EACH_TYPE(CALL)
#undef CALL
    }
}

#undef DOT_LINES
#undef DOT_VECTORS
#undef COMBINE_VECTORS
#undef COMBINE_WIDTH
