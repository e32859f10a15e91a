"""The supervisor on a state as noisy as GPS gives, and in a strong wind."""

from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.geometry.state import at_rest
from lfd_ros.safety.state_monitor import StateMonitor
from lfd_ros.safety.supervisor import Supervisor
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.stack import FlightStack
from lfd_ros.simulation.trials import fly_skill, record_trial

VEHICLE = lfd.Vehicle.load("quadrotor")


@pytest.fixture
def noisy_vehicle(tmp_path):
    noise = "{position: 0.1, velocity: 0.1, attitude: 0.01, rates: 0.02}"
    path = tmp_path / "noisy.yaml"
    path.write_text(f"name: noisy\nlimits: {{thrust: [1, 28], rates: [12, 12, 4]}}\nsimulation: {{noise: {noise}}}")
    return path


def noisy_states(count, position_noise, seed=0, height=5.0):
    random, states = np.random.default_rng(seed), np.tile(at_rest((0, 0, height)), (count, 1))
    states[:, :3] += random.normal(0, position_noise, (count, 3))
    states[:, 7:10] += random.normal(0, 0.1, (count, 3))
    return states


def jumps_in(states):
    monitor = StateMonitor(VEHICLE)
    return [tick for tick, state in enumerate(states.tolist()) if monitor.take(tick / 100, tick / 100, state)]


@pytest.mark.parametrize("noise", [0.05, 0.1, (0.05, 0.05, 0.15)])
def test_noise_alone_is_no_jump_from_the_first_state_on(noise):
    assert jumps_in(noisy_states(30_000, noise)) == []
    assert not any(jumps_in(noisy_states(50, noise, seed)) for seed in range(200))


@pytest.mark.parametrize(("noise", "jump"), [(0.002, 0.35), (0.05, 0.75), (0.1, 1.5), ((0.002, 0.002, 0.1), 0.35)])
def test_each_jump_beyond_the_noise_is_caught_at_once(noise, jump):
    states, ticks = noisy_states(3000, noise), list(range(100, 3000, 300))
    for tick in ticks:
        states[tick:, 0] += jump
    assert jumps_in(states) == ticks


def test_a_position_that_is_mostly_noise_is_not_learned_as_normal():
    assert sum(tick > 2000 for tick in jumps_in(noisy_states(3000, 1.0))) > 300


@pytest.mark.parametrize(("name", "wind"), [("figure-eight", 8.0), ("flip", 0.0)])
def test_a_noisy_flight_needs_no_recovery(noisy_vehicle, name, wind):
    skill = replace(lfd.Skill.default(VEHICLE), reference=lfd.Reference.from_flight(maneuver(name, VEHICLE)))
    trial = fly_skill(skill, noisy_vehicle, wind=wind)
    assert (trial.crashed, trial.reason) == (False, None)


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_take_off_comes_in_through_the_floor(noisy_vehicle, seed):
    stack = FlightStack(Mission(lfd.Skill.default(VEHICLE)))
    with Simulator(noisy_vehicle, seed=seed) as simulator:
        stack.mission.engage(0.0, simulator.state)
        trial = record_trial(simulator, stack.step, lambda: simulator.time > 6)
    assert stack.supervisor.fault is None
    assert trial.flight.positions[-50:, 2].mean() == pytest.approx(1.5, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_noise_does_not_start_the_motors_of_a_vehicle_that_has_landed(seed):
    supervisor, sent = Supervisor(VEHICLE), []
    for tick, state in enumerate(noisy_states(200, 0.1, seed, height=0.05)):
        t = tick / 100
        sent += [supervisor.observe(t, t, state), supervisor.tick(t)]
        if t < 1:
            supervisor.review(t, "pilot", np.array([1.0, 0.0, 0.0, 0.0]), t)
    assert all(command is None for command in sent[100:])


def test_a_recovery_in_noise_and_strong_wind_finds_a_hover_and_holds_it(noisy_vehicle):
    stack = FlightStack(Mission(lfd.Skill.default(VEHICLE), "here"))
    with Simulator(noisy_vehicle, wind=8.0, start=at_rest((0, 0, 5))) as simulator:
        stack.mission.engage(0.0, simulator.state)
        record_trial(simulator, stack.step, lambda: simulator.time > 3)
        stack.answer = lambda t, state: None
        trial = record_trial(simulator, stack.step, lambda: simulator.time > 30)
    assert "stopped answering" in stack.supervisor.fault
    assert np.linalg.norm(trial.flight.positions[-1000:].mean(axis=0) - (0, 0, 5)) < 3
