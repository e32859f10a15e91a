import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lfd_ros import LfdError


def test_states_between_rows_match_the_true_motion_whatever_the_quaternion_signs(tumble):
    flight = tumble(np.arange(76) * 0.04)
    flight.orientations[1::2] *= -1
    times = np.sort(np.random.default_rng(0).uniform(0, 3, 500))
    # Straight lines would be 1.8e-3 off.
    assert_allclose(flight.resampled(times).states, tumble(times).states, atol=2e-4)


@pytest.mark.parametrize("seed", range(10))
def test_inputs_are_the_means_of_the_held_signal(tumble, seed):
    rng = np.random.default_rng(seed)
    ticks = np.r_[0, np.cumsum(rng.integers(5, 16, 100))]
    flight = tumble(ticks / 1000)
    each_millisecond = np.repeat(flight.inputs[:-1], np.diff(ticks), axis=0)
    at = np.unique(rng.integers(0, ticks[-1], rng.integers(5, 300)))
    means = [part.mean(axis=0) for part in np.split(each_millisecond, at)[1:-1]]
    assert_allclose(flight.resampled(at / 1000).inputs, [*means, each_millisecond[at[-1]]], atol=1e-9)


def test_nothing_is_invented_in_a_gap_or_outside_the_flight(tumble):
    flight = tumble(np.r_[0:101, 150:201] / 100)
    resampled = flight.resampled([-0.1, 0.5, 0.985, 1.2, 1.505, 1.9, 2.0, 2.05])
    assert np.isnan(resampled.states).any(axis=1).tolist() == [1, 0, 0, 1, 0, 0, 0, 1]
    assert np.isnan(resampled.inputs).any(axis=1).tolist() == [1, 0, 1, 1, 0, 0, 0, 1]


def test_its_own_times_give_the_flight_back_despite_rounding_and_gaps(tumble):
    flight = tumble(np.r_[0:50, 90:120] / 100, start=1.76e9)
    flight.positions[:] = flight.inputs[7] = np.nan
    resampled = flight.resampled(np.nextafter(flight.times, np.inf))
    assert_allclose(resampled.states, flight.states, atol=1e-15)
    assert_array_equal(resampled.inputs, flight.inputs)


def test_noise_on_two_nearly_equal_stamps_is_not_amplified(tumble):
    flight = tumble(np.sort(np.r_[np.arange(100) / 100, 0.50001]))
    flight.positions[51] += 0.001
    times = np.linspace(0.4, 0.6, 99)
    assert_allclose(flight.resampled(times).positions, tumble(times).positions, atol=0.002)


def test_one_row_is_known_only_at_its_time(tumble):
    assert np.isnan(tumble([1.0]).resampled([0.0, 1.0, 2.0]).states).any(axis=1).tolist() == [1, 0, 1]


def test_times_out_of_order_are_refused(tumble):
    with pytest.raises(LfdError, match="must increase"):
        tumble([0, 1]).resampled([0.5, 0.2])
