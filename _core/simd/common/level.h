/* The vector levels of this architecture, lowest first, and the best one that this processor runs. */
#ifndef SF_LEVEL_H
#define SF_LEVEL_H

/* The loops use GNU vector types. Before version 19, clang-cl hides the intrinsics of the higher levels. */
#if !defined(__GNUC__) && __clang_major__ < 19
#error "shrinkfast needs gcc or clang, and on Windows clang-cl 19 or later."
#endif

#if defined(__x86_64__)
#define SF_X86 1
#define SF_LEVEL_NAMES "baseline avx2 avx512"
#define SF_AT_LEVEL(table, level) ((level) == 2 ? &table##_avx512 : (level) == 1 ? &table##_avx2 : &table##_baseline)

static inline unsigned sf_cpuid(unsigned leaf, int which) {
    unsigned found[4];
    __asm__("cpuid" : "=a"(found[0]), "=b"(found[1]), "=c"(found[2]), "=d"(found[3]) : "a"(leaf), "c"(0));
    return found[which];
}

/* __builtin_cpu_supports would need a library that Windows' linker is not given. */
static inline int sf_best_level(void) {
    enum { EAX, EBX, ECX };
    const unsigned fma_xgetbv_avx = 1u << 12 | 1u << 27 | 1u << 28, avx2 = 1u << 5;
    const unsigned avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31, ymm = 0x06, zmm = 0xe6;
    unsigned saved; /* the registers that the system saves */
    if (sf_cpuid(0, EAX) < 7 || ~sf_cpuid(1, ECX) & fma_xgetbv_avx) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    if (~saved & ymm || ~sf_cpuid(7, EBX) & avx2) return 0;
    return ~saved & zmm || ~sf_cpuid(7, EBX) & avx512_f_dq_bw_vl ? 1 : 2;
}

#elif defined(__aarch64__) && !defined(__AARCH64EB__)
#define SF_ARM 1
#define SF_LEVEL_NAMES "baseline neon"
#define SF_AT_LEVEL(table, level) ((level) == 1 ? &table##_neon : &table##_baseline)
#define sf_best_level() 1

#else
#define SF_LEVEL_NAMES "baseline"
#define SF_AT_LEVEL(table, level) (&table##_baseline)
#define sf_best_level() 0
#endif

#endif
