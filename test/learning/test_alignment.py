import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from benchmarks.learning.reference import flight_of, hidden_path, take_of
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import at_rest
from lfd_ros.learning.alignment import align
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.learning.time_warping import dtw_path
from lfd_ros.trajectory.reference import Reference


def circle(times, angles, radius=3.0):
    return flight_of(times, np.c_[radius * np.cos(angles), radius * np.sin(angles), np.full_like(times, 2.0)])


def least_total(costs):
    totals = np.full(np.add(costs.shape, 1), np.inf)
    totals[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        totals[i + 1, j + 1] = costs[i, j] + min(totals[i, j], totals[i, j + 1], totals[i + 1, j])
    return totals[-1, -1]


@pytest.mark.parametrize("lengths", [(1, 5), (7, 1), (30, 45), (450, 401)])
def test_pairs_cost_as_little_as_a_full_search(lengths):
    random = np.random.default_rng(0)
    a, b = (np.sin(np.linspace(0, 9, n)[:, None] * [1, 2]) + random.normal(0, 0.1, (n, 2)) for n in lengths)
    rows, columns = dtw_path(a, b).T
    costs = cdist(a, b, "sqeuclidean")
    assert costs[rows, columns].sum() == pytest.approx(least_total(costs))


@pytest.mark.parametrize(("shape", "repeats"), [("helix", 1), ("square", 1), ("trefoil", 12)])
def test_hidden_time_is_found_despite_drift_idle_ends_and_laps(shape, repeats):
    hidden = hidden_path(shape, repeats=repeats)
    take, clock = take_of(hidden, np.random.default_rng(1))
    matches = align(take, hidden)
    moving = (clock > 1.5) & (clock < hidden.duration - 1.5)
    assert np.sqrt(np.mean((matches - clock)[moving] ** 2)) < 0.15
    assert (np.diff(matches) >= 0).all()
    assert 0 <= matches[0] < matches[-1] <= hidden.duration


def test_attitude_aligns_a_flip_on_the_spot():
    times = np.arange(0, 6, 0.01)

    def flip(middle):
        pitch = np.pi * (1 + np.tanh(3 * (times - middle)))
        return flight_of(times, np.zeros((len(times), 3)), Rotation.from_rotvec(np.outer(pitch, [0, 1, 0])).as_quat())

    assert np.interp([1.8, 2.0, 2.2], times, align(flip(2.0), flip(3.5))) == pytest.approx([3.3, 3.5, 3.7], abs=0.03)


def test_hovers_are_stretched_evenly_on_the_targets_clock():
    still = flight_of(1.7e9 + np.arange(801) / 100, np.zeros((801, 3)))
    take, _ = take_of(flight_of(np.arange(801) / 100, np.zeros((801, 3))), np.random.default_rng(0), idle=0.0)
    assert align(take, still) - 1.7e9 == pytest.approx(8 * take.times / take.duration, abs=0.05)


def test_path_distance_forgives_timing_only():
    times = np.linspace(0, 10, 501)
    meant = circle(times, times)
    assert path_distance(circle(0.8 * times, times + 0.5 * np.sin(np.pi * times / 5)), meant) < 0.02
    assert path_distance(circle(times, times, radius=3.4), meant) == pytest.approx(0.4, abs=0.001)
    assert path_distance(meant[:250], meant) > 1.0


def test_tracking_error_counts_time_from_the_first_row():
    states = np.tile(at_rest([0, 0, 1]), (51, 1))
    states[:, 0] = 0.04 * np.arange(51)
    reference = Reference(states, np.zeros((51, 4)), np.zeros((51, 6)))
    times = np.arange(300) / 100
    flight = flight_of(times + 77, np.c_[times - 0.3, np.full((300, 2), [0.4, 1])])
    assert tracking_error(flight, reference) == pytest.approx(0.5)


def test_a_flight_without_positions_is_refused():
    blind = flight_of(np.arange(9.0), np.full((9, 3), np.nan), name="blind.csv")
    with pytest.raises(LfdError, match=r"blind\.csv has no position"):
        align(blind, hidden_path("helix"))
