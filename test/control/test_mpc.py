from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.dynamics.rotorcraft import rotorcraft_system
from lfd_ros.geometry.state import at_rest, heading
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.skills.provenance import Provenance, Takes
from lfd_ros.trajectory.flatness import flight_through
from lfd_ros.trajectory.generation import transit

HOVER = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
HERE = HOVER.reference.states[0]
TIMES = np.arange(601) / 100
# Starts and ends at full speed.
CIRCLE = lfd.Reference.from_flight(
    flight_through(TIMES, np.c_[2 * np.cos(2 * TIMES), 2 * np.sin(2 * TIMES), 2 + 0 * TIMES])
)


def fly(controller, plant, seconds, start=None, additions=None, sense=lambda k, state: state, period=0.01):
    """Fly on a model, and return each step's distance from the reference, command and fault."""
    reference = controller.skill.reference
    state = np.r_[reference.states[0] if start is None else start, np.zeros(3), reference.inputs[0, 0]]
    pending, rows = [reference.inputs[0]] * round(plant.delay / period), []
    for k in range(round(seconds / period)):
        pending.append(controller.step(k * period, sense(k, state[:13].copy())))
        rows.append((controller.tracking_error, pending[-1], controller.fault))
        state = rotorcraft_system().step([state], [pending.pop(0)], period, plant.parameters, additions)[0]
    return tuple(map(np.array, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    ("mass", "additions"),
    [(1.0, [0, 0, 0, 0, 0, 0, 2.5, -1.5, 0.5]), (1.4, [0] * 9), (0.7, [0.3, 0, 0, 3, -2, 1, 0, 1, 0])],
    ids=["steady wind", "payload", "lighter and out of trim"],
)
def test_a_steady_disturbance_leaves_no_offset(mass, additions):
    plant = replace(HOVER.model, force=HOVER.model.force / mass)
    errors, _, _ = fly(lfd.Controller(HOVER), plant, 10, additions=[[*additions, 0, 0, 0, 0]])
    assert errors.max() > 0.02
    assert errors[-1] < 0.001


def with_drag(model):
    force = model.force.copy()
    force[:, 1:4] = -np.diag([0.3, 0.6, 1.0])
    return replace(model, force=force)


def test_the_wind_is_found_through_the_drag_and_predicted_as_the_vehicle_turns():
    model, wind = with_drag(HOVER.model), [7.0, -4.0, 0.0]
    controller = lfd.Controller(replace(HOVER, model=model, reference=CIRCLE))
    errors, _, _ = fly(controller, model, 5, additions=[[0] * 9 + wind + [0]])
    assert controller.wind == pytest.approx(wind, abs=0.3)
    assert errors[300:].max() < 0.01


def test_noise_reaches_the_command_less_when_the_model_knows_of_it():
    sizes = np.repeat([0.1, 0.005, 0.1, 0.02], [3, 4, 3, 3])

    def jitter(noise):
        random = np.random.default_rng(0)
        controller = lfd.Controller(replace(HOVER, model=replace(HOVER.model, noise=noise)))
        return fly(controller, HOVER.model, 4, sense=lambda k, state: random.normal(state, sizes))[1][100:, 1:3].std()

    # The default gains alone would turn this noise into about 0.7 rad/s.
    assert jitter([0.1, 0.01, 0.1, 0.02]) < jitter([0, 0, 0, 0]) < 0.25


def test_a_move_of_a_centimetre_is_gentle():
    assert np.abs(transit(HERE, at_rest(HERE[:3] + np.array([0.01, 0, 0]))).inputs[:, 1:]).max() < 0.5


def test_a_known_delay_and_lag_are_compensated():
    slow = replace(HOVER.model, delay=0.08, thrust_lag=0.1, rate_lag=0.06)
    knowing, _, _ = fly(lfd.Controller(replace(HOVER, model=slow, reference=CIRCLE)), slow, 5)
    unknowing, _, _ = fly(lfd.Controller(replace(HOVER, reference=CIRCLE)), slow, 5)
    assert knowing[200:].max() < 0.005
    assert unknowing[200:].max() > 0.05


@pytest.mark.parametrize("period", [0.002, 0.025])
def test_other_control_rates_track_too(period):
    errors, _, _ = fly(lfd.Controller(replace(HOVER, reference=CIRCLE)), HOVER.model, 3, period=period)
    assert errors.max() < 0.02


def test_the_quaternions_sign_does_not_matter():
    controller = lfd.Controller(replace(HOVER, reference=CIRCLE))
    _, plain, _ = fly(controller, HOVER.model, 1)
    controller.reset()
    signs = np.r_[1, 1, 1, -1, -1, -1, -1, np.ones(6)]
    _, flipped, _ = fly(controller, HOVER.model, 1, sense=lambda k, state: state * signs ** (k % 3))
    assert np.allclose(plain, flipped)


@pytest.mark.parametrize("seed", range(6))
def test_it_recovers_from_far_away_at_any_attitude_within_its_limits(seed):
    start = np.random.default_rng(seed).normal(size=13) * np.repeat([6, 1, 2, 2], [3, 4, 3, 3])
    start[3:7] /= np.linalg.norm(start[3:7])
    errors, commands, _ = fly(lfd.Controller(HOVER), HOVER.model, 15, start)
    assert errors[-1] < 0.01
    assert (commands >= HOVER.vehicle.limits.lower).all()
    assert (commands <= HOVER.vehicle.limits.upper).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e100, 1e200])
