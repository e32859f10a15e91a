"""Whole simulated flights, without ROS."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.excitation import Excitation
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.simulation.pilot import ScriptedPilot
from lfd_ros.simulation.simulator import PERIOD, Simulator
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.vehicle import SHIPPED, Vehicle

log = logging.getLogger(__name__)

LONGEST_APPROACH = 30.0


@dataclass(frozen=True, eq=False)
class Trial:
    flight: Flight
    """From time zero: the measured states, and the command issued at each. A crash ends it."""
    crashed: bool


def fly(
    vehicle: str | Path,
    step: Callable[[float, Array], Array],
    start: Array,
    duration: float,
    *,
    seed: int = 0,
    wind: float = 0.0,
) -> Trial:
    """Fly `step(t, state) -> command` for `duration` seconds, from the state `start` in the air."""
    if not 0 < duration < math.inf:
        raise LfdError(f"a flight's duration must be positive, not {duration:g} s")
    with Simulator(vehicle, seed=seed, wind=wind, start=start) as simulator:
        return _record(simulator, step, lambda: simulator.time > duration + PERIOD / 2)


def fly_skill(
    skill: Skill, vehicle: str | Path, *, seed: int = 0, wind: float = 0.0, excite: bool = False, imitate: bool = False
) -> Trial:
    """Fly the skill's reference with the controller, from its first state, within the limits of `vehicle`."""
    from lfd_ros.control.controller import Controller

    controller = Controller(replace(skill, vehicle=Vehicle.load(vehicle)))
    controller.imitates = imitate
    if excite:
        controller.excitation = Excitation(controller.skill.vehicle.limits, seed)
    return fly(vehicle, controller.step, skill.reference.states[0], skill.reference.duration, seed=seed, wind=wind)


def vehicle_of(skill: Skill, folder: Path) -> str | Path:
    """What to simulate for a stored skill: the shipped vehicle that it names, or else one that meets its limits."""
    if (SHIPPED / f"{skill.vehicle.name}.yaml") in SHIPPED.iterdir():
        return skill.vehicle.name
    log.warning("Simulating a generic quadrotor with the limits of %s. --vehicle names its file.", skill.vehicle.name)
    return folder / "vehicle.yaml"


def demonstrate(vehicle: str | Path, maneuver: str, *, seed: int = 0, wind: float = 0.0) -> Trial:
    """One take of `maneuver` by the scripted pilot, who first settles in the air near its start."""
    pilot = ScriptedPilot(maneuver, vehicle, seed)
    with Simulator(vehicle, seed=seed, wind=wind, start=pilot.intended.states[0]) as simulator:
        trial = _record(simulator, pilot.step, lambda: pilot.phase == "waiting" or simulator.time > LONGEST_APPROACH)
        if not trial.crashed:
            if pilot.phase != "waiting":
                raise LfdError(f"the scripted pilot could not reach the start of {maneuver} in {wind:g} m/s of wind")
            pilot.begin()
            trial = _record(simulator, pilot.step, lambda: pilot.phase != "flying")
    return replace(trial, flight=replace(trial.flight, name=f"{maneuver}-{seed}"))


def _record(simulator: Simulator, step: Callable[[float, Array], Array], over: Callable[[], bool]) -> Trial:
    states, commands = [], []
    while not (over() or simulator.crashed):
        states.append(simulator.state.copy())
        commands.append(np.array(step(simulator.time, simulator.state)))
        simulator.step(commands[-1])
    times = np.arange(len(states), dtype=float) * PERIOD
    return Trial(Flight(times, np.array(states), np.array(commands)), simulator.crashed)
