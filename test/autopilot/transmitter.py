"""A scripted pilot, who flies real firmware by the sticks and switches of a radio, over a link of its own."""

import math
import threading
import time
from types import SimpleNamespace

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from benchmarks.safety.autopilot.peer import FRD, NED
from benchmarks.safety.autopilot.setups import ENGAGE, KILL, MODES, RECORD
from lfd_ros.autopilot.mavlink.port import open_port
from lfd_ros.control.geometric import GeometricController
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_PERIOD_S, at_rest, heading

PERIOD = 0.02
HEIGHT = 10.0
SPOOL_UP = 12.0
ORIGIN = -353632620, 1491652370, 584000  # The simulator's field, in 1e-7° and mm.
SWITCH = {"hold": 1000, "level": 1550, "acro": 2000}
# In position hold a full stick asks for this acceleration (m/s²) against this drag (1/s), and acts this late (s).
FULL_STICK, DRAG, LAG = 5.8, {"px4": 0.85, "copter": 0.5, "helicopter": 0.5}, 0.35
ACRO_RATE = math.pi
EIGHT_RATE, EIGHT_SIZE, RAMP = 0.5, 9.0, 3.0
EIGHT_TIME = 2 * math.pi / EIGHT_RATE + RAMP


def eight(t, height=HEIGHT):
    """A lap of 18 m by 9 m from a hover to a hover, at 6.4 m/s through the middle."""

    def eased(t):
        x = min(max(t / RAMP, 0.0), 1.0)
        return RAMP * x**4 * (2.5 - 3 * x + x**2) + max(t - RAMP, 0.0)

    angle = EIGHT_RATE * (eased(t) - eased(t - EIGHT_TIME + RAMP))
    return np.array([EIGHT_SIZE * math.sin(angle), EIGHT_SIZE / 2 * math.sin(2 * angle), height])


def derivatives(path, t, h=0.05):
    before, now, after = path(t - h), path(t), path(t + h)
    return now, (after - before) / (2 * h), (after - 2 * now + before) / h**2


def acro_sticks(command, curve, full_rate_rad_s):
    thrust, roll, pitch, yaw = command
    return np.array([roll, pitch, 0.0, -yaw]) / full_rate_rad_s + (0, 0, 2 * curve.throttle_for(thrust) - 1, 0)


