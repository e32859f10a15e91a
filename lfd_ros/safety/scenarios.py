"""What the gate flies a skill on. A model flies well on itself, so the plants come from the flights, not the skill."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lfd_ros.dynamics.features import AIRSPEED, feature_names
from lfd_ros.dynamics.model import Model
from lfd_ros.dynamics.priors import FLAP_HEIGHT_M, FLAP_TERMS, NOTABLE_WIND_M_S, USUAL_DRAG_1_S
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.rehearsal import Scenario
from lfd_ros.skills.provenance import Identified
from lfd_ros.skills.skill import Skill
from lfd_ros.vehicle.file import MAX_DELAY_S, MAX_LAG_S, MIN_LAG_S

# Beyond the wind of its own flights, a skill is tried in these, until it fails in one.
WINDS_M_S = (4.0, 8.0, 12.0)
MIN_WIND_STEP_M_S = 1.5
USUAL_TURBULENCE = 0.2  # Gusts as a share of the wind, where the flights do not show it.
TURBULENCE_RANGE = (0.1, 0.25)  # The least and the most that flights can show.
# Enough to start any oscillation.
LIGHT_GUSTS_M_S = 0.3
# The controller follows the wind more keenly once there is some, which takes away margin.
BREEZE_M_S = 3.0
# A log that is too slow to show a lag may hide one as long as this.
HIDDEN_LAG_S = 0.07


@dataclass(frozen=True)
class Scenarios:
    """What the gate flies one skill in. It must pass all but the `stronger` ones."""

    calm: Scenario
    taught: Scenario | None
    """In the median wind of the flights, unless that is calm."""
    margins: list[Scenario]
    """Plants that are wrong on purpose."""
    stronger: list[Scenario]
    """In ever more wind."""
    remarks: list[str]
    """For users."""
    windy_plant: Model
    """The one that is flown in wind."""


def draw_scenarios(skill: Skill) -> Scenarios:
    """From what its flights showed. If none showed the vehicle, the plants are changes of the skill's own model."""
    evidence = skill.provenance.identified
    models = evidence.refits if evidence else (skill.model,) * 3
    plants = list(map(_with_drag, models))
    speeds, gusts = np.reshape(evidence.winds_m_s if evidence else (), (-1, 2)).T
    usual, turbulence = float(np.median(speeds.tolist() or [0.0])), USUAL_TURBULENCE
    if is_windy := usual >= NOTABLE_WIND_M_S:
        turbulence = np.clip(gusts.sum() / speeds.sum(), *TURBULENCE_RANGE)

    def in_wind(speed: float) -> Scenario:
        return Scenario(f"in {speed:.1f} m/s of wind", plants[1], speed, turbulence * speed, seed=round(speed))

    nominal, budget = Model.nominal(skill.vehicle.nominal), SafetyLimits.of(skill.vehicle).delay_budget_s
    margins = list(_draw_margins(plants[2], plants[0], nominal, evidence, speeds.max(initial=0.0), budget))
    if angle := skill.provenance.compass_error_rad:
        name = f"with the compass error of {abs(np.degrees(angle)):.0f}° that the flights suggest"
        margins.append(replace(margins[0], name=name, yaw_offset=angle))
    return Scenarios(
        Scenario("in calm air", models[0]),
        in_wind(usual) if is_windy else None,
        margins,
        [in_wind(speed) for speed in WINDS_M_S if speed > usual + MIN_WIND_STEP_M_S],
        list(_remark(evidence, nominal, budget)),
        plants[1],
    )


def _draw_margins(
    fitted: Model, other: Model, nominal: Model, evidence: Identified | None, wind: float, budget: float
) -> Iterator[Scenario]:
    """Plants that are wrong on purpose, from two refits, and some late by `budget` seconds.

    `wind` is the strongest of the flights, in m/s.
    """

    def margin(name: str, plant: Model, wind: float = 0.0) -> Scenario:
        return Scenario(f"on a vehicle {name}", plant, wind, LIGHT_GUSTS_M_S, is_margin=True)

    # A fit makes up for late stamps with a rotor that tilts the helpful way, so doubt in one is doubt in both.
    is_untimed = bool(evidence and not evidence.is_timed)
    is_doubtful = is_untimed or bool(evidence and evidence.may_be_stamped_late)
    flapping = _with_flapping(fitted, FLAP_TERMS if is_doubtful else evidence.unproven_flaps if evidence else ())
    late = min(fitted.delay + budget, MAX_DELAY_S)
    livelier = _scale(flapping, 1.1, 1.2, 1.0, late)
    yield margin(f"10% lighter, livelier and {1000 * budget:.0f} ms later", livelier, BREEZE_M_S)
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


def _remark(evidence: Identified | None, nominal: Model, budget: float) -> Iterator[str]:
    if evidence is None:
        yield "No flight shows this vehicle, so the skill was rehearsed only on changes of its own model."
    elif evidence.may_be_stamped_late and evidence.model.response_time < nominal.response_time - budget / 2:
        yield (
            f"The rates answer in {1000 * evidence.model.response_time:.0f} ms, where the vehicle file says "
            f"{1000 * nominal.response_time:.0f} ms. The commands may be stamped late, so the skill must also fly "
            "a vehicle that is as slow as that. If it really is so quick, raise nominal.rate_gains."
        )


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
            force[entry] = sign * max(sign * force[entry], FLAP_HEIGHT_M / GRAVITY_M_S2)
    return replace(model, force=force)


def _scale(model: Model, force: float, torque: float, lags: float, delay: float) -> Model:
    thrust_lag, rate_lag = np.clip(lags * np.array([model.thrust_lag, model.rate_lag]), MIN_LAG_S, MAX_LAG_S)
    model = replace(model, force=force * model.force, torque=torque * model.torque)
    return replace(model, thrust_lag=thrust_lag, rate_lag=rate_lag, delay=delay)
