"""Which flights carried the same load. One model has one mass, so it must not be fitted to several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.wind import WindFit
from lfd_ros.learning.dynamics.windows import PredictionWindows
from lfd_ros.learning.logs.dataset import build_dataset
from lfd_ros.skills.provenance import Load
from lfd_ros.skills.skill import Skill

# A battery sags by less than this share.
MIN_LOAD_CHANGE = 0.08
NUDGE = 0.01


def compare_loads(flights: Sequence[Flight], skill: Skill) -> tuple[Load, list[Flight]]:
    """The `Load`, and the flights that had the load of the last one that shows it."""
    shares = np.array([_force_share(flight, skill) for flight in flights])
    if not len(known := np.flatnonzero(shares > 0)):
        return Load(), list(flights)
    differs = np.abs(shares / shares[known, None] - 1) > MIN_LOAD_CHANGE
    most, last = differs[(differs @ [flight.duration for flight in flights]).argmin()], differs[-1]
    scale = np.nanmean(shares[~last]) / np.nanmean(shares[~most]) if most[known[-1]] else 1.0
    return Load(left_out=tuple(np.flatnonzero(most).tolist()), force_scale=round(float(scale), 4)), list(
        compress(flights, ~last)
    )


def _force_share(flight: Flight, skill: Skill) -> float:
    """The force per mass in `flight` over that of the skill's model. NaN if the flight cannot show it."""
    try:
        dataset = build_dataset([flight], skill.vehicle)
    except LfdError:
        return np.nan
    if not dataset.shows_wind:
        return np.nan
    wind, stronger = (
        WindFit.fit(PredictionWindows(dataset), skill.model),
        replace(skill.model, force=(1 + NUDGE) * skill.model.force),
    )
    errors, nudged = (
        wind.errors(model)[:, -1, dataset.channels.index("velocity")] for model in (skill.model, stronger)
    )
    slopes = (nudged - errors) / NUDGE
    return float(1 - np.median(np.sum(slopes * errors, axis=1) / (np.sum(slopes**2, axis=1) + 1e-12)))
