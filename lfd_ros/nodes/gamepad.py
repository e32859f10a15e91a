"""Puts a gamepad on `joy`: through ROS's own driver where that is installed, or else through SDL."""

import ctypes
import logging
import os
import signal
import subprocess
from pathlib import Path

from sensor_msgs.msg import Joy

from lfd_ros.nodes.common.base import BaseNode
from lfd_ros.teleop.profile import Profile

log = logging.getLogger(__name__)

POLL_RATE_HZ = 50.0
DRIVERS = {"controller": "game_controller_node", "joystick": "joy_node"}
PR_SET_PDEATHSIG = 1


class GamepadNode(BaseNode):
    """Publishes `joy`, or runs the driver that does."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        layout = Profile.load(self.setting("gamepad")).layout
        self._driver: subprocess.Popen[bytes] | None = None
        if driver := _installed(DRIVERS[layout]):
            # The profile has the dead zone, and a second one would hide the wavering that shows a live link.
            settings = [
                "-p",
                "deadzone:=0.0",
                "-p",
                f"autorepeat_rate:={POLL_RATE_HZ}",
                "-r",
                f"__ns:={self.get_namespace()}",
            ]
            self._driver = subprocess.Popen([driver, "--ros-args", *settings], preexec_fn=_end_with_parent)
        else:
            from lfd_ros.teleop.sdl import Reader

            self._reader = Reader(layout)
            self._publisher = self.create_publisher(Joy, "joy", 10)
            self.every(1 / POLL_RATE_HZ, self._poll)

    def _poll(self) -> None:
        before = self._reader.state
        if reading := self._reader.read():
            joy = Joy(axes=reading[0], buttons=reading[1])
            joy.header.stamp = self.get_clock().now().to_msg()
            self._publisher.publish(joy)
        if self._reader.state != before:
            log.info(self._reader.state)

    def fault(self) -> str | None:
        return "ROS's joy driver has stopped" if self._driver and self._driver.poll() is not None else None


def _installed(executable: str) -> Path | None:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    return next(filter(Path.is_file, (Path(prefix, "lib", "joy", executable) for prefix in prefixes)), None)


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
