"""The firmware settings that a safe flight needs. Each problem says what to change."""

import math
from collections.abc import Callable, Iterator, Mapping

from lfd_ros.autopilot.mavlink.firmware import PX4, Firmware
from lfd_ros.autopilot.mavlink.link import Message
from lfd_ros.autopilot.mavlink.parameters import AutopilotParameters
from lfd_ros.autopilot.real_vehicle import flyable_curve
from lfd_ros.geometry.frames import enu_ned
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.vehicle.file import Vehicle

# ArduCopter's RCn_OPTION for emergency stop, motor interlock, and arm or emergency stop.
KILL_OPTIONS = (31, 32, 165)
OPTION_CHANNELS = range(5, 17)
# The bits of AltHold, Guided, Loiter and Brake in FLTMODE_GCSBLOCK.
OUR_MODES = 1 << 2 | 1 << 4 | 1 << 5 | 1 << 12
EXTERNAL_NAVIGATION = 6
TERMINATION_OFF = 121212
FULL_CELL_V = 4.4  # A lithium cell is never above this.
FLAT_CELL_V = 3.0  # It is of no use below this.


class Requirements:
    """Judges one autopilot's parameters against a vehicle file."""

    def __init__(self, firmware: Firmware, settings: AutopilotParameters, vehicle: Vehicle, helicopter: bool) -> None:
        self._firmware, self._settings, self._vehicle, self._helicopter = firmware, settings, vehicle, helicopter
        self._home: tuple[float, ...] | None = None
        """Where a return ends, in the frame of `odom`."""
        self._volts = 0.0
        self._longest_timeout = SafetyLimits.of(vehicle).autopilot_timeout_s

    def on_message(self, message: Message) -> None:
        if message.get_type() == "HOME_POSITION":
            self._home = enu_ned((message.x, message.y, message.z))
        elif message.get_type() == "SYS_STATUS":
            # The largest value stands for none.
            self._volts = message.voltage_battery % 0xFFFF / 1e3

    def problems(self, mocap: bool) -> list[str]:
        problems = list(self._px4(mocap) if self._firmware is PX4 else self._arducopter(mocap))
        problems += self._need(self._firmware.mode_switch, lambda channel: channel > 0, "the mode switch's channel")
        if missing := self._settings.missing:
            problems.append(f"the autopilot has not reported {', '.join(missing)}")
        elif not self.kill_channels():
            change = "RC_MAP_KILL_SW to its channel" if self._firmware is PX4 else "its channel's RCn_OPTION to 31"
            problems.append(f"there is no kill switch: set {change}")
        return problems

    def kill_channels(self) -> list[int]:
        if self._firmware is PX4:
            return [int(channel)] if (channel := self._settings["RC_MAP_KILL_SW"]) > 0 else []
        return [channel for channel in OPTION_CHANNELS if self._settings[f"RC{channel}_OPTION"] in KILL_OPTIONS]

    def _arducopter(self, mocap: bool) -> Iterator[str]:
        yield from self._bits("GUID_OPTIONS", 8, True, "or thrust means climb rate")
        yield from self._timeout("GUID_TIMEOUT")
        yield from self._need("ATC_ANGLE_BOOST", lambda on: on == 0, "0, or the thrust changes with the tilt")
        yield from self._need("ATC_RATE_FF_ENAB", lambda on: on == 1, "1, or the pilot's rates are reported as zero")
        yield from self._bits("FLTMODE_GCSBLOCK", OUR_MODES, False, "or we cannot hand back")
        yield from self._bits("FS_OPTIONS", 4, False, "or GUIDED ignores the loss of the radio")
        for axis, limit in zip("RPY", self._vehicle.limits.rates, strict=True):
            yield from self._rate_limit(f"ATC_RATE_{axis}_MAX", math.ceil(math.degrees(limit)))
        rise = self._settings["RTL_ALT"] / 100
        # RTL_ALT 0 keeps the height, and RTL_CLIMB_MIN adds to whatever height the vehicle has.
        rise = math.inf if self._settings["RTL_CLIMB_MIN"] > 0 else rise
        yield from self._failsafe("FS_THR_ENABLE", {3: "land", 7: "brake or land"}, 1, rise)
        yield from self._failsafe("FS_GCS_ENABLE", {0: "off", 5: "land", 7: "brake or land"}, 1, rise)
        yield from self._failsafe("FS_DR_ENABLE", {1: "land", 0: "off"}, 2, rise)
        if self._settings["BATT_MONITOR"] > 0:
            flat = FLAT_CELL_V * math.ceil(self._volts / FULL_CELL_V)
            advice = (
                f"what this pack of {self._volts:.1f} V reads when low, or a used pack that is plugged in reads full"
            )
            yield from self._need("BATT_LOW_VOLT", lambda volts: volts >= flat, advice)
            for name in ("BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT"):
                yield from self._failsafe(name, {1: "land", 7: "brake or land", 0: "warn"}, 2, rise)
        if self._settings["FENCE_ENABLE"] > 0:
            yield from self._failsafe("FENCE_ACTION", {4: "brake or land", 2: "land", 0: "report"}, 1, rise)
        if mocap:
            yield from self._need("VISO_TYPE", lambda kind: kind > 0, "1, or mocap poses are ignored")
            yield from self._need(
                "EK3_SRC1_POSXY", lambda source: source == EXTERNAL_NAVIGATION, "6, or mocap poses are ignored"
            )
        if self._helicopter:
            yield from self._collective()
        self.kill_channels()

    def _px4(self, mocap: bool) -> Iterator[str]:
        yield from self._timeout("COM_OF_LOSS_T")
        yield from self._bits("COM_RC_OVERRIDE", 2, True, "or the sticks cannot take over")
        yield from self._bits("COM_RCL_EXCEPT", 4, False, "or Offboard ignores the loss of the radio")
        yield from self._need("COM_RC_IN_MODE", lambda mode: mode in (0, 2, 3), "0, so that the radio flies")
        yield from self._need("COM_OBL_RC_ACT", lambda action: action == 0, "0, to hold position when we fall silent")
        if self._settings["CBRK_FLIGHTTERM"] != TERMINATION_OFF and "CBRK_FLIGHTTERM" not in self._settings.missing:
            for name in ("FD_FAIL_R", "FD_FAIL_P"):
                yield from self._need(name, lambda tilt: tilt in (0, 180), "0, or a steep bank stops the motors")
        rise = self._settings["RTL_RETURN_ALT"]
        yield from self._failsafe("NAV_RCL_ACT", {3: "land", 1: "hold"}, 2, rise)
        yield from self._failsafe("NAV_DLL_ACT", {0: "off", 1: "hold", 3: "land"}, 2, rise)
        yield from self._failsafe("COM_LOW_BAT_ACT", {2: "land", 0: "warn"}, 3, rise)
        yield from self._failsafe("GF_ACTION", {2: "hold", 5: "land", 1: "warn", 0: "off"}, 3, rise)
        if mocap:
            yield from self._bits("EKF2_EV_CTRL", 1, True, "or mocap poses are ignored")
        if self._settings["EKF2_EV_CTRL"] > 0:
            advice = "1000000 or less, or a drifting estimate is flown when the poses stop"
            yield from self._need("EKF2_NOAID_TOUT", lambda microseconds: microseconds <= 1e6, advice)
        self.kill_channels()

    def _need(self, name: str, suits: Callable[[float], bool], advice: str) -> Iterator[str]:
        if not math.isnan(value := self._settings[name]) and not suits(value):
            yield f"{name} is {value:.7g}: set it to {advice}"

    def _bits(self, name: str, mask: int, on: bool, reason: str) -> Iterator[str]:
        if not math.isnan(value := self._settings[name]):
            wanted = int(value) | mask if on else int(value) & ~mask
            yield from self._need(name, lambda bits: bits == wanted, f"{wanted}, {reason}")

    def _timeout(self, name: str) -> Iterator[str]:
        longest = self._longest_timeout
        advice = f"{longest}, because the last command is flown for that long if this computer fails"
        return self._need(name, lambda seconds: longest / 2 <= seconds <= longest, advice)

    def _rate_limit(self, name: str, degrees: int) -> Iterator[str]:
        return self._need(name, lambda most: most == 0 or most >= degrees, f"0 or {degrees}, or lower limits.rates")

    def _failsafe(self, name: str, staying: Mapping[int, str], returning: int, rise: float) -> Iterator[str]:
        """A return will do if it stays inside the fence: it climbs to `rise` above home, and flies there."""
        fence, allowed = self._vehicle.fence, list(staying)
        if fence and self._home:
            above_home = all(fence.min[axis] <= self._home[axis] <= fence.max[axis] for axis in (0, 1))
            allowed += [returning] if above_home and self._home[2] + rise <= fence.max[2] else []
        choices = " or ".join(f"{value} ({meaning})" for value, meaning in staying.items())
        return self._need(name, allowed.__contains__, f"{choices}, so that this failsafe ends safely inside the fence")

    def _collective(self) -> Iterator[str]:
        low, high, clamp = (self._settings[f"H_COL_{name}"] for name in ("ANG_MIN", "ANG_MAX", "LAND_MIN"))
        curve = flyable_curve(self._vehicle)
        if clamp > (angle := low + (high - low) * float(curve.throttle_for(self._vehicle.limits.thrust[0]))):
            least = float(curve.thrust_at((clamp - low) / (high - low))) if high > low else math.nan
            yield (
                f"H_COL_LAND_MIN is {clamp:g}, where slow flight clamps the collective: raise the least of "
                f"limits.thrust to {least + 0.05:.1f}. Or set it to {angle - 0.05:.1f}, but only if the helicopter "
                "can stand that pitch on the ground, since every automatic landing ends in it"
            )
