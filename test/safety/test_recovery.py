"""Faults that show only in how the simulated vehicle flies."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.geometry.state import at_rest
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.oscillation import OscillationMonitor
from lfd_ros.simulation.maneuvers import MANEUVERS, maneuver
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.stack import FlightStack
from lfd_ros.simulation.trials import record_trial

START = at_rest([0, 0, 20])


def hover(seconds, through, vehicle="quadrotor", **world):
    """`through(stack, t, state)` gives the command. Returns the flight and the supervisor."""
    skill = replace(lfd.Skill.default(lfd.Vehicle.load(vehicle)), reference=lfd.Reference.hover(START, 60.0))
    stack = FlightStack(mission := Mission(skill))
    with Simulator(vehicle, start=START, **world) as simulator:
        mission.engage(0.0, simulator.state)
        trial = record_trial(simulator, lambda t, state: through(stack, t, state), lambda: simulator.time >= seconds)
    assert not trial.crashed
    return trial.flight, stack.supervisor


def test_a_hover_that_shakes_behind_a_late_link_is_taken_over_and_calmed():
    line = deque([np.array([9.81, 0, 0, 0])], maxlen=7)

    def late(stack, t, state):
        line.append(stack.step(t, state))
        return line[0]

    flight, supervisor = hover(12, late)
    assert "oscillates" in supervisor.fault
    assert np.abs(flight.rates[-200:]).max() < 0.5


@pytest.mark.parametrize("name", MANEUVERS)
def test_no_manoeuvre_counts_as_an_oscillation(name):
    flight, monitor = maneuver(name, "helicopter"), OscillationMonitor(SafetyLimits())
    assert not any(map(monitor.take, flight.times, flight.rates))


@pytest.mark.parametrize("seed", range(3))
def test_a_recovery_holds_its_place_in_a_gale(seed):
    def killed(stack, t, state):
        if t >= 3:
            stack.answer = lambda *_: None
        return stack.step(t, state)

    flight, supervisor = hover(20, killed, seed=seed, wind=13.0)
    assert "stopped answering" in supervisor.fault
    assert np.linalg.norm(flight.positions - START[:3], axis=1).max() < 5


@pytest.mark.parametrize("gain", [0.8, 1.15])
def test_without_a_state_it_sinks_gently_whatever_it_weighs(tmp_path, gain):
    path = tmp_path / "vehicle.yaml"
    path.write_text(f"name: a\nlimits: {{thrust: [1, 28], rates: [12, 12, 4]}}\nsimulation: {{thrust_gain: {gain}}}")
    flight, _ = hover(16, lambda stack, t, state: stack.receive(t, [(t, state)] * (t < 10)), path)
    assert flight.positions[:, 2].max() < START[2] + 0.5
    assert -2 < flight.velocities[-1, 2] < -0.2
