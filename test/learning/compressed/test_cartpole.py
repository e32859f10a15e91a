"""The benchmark's own CartPole and network, against Gymnasium and finite differences."""

import gymnasium
import numpy as np
import pytest

from benchmarks.imitation.cartpole_student import SIZES, Student, gradients
from benchmarks.imitation.cartpole_world import advance, linear, play


def test_the_fast_step_is_gymnasium_s():
    world, random = gymnasium.make("CartPole-v1").unwrapped, np.random.default_rng(0)
    for seed in range(10):
        world.reset(seed=seed)
        fell = False
        while not fell:
            action = int(random.integers(2))
            state, ends = advance.py_func(np.array(world.state), action)
            fell = world.step(action)[2]
            assert state == pytest.approx(world.state, abs=1e-12)
            assert ends == fell


def test_a_return_counts_the_steps_of_the_first_episode_only():
    balanced, fallen, again = play([linear([0.1, 0.5, 3, 1]), *[linear([0, 0, 0, 0])] * 2], 0)[0]
    assert balanced == 200
    assert 8 <= fallen == again <= 11


def test_the_student_s_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    student, states, actions = Student(random), random.normal(size=(6, 4)), random.integers(2, size=6)
    keep = 2.0 * random.integers(2, size=(6, SIZES[-2]))

    def loss():
        values = student.features(states) * np.c_[keep, np.ones(6)] @ student.layers[-1]
        return np.mean((values[range(6), actions] - 1) ** 2) / 2

    for layer, slope in zip(student.layers, gradients(student.layers, states, actions, np.ones(6), keep), strict=True):
        before, change = loss(), 1e-8 * random.normal(size=layer.shape)
        layer += change
        assert loss() - before == pytest.approx(np.sum(slope * change), rel=1e-3)
