import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from benchmarks.solver import QUADROTOR
from lfd_ros import LfdError, Model, System
from lfd_ros.dynamics.rotorcraft import rotorcraft_system
from lfd_ros.vehicle.file import Nominal

a, b, c, u, v, p = sympy.symbols("a b c u v p")
EVERY_FUNCTION = [
    sympy.sin(a * u) + sympy.tan(b / 9) + sympy.atan2(a, 5 + c) + sympy.tanh(v) ** 3 + p * sympy.exp(-(b**2)),
    sympy.Abs(a) * a + sympy.Max(u, b, -1) + sympy.log(1 + c**2) + (1 + a**2) ** 1.3 + sympy.pi / (2 + b**2),
    sympy.Piecewise((a * v, (b > 0) & (u < 1)), (-c, True)) + (1 + c**2) ** -0.5 + sympy.Min(c, 0.3),
]
SYSTEMS = {
    "flight": rotorcraft_system,
    "four motors": lambda: rotorcraft_system(("m1", "m2", "m3", "m4")),
    "benchmark": lambda: QUADROTOR,
    "every function": lambda: System([a, b, c], [u, v], EVERY_FUNCTION, [p]),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_derivatives_agree_with_finite_differences(name):
    system, rng, count = SYSTEMS[name](), np.random.default_rng(0), 203
    n, m = len(system.states), len(system.inputs)
    points = rng.uniform(-0.6, 0.6, (count, n + m))
    data = (
        rng.uniform(0.005, 0.03, count),
        rng.uniform(0.3, 1.0, len(system.parameters)),
        rng.normal(size=(count, len(system.node_parameters))),
    )
    _, by_state, by_input = system.linearise(points[:, :n], points[:, n:], *data)

    def step(at):
        return system.step(at[:, :n], at[:, n:], *data)

    numeric = np.stack([(step(points + nudge) - step(points - nudge)) / 2e-7 for nudge in 1e-7 * np.eye(n + m)], axis=2)
    assert np.allclose(np.concatenate([by_state, by_input], axis=2), numeric, atol=1e-6)


def test_every_function_has_sympys_value():
    system, slope = SYSTEMS["every function"](), sympy.lambdify([a, b, c, u, v, p], EVERY_FUNCTION, "math")
    points = np.random.default_rng(1).normal(size=(50, 5))
    slopes = (system.step(points[:, :3], points[:, 3:], 1e-8, [0.7]) - points[:, :3]) / 1e-8
    assert np.allclose(slopes, [slope(*point, 0.7) for point in points], atol=1e-5)


def test_nominal_model_follows_its_equations():
    gains, command = np.array([15.0, 12.0, 8.0]), np.array([14.0, 3.0, -2.0, 1.0])

    def slope(_, x):
        turn, rates, spin_up = x[3:12].reshape(3, 3), x[15:18], x[18:21]
        turning = turn @ np.cross(np.eye(3), rates)
        asked = gains * (command[1:] - rates)
        lift = turn[:, 2] * x[21] - [0, 0, 9.81]
        return np.r_[x[12:15], turning.ravel(), lift, spin_up, (asked - spin_up) / 0.04, (command[0] - x[21]) / 0.05]

    end = solve_ivp(slope, [0, 1], np.r_[np.zeros(3), np.eye(3).ravel(), np.zeros(9), 9.0], rtol=1e-10).y[:, -1]
    start = np.r_[np.zeros(6), 1.0, np.zeros(9), 9.0]
    parameters = Model.nominal(Nominal(rate_gains=tuple(gains), thrust_lag=0.05, rate_lag=0.04)).parameters
    ours = rotorcraft_system().roll_out([start], np.tile(command, (100, 1, 1)), 0.01, parameters)[-1, 0]
    assert np.allclose(np.r_[ours[:3], Rotation.from_quat(ours[3:7]).as_matrix().ravel(), ours[7:]], end, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([a], [u], [a * p]), "uses p"),
        (([a, b], [u], [u]), "1 entries for 2 states"),
        (([a], [a], [a]), "distinct"),
        (([a], [], [a]), "0 inputs"),
        (([a], [u], [sympy.zeta(a) + u]), "zeta"),
    ],
)
def test_a_bad_definition_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(LfdError, match=cause):
        System(*arguments).step([[2.0]], [[0.0]], 0.1)
