"""What each firmware's parameters must ensure, as data."""

import math
from collections.abc import Mapping

from lfd_ros.autopilot import rules
from lfd_ros.autopilot.rules import Requirement, Situation, bits, failsafe, one_of, within
from lfd_ros.autopilot.traits import ARDUCOPTER_QUANTITIES, MAY_BE_ZERO, PX4_QUANTITIES

RC_OPTIONS = {channel: f"RC{channel}_OPTION" for channel in range(5, 17)}
KILL_OPTIONS = (31, 32, 165)  # Emergency stop, motor interlock, and arm or emergency stop.
FENCE_OPTION = 11
OUR_MODES = 1 << 2 | 1 << 4 | 1 << 5 | 1 << 12  # AltHold, Guided, Loiter and Brake, in FLTMODE_GCSBLOCK.
EXTERNAL_NAVIGATION = 6
TERMINATION_OFF = 121212
# In m for each unit. ArduCopter 4.7 changed the names and the unit.
RETURN_HEIGHTS = {"RTL_ALT": 0.01, "RTL_ALT_M": 1.0, "RTL_RETURN_ALT": 1.0}
RETURN_CLIMBS = ("RTL_CLIMB_MIN", "RTL_CLIMB_MIN_M")

_TIMEOUT = "our last command is not flown for long if this computer fails"
_FAILSAFE = "this failsafe ends safely inside the fence"
_MOCAP = "the estimate follows the mocap's position, height and heading"
_RADIO_LOSS = "the loss of the radio counts while we fly"
_ANY = within(-math.inf, math.inf, "")


def find_return_height(values: Mapping[str, float]) -> float:
    """How far above home a return flies, in m. A least climb adds to whatever height the vehicle has."""
    climbs = [values[name] for name in RETURN_CLIMBS if name in values]
    heights = [scale * values[name] for name, scale in RETURN_HEIGHTS.items() if name in values]
    return math.inf if any(climbs) else max(heights, default=math.inf)


def find_kill_channels(values: Mapping[str, float]) -> list[int]:
    """The RC channels that stop the motors."""
    channels = [channel for channel, name in RC_OPTIONS.items() if values.get(name) in KILL_OPTIONS]
    return [int(channel) for channel in (*channels, values.get("RC_MAP_KILL_SW", 0)) if channel > 0]


def _has_mocap(situation: Situation) -> bool:
    return situation.mocap


def _has_battery(situation: Situation) -> bool:
    return situation.values.get("BATT_MONITOR", 0) > 0


def _may_have_fence(situation: Situation) -> bool:
    values = situation.values
    by_switch = FENCE_OPTION in map(values.get, RC_OPTIONS.values())
    return bool(situation.fence_is_on or by_switch or values.get("FENCE_ENABLE") or values.get("FENCE_AUTOENABLE"))


def _may_terminate(situation: Situation) -> bool:
    return situation.values.get("CBRK_FLIGHTTERM") != TERMINATION_OFF


def _list_trait_requirements(quantities: Mapping[str, Mapping[str, float]]) -> list[Requirement]:
    positive = within(1e-6, math.inf, "more than 0")
    return [
        Requirement("its stop and its turns are known", dict.fromkeys(names, _ANY if name in MAY_BE_ZERO else positive))
        for name, names in quantities.items()
        if name != "timeout"
    ]


