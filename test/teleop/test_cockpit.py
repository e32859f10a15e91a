import numpy as np
import pytest

from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import COMMAND_PERIOD_S, ORIENTATION, POSITION, VELOCITY, at_rest
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.teleop.cockpit import DISCARD, ENGAGE, LEARN, RECORD, Cockpit
from lfd_ros.teleop.flying import HandFlying
from lfd_ros.teleop.profile import Profile
from lfd_ros.vehicle.file import SHIPPED_VEHICLES, Vehicle

XBOX = Profile.load("xbox")
every_vehicle = pytest.mark.parametrize("vehicle", sorted(path.stem for path in SHIPPED_VEHICLES.glob("*.yaml")))


class Seat:
    """A scripted gamepad, flying the simulator."""

    def __init__(self, vehicle="quadrotor", start=None, wind=0.0):
        self.asked = []
        self.simulator = Simulator(vehicle, start=start, wind=wind)
        self.cockpit = Cockpit(Vehicle.load(vehicle), XBOX, lambda *request: self.asked.append(request))
        self.cockpit.take_over(self.simulator.state)
        self.send()

    def send(self, forward=0.0, left=0.0, up=0.0, turn=0.0, button=None):
        buttons = [int(button is not None and index == getattr(XBOX.buttons, button).button) for index in range(15)]
        self.cockpit.read(self.simulator.time, self.cockpit.gamepad, [turn, up, left, forward], buttons)

    def press(self, button):
        self.send(button=button)
        self.send()

    def fly(self, seconds, link="live", **sticks):
        states = []
        for tick in range(round(seconds / COMMAND_PERIOD_S)):
            if link != "silent":
                self.send(**{"turn": 0.01 * (tick % 2) * (link == "live")} | sticks)
            t = self.simulator.time
            states.append(self.simulator.step(self.cockpit.step(t, t, self.simulator.state)))
        return np.array(states)


@every_vehicle
def test_a_beginner_takes_off_flies_where_the_nose_points_stops_and_lands_gently(vehicle):
    seat = Seat(vehicle)
    assert seat.fly(1, forward=1)[-1, 2] < 0.3
    seat.fly(2.5, up=1)
    seat.fly(1.3, turn=1)
    assert seat.fly(4, forward=1)[-1, VELOCITY] == pytest.approx([0, XBOX.speed, 0], abs=0.6)
    hover = seat.fly(8)[-200:, POSITION]
    assert np.ptp(hover, axis=0).max() < 0.1
    assert hover[0, 2] > 3
    descent = seat.fly(8, up=-1)
    assert descent[descent[:, 2] < 0.35, 9].min() > -0.7
    assert seat.cockpit.phase == "landed"
    assert not seat.simulator.crashed


@pytest.mark.parametrize("link", ["silent", "frozen"])
@pytest.mark.parametrize("rate_mode", [False, True])
def test_a_lost_gamepad_ends_in_a_hover_and_must_return_to_neutral(link, rate_mode):
    seat = Seat(start=at_rest((0, 0, 20)), wind=3.0)
    if rate_mode:
        seat.press("mode")
    seat.fly(0.1, forward=1)
    states = seat.fly(10, link, forward=0 if rate_mode else 1)
    assert np.abs(states[-100:, VELOCITY]).max() < 0.3
    assert states[-1, 2] > 15
    assert np.abs(seat.fly(1, left=1)[:, VELOCITY]).max() < 0.3
    seat.send()
    assert seat.fly(1.5, left=1)[-1, 8] > 2


def test_rate_mode_flips_and_assisted_mode_catches_the_vehicle_upside_down():
    seat = Seat(start=at_rest((0, 0, 10)))
    seat.press("mode")
    assert to_world(seat.fly(0.6, forward=1)[-1, ORIENTATION], (0, 0, 1))[2] < -0.9
    seat.press("mode")
    states = seat.fly(6)
    assert states[:, 2].min() > 4
    assert np.abs(states[-1, VELOCITY]).max() < 0.2


def test_rate_mode_reaches_negative_thrust_where_the_limits_allow():
    flying = HandFlying(Vehicle(name="any", limits={"thrust": [-18, 24], "rates": [3, 3, 3]}))
    flying.take_over(state := at_rest((0, 0, 10)))
    flying.choose_mode(assisted=False)
    commands = [flying.step(t, state, np.array([0, 1, -1, 0]), XBOX) for t in (0.0, 1.0)]
    assert commands[1] == pytest.approx([-18, -3, 0, 0])


def test_taking_over_at_speed_starts_from_the_motion_under_way():
    state = at_rest((0, 0, 5))
    state[7:] = 5, 0, 0, 0.5, 0, 1
    seat = Seat(start=state)
    assert seat.cockpit.step(0.0, 0.0, state) == pytest.approx([9.81, 0.5, 0, 1], abs=0.2)


def test_moving_a_stick_takes_over_but_letting_go_of_one_does_not():
    seat = Seat()
    seat.send(forward=1, button="hand_over")
    seat.cockpit.on_mode("controller")
    for forward in (1, 0.5, 0, -0.1):
        seat.send(forward=forward)
    assert seat.asked == [(ENGAGE, True)]
    seat.send(forward=0.5)
    seat.send(forward=0.6)
    assert seat.asked[1:] == [(ENGAGE, False)]


def test_a_stick_takes_control_back_though_its_device_has_been_disarmed():
    seat = Seat(start=at_rest([0, 0, 2]))
    seat.cockpit.on_mode("controller")
    seat.fly(1, link="silent")
    seat.send(left=1)
    assert "ignored" in seat.cockpit.gamepad.trouble(seat.simulator.time)
    assert seat.asked == [(ENGAGE, False)]


def test_learning_ends_the_take_and_keeps_the_takes_as_they_are_until_all_four_have_answered():
    seat = Seat()
    seat.press("learn")
    seat.press("record")
    seat.cockpit.on_recorder(True, 0)
    for button in ("learn", "discard", "learn"):
        seat.press(button)
    assert seat.asked == [(RECORD, True), (RECORD, False), *((service, None) for service in LEARN)]
    for service in LEARN:
        seat.cockpit.answered(service, "cost" not in service, "too short")
    assert {"trajectory: learned", "cost: not learned: too short"} <= set(seat.cockpit.screen(0.0)["status"])
    seat.press("discard")
    assert seat.asked[-1] == (DISCARD, None)


def test_the_controllers_flying_is_never_recorded_as_a_take():
    seat = Seat()
    seat.cockpit.on_recorder(True, 0)
    seat.press("hand_over")
    seat.cockpit.on_recorder(False, 0)
    seat.cockpit.on_mode("controller")
    seat.press("record")
    assert seat.asked == [(RECORD, False), (ENGAGE, True)]
