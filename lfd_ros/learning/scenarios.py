"""What the gate flies a skill on. A model flies well on itself, so the plants come from the flights, not the skill."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lfd_ros.dynamics.library import AIRSPEED
from lfd_ros.dynamics.model import LONGEST_DELAY, LONGEST_LAG, SHORTEST_LAG, Model
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.learning.dynamics.findings import NOTABLE_WIND_M_S
from lfd_ros.learning.dynamics.learn import Identification, identify
from lfd_ros.learning.dynamics.terms import USUAL_DRAG_1_S
from lfd_ros.learning.rehearsal import Scenario
from lfd_ros.skills.skill import Skill

# Beyond the wind of its own flights, a skill is tried in these, until it fails in one.
WINDS_M_S = (4.0, 8.0, 12.0)
LEAST_WIND_STEP_M_S = 1.5
# Gusts as a share of the wind, where the flights do not show it; and the least and the most that they can show.
USUAL_TURBULENCE = 0.2
TURBULENCE_RANGE = (0.1, 0.3)
# Enough to start any oscillation.
LIGHT_GUSTS_M_S = 0.3
EXTRA_DELAY_S = 0.03
# A log that is too slow to show a lag may hide one as long as this.
HIDDEN_LAG_S = 0.07
# Lags that are shorter than a model allows look like a negative delay of up to this.
LATE_TOLERANCE_S = 0.03
NO_EVIDENCE = "No flight shows this vehicle, so the skill was rehearsed only on changes of its own model."


@dataclass(frozen=True)
class Scenarios:
    """A skill must fly the first three kinds."""

    calm: Scenario
    taught: Scenario | None
    """In the strongest wind of the flights, if they had any."""
    margins: list[Scenario]
    """Plants that are wrong on purpose."""
    stronger: list[Scenario]
    """In ever more wind."""
    evidence: Identification | None
    """None if no flight shows the vehicle. The plants are then the skill's own model."""
    remarks: list[str]
    """For users."""


def draw_scenarios(skill: Skill) -> Scenarios:
    evidence = _identify(skill)
    plants = [_with_drag(model) for model in (evidence.refits if evidence else [skill.model] * 3)]
    windy = [wind for wind in evidence.winds if wind.speed >= NOTABLE_WIND_M_S] if evidence else []
    strongest, turbulence = max((wind.speed for wind in windy), default=0.0), USUAL_TURBULENCE
    if windy:
        turbulence = np.clip(sum(wind.gusts for wind in windy) / sum(wind.speed for wind in windy), *TURBULENCE_RANGE)

    def in_wind(speed: float) -> Scenario:
        return Scenario(f"in {speed:.1f} m/s of wind", plants[1], speed, turbulence * speed, seed=round(speed))

    fitted, nominal = plants[2], skill.vehicle.nominal.model
    late, early = min(fitted.delay + EXTRA_DELAY_S, LONGEST_DELAY), min(fitted.delay, nominal.delay)
    margins = {
        f"10% lighter, livelier and {1000 * EXTRA_DELAY_S:.0f} ms later": _scale(fitted, 1.1, 1.2, 1.0, late),
        "10% heavier and slower": _scale(plants[0], 0.9, 0.8, 1.3, early),
    }
    remarks = [] if evidence else [NO_EVIDENCE]
    is_timed = evidence is not None and evidence.is_timed
    plain = replace(nominal, force=fitted.force, noise=fitted.noise, delay=max(fitted.delay, nominal.delay))
    # Only flights that show the timing, on one clock, can prove that the vehicle is quicker than its file says.
    if not (evidence and is_timed) or _response_time(nominal) <= _response_time(fitted):
        margins["with the nominal rate loop"] = plain
    elif evidence.apparent_delay < -LATE_TOLERANCE_S:
        margins["with the nominal rate loop"] = replace(plain, delay=plain.delay + EXTRA_DELAY_S)
        remarks.append(
            f"The rates answer in {1000 * _response_time(fitted):.0f} ms, where the vehicle file says "
            f"{1000 * _response_time(nominal):.0f} ms. The commands may be stamped late, so the skill must also fly "
            "a vehicle that is as slow as that. If it really is so quick, raise nominal.rate_gains."
        )
    if evidence and not is_timed:
        hidden = replace(fitted, rate_lag=max(HIDDEN_LAG_S, fitted.rate_lag))
        margins["with a lag that the logs would not show"] = _scale(hidden, 1.0, 1.2, 1.0, (fitted.delay + late) / 2)
    return Scenarios(
        Scenario("in calm air", evidence.refits[0] if evidence else skill.model),
        in_wind(strongest) if windy else None,
        [Scenario(f"on a vehicle {name}", plant, gusts=LIGHT_GUSTS_M_S) for name, plant in margins.items()],
        [in_wind(speed) for speed in WINDS_M_S if speed > strongest + LEAST_WIND_STEP_M_S],
        evidence,
        remarks,
    )


def _response_time(model: Model) -> float:
    """Of the slower of the roll and pitch rates, in s."""
    return float(model.delay + 1 / model.rate_gains.diagonal()[:2].min())


def _identify(skill: Skill) -> Identification | None:
    try:
        return identify([flight for flight in skill.flights if flight.input_names == COMMAND_NAMES], skill.vehicle)
    except LfdError:
        return None


def _with_drag(model: Model) -> Model:
    """Every vehicle feels the wind, even if its flights were too slow to show how."""
    force = model.force.copy()
    if not force[:, AIRSPEED].any():
        force[:, AIRSPEED] = -USUAL_DRAG_1_S * np.eye(3)
    return replace(model, force=force)


def _scale(model: Model, force: float, torque: float, lags: float, delay: float) -> Model:
    thrust_lag, rate_lag = np.clip(lags * np.array([model.thrust_lag, model.rate_lag]), SHORTEST_LAG, LONGEST_LAG)
    scaled = {"force": force * model.force, "torque": torque * model.torque}
    return replace(model, **scaled, thrust_lag=thrust_lag, rate_lag=rate_lag, delay=delay)
