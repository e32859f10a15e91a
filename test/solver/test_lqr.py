import numpy as np
import pytest
import sympy
from scipy.linalg import block_diag, solve_discrete_are

from lfd_ros import LfdError, System, lqr, lqr_around

A, B = np.array([[1.0, 0.1], [0.0, 1.0]]), np.array([[0.0], [0.1]])


@pytest.mark.parametrize("seed", range(40))
def test_infinite_horizon_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 25), rng.integers(1, 7)
    a, b = rng.normal(size=(n, n)) * rng.uniform(0.3, 1.3) / np.sqrt(n), rng.normal(size=(n, m))
    seen, spent = rng.normal(size=(n, max(n // 2, 1))), rng.normal(size=(m, m))
    q, r = seen @ seen.T * 10 ** rng.uniform(-2, 2), spent @ spent.T + 0.1 * np.eye(m)
    value = solve_discrete_are(a, b, q, r)
    regulator = lqr(a, b, q, r)
    assert np.allclose(regulator.value, value, rtol=1e-7, atol=1e-9)
    assert np.allclose(regulator.gain, np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("a", "b", "q"),
    [
        ([[1, 1e-4], [0, 1]], [[0], [1e-4]], np.eye(2)),
        ([[2.0]], [[1.0]], [[0.0]]),
        ([[0.5]], [[0.0]], [[0.0]]),
        ([[0.9, 0], [1, 1.1]], [[0], [1]], np.eye(2)),
    ],
    ids=["slow", "unstable mode unweighted", "nothing to do", "stable mode out of reach"],
)
def test_awkward_systems_agree_with_scipy(a, b, q):
    assert np.allclose(lqr(a, b, q, [[1.0]]).value, solve_discrete_are(a, b, q, [[1.0]]), rtol=1e-6)


@pytest.mark.filterwarnings("error")
def test_states_in_very_different_units_give_the_same_regulator_without_a_warning():
    units = np.array([1e-4, 1e4])
    rescaled = lqr(A * np.outer(units, 1 / units), B * units[:, None], units**-2, [1])
    assert np.allclose(rescaled.gain * units, lqr(A, B, [1, 1], [1]).gain, rtol=1e-8)


def test_a_number_stands_for_a_one_by_one_matrix():
    assert lqr(1, 1, 1, 1).gain[0, 0] == pytest.approx((5**0.5 - 1) / 2)


def test_a_long_finite_horizon_of_an_unstable_system_starts_like_the_infinite_one():
    a = 1.5 * np.array([[0.8, 0.6], [-0.6, 0.8]])
    assert np.allclose(lqr(a, B, [1, 1], [1], horizon=5000).gain[0], lqr(a, B, [1, 1], [1]).gain)


def test_time_varying_affine_regulator_agrees_with_one_big_least_squares():
    rng, steps, n, m = np.random.default_rng(0), 12, 3, 2
    a, b, c = 0.6 * rng.normal(size=(steps, n, n)), rng.normal(size=(steps, n, m)), rng.normal(size=(steps, n))
    q, r = rng.uniform(0.1, 2, (steps + 1, n, 1)) * np.eye(n), rng.uniform(0.1, 2, (steps, m, 1)) * np.eye(m)
    start = rng.normal(size=n)

    def fly(policy):
        states, inputs = [start], []
        for k in range(steps):
            inputs.append(policy(k, states[k]))
            states.append(a[k] @ states[k] + b[k] @ inputs[k] + c[k])
        return np.ravel(states), np.ravel(inputs)

    free = fly(lambda k, x: np.zeros(m))[0]
    units = np.eye(steps * m).reshape(-1, steps, m)
    response = np.transpose([fly(lambda k, x, unit=unit: unit[k])[0] - free for unit in units])
    weighted = response.T @ block_diag(*q)
    best = np.linalg.solve(weighted @ response + block_diag(*r), -weighted @ free)

    regulator = lqr(a, b, q[:-1], r, final=q[-1], constant=c)
    assert np.allclose(fly(lambda k, x: regulator.offset[k] - regulator.gain[k] @ x)[1], best)


def test_regulator_around_a_trajectory_makes_up_for_inputs_that_do_not_fly_it():
    angle, spin, torque = sympy.symbols("angle spin torque")
    pendulum = System([angle, spin], [torque], [spin, torque - 9 * sympy.sin(angle)])
    states, inputs = np.tile([2.5, 0.0], (301, 1)), np.zeros((300, 1))
    regulator = lqr_around(pendulum, states, inputs, 0.02, [100, 1], [1e-3])
    state = np.array([2.2, 0.0])
    for k in range(200):
        push = regulator.offset[k] - regulator.gain[k] @ (state - states[k])
        state = pendulum.step([state], [push], 0.02)[0]
    assert state == pytest.approx([2.5, 0.0], abs=1e-3)
    assert push == pytest.approx(9 * np.sin(2.5), abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((A * np.nan, B, [1, 1], [1]), "A must be finite"),
        (([[1, 0.1], [0]], B, [1, 1], [1]), "A must hold numbers"),
        ((A, B, [[1, 0], [1]], [1]), "Q must hold numbers"),
        ((A, B.T, [1, 1], [1]), "as many rows as B"),
        ((A, B, np.eye(3), [1]), "Q must be 2 by 2"),
        ((A, B, [1, -1], [1]), "Q must be positive semidefinite"),
        ((A, B, [[1, 1], [0, 1]], [1]), "Q must be symmetric"),
        ((A, np.eye(2), [1, 1], [[1, 2], [2, 1]]), "R must be positive definite"),
        ((A, B, [1, 1], [0]), "R must be positive definite"),
        ((np.diag([1.2, 0.5]), B, [1, 1], [1]), "not stabilisable.*1.2"),
        ((np.eye(2), B, [1, 1], [1]), "not stabilisable"),
        ((A, B, [1, 1], [1], 0), "positive number of steps"),
        (([A] * 3, [B] * 4, [1, 1], [1]), "'A': 3, 'B': 4"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(LfdError, match=cause):
        lqr(*arguments)
