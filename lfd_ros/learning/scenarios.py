"""What the gate flies a skill on. A model flies well on itself, so the plants come from the flights, not the skill."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lfd_ros.dynamics.library import AIRSPEED, feature_names
from lfd_ros.dynamics.model import LONGEST_DELAY, LONGEST_LAG, SHORTEST_LAG, Model
from lfd_ros.errors import LfdError
from lfd_ros.flights.sampling import usual_step
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY
from lfd_ros.learning.dynamics.findings import NOTABLE_WIND_M_S
from lfd_ros.learning.dynamics.learn import LATE_TOLERANCE_S, Identification, identify
from lfd_ros.learning.dynamics.terms import FLAP_HEIGHT_M, FLAP_TERMS, USUAL_DRAG_1_S
from lfd_ros.learning.payload import Load
from lfd_ros.learning.record import SLOWEST_LOG
from lfd_ros.learning.rehearsal import Scenario
from lfd_ros.learning.yaw_offset import suspect_compass_error
from lfd_ros.skills.skill import Skill

# Beyond the wind of its own flights, a skill is tried in these, until it fails in one.
WINDS_M_S = (4.0, 8.0, 12.0)
LEAST_WIND_STEP_M_S = 1.5
# Gusts as a share of the wind, where the flights do not show it; and the least and the most that they can show.
USUAL_TURBULENCE = 0.2
TURBULENCE_RANGE = (0.1, 0.25)
# Enough to start any oscillation.
LIGHT_GUSTS_M_S = 0.3
# The controller follows the wind more keenly once there is some, which takes away margin.
BREEZE_M_S = 3.0
EXTRA_DELAY_S = 0.04
# A log that is too slow to show a lag may hide one as long as this.
HIDDEN_LAG_S = 0.07


@dataclass(frozen=True)
class Scenarios:
    """A skill must fly the first three kinds."""

    calm: Scenario
    taught: Scenario | None
    """In the median wind of the flights, unless that is calm."""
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
    models = evidence.refits if evidence else [skill.model] * 3
    plants = list(map(_with_drag, models))
    winds = evidence.winds if evidence else []
    usual, turbulence = float(np.median([wind.speed for wind in winds] or [0.0])), USUAL_TURBULENCE
    if is_windy := usual >= NOTABLE_WIND_M_S:
        turbulence = np.clip(sum(wind.gusts for wind in winds) / sum(wind.speed for wind in winds), *TURBULENCE_RANGE)

    def in_wind(speed: float) -> Scenario:
        return Scenario(f"in {speed:.1f} m/s of wind", plants[1], speed, turbulence * speed, seed=round(speed))

    nominal = skill.vehicle.nominal.model
    margins = list(_draw_margins(plants[2], plants[0], nominal, evidence, max([0.0, *(wind.speed for wind in winds)])))
    if angle := suspect_compass_error(skill.flights):
        name = f"with the compass error of {abs(np.degrees(angle)):.0f}° that the flights suggest"
        margins.append(replace(margins[0], name=name, yaw_offset=angle))
    return Scenarios(
        Scenario("in calm air", models[0]),
        in_wind(usual) if is_windy else None,
        margins,
        [in_wind(speed) for speed in WINDS_M_S if speed > usual + LEAST_WIND_STEP_M_S],
        evidence,
        list(_remark(evidence, nominal)),
    )


def _draw_margins(
    fitted: Model, other: Model, nominal: Model, evidence: Identification | None, wind: float
) -> Iterator[Scenario]:
    """Plants that are wrong on purpose, from two refits. `wind` is the strongest of the flights, in m/s."""

    def margin(name: str, plant: Model, wind: float = 0.0) -> Scenario:
        return Scenario(f"on a vehicle {name}", plant, wind, LIGHT_GUSTS_M_S, is_margin=True)

    # A fit makes up for late stamps with a rotor that tilts the helpful way, so doubt in one is doubt in both.
    is_untimed = bool(evidence and not evidence.is_timed)
    is_doubtful = is_untimed or _may_be_stamped_late(evidence)
    flapping = _with_flapping(fitted, FLAP_TERMS if is_doubtful else evidence.unfitted if evidence else ())
    late = min(fitted.delay + EXTRA_DELAY_S, LONGEST_DELAY)
    livelier = _scale(flapping, 1.1, 1.2, 1.0, late)
    yield margin(f"10% lighter, livelier and {1000 * EXTRA_DELAY_S:.0f} ms later", livelier, BREEZE_M_S)
    slower = _scale(other, 0.9, 0.8, 1.3, min(other.delay, nominal.delay))
    if is_untimed:
        slower, hidden = (replace(each, rate_lag=max(each.rate_lag, HIDDEN_LAG_S)) for each in (slower, flapping))
        hidden = _scale(replace(hidden, thrust_lag=max(hidden.thrust_lag, HIDDEN_LAG_S)), 1.0, 1.2, 1.0, late)
        yield margin("with a lag that the logs would not show", hidden, BREEZE_M_S)
    yield replace(margin(f"10% heavier and slower, in {wind:.1f} m/s of wind", slower, wind), strains_thrust=True)
    # Only flights that show the timing, on one clock, can prove that the vehicle is quicker than its file says.
    if is_doubtful or not (evidence and evidence.model.response_time < nominal.response_time):
        force, delay = (flapping.force, (fitted.delay + late) / 2) if is_doubtful else (fitted.force, fitted.delay)
        plain = replace(nominal, force=force, noise=fitted.noise, delay=max(delay, nominal.delay))
        yield margin("with the nominal rate loop", plain, BREEZE_M_S * is_doubtful)


def _may_be_stamped_late(evidence: Identification | None) -> bool:
    """Smooth commands cannot tell a quick vehicle from late stamps."""
    return evidence is not None and evidence.apparent_delay < -LATE_TOLERANCE_S


def _remark(evidence: Identification | None, nominal: Model) -> Iterator[str]:
    if evidence is None:
        yield "No flight shows this vehicle, so the skill was rehearsed only on changes of its own model."
    elif _may_be_stamped_late(evidence) and evidence.model.response_time < nominal.response_time - EXTRA_DELAY_S / 2:
        yield (
            f"The rates answer in {1000 * evidence.model.response_time:.0f} ms, where the vehicle file says "
            f"{1000 * nominal.response_time:.0f} ms. The commands may be stamped late, so the skill must also fly "
            "a vehicle that is as slow as that. If it really is so quick, raise nominal.rate_gains."
        )


def _identify(skill: Skill) -> Identification | None:
    """From those of the skill's flights that can show the dynamics, for the load of the last."""
    load = Load(**skill.findings.get("dynamics", {}).get("load", {}))
    flights = [flight for flight in load.select(skill.flights) if flight.input_names == COMMAND_NAMES]
    try:
        found = identify([flight for flight in flights if usual_step(flight.times) <= SLOWEST_LOG], skill.vehicle)
    except LfdError:
        return None
    return replace(found, model=load.apply(found.model), refits=list(map(load.apply, found.refits)))


