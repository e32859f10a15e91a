"""All the usable flying in some logs, on one even clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, runs
from lfd_ros.dynamics.channels import completed, delayed_inputs, modelled_channels
from lfd_ros.dynamics.model import LONGEST_DELAY, SHORTEST_LAG
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.flights.sampling import gaps, interpolated, usual_step
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.faults import GAP, Mask, faults
from lfd_ros.learning.noise import measure_noise
from lfd_ros.skills.vehicle import Vehicle

STEP = SHORTEST_LAG
# All in s. A stretch has to hold a delay's worth of inputs and then a prediction.
SHORTEST_STRETCH = 1.0
LEAST_FLYING = 3.0
SLOWEST_LOG = 0.25
PIECE = 20.0
# Commands change faster than this, so a log with longer steps holds only samples of them.
SAMPLED_STEP_S = 0.015
# The rows between two flights, so that no delay reaches from one to the other.
SEPARATION = round(LONGEST_DELAY / STEP)
TOO_SHORT = "too little lies between other faults"


class Omission(NamedTuple):
    flight: str
    reason: str
    spans: list[list[float]]
    """From and to, in seconds since the flight's first row."""

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)


@dataclass(frozen=True, eq=False)
class Record:
    flight: Flight
    """The flights end to end, `STEP` apart, with rows of NaN between them and for what is left out."""
    channels: list[str]
    """What the logs show. The other channels are level and at rest."""
    log_step: float
    """The step of the slowest log, in s."""
    omissions: list[Omission]
    sources: list[Flight]
    """The flights that it holds, as they were given."""
    takes: NDArray[np.intp]
    """For each row, which of `sources` it is from."""
    stamps: Array
    """For each row, its time in that flight."""
    noise: Array
    """As in a model."""

    @property
    def shows_wind(self) -> bool:
        """Other inputs than the standard command have a trim, which takes up the wind."""
        return "velocity" in self.channels and self.flight.input_names == COMMAND_NAMES

    @property
    def usable(self) -> Mask:
        return np.isfinite(self.flight.rates[:, 0])

    def sampled(self, seconds: float) -> Record:
        """About that much of the flying at most, in evenly spread pieces."""
        usable = self.usable
        pieces = np.cumsum(usable) * STEP // PIECE
        share = min(seconds / (usable.sum() * STEP), 1.0)
        kept = usable & (np.floor((pieces + 1) * share) > np.floor(pieces * share))
        rows = np.convolve(kept, np.ones(SEPARATION + 1))[: len(kept)] > 0
        flight = self.without(~kept).flight[rows]
        flight = replace(flight, times=self.flight.times[: len(flight)])
        return replace(self, flight=flight, takes=self.takes[rows], stamps=self.stamps[rows])

    def without(self, rows: slice | Mask) -> Record:
        states, inputs = self.flight.states.copy(), self.flight.inputs.copy()
        states[rows], inputs[rows] = np.nan, np.nan
        return replace(self, flight=replace(self.flight, states=states, inputs=inputs))


def pooled(flights: Sequence[Flight], vehicle: Vehicle) -> Record:
    flights, channels, omissions = _comparable(flights)
    evened, noise = [_evened(flight) for flight in flights], measure_noise(flights)
    found = faults([each for each, _ in evened], channels, vehicle, noise)
    tables = []
    for (flight, stamps), reasons in zip(evened, found, strict=True):
        spoilt = np.any(list(reasons.values()), axis=0)
        reasons[TOO_SHORT] = np.zeros(len(flight), dtype=bool)
        for start, end in runs(~spoilt):
            reasons[TOO_SHORT][start:end] = (end - start) * STEP < SHORTEST_STRETCH
        for reason, rows in reasons.items():
            # A row or two at either end of a log is often incomplete, and not worth a word.
            if rows.sum() > 2 * (reason == GAP):
                omissions.append(Omission(flight.name, reason, stamps[runs(rows)].round(2).tolist()))
        table = np.c_[completed(flight.states, channels), flight.inputs]
        table[spoilt | reasons[TOO_SHORT]] = np.nan
        tables += [table, np.full((SEPARATION, table.shape[1]), np.nan)]

    table = np.concatenate(tables)
    whole = Flight(np.arange(len(table), dtype=float) * STEP, table[:, :13], table[:, 13:], flights[0].input_names)
    clocks = [
        flight.times[0] + np.pad(stamps[:-1], (0, SEPARATION), mode="edge")
        for flight, (_, stamps) in zip(flights, evened, strict=True)
    ]
    takes = np.repeat(np.arange(len(flights)), list(map(len, clocks)))
    log_step = max(usual_step(flight.times) for flight in flights)
    record = Record(whole, channels, log_step, omissions, flights, takes, np.concatenate(clocks), noise)
    if (seconds := record.usable.sum() * STEP) < LEAST_FLYING:
        worst = max(omissions, key=lambda omission: omission.seconds, default=None)
        cause = f": for {worst.seconds:.1f} s of {worst.flight}, {worst.reason}" if worst else ""
        raise LfdError(f"learning the dynamics needs {LEAST_FLYING:g} s of flying, and has {seconds:.1f} s{cause}")
    return record


