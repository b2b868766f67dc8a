/* The loops of Cox's partial likelihood. A node holds a bundle: one number for each of BUNDLE vectors. */

/* Both take a length that is padded to whole cache lines. */
SF_FUNCTION void SF(exponentiate)(double *values, ptrdiff_t length) {
    for (ptrdiff_t k = 0; k < length; k += LANES) SF(store)(values + k, SF(bounded_exp)(SF(load)(values + k)));
}

SF_FUNCTION double SF(largest_size)(const double *values, ptrdiff_t length) {
    vec sizes = SF(splat)(0);
    double largest = 0;
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec v = SF(load)(values + k);
        sizes = SF(larger)(SF(larger)(v, -v), sizes);
    }
    for (int i = 0; i < LANES; i++) largest = sizes[i] > largest ? sizes[i] : largest;
    return largest;
}

/* nodes[to[e]] += scales[e] * nodes[from[e]] for each edge, in order if `step` is 1 and in reverse if it is -1 */
SF_FUNCTION void SF(flow)(const int32_t *from, const int32_t *to, const double *scales, ptrdiff_t n_edges,
                          ptrdiff_t step, double *nodes) {
    for (ptrdiff_t e = step > 0 ? 0 : n_edges - 1, left = n_edges; left; left--, e += step) {
        const double *source = nodes + (ptrdiff_t)from[e] * BUNDLE, scale = scales[e];
        double *target = nodes + (ptrdiff_t)to[e] * BUNDLE;
        SF_UNROLL for (int j = 0; j < BUNDLE; j += LANES)
            SF(store)(target + j, SF(load)(target + j) + scale * SF(load)(source + j));
    }
}

/* totals = sum_t shares[t] log(nodes[t]), and then nodes[t] = shares[t] / nodes[t] */
SF_FUNCTION void SF(hazards)(const double *shares, ptrdiff_t count, double *nodes, double *totals) {
    for (int j = 0; j < BUNDLE; j += LANES) {
        vec total = SF(splat)(0);
        for (ptrdiff_t t = 0; t < count; t++) {
            vec sum = SF(load)(nodes + t * BUNDLE + j), k, m = SF(mantissa)(sum, &k), inverse = 1 / (sum * (m + 1));
            total += shares[t] * (k * 0.69314718055994531 + SF(log_ratio)((m - 1) * (sum * inverse)));
            SF(store)(nodes + t * BUNDLE + j, shares[t] * ((m + 1) * inverse));
        }
        SF(store)(totals + j, total);
    }
}
