/* Compiled once for each level; see each_level.h. An argument marked `const int` is a constant wherever
   the function is inlined, so that each variant gets its own loop. */

#define FOR_EACH_TYPE(call)                               \
    if (lines->type == SF_FLOAT64) call(SF_FLOAT64);      \
    else if (lines->type == SF_FLOAT32) call(SF_FLOAT32); \
    else if (lines->type == SF_INT8) call(SF_INT8);       \
    else call(SF_UINT8);

SF_INLINE const char *SF(line)(const Lines *lines, ptrdiff_t i, const int type) {
    return (const char *)lines->data + (lines->picks ? lines->picks[i] : i) * lines->stride * SF_SIZE(type);
}

SF_INLINE double SF(number)(const void *line, ptrdiff_t k, const int type) {
    if (type == SF_INT8) return ((const int8_t *)line)[k];
    if (type == SF_UINT8) return ((const uint8_t *)line)[k];
    return type == SF_FLOAT32 ? ((const float *)line)[k] : ((const double *)line)[k];
}

SF_INLINE vec SF(numbers)(const void *line, ptrdiff_t k, const int type) {
    if (type == SF_INT8 || type == SF_UINT8) return SF(load_bytes)((const char *)line + k, type == SF_INT8);
    return type == SF_FLOAT32 ? SF(load_float)((const float *)line + k) : SF(load)((const double *)line + k);
}

#include "products.h"
#include "passes.h"
#include "bytes.h"
#include "sparse.h"
#include "elementary.h"
#include "losses.h"
#include "risk_sets.h"
#include "sweeps.h"

static const Kernels SF(kernels) = {
    /* products.h and passes.h */
    SF(dots), SF(combine), SF(dot), SF(axpy), SF(dots_across), SF(add_scaled), SF(rotate), SF(pack), SF(sums_along),
    SF(sums_across), SF(worst_excess), SF(count_above), SF(list_above),
    /* bytes.h */
    SF(round_across), SF(round_along), SF(byte_product),
    /* sparse.h, and the transposition that it uses */
    SF(sparse_dots), SF(sparse_combine), SF(transpose), SF(bundle), SF(unbundle),
    /* losses.h */
    SF(predictors), SF(logistic), SF(tweedie), SF(huber), SF(softmax), SF(pair_weights), SF(tally), SF(ratio_moments),
    /* risk_sets.h */
    SF(exponentiate), SF(largest_size), SF(flow), SF(hazards),
    /* sweeps.h */
    SF(float_lanes), SF(sweep), SF(carry_on),
};
