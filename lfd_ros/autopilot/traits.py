"""Reads how each firmware stops and turns from its parameters."""

import math
from collections.abc import Mapping

from lfd_ros.autopilot.mavlink.firmware import PX4, Firmware
from lfd_ros.geometry.state import GRAVITY_M_S2
from lfd_ros.safety.traits import AutopilotTraits, Braking

DEGREE_RAD = math.radians(1)
# Each quantity's names, with the factor to SI units. ArduCopter 4.7 changed both.
ARDUCOPTER_QUANTITIES = {
    "level jerk": {"PSC_JERK_XY": 1.0, "PSC_NE_JERK": 1.0},
    "vertical jerk": {"PSC_JERK_Z": 1.0, "PSC_D_JERK": 1.0},
    "lean": {"ANGLE_MAX": DEGREE_RAD / 100, "ATC_ANGLE_MAX": DEGREE_RAD},
    "lean in position hold": {"PSC_ANGLE_MAX": DEGREE_RAD},
    **{
        f"slew {axis}": {f"ATC_ACCEL_{axis}_MAX": DEGREE_RAD / 100, f"ATC_ACC_{axis}_MAX": DEGREE_RAD} for axis in "RPY"
    },
    "velocity gain": {"PSC_VELXY_P": 1.0, "PSC_NE_VEL_P": 1.0},
    "timeout": {"GUID_TIMEOUT": 1.0},
}
PX4_QUANTITIES = {
    "acceleration": {"MPC_ACC_HOR": 1.0},
    "top speed": {"MPC_VEL_MANUAL": 1.0},
    "jerk": {"MPC_JERK_MAX": 1.0},
    "lean": {"MPC_TILTMAX_AIR": DEGREE_RAD},
    "upward acceleration": {"MPC_ACC_UP_MAX": 1.0},
    "downward acceleration": {"MPC_ACC_DOWN_MAX": 1.0},
    "velocity gain": {"MPC_XY_VEL_P_ACC": 1.0},
    "timeout": {"COM_OF_LOSS_T": 1.0},
}
MAY_BE_ZERO = ("lean in position hold", "slew R", "slew P", "slew Y", "timeout")

BRAKE_ACCELERATION_M_S2 = 7.5  # Fixed in ArduCopter's Brake mode.
PX4_BOOST_TIME_S = 0.8  # With the sticks centred, PX4's braking grows with this time constant.
PX4_CLIMB_GAIN_1_S = 4.0  # Its vertical stop is the quickest within the limits, as a high gain would give.


def read_traits(firmware: Firmware, values: Mapping[str, float]) -> AutopilotTraits | None:
    """None until every quantity has been reported with a value that can stop the vehicle."""
    table, found = PX4_QUANTITIES if firmware is PX4 else ARDUCOPTER_QUANTITIES, {}
    for quantity, scales in table.items():
        name = next((name for name in scales if name in values), None)
        if name is None or (values[name] <= 0 and quantity not in MAY_BE_ZERO):
            return None
        found[quantity] = scales[name] * max(values[name], 0.0)
    if firmware is PX4:
        return _read_px4(found)
    jerks = (name for quantity in ("level jerk", "vertical jerk") for name in table[quantity] if name in values)
    return _read_arducopter(found, f"raise {' and '.join(jerks)}")


def _read_arducopter(found: Mapping[str, float], advice: str) -> AutopilotTraits:
    slews = found["slew R"], found["slew P"], found["slew Y"]
    # It lowers the jerk to what the vehicle can tilt for.
    slew = min(slews[:2]) or math.inf
    jerk = min(found["level jerk"], math.sqrt(BRAKE_ACCELERATION_M_S2 * GRAVITY_M_S2 * slew) / 2)
    lean = min(found["lean"], found["lean in position hold"] or math.inf)

    def brake(jerk: float, acceleration: float) -> Braking:
        most = min(acceleration, BRAKE_ACCELERATION_M_S2)
        return Braking(gain=jerk / BRAKE_ACCELERATION_M_S2, acceleration=most, jerk=jerk)

    return AutopilotTraits(
        level=brake(jerk, GRAVITY_M_S2 * math.tan(lean)),
        vertical=brake(found["vertical jerk"], math.inf),
        braking_settings=advice,
        velocity_gain=found["velocity gain"],
        command_timeout=found["timeout"],
        rate_slews=slews,
    )


def _read_px4(found: Mapping[str, float]) -> AutopilotTraits:
    drag = 2 * found["acceleration"] / found["top speed"]
    final_boost = max(2.0, math.sqrt(found["top speed"]))
    # The boost early in the stop, where most of the distance is flown.
    boost = final_boost - (final_boost - 1) * math.exp(-0.5 / (1 + drag) / PX4_BOOST_TIME_S)
    vertical = min(found["upward acceleration"], found["downward acceleration"])
    return AutopilotTraits(
        level=Braking(gain=drag * boost, acceleration=GRAVITY_M_S2 * math.tan(found["lean"]), jerk=found["jerk"]),
        vertical=Braking(gain=PX4_CLIMB_GAIN_1_S, acceleration=vertical, jerk=found["jerk"]),
        braking_settings="raise MPC_JERK_MAX and MPC_ACC_HOR, and lower MPC_VEL_MANUAL",
        velocity_gain=found["velocity gain"],
        command_timeout=found["timeout"],
    )
