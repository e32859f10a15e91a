"""What was wrong with a log's samples. It costs those samples, and is counted."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError

Place = Callable[[int], str]
"""Says where a row is in its file, such as "hover.csv, row 412"."""

MAX_DAMAGED_SHARE = 0.05  # More is not damage, but another format or a mistake, and is refused.
CUT_OFF = "the log was cut off, and is read as far as it goes"
UNREADABLE = "the log is damaged, and what cannot be read is left out"


class Damage(NamedTuple):
    """One kind of fault."""

    cause: str
    times: Array
    """Of each case, on the flight's clock. NaN where that is not known."""
    place: str = ""
    """Of the first case in the file, if that is known."""
    refusal: str = ""
    """The error, if the cases are too many"""
    samples: float = math.inf
    """among this many samples."""


def at_times(cause: str, times: ArrayLike) -> tuple[Damage, ...]:
    """Nothing, if there are no `times`."""
    return (Damage(cause, cases),) if len(cases := np.array(times, dtype=float)) else ()


def at_rows(cause: str, rows: Mask, times: Array, place: Place) -> tuple[Damage, ...]:
    """Nothing, if no row is chosen."""
    return (Damage(cause, times[rows], place(int(rows.argmax()))),) if rows.any() else ()


def limit_damage(damage: tuple[Damage, ...], samples: int, refusal: str) -> tuple[Damage, ...]:
    """`damage`, for `check_damage` to refuse if it is too much of the stretch that is asked for."""
    return tuple(each._replace(refusal=refusal, samples=samples) for each in damage)


def check_damage(damage: Iterable[Damage]) -> None:
    """Raise if there is too much of one kind."""
    for each in damage:
        if not is_tolerable(len(each.times), each.samples):
            raise LfdError(each.refusal)


def is_tolerable(damaged: int, total: float) -> bool:
    """In a file of a few rows, each one matters."""
    return damaged <= MAX_DAMAGED_SHARE * total
