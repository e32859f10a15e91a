"""The peer's own flying. Like the real firmwares, it never cuts the thrust to right itself, and it plans soft stops."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

GRAVITY, TICK_S = 9.81, 0.01
MAX_TILT_RATE_RAD_S = 3.8
# Position, velocity and its integral, level and then vertical; and the attitude. These are the firmwares' defaults.
GAINS = {
    "copter": ((1.0, 1.0, 1.0), (2.0, 2.0, 5.0), (1.0, 1.0, 2.0), 4.5),
    "helicopter": ((1.0, 1.0, 1.0), (1.0, 1.0, 5.0), (0.5, 0.5, 2.0), 4.5),
    "px4": ((0.95, 0.95, 1.0), (1.8, 1.8, 4.0), (0.4, 0.4, 2.0), 6.5),
}


def shorten(vector, most):
    return vector * min(1.0, most / max(math.hypot(*vector), 1e-9))


class PositionHold:
    """From the state in which the mode is entered, a setpoint slows down, and a cascade of loops follows it."""

    def __init__(self, firmware, settings, state):
        self._px4, self._settings, self._gains = firmware == "px4", settings, GAINS[firmware]
        self._position, self._velocity, self._acceleration = state[:3].copy(), state[7:10].copy(), np.zeros(3)
        self._lean = math.radians(settings["MPC_TILTMAX_AIR"] if self._px4 else self._setting("ANGLE_MAX") / 100)
        self._integral, self._boost = np.zeros(3), 1.0
        if not self._px4:
            # ArduCopter takes the lean that it finds to be needed against a wind.
            axis = Rotation.from_quat(state[3:7]).apply([0, 0, 1])
            self._integral[:2] = shorten(GRAVITY * axis[:2] / max(axis[2], 0.1), GRAVITY * math.tan(self._lean))

    def step(self, state, wanted, is_level=False):
        """The command for the velocity `wanted`. If it `is_level`, only the height is held."""
        self._plan(wanted - self._velocity)
        position_gain, velocity_gain, integral_gain, attitude_gain = self._gains
        error = self._velocity + position_gain * (self._position - state[:3]) - state[7:10]
        # PX4 holds its position only once its setpoint has stopped.
        if is_level or (self._px4 and math.hypot(*self._velocity[:2]) > 0.05):
            self._position[:2] = state[:2]
        force = self._acceleration + velocity_gain * error + self._integral
        most = GRAVITY * math.tan(self._lean) * (not is_level)
        is_free = [*[math.hypot(*force[:2]) < most] * 2, abs(force[2]) < GRAVITY / 2]
        self._integral += TICK_S * np.multiply(integral_gain, error) * is_free
        aim = np.r_[shorten(force[:2], most), GRAVITY]
        x, y, z = Rotation.from_quat(state[3:7]).apply(aim, inverse=True)
        turn = attitude_gain * math.atan2(math.hypot(x, y), z) * np.array([-y, x]) / max(math.hypot(x, y), 1e-9)
        thrust = max(GRAVITY + force[2], 2.0) * np.linalg.norm(aim) / GRAVITY
        return np.r_[thrust, shorten(turn, MAX_TILT_RATE_RAD_S), 0.0]

    def _setting(self, name):
        """By its name in ArduCopter 4.6."""
        later = {
            "ANGLE_MAX": ("ATC_ANGLE_MAX", 100),
            "PSC_JERK_XY": ("PSC_NE_JERK", 1),
            "PSC_JERK_Z": ("PSC_D_JERK", 1),
        }
        return self._settings.get(name) or self._settings[later[name][0]] * later[name][1]

    def _plan(self, change):
        settings = self._settings
        if self._px4:
            jerks, top = [settings["MPC_JERK_MAX"]] * 2, settings["MPC_VEL_MANUAL"]
            self._boost += (max(2.0, math.sqrt(top)) - self._boost) * TICK_S / 0.8
            level = shorten(
                2 * settings["MPC_ACC_HOR"] / top * self._boost * change[:2], GRAVITY * math.tan(self._lean)
            )
            quickest = math.copysign(min(math.sqrt(jerks[1] * abs(change[2])), 6 * abs(change[2])), change[2])
            vertical = np.clip(quickest, -settings["MPC_ACC_DOWN_MAX"], settings["MPC_ACC_UP_MAX"])
        else:
            jerks = self._setting("PSC_JERK_XY"), self._setting("PSC_JERK_Z")
            level, vertical = shorten(jerks[0] / 7.5 * change[:2], 7.5), np.clip(jerks[1] / 7.5 * change[2], -7.5, 7.5)
        self._acceleration[:2] += shorten(level - self._acceleration[:2], jerks[0] * TICK_S)
        self._acceleration[2] += np.clip(vertical - self._acceleration[2], -jerks[1] * TICK_S, jerks[1] * TICK_S)
        self._velocity += TICK_S * self._acceleration
        self._position += TICK_S * self._velocity