def _with_drag(model: Model) -> Model:
    """Every vehicle feels the wind, even if its flights were too slow to show how."""
    force = model.force.copy()
    if not force[:, AIRSPEED].any():
        force[:, AIRSPEED] = -USUAL_DRAG_1_S * np.eye(3)
    return replace(model, force=force)


def _with_flapping(model: Model, unproven: Collection[str]) -> Model:
    """A rotor that tilts takes away margin, so the plant has one unless the flights show how little it does."""
    force, features = model.force.copy(), feature_names(COMMAND_NAMES)[0]
    for axis, (term, sign) in enumerate(zip(FLAP_TERMS, (1, -1), strict=True)):
        if term in unproven:
            entry = axis, features.index(term.split(".")[2])
            force[entry] = sign * max(sign * force[entry], FLAP_HEIGHT_M / GRAVITY)
    return replace(model, force=force)


def _scale(model: Model, force: float, torque: float, lags: float, delay: float) -> Model:
    thrust_lag, rate_lag = np.clip(lags * np.array([model.thrust_lag, model.rate_lag]), SHORTEST_LAG, LONGEST_LAG)
    model = replace(model, force=force * model.force, torque=torque * model.torque)
    return replace(model, thrust_lag=thrust_lag, rate_lag=rate_lag, delay=delay)
