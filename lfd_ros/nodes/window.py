"""The PyBullet window. It has a process of its own, so slow drawing holds up neither the physics nor a command."""

import json
import os

from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Joy
from std_msgs.msg import String

from lfd_ros.flights.formats.ros.messages import state_from_odometry
from lfd_ros.nodes.common.base import LATCHED, BaseNode
from lfd_ros.simulation.simulator import parts_of
from lfd_ros.simulation.viewer.window import FRAME_PERIOD_S, Window
from lfd_ros.teleop.keyboard import KEYS


class WindowNode(BaseNode):
    """Draws `odom`, `reference` and `teleop/screen`, and publishes `keyboard`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        parts = parts_of(self.setting("vehicle"))
        chase = self.setting("chase")
        self._window = Window(parts, chase=chase)
        self._odometry: bytes | None = None
        self._keyboard = self.create_publisher(Joy, "keyboard", 10)
        self.listen(Odometry, "odom", self._on_odometry, raw=True)
        self.create_subscription(Path, "reference", self._on_reference, LATCHED)
        self.create_subscription(String, "teleop/screen", self._on_screen, LATCHED)
        self.every(FRAME_PERIOD_S, self._draw)

    def _on_odometry(self, serialised: bytes) -> None:
        self._odometry = serialised

    def _on_reference(self, path: Path) -> None:
        places = (knot.pose.position for knot in path.poses)
        self._window.paths.set_reference([(place.x, place.y, place.z) for place in places])

    def _on_screen(self, screen: String) -> None:
        self._window.set_text(json.loads(screen.data))

    def _draw(self) -> None:
        odometry = deserialize_message(self._odometry, Odometry) if self._odometry else Odometry()
        self._window.draw(state_from_odometry(odometry).tolist())
        down = self._window.keys()
        self._keyboard.publish(Joy(buttons=[int(key in down) for key in KEYS]))
        if not self._window.is_open:
            os._exit(0)

    def close(self) -> None:
        self._window.close()
