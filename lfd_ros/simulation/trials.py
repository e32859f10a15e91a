"""Whole simulated flights, without ROS."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.excitation import Excitation
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight, mode_changes
from lfd_ros.geometry.state import COMMAND_PERIOD_S, POSITION, PZ, at_rest, heading
from lfd_ros.simulation.lookalike import write_lookalike
from lfd_ros.simulation.pilot import ScriptedPilot
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill
from lfd_ros.trajectory.course import Course
from lfd_ros.trajectory.generation import run_up_to
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import SHIPPED_VEHICLES, Vehicle

log = logging.getLogger(__name__)

APPROACH_TIMEOUT_S = 30.0
# The hover before a skill, in which the controller learns the wind and the weight.
SETTLING_TIME_S = 2.0

Step = Callable[[float, Array], Array]
"""From the time in s and the measured state, (13,), to a command, (4,)."""


class Plant(Protocol):
    """What a trial flies: our `Simulator`, or another simulator with these of its members."""

    @property
    def time(self) -> float: ...

    @property
    def state(self) -> Array: ...

    @property
    def crashed(self) -> bool: ...

    def step(self, command: Array) -> Array:
        """Hold `command` for `COMMAND_PERIOD_S`, and return the measured state."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One simulated flight, and how it ended."""

    flight: Flight
    """From time zero: the measured states, and the command issued at each. A crash ends it."""
    crashed: bool
    reason: str | None = None
    """Why the supervisor took over, if it did."""

    @property
    def recovered(self) -> bool:
        """Whether the supervisor took over. It flew the rest of the flight."""
        return self.reason is not None


def fly(vehicle: str | Path, step: Step, start: Array, duration: float, *, seed: int = 0, wind: float = 0.0) -> Trial:
    """Fly `step(t, state) -> command` for `duration` seconds, from the state `start` in the air."""
    if not 0 < duration < math.inf:
        raise LfdError(f"a flight's duration must be positive, not {duration:g} s")
    with Simulator(vehicle, seed=seed, wind=wind, start=start) as simulator:
        return record_trial(simulator, step, lambda: simulator.time > duration + COMMAND_PERIOD_S / 2)


def fly_skill(
    skill: Skill,
    vehicle: str | Path,
    *,
    seed: int = 0,
    wind: float = 0.0,
    wind_direction: float | None = None,
    payload: float = 0.0,
    excite: bool = False,
    imitate: bool = False,
) -> Trial:
    """`fly_mission` in our simulator, within the limits and the fence of `vehicle`."""
    skill = replace(skill, vehicle=Vehicle.load(vehicle))
    if (depth := -skill.reference.states[:, PZ].min()) > 0:
        log.warning("The reference goes %.3g m under z = 0, which is the simulator's ground.", depth)
    start = hover_before(skill.reference)
    excitation = Excitation(skill.vehicle.limits, seed) if excite else None
    with Simulator(vehicle, seed=seed, wind=wind, wind_direction=wind_direction, payload=payload, start=start) as plant:
        return fly_mission(skill, plant, excitation=excitation, imitate=imitate)


def hover_before(reference: Reference) -> Array:
    """The state at rest, (13,), from which the run-up to the reference begins."""
    start = run_up_to(reference).states[0]
    return at_rest(start[POSITION], float(heading(start)))


def fly_mission(
    skill: Skill,
    plant: Plant,
    *,
    excitation: Excitation | None = None,
    imitate: bool = False,
    course: Course | None = None,
) -> Trial:
    """Settle in a hover, run up and fly the reference, through the mission and the supervisor, as the nodes do.

    The plant is best started at `hover_before` the reference. The flight runs from the reference's time zero to its
    end; after a crash before time zero, it is the approach.
    """
    from lfd_ros.control.mission import Mission
    from lfd_ros.control.mpc import ControlLaw
    from lfd_ros.simulation.stack import FlightStack

    law = ControlLaw.POLICY if imitate else ControlLaw.MPC
    mission = Mission(skill, settling_time=SETTLING_TIME_S, law=law, excitation=excitation, course=course)
    mission.engage(plant.time, plant.state)
    stack = FlightStack(mission)
    start, began = mission.start_time, plant.time
    trial = record_trial(plant, stack.step, lambda: plant.time > start - COMMAND_PERIOD_S / 2)
    if not trial.crashed:
        began = plant.time
        trial = record_trial(
            plant, stack.step, lambda: plant.time > start + skill.reference.duration + COMMAND_PERIOD_S / 2
        )
    modes = [(round(t - began, 6), mode.upper()) for t, mode in stack.modes]
    setpoints = skill.reference.as_flight() if began > start - COMMAND_PERIOD_S / 2 else None
    flight = replace(trial.flight, modes=mode_changes(modes), setpoints=setpoints)
    return replace(trial, flight=flight, reason=stack.supervisor.fault)


def vehicle_of(skill: Skill, folder: Path, scratch: Path | None = None) -> str | Path:
    """What to simulate for a stored skill: the shipped vehicle that it names, or else one that meets its limits.

    Given a `scratch` folder, one for a real vehicle is written there.
    """
    if (SHIPPED_VEHICLES / f"{skill.vehicle.name}.yaml") in SHIPPED_VEHICLES.iterdir():
        return skill.vehicle.name
    if scratch and skill.model.flyable and any(flight.origin != "simulated" for flight in skill.flights):
        validate_skill(skill)
        return write_lookalike(skill, scratch / "lookalike.yaml")
    log.warning("Simulating a generic quadrotor with the limits of %s. --vehicle names its file.", skill.vehicle.name)
    return folder / "vehicle.yaml"


def demonstrate(
    vehicle: str | Path,
    maneuver: str,
    *,
    seed: int = 0,
    wind: float = 0.0,
    wind_direction: float | None = None,
    payload: float = 0.0,
) -> Trial:
    """`fly_take` of `maneuver` in our simulator."""
    pilot = ScriptedPilot(maneuver, vehicle, seed)
    start = pilot.intended.states[0]
    with Simulator(vehicle, seed=seed, wind=wind, wind_direction=wind_direction, payload=payload, start=start) as plant:
        trial = fly_take(pilot, plant)
    return replace(trial, flight=replace(trial.flight, name=f"{maneuver}-{seed}", modes=((0.0, "PILOT"),)))


def fly_take(pilot: ScriptedPilot, plant: Plant) -> Trial:
    """One take by the scripted pilot, who first settles in the air near its start."""
    deadline = plant.time + APPROACH_TIMEOUT_S
    trial = record_trial(plant, pilot.step, lambda: pilot.phase == "waiting" or plant.time > deadline)
    if trial.crashed:
        return trial
    if pilot.phase != "waiting":
        raise LfdError(f"the scripted pilot could not reach the start of {pilot.intended.name}: try less wind or load")
    pilot.begin()
    return record_trial(plant, pilot.step, lambda: pilot.phase != "flying")


def record_trial(plant: Plant, step: Step, is_over: Callable[[], bool]) -> Trial:
    """Fly `step` on the plant until `is_over()` or a crash. Every simulated flight runs in this loop."""
    states, commands = [], []
    while not (is_over() or plant.crashed):
        states.append(plant.state.copy())
        commands.append(np.array(step(plant.time, plant.state)))
        plant.step(commands[-1])
    times = np.arange(len(states), dtype=float) * COMMAND_PERIOD_S
    return Trial(Flight(times, np.array(states), np.array(commands), origin="simulated"), plant.crashed)
