"""Whether a skill may be flown here: within the limits, inside the fence, and fast enough on this computer."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.controller import Controller
from lfd_ros.control.fence import FenceWatch
from lfd_ros.control.reckoning import THRUST_TOLERANCE
from lfd_ros.control.transit import joined, placing, run_up_to, stop_after, transit
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY, POSITION, VELOCITY, at_rest, heading
from lfd_ros.skills.reference import KNOT_PERIOD, Reference
from lfd_ros.skills.skill import Skill

# Of the 10 ms between states, a step may take this long, in s, at the 95th percentile.
LONGEST_STEP = 0.005
TIMED_STEPS = 200
# Room for the tracking error, in m, and how often along the route a stop is simulated, in knots.
ALLOWANCE = 0.1
STRIDE = 3
# ArduCopter's default in position hold, which is gentler than PX4's, in m/s².
VERTICAL_BRAKING = 2.5


class Footprint:
    """The room that a skill needs, with ours and the autopilot's stops, worked out once so that placing it is quick."""

    def __init__(self, skill: Skill) -> None:
        self._skill, self._watch = skill, FenceWatch(skill.vehicle)
        reference = skill.reference
        route = joined(run_up_to(reference), reference, stop_after(reference))
        knots = zip(route.states[::STRIDE].tolist(), route.inputs[::STRIDE].tolist(), strict=True)
        self._points = np.concatenate([*(self._watch.stopping_path(*knot) for knot in knots), self._swept(route)])

    def problems(self, state: Array, anchor: str) -> list[str]:
        points, start = self._points, self._skill.reference.states[0]
        if anchor == "here":
            points = placing(start, state).apply(points - start[POSITION]) + state[POSITION]
        # The approach leads to the first point. A vehicle that is outside the fence is the supervisor's to refuse.
        if self._watch.contains(state.tolist()):
            points = np.r_[points, self._swept(transit(state, at_rest(points[0], float(heading(state)))))]
        return [
            f"with room to stop, the skill reaches {excess:.1f} m past the fence's {face}: "
            f"{'start further from it' if anchor == 'here' else 'engage nearer its start, move it'}, or fly it slower"
            for face, excess in self._watch.excesses(points.min(axis=0) - ALLOWANCE, points.max(axis=0) + ALLOWANCE)
        ]

    def _swept(self, route: Reference) -> Array:
        """The route's positions, and where the autopilot would stop if it were handed the vehicle at each."""
        fence, positions, velocities = self._skill.vehicle.fence, route.states[:, POSITION], route.states[:, VELOCITY]
        seconds = np.full_like(velocities, fence.coasting if fence else 0.0)
        seconds[:, 2] = np.minimum(seconds[:, 2], np.abs(velocities[:, 2]) / (2 * VERTICAL_BRAKING))
        return np.asarray(np.r_[positions, positions + velocities * seconds])


def lift_problems(skill: Skill) -> list[str]:
    """A skill that was learned on another vehicle, or through another thrust curve, would drop or jump at once."""
    share = skill.model.lift(skill.vehicle.nominal.hover_thrust) / GRAVITY
    if abs(share - 1) <= THRUST_TOLERANCE:
        return []
    return [
        f"by the skill's model, the thrust that should hover {skill.vehicle.name} lifts {share:.0%} of its weight: "
        "check its thrust_curve, and learn the skill again with this vehicle file"
    ]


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
