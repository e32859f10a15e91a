"""A MAVLink peer that flies our simulator, with the defaults and the hazards of ArduCopter 4.6 or PX4 1.15.

Its frames are converted with matrices of its own, so that an error in the product's cannot cancel.
"""

import math
import struct
from types import SimpleNamespace

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from benchmarks.safety.autopilot.position_hold import TICK_S, PositionHold
from benchmarks.safety.autopilot.setups import DEFAULTS, ENGAGE, KILL, MODES, RECORD, SAFE
from lfd_ros.geometry.state import at_rest
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.vehicle.file import Vehicle

NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD = np.diag([1.0, -1, -1])
UPTIME = 100.0
HEALTHY_ESTIMATE = 0b11_0011_1111
RADIO, BATTERY = mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER, mavlink.MAV_SYS_STATUS_SENSOR_BATTERY


class Peer:
    """Starts armed, hovering in position hold. Its attributes are the faults and the pilot's hands."""

    def __init__(self, firmware, vehicle, write, settings=None, start=None, **air):
        self.px4, self.modes = firmware == "px4", MODES[firmware]
        self.helicopter = firmware == "helicopter"
        self.settings = DEFAULTS[firmware] | (SAFE[firmware] if settings is None else settings)
        self.simulator = Simulator(vehicle, start=at_rest((0, 0, 10)) if start is None else start, **air)
        self._vehicle = Vehicle.load(vehicle)
        self.curve = self._vehicle.thrust_curve
        self._limits = self._vehicle.limits.lower, self._vehicle.limits.upper
        self._firmware, self._hold, self._holding = firmware, None, None
        self._mav = mavlink.MAVLink(SimpleNamespace(write=write), 1, 1)
        self._rates = {"HEARTBEAT": 1} | ({"LOCAL_POSITION_NED": 1, "ATTITUDE_QUATERNION": 10} if self.px4 else {})
        self.heard = []
        """The time and the message, of all that has arrived."""
        self.mode = self._intended = "hold"
        self.armed = self.radio = True
        self.pulses = dict.fromkeys(range(1, 13), 1500) | dict.fromkeys((ENGAGE, RECORD, KILL), 1000)
        self.acro_command = np.array([9.81, 0.0, 0.0, 0.0])
        self.refused, self.fastest_rate = set(), 100
        self.battery, self.estimate, self.resets, self.shift = 90, HEALTHY_ESTIMATE, 0, np.zeros(3)
        self.release = (1, 15) if self.px4 else (4, 6)
        self.booted_at, self.volts = -UPTIME, 12.4
        self.command = self.acro_command
        self._setpoint, self._setpoint_at = self.command, -math.inf
        self._attitude_loop = (self.uptime, self.command)
        self._ticks = -1
        self.freeze(slice(0))

    @property
    def uptime(self):
        return self.simulator.time - self.booted_at

    def sent(self, kind, since=0.0):
        return [message for time, message in self.heard if time >= since and message.get_type() == kind]

    def requests(self, since=0.0):
        """The modes that we were asked for."""
        orders = [order for order in self.sent("COMMAND_LONG", since) if order.command == mavlink.MAV_CMD_DO_SET_MODE]
        return [self._mode_of(order) for order in orders]

    def switch(self, mode):
        self.pulses[5] = 3000 - self.pulses[5] if self.pulses[5] != 1500 else 1000
        self._enter(mode)

    def freeze(self, part):
        """From now on, that part of the state is reported as it is now."""
        self._frozen_part, self._frozen = part, self.simulator.state[part].copy()

    def say(self, text):
        self._mav.statustext_send(mavlink.MAV_SEVERITY_CRITICAL, text.encode())

    def sign(self):
        """From now on it signs what it sends, and drops all that is not signed."""
        self._mav.signing.secret_key, self._mav.signing.sign_outgoing = bytes(32), True
        self.receive = lambda data: None

    def reboot(self):
        self.booted_at, self._rates, self.armed = self.simulator.time, {"HEARTBEAT": 1}, False

    def receive(self, data):
        for message in self._mav.parse_buffer(data) or ():
            self.heard.append((self.simulator.time, message))
            kind = message.get_type()
            if kind == "TIMESYNC" and message.tc1 == 0:
                self._mav.timesync_send(round(self.uptime * 1e9), message.ts1)
            elif kind == "PARAM_REQUEST_READ" and message.param_id in self.settings:
                self._send_setting(message.param_id)
            elif kind == "COMMAND_LONG":
                self._obey(message)
            elif kind == "SET_ATTITUDE_TARGET" and message.type_mask == 128 and (self.px4 or self.mode == "offboard"):
                rates = FRD @ (message.body_roll_rate, message.body_pitch_rate, message.body_yaw_rate)
                self._setpoint, self._setpoint_at = np.r_[self._thrust(message.thrust), rates], self.uptime

    def step(self):
        if self.px4 and self._intended == "offboard":
            # It falls back when the stream stops, and returns by itself when the stream does.
            self.mode = "offboard" if self._streaming else "hold"
        if not self.radio and self.mode != "failsafe":
            self._enter("failsafe")
        self.command = self._shape(self._fly(self.simulator.state))
        self.simulator.step(self.command)
        self._ticks += 1
        for name, rate in list(self._rates.items()):
            if self._ticks % round(100 / min(rate, self.fastest_rate)) == 0:
                self._stream(name)

    @property
    def _streaming(self):
        return self.uptime - self._setpoint_at < self.settings["COM_OF_LOSS_T" if self.px4 else "GUID_TIMEOUT"]

    def _thrust(self, throttle):
        if not self.px4 and not self.settings["GUID_OPTIONS"] & 8:
            return 9.81 + 3 * (5 * (throttle - 0.5) - self.simulator.state[9])
        if self.helicopter and math.hypot(*self.simulator.state[7:9]) < 2.5:
            low, high, least = (self.settings[f"H_COL_{name}"] for name in ("ANG_MIN", "ANG_MAX", "LAND_MIN"))
            throttle = max(throttle, (least - low) / (high - low))
        return float(self.curve.thrust_at(throttle))

    def _fly(self, state):
        if self.mode == "acro" or (self.mode == "offboard" and self._streaming):
            self._holding = None
            return self.acro_command if self.mode == "acro" else self._setpoint
        if self._holding != self.mode:
            self._holding, self._hold = self.mode, PositionHold(self._firmware, self.settings, state)
        wanted = np.zeros(3)
        if self.mode == "failsafe":
            returns = self.settings["NAV_RCL_ACT"] == 2 if self.px4 else self.settings["FS_THR_ENABLE"] == 1
            wanted[2] = min(30 - state[2], 2.5) if returns else -0.5
        elif self.mode == "hold":
            wanted[:] = [(self.pulses[channel] - 1500) / 200 for channel in (2, 1, 3)]
        is_level = self.mode == "level" or (self.mode == "offboard" and self._setpoint_at > -math.inf)
        command = np.clip(self._hold.step(state, wanted, is_level), *self._limits)
        self._attitude_loop = (self.uptime, command)
        return command

    def _shape(self, command):
        """ArduCopter limits how fast the rates change."""
        slews = [self.settings.get(f"ATC_ACCEL_{axis}_MAX", 0) or math.inf for axis in "RPY"]
        most = np.r_[math.inf, np.radians(slews) / 100 * TICK_S]
        return np.clip(command, self.command - most, self.command + most)

    def _enter(self, mode):
        self.mode = self._intended = mode
        if not self.px4:
            self._setpoint_at = -math.inf
            self._stream("HEARTBEAT")

    def _mode_of(self, order):
        number = int(order.param2) << 16 | int(order.param3) << 24 if self.px4 else order.param2
        return next(name for name, its in self.modes.items() if its == number)

    def _obey(self, order):
        if order.command == mavlink.MAV_CMD_DO_SET_MODE:
            # A request overrides the pilot's switch.
            mode = self._mode_of(order)
            if mode not in self.refused and not (self.px4 and mode == "offboard" and not self._streaming):
                self._enter(mode)
        elif order.command == mavlink.MAV_CMD_REQUEST_MESSAGE:
            self._stream(mavlink.mavlink_map[int(order.param1)].msgname)
        elif order.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and not (self.px4 and order.param1 == 0):
            self._rates[mavlink.mavlink_map[int(order.param1)].msgname] = 1e6 / order.param2

    def _send_setting(self, name):
        value, kind = self.settings[name], mavlink.MAV_PARAM_TYPE_REAL32
        if isinstance(value, int):
            kind = mavlink.MAV_PARAM_TYPE_INT32
            value = struct.unpack("<f", struct.pack("<i", value))[0] if self.px4 else value
        self._mav.param_value_send(name.encode(), value, kind, len(self.settings), 0)

    def _stream(self, name):
        mav, ms = self._mav, round(1e3 * self.uptime)
        state = self.simulator.state.copy()
        state[self._frozen_part] = self._frozen
        throttle = self.curve.throttle_for
        if name == "HEARTBEAT":
            kind = mavlink.MAV_TYPE_HELICOPTER if self.helicopter else mavlink.MAV_TYPE_QUADROTOR
            maker = mavlink.MAV_AUTOPILOT_PX4 if self.px4 else mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
            mav.heartbeat_send(kind, maker, 1 + 128 * self.armed, self.modes[self.mode], mavlink.MAV_STATE_ACTIVE)
        elif name == "ATTITUDE_QUATERNION":
            x, y, z, w = Rotation.from_matrix(NED @ Rotation.from_quat(state[3:7]).as_matrix() @ FRD).as_quat()
            mav.attitude_quaternion_send(ms, w, x, y, z, *FRD @ state[10:])
        elif name == "LOCAL_POSITION_NED":
            mav.local_position_ned_send(ms, *NED @ (state[:3] + self.shift), *NED @ state[7:10])
        elif name == "ATTITUDE_TARGET":
            # PX4 takes the stamp and the thrust from its attitude loop, which Acro and Offboard do not run.
            at, (thrust, *_) = self._attitude_loop if self.px4 else (self.uptime, self.command)
            mav.attitude_target_send(round(1e3 * at), 0, [1, 0, 0, 0], *FRD @ self.command[1:], throttle(thrust))
        elif name == "MANUAL_CONTROL" and self.radio:
            stick = throttle(self.acro_command[0]) if self.mode == "acro" else (self.pulses[3] - 1000) / 1000
            mav.manual_control_send(1, 0, 0, round(2000 * stick - 1000), 0, 0)
        elif name == "RC_CHANNELS" and (self.radio or not self.px4):
            mav.rc_channels_send(ms, len(self.pulses), *[self.pulses.get(n + 1, 0) for n in range(18)], 255)
        elif name == "SYS_STATUS":
            present, millivolts = RADIO | BATTERY, round(1e3 * self.volts)
            mav.sys_status_send(
                present, present, BATTERY | RADIO * self.radio, 0, millivolts, 0, self.battery, *[0] * 6
            )
        elif name == "EXTENDED_SYS_STATE":
            mav.extended_sys_state_send(0, 2 if state[2] > 0.3 else 1)
        elif name == "EKF_STATUS_REPORT":
            mav.ekf_status_report_send(self.estimate, 0.1, 0.1, 0.1, 0.1, 0)
        elif name == "ESTIMATOR_STATUS":
            mav.estimator_status_send(1000 * ms, self.estimate, *[0.1] * 8)
        elif name == "ODOMETRY":
            mav.odometry_send(1000 * ms, 1, 1, 0, 0, 0, [1, 0, 0, 0], *[0] * 6, [0] * 21, [0] * 21, self.resets)
        elif name == "VFR_HUD":
            mav.vfr_hud_send(0, 0, 0, round(100 * throttle(self.command[0])), 0, 0)
        elif name == "AUTOPILOT_VERSION":
            version = int.from_bytes(bytes([*self.release, 2, 255]), "big")
            mav.autopilot_version_send(0, version, 0, 0, 0, *[[0] * 8] * 3, 0, 0, 0)
        elif name == "HOME_POSITION":
            mav.home_position_send(0, 0, 0, 0, 0, 0, [1, 0, 0, 0], 0, 0, 0)
