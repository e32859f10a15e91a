"""PyBullet, without what it prints from C."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

__all__ = ["pybullet", "silenced"]


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what the process writes to its standard output and error."""
    flush_c_streams = ctypes.CDLL(None).fflush
    sys.stdout.flush()
    flush_c_streams(None)
    originals = {stream: os.dup(stream) for stream in (1, 2)}
    with Path(os.devnull).open("wb") as nowhere:
        for stream in originals:
            os.dup2(nowhere.fileno(), stream)
    try:
        yield
    finally:
        flush_c_streams(None)
        for stream, original in originals.items():
            os.dup2(original, stream)
            os.close(original)


with silenced():
    import pybullet
