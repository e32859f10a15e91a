import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros import LfdError, read_flight

LOG = """Stamp,x,y,z,q0,q1,q2,q3,gx,gy,gz,Motor 1,volts,roll,pitch,yaw
1000,1000,2000,-3000,1,0,0,0,90,45,180,3,2,0,30,90
1010,1010,2000,-3000,1,0,0,0,90,45,180,-4,2,0,30,90
"""
MAP = """frame: NED
time: {column: stamp, unit: ms}
position: {columns: [x, y, z], unit: mm}
orientation: {columns: [q0, q1, q2, q3], order: wxyz}
rates: {columns: [gx, gy, gz], unit: deg/s}
inputs:
  m1: {column: Motor 1, times: volts, power: 2}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "log.csv").write_text(LOG)
        (tmp_path / "map.yaml").write_text(text)
        return read_flight(tmp_path / "log.csv", map=tmp_path / "map.yaml")

    return read


def test_frame_units_order_and_inputs_are_converted(read):
    flight = read(MAP)
    assert flight.times.tolist() == [1.0, 1.01]
    np.testing.assert_allclose(flight.positions[0], [2, 1, 3])
    np.testing.assert_allclose(flight.velocities[0], [0, 1, 0], atol=1e-9)
    np.testing.assert_allclose(flight.rates[0], np.radians([90, -45, -180]))
    north_west_up = Rotation.from_quat(flight.orientations[0]).as_matrix().T
    np.testing.assert_allclose(north_west_up, [[0, 1, 0], [-1, 0, 0], [0, 0, 1]], atol=1e-12)
    assert (flight.input_names, flight.inputs.tolist()) == (("m1",), [[36.0], [64.0]])


def test_euler_angles_point_the_nose_east_and_up(read):
    flight = read(MAP.replace("[q0, q1, q2, q3], order: wxyz", "[roll, pitch, yaw], order: rpy, unit: deg"))
    np.testing.assert_allclose(
        Rotation.from_quat(flight.orientations[0]).apply([1, 0, 0]), [0.75**0.5, 0, 0.5], atol=1e-12
    )


def test_rate_commands_change_frame_with_the_rates(read):
    rates = "".join(f"  w{axis}: {{column: g{axis}, unit: deg/s}}\n" for axis in "xyz")
    flight = read(MAP.split("  m1")[0] + rates + "  thrust: {column: volts}\n")
    np.testing.assert_allclose(flight.inputs, np.c_[[2, 2], flight.rates])


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("position:", "positon:", "'positon'. Did you mean 'position'"),
        ("frame: NED", "frame:", "frame has no value"),
        ("power:", "powr:", "inputs.m1: unknown key 'powr'"),
        ("volts", "volt", "unknown column 'volt'. Did you mean 'volts'"),
        ("stamp", "clock", "no header with a column named clock"),
        ("unit: mm", "unit: yards", "unknown unit 'yards'"),
        (", order: wxyz", "", "orientation.order is missing"),
        ("q2, q3", "q2", "takes 4 columns, not 3"),
        ("power: 2", "power: 0.5", "row 3: motor_1 is negative"),
    ],
)
def test_a_wrong_map_is_refused_with_the_cause(read, right, wrong, cause):
    with pytest.raises(LfdError, match=cause):
        read(MAP.replace(right, wrong))


def test_an_unknown_map_lists_those_shipped(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    with pytest.raises(LfdError, match=r"shipped: .*nanobench"):
        read_flight(tmp_path / "log.csv", map="nanobensch")
