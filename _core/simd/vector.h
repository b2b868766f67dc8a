/* `vec`, a register of LANES doubles at the current level. It takes the usual arithmetic operators, also
   against a scalar. A compiler without GNU vector types (MSVC) gets one lane. */
#ifndef SF_VECTOR_H
#define SF_VECTOR_H
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SF_JOIN_(a, b) a##_##b
#define SF_JOIN(a, b) SF_JOIN_(a, b)
#define SF(name) SF_JOIN(name, SF_LEVEL)
#define SF_FUNCTION static SF_TARGET
#define vec SF(vec)

#ifdef __GNUC__
#define LANES (SF_BYTES / 8)
#define SF_INLINE static inline __attribute__((always_inline)) SF_TARGET
#define SF_UNROLL _Pragma("GCC unroll 32")
#define SF_PREFETCH(address) __builtin_prefetch(address)
#define LANE(v, i) ((v)[i])
#else
#define LANES 1
#define SF_INLINE static __forceinline
#define SF_UNROLL
#define SF_PREFETCH(address)
#define LANE(v, i) (v)
#endif
#endif

#ifdef __GNUC__
typedef double vec __attribute__((vector_size(SF_BYTES)));
#else
typedef double vec;
#endif

SF_INLINE vec SF(splat)(double value) {
    vec zero = {0};
    return value - zero;
}

SF_INLINE vec SF(load)(const double *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

SF_INLINE vec SF(load_float)(const float *from) {
    vec v = {0};
    SF_UNROLL for (int i = 0; i < LANES; i++) LANE(v, i) = from[i];
    return v;
}

SF_INLINE void SF(store)(double *to, vec v) { memcpy(to, &v, sizeof v); }

/* The sum of the lanes, by halves. */
SF_INLINE double SF(total)(vec v) {
    double lanes[LANES];
    memcpy(lanes, &v, sizeof v);
    SF_UNROLL for (int half = LANES / 2; half; half /= 2)
        SF_UNROLL for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    return lanes[0];
}
