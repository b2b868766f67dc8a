"""The progress bar behind `verbose=True`."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(verbose: bool | int, unit: str, total: int | None) -> Iterator[Callable[[int], object] | None]:
    """Yields a function that advances the bar, or None when there is no bar."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
