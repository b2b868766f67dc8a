/* Loops that touch each number once. */

SF_FUNCTION double SF(dot)(const double *a, const double *b, ptrdiff_t length) {
    vec sums[4] = {SF(splat)(0), SF(splat)(0), SF(splat)(0), SF(splat)(0)};
    ptrdiff_t k = 0;
    for (; k + 4 * LANES <= length; k += 4 * LANES)
        SF_UNROLL for (int i = 0; i < 4; i++) sums[i] += SF(load)(a + k + i * LANES) * SF(load)(b + k + i * LANES);
    for (; k + LANES <= length; k += LANES) sums[0] += SF(load)(a + k) * SF(load)(b + k);
    double sum = SF(total)((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; k < length; k++) sum += a[k] * b[k];
    return sum;
}

/* y += a x */
SF_FUNCTION void SF(axpy)(double a, const double *x, double *y, ptrdiff_t length) {
    ptrdiff_t k = 0;
    for (; k + LANES <= length; k += LANES) SF(store)(y + k, SF(load)(y + k) + a * SF(load)(x + k));
    for (; k < length; k++) y[k] += a * x[k];
}

/* sums[k] = sum_i a[i, k] b[i, k], over lines that are padded to whole cache lines */
SF_FUNCTION void SF(dots_across)(const double *a, const double *b, ptrdiff_t n_lines, ptrdiff_t stride, double *sums) {
    for (ptrdiff_t k = 0; k < stride; k += LANES) SF(store)(sums + k, SF(load)(a + k) * SF(load)(b + k));
    for (ptrdiff_t i = 1; i < n_lines; i++) {
        a += stride, b += stride;
        for (ptrdiff_t k = 0; k < stride; k += LANES)
            SF(store)(sums + k, SF(load)(sums + k) + SF(load)(a + k) * SF(load)(b + k));
    }
}

/* out[i, k] = a[i, k] + sign scales[k] b[i, k], over such lines */
SF_FUNCTION void SF(add_scaled)(const double *a, double sign, const double *scales, const double *b, ptrdiff_t n_lines,
                                ptrdiff_t stride, double *out) {
    for (ptrdiff_t i = 0; i < n_lines; i++, a += stride, b += stride, out += stride)
        for (ptrdiff_t k = 0; k < stride; k += LANES)
            SF(store)(out + k, SF(load)(a + k) + sign * SF(load)(scales + k) * SF(load)(b + k));
}

/* (out, spike) = (c row + s spike, c spike - s row) */
SF_FUNCTION void SF(rotate)(double c, double s, const double *row, double *spike, double *out, ptrdiff_t length) {
    ptrdiff_t k = 0;
    for (; k + LANES <= length; k += LANES) {
        vec a = SF(load)(row + k), b = SF(load)(spike + k);
        SF(store)(out + k, c * a + s * b);
        SF(store)(spike + k, c * b - s * a);
    }
    for (; k < length; k++) {
        double a = row[k], b = spike[k];
        out[k] = c * a + s * b;
        spike[k] = c * b - s * a;
    }
}

SF_INLINE void SF(pack_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *line_shift,
                                const double *line_scale, const double *scale, double *out, ptrdiff_t out_stride,
                                const int type) {
    const double *shift = lines->shift;
    for (ptrdiff_t i = 0; i < n_lines; i++, out += out_stride) {
        const char *line = SF(line)(lines, i, type);
        double own_shift = line_shift ? line_shift[i] : 0, own_scale = line_scale ? line_scale[i] : 1;
#define PACKED(k)                                                                                  \
    (SF(numbers)(line, k, type) - (shift ? SF(load)(shift + k) : SF(splat)(own_shift))) * \
        (scale ? SF(load)(scale + k) : SF(splat)(own_scale))
        if (length >= LANES) {
            vec last = PACKED(length - LANES); /* it may overlap the one before, and `out` may be the line */
            for (ptrdiff_t k = 0; k + LANES < length; k += LANES) SF(store)(out + k, PACKED(k));
            SF(store)(out + length - LANES, last);
            continue;
        }
#undef PACKED
        for (ptrdiff_t k = 0; k < length; k++)
            out[k] = (SF(number)(line, k, type) - (shift ? shift[k] : own_shift)) * (scale ? scale[k] : own_scale);
    }
}

/* out[i, k] = (line_i[k] - (shift[k] or line_shift[i])) * (scale[k] or line_scale[i]), whichever is not NULL */
SF_FUNCTION void SF(pack)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *line_shift,
                          const double *line_scale, const double *scale, double *out, ptrdiff_t out_stride) {
#define CALL(type) SF(pack_of_type)(lines, n_lines, length, line_shift, line_scale, scale, out, out_stride, type)
    FOR_EACH_TYPE(CALL)
#undef CALL
}

