"""The rehearsal of a skill as it would be flown now: through this autopilot and its link, and in this wind."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from lfd_ros.arrays import Array
from lfd_ros.control.mpc import ControlLaw
from lfd_ros.dynamics.features import force_features
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.quaternion import to_body
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2, ORIENTATION, at_rest
from lfd_ros.safety.gate import find_problem
from lfd_ros.safety.rehearsal import Rehearsal, Scenario
from lfd_ros.safety.scenarios import BREEZE_M_S, USUAL_TURBULENCE, draw_scenarios
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.skills.skill import Skill

# Measurements are rounded to these steps, so that few rehearsals are needed. The margin covers half a step of delay.
WIND_STEP_M_S = 1.0
DELAY_STEP_S = 0.02


def estimate_wind(plant: Model, lean: tuple[float, float], heading: float) -> float:
    """The level wind, in m/s, in which `plant` would hover with that lean."""
    east, north = lean
    facing, still = at_rest((0.0, 0.0, 0.0), heading)[ORIENTATION].tolist(), (0.0, 0.0, 0.0)
    up = np.array(to_body(facing, (-east, -north, math.sqrt(1 - east**2 - north**2))))

    def find_imbalance(unknowns: Array) -> Array:
        airspeed, thrust = unknowns[:3], unknowns[3]
        features = force_features(airspeed, still, still, COMMAND_NAMES, {"thrust": thrust})
        return np.asarray(np.r_[plant.force @ list(features.values()) - GRAVITY_M_S2 * up, airspeed @ up])

    return float(np.linalg.norm(least_squares(find_imbalance, [0.0, 0.0, 0.0, GRAVITY_M_S2]).x[:3]))


class SiteRehearsal:
    """Flies each set of conditions once. The skill has passed the gate."""

    def __init__(self, skill: Skill, law: ControlLaw) -> None:
        self._skill, self._rehearsal, self._scenarios = skill, Rehearsal(skill, law), draw_scenarios(skill)
        self._found: dict[tuple[object, ...], str | None] = {}

    def find_problems(self, autopilot: AutopilotTraits, heading: float) -> list[str]:
        delay = DELAY_STEP_S * round(autopilot.link_delay / DELAY_STEP_S)
        through = replace(self._scenarios.margins[0], link_delay=delay)
        if problem := self._fly(replace(through, name=f"{through.name}, behind a link of {1000 * delay:.0f} ms")):
            return [f"{problem}. Shorten the link's delay, or raise the cost's r"]
        calm = replace(self._scenarios.calm, link_delay=delay, rate_slews=autopilot.rate_slews)
        if any(calm.rate_slews) and (problem := self._fly(replace(calm, name="through this autopilot"))):
            return [f"{problem}. Raise ATC_ACCEL_R_MAX, _P_MAX and _Y_MAX (from 4.7, ATC_ACC_), or fly it slower"]
        plant = self._scenarios.windy_plant
        wind = WIND_STEP_M_S * math.ceil(estimate_wind(plant, autopilot.lean, heading) / WIND_STEP_M_S)
        # Every margin of the gate allows for a breeze, and a hover's lean cannot tell one from a crooked sensor.
        if wind > BREEZE_M_S:
            name = f"in the {wind:g} m/s of wind that the hover shows"
            windy = replace(calm, name=name, plant=plant, wind=wind, gusts=USUAL_TURBULENCE * wind, seed=round(wind))
            if problem := self._fly(replace(windy, strains_thrust=True, seed=0)) or self._fly(windy):
                return [f"{problem}. Wait for less wind"]
        return []

    def _fly(self, scenario: Scenario) -> str | None:
        key = scenario.name, scenario.link_delay, scenario.rate_slews, scenario.strains_thrust
        if key not in self._found:
            problem = find_problem(self._skill, scenario, self._rehearsal.fly(scenario))
            self._found[key] = problem and problem[0].lower() + problem[1:].removesuffix(".")
        return self._found[key]
