from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.flights.flight import THROTTLE_NAMES
from lfd_ros.learning.drafting import draft_vehicle
from lfd_ros.simulation.trials import demonstrate


@pytest.fixture(scope="module")
def logged():
    """A flip as an autopilot would log it, on a vehicle whose zero lift is at 0.3 and that hovers near 0.5."""
    flight = demonstrate("quadrotor", "flip", seed=0).flight
    return replace(
        flight, inputs=np.c_[0.3 + flight.inputs[:, 0] / 50, flight.inputs[:, 1:]], input_names=THROTTLE_NAMES
    )


def test_a_helicopters_zero_lift_is_measured_and_no_fence_is_invented(logged):
    vehicle = draft_vehicle([logged], "mine", helicopter=True).vehicle
    assert vehicle.thrust_curve.throttle_for([0, 9.81]) == pytest.approx([0.3, 0.504], abs=0.02)
    assert vehicle.nominal.thrust_gain == pytest.approx(1, abs=0.15)
    assert max(vehicle.limits.rates) == pytest.approx(2 * np.abs(logged.inputs[:, 1:]).max(), rel=0.1)
    assert vehicle.fence is None


def test_without_a_curve_the_model_cannot_fly_and_the_user_is_told_what_to_run(logged, caplog):
    assert not lfd.learn([logged], "quadrotor", only="dynamics").model.flyable
    assert "lfd vehicle" in caplog.text


def test_a_gusty_hover_does_not_draft_the_gains_of_its_attitude_loop():
    """An autopilot levels a vehicle that gusts turn. The rate loop's gain is 15, and the log has every tenth row."""
    rng, rows = np.random.default_rng(0), []
    gust, rates, angles = np.zeros((3, 3))
    for _ in range(4000):
        gust += -0.01 * gust / 0.3 + 0.2 * rng.normal(size=3)
        command = -4.5 * angles
        rows.append([0, 0, 5, *angles / 2, 1, 0, 0, 0, *rates, 9.81, *command])
        angles, rates = angles + 0.01 * rates, rates + 0.01 * (15 * (command - rates) + gust)
    table = np.array(rows)[::10]
    vehicle, notes = draft_vehicle([lfd.Flight(np.arange(400) / 10, table[:, :13], table[:, 13:])], "mine")
    assert vehicle.nominal.rate_gains == (15, 15, 8)
    assert any("cannot show the rate gain in roll and pitch and yaw" in note for note in notes)


def test_a_delay_that_may_be_a_clock_offset_is_left_for_the_user_to_confirm(logged):
    vehicle, notes = draft_vehicle([replace(logged[:-15], inputs=logged.inputs[15:])], "mine")
    assert vehicle.nominal.delay == 0
    assert any("confirm it with nominal.delay: 0.17" in note for note in notes)
