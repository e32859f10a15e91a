"""A real vehicle, through its autopilot."""

import threading
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String
from std_srvs.srv import SetBool

from lfd_ros.autopilot.bridge import Bridge, Sample
from lfd_ros.autopilot.mavlink.port import open_port
from lfd_ros.autopilot.options import BridgeOptions
from lfd_ros.autopilot.real_vehicle import load_real_vehicle
from lfd_ros.flights.formats.ros.messages import (
    NANOSECONDS,
    command_from_twist,
    fill_odometry,
    fill_twist,
    pose_from_message,
    stamp_seconds,
)
from lfd_ros.nodes.common.base import BACKLOG, LATCHED, BaseNode, log, stamp_at
from lfd_ros.nodes.common.health import health_to_message
from lfd_ros.nodes.common.service_queue import AsyncServiceQueue
from lfd_ros.nodes.common.timeouts import HAND_BACK_TIMEOUT_S, SWITCH_TIMEOUT_S
from lfd_ros.safety.health import Health, HealthLevel

SERVICES = {"engage": "supervisor/engage", "record": "recorder/record"}
POLL_PERIOD_S = 0.01  # The longest wait for the autopilot's bytes.
HEALTH_PERIOD_S = 0.1
MIN_LOG_PERIOD_S = 3.0  # The health changes with every move of the sticks, so it is not logged more often.


class MavlinkBridgeNode(BaseNode):
    """The executor cannot wait on a port, so a thread does. One lock guards the bridge."""

    stop_timeout = HAND_BACK_TIMEOUT_S + HEALTH_PERIOD_S

    def __init__(self, name: str) -> None:
        super().__init__(name)
        vehicle = self.declare_safety_limits(load_real_vehicle(self.setting("vehicle")), name)
        options = BridgeOptions(self.setting("shadow"), self.setting("engage_channel"), self.setting("record_channel"))
        self._port = open_port(self.setting("connection"))
        self._bridge, self._lock = Bridge(vehicle, self._port.write, options), threading.Lock()
        # System time, but for any step that it takes later.
        self._epoch = time.time() - time.monotonic()
        self._health = self._logged = Health()
        self._health_at = self._logged_at = time.monotonic()
        self._odometry, self._applied = Odometry(), TwistStamped()
        self._odometry.header.frame_id = "odom"
        self._odometry.child_frame_id = self._applied.header.frame_id = "base_link"
        self._states = self.create_publisher(Odometry, "odom", BACKLOG)
        self._inputs = self.create_publisher(TwistStamped, "applied_command", BACKLOG)
        self._healths = self.create_publisher(DiagnosticStatus, "vehicle/health", 10)
        self._requests = AsyncServiceQueue(
            self, dict.fromkeys(SERVICES.values(), SetBool), SWITCH_TIMEOUT_S, self._on_answer
        )
        self.create_subscription(String, "supervisor/mode", self._on_mode, LATCHED)
        self.listen(TwistStamped, "command", self._on_command)
        self.listen(PoseStamped, "mocap", self._on_mocap)
        self.every(0.05, self._send_requests)
        self._failure: Exception | None = None
        self._reading = True
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _now(self) -> float:
        return self._epoch + time.monotonic()

    def _read(self) -> None:
        try:
            while self._reading:
                self._port.wait(POLL_PERIOD_S)
                with self._lock:
                    for sample in self._bridge.step(self._now(), self._port.read()):
                        self._publish(sample)
                    self._publish_health()
        except Exception as error:
            self._failure = error

    def _publish(self, sample: Sample) -> None:
        self.stamp = stamp_at(round(sample.stamp * NANOSECONDS))
        self._odometry.header.stamp = self._applied.header.stamp = self.stamp
        fill_odometry(self._odometry, sample.state)
        self._states.publish(self._odometry)
        if sample.applied is not None:
            fill_twist(self._applied, sample.applied)
            self._inputs.publish(self._applied)

    def _publish_health(self) -> None:
        health, now = self._bridge.health, time.monotonic()
        if health.level != self._health.level or now - self._health_at >= HEALTH_PERIOD_S - POLL_PERIOD_S / 2:
            self._health, self._health_at = health, now
            self._healths.publish(health_to_message(health._replace(autopilot=self._bridge.traits)))

    def _on_mode(self, mode: String) -> None:
        with self._lock:
            self._bridge.on_supervisor_mode(self._now(), mode.data)

    def _on_command(self, message: TwistStamped) -> None:
        with self._lock:
            self._bridge.on_command(self._now(), command_from_twist(message))

    def _on_mocap(self, message: PoseStamped) -> None:
        stamp = stamp_seconds(message.header.stamp)
        with self._lock:
            now = self._now()
            self._bridge.on_mocap(now, stamp and stamp + now - time.time(), pose_from_message(message))

    def _send_requests(self) -> None:
        if self._failure:
            raise self._failure
        while self._bridge.flips:
            switch, on = self._bridge.flips.popleft()
            self._requests.add(SERVICES[switch], SetBool.Request(data=on))
        self._requests.advance()
        health, now = self._health, time.monotonic()
        if health != self._logged and now - self._logged_at > MIN_LOG_PERIOD_S:
            self._logged, self._logged_at = health, now
            # `report` logs an error.
            if health.level != HealthLevel.FAILED:
                log.info(health.message.replace("; ", "\n  "))

    def _on_answer(self, service: str, success: bool, message: str) -> None:
        log.info("%s%s: %s", service, "" if success else " was refused", message)

    def figures(self) -> dict[str, Any]:
        with self._lock:
            bridge = self._bridge
            figures = bridge.monitor.figures(self._now()) if bridge.monitor else {}
            return {"phase": bridge.phase, "flight_mode": bridge.link.decoder.mode, **figures}

    def fault(self) -> str | None:
        return self._health.message if self._health.level == HealthLevel.FAILED else None

    def close(self) -> None:
        """Hand back from this thread, since the reader may be what has failed."""
        self._reading = False
        self._reader.join()
        self._bridge.hand_back(self._now(), is_urgent=True)
        deadline = time.monotonic() + HAND_BACK_TIMEOUT_S
        while self._bridge.phase != "idle" and time.monotonic() < deadline:
            self._port.wait(POLL_PERIOD_S)
            self._bridge.step(self._now(), self._port.read())
        self._port.close()
