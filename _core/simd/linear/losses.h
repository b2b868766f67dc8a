/* The losses of rows. Predictors and `Rows` are padded to whole cache lines, and so is y. */

/* out = intercept + offsets + scales * fits; `offsets` may be NULL */
SF_FUNCTION void SF(predictors)(const double *fits, const double *scales, const double *offsets, double intercept,
                                ptrdiff_t length, double *out) {
    for (ptrdiff_t k = 0; k < length; k++) out[k] = intercept + scales[k] * fits[k];
    if (offsets) SF(axpy)(1, offsets, out, length);
    for (ptrdiff_t k = length; k % LANES; k++) out[k] = 0;
}

/* Everything is written in the chance q of the less likely outcome, which keeps its digits however small it is.
   Beyond a predictor of 300 it stays at exp(-300), so that its square is still a normal number. */
SF_FUNCTION void SF(logistic)(const double *y, const double *predictors, ptrdiff_t length, Rows out) {
    const vec zero = SF(splat)(0), one = SF(splat)(1), bend = SF(splat)(0.41421356237309503);
    /* Two short loops keep more vectors in flight than one long one. */
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec eta = SF(load)(predictors + k);
        SF(store)(out.values + k, SF(exp)(SF(larger)(-SF(larger)(eta, -eta), SF(splat)(-300))));
    }
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec eta = SF(load)(predictors + k), observed = SF(load)(y + k), size = SF(larger)(eta, -eta);
        vec odds = SF(load)(out.values + k);
        /* log(1 + odds), from log(2) if that is nearer; one division serves it and q. */
        vec halved = SF(where_at_least)(odds, bend, one, zero), below = odds + 2 + halved;
        vec inverse = 1 / ((1 + odds) * below), likely = inverse * below, q = odds * likely;
        vec softplus = halved * 0.69314718055994531 + SF(log_ratio)((odds - halved) * (1 + odds) * inverse);
        vec unlikely = SF(where_at_least)(eta, zero, 1 - observed, observed);
        SF(store)(out.values + k, unlikely * size + softplus);
        SF(store)(out.residuals + k, SF(where_at_least)(eta, zero, q - unlikely, unlikely - q));
        SF(store)(out.curvatures + k, q * likely);
    }
}

/* Tweedie's deviance under a log link. `terms` are log(y), or 0 at y = 0, for the powers 1 and 2, and otherwise what
   makes the least value zero. Where the loss is concave, the curvature is a tenth of its expectation. */
SF_FUNCTION void SF(tweedie)(const double *y, const double *terms, double power, const double *predictors,
                             ptrdiff_t length, Rows out) {
    const double least = power < 1 || power > 2 ? 0.1 : 0, rising = 2 - power, falling = 1 - power;
    const double over_rising = rising ? 1 / rising : 0, over_falling = falling ? 1 / falling : 0;
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec eta = SF(load)(predictors + k), observed = SF(load)(y + k), term = SF(load)(terms + k);
        vec up = rising ? SF(bounded_exp)(rising * eta) : SF(splat)(1);
        vec down = falling ? observed * SF(bounded_exp)(falling * eta) : observed;
        vec value = !falling ? (up - down) - down * (eta - term)
                    : !rising ? (down - up) + (eta - term)
                              : up * over_rising - down * over_falling + term;
        SF(store)(out.values + k, value);
        SF(store)(out.residuals + k, down - up);
        SF(store)(out.curvatures + k, SF(larger)(rising * up - falling * down, least * up));
    }
}

SF_FUNCTION void SF(huber)(const double *y, double delta, const double *predictors, ptrdiff_t length, Rows out) {
    const vec limit = SF(splat)(delta);
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec r = SF(load)(y + k) - SF(load)(predictors + k), clipped = SF(smaller)(SF(larger)(r, -limit), limit);
        SF(store)(out.values + k, clipped * (r - 0.5 * clipped));
        SF(store)(out.residuals + k, clipped);
        SF(store)(out.curvatures + k, SF(where_at_least)(limit, SF(larger)(r, -r), SF(splat)(1), SF(splat)(0)));
    }
}

/* Replaces a line of predictors for each class by its residuals. y numbers the classes. `out` gets the loss, the mean
   curvature of a class, and in place of a residual the loss if y were the least likely class. No odds are under
   exp(-150). */