def _comparable(flights: Sequence[Flight]) -> tuple[list[Flight], list[str], list[Omission]]:
    """The flights that show the most, what they show, and the others."""
    if not flights:
        raise LfdError("learning the dynamics needs at least one flight")
    # Demonstrations of the path alone may lie among flights that show the dynamics.
    driven = [flight for flight in flights if flight.has("inputs") and flight.has("rates")] or flights
    omissions = [
        Omission(flight.name, "it lacks inputs or rates, which others have", [[0.0, flight.duration]])
        for flight in flights
        if flight not in driven
    ]
    flights = driven
    for flight in flights:
        flight.require("inputs", "rates", purpose="learning the dynamics")
        if flight.input_names != flights[0].input_names:
            raise LfdError(
                f"the inputs of {flights[0].name} are {', '.join(flights[0].input_names)}, "
                f"but those of {flight.name} are {', '.join(flight.input_names)}. One model takes one set."
            )
        if (step := usual_step(flight.times)) > SLOWEST_LOG:
            raise LfdError(
                f"{flight.name} has a row every {step:g} s, and the dynamics need one every {SLOWEST_LOG:g} s or "
                "sooner. If its times are not in seconds, give their unit in a map."
            )
    channels = max(map(modelled_channels, flights), key=len)
    kept = []
    for flight in flights:
        if missing := channels[len(modelled_channels(flight)) :]:
            omissions.append(Omission(flight.name, f"it has no {missing[0]}, as others do", [[0.0, flight.duration]]))
        else:
            kept.append(flight)
    return kept, channels, omissions


def _evened(flight: Flight) -> tuple[Flight, NDArray[np.float64]]:
    """The flight at every `STEP` with long gaps cut short, and the time in the log of each row and of the end."""
    times = flight.times - flight.times[0]
    cuts = np.flatnonzero(gaps(times) & (np.diff(times) > 2 * SHORTEST_STRETCH))
    pieces = zip(times[np.r_[0, cuts + 1]], np.r_[times[cuts] + SHORTEST_STRETCH, times[-1]], strict=True)
    at = np.concatenate(
        [start + STEP * np.arange(max(int((end - start) / STEP + 1e-3), 1) + 1) for start, end in pieces]
    )
    timed = replace(flight, times=times)
    even = replace(timed.resampled(at), times=STEP * np.arange(len(at), dtype=float), inputs=_inputs_at(timed, at))
    return even, np.r_[at, at[-1]]


def input_step(flight: Flight) -> float:
    """The time between samples of the inputs, in s, also where a log repeats each sample over several rows."""
    known = flight[np.flatnonzero(np.isfinite(flight.inputs).all(axis=1))]
    holds = np.diff(known.times[_new_samples(known)])
    # A stick that is held still makes long steps too, but not even ones.
    if len(holds) and (usual := np.median(holds)) < min(1.5 * np.quantile(holds, 0.1), 1.1 * SLOWEST_LOG):
        return float(usual)
    return usual_step(known.times)


def _new_samples(flight: Flight) -> Mask:
    return np.asarray(np.diff(flight.inputs, axis=0, prepend=np.nan).any(axis=1))


def _inputs_at(flight: Flight, times: Array) -> Array:
    """A slow log only samples the command. Holding each sample would make it late by half a step."""
    held = delayed_inputs(flight, times, 0.0)
    if flight.input_names not in (COMMAND_NAMES, THROTTLE_NAMES) or input_step(flight) < SAMPLED_STEP_S:
        return held
    known = flight[np.flatnonzero(np.isfinite(flight.inputs).all(axis=1))]
    samples = known[_new_samples(known)]
    smooth = interpolated(samples.times, samples.inputs, times)
    return np.where(np.isnan(held + smooth), held, smooth)
