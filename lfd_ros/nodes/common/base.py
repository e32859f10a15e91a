"""What every node has: checked parameters, the quality of service, a status and a line on /diagnostics."""

import logging
from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType  # type: ignore[attr-defined]
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.geometry.state import COMMAND_PERIOD_S
from lfd_ros.nodes.common.confinement import only_on_loopback
from lfd_ros.nodes.common.settings import NODES, Setting
from lfd_ros.nodes.common.status import STATUS_TOPIC, NodeStatus
from lfd_ros.nodes.common.timeouts import CALLBACK_TIMEOUT_S
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.vehicle.file import Vehicle

# Not rclpy's logger, whose first message scans every module and holds up several commands.
log = logging.getLogger(__name__)


TICK_NS = round(COMMAND_PERIOD_S * NANOSECONDS)  # The control period.
# Messages that a reader who must miss nothing may fall behind by.
BACKLOG = 1000
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def nanoseconds(stamp: Time) -> int:
    """A stamp in ns."""
    return int(stamp.sec * NANOSECONDS + stamp.nanosec)


def stamp_at(time_ns: int) -> Time:
    """The stamp of a time in ns."""
    return Time(sec=time_ns // NANOSECONDS, nanosec=time_ns % NANOSECONDS)


class BaseNode(Node):
    """A node whose parameters are those of its `name` in `NODES`."""

    stop_timeout = CALLBACK_TIMEOUT_S

    def __init__(self, name: str) -> None:
        with only_on_loopback():
            super().__init__(name)
        self._settings = NODES[name].settings
        self.lockstep: bool = self.setting("lockstep")
        self.stamp = Time()
        """Of the latest state that this node has dealt with."""
        self._reported_fault: str | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._statuses = self.create_publisher(String, STATUS_TOPIC, 10)
        # A paused world waits for the reports of the nodes that may lag behind it.
        self.every(0.1 if self.lockstep and name in ("controller", "recorder") else 0.5, self.report)

    def setting(self, name: str, setting: Setting | None = None) -> Any:
        """Declare a parameter, by default as `NODES` has it, and return its value. An integer will do for a double."""
        setting = setting or self._settings[name]
        descriptor = ParameterDescriptor(
            description=setting.description, read_only=setting.is_fixed, dynamic_typing=True
        )
        value, kind = self.declare_parameter(name, setting.default, descriptor).value, type(setting.default)
        if not (type(value) is kind or (type(value), kind) == (int, float)):
            raise LfdError(f"{name} must be a {kind.__name__}, not {value!r}")
        return setting.parse(name, value) if setting.pattern != ".*" else kind(value)

    def declare_safety_limits(self, vehicle: Vehicle, node: str) -> Vehicle:
        """Declare those that `node` enforces, and return the vehicle with their values."""
        values = SafetyLimits.of(vehicle).model_dump()
        for parameter, name in SafetyLimits.list_parameters(node).items():
            description = SafetyLimits.model_fields[name].description or ""
            values[name] = self.setting(parameter, Setting(values[name], description))
        chosen = SafetyLimits.of(vehicle.model_copy(update={"safety": values})).model_dump(exclude_defaults=True)
        return vehicle.model_copy(update={"safety": chosen or None})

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

    def figures(self) -> dict[str, Any]:
        """The figures for /diagnostics."""
        return {}

    def facts(self) -> dict[str, Any]:
        """The fields of `NodeStatus` that this kind of node fills in."""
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
            values=[KeyValue(key=key, value=str(value)) for key, value in self.figures().items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.stamp
        typed = NodeStatus(node=self.get_name(), stamp_ns=nanoseconds(self.stamp), fault=fault, **self.facts())
        self._statuses.publish(String(data=typed.model_dump_json()))
        self._diagnostics.publish(message)

    def close(self) -> None:
        """Release what the node holds besides ROS."""
