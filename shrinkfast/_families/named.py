"""Families by name. Each is imported when it is first used."""

import functools
import importlib

from .base import GAUSSIAN, Family

_MODULE_AND_CLASS = {
    "binomial": ("classes", "Binomial"),
    "multinomial": ("classes", "Multinomial"),
    "poisson": ("tweedie", "Poisson"),
    "gamma": ("tweedie", "Gamma"),
    "cox": ("cox", "Cox"),
}


def family_of(given: str | Family) -> Family:
    return _named(given) if isinstance(given, str) else given


def is_family(given: object) -> bool:
    return isinstance(given, Family) or (isinstance(given, str) and given in (GAUSSIAN.name, *_MODULE_AND_CLASS))


@functools.cache
def _named(name: str) -> Family:
    if name == GAUSSIAN.name:
        return GAUSSIAN
    module, kind = _MODULE_AND_CLASS[name]
    family: Family = getattr(importlib.import_module(f"{__package__}.{module}"), kind)()
    return family
