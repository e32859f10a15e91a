"""The PyBullet world, in real time or in lockstep with the commands."""

import time
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock

from lfd_ros.arrays import Array
from lfd_ros.flights.formats.ros.messages import command_from_twist, fill_odometry, fill_twist
from lfd_ros.geometry.state import COMMAND_PERIOD_S
from lfd_ros.nodes.common.base import BACKLOG, TICK_NS, BaseNode, stamp_at
from lfd_ros.nodes.common.timeouts import LOCKSTEP_TIMEOUT_S, MOTOR_TIMEOUT_S
from lfd_ros.simulation.simulator import Simulator

# After this process has been held up, it simulates at most this many of the missed ticks, and skips the rest.
MAX_CATCH_UP_TICKS = 20


class SimulatorNode(BaseNode):
    """Flies `command`, and publishes `odom` and `applied_command`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._simulator = Simulator(
            self.setting("vehicle"),
            seed=self.setting("seed"),
            wind=self.setting("wind"),
        )
        self._awaited = set(self.setting("wait_for").split())
        self._command: Array | None = None
        self._commanded_at = 0.0
        self._ticks = 0
        self._stalled_at: Time | None = None
        self._odometry, self._applied = Odometry(), TwistStamped()
        self._odometry.header.frame_id = "odom"
        self._odometry.child_frame_id = self._applied.header.frame_id = "base_link"
        self._states = self.create_publisher(Odometry, "odom", BACKLOG)
        self._inputs = self.create_publisher(TwistStamped, "applied_command", BACKLOG)
        clock = self.setting("clock")
        self._times = self.create_publisher(Clock, "/clock", 1) if clock else None
        self.listen(TwistStamped, "command", self._on_command, depth=10)
        if self.lockstep:
            self.every(LOCKSTEP_TIMEOUT_S, self._prompt)
        else:
            self._publish_state()
            self._began = time.monotonic()
            self.every(COMMAND_PERIOD_S, self._keep_time)

    def _on_command(self, message: TwistStamped) -> None:
        command = command_from_twist(message)
        if not np.isfinite(command).all() or (self.lockstep and message.header.stamp != self.stamp):
            return
        self._command, self._commanded_at = command, self._simulator.time
        if self.lockstep:
            self._advance()

    def _prompt(self) -> None:
        """Send the first state once everyone listens, and repeat a state whose answer may have been lost."""
        if self._awaited:
            listeners = self.get_subscriptions_info_by_topic(self.resolve_topic_name("odom"))
            self._awaited -= {listener.node_name for listener in listeners}
        if not self._awaited and self.stamp == self._stalled_at:
            self._publish_state()
        self._stalled_at = self.stamp

    def _keep_time(self) -> None:
        """Keep the stamps in step with the wall clock, as a real vehicle's are, so that their age can be judged."""
        due = round((time.monotonic() - self._began) / COMMAND_PERIOD_S) - self._ticks
        self._ticks += max(due - MAX_CATCH_UP_TICKS, 0)
        for _ in range(min(due, MAX_CATCH_UP_TICKS)):
            self._advance()

    def _advance(self) -> None:
        command = self._command if self._simulator.time - self._commanded_at < MOTOR_TIMEOUT_S else None
        self._applied.header.stamp = self.stamp
        self._simulator.step(command)
        self._ticks += 1
        self._publish_state()
        fill_twist(self._applied, np.zeros(4) if command is None else command)
        self._inputs.publish(self._applied)

    def _publish_state(self) -> None:
        self.stamp = self._odometry.header.stamp = stamp_at(self._ticks * TICK_NS)
        fill_odometry(self._odometry, self._simulator.state)
        self._states.publish(self._odometry)
        if self._times:
            self._times.publish(Clock(clock=self.stamp))

    def figures(self) -> dict[str, Any]:
        return {"time_s": round(self._simulator.time, 2), "waiting_for": " ".join(sorted(self._awaited))}

    def fault(self) -> str | None:
        return "the vehicle has crashed" if self._simulator.crashed else None

    def close(self) -> None:
        self._simulator.close()
