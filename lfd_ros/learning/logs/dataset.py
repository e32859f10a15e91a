"""All the usable flying in some logs, on one even clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array, Mask, find_runs
from lfd_ros.dynamics.channels import delayed_inputs, fill_channels, modelled_channels
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.flights.sampling import find_gap_steps, interpolate, usual_step
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.logs.bad_rows import GAP, find_bad_rows
from lfd_ros.learning.logs.noise import measure_noise
from lfd_ros.vehicle.file import MAX_DELAY_S, MIN_LAG_S, Vehicle

DATASET_STEP_S = MIN_LAG_S
MIN_STRETCH_S = 1.0  # A stretch has to hold a delay's worth of inputs, and then a prediction.
MIN_FLYING_S = 3.0
MAX_LOG_STEP_S = 0.25
PIECE_S = 20.0  # A long dataset is thinned in pieces of this length.
# Commands change faster than this, so a log with longer steps holds only samples of them.
SAMPLED_STEP_S = 0.015
# The rows between two flights, so that no delay reaches from one to the other.
SEPARATION_ROWS = round(MAX_DELAY_S / DATASET_STEP_S)
TOO_SHORT = "too little lies between other faults"


class Omission(NamedTuple):
    """What was left out of one flight, and why."""

    flight: str
    reason: str
    spans: list[list[float]]
    """From and to, in seconds since the flight's first row."""

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The free flight in some logs, ready for system identification."""

    flight: Flight
    """The flights end to end, `DATASET_STEP_S` apart, with rows of NaN between them and for what is left out."""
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

    def sampled(self, seconds: float) -> Dataset:
        """About that much of the flying at most, in evenly spread pieces."""
        usable = self.usable
        pieces = np.cumsum(usable) * DATASET_STEP_S // PIECE_S
        share = min(seconds / (usable.sum() * DATASET_STEP_S), 1.0)
        kept = usable & (np.floor((pieces + 1) * share) > np.floor(pieces * share))
        rows = np.convolve(kept, np.ones(SEPARATION_ROWS + 1))[: len(kept)] > 0
        flight = self.without(~kept).flight[rows]
        flight = replace(flight, times=self.flight.times[: len(flight)])
        return replace(self, flight=flight, takes=self.takes[rows], stamps=self.stamps[rows])

    def without(self, rows: slice | Mask) -> Dataset:
        states, inputs = self.flight.states.copy(), self.flight.inputs.copy()
        states[rows], inputs[rows] = np.nan, np.nan
        return replace(self, flight=replace(self.flight, states=states, inputs=inputs))


def build_dataset(flights: Sequence[Flight], vehicle: Vehicle) -> Dataset:
    """Raises if the flights have different inputs, or too little free flight."""
    flights, channels, omissions = _keep_comparable(flights)
    evened, noise = [_resample_flight(flight) for flight in flights], measure_noise(flights)
    landed = [
        flight.find_landed(flight.times[0] + stamps[:-1]) for flight, (_, stamps) in zip(flights, evened, strict=True)
    ]
    found = find_bad_rows([each for each, _ in evened], landed, channels, vehicle, noise)
    tables = []
    for (flight, stamps), reasons in zip(evened, found, strict=True):
        spoilt = np.any(list(reasons.values()), axis=0)
        reasons[TOO_SHORT] = np.zeros(len(flight), dtype=bool)
        for start, end in find_runs(~spoilt):
            reasons[TOO_SHORT][start:end] = (end - start) * DATASET_STEP_S < MIN_STRETCH_S
        for reason, rows in reasons.items():
            # A row or two at either end of a log is often incomplete, and not worth a word.
            if rows.sum() > 2 * (reason == GAP):
                omissions.append(Omission(flight.name, reason, stamps[find_runs(rows)].round(2).tolist()))
        table = np.c_[fill_channels(flight.states, channels), flight.inputs]
        table[spoilt | reasons[TOO_SHORT]] = np.nan
        tables += [table, np.full((SEPARATION_ROWS, table.shape[1]), np.nan)]

    table = np.concatenate(tables)
    whole = Flight(
        np.arange(len(table), dtype=float) * DATASET_STEP_S, table[:, :13], table[:, 13:], flights[0].input_names
    )
    clocks = [
        flight.times[0] + np.pad(stamps[:-1], (0, SEPARATION_ROWS), mode="edge")
        for flight, (_, stamps) in zip(flights, evened, strict=True)
    ]
    takes = np.repeat(np.arange(len(flights)), list(map(len, clocks)))
    log_step = max(usual_step(flight.times) for flight in flights)
    dataset = Dataset(whole, channels, log_step, omissions, flights, takes, np.concatenate(clocks), noise)
    if (seconds := dataset.usable.sum() * DATASET_STEP_S) < MIN_FLYING_S:
        worst = max(omissions, key=lambda omission: omission.seconds, default=None)
        cause = f": for {worst.seconds:.1f} s of {worst.flight}, {worst.reason}" if worst else ""
        raise LfdError(f"learning the dynamics needs {MIN_FLYING_S:g} s of flying, and has {seconds:.1f} s{cause}")
    return dataset


def _keep_comparable(flights: Sequence[Flight]) -> tuple[list[Flight], list[str], list[Omission]]:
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
        if (step := usual_step(flight.times)) > MAX_LOG_STEP_S:
            raise LfdError(
                f"{flight.name} has a row every {step:g} s, and the dynamics need one every {MAX_LOG_STEP_S:g} s or "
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


def _resample_flight(flight: Flight) -> tuple[Flight, NDArray[np.float64]]:
    """The flight every `DATASET_STEP_S` with long gaps cut short, and the log's time at each row and at the end."""
    times = flight.times - flight.times[0]
    cuts = np.flatnonzero(find_gap_steps(times) & (np.diff(times) > 2 * MIN_STRETCH_S))
    pieces = zip(times[np.r_[0, cuts + 1]], np.r_[times[cuts] + MIN_STRETCH_S, times[-1]], strict=True)
    at = np.concatenate(
        [
            start + DATASET_STEP_S * np.arange(max(int((end - start) / DATASET_STEP_S + 1e-3), 1) + 1)
            for start, end in pieces
        ]
    )
    timed = replace(flight, times=times)
    even = replace(
        timed.resampled(at), times=DATASET_STEP_S * np.arange(len(at), dtype=float), inputs=_inputs_at(timed, at)
    )
    return even, np.r_[at, at[-1]]


def input_step(flight: Flight) -> float:
    """The time between samples of the inputs, in s, also where a log repeats each sample over several rows."""
    known = flight[np.flatnonzero(np.isfinite(flight.inputs).all(axis=1))]
    holds = np.diff(known.times[_new_samples(known)])
    # A stick that is held still makes long steps too, but not even ones.
    if len(holds) and (usual := np.median(holds)) < min(1.5 * np.quantile(holds, 0.1), 1.1 * MAX_LOG_STEP_S):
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
    smooth = interpolate(samples.times, samples.inputs, times)
    return np.where(np.isnan(held + smooth), held, smooth)
