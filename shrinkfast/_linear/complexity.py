"""What information criteria count."""

import math

import numpy as np

from .._base.types import Array, Floats
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem


def log_subsets(n_columns: int, sizes: Array) -> Floats:
    """The log of the number of subsets of each size, for the extended BIC (Chen and Chen, 2008). Past half of the
    columns the subsets get fewer, which must not count in favour of a larger one."""
    return np.array([math.log(math.comb(n_columns, min(int(size), n_columns // 2))) for size in sizes])


def rank_of(problem: Problem) -> int:
    from .._spectral.spectrum import decompose

    return decompose(problem, ColumnSettings(None, None)).rank
