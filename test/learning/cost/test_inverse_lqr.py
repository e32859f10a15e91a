import numpy as np
import pytest

import lfd_ros as lfd
from benchmarks.learning.linear_quadrotor import A, B, gain_for, late_expert, prompt_expert


def cart(dt):
    return np.array([[1, dt], [0, 1]]), np.array([[dt**2 / 2], [dt]])


def run(a, b, gain, start, steps, delay=0, noise=0.0):
    random, states, inputs = np.random.default_rng(0), [np.array(start, dtype=float)], []
    for t in range(steps):
        inputs.append(-gain @ states[max(t - delay, 0)] + noise * random.normal(size=len(gain)))
        states.append(a @ states[-1] + b @ inputs[-1])
    return np.array(states), np.array(inputs)


@pytest.mark.parametrize(
    ("method", "count", "most"), [("likelihood", 1, 0.001), ("max_margin", 3, 0.03), ("projection", 3, 0.03)]
)
def test_each_method_has_little_regret_on_the_quadrotor(method, count, most):
    random = np.random.default_rng(0)
    expert = prompt_expert(random)
    cost = lfd.inverse_lqr(A, B, [expert.demonstrate(random) for _ in range(count)], method)
    assert expert.regret(gain_for(cost.q, cost.r)) < most
    assert cost.delay == 0
    assert {"r[0]", "r[1]", "r[2]", "r[3]"} <= set(cost.unidentified)
    if method != "likelihood":
        assert cost.margins[-1] < cost.margins[0] / 10


@pytest.mark.parametrize("anticipates", [None, "applied", "meant"])
def test_a_late_pilot_s_delay_and_manner_are_found(anticipates):
    random = np.random.default_rng(1)
    expert = late_expert(random, anticipates)
    cost = lfd.inverse_lqr(A, B, [expert.demonstrate(random)], longest_delay=20)
    assert (cost.delay, cost.anticipates) == (9, anticipates)
    assert expert.regret(gain_for(cost.q, cost.r)) < 0.02


def test_a_weight_that_the_prompt_fit_drops_is_still_found_for_a_late_pilot():
    random = np.random.default_rng(17)
    expert = late_expert(random, "meant")
    cost = lfd.inverse_lqr(A, B, [expert.demonstrate(random)])
    assert expert.regret(gain_for(cost.q, cost.r)) < 0.02


@pytest.mark.parametrize(("dt", "delay", "noise"), [(0.2, 0, 0.0), (0.05, 3, 0.001), (0.004, 45, 0.001)])
def test_a_cart_s_weights_are_recovered_at_any_time_step(dt, delay, noise):
    a, b = cart(dt)
    cost = lfd.inverse_lqr(a, b, [run(a, b, gain_for([8, 2], [2], a, b), [1, 1], round(6 / dt), delay, noise)])
    assert cost.delay == delay
    assert cost.q == pytest.approx([4, 1], rel=0.03)
    assert cost.unidentified == ("r[0]",)


def test_an_unstable_system_is_no_obstacle():
    a, b = np.array([[1.2, 0.5], [0.3, 1.4]]), np.array([[0.0], [1.0]])
    cost = lfd.inverse_lqr(a, b, [run(a, b, gain_for([3, 5], [1], a, b), [1, -1], 2000, noise=0.001)])
    assert gain_for(cost.q, cost.r, a, b) == pytest.approx(gain_for([3, 5], [1], a, b), rel=0.02)


@pytest.mark.parametrize("method", ["likelihood", "projection"])
def test_a_part_that_never_moved_is_named(method):
    a, b = np.diag([0.9, 1.0]), np.eye(2)
    cost = lfd.inverse_lqr(a, b, [run(a, b, gain_for([2, 2], [1, 1], a, b), [1, 0], 40)], method)
    assert cost.unidentified == ("q[1]", "r[0]", "r[1]")
    assert cost.q[0] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    ("demonstrations", "options", "cause"),
    [
        ([], {}, "no demonstration"),
        ([(np.zeros((21, 2)), np.zeros((20, 1)))], {}, "leave zero"),
        ([(np.ones((20, 2)), np.ones((20, 1)))], {}, r"states must have shape \(21, 2\)"),
        ([(np.ones((21, 2)), np.full((20, 1), np.nan))], {}, "finite"),
        ((np.ones((21, 2)), np.ones((20, 1))), {}, "must be a pair"),
        ([(np.ones((4, 2)), np.ones((3, 1)))], {}, "too short"),
        ([(np.ones((21, 2)), np.ones((20, 1)))], {"method": "best"}, "max_margin"),
        ([(np.ones((21, 2)), np.ones((20, 1)))], {"longest_delay": 19}, "longest_delay"),
    ],
)
def test_bad_input_is_refused_with_its_cause(demonstrations, options, cause):
    with pytest.raises(lfd.LfdError, match=cause):
        lfd.inverse_lqr(*cart(0.1), demonstrations, **options)
