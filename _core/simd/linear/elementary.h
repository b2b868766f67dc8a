/* exp and log, to an ulp or two. */

/* For |x| <= 700: x = k log(2) + r, and Taylor's series in r. */
SF_INLINE vec SF(exp)(vec x) {
    vec rounded = x * 1.4426950408889634 + SF_ROUNDER, k = rounded - SF_ROUNDER;
    vec r = (x - k * 6.93147180369123816490e-01) - k * 1.90821492927058770002e-10, r2 = r * r, r4 = r2 * r2;
    vec low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
    vec middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
    vec high = (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600 + r * (1. / 6227020800.));
    return (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * SF(power_of_two)(rounded);
}

/* log((1 + z) / (1 - z)) for |z| <= 0.172, by its series. */
SF_INLINE vec SF(log_ratio)(vec z) {
    vec s = z * z, s2 = s * s, s4 = s2 * s2;
    vec low = (2. / 3 + s * (2. / 5)) + s2 * (2. / 7 + s * (2. / 9));
    vec middle = (2. / 11 + s * (2. / 13)) + s2 * (2. / 15 + s * (2. / 17));
    return z * (2 + s * (low + s4 * (middle + s4 * (2. / 19))));
}

SF_INLINE vec SF(log)(vec x) {
    vec k, m = SF(mantissa)(x, &k);
    return k * 0.69314718055994531 + SF(log_ratio)((m - 1) / (m + 1));
}

/* It stays within exp(-340) and exp(340), so that its square is still a normal number. */
SF_INLINE vec SF(bounded_exp)(vec x) { return SF(exp)(SF(smaller)(SF(larger)(x, SF(splat)(-340)), SF(splat)(340))); }
