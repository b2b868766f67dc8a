/* Compiled once for each level; see each_level.h. An argument marked `const int` is a constant wherever
   the function is inlined, so that each variant gets its own loop. */

SF_INLINE const char *SF(line)(const Lines *lines, ptrdiff_t i, const int single) {
    return (const char *)lines->data + (lines->picks ? lines->picks[i] : i) * lines->stride * (single ? 4 : 8);
}

SF_INLINE double SF(number)(const void *line, ptrdiff_t k, const int single) {
    return single ? ((const float *)line)[k] : ((const double *)line)[k];
}

SF_INLINE vec SF(numbers)(const void *line, ptrdiff_t k, const int single) {
    return single ? SF(load_float)((const float *)line + k) : SF(load)((const double *)line + k);
}

#include "products.h"
#include "passes.h"
#include "sparse.h"
#include "elementary.h"
#include "losses.h"
#include "risk_sets.h"

static const Kernels SF(kernels) = {
    /* products.h and passes.h */
    SF(dots), SF(combine), SF(dot), SF(axpy), SF(dots_across), SF(add_scaled), SF(rotate), SF(pack), SF(sums_along),
    SF(sums_across), SF(worst_excess), SF(count_above),
    /* sparse.h, and the transposition that it uses */
    SF(sparse_dots), SF(sparse_combine), SF(transpose), SF(bundle), SF(unbundle),
    /* losses.h */
    SF(predictors), SF(logistic), SF(tweedie), SF(huber), SF(softmax), SF(pair_weights), SF(tally),
    /* risk_sets.h */
    SF(exponentiate), SF(largest_size), SF(flow), SF(hazards),
};
