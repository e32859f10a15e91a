"""What differs between ArduCopter and PX4, apart from the rules for their settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from lfd_ros.autopilot.mavlink.link import Message, mavlink
from lfd_ros.errors import LfdError

Release = tuple[int, int]


@dataclass(frozen=True)
class FlightMode:
    """A flight mode, by the numbers that MAV_CMD_DO_SET_MODE takes."""

    name: str
    main: int
    sub: int = 0


@dataclass(frozen=True)
class Firmware:
    """The modes, the messages and the parameter names of one firmware."""

    name: str
    releases: tuple[Release, Release]
    """The first and the last whose parameters we know."""
    offboard: FlightMode
    """Flies our rates and thrust."""
    hold: FlightMode
    """Holds position, and obeys the sticks."""
    brake: FlightMode
    """Stops soonest, and then holds position."""
    level: FlightMode
    """Holds height, and needs no position."""
    hovering: tuple[FlightMode, ...]
    """Those that we take over from."""
    lead: float
    """How long setpoints must stream before `offboard` is asked for, in s."""
    falls_back: bool
    """Whether it leaves `offboard` when the setpoints stop, and returns unasked when they go on."""
    forwards_poses: bool
    """Whether it passes mocap poses on to its other links, where they may fill a radio."""
    streams: Mapping[str, float]
    """What to ask for, in Hz."""
    sticks: tuple[str, ...]
    mode_switch: str
    """These two name the settings that hold RC channel numbers."""

    def shows(self, heartbeat: Message, mode: FlightMode) -> bool:
        return bool(heartbeat.custom_mode == (mode.main << 16 | mode.sub << 24 if self is PX4 else mode.main))


_STREAMS = {
    "ATTITUDE_QUATERNION": 100.0,
    "LOCAL_POSITION_NED": 100.0,
    "ATTITUDE_TARGET": 100.0,
    # A stale mode would let us override a pilot who has just taken over.
    "HEARTBEAT": 20.0,
    "RC_CHANNELS": 25.0,
    "SYS_STATUS": 10.0,
    "EXTENDED_SYS_STATE": 5.0,
    "HOME_POSITION": 1.0,
}
_GUIDED, _LOITER, _BRAKE = FlightMode("GUIDED", 4), FlightMode("LOITER", 5), FlightMode("BRAKE", 17)
ARDUCOPTER = Firmware(
    name="ArduCopter",
    releases=((4, 4), (4, 8)),
    offboard=_GUIDED,
    hold=_LOITER,
    brake=_BRAKE,
    level=FlightMode("ALT_HOLD", 2),
    hovering=(_LOITER, FlightMode("POSHOLD", 16), _BRAKE, _GUIDED),
    lead=0.0,
    falls_back=False,
    forwards_poses=True,
    streams=_STREAMS | {"EKF_STATUS_REPORT": 10.0},
    sticks=("RCMAP_ROLL", "RCMAP_PITCH", "RCMAP_THROTTLE", "RCMAP_YAW"),
    mode_switch="FLTMODE_CH",
)
_POSITION = FlightMode("Position", 3)
PX4 = Firmware(
    name="PX4",
    releases=((1, 14), (1, 18)),
    offboard=FlightMode("Offboard", 6),
    hold=_POSITION,
    # Hold mode needs a global position, which a vehicle indoors has not.
    brake=_POSITION,
    level=FlightMode("Altitude", 2),
    hovering=(_POSITION, FlightMode("Hold", 4, 3)),
    lead=0.15,
    falls_back=True,
    forwards_poses=False,
    streams=_STREAMS | {"ESTIMATOR_STATUS": 10.0, "ODOMETRY": 20.0, "MANUAL_CONTROL": 100.0, "VFR_HUD": 5.0},
    sticks=("RC_MAP_ROLL", "RC_MAP_PITCH", "RC_MAP_THROTTLE", "RC_MAP_YAW"),
    mode_switch="RC_MAP_FLTMODE",
)
ROTORCRAFT = tuple(
    getattr(mavlink, f"MAV_TYPE_{kind}")
    for kind in ("QUADROTOR", "HEXAROTOR", "OCTOROTOR", "DECAROTOR", "DODECAROTOR", "TRICOPTER", "HELICOPTER")
)


def firmware_of(heartbeat: Message) -> Firmware:
    """Raises for anything but a rotorcraft under ArduCopter or PX4."""
    known = {mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA: ARDUCOPTER, mavlink.MAV_AUTOPILOT_PX4: PX4}
    if heartbeat.autopilot not in known or heartbeat.type not in ROTORCRAFT:
        raise LfdError(
            "only multirotors and helicopters under ArduCopter or PX4 are supported, "
            f"not MAV_TYPE {heartbeat.type} under MAV_AUTOPILOT {heartbeat.autopilot}"
        )
    return known[heartbeat.autopilot]
