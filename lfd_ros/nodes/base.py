"""What every node has: checked settings, the quality of service, and a line on /diagnostics."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType  # type: ignore[attr-defined]
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from lfd_ros.errors import LfdError
from lfd_ros.flights.messages import NANOSECONDS
from lfd_ros.geometry.state import COMMAND_PERIOD

# Not rclpy's logger, whose first message scans every module and holds up several commands.
log = logging.getLogger(__name__)

Setting = TypeVar("Setting", bool, int, float, str)

# The control period, in ns.
TICK = round(COMMAND_PERIOD * NANOSECONDS)
# Messages that a reader who must miss nothing may fall behind by.
BACKLOG = 1000
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def nanoseconds(stamp: Time) -> int:
    return int(stamp.sec * NANOSECONDS + stamp.nanosec)


def stamp_at(time_ns: int) -> Time:
    return Time(sec=time_ns // NANOSECONDS, nanosec=time_ns % NANOSECONDS)


def statuses_in(message: DiagnosticArray, namespace: str) -> dict[str, dict[str, Any]]:
    """By node of that namespace: its figures, its "stamp" in ns, and its "fault" or None."""
    return {
        status.name.rpartition("/")[2]: {pair.key: pair.value for pair in status.values}
        | {
            "stamp": nanoseconds(message.header.stamp),
            "fault": status.message if status.level == DiagnosticStatus.ERROR else None,
        }
        for status in message.status
        if status.name.rpartition("/")[0] == namespace.rstrip("/")
    }


class BaseNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.lockstep = self.setting("lockstep", False, "Whether the simulator waits for every command.")
        self.stamp = Time()
        """Of the latest state that this node has dealt with."""
        self._reported_fault: str | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # A paused world waits for the reports of the nodes that may lag behind it.
        self.every(0.1 if self.lockstep and name in ("controller", "recorder") else 0.5, self.report)

    def setting(self, name: str, default: Setting, description: str, *, fixed: bool = True) -> Setting:
        """Declare a parameter and return its value. An integer will do for a double."""
        descriptor = ParameterDescriptor(description=description, read_only=fixed, dynamic_typing=True)
        value = self.declare_parameter(name, default, descriptor).value
        if type(value) is int and type(default) is float:
            value = float(value)
        if type(value) is not type(default):
            raise LfdError(f"{name} must be a {type(default).__name__}, not {value!r}")
        return value

    def on_update(self, apply: Callable[[dict[str, Any]], None]) -> None:
        """Hand each atomic update of parameters to `apply`, which takes all of it or raises `LfdError`."""

        def update(parameters: list[Any]) -> SetParametersResult:
            try:
                apply({parameter.name: parameter.value for parameter in parameters})
            except LfdError as error:
                log.warning("refused an update: %s", error)
                return SetParametersResult(successful=False, reason=str(error))
            return SetParametersResult(successful=True)

        self.add_on_set_parameters_callback(update)

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer on wall time, whatever `use_sim_time` says."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def listen(
        self, message_type: type, topic: str, callback: Callable[[Any], None], depth: int = 1, raw: bool = False
    ) -> None:
        """Subscribe reliably in lockstep. Otherwise best-effort, which hears any publisher."""
        reliability = ReliabilityPolicy.RELIABLE if self.lockstep else ReliabilityPolicy.BEST_EFFORT
        self.create_subscription(
            message_type, topic, callback, QoSProfile(depth=depth, reliability=reliability), raw=raw
        )

    def status(self) -> dict[str, Any]:
        """The figures for /diagnostics."""
        return {}

    def fault(self) -> str | None:
        return None

    def report(self) -> None:
        fault = self.fault()
        if fault and fault != self._reported_fault:
            log.error(fault)
        self._reported_fault = fault
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if fault else DiagnosticStatus.OK,
            name=f"{self.get_namespace().rstrip('/')}/{self.get_name()}",
            message=fault or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in self.status().items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.stamp
        self._diagnostics.publish(message)

    def close(self) -> None:
        """Release what the node holds besides ROS."""
