"""The fault campaign: each fault strikes at random moments of a manoeuvre, in simulated time.

The controller, the supervisor and the simulator are the objects that the nodes run.
"""

import argparse
import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.geometry.state import COMMAND_PERIOD_S, at_rest
from lfd_ros.safety.states import State
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.stack import FlightStack
from lfd_ros.simulation.trials import demonstrate, record_trial
from lfd_ros.trajectory.flatness import flight_through
from lfd_ros.vehicle.file import Fence

FAULTS = (
    "none",
    "controller killed",
    "controller frozen",
    "state lost",
    "state delayed",
    "state reordered",
    "state NaN",
    "state frozen",
    "state jumps",
    "gamepad lost",
    "gamepad stuck",
    "bad skill",
    "push",
)
PASSING = ("controller frozen", "state lost", "state NaN", "state frozen")
SCENES = {"quadrotor": "flip", "helicopter": "flip", "room": "circle"}
# How long a passing fault lasts, and how long the flight goes on after any, in s.
OUTAGE, AFTERWARDS = 0.3, 6.0
DELAY_TICKS = 15
JUMP_M = 2.0


@dataclass(frozen=True)
class Scene:
    simulated: str
    skill: lfd.Skill
    """With the fence in its vehicle."""
    window: tuple[float, float]
    """When a fault may strike, in s into the reference."""


@dataclass(frozen=True)
class Outcome:
    crashed: bool
    clearance: float
    """The least distance inside the fence, in m."""
    reaction: float
    """From the fault to the supervisor's first command, in s. NaN if it never took over."""
    final_speed: float


@cache
def learn_scene(name: str) -> tuple[str, lfd.Skill, tuple[float, float]]:
    """The simulated vehicle, its skill, and when that is at its hardest."""
    simulated = "quadrotor" if name == "room" else name
    takes = [demonstrate(simulated, SCENES[name], seed=seed).flight for seed in range(3)]
    skill = lfd.learn(
        takes, simulated, only="dynamics,trajectory", reference=_small_circle() if name == "room" else None
    )
    states = skill.reference.states
    if name == "room":
        busy = np.linalg.norm(states[:, 7:10], axis=1) > 1.9
    else:
        busy = states[:, 3] ** 2 + states[:, 4] ** 2 > 0.02
    times = skill.reference.times[busy]
    return simulated, skill, (times[0], times[-1])


def scene(name: str) -> Scene:
    simulated, skill, window = learn_scene(name)
    states = skill.reference.states.copy()
    if name == "room":
        fence = Fence(min=(-2.5, -2.5, 0.0), max=(2.5, 2.5, 3.0))
    else:
        states[:, 2] += 15 - states[:, 2].min()
        fence = Fence(min=tuple(states[:, :3].min(axis=0) - 15), max=tuple(states[:, :3].max(axis=0) + 15))
    vehicle, reference = skill.vehicle.model_copy(update={"fence": fence}), replace(skill.reference, states=states)
    return Scene(simulated, replace(skill, vehicle=vehicle, reference=reference), window)


def _small_circle() -> lfd.Flight:
    """A radius of 1 m, at 2 m/s after a run-up of two seconds."""
    times = np.arange(0, 12, COMMAND_PERIOD_S)
    ramp = np.clip(np.minimum(times, times[-1] - times) / 2, 0, 1)
    angle = np.cumsum(2 * ramp**3 * (10 - 15 * ramp + 6 * ramp**2)) * COMMAND_PERIOD_S
    return flight_through(times, np.c_[np.cos(angle), np.sin(angle), np.full(len(times), 1.5)])


def stiff_hover(skill: lfd.Skill) -> lfd.Skill:
    """A sound skill with another model, cost and reference."""
    hover = lfd.Reference.hover(at_rest(skill.reference.states[0, :3]))
    return replace(lfd.Skill.default(skill.vehicle), cost=lfd.Cost(2 * skill.cost.q, skill.cost.r), reference=hover)


def bad_skill(skill: lfd.Skill, kind: int) -> lfd.Skill:
    """The first is refused at once. The others pass the controller's quick checks, as `ros2 param set` would."""
    model = skill.model
    if kind == 0:
        return replace(skill, model=replace(model, force=-model.force))
    if kind == 1:
        return replace(skill, cost=lfd.Cost(1e5 * skill.cost.q, skill.cost.r))
    return replace(
        skill,
        model=replace(model, force=0.3 * model.force, delay=0.3)
        if kind == 2
        else replace(model, force=3 * model.force),
    )


