/* Sparse products with one vector, or with up to BUNDLE interleaved ones: then each stored entry costs one
   whole-vector multiply-add, little more than the scalar one. */

#define PARTS (BUNDLE / LANES)
#define AHEAD 256 /* entries */
#define FOR_EACH_STORAGE(call)                                       \
    if (lines->wide) { if (lines->single) call(1, 1); else call(1, 0); } \
    else { if (lines->single) call(0, 1); else call(0, 0); }

SF_INLINE ptrdiff_t SF(index)(const void *indices, ptrdiff_t k, const int wide) {
    return wide ? (ptrdiff_t)((const int64_t *)indices)[k] : ((const int32_t *)indices)[k];
}

SF_INLINE void SF(sparse_dots_of_type)(const SparseLines lines, ptrdiff_t first, ptrdiff_t last,
                                       const double *vectors, ptrdiff_t n_vectors, double *out,
                                       ptrdiff_t out_stride, const int wide, const int single) {
    for (ptrdiff_t i = first; i < last; i++) {
        ptrdiff_t line = lines.picks ? lines.picks[i] : i;
        ptrdiff_t k = SF(index)(lines.starts, line, wide), stop = SF(index)(lines.starts, line + 1, wide);
#define VALUE(at) SF(number)(lines.values, at, single)
#define INDEX(at) SF(index)(lines.indices, at, wide)
        if (n_vectors == 1) {
#define TERM(at) VALUE(at) * vectors[INDEX(at)]
            double sum = 0;
            for (; k + 4 <= stop; k += 4) {
                SF_PREFETCH((const char *)lines.values + (k + AHEAD) * (single ? 4 : 8));
                SF_PREFETCH((const char *)lines.indices + (k + AHEAD) * (wide ? 8 : 4));
                sum += (TERM(k) + TERM(k + 1)) + (TERM(k + 2) + TERM(k + 3));
            }
            for (; k < stop; k++) sum += TERM(k);
            out[i] = sum;
#undef TERM
            continue;
        }
        vec even[PARTS], odd[PARTS];
        SF_UNROLL for (int s = 0; s < PARTS; s++) even[s] = odd[s] = SF(splat)(0);
        for (; k + 1 < stop; k += 2)
            SF_UNROLL for (int s = 0; s < PARTS; s++) {
                even[s] += VALUE(k) * SF(load)(vectors + INDEX(k) * BUNDLE + s * LANES);
                odd[s] += VALUE(k + 1) * SF(load)(vectors + INDEX(k + 1) * BUNDLE + s * LANES);
            }
        double sums[BUNDLE];
        SF_UNROLL for (int s = 0; s < PARTS; s++) {
            if (k < stop) even[s] += VALUE(k) * SF(load)(vectors + INDEX(k) * BUNDLE + s * LANES);
            SF(store)(sums + s * LANES, even[s] + odd[s]);
        }
        SF_UNROLL for (int j = 0; j < BUNDLE; j++) if (j < n_vectors) out[j * out_stride + i] = sums[j];
    }
}

/* out[j, i] = line_i . vector_j, for lines first to last */
SF_FUNCTION void SF(sparse_dots)(const SparseLines *lines, ptrdiff_t first, ptrdiff_t last, const double *vectors,
                                 ptrdiff_t n_vectors, double *out, ptrdiff_t out_stride) {
#define CALL(wide, single) \
    SF(sparse_dots_of_type)(*lines, first, last, vectors, n_vectors, out, out_stride, wide, single)
    FOR_EACH_STORAGE(CALL)
#undef CALL
}

SF_INLINE void SF(sparse_combine_of_type)(const SparseLines lines, ptrdiff_t first, ptrdiff_t last,
                                          const double *weights, ptrdiff_t stride, ptrdiff_t n_vectors, double sign,
                                          double *out, const int wide, const int single) {
    for (ptrdiff_t i = first; i < last; i++) {
        ptrdiff_t line = lines.picks ? lines.picks[i] : i;
        ptrdiff_t k = SF(index)(lines.starts, line, wide), stop = SF(index)(lines.starts, line + 1, wide);
        if (n_vectors == 1) {
            double weight = sign * weights[i];
            for (; k + 2 <= stop; k += 2) { /* a line has no index twice */
                double first = out[INDEX(k)] + weight * VALUE(k), second = out[INDEX(k + 1)] + weight * VALUE(k + 1);
                out[INDEX(k)] = first, out[INDEX(k + 1)] = second;
            }
            if (k < stop) out[INDEX(k)] += weight * VALUE(k);
            continue;
        }
        vec weight[PARTS];
        SF_UNROLL for (int s = 0; s < PARTS; s++) weight[s] = SF(splat)(0);
        SF_UNROLL for (int j = 0; j < BUNDLE; j++)
            if (j < n_vectors) weight[j / LANES][j % LANES] = sign * weights[j * stride + i];
        for (; k < stop; k++) {
            double value = VALUE(k), *to = out + INDEX(k) * BUNDLE;
            SF_UNROLL for (int s = 0; s < PARTS; s++)
                SF(store)(to + s * LANES, SF(load)(to + s * LANES) + value * weight[s]);
        }
    }
}

/* vector_j of `out` += sign * sum_i weights[j, i] line_i, for lines first to last */
SF_FUNCTION void SF(sparse_combine)(const SparseLines *lines, ptrdiff_t first, ptrdiff_t last, const double *weights,
                                    ptrdiff_t stride, ptrdiff_t n_vectors, double sign, double *out) {
#define CALL(wide, single) \
    SF(sparse_combine_of_type)(*lines, first, last, weights, stride, n_vectors, sign, out, wide, single)
    FOR_EACH_STORAGE(CALL)
#undef CALL
}

/* Interleaves up to BUNDLE vectors, and fills the other lanes with zeros. One vector is only copied. */
SF_FUNCTION void SF(bundle)(const double *vectors, ptrdiff_t stride, ptrdiff_t n_vectors, ptrdiff_t length,
                            double *out) {
    if (n_vectors == 1) memcpy(out, vectors, length * sizeof(double));
    else if (n_vectors == BUNDLE) SF(transpose)(vectors, stride, BUNDLE, length, out, BUNDLE);
    else
        for (ptrdiff_t k = 0; k < length; k++)
            SF_UNROLL for (int j = 0; j < BUNDLE; j++)
                out[k * BUNDLE + j] = j < n_vectors ? vectors[j * stride + k] : 0;
}

SF_FUNCTION void SF(unbundle)(const double *mixed, ptrdiff_t length, ptrdiff_t n_vectors, double *out,
                              ptrdiff_t stride) {
    if (n_vectors == 1) memcpy(out, mixed, length * sizeof(double));
    else if (n_vectors == BUNDLE) SF(transpose)(mixed, BUNDLE, length, BUNDLE, out, stride);
    else
        for (ptrdiff_t k = 0; k < length; k++)
            SF_UNROLL for (int j = 0; j < BUNDLE; j++) if (j < n_vectors) out[j * stride + k] = mixed[k * BUNDLE + j];
}

#undef VALUE
#undef INDEX
#undef PARTS
#undef AHEAD
#undef FOR_EACH_STORAGE
