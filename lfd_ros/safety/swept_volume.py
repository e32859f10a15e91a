"""The room that a skill needs, with every stop that a fault could call for."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import POSITION, at_rest, heading
from lfd_ros.safety.geofence import Geofence
from lfd_ros.safety.hand_back import add_drift, predict_hand_back
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.traits import AutopilotTraits
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.generation import run_up_to, stop_after, transit
from lfd_ros.trajectory.reference import Reference
from lfd_ros.trajectory.transform import concatenate, turn_between

TRACKING_ALLOWANCE_M = 0.1
# A real flight is never quite the reference, and must not make the supervisor fear for the autopilot's stop.
HAND_BACK_FACTOR = 1.1
STOP_EVERY_KNOTS = 3  # How often along the route a recovery is predicted.
APPROACH_STOPS = 10  # And at how many places on the way to it, a hand-back.


class SweptVolume:
    """The room that a skill needs, with ours and the autopilot's stops, worked out once so that placing it is quick."""

    def __init__(self, skill: Skill, autopilot: AutopilotTraits | None) -> None:
        self._skill, self._autopilot = skill, autopilot
        self._fence, self._safety = Geofence(skill.vehicle), SafetyLimits.of(skill.vehicle)
        reference = skill.reference
        route = concatenate(run_up_to(reference), reference, stop_after(reference))
        knots = zip(route.states[::STOP_EVERY_KNOTS].tolist(), route.inputs[::STOP_EVERY_KNOTS].tolist(), strict=True)
        self._ours = np.concatenate([route.states[:, POSITION], *(self._fence.stopping_path(*knot) for knot in knots)])
        self._autopilots = self._predict_hand_backs(route, 1)

    def problems(self, state: Array, anchor: str, lean: tuple[float, float] = (0.0, 0.0)) -> list[str]:
        """A sentence for each face of the fence that a flight from `state` could pass. `lean` is into the wind."""
        move = "start further from it" if anchor == "here" else "engage nearer its start, move it"
        advice = f"{move}, or fly it slower"
        if self._autopilot and not self._fence.excesses(*_enclose(self._place(self._ours, state, anchor))):
            advice += f". Or make the autopilot stop sooner: {self._autopilot.braking_settings}"
        return [
            f"with room to stop, the skill reaches {excess:.1f} m past the fence's {face}: {advice}"
            for face, excess in self._fence.excesses(*self.find_extent(state, anchor, lean))
        ]

    def find_extent(self, state: Array, anchor: str, lean: tuple[float, float] = (0.0, 0.0)) -> tuple[Array, Array]:
        """The least and the greatest corner of the room that a flight from `state` needs."""
        points = self._place(np.r_[self._ours, self._autopilots], state, anchor)
        # The approach leads to the first point. A vehicle that is outside the fence is the supervisor's to refuse.
        if self._fence.contains(state.tolist()):
            approach = transit(state, at_rest(points[0], float(heading(state))))
            points = np.r_[points, self._predict_hand_backs(approach, len(approach.states) // APPROACH_STOPS + 1)]
        return _enclose(add_drift(points, lean))

    def _place(self, points: Array, state: Array, anchor: str) -> Array:
        start = self._skill.reference.states[0]
        if anchor == "stored":
            return points
        return np.asarray(turn_between(start, state).apply(points - start[POSITION]) + state[POSITION])

    def _predict_hand_backs(self, route: Reference, every: int) -> Array:
        """The route's positions, and where the autopilot would go if it were left with the vehicle at its knots."""
        points = [route.states[:, POSITION]]
        if self._autopilot:
            for state, command in zip(route.states[::every].tolist(), route.inputs[::every].tolist(), strict=True):
                way = predict_hand_back(self._skill.vehicle, self._safety, self._autopilot, state, command)
                points.append(way[0] + HAND_BACK_FACTOR * (way - way[0]))
        return np.concatenate(points)


def _enclose(points: Array) -> tuple[Array, Array]:
    return points.min(axis=0) - TRACKING_ALLOWANCE_M, points.max(axis=0) + TRACKING_ALLOWANCE_M
