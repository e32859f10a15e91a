"""The room that a skill needs, with every stop that a fault could call for."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import POSITION, VELOCITY, at_rest, heading
from lfd_ros.safety.geofence import Geofence
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.generation import run_up_to, stop_after, transit
from lfd_ros.trajectory.reference import Reference
from lfd_ros.trajectory.transform import concatenate, turn_between

TRACKING_ALLOWANCE_M = 0.1
STOP_EVERY_KNOTS = 3  # How often along the route a recovery is predicted.
VERTICAL_BRAKING_M_S2 = 2.5  # ArduCopter's default in position hold, which is gentler than PX4's.


class SweptVolume:
    """The room that a skill needs, with ours and the autopilot's stops, worked out once so that placing it is quick."""

    def __init__(self, skill: Skill) -> None:
        self._skill, self._watch = skill, Geofence(skill.vehicle)
        reference = skill.reference
        route = concatenate(run_up_to(reference), reference, stop_after(reference))
        knots = zip(route.states[::STOP_EVERY_KNOTS].tolist(), route.inputs[::STOP_EVERY_KNOTS].tolist(), strict=True)
        self._points = np.concatenate([*(self._watch.stopping_path(*knot) for knot in knots), self._swept(route)])

    def problems(self, state: Array, anchor: str) -> list[str]:
        points, start = self._points, self._skill.reference.states[0]
        if anchor == "here":
            points = turn_between(start, state).apply(points - start[POSITION]) + state[POSITION]
        # The approach leads to the first point. A vehicle that is outside the fence is the supervisor's to refuse.
        if self._watch.contains(state.tolist()):
            points = np.r_[points, self._swept(transit(state, at_rest(points[0], float(heading(state)))))]
        return [
            f"with room to stop, the skill reaches {excess:.1f} m past the fence's {face}: "
            f"{'start further from it' if anchor == 'here' else 'engage nearer its start, move it'}, or fly it slower"
            for face, excess in self._watch.excesses(
                points.min(axis=0) - TRACKING_ALLOWANCE_M, points.max(axis=0) + TRACKING_ALLOWANCE_M
            )
        ]

    def _swept(self, route: Reference) -> Array:
        """The route's positions, and where the autopilot would stop if it were handed the vehicle at each."""
        fence, positions, velocities = self._skill.vehicle.fence, route.states[:, POSITION], route.states[:, VELOCITY]
        seconds = np.full_like(velocities, fence.coasting if fence else 0.0)
        seconds[:, 2] = np.minimum(seconds[:, 2], np.abs(velocities[:, 2]) / (2 * VERTICAL_BRAKING_M_S2))
        return np.asarray(np.r_[positions, positions + velocities * seconds])
