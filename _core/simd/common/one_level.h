/* Compiles SF_LOOPS at the level that each_level.h has described, and forgets that description. */
#include "vector.h"
#include SF_LOOPS

#undef SF_LEVEL
#undef SF_TARGET
#undef SF_BYTES
#undef SF_REGISTERS
#undef SF_NEON