class Transmitter(threading.Thread):
    def __init__(self, firmware, connection, vehicle):
        super().__init__(daemon=True)
        self._firmware, self._vehicle, self._port = firmware, vehicle, None
        self._geometric = GeometricController(vehicle)
        self.pulses = dict.fromkeys(range(1, 13), 1500) | dict.fromkeys((3, 5, KILL, ENGAGE, RECORD), 1000)
        self.latest, self.texts, self.track = {}, [], []
        """`track` has the autopilot's time, the mode and the state."""
        self.state, self.t, self._on = at_rest((0, 0, 0)), 0.0, True
        self.height = HEIGHT
        self._hands, self._unset, self.in_range = None, {}, True
        self._random, self._slips = np.random.default_rng(0), np.zeros(4)
        self.until(lambda: self._connect(connection))
        self._mav = mavlink.MAVLink(SimpleNamespace(write=self._port.write), 255, 190)
        self._mav.robust_parsing = True
        self.start()

    def _connect(self, connection):
        try:
            self._port = open_port(connection)
        except LfdError:
            return False
        return True

    @property
    def mode(self):
        number = self.latest["HEARTBEAT"].custom_mode if "HEARTBEAT" in self.latest else None
        return next((name for name, its in MODES[self._firmware].items() if its == number), number)

    @property
    def speed(self):
        """By the positions of the last half second, since PX4's velocity can be 0.5 m/s off."""
        (then, _, before), (now, _, state) = self.track[-25:][0], self.track[-1]
        return math.dist(before[:3], state[:3]) / max(now - then, PERIOD)

    def until(self, condition, patience=120):
        deadline = time.monotonic() + patience
        while not condition():
            assert time.monotonic() < deadline, (self.mode, self.state.round(2), self.texts[-8:])
            time.sleep(0.02)

    def pause(self, seconds):
        end = self.t + seconds
        self.until(lambda: self.t >= end)

    def switch(self, mode):
        self.pulses[5] = SWITCH[mode]
        self.until(lambda: self.mode == mode, 5)

    def set_parameters(self, values):
        """Set parameters that are not integers on PX4, and wait until it has confirmed each."""
        self._unset = dict(values)
        self.until(lambda: not self._unset)

    def set_origin(self):
        """With no GPS, ArduCopter does not arm until a ground station has said where on earth it is."""

        def confirmed():
            self._mav.set_gps_global_origin_send(1, *ORIGIN)
            time.sleep(1)
            return "GPS_GLOBAL_ORIGIN" in self.latest

        self.until(confirmed)

    def take_off(self):
        def armed():
            # PX4 leaves position hold while it has no position, and takes the switch again only when it moves.
            if self.mode != "hold":
                self.pulses[5] = SWITCH["level" if self.pulses[5] == SWITCH["hold"] else "hold"]
            elif self.track:
                self._order(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            time.sleep(1.2)
            return self.mode == "hold" and self.latest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED

        self.until(armed, 240)
        if self._firmware == "helicopter":
            self.pulses[KILL] = 2000
            self.pause(SPOOL_UP)
        self.pulses[3] = 2000
        self.until(lambda: self.state[2] > self.height - 2)
        self.go_to_start()

    def go_to_start(self):
        """End in position hold with the sticks centred, wherever the last flight has left the vehicle."""
        self._hands = None
        self.pulses |= dict.fromkeys((1, 2, 3, 4), 1500)
        if self.mode != "hold" and self.pulses[5] == SWITCH["hold"]:
            self.switch("level")
        self.switch("hold")
        self._hands = lambda: self._hold_sticks(lambda t: eight(0, self.height), 0.0, 0.0)
        self.until(lambda: math.dist(self.state[:3], eight(0, self.height)) < 1.0 and self.speed < 0.5)
        self.let_go()

    def let_go(self):
        self._hands = None
        time.sleep(2 * PERIOD)
        self.pulses |= dict.fromkeys((1, 2, 3, 4), 1500)
        self.pause(1.0)
        self.until(lambda: self.speed < 0.2)

    def demonstrate(self, mode):
        """One take in "hold" or "acro", with the record switch on. Returns its span on the autopilot's clock."""
        self._geometric.reset()
        began, sticks = self.t + 2.0, self._acro_sticks if mode == "acro" else self._hold_sticks
        self._hands = lambda: sticks(eight, self.t - began, 1.0)
        self.switch(mode)
        self.until(lambda: self.t > began - 0.5)
        self.pulses[RECORD] = 2000
        self.until(lambda: self.t > began + EIGHT_TIME + 1.0)
        self.pulses[RECORD] = 1000
        self.pause(0.3)
        return began - 0.5, began + EIGHT_TIME + 1.0

    def demonstrate_in_acro(self, script, takes, full_rate_rad_s):
        """Give the sticks to the simulator's `ScriptedPilot`, who begins at `height`, and record each of its takes."""
        lift = np.r_[0, 0, self.height - script.intended.states[0, 2], np.zeros(10)]
        stepped, command = self.t, script.step(self.t, self.state - lift)

        def sticks():
            nonlocal stepped, command
            # It counts on a higher rate than the radio's.
            while stepped < self.t:
                stepped += COMMAND_PERIOD_S
                command = script.step(stepped, self.state - lift)
            return acro_sticks(command, self._vehicle.thrust_curve, full_rate_rad_s)

        self._hands = sticks
        self.switch("acro")
        for _ in range(takes):
            self.until(lambda: script.phase == "waiting")
            self.pulses[RECORD] = 2000
            self.pause(0.5)
            script.begin()
            self.until(lambda: script.phase != "flying")
            self.pulses[RECORD] = 1000

    def _hold_sticks(self, path, t, unsteadiness):
        position, velocity, _ = derivatives(path, t)
        _, soon, push = derivatives(path, t + LAG)
        miss = position - self.state[:3]
        push += DRAG[self._firmware] * soon + 0.8 * np.clip(miss, -2, 2) + 1.3 * (velocity - self.state[7:10])
        facing = float(heading(self.state))
        forward, left, _ = Rotation.from_euler("z", -facing).apply(push) / FULL_STICK
        sticks = np.array([-left, forward, 0.4 * miss[2], 0.5 * (facing - math.pi / 2)])
        return sticks + unsteadiness * self._slips * (0.08, 0.08, 0.25, 0.15)

    def _acro_sticks(self, path, t, unsteadiness):
        position, velocity, push = derivatives(path, t)
        turn = math.pi / 2 - float(heading(self.state))
        command = self._geometric.step(self.t, self.state, velocity + 0.5 * push, turn, position)
        return acro_sticks(command, self._vehicle.thrust_curve, ACRO_RATE) + unsteadiness * self._slips * 0.05

    def _order(self, command, *arguments):
        self._mav.command_long_send(1, 1, command, 0, *arguments, *[0] * (7 - len(arguments)))

    def run(self):
        tick = 0
        while self._on:
            for message in self._mav.parse_buffer(self._port.read()) or ():
                # ArduCopter passes the bridge's heartbeat on.
                if message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1:
                    self._hear(message)
            if tick % 50 == 0:
                self._mav.heartbeat_send(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0)
                for stream in (mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED, mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION):
                    if mavlink.mavlink_map[stream].msgname not in self.latest or self.t < 60:
                        self._order(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, stream, 1e6 * PERIOD)
                for name, value in self._unset.copy().items():
                    self._mav.param_set_send(1, 1, name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32)
            if tick % 5 == 0 and self._firmware == "px4":
                self._order(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_HEARTBEAT)
            # The hand wanders with a memory of a third of a second.
            self._slips = 0.94 * self._slips + 0.34 * self._random.normal(size=4)
            if hands := self._hands:
                sticks = np.clip(hands(), -1, 1) * (1, 1 if self._firmware == "px4" else -1, 1, 1)
                self.pulses |= {channel: round(1500 + 500 * stick) for channel, stick in enumerate(sticks, 1)}
            if self.in_range:
                self._mav.rc_channels_override_send(1, 1, *self.pulses.values())
            time.sleep(PERIOD)
            tick += 1

    def stop(self):
        self._on = False
        self.join()
        self._port.close()

    def _hear(self, message):
        self.latest[kind := message.get_type()] = message
        if kind == "STATUSTEXT":
            self.texts.append(message.text)
        elif kind == "PARAM_VALUE" and math.isclose(message.param_value, self._unset.get(message.param_id, math.nan)):
            del self._unset[message.param_id]
        elif kind == "LOCAL_POSITION_NED" and (turn := self.latest.get("ATTITUDE_QUATERNION")):
            matrix = NED @ Rotation.from_quat([turn.q2, turn.q3, turn.q4, turn.q1]).as_matrix() @ FRD
            self.t, self.state = (
                message.time_boot_ms / 1e3,
                np.r_[
                    NED @ (message.x, message.y, message.z),
                    Rotation.from_matrix(matrix).as_quat(),
                    NED @ (message.vx, message.vy, message.vz),
                    FRD @ (turn.rollspeed, turn.pitchspeed, turn.yawspeed),
                ],
            )
            self.track.append((self.t, self.mode, self.state))