ARDUCOPTER_REQUIREMENTS = (
    *_list_trait_requirements(ARDUCOPTER_QUANTITIES),
    Requirement("thrust does not mean climb rate", {"GUID_OPTIONS": bits(on=8)}),
    Requirement(_TIMEOUT, {"GUID_TIMEOUT": rules.timeout}),
    Requirement("the thrust does not change with the tilt", {"ATC_ANGLE_BOOST": one_of(0)}),
    Requirement("the pilot's rates are reported", {"ATC_RATE_FF_ENAB": one_of(1)}),
    Requirement("we can hand back", {"FLTMODE_GCSBLOCK": bits(off=OUR_MODES)}, since=(4, 5)),
    Requirement(_RADIO_LOSS, {"FS_OPTIONS": bits(off=4)}),
    *(
        Requirement("our rates are flown", {f"ATC_RATE_{letter}_MAX": rules.rate_limit(axis)})
        for axis, letter in enumerate("RPY")
    ),
    Requirement("the height of a return is known", {"RTL_ALT": _ANY, "RTL_ALT_M": _ANY}),
    Requirement("the climb of a return is known", dict.fromkeys(RETURN_CLIMBS, _ANY)),
    Requirement(_FAILSAFE, {"FS_THR_ENABLE": failsafe({3: "land", 7: "brake or land"}, 1)}),
    Requirement(_FAILSAFE, {"FS_GCS_ENABLE": failsafe({0: "off", 5: "land", 7: "brake or land"}, 1)}),
    Requirement(_FAILSAFE, {"FS_DR_ENABLE": failsafe({1: "land", 0: "off"}, 2)}),
    Requirement("the battery is watched", {"BATT_MONITOR": _ANY}),
    Requirement("a used pack does not read full", {"BATT_LOW_VOLT": rules.low_voltage}, _has_battery),
    *(
        Requirement(_FAILSAFE, {name: failsafe({1: "land", 7: "brake or land", 0: "warn"}, 2)}, _has_battery)
        for name in ("BATT_FS_LOW_ACT", "BATT_FS_CRT_ACT")
    ),
    Requirement("its own fence is known", {"FENCE_ENABLE": _ANY, "FENCE_AUTOENABLE": _ANY}, since=None),
    Requirement(
        _FAILSAFE, {"FENCE_ACTION": failsafe({4: "brake or land", 2: "land", 0: "report"}, 1)}, _may_have_fence
    ),
    Requirement(_MOCAP, {"VISO_TYPE": within(1, math.inf, "1")}, _has_mocap),
    *(
        Requirement(_MOCAP, {f"EK3_SRC1_{part}": one_of(EXTERNAL_NAVIGATION)}, _has_mocap)
        for part in ("POSXY", "POSZ", "YAW")
    ),
    *(
        Requirement("no GPS's velocity enters the room's frame", {name: one_of(0, EXTERNAL_NAVIGATION)}, _has_mocap)
        for name in ("EK3_SRC1_VELXY", "EK3_SRC1_VELZ")
    ),
    *(
        Requirement("slow flight does not clamp the collective", {name: rule}, lambda situation: situation.helicopter)
        for name, rule in {
            "H_COL_ANG_MIN": _ANY,
            "H_COL_ANG_MAX": _ANY,
            "H_COL_LAND_MIN": rules.collective_clamp,
        }.items()
    ),
    Requirement("the switches are known", dict.fromkeys(RC_OPTIONS.values(), _ANY)),
    Requirement("the pilot can change the mode", {"FLTMODE_CH": within(1, math.inf, "the mode switch's channel")}),
)
PX4_REQUIREMENTS = (
    *_list_trait_requirements(PX4_QUANTITIES),
    Requirement("position hold brakes as we expect", {"MPC_POS_MODE": one_of(4, 0)}, since=None),
    Requirement(_TIMEOUT, {"COM_OF_LOSS_T": rules.timeout}),
    Requirement(
        "the sticks can take over", {"COM_RC_OVERRIDE": bits(on=2), "MAN_OVERRIDE_SPD": within(0, math.inf, "1")}
    ),
    Requirement(_RADIO_LOSS, {"COM_RCL_EXCEPT": bits(off=4)}),
    Requirement("no joystick can take the place of the radio and its kill switch", {"COM_RC_IN_MODE": one_of(0)}),
    Requirement("it holds position when we fall silent", {"COM_OBL_RC_ACT": one_of(0)}),
    Requirement("flight termination is known", {"CBRK_FLIGHTTERM": _ANY}, since=None),
    *(
        Requirement("a steep bank does not stop the motors", {name: one_of(0, 180)}, _may_terminate)
        for name in ("FD_FAIL_R", "FD_FAIL_P")
    ),
    Requirement("the height of a return is known", {"RTL_RETURN_ALT": _ANY}),
    Requirement(_FAILSAFE, {"NAV_RCL_ACT": failsafe({3: "land", 1: "hold"}, 2)}),
    Requirement(_FAILSAFE, {"NAV_DLL_ACT": failsafe({0: "off", 1: "hold", 3: "land"}, 2)}),
    Requirement(_FAILSAFE, {"COM_LOW_BAT_ACT": failsafe({2: "land", 0: "warn"}, 3)}),
    Requirement(_FAILSAFE, {"COM_FLTT_LOW_ACT": failsafe({1: "warn", 0: "off"}, 3)}, since=None),
    Requirement(_FAILSAFE, {"GF_ACTION": failsafe({2: "hold", 5: "land", 1: "warn", 0: "off"}, 3)}),
    Requirement(_MOCAP, {"EKF2_EV_CTRL": bits(on=0b1011)}, _has_mocap),
    Requirement(_MOCAP, {"EKF2_HGT_REF": one_of(3)}, _has_mocap),
    Requirement(
        "a drifting estimate is not flown when the poses stop",
        {"EKF2_NOAID_TOUT": within(0, 1e6, "1000000 or less")},
        _has_mocap,
    ),
    Requirement("the switches are known", {"RC_MAP_KILL_SW": _ANY}),
    Requirement("the pilot can change the mode", {"RC_MAP_FLTMODE": within(1, math.inf, "the mode switch's channel")}),
)
