"""What the pilot and the controller have in common: while the supervisor lets them fly, they answer every state."""

import time
from abc import ABC, abstractmethod
from typing import Any

from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.messages import fill_twist, stamp_seconds, state_from_odometry
from lfd_ros.geometry.state import is_usable
from lfd_ros.nodes.common.base import LATCHED, BaseNode
from lfd_ros.nodes.common.timeouts import STATE_WARNING_TIMEOUT_S
from lfd_ros.safety.state_monitor import CLOCK_RESTART_S


class CommandSourceNode(BaseNode, ABC):
    """A node that answers each state with a command while the supervisor lets it fly."""

    def __init__(self, name: str, role: str | None = None) -> None:
        """`role` is the source that the supervisor knows this node as, by default its name."""
        super().__init__(name)
        role = role or name
        self._pause_in = self._checked_pause(self.setting("pause_in"))
        self._role = role
        self._in_control = role == "pilot"
        self._taken_over = False
        self._odometry: Odometry | None = None
        self._heard_at = time.monotonic()
        self._command = TwistStamped()
        self._command.header.frame_id = "base_link"

    def start(self) -> None:
        """Begin to listen. A subclass calls this when it is ready to fly."""
        # Not sooner: the supervisor hands over to whoever has this publisher.
        self._publisher = self.create_publisher(TwistStamped, f"{self._role}/command", 1)
        self.on_update(self._update)
        self.create_subscription(String, "supervisor/mode", self._on_mode, LATCHED)
        self.listen(Odometry, "odom", self._on_odometry)
        self._heard_at = time.monotonic()

    @property
    @abstractmethod
    def phase(self) -> str: ...

    @abstractmethod
    def take_over(self, t: float, state: Array) -> None: ...

    @abstractmethod
    def step(self, t: float, state: Array) -> Array: ...

    def may_take_over(self, state: Array) -> bool:
        return True

    def answered(self) -> None:
        """Do what can wait until the command has been sent."""

    def let_go(self) -> None:
        pass

    def update(self, changes: dict[str, Any]) -> None:
        """Take all of `changes` to the parameters, or raise `LfdError`."""

    def figures(self) -> dict[str, Any]:
        return {"phase": self.facts()["phase"], "state_age_s": round(time.monotonic() - self._heard_at, 3)}

    def facts(self) -> dict[str, Any]:
        return {"phase": self.phase if self._taken_over else "idle"}

    def fault(self) -> str | None:
        if self.lockstep or time.monotonic() - self._heard_at < STATE_WARNING_TIMEOUT_S:
            return None
        return f"nothing arrives on {self.resolve_topic_name('odom')}"

    def _on_mode(self, mode: String) -> None:
        self._in_control = mode.data == self._role
        if self._in_control and not self._taken_over and self._odometry and self.lockstep:
            # No further state comes until this one is answered.
            self._answer(self._odometry)
        elif self._taken_over and not self._in_control:
            self._taken_over = False
            self.let_go()

    def _on_odometry(self, odometry: Odometry) -> None:
        behind = stamp_seconds(self.stamp) - stamp_seconds(odometry.header.stamp)
        if 0 < behind < CLOCK_RESTART_S:
            return
        if self._taken_over and behind == 0:
            # The simulator repeats a state whose answer it has missed.
            self._send()
        elif self._in_control:
            self._answer(odometry)
        self._odometry, self.stamp, self._heard_at = odometry, odometry.header.stamp, time.monotonic()

    def _answer(self, odometry: Odometry) -> None:
        self.stamp = odometry.header.stamp
        t, state = stamp_seconds(self.stamp), state_from_odometry(odometry)
        before = self.phase
        # The supervisor deals with an unusable state.
        if not is_usable(state.tolist()):
            return
        if not self._taken_over:
            if not self.may_take_over(state):
                return
            self.take_over(t, state)
            self._taken_over = True
        fill_twist(self._command, self.step(t, state))
        self._command.header.stamp = self.stamp
        self._send()
        self.answered()
        if self.phase != before:
            self.report()

    def _send(self) -> None:
        if self.phase != self._pause_in:
            self._publisher.publish(self._command)

    def _update(self, changes: dict[str, Any]) -> None:
        pause_in = self._checked_pause(changes.get("pause_in", self._pause_in))
        self.update(changes)
        paused = self._taken_over and self.phase == self._pause_in
        self._pause_in = pause_in
        if paused:
            self._send()

    def _checked_pause(self, phase: object) -> str:
        if not isinstance(phase, str) or (phase and not self.lockstep):
            raise LfdError("pause_in must be the name of a phase, and only a world in lockstep can be paused")
        return phase
