"""The garbage collector's settings. A process that is ours alone can change them, which the API must not."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    """Imports and loading make many objects that last, which the collector would walk over and over, and at exit."""
    gc.set_threshold(1_000_000, 50)
    atexit.register(gc.freeze)


@contextmanager
def collecting_often() -> Iterator[None]:
    """For a run, whose requests make garbage all the time. What is loaded already is left out of each collection."""
    threshold = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(5_000, 20)
    try:
        yield
    finally:
        gc.set_threshold(*threshold)
        gc.unfreeze()