class FaultyStack(FlightStack):
    """A flight stack that `fault` strikes at the time `strikes`, in s.

    A pilot's sticks are stood in for by the same accurate commands, so that their faults strike the same manoeuvre.
    """

    def __init__(self, mission: Mission, fault: str, strikes: float, jump: np.ndarray, pushed: lfd.Skill) -> None:
        super().__init__(mission, State.PILOT if fault.startswith("gamepad") else State.CONTROLLER)
        self.reaction = math.nan
        self._fault, self._strikes, self._jump = fault, strikes, jump
        self._pushed = pushed if fault in ("bad skill", "push") else None
        self._line = deque(maxlen=DELAY_TICKS + 1)
        self._held = self._answer = None

    def step(self, t: float, state: np.ndarray) -> np.ndarray:
        if self._pushed and t >= self._strikes:
            with suppress(lfd.LfdError):
                self.mission.update(self._pushed)
            self._pushed = None
        command = self.receive(t, self._arrivals(t, state))
        if self.supervisor.mode == "recovery" and math.isnan(self.reaction):
            self.reaction = t - self._strikes
        return command

    def answer(self, t: float, state: np.ndarray) -> np.ndarray | None:
        if self._suffers(t, "controller killed", "controller frozen", "gamepad lost"):
            return None
        if not self._suffers(t, "gamepad stuck"):
            self._answer = super().answer(t, state)
        return self._answer

    def _suffers(self, t: float, *faults: str) -> bool:
        return self._fault in faults and 0 <= t - self._strikes < (OUTAGE if self._fault in PASSING else math.inf)

    def _arrivals(self, t: float, state: np.ndarray) -> list[tuple[float, np.ndarray]]:
        self._line.append((t, state))
        if self._suffers(t, "state lost"):
            return []
        if self._suffers(t, "state delayed"):
            return [self._line[0]] if self._line[0][0] >= self._strikes else []
        if self._suffers(t, "state reordered"):
            arrivals, self._held = ([], (t, state)) if self._held is None else ([(t, state), self._held], None)
            return arrivals
        if self._suffers(t, "state NaN"):
            return [(t, np.full(13, np.nan))]
        if self._suffers(t, "state frozen"):
            self._held = self._held or self._line[-2]
            return [(t, self._held[1])]
        if self._suffers(t, "state jumps"):
            return [(t, state + np.r_[self._jump, np.zeros(10)])]
        return [(t, state)]


def fly(place: Scene, fault: str, seed: int, mission: Mission) -> Outcome:
    rng, skill, fence = np.random.default_rng(seed), place.skill, place.skill.vehicle.fence
    direction = rng.normal(size=3)
    wind = rng.uniform(0, 3) * (fence.max[2] > 5)
    pushed = bad_skill(skill, seed % 4) if fault == "bad skill" else stiff_hover(skill)
    mission.disengage()
    mission.update(skill)
    with Simulator(place.simulated, seed=seed, wind=wind, start=skill.reference.states[0]) as world:
        mission.engage(0.0, world.state)
        strikes = mission.start_time + rng.uniform(*place.window)
        stack = FaultyStack(mission, fault, strikes, JUMP_M * direction / np.linalg.norm(direction), pushed)
        trial = record_trial(world, stack.step, lambda: world.time >= strikes + AFTERWARDS)
    positions = trial.flight.positions
    clearance = min((positions - fence.min).min(), (fence.max - positions).min())
    return Outcome(trial.crashed, clearance, stack.reaction, float(np.linalg.norm(trial.flight.velocities[-1])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=list(SCENES))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--faults", type=lambda text: text.split(","), default=FAULTS)
    arguments = parser.parse_args()
    for name in arguments.scenes:
        place = scene(name)
        mission = Mission(place.skill)
        print(f"{name:18} crashes  breaches  least clearance m  recoveries  slowest takeover ms  fastest end m/s")
        for fault in arguments.faults:
            runs = [fly(place, fault, seed, mission) for seed in range(arguments.seeds)]
            reactions = [1000 * run.reaction for run in runs if not math.isnan(run.reaction)]
            print(
                f"{fault:18}{sum(run.crashed for run in runs):8}{sum(run.clearance < 0 for run in runs):10}"
                f"{min(run.clearance for run in runs):19.2f}{len(reactions):12}{max(reactions, default=math.nan):21.0f}"
                f"{max(run.final_speed for run in runs):17.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
