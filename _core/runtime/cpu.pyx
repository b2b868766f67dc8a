"""Chooses the vector level, once, at import. SHRINKFAST_SIMD lowers it."""

import os

cdef extern from "simd/common/level.h":
    const char* SF_LEVEL_NAMES
    int sf_best_level()

supported_levels = tuple(SF_LEVEL_NAMES.decode().split()[:sf_best_level() + 1])
level_name = os.environ.get("SHRINKFAST_SIMD") or supported_levels[len(supported_levels) - 1]
if level_name not in supported_levels:
    raise ValueError(f"SHRINKFAST_SIMD is {level_name!r}, but this processor runs only {supported_levels}.")
level = supported_levels.index(level_name)
