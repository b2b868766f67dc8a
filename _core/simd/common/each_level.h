/* Compiles the header named by SF_LOOPS once for each vector level.

   Inside that header SF(name) is `name` with the level appended, SF_FUNCTION and SF_INLINE declare
   functions for the level's instruction set, and vector.h gives the vector type. The header ends with a
   table of its functions, SF(some_table); SF_AT_LEVEL(some_table, level) picks one at run time.

   The baseline is SSE2 on x86-64. Elsewhere it has no intrinsics, so a build for Arm also tests the loops
   that any other processor gets. */
#include "level.h"

#define SF_LEVEL baseline
#define SF_TARGET
#define SF_BYTES 16
#define SF_REGISTERS 16
#include "one_level.h"

#if SF_X86
#define SF_LEVEL avx2
#define SF_TARGET __attribute__((target("avx2,fma")))
#define SF_BYTES 32
#define SF_REGISTERS 16
#include "one_level.h"

#define SF_LEVEL avx512
#define SF_TARGET __attribute__((target("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw")))
#define SF_BYTES 64
#define SF_REGISTERS 32
#include "one_level.h"

#elif SF_ARM
#define SF_LEVEL neon
#define SF_TARGET
#define SF_BYTES 16
#define SF_REGISTERS 32
#define SF_NEON 1
#include "one_level.h"
#endif

#undef SF_LOOPS
