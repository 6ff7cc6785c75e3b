"""Decodes many images at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

_THREAD_COUNT = 6  # more gain nothing: part of the work holds the GIL


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], title: str
) -> Iterator[Result]:
    """Yield `function(item)` in order, with a progress bar."""
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        yield from tqdm(pool.map(function, items), title, len(items), disable=None, leave=False)