/* out[k, i] = lines[i, k] */
SF_FUNCTION void SF(transpose)(const double *lines, ptrdiff_t stride, ptrdiff_t n_lines, ptrdiff_t length, double *out,
                               ptrdiff_t out_stride) {
    ptrdiff_t whole_lines = n_lines / LANES * LANES, whole_length = length / LANES * LANES;
    for (ptrdiff_t i = 0; i < whole_lines; i += LANES)
        for (ptrdiff_t k = 0; k < whole_length; k += LANES) {
            vec square[LANES];
            SF_UNROLL for (int s = 0; s < LANES; s++) square[s] = SF(load)(lines + (i + s) * stride + k);
            SF(mirror)(square);
            SF_UNROLL for (int s = 0; s < LANES; s++) SF(store)(out + (k + s) * out_stride + i, square[s]);
        }
    for (ptrdiff_t i = whole_length < length ? 0 : whole_lines; i < n_lines; i++)
        for (ptrdiff_t k = i < whole_lines ? whole_length : 0; k < length; k++)
            out[k * out_stride + i] = lines[i * stride + k];
}

/* With d = x - shift, the next two add sum w d, sum w d^2 and sum wy d to the three rows of `sums`. */

SF_INLINE void SF(sums_along_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *w,
                                      const double *wy, double *sums, ptrdiff_t stride, const int type) {
    for (ptrdiff_t i = 0; i < n_lines; i++) {
        const char *line = SF(line)(lines, i, type);
        double shift = lines->shift[i], totals[4];
        vec first = SF(splat)(0), second = first, cross = first;
        ptrdiff_t k = 0;
        for (; k + LANES <= length; k += LANES) {
            SF_PREFETCH(line + k * SF_SIZE(type) + 2048);
            vec d = SF(numbers)(line, k, type) - shift, wd = SF(load)(w + k) * d;
            first += wd, second += wd * d, cross += SF(load)(wy + k) * d;
        }
        SF(four_totals)(first, second, cross, cross, totals);
        for (; k < length; k++) {
            double d = SF(number)(line, k, type) - shift;
            totals[0] += w[k] * d, totals[1] += w[k] * d * d, totals[2] += wy[k] * d;
        }
        SF_UNROLL for (int s = 0; s < 3; s++) sums[s * stride + i] += totals[s];
    }
}

/* Each line is a column. */
SF_FUNCTION void SF(sums_along)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *w,
                                const double *wy, double *sums, ptrdiff_t stride) {
#define CALL(type) SF(sums_along_of_type)(lines, n_lines, length, w, wy, sums, stride, type)
    FOR_EACH_TYPE(CALL)
#undef CALL
}

