"""Whether a skill may be flown here: within the limits, inside the fence, and fast enough on this computer."""

from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.controller import Controller
from lfd_ros.control.fence import FenceWatch
from lfd_ros.control.gate import check
from lfd_ros.control.transit import joined, placing, run_up_to, slowed, stop_after
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES, POSITION, VELOCITY
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

# Of the 10 ms between states, a step may take this long, in s, at the 95th percentile.
LONGEST_STEP = 0.005
TIMED_STEPS = 200
# Room for the tracking error, in m, and how often along the route a stop is simulated, in knots.
ALLOWANCE = 0.1
STRIDE = 3


class Footprint:
    """The room that a skill needs, with ours and the autopilot's stops, worked out once so that placing it is quick."""

    def __init__(self, skill: Skill) -> None:
        self._skill, self._watch = skill, FenceWatch(skill.vehicle)
        reference = skill.reference
        route = joined(run_up_to(reference), reference, stop_after(reference))
        coasting = skill.vehicle.fence.coasting if skill.vehicle.fence else 0.0
        handed_back = route.states[:, POSITION] + route.states[:, VELOCITY] * (coasting, coasting, 0.0)
        knots = zip(route.states[::STRIDE].tolist(), route.inputs[::STRIDE].tolist(), strict=True)
        self._points = np.concatenate(
            [self._watch.stopping_path(*knot) for knot in knots] + [route.states[:, POSITION], handed_back]
        )

    def problems(self, state: Array, anchor: str) -> list[str]:
        points, start = self._points, self._skill.reference.states[0]
        if anchor == "here":
            points = placing(start, state).apply(points - start[POSITION]) + state[POSITION]
        return [
            f"with room to stop, the skill reaches {excess:.1f} m past the fence's {face}: "
            f"{'start further from it' if anchor == 'here' else 'move the reference'}, or fly it slower"
            for face, excess in self._watch.excesses(points.min(axis=0) - ALLOWANCE, points.max(axis=0) + ALLOWANCE)
        ]


def skill_problems(skill: Skill, state: Array, anchor: str = "here", speed: float = 1.0) -> list[str]:
    """What to change before the skill is flown by a vehicle that hovers at `state`."""
    try:
        skill = replace(skill, reference=slowed(skill.reference, speed))
        check(skill)
    except LfdError as error:
        return [str(error)]
    return limit_problems(skill) + Footprint(skill).problems(state, anchor)


def limit_problems(skill: Skill) -> list[str]:
    inputs, limits = skill.reference.inputs, skill.vehicle.limits
    beyond = np.maximum(limits.lower - inputs, inputs - limits.upper)
    return [
        f"the skill commands {name} = {inputs[knot, index]:.1f} at {knot * KNOT_PERIOD:.1f} s, outside the vehicle's "
        f"{limits.lower[index]:g} to {limits.upper[index]:g}: learn it again with this vehicle file, or fly it slower"
        for index, (name, knot) in enumerate(zip(COMMAND_NAMES, beyond.argmax(axis=0), strict=True))
        if beyond[knot, index] > 1e-6
    ]


def solver_problems(skill: Skill) -> list[str]:
    controller, times = Controller(skill), []
    for knot, state in enumerate(np.resize(skill.reference.states, (TIMED_STEPS, 13))):
        controller.step(knot % len(skill.reference.states) * KNOT_PERIOD, state)
        times.append(controller.solve_time)
    if (slow := np.percentile(times, 95)) <= LONGEST_STEP:
        return []
    return [
        f"a step of the controller takes {1000 * slow:.1f} ms here, over {1000 * LONGEST_STEP:g} ms: "
        "stop other programs, or use a faster computer"
    ]
