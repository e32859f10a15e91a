"""Which flights carried the same load. One model has one mass, so it must not be fitted to several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.wind import Wind
from lfd_ros.learning.dynamics.windows import Windows
from lfd_ros.learning.record import pooled
from lfd_ros.skills.skill import Skill

# A battery sags by less than this share.
LEAST_CHANGE = 0.08
NUDGE = 0.01


def find_other_loads(flights: Sequence[Flight], skill: Skill) -> list[int]:
    """The indices of the flights in which the vehicle was clearly lighter or heavier than in the last."""
    shares = np.array([_force_share(flight, skill) for flight in flights])
    return np.flatnonzero(np.abs(shares / shares[-1:] - 1) > LEAST_CHANGE).tolist()


def _force_share(flight: Flight, skill: Skill) -> float:
    """The force per mass in `flight` over that of the skill's model. NaN if the flight cannot show it."""
    try:
        record = pooled([flight], skill.vehicle)
    except LfdError:
        return np.nan
    if not record.shows_wind:
        return np.nan
    wind, stronger = Wind.fit(Windows(record), skill.model), replace(skill.model, force=(1 + NUDGE) * skill.model.force)
    errors, nudged = (wind.errors(model)[:, -1, record.channels.index("velocity")] for model in (skill.model, stronger))
    slopes = (nudged - errors) / NUDGE
    return float(1 - np.median(np.sum(slopes * errors, axis=1) / (np.sum(slopes**2, axis=1) + 1e-12)))
