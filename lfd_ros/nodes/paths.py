"""The flown path and the controller's reference, as paths for RViz and the window."""

import math
import os
from collections import deque
from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rcl_interfaces.srv import GetParameters
from rclpy.serialization import deserialize_message

from lfd_ros.geometry.state import STATE_NAMES
from lfd_ros.nodes.common.base import LATCHED, BaseNode
from lfd_ros.nodes.common.status import NodeStatus, follow_statuses

PATH_PERIOD_S = 0.1
MAX_POSES = 300


class PathsNode(BaseNode):
    """Publishes `path` and `reference`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        os.nice(10)
        self._odometry: bytes | None = None
        self._flown: deque[PoseStamped] = deque(maxlen=MAX_POSES)
        self._skill_in_use = self._skill_asked_for = ""
        self._answer: Any = None
        self._path = self.create_publisher(Path, "path", 1)
        self._reference = self.create_publisher(Path, "reference", LATCHED)
        self._controller: Any = self.create_client(GetParameters, "controller/get_parameters")
        self.listen(Odometry, "odom", self._on_odometry, raw=True)
        follow_statuses(self, self._on_status)
        self.every(PATH_PERIOD_S, self._extend_path)
        self.every(5 * PATH_PERIOD_S, self._follow_reference)

    def _on_odometry(self, serialised: bytes) -> None:
        self._odometry = serialised

    def _on_status(self, status: NodeStatus) -> None:
        if status.node == "controller":
            self._skill_in_use = status.skill_digest

    def _extend_path(self) -> None:
        if self._odometry:
            odometry = deserialize_message(self._odometry, Odometry)
            self.stamp = odometry.header.stamp
            self._flown.append(PoseStamped(header=odometry.header, pose=odometry.pose.pose))
            if self._path.get_subscription_count():
                self._path.publish(Path(header=odometry.header, poses=list(self._flown)))

    def _follow_reference(self) -> None:
        if self._answer is not None and self._answer.done():
            self._reference.publish(_path_through(self._answer.result().values[0].double_array_value))
            self._answer = None
        if self._skill_in_use != self._skill_asked_for and self._controller.service_is_ready():
            self._answer = self._controller.call_async(GetParameters.Request(names=["reference.states"]))
            self._skill_asked_for = self._skill_in_use


def _path_through(states: Sequence[float]) -> Path:
    width = len(STATE_NAMES)
    path = Path()
    path.header.frame_id = "odom"
    for start in range(0, len(states), width * max(math.ceil(len(states) / width / MAX_POSES), 1)):
        knot = PoseStamped(header=path.header)
        place, turn = knot.pose.position, knot.pose.orientation
        place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = states[start : start + 7]
        path.poses.append(knot)
    return path
