from typing import final

from .batch import Batch

@final
class Screen(Batch): ...
