from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.learning.rehearsal import gate, rehearse
from lfd_ros.simulation.trials import fly_skill
from lfd_ros.skills.flatness import flight_through

NOMINAL = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))


def test_the_learned_skill_passes_in_place_of_the_nominal_one(eight_skill):
    gate(eight_skill, NOMINAL)
    assert rehearse(eight_skill, eight_skill.model) < 0.15


def test_weights_that_shake_the_simulated_vehicle_are_refused():
    stiff = replace(NOMINAL, cost=lfd.Cost(np.repeat([1e6, 1e3, 1e4, 0.0], 3), np.full(4, 0.01)))
    assert np.abs(fly_skill(stiff, "quadrotor").flight.rates[-50:]).max() > 1
    with pytest.raises(lfd.LfdError, match="unstable in rehearsal"):
        gate(stiff)


def test_weights_far_softer_than_those_in_use_are_refused(eight_skill):
    soft = replace(eight_skill, cost=lfd.Cost(np.repeat([0.05, 10, 0.05, 1], 3), np.full(4, 30.0)))
    with pytest.raises(lfd.LfdError, match=r"clearly worse|unstable"):
        gate(soft, eight_skill)


def test_a_model_that_the_flights_contradict_is_refused_though_it_flies_well_on_itself(eight_skill):
    wrong = replace(eight_skill, model=replace(eight_skill.model, force=1.7 * eight_skill.model.force))
    assert rehearse(wrong, wrong.model) < 0.3
    with pytest.raises(lfd.LfdError, match=r"clearly worse|unstable"):
        gate(wrong, eight_skill)


def test_a_reference_beyond_the_limits_is_refused():
    times = np.arange(400) / 100
    dash = flight_through(times, np.c_[25 * times**2, 0 * times, 2 + 0 * times])
    with pytest.raises(lfd.LfdError, match="m from the reference"):
        gate(replace(NOMINAL, reference=lfd.Reference.from_flight(dash)))
