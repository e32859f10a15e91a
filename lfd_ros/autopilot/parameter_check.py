"""Judges an autopilot's release and parameters against a vehicle file. Each problem says what to change."""

from collections.abc import Iterator

from lfd_ros.autopilot.mavlink.firmware import PX4, Firmware, Release
from lfd_ros.autopilot.mavlink.link import Link, Message, mavlink
from lfd_ros.autopilot.mavlink.parameters import AutopilotParameters
from lfd_ros.autopilot.requirements import (
    ARDUCOPTER_REQUIREMENTS,
    PX4_REQUIREMENTS,
    find_kill_channels,
    find_return_height,
)
from lfd_ros.autopilot.rules import Situation
from lfd_ros.geometry.frames import enu_ned
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.vehicle.file import Vehicle


class ParameterCheck:
    """Applies the firmware's requirements to `parameters`, which the caller keeps up to date."""

    def __init__(self, link: Link, firmware: Firmware, vehicle: Vehicle) -> None:
        self._firmware, self._vehicle, self._helicopter = firmware, vehicle, link.decoder.helicopter
        self._requirements = PX4_REQUIREMENTS if firmware is PX4 else ARDUCOPTER_REQUIREMENTS
        names = [name for requirement in self._requirements for name in requirement.rules]
        self.parameters = AutopilotParameters(link, firmware, [*firmware.sticks, *names])
        self._timeout = SafetyLimits.of(vehicle).autopilot_timeout_s
        self._home: tuple[float, ...] | None = None
        """Where a return ends, in the frame of `odom`."""
        self._volts, self._fence_is_on = 0.0, False

    def on_message(self, message: Message) -> None:
        self.parameters.on_message(message)
        if message.get_type() == "HOME_POSITION":
            self._home = enu_ned((message.x, message.y, message.z))
        elif message.get_type() == "SYS_STATUS":
            # The largest value stands for none.
            self._volts = message.voltage_battery % 0xFFFF / 1e3
            self._fence_is_on = bool(message.onboard_control_sensors_enabled & mavlink.MAV_SYS_STATUS_GEOFENCE)

    def problems(self, mocap: bool) -> list[str]:
        firmware, release = self._firmware, self.parameters.release
        if release is None or not self.parameters.values:
            return ["the autopilot does not report its release and parameters: check that it hears us"]
        if not firmware.releases[0] <= release <= firmware.releases[1]:
            known = " to ".join(map(_spell, firmware.releases))
            return [f"{firmware.name} {_spell(release)} is an unknown release, which we cannot judge: install {known}"]
        if self.parameters.pending:
            return ["the autopilot's parameters are being read"]
        return list(self._judge(release, mocap))

    def _judge(self, release: Release, mocap: bool) -> Iterator[str]:
        values, firmware = self.parameters.values, self._firmware
        situation = Situation(
            self._vehicle,
            values,
            self._helicopter,
            mocap,
            self._may_return(),
            self._fence_is_on,
            self._volts,
            self._timeout,
        )
        lacking = [name for name in firmware.sticks if name not in values]
        for purpose, rules, applies, since in self._requirements:
            if not applies(situation):
                continue
            reported = [name for name in rules if name in values]
            if not reported and since is not None and release >= since:
                lacking.append(" or ".join(rules))
            for name in reported:
                if advice := rules[name](values[name], situation):
                    yield f"{name} is {values[name]:.7g}: set it to {advice}, so that {purpose}"
        if lacking:
            yield f"this build of {firmware.name} {_spell(release)} lacks {', '.join(lacking)}: install a full build"
        if not find_kill_channels(values):
            change = "RC_MAP_KILL_SW to its channel" if firmware is PX4 else "its channel's RCn_OPTION to 31"
            yield f"there is no kill switch: set {change}"

    def _may_return(self) -> bool:
        if not ((fence := self._vehicle.fence) and (home := self._home)):
            return False
        above_home = all(fence.min[axis] <= home[axis] <= fence.max[axis] for axis in (0, 1))
        return above_home and home[2] + find_return_height(self.parameters.values) <= fence.max[2]


def _spell(release: Release) -> str:
    return ".".join(map(str, release))