SF_FUNCTION void SF(softmax)(const double *y, double *lines, ptrdiff_t stride, ptrdiff_t n_classes, ptrdiff_t length,
                             Rows out) {
    const vec zero = SF(splat)(0), one = SF(splat)(1);
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec observed = SF(load)(y + k), top = SF(load)(lines + k), bottom = top, own = top;
        for (ptrdiff_t c = 1; c < n_classes; c++) {
            vec eta = SF(load)(lines + c * stride + k);
            top = SF(larger)(top, eta), bottom = SF(smaller)(bottom, eta);
            own = SF(where_at_least)(observed, SF(splat)(c), eta, own);
        }
        /* The odds of all but the likeliest class are summed apart, so that they keep their digits. */
        vec rest = zero, squares = zero, ties = -one;
        for (ptrdiff_t c = 0; c < n_classes; c++) {
            vec odds = SF(exp)(SF(larger)(SF(load)(lines + c * stride + k) - top, SF(splat)(-150)));
            vec is_top = SF(where_at_least)(odds, one, one, zero), lesser = odds - is_top;
            rest += lesser, squares += lesser * lesser, ties += is_top;
            SF(store)(lines + c * stride + k, odds);
        }
        rest += ties;
        vec total = 1 + rest, inverse = 1 / total, log_total = SF(log)(total) + (rest - (total - 1)) * inverse;
        for (ptrdiff_t c = 0; c < n_classes; c++) {
            vec apart = observed - (double)c, odds = SF(load)(lines + c * stride + k);
            SF(store)(lines + c * stride + k,
                      inverse * SF(where_at_least)(zero, apart * apart, rest + (1 - odds), -odds));
        }
        SF(store)(out.values + k, (top - own) + log_total);
        SF(store)(out.residuals + k, SF(smaller)(top - bottom, SF(splat)(150)) + log_total);
        SF(store)(out.curvatures + k, (rest * (2 + rest) - squares - ties) * (inverse * inverse * (1.0 / n_classes)));
    }
}

/* out = a b, or 0 where a + b is under `least`. Returns its sum under the weights roots^2. */
SF_FUNCTION double SF(pair_weights)(const double *a, const double *b, const double *roots, double least,
                                    ptrdiff_t length, double *out) {
    vec sums = SF(splat)(0);
    ptrdiff_t k = 0;
    for (; k + LANES <= length; k += LANES) {
        vec x = SF(load)(a + k), y = SF(load)(b + k), root = SF(load)(roots + k);
        vec product = SF(where_at_least)(x + y, SF(splat)(least), x * y, SF(splat)(0));
        sums += product * (root * root);
        SF(store)(out + k, product);
    }
    double total = SF(total)(sums);
    for (; k < length; k++) out[k] = a[k] + b[k] >= least ? a[k] * b[k] : 0, total += out[k] * roots[k] * roots[k];
    return total;
}

/* Adds the rows to `sums` under the weights roots^2, and writes weighted = roots * residuals. */
SF_FUNCTION void SF(tally)(const double *roots, Rows rows, ptrdiff_t length, double cap, double *weighted,
                           Tally *sums) {
    vec value = SF(splat)(0), residual = value, curvature = value, size = value, square = value, pearson = value;
    vec stiffness = value, bulk = value;
    double totals[8];
    ptrdiff_t k = 0;
    for (; k + LANES <= length; k += LANES) {
        vec root = SF(load)(roots + k), w = root * root, r = SF(load)(rows.residuals + k);
        vec h = SF(load)(rows.curvatures + k), wr = w * r;
        value += w * SF(load)(rows.values + k), residual += wr, curvature += w * h;
        size += SF(larger)(wr, -wr), square += wr * r, pearson += wr * r / (h + 1e-300), stiffness += w * h * h;
        bulk += w * SF(smaller)(SF(load)(rows.values + k), SF(splat)(cap));
        SF(store)(weighted + k, root * r);
    }
    SF(four_totals)(value, residual, curvature, size, totals);
    SF(four_totals)(square, pearson, stiffness, bulk, totals + 4);
    for (; k < length; k++) {
        double w = roots[k] * roots[k], r = rows.residuals[k], h = rows.curvatures[k], wr = w * r;
        totals[0] += w * rows.values[k], totals[1] += wr, totals[2] += w * h;
        totals[3] += wr < 0 ? -wr : wr, totals[4] += wr * r, totals[5] += wr * r / (h + 1e-300);
        totals[6] += w * h * h, totals[7] += w * (rows.values[k] < cap ? rows.values[k] : cap);
        weighted[k] = roots[k] * r;
    }
    sums->value += totals[0], sums->residual += totals[1], sums->curvature += totals[2];
    sums->size += totals[3], sums->square += totals[4], sums->pearson += totals[5], sums->stiffness += totals[6];
    sums->bulk += totals[7];
}

/* Each row has two lines, and its errors are (tops[i] + the first) / (bottoms[i] + the second). Adds their weighted
   second and fourth powers to `squares` and `fourths`, which are padded like the lines. */
SF_FUNCTION void SF(ratio_moments)(const double *lines, ptrdiff_t stride, const double *tops, const double *bottoms,
                                   const double *weights, ptrdiff_t n_rows, ptrdiff_t length, double *squares,
                                   double *fourths) {
    for (ptrdiff_t k = 0; k < length; k += LANES) {
        vec second = SF(load)(squares + k), fourth = SF(load)(fourths + k);
        for (ptrdiff_t i = 0; i < n_rows; i++) {
            const double *line = lines + 2 * i * stride + k;
            vec error = (SF(load)(line) + tops[i]) / (SF(load)(line + stride) + bottoms[i]);
            vec square = error * error, weighted = square * weights[i];
            second += weighted;
            fourth += weighted * square;
        }
        SF(store)(squares + k, second);
        SF(store)(fourths + k, fourth);
    }
}
