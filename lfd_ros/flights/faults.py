"""The faults of a flight's samples, as every command names them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import MIN_GAP_S


class Fault(NamedTuple):
    """One kind of fault, and where it is."""

    cause: str
    number: int
    spans: list[list[float]]
    """From and to, in seconds since the flight's first row."""
    place: str = ""

    def __str__(self) -> str:
        when = f" at {self.spans[0][0]:.2f} s" if self.spans else ""
        where = f" ({self.place})" if self.place else ""
        return (
            f"{self.cause}: {f'{self.number} times, first' if self.number > 1 else 'once'}{when}{where}".removesuffix(
                ", first"
            )
        )


def list_faults(flight: Flight) -> list[Fault]:
    """Its damage and its jumps."""
    times: dict[str, list[float]] = {}
    for damage in flight.damage:
        times.setdefault(damage.cause, []).extend(damage.times.tolist())
    for channel in CHANNELS:
        inside = (jump for jump in flight.jumps if flight.times[0] <= jump.time <= flight.times[-1])
        times[f"the {channel} jumps or is reset"] = [jump.time for jump in inside if jump.channel == channel]
    places = {damage.cause: damage.place for damage in reversed(flight.damage)}
    return [
        Fault(
            cause,
            len(cases),
            _join(np.clip(np.subtract(cases, flight.times[0]), 0, flight.duration)),
            places.get(cause, ""),
        )
        for cause, cases in times.items()
        if cases
    ]


def _join(times: Array) -> list[list[float]]:
    known = np.sort(times[np.isfinite(times)]).round(2)
    starts, ends = np.diff(known, prepend=-np.inf) > MIN_GAP_S, np.diff(known, append=np.inf) > MIN_GAP_S
    return list(np.c_[known[starts], known[ends]].tolist())
