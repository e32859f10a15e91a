"""Parts of a flight, by time and by flight mode."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import MAX_DAMAGED_SHARE, Damage
from lfd_ros.flights.flight import Flight


class ModeSpan(NamedTuple):
    """A stretch in one flight mode. Times are seconds since the flight's first row."""

    mode: str
    start: float
    end: float


def mode_spans(flight: Flight) -> list[ModeSpan]:
    """Each stretch in one flight mode, in order."""
    times = np.clip([time - flight.times[0] for time, _ in flight.modes] + [math.inf], 0.0, flight.duration).tolist()
    spans = [ModeSpan(mode, times[index], times[index + 1]) for index, (_, mode) in enumerate(flight.modes)]
    return [span for span in spans if span.end > span.start]


def select_stretch(
    flight: Flight, start: float | None = None, end: float | None = None, mode: str | None = None
) -> Flight:
    """The rows from `start` to `end` seconds after the first that are in `mode`, which may list several with commas."""
    if start is None and end is None and mode is None:
        return flight
    elapsed = (flight.times - flight.times[0]).round(6)
    start, end = start or 0.0, math.inf if end is None else end
    rows = (elapsed >= start) & (elapsed <= end)
    if mode is not None:
        flown = dict.fromkeys(span.mode for span in mode_spans(flight))
        wanted = _names(mode)
        if not wanted & set(flown):
            held = f"Its modes are {', '.join(flown)}" if flown else "It holds no flight modes"
            raise LfdError(f"{flight.name} is never in the mode {mode}. {held}")
        chosen = np.array([False, *(name in wanted for _, name in flight.modes)])
        rows &= chosen[np.searchsorted([time for time, _ in flight.modes], flight.times, side="right")]
    if rows.sum() < 2:
        raise LfdError(
            f"{flight.name} has nothing{f' in {mode}' if mode else ''} from {start:g} to {end:g} s. "
            f"Times count from its first row, and it lasts {flight.duration:.1f} s."
        )
    stretch = replace(flight, damage=())[rows]
    for damage in flight.damage:
        nearest = np.rint(np.interp(np.nan_to_num(damage.times), flight.times, np.arange(len(flight)))).astype(int)
        if (inside := rows[nearest] | np.isnan(damage.times)).any():
            # A short stretch is allowed one case, as the whole log is.
            samples = max(damage.samples * rows.mean(), min(damage.samples, 1 / MAX_DAMAGED_SHARE))
            kept = damage._replace(times=damage.times[inside], samples=samples)
            if not inside[0]:
                first = np.nanmin(kept.times, initial=np.inf) - flight.times[0]
                cause = damage.cause.partition(",")[0]
                refusal = f"{flight.name}: {cause}, {inside.sum()} times from {first:.2f} s on. Choose another stretch"
                kept = Damage(kept.cause, kept.times, "", refusal, samples)
            stretch = replace(stretch, damage=(*stretch.damage, kept))
    return stretch


def split_by_mode(flight: Flight, mode: str) -> list[Flight]:
    """The stretch of a flight in `mode`, cut wherever another mode came between."""
    departures = [time for time, name in flight.modes if name not in _names(mode)]
    cuts = np.searchsorted(flight.times, departures)
    parts = [flight[rows] for rows in np.split(np.arange(len(flight)), cuts) if len(rows) > 1]
    if len(parts) == 1:
        return parts
    return [replace(part, name=f"{flight.name} part {number}") for number, part in enumerate(parts, start=1)]


def _names(mode: str) -> set[str]:
    return {name.strip().upper() for name in mode.split(",")}
