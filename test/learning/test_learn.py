from dataclasses import replace
from importlib import import_module
from unittest.mock import Mock

import pytest

import lfd_ros as lfd
from lfd_ros.learning.learn import learn_part
from lfd_ros.safety.gate import judge
from lfd_ros.simulation.trials import demonstrate
from lfd_ros.skills.provenance import Load
from lfd_ros.vehicle.file import Nominal


@pytest.fixture(scope="module")
def lesson():
    """A skill, and how often its trajectory was learned."""
    module = import_module("lfd_ros.learning.learn")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "learn_trajectory", counted := Mock(wraps=module.learn_trajectory))
        skill = lfd.learn(demonstrate("quadrotor", "circle", seed=seed).flight for seed in (1, 2))
    return skill, counted.call_count


def test_a_lesson_learns_its_trajectory_once(lesson):
    assert lesson[1] == 1


def test_a_stored_skill_gets_the_same_verdict_without_its_flights_or_findings(lesson, tmp_path):
    skill = lesson[0]
    skill.save(tmp_path / "skill")
    verdict, _ = judge(replace(lfd.Skill.load(tmp_path / "skill"), flights=(), findings={}))
    assert verdict.passed
    assert verdict.expected == pytest.approx(skill.verdict.expected, rel=1e-3)


def test_evidence_holds_only_for_its_own_flights_and_vehicle(lesson, tmp_path):
    lesson[0].save(tmp_path / "skill")
    skill = lfd.Skill.load(tmp_path / "skill")
    slower = skill.vehicle.model_copy(update={"nominal": Nominal(delay=0.1)})
    assert skill.is_examined
    assert not replace(skill, vehicle=slower).is_examined
    assert not replace(skill, flights=skill.flights[1:]).is_examined
    loaded = skill.with_provenance(load=Load(left_out=(0,), force_scale=0.7))
    assert learn_part("trajectory", skill.flights[1:], loaded).provenance.load == Load()
