"""The fault campaign: each fault strikes at random moments of a manoeuvre, in simulated time.

The controller, the supervisor and the simulator are the objects that the nodes run.
"""

import argparse
import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.control.supervisor import Supervisor
from lfd_ros.geometry.state import at_rest
from lfd_ros.simulation.simulator import PERIOD, Simulator
from lfd_ros.simulation.trials import demonstrate
from lfd_ros.skills.flatness import flight_through
from lfd_ros.skills.vehicle import Fence

FAULTS = (
    "none",
    "controller killed",
    "controller frozen",
    "state lost",
    "state delayed",
    "state reordered",
    "state NaN",
    "state jumps",
    "gamepad lost",
    "gamepad stuck",
    "bad skill",
    "push",
)
SCENES = {"quadrotor": "flip", "helicopter": "flip", "room": "circle"}
# How long a passing fault lasts, and how long the flight goes on after any, in s.
OUTAGE, AFTERWARDS = 0.3, 6.0
DELAY_TICKS = 15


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


def scene(name: str) -> Scene:
    simulated = "quadrotor" if name == "room" else name
    takes = [demonstrate(simulated, SCENES[name], seed=seed).flight for seed in range(3)]
    skill = lfd.learn(
        takes, simulated, only="dynamics,trajectory", reference=_small_circle() if name == "room" else None
    )
    states = skill.reference.states.copy()
    if name == "room":
        fence, busy = Fence(min=(-2.5, -2.5, 0.0), max=(2.5, 2.5, 3.0)), np.linalg.norm(states[:, 7:10], axis=1) > 1.9
    else:
        states[:, 2] += 15 - states[:, 2].min()
        fence = Fence(min=tuple(states[:, :3].min(axis=0) - 15), max=tuple(states[:, :3].max(axis=0) + 15))
        busy = states[:, 3] ** 2 + states[:, 4] ** 2 > 0.02
    times = skill.reference.times[busy]
    vehicle, reference = skill.vehicle.model_copy(update={"fence": fence}), replace(skill.reference, states=states)
    return Scene(simulated, replace(skill, vehicle=vehicle, reference=reference), (times[0], times[-1]))


def _small_circle() -> lfd.Flight:
    """A radius of 1 m, at 2 m/s after a run-up of two seconds."""
    times = np.arange(0, 12, PERIOD)
    ramp = np.clip(np.minimum(times, times[-1] - times) / 2, 0, 1)
    angle = np.cumsum(2 * ramp**3 * (10 - 15 * ramp + 6 * ramp**2)) * PERIOD
    return flight_through(times, np.c_[np.cos(angle), np.sin(angle), np.full(len(times), 1.5)])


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


def fly(place: Scene, fault: str, seed: int, mission: Mission) -> Outcome:
    rng, skill, fence = np.random.default_rng(seed), place.skill, place.skill.vehicle.fence
    # A pilot's sticks are stood in for by the same accurate commands, so that their faults strike the same manoeuvre.
    source = "pilot" if fault.startswith("gamepad") else "controller"
    supervisor, jump = Supervisor(skill.vehicle, source), rng.normal(size=3)
    mission.update(skill)
    with Simulator(
        place.simulated, seed=seed, wind=rng.uniform(0, 3) * (fence.max[2] > 5), start=skill.reference.states[0]
    ) as world:
        mission.engage(0.0, world.state)
        strikes, offset, struck = math.inf, rng.uniform(*place.window), False
        line, held, command, answer = deque(maxlen=DELAY_TICKS + 1), None, None, None
        clearance, reaction = math.inf, math.nan
        while (now := world.time) < strikes + AFTERWARDS and not world.crashed:
            if mission.phase == "track" and strikes == math.inf:
                strikes = now + offset
            line.append((now, world.state.copy()))
            active, passing = now >= strikes, strikes <= now < strikes + OUTAGE
            arriving = [line[-1]]
            if fault == "state lost" and passing:
                arriving = []
            elif fault == "state delayed" and active:
                arriving = [line[0]] if line[0][0] >= strikes else []
            elif fault == "state reordered" and active:
                arriving, held = ([], line[-1]) if held is None else ([line[-1], held], None)
            elif fault == "state NaN" and passing:
                arriving = [(now, np.full(13, np.nan))]
            elif fault == "state jumps" and active:
                line[-1][1][:3] += 2 * jump / np.linalg.norm(jump)
            elif fault in ("bad skill", "push") and active and not struck:
                struck = True
                try:
                    hover = lfd.Reference.hover(at_rest(skill.reference.states[0, :3]))
                    stiffer = lfd.Cost(2 * skill.cost.q, skill.cost.r)
                    pushed = replace(lfd.Skill.default(skill.vehicle), cost=stiffer, reference=hover)
                    mission.update(bad_skill(skill, seed % 4) if fault == "bad skill" else pushed)
                except lfd.LfdError:
                    pass

            sent = []
            for t, state in arriving:
                news = supervisor.monitor.is_news(t)
                sent.append(supervisor.observe(now, t, state))
                silent = (
                    active
                    if fault in ("controller killed", "gamepad lost")
                    else passing and fault == "controller frozen"
                )
                if news and not silent and supervisor.mode == source:
                    answer = answer if fault == "gamepad stuck" and active else mission.step(t, state)
                    sent.append(supervisor.review(now, source, answer, t))
                    if round(now / PERIOD) % 10 == 0:
                        sent.append(supervisor.report(now, "controller", mission.health))
            sent.append(supervisor.tick(now))
            command = next((each for each in reversed(sent) if each is not None), command)
            if supervisor.mode == "recovery" and math.isnan(reaction):
                reaction = now - strikes
            position = world.step(command)[:3]
            clearance = min(clearance, *(position - fence.min), *(fence.max - position))
        return Outcome(world.crashed, clearance, reaction, float(np.linalg.norm(world.state[7:10])))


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
