from collections import deque

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros.control.geometric import MAX_TILT_RAD, GeometricController
from lfd_ros.geometry.state import ORIENTATION, POSITION, RATES, VELOCITY, at_rest
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.vehicle.file import SHIPPED_VEHICLES, Vehicle

START = (0.0, 0.0, 20.0)
every_vehicle = pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED_VEHICLES.glob("*.yaml")))


def fly(name, start, seconds, wind=0.0, late_ticks=0, velocity=(0, 0, 0), **aim):
    vehicle = Vehicle.load(name)
    controller = GeometricController(vehicle)
    states = []
    with Simulator(name, start=start, wind=wind) as simulator:
        seen = deque([simulator.state], maxlen=late_ticks + 1)
        while simulator.time < seconds:
            command = controller.step(simulator.time, seen[0], velocity, **aim)
            assert np.array_equal(command, np.clip(command, vehicle.limits.lower, vehicle.limits.upper))
            seen.append(simulator.step(command))
            states.append(simulator.state)
    return np.array(states)


def tilts(states):
    return np.arccos(Rotation.from_quat(states[:, ORIENTATION]).apply([0, 0, 1])[:, 2].clip(-1, 1))


@every_vehicle
@pytest.mark.parametrize("orientation", [(1, 0, 0, 0), (0, 1, 0, 0), (0.5, 0.5, 0.5, 0.5), (0.6, -0.7, 0.3, -0.2)])
def test_it_rights_the_vehicle_from_any_attitude_with_50_ms_more_delay(name, orientation):
    start = at_rest(START)
    start[ORIENTATION] = orientation
    states = fly(name, start, 12, late_ticks=5, position=START)
    assert states[:, 2].min() > START[2] - 3
    assert np.abs(states[-100:, POSITION] - START).max() < 0.15
    assert np.abs(states[-100:, RATES]).max() < 0.15


@every_vehicle
def test_it_holds_a_position_in_wind(name):
    states = fly(name, at_rest(START), 12, wind=5.0, position=START)
    assert np.linalg.norm(states[-500:, POSITION].mean(axis=0) - START) < 0.2


@every_vehicle
def test_it_reaches_a_velocity_against_drag_with_limited_tilt(name):
    states = fly(name, at_rest(START), 7, velocity=(5, 0, 1), yaw_rate=0.5)
    assert states[-100:, VELOCITY].mean(axis=0) == pytest.approx([5, 0, 1], abs=0.3)
    assert states[-100:, RATES][:, 2].mean() == pytest.approx(0.5, abs=0.15)
    assert tilts(states).max() < MAX_TILT_RAD + 0.15


@pytest.mark.parametrize(("least", "expected"), [(-18.0, -9.81), (1.0, 1.0)])
def test_exactly_inverted_it_turns_at_the_limit_and_pushes_as_little_downwards_as_it_can(least, expected):
    controller = GeometricController(Vehicle(name="any", limits={"thrust": [least, 24], "rates": [3, 4, 3]}))
    state = at_rest(START)
    state[ORIENTATION] = 1, 0, 0, 0
    assert controller.step(0.0, state, (0, 0, 0)) == pytest.approx([expected, 0, 4, 0])