def test_an_unusable_state_gives_the_last_plans_command_and_a_fault(bad):
    def sense(k, state):
        return np.r_[state[:7], np.full(6, bad)] if 200 <= k < 230 else state

    controller = lfd.Controller(replace(HOVER, reference=CIRCLE))
    _, undisturbed, _ = fly(controller, HOVER.model, 4)
    controller.reset()
    errors, commands, faults = fly(controller, HOVER.model, 4, sense=sense)
    assert [k for k, fault in enumerate(faults) if fault] == list(range(200, 230))
    assert np.abs(commands - undisturbed).max() < 0.3
    assert errors.max() < 0.03


def test_a_failed_solve_gives_a_finite_command_and_a_fault():
    controller = lfd.Controller(HOVER)
    before = controller.step(0.0, HERE)
    force = HOVER.model.force.copy()
    force[0, 1] = 1e200
    controller.update(replace(HOVER, model=replace(HOVER.model, force=force)))
    assert controller.step(0.01, HERE) == pytest.approx(before, abs=0.05)
    assert "the solve failed" in controller.fault
    controller.update(HOVER)
    assert controller.step(0.02, HERE) == pytest.approx(before, abs=0.05)
    assert controller.fault is None


def test_a_state_of_the_wrong_shape_is_refused():
    with pytest.raises(lfd.LfdError, match=r"shape \(13,\)"):
        lfd.Controller(HOVER).step(0.0, np.zeros(12))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": replace(HOVER.model, force=-HOVER.model.force)}, "does not lift"),
        ({"model": replace(HOVER.model, torque=-HOVER.model.torque)}, "does not turn"),
        ({"provenance": Provenance(takes=Takes(flyable=False))}, "beyond what quadrotor can fly"),
        ({"cost": lfd.Cost(np.zeros(12), np.ones(4))}, "every axis of position"),
        ({"reference": lfd.Reference([HERE, at_rest([3, 0, 1])], np.ones((2, 4)), np.zeros((2, 6)))}, "jumps"),
    ],
)
def test_a_skill_that_cannot_fly_is_refused(change, cause):
    with pytest.raises(lfd.LfdError, match=cause):
        lfd.Controller(replace(HOVER, **change))


def run(mission, simulator, until):
    rows = []
    while not until():
        simulator.step(mission.step(simulator.time, simulator.state))
        rows.append((mission.phase, simulator.state, mission.controller.tracking_error))
        assert not simulator.crashed
        assert simulator.time < 60
    return tuple(map(np.array, zip(*rows, strict=True)))


def test_a_mission_takes_off_runs_up_to_a_moving_start_and_hovers_after():
    mission = Mission(replace(HOVER, reference=CIRCLE))
    with Simulator("quadrotor") as simulator:
        mission.engage(simulator.time, simulator.state)
        phases, states, errors = run(mission, simulator, lambda: simulator.time > 22)
    assert list(dict.fromkeys(phases)) == ["approach", "track", "hover"]
    assert (phases == "track").sum() == 601
    assert np.linalg.norm(states[phases == "track"][0, 7:10]) == pytest.approx(4, abs=0.4)
    assert np.abs(states[states[:, 2] < 0.9, :2]).max() < 0.05
    assert errors.max() < 0.5
    assert np.abs(states[-1, 7:]).max() < 0.1


def test_a_new_reference_waits_for_the_hover():
    flip = lfd.Reference.from_flight(maneuver("flip", "quadrotor"))
    mission = Mission(replace(HOVER, reference=CIRCLE))
    with Simulator("quadrotor", start=HERE) as simulator:
        mission.engage(simulator.time, simulator.state)
        run(mission, simulator, lambda: mission.phase == "track")
        mission.update(replace(HOVER, reference=flip))
        phases, states, _ = run(mission, simulator, lambda: mission.phase == "approach")
        assert (phases == "track").sum() == 600
        assert np.linalg.norm(states[-1, 7:10]) < 0.5
        _, states, _ = run(mission, simulator, lambda: mission.phase == "hover")
    assert (states[:, 3] ** 2 + states[:, 4] ** 2).max() > 0.95


def test_anchoring_here_starts_at_the_vehicles_position_and_heading():
    start = at_rest([5, -3, 4], heading=2.0)
    mission = Mission(
        replace(HOVER, reference=lfd.Reference.from_flight(maneuver("figure-eight", "quadrotor"))), "here"
    )
    with Simulator("quadrotor", start=start) as simulator:
        mission.engage(simulator.time, simulator.state)
        _, states, _ = run(mission, simulator, lambda: mission.phase == "hover")
    along = (states[:, :2] - start[:2]) @ [np.cos(2.0), np.sin(2.0)]
    assert np.ptp(along) == pytest.approx(8, abs=0.4)
    assert np.abs(states[:, 2] - 4).max() < 0.3
    assert heading(states[-1]) == pytest.approx(2.0, abs=0.05)
