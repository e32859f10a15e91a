"""All the usable flying, on one even clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lfd_ros.dynamics.model import LONGEST_DELAY, SHORTEST_LAG
from lfd_ros.dynamics.prediction import completed, delayed_inputs, modelled_channels
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.sampling import usual_step
from lfd_ros.skills.vehicle import Vehicle

STEP = SHORTEST_LAG


@dataclass(frozen=True, eq=False)
class Record:
    flight: Flight
    channels: list[str]
    log_step: float


def pooled(flights: Sequence[Flight], vehicle: Vehicle) -> Record:
    if not flights:
        raise LfdError("learning the dynamics needs at least one flight")
    for flight in flights:
        flight.require("inputs", "rates", purpose="learning the dynamics")
    channels = min(map(modelled_channels, flights), key=len)
    tables = []
    for flight in flights:
        flight = replace(flight, times=flight.times - flight.times[0])
        times = np.arange(int(flight.duration / STEP + 1e-3) + 1) * STEP
        table = np.c_[completed(flight.resampled(times).states, channels), delayed_inputs(flight, times, 0.0)]
        tables += [table, np.full((round(LONGEST_DELAY / STEP), table.shape[1]), np.nan)]
    table = np.concatenate(tables)
    table[np.isnan(table).any(axis=1)] = np.nan
    whole = Flight(np.arange(len(table)) * STEP, table[:, :13], table[:, 13:], flights[0].input_names)
    return Record(whole, channels, max(usual_step(flight.times) for flight in flights))