SF_INLINE void SF(sums_across_of_type)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *w,
                                       const double *wy, double *sums, ptrdiff_t stride, const int type) {
    const ptrdiff_t line_bytes = lines->stride * SF_SIZE(type), ahead = line_bytes < 1024 ? 4096 : 512;
    for (ptrdiff_t start = 0; start < n_lines; start += 8) {
        ptrdiff_t stop = start + 8 < n_lines ? start + 8 : n_lines, done = 0;
        for (; done < length && length >= LANES; done += LANES) {
            ptrdiff_t k = done + LANES <= length ? done : length - LANES;
            vec shift = SF(load)(lines->shift + k), first = SF(splat)(0), second = first, cross = first;
            for (ptrdiff_t i = start; i < stop; i++) {
                const char *line = SF(line)(lines, i, type);
                SF_PREFETCH(line + k * SF_SIZE(type) + ahead);
                vec d = SF(numbers)(line, k, type) - shift, wd = w[i] * d;
                first += wd, second += wd * d, cross += wy[i] * d;
            }
            if (k < done) {
                vec is_new = SF(last_lanes)(length - done), one = SF(splat)(1), zero = SF(splat)(0);
                first = SF(where_at_least)(is_new, one, first, zero);
                cross = SF(where_at_least)(is_new, one, cross, zero);
                second = SF(where_at_least)(is_new, one, second, zero);
            }
            SF(store)(sums + k, SF(load)(sums + k) + first);
            SF(store)(sums + stride + k, SF(load)(sums + stride + k) + second);
            SF(store)(sums + 2 * stride + k, SF(load)(sums + 2 * stride + k) + cross);
        }
        for (ptrdiff_t k = done; k < length; k++)
            for (ptrdiff_t i = start; i < stop; i++) {
                double d = SF(number)(SF(line)(lines, i, type), k, type) - lines->shift[k];
                sums[k] += w[i] * d, sums[stride + k] += w[i] * d * d, sums[2 * stride + k] += wy[i] * d;
            }
    }
}

/* Each line is a row. */
SF_FUNCTION void SF(sums_across)(const Lines *lines, ptrdiff_t n_lines, ptrdiff_t length, const double *w,
                                 const double *wy, double *sums, ptrdiff_t stride) {
#define CALL(type) SF(sums_across_of_type)(lines, n_lines, length, w, wy, sums, stride, type)
    FOR_EACH_TYPE(CALL)
#undef CALL
}

/* worst[j] = max_i scales[i] max(g[i, j] up[j], -g[i, j] down[j])
                    - levels[i] width[j] - margins[i] + sizes[i] blurs[j].
   Every array is padded to whole cache lines. */
SF_FUNCTION void SF(worst_excess)(const double *g, ptrdiff_t stride, Trials trials, Thresholds of, ptrdiff_t length,
                                  double *worst) {
    for (ptrdiff_t j = 0; j < length; j += LANES) {
        vec rise = SF(load)(of.up + j), fall = -SF(load)(of.down + j), wide = SF(load)(of.width + j);
        vec blur = of.blurs ? SF(load)(of.blurs + j) : SF(splat)(0), most = SF(splat)(-1e300);
        for (ptrdiff_t i = 0; i < trials.count; i++) {
            vec x = SF(load)(g + i * stride + j), limit = trials.levels[i] * wide + trials.margins[i];
            if (of.blurs) limit -= trials.sizes[i] * blur;
            most = SF(larger)(trials.scales[i] * SF(larger)(x * rise, x * fall) - limit, most);
        }
        SF(store)(worst + j, most);
    }
}

SF_FUNCTION ptrdiff_t SF(count_above)(const double *values, ptrdiff_t length, double cut) {
    ptrdiff_t count = 0;
    for (ptrdiff_t j = 0; j < length; j++) count += values[j] > cut;
    return count;
}

/* Their positions, and how many. It is fastest where they are few. */
SF_FUNCTION ptrdiff_t SF(list_above)(const double *values, ptrdiff_t length, double cut, ptrdiff_t *out) {
    ptrdiff_t count = 0, j = 0;
#if SF_BYTES > 16
    for (; j + 32 <= length; j += 32) {
        uint32_t bits = 0;
        SF_UNROLL for (int s = 0; s < 32; s += LANES)
#if SF_BYTES == 64
            bits |= (uint32_t)_mm512_cmp_pd_mask(SF(load)(values + j + s), SF(splat)(cut), _CMP_GT_OQ) << s;
#else
            bits |= (uint32_t)_mm256_movemask_pd((vec)(SF(load)(values + j + s) > cut)) << s;
#endif
        for (; bits; bits &= bits - 1) out[count++] = j + __builtin_ctz(bits);
    }
#endif
    for (; j < length; j++)
        if (values[j] > cut) out[count++] = j;
    return count;
}
