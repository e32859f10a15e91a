import numpy as np
import pytest
from oracle_vehicle import retract
from scipy.spatial.transform import Rotation

from lfd_ros.geometry import quaternion
from lfd_ros.geometry.state import ORIENTATION, at_rest, body_velocity, heading, state_error, unwrap_quaternions


def random_states(seed, count=200):
    states = np.random.default_rng(seed).normal(size=(count, 13))
    states[:, ORIENTATION] /= np.linalg.norm(states[:, ORIENTATION], axis=1, keepdims=True)
    return states


def test_quaternion_algebra_agrees_with_scipy():
    a, b = random_states(0), random_states(1)
    first, second = Rotation.from_quat(a[:, ORIENTATION]), Rotation.from_quat(b[:, ORIENTATION])
    product = Rotation.from_quat(np.transpose(quaternion.multiply(a[:, ORIENTATION].T, b[:, ORIENTATION].T)))
    assert np.allclose(product.as_matrix(), (first * second).as_matrix())
    assert np.allclose(np.transpose(quaternion.to_world(a[:, ORIENTATION].T, b[:, :3].T)), first.apply(b[:, :3]))
    assert np.allclose(body_velocity(a), first.inv().apply(a[:, 7:10]))


def test_facing_north_and_moving_east_is_moving_right():
    state = at_rest([0, 0, 1], heading=np.pi / 2)
    state[7] = 2.0
    assert body_velocity(state) == pytest.approx([0, -2, 0])
    assert heading(state) == pytest.approx(np.pi / 2)


def test_retract_undoes_difference_whatever_the_quaternions_sign():
    states, references = random_states(2), random_states(3)
    errors = state_error(states, references)
    states[::2, ORIENTATION] *= -1
    assert np.allclose(state_error(states, references), errors)
    assert np.allclose(state_error(retract(references, errors), states), 0)


def test_continuous_removes_sign_flips_through_two_whole_turns():
    angles = np.linspace(0, 4 * np.pi, 100)
    smooth = np.c_[np.sin(angles / 2), np.zeros((100, 2)), np.cos(angles / 2)]
    signs = np.r_[1, np.random.default_rng(0).choice([-1, 1], 99)]
    assert np.allclose(unwrap_quaternions(smooth * signs[:, None]), smooth)
