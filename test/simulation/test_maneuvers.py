import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY, at_rest, difference
from lfd_ros.simulation.maneuvers import MANEUVERS, maneuver


@pytest.mark.parametrize("name", MANEUVERS)
@pytest.mark.parametrize("limits", [((1.0, 28.0), (12.0, 12.0, 4.0)), ((2.0, 20.0), (6.0, 6.0, 3.0))])
def test_the_inputs_fly_the_states_from_hover_to_hover(vehicle_file, name, limits):
    flight = maneuver(name, vehicle_file(*limits))
    assert flight.times == pytest.approx(np.arange(len(flight)) * 0.01)
    assert flight.states[0] == pytest.approx(at_rest((0, 0, 2.5)), abs=1e-6)
    assert difference(flight.states[-1], at_rest(flight.positions[-1])) == pytest.approx(0, abs=1e-3)
    assert flight.positions[:, 2].min() > 2.49

    attitudes = Rotation.from_quat(flight.orientations)
    turns = (attitudes[:-1].inv() * attitudes[1:]).as_rotvec()
    assert np.abs(turns / 0.01 - flight.inputs[:-1, 1:]).max() < 0.05
    up = attitudes.apply([0, 0, 1])
    accelerations = flight.inputs[:-1, :1] * (up[1:] + up[:-1]) / 2 - [0, 0, GRAVITY]
    assert np.abs(np.diff(flight.velocities, axis=0) / 0.01 - accelerations).max() < 0.05


def test_the_figure_eight_is_eight_by_four_metres_and_fast():
    flight = maneuver("figure-eight", "quadrotor")
    assert np.ptp(flight.positions, axis=0) == pytest.approx([8, 4, 0], abs=0.01)
    assert np.linalg.norm(flight.velocities, axis=1).max() >= 6.3


def test_the_flip_pitches_once_round():
    assert maneuver("flip", "quadrotor").rates.sum(axis=0) * 0.01 == pytest.approx([0, 2 * np.pi, 0], abs=0.01)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(LfdError, match="'loop': choose from hover, circle, figure-eight, flip"):
        maneuver("loop", "quadrotor")


@pytest.mark.parametrize(("name", "cause"), [("figure-eight", "needs thrust from"), ("flip", "needs more thrust")])
def test_a_manoeuvre_beyond_the_limits_is_refused(vehicle_file, name, cause):
    with pytest.raises(LfdError, match=cause):
        maneuver(name, vehicle_file(thrust=(1.0, 10.1)))
