/* Coordinate descent on sparse columns in single precision, with one point in each lane. See step/sweeps.pyx. */

#define FLOATS (SF_BYTES / 4)
typedef float SF(floats) __attribute__((vector_size(SF_BYTES)));
#define floats SF(floats)

enum { SF(float_lanes) = FLOATS };

SF_INLINE int SF(is_any_nonzero)(floats v) {
#if SF_BYTES == 64
    return _mm512_cmp_ps_mask(v, _mm512_setzero_ps(), _CMP_NEQ_UQ);
#elif SF_BYTES == 32
    return _mm256_movemask_ps((floats)(v != 0));
#elif SF_NEON
    return vmaxvq_u32((uint32x4_t)(v != 0)) != 0;
#else
    int any = 0;
    SF_UNROLL for (int s = 0; s < FLOATS; s++) any |= v[s] != 0;
    return any;
#endif
}

SF_INLINE floats SF(swept_gradient)(const SweptColumns *columns, ptrdiff_t j, const floats *residuals, floats drift) {
    const SweptEntry *entry = columns->entries + columns->starts[j], *stop = columns->entries + columns->starts[j + 1];
    floats a = columns->centres[j] * drift, b = {0}, c = b, d = b;
    for (; entry + 4 <= stop; entry += 4) {
        a += entry[0].value * residuals[entry[0].row], b += entry[1].value * residuals[entry[1].row];
        c += entry[2].value * residuals[entry[2].row], d += entry[3].value * residuals[entry[3].row];
    }
    return (a + b) + (c + d);
}

SF_INLINE void SF(swept_move)(const SweptColumns *columns, ptrdiff_t j, floats step, floats *residuals, floats *drift) {
    const SweptEntry *entry = columns->entries + columns->starts[j], *stop = columns->entries + columns->starts[j + 1];
    if (!SF(is_any_nonzero)(step)) return;
    *drift += columns->centres[j] * step;
    for (; entry < stop; entry += 4)
        SF_UNROLL for (int s = 0; s < 4; s++) residuals[entry[s].row] -= entry[s].value * step;
}

/* Steps the groups in that order. `worst` is the largest step, as a share of what the penalty's slope alone would
   cause. `agreement` is the product of the steps with the whole change since the sweep before. */
SF_FUNCTION void SF(sweep)(const SweptColumns *given, const SweptPoints *points, const int32_t *order) {
    const SweptColumns copy = *given, *columns = &copy;
    const floats *start = (floats *)points->start, *gradients = (floats *)points->gradients;
    const floats *previous = (floats *)points->previous, alpha = *(floats *)points->alphas, zero = {0};
    floats *moves = (floats *)points->moves, *residuals = (floats *)points->residuals;
    floats *scratch = (floats *)points->scratch;
    floats drift = *(floats *)points->drift, largest = zero, agreement = zero;
    for (ptrdiff_t g = 0; g < columns->n_groups; g++) {
        const SweptGroup group = columns->groups[order[g]];
        const floats l1 = alpha * group.l1, l2 = alpha * group.l2, inverse = 1 / (group.curvature + l2);
        floats square = zero, lost = zero, *kept = scratch;
        if (g + 4 < columns->n_groups) {
            ptrdiff_t next = columns->groups[order[g + 2]].first;
            SF_PREFETCH(columns->groups + order[g + 4]), SF_PREFETCH(columns->entries + columns->starts[next]);
            SF_PREFETCH(start + next), SF_PREFETCH(gradients + next), SF_PREFETCH(moves + next);
            SF_PREFETCH(previous + next);
        }
        for (ptrdiff_t j = group.first; j < group.stop; j++, kept += 2) {
            floats b = start[j] + moves[j], gradient = gradients[j] + SF(swept_gradient)(columns, j, residuals, drift);
            floats pull = group.curvature * b + gradient, raised = SF_CHOOSE(pull < -l1, -l1, pull);
            floats taken = SF_CHOOSE(pull > l1, l1, raised);
            kept[0] = pull - taken, kept[1] = gradient - taken - l2 * b;
            square += kept[0] * kept[0];
        }
        if (group.weight > 0) {
            for (int s = 0; s < FLOATS; s++) square[s] = sqrtf(square[s]);
            lost = alpha * group.weight / square;
        }
        kept = scratch;
        for (ptrdiff_t j = group.first; j < group.stop; j++, kept += 2) {
            floats shrunk = moves[j] + (kept[1] - lost * kept[0]) * inverse;
            floats moved = SF_CHOOSE((lost < 1) & (kept[0] != 0), shrunk, -start[j]);
            floats step = moved - moves[j], size = SF_CHOOSE(step < 0, -step, step) * group.sensitivity;
            moves[j] = moved, largest = SF_CHOOSE(size > largest, size, largest);
            agreement += group.curvature * step * (moved - previous[j]);
            SF(swept_move)(columns, j, step, residuals, &drift);
        }
    }
    *(floats *)points->drift = drift, *(floats *)points->worst = largest / alpha;
    *(floats *)points->agreement = agreement;
}

/* (values, previous) = (values + shares (values - previous), values) */
SF_FUNCTION void SF(carry_on)(float *values, float *previous, ptrdiff_t count, const float *shares) {
    const floats share = *(floats *)shares;
    for (ptrdiff_t k = 0; k < count; k++) {
        floats value = ((floats *)values)[k];
        ((floats *)values)[k] = value + share * (value - ((floats *)previous)[k]), ((floats *)previous)[k] = value;
    }
}

#undef FLOATS
#undef floats
