import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import GRAVITY_M_S2, at_rest
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.pilot import ScriptedPilot, _steer
from lfd_ros.simulation.pilot.anticipation import Anticipation
from lfd_ros.simulation.pilot.habits import Habits
from lfd_ros.simulation.pilot.plans import PilotPlan
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import demonstrate
from lfd_ros.vehicle.file import Vehicle


def aligned_errors(flight: Flight, intended: Flight):
    """The error at every fourth intended position, under the monotonic time warp that makes it least."""
    flown, meant = flight.positions, intended.positions[::4]
    totals = cdist(meant, flown, "sqeuclidean")
    # Within a fifth of the duration, so that a long stretch cannot be matched to one lucky moment.
    totals[np.abs(np.linspace(0, 1, len(meant))[:, None] - np.linspace(0, 1, len(flown))) > 0.2] = np.inf
    for row in range(1, len(meant)):
        totals[row] += np.r_[np.inf, np.inf, np.minimum.accumulate(totals[row - 1])[:-2]]
    matches = [totals[-1].argmin()]
    for row in totals[-2::-1]:
        matches.append(row[: matches[-1] - 1].argmin())
    return flown[matches[::-1]] - meant


def rms(errors):
    return np.sqrt(np.mean(np.sum(errors**2, axis=-1), axis=-1))


@pytest.mark.parametrize("name", ["hover", "circle", "figure-eight", "flip"])
def test_takes_are_imperfect_in_independent_ways(name):
    intended, limits = maneuver(name, "quadrotor"), Vehicle.load("quadrotor").limits
    trials = [demonstrate("quadrotor", name, seed=seed) for seed in range(5)]
    assert not any(trial.crashed for trial in trials)
    errors = np.array([aligned_errors(trial.flight, intended) for trial in trials])
    assert 0.25 < rms(errors).min() < rms(errors).max() < 0.8
    assert rms(errors.mean(axis=0)) < 0.65 * rms(errors).mean()
    durations = np.array([trial.flight.duration for trial in trials]) / intended.duration
    assert 0.08 < np.ptp(durations) < 0.35
    for flight in (trial.flight for trial in trials):
        assert ((limits.lower <= flight.inputs) & (flight.inputs <= limits.upper)).all()
        assert np.diff(flight.inputs, axis=0).std(axis=0).min() > 0.03
        lowest_up = 1 - 2 * np.sum(flight.orientations[:, :2] ** 2, axis=1).max()
        assert (lowest_up < -0.95) == (name == "flip")


@pytest.mark.parametrize("name", ["roll", "loop", "hurricane"])
def test_takes_on_the_helicopter_are_no_better_and_as_independent(name):
    trials = [demonstrate("helicopter", name, seed=seed) for seed in range(5)]
    assert not any(trial.crashed for trial in trials)
    errors = np.array([aligned_errors(trial.flight, maneuver(name, "helicopter")) for trial in trials])
    assert 0.25 < rms(errors).min() < rms(errors).max() < 1.2
    assert rms(errors.mean(axis=0)) < 0.7 * rms(errors).mean()


def test_one_pilot_takes_off_and_flies_different_takes_in_wind():
    pilot, phases, ends = ScriptedPilot("flip", "quadrotor", seed=3), [], []
    with Simulator("quadrotor", wind=5.0) as simulator:
        while len(ends) < 3 and simulator.time < 30:
            simulator.step(pilot.step(simulator.time, simulator.state))
            phases.append(pilot.phase)
            if phases[-2:] == ["flying", "approach"]:
                ends.append(simulator.state[:3])
            if pilot.phase == "waiting":
                pilot.begin()
        assert not simulator.crashed
    stretches = [(phase, len(list(ticks))) for phase, ticks in itertools.groupby(phases[:-1])]
    assert [phase for phase, _ in stretches] == ["approach", "waiting", "flying"] * 3
    assert max(ticks for phase, ticks in stretches if phase == "approach") <= 300
    assert len({ticks for phase, ticks in stretches if phase == "flying"}) == 3


@pytest.mark.parametrize("seed", range(4))
def test_the_pilot_reacts_to_a_shove_150_to_200_ms_late(seed):
    calm, shoved = (ScriptedPilot("hover", "quadrotor", seed) for _ in range(2))
    here, there = at_rest((0, 0, 2.5)), at_rest((0.5, 0, 2.5))
    same = [
        np.array_equal(calm.step(tick / 100, here), shoved.step(tick / 100, here if tick < 10 else there))
        for tick in range(40)
    ]
    assert 15 <= same.index(False) - 10 <= 20


def test_upside_down_the_pilot_pushes_with_negative_thrust_and_tilts_it_towards_the_goal():
    inverted = np.r_[0, 0, 5, 1, 0, 0, 0, np.zeros(6)]
    plan = PilotPlan.along(np.tile(inverted, (2, 1)), np.full(2, -GRAVITY_M_S2))
    behind = inverted - 0.2 * np.eye(13)[0]
    thrust, _, pitch, _ = _steer(plan, 0.0, behind, Anticipation(behind, 0.15, 0.05, Habits()))
    assert thrust == pytest.approx(-GRAVITY_M_S2)
    assert pitch < -0.1


def test_a_take_repeats_by_seed():
    first, second = (demonstrate("quadrotor", "flip", seed=5, wind=2.0).flight for _ in range(2))
    assert first.times[0] == 0
    assert np.array_equal(first.states, second.states)


def test_a_take_cannot_begin_before_the_start_is_reached():
    with pytest.raises(LfdError, match="only while waiting"):
        ScriptedPilot("hover", "quadrotor").begin()
