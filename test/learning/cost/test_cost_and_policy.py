"""Pilots with known weights and laws fly the model itself, so what is learned has an answer to be held against."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from oracle_vehicle import retract
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from lfd_ros.dynamics.linearisation import error_dynamics, hover_dynamics
from lfd_ros.dynamics.rotorcraft import rotorcraft_system
from lfd_ros.geometry.state import GRAVITY_M_S2, at_rest, state_error
from lfd_ros.learning.cost import learn_cost
from lfd_ros.learning.cost.stiffness import scale_for_delay_margin
from lfd_ros.learning.feedback.departures import aligned_stretches
from lfd_ros.learning.policy import learn_policy
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.provenance import Takes
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

SKILL = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
TARGET, HOVER = SKILL.reference.states[0], np.array([GRAVITY_M_S2, 0, 0, 0])
LAGS = np.array([0, 0, 0, GRAVITY_M_S2])
HIDDEN_Q, HIDDEN_R = np.r_[40, 10, 20, 1, 1, 1, 1, 2, 1, 0.01, 0.01, 0.01], np.r_[0.3, 2, 2, 2]


def advance(state, command):
    for _ in range(4):
        state = rotorcraft_system().step([state], [command], KNOT_PERIOD_S / 4, SKILL.model.parameters)[0]
    return state


def hover_flights(law, delay=0, count=3):
    random, flights = np.random.default_rng(0), []
    for _ in range(count):
        states, commands = [np.r_[TARGET, LAGS]], []
        for t in range(400):
            seen = states[max(t - delay, 0)]
            error = np.r_[state_error(seen[:13], TARGET), seen[13:] - LAGS]
            commands.append(HOVER + law(error) + 0.02 * random.normal(size=4))
            states.append(advance(states[-1], commands[-1]))
            states[-1][7:13] += 0.02 * random.normal(size=6)
        flights.append(lfd.Flight(np.arange(400) * KNOT_PERIOD_S, np.array(states)[:-1, :13], np.array(commands)))
    return flights


def hover_gain(q, r):
    a, b = hover_dynamics(SKILL.model, KNOT_PERIOD_S)
    value = solve_discrete_are(a, b, np.diag(np.r_[q, np.zeros(4)]), np.diag(r))
    return np.linalg.solve(np.diag(r) + b.T @ value @ b, b.T @ value @ a)


@pytest.fixture(scope="module")
def flights():
    gain = hover_gain(HIDDEN_Q, HIDDEN_R)
    return hover_flights(lambda error: -gain @ error)


def test_the_error_dynamics_match_finite_differences_in_a_fast_turn():
    random = np.random.default_rng(0)
    state, command = retract(TARGET, 2 * random.normal(size=12)), HOVER + random.normal(size=4)
    knots = lfd.Flight(np.array([0.0, 0.04]), np.array([state] * 2), np.array([command] * 2))
    a, b = error_dynamics(SKILL.model, knots, np.zeros((2, 6)), 0.04)

    def successor(change):
        return advance(
            np.r_[retract(state, change[:12]), change[12:16] + np.r_[0, 0, 0, command[0]]], command + change[16:]
        )

    base = successor(np.zeros(20))
    moved = np.array([successor(change) for change in 1e-6 * np.eye(20)])
    slopes = np.c_[state_error(moved[:, :13], base[:13]), moved[:, 13:] - base[13:]].T / 1e-6
    assert np.c_[a[0], b[0]] == pytest.approx(slopes, abs=1e-3)


def hidden_cost(q, r):
    """Of the regulator for these weights, under the pushes of `hover_flights`."""
    (a, b), gain = hover_dynamics(SKILL.model, KNOT_PERIOD_S), hover_gain(q, r)
    value = solve_discrete_lyapunov((a - b @ gain).T, np.diag(np.r_[HIDDEN_Q, np.zeros(4)]) + gain.T * HIDDEN_R @ gain)
    return value.diagonal()[6:12].sum()


@pytest.mark.parametrize(("method", "regret"), [("default", 0.005), ("paper", 0.05)])
def test_the_pilot_s_weights_are_recovered_across_a_gap(flights, method, regret):
    inputs = flights[0].inputs.copy()
    inputs[100:130] = np.nan
    _, findings = learn_cost([replace(flights[0], inputs=inputs), *flights[1:]], SKILL, method)
    pilot = findings["pilot_weights"]
    ratios = [pilot["q.px"] / pilot["r.wy"], pilot["q.py"] / pilot["r.wx"], pilot["q.pz"] / pilot["r.thrust"]]
    # Max-margin promises the pilot's cost, and not the pilot's weights.
    assert method == "paper" or ratios == pytest.approx([20, 5, 67], rel=0.2)
    assert hidden_cost(*np.split(list(pilot.values()), [12])) < (1 + regret) * hidden_cost(HIDDEN_Q, HIDDEN_R)
    assert hidden_cost(np.ones(12), np.ones(4)) > 1.1 * hidden_cost(HIDDEN_Q, HIDDEN_R)
    assert findings["pilot_delay_s"] == 0
    assert yaml.safe_load(yaml.safe_dump(findings)) == findings


def test_the_stiffness_of_each_axis_is_at_the_edge_of_its_delay_margin():
    cost = scale_for_delay_margin(lfd.Cost.default(), SKILL.model, 0.08)
    a, b = hover_dynamics(SKILL.model, KNOT_PERIOD_S)

    def spectral_radius(factors):
        gain, states = hover_gain(factors * cost.q, cost.r), [np.ones(16)] * 3
        for _ in range(1000):
            states.append(a @ states[-1] - b @ gain @ states[-3])
        return np.linalg.norm(states[-1]) / np.linalg.norm(states[0])

    level, vertical = np.tile([1.3, 1.3, 1.0], 4), np.tile([1.0, 1.0, 1.3, 1.0, 1.0, 1.0], 2)
    assert spectral_radius(1 / 1.3) < 1 < min(spectral_radius(level), spectral_radius(vertical))


def test_a_model_that_no_weights_can_hover_is_refused():
    torque = SKILL.model.torque.copy()
    torque[0, 4] = 40.0
    with pytest.raises(lfd.LfdError, match="no weights hover"):
        scale_for_delay_margin(lfd.Cost.default(), replace(SKILL.model, torque=torque), 0.08)


def test_a_late_pilot_s_sparse_law_is_recovered():
    law = Policy(
        ("px", "py", "pz", "roll", "pitch", "yaw", "vx", "vy", "vz"),
        np.array(
            [
                [0, 0, -4, 0, 0, 0, 0, 0, -3],
                [0, 0.3, 0, -3, 0, 0, 0, 0.5, 0],
                [-0.3, 0, 0, 0, -3, 0, -0.5, 0, 0],
                [0, 0, 0, 0, 0, -2, 0, 0, 0],
            ]
        ),
    )
    policy, findings = learn_policy(hover_flights(lambda error: law.weights @ error[:9], delay=3), SKILL)
    states = retract(TARGET, 0.1 * np.eye(12))
    assert policy.departure(states, TARGET) == pytest.approx(law.departure(states, TARGET), abs=0.04)
    assert (findings["pilot_delay_s"], findings["uncorrected"]) == (0.12, [])
    assert len(policy.features) < 20
    assert yaml.safe_load(yaml.safe_dump(findings)) == findings


def test_a_pilot_who_never_reacts_is_reported():
    still = lfd.Flight(np.arange(500) / 100, np.tile(TARGET, (500, 1)), np.tile(HOVER, (500, 1)))
    policy, findings = learn_policy([still], SKILL)
    assert policy.features == ()
    assert "cannot hover" in findings["notes"][-1]
    assert len(learn_cost([still], SKILL)[1]["unidentified"]) == 16


def test_features_are_in_the_target_s_body_frame():
    target = at_rest((0, 0, 1), heading=np.pi / 2)
    state = target + np.r_[0, 2, np.zeros(5), -3, np.zeros(5)]
    state[3:7] = (Rotation.from_quat(target[3:7]) * Rotation.from_rotvec([0.1, 0, 0])).as_quat()
    assert Policy(("1", "px", "roll", "px*vy"), np.eye(4)).departure(state, target) == pytest.approx([1, 2, 0.1, 6])
    with pytest.raises(lfd.LfdError, match="'speed' is unknown"):
        Policy(("speed",), np.ones((4, 1)))


def test_flights_that_were_left_out_are_ignored(flights):
    skill = SKILL.with_provenance(takes=Takes(left_out=(0, 2)))
    assert aligned_stretches(flights, skill, "this").states[:300] == pytest.approx(flights[1].states[:300])


@pytest.mark.parametrize("learner", [learn_cost, learn_policy])
def test_unusable_flights_are_refused_with_the_cause(flights, learner):
    for flight, cause in [
        (flights[0][:10], "unbroken second"),
        (replace(flights[0], inputs=flights[0].inputs * np.nan), "has no inputs"),
        (replace(flights[0], input_names=("a", "b", "c", "d")), "needs thrust"),
    ]:
        with pytest.raises(lfd.LfdError, match=cause):
            learner([flight], SKILL)
