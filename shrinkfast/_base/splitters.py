"""What a saved file keeps of a `cv` that is another library's object."""

import inspect
import sys
from typing import Any

from .storage import Stored, require


class SavedSplitter(Stored):
    """One of scikit-learn's splitters, by name and arguments. Of any other it keeps only the `text`."""

    def __init__(self, splitter: Any) -> None:
        kind = type(splitter)
        self.text = repr(splitter)
        self.name: str | None = None
        self.arguments: dict[str, Any] = {}
        if getattr(sys.modules.get("sklearn.model_selection"), kind.__name__, None) is kind:
            held = vars(splitter) | getattr(splitter, "cvargs", {})  # where the repeated splitters keep some
            self.name = kind.__name__
            self.arguments = {name: held[name] for name in inspect.signature(kind).parameters}

    def __repr__(self) -> str:
        return self.text

    def split(self, *data: Any) -> Any:
        return self.original().split(*data)

    def original(self) -> Any:
        if self.name is None:
            raise ValueError(f"cv was {self.text}, which a saved file cannot hold. To fit again, set cv first.")
        from sklearn import model_selection

        kind = getattr(model_selection, self.name, None)
        require(isinstance(kind, type) and hasattr(kind, "split"), f"{self.name} is not a splitter")
        assert kind is not None
        return kind(**self.arguments)

    def revived(self) -> Any:
        """The original, if that needs no import: a model must open where scikit-learn is not installed."""
        return self.original() if self.name is not None and "sklearn.model_selection" in sys.modules else self
