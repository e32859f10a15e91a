from dataclasses import replace

import numpy as np
import pytest

from lfd_ros import LfdError, Reference, Skill, Vehicle
from lfd_ros.geometry.state import at_rest
from lfd_ros.skills.parameters import digest_parameters, to_parameters, with_parameters
from lfd_ros.skills.policy import Policy


@pytest.fixture
def skill():
    return Skill.default(Vehicle.load("quadrotor"))


def test_a_skill_survives_the_round_trip(skill):
    random = np.random.default_rng(0)
    states = np.array([at_rest(position) for position in random.normal(size=(5, 3))])
    other = replace(
        skill,
        model=replace(skill.model, force=random.normal(size=skill.model.force.shape), delay=0.03),
        reference=Reference(states, random.normal(size=(5, 4)), random.normal(size=(5, 6))),
        policy=Policy(("px", "vy"), random.normal(size=(4, 2))),
    )
    copy = with_parameters(skill, to_parameters(other))
    np.testing.assert_array_equal(copy.model.force, other.model.force)
    np.testing.assert_array_equal(copy.reference.corrections, other.reference.corrections)
    np.testing.assert_array_equal(copy.policy.weights, other.policy.weights)
    assert to_parameters(copy) == to_parameters(other)
    assert with_parameters(other, to_parameters(skill)).policy is None


def test_integers_are_taken_and_other_parts_are_left_alone(skill):
    changed = with_parameters(skill, {"cost.r": [1, 2, 3, 4], "model.thrust_lag": 1})
    assert changed.cost.r.tolist() == [1.0, 2.0, 3.0, 4.0]
    assert changed.model.thrust_lag == 1.0
    assert changed.reference is skill.reference


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("cost.q", [1.0] * 11, "12 numbers, not 11"),
        ("cost.q", [], "12 numbers, not 0"),
        ("cost.q", [np.nan] * 12, "finite"),
        ("cost.q", [-1.0] * 12, "negative"),
        ("cost.r", [True] * 4, "list of numbers"),
        ("cost.r", ["1"] * 4, "list of numbers"),
        ("cost.r", None, "list of numbers"),
        ("model.delay", [0.1], "a number"),
        ("model.delay", np.inf, "finite"),
        ("model.force", [0.0] * 3, "shape"),
        ("reference.states", [0.0] * 14, "multiple of 13"),
        ("reference.inputs", [0.0] * 12, "shape"),
        ("policy.features", "px", "list of names"),
        ("policy.weights", [0.0] * 4, "shape"),
    ],
)
def test_a_bad_value_is_refused_by_name(skill, name, value, reason):
    with pytest.raises(LfdError, match=f"{name}.*{reason}"):
        with_parameters(skill, {name: value})


def test_the_digest_follows_the_values_and_not_their_types(skill):
    values = to_parameters(skill)
    assert digest_parameters(values | {"cost.r": [1, 2, 3, 4]}) == digest_parameters(
        values | {"cost.r": [1.0, 2.0, 3.0, 4.0]}
    )
    assert digest_parameters(values | {"cost.r": [1, 2, 3, 4]}) != digest_parameters(values)
