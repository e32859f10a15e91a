from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY_M_S2, at_rest, state_error
from lfd_ros.simulation.maneuvers import MANEUVERS, maneuver

COMMON = ("hover", "circle", "figure-eight", "flip")
QUADROTORS = (((1.0, 28.0), (12.0, 12.0, 4.0)), ((2.0, 20.0), (6.0, 6.0, 3.0)))
HELICOPTER = ((-24.0, 26.0), (3.4, 3.4, 6.0))


def body_axis(flight, axis):
    return Rotation.from_quat(flight.orientations).apply(np.eye(3)[axis])


@pytest.mark.parametrize(("name", "limits"), [*product(COMMON, QUADROTORS), *product(MANEUVERS, [HELICOPTER])])
def test_the_inputs_fly_the_states_from_hover_to_hover(vehicle_file, name, limits):
    flight = maneuver(name, vehicle_file(*limits))
    assert flight.times == pytest.approx(np.arange(len(flight)) * 0.01)
    assert flight.states[0] == pytest.approx(at_rest((0, 0, flight.positions[0, 2])), abs=1e-3)
    assert state_error(flight.states[-1], at_rest(flight.positions[-1])) == pytest.approx(0, abs=1e-3)
    assert flight.positions[:, 2].min() > (2.49 if name in COMMON else 9.0)

    attitudes = Rotation.from_quat(flight.orientations)
    turns = (attitudes[:-1].inv() * attitudes[1:]).as_rotvec()
    assert np.abs(turns / 0.01 - flight.inputs[:-1, 1:]).max() < 0.05
    up = attitudes.apply([0, 0, 1])
    accelerations = flight.inputs[:-1, :1] * (up[1:] + up[:-1]) / 2 - [0, 0, GRAVITY_M_S2]
    assert np.abs(np.diff(flight.velocities, axis=0) / 0.01 - accelerations).max() < 0.05


def test_the_figure_eight_is_eight_by_four_metres_and_fast():
    flight = maneuver("figure-eight", "quadrotor")
    assert np.ptp(flight.positions, axis=0) == pytest.approx([8, 4, 0], abs=0.01)
    assert np.linalg.norm(flight.velocities, axis=1).max() >= 6.3


def test_the_flip_pitches_once_round():
    assert maneuver("flip", "quadrotor").rates.sum(axis=0) * 0.01 == pytest.approx([0, 2 * np.pi, 0], abs=0.01)


@pytest.mark.parametrize(("name", "turn"), [("flip", (0, 1, 0)), ("roll", (1, 0, 0))])
def test_the_helicopter_turns_over_on_the_spot_in_three_seconds(name, turn):
    flight = maneuver(name, "helicopter")
    assert flight.rates.sum(axis=0) * 0.01 == pytest.approx(2 * np.pi * np.array(turn), abs=0.01)
    assert np.ptp(flight.times[np.abs(flight.inputs - [GRAVITY_M_S2, 0, 0, 0]).max(axis=1) > 1e-3]) < 3.02
    assert np.ptp(flight.positions, axis=0).max() / 2 < 0.85
    assert flight.inputs[:, 0].min() == pytest.approx(-18)


def test_the_loop_is_twelve_metres_across_and_entered_at_ten_metres_a_second():
    flight = maneuver("loop", "helicopter")
    assert flight.rates.sum(axis=0) * 0.01 == pytest.approx([0, -2 * np.pi, 0], abs=0.01)
    assert np.ptp(flight.positions[:, 2]) == pytest.approx(12, abs=0.3)
    assert np.ptp(flight.positions[flight.velocities[:, 0] < 0, 0]) > 12
    assert np.linalg.norm(flight.velocities[flight.positions[:, 2] < 10.5], axis=1).max() > 10


def test_the_tic_toc_swings_sixty_degrees_about_nose_up_and_reverses_thrust_six_times():
    flight = maneuver("tic-toc", "helicopter")
    reversals = flight.times[1:][np.diff(np.sign(flight.inputs[:, 0])) != 0]
    assert np.diff(reversals) == pytest.approx([1.2] * 5, abs=0.1)
    swinging = flight[185:665]
    assert body_axis(swinging, 0)[:, 2].min() == pytest.approx(np.cos(np.radians(60)), abs=0.01)
    assert np.ptp(swinging.positions[:, 0]) > 3.6


@pytest.mark.parametrize(
    ("name", "radius", "tilt", "inwards", "forwards"),
    [("nose-in-funnel", 5, 39, 1, 0), ("tail-in-funnel", 5, 39, -1, 0), ("hurricane", 10, 58, 0, -1)],
)
def test_an_orbit_takes_five_seconds_a_lap_and_faces_as_its_name_says(name, radius, tilt, inwards, forwards):
    lap = maneuver(name, "helicopter")[450:950]
    outwards = (lap.positions - lap.positions.mean(axis=0)) / radius
    assert np.linalg.norm(outwards, axis=1) == pytest.approx(1, abs=0.01)
    assert np.degrees(np.arccos(body_axis(lap, 2)[:, 2])) == pytest.approx(tilt, abs=0.5)
    wanted = forwards * lap.velocities / (radius * 2 * np.pi / 5) - inwards * outwards
    assert np.sum(body_axis(lap, 0) * wanted, axis=1).min() > 0.75


def test_the_airshow_holds_every_aerobatic_manoeuvre():
    show = maneuver("airshow", "helicopter")
    assert show.duration >= 60
    for name in set(MANEUVERS) - {"hover", "circle", "figure-eight", "airshow"}:
        assert maneuver(name, "helicopter").inputs.tobytes() in show.inputs.tobytes(), name


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(LfdError, match="'spin': choose from hover, circle, figure-eight, flip, roll"):
        maneuver("spin", "quadrotor")


@pytest.mark.parametrize(
    ("name", "cause"), [("figure-eight", "needs thrust from"), ("tic-toc", "from -18"), ("flip", "needs more thrust")]
)
def test_a_manoeuvre_beyond_the_limits_is_refused(vehicle_file, name, cause):
    with pytest.raises(LfdError, match=cause):
        maneuver(name, vehicle_file(thrust=(1.0, 10.1)))
