import json
from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.control.mission import Mission
from lfd_ros.control.mpc import ControlLaw
from lfd_ros.geometry.state import at_rest
from lfd_ros.learning.policy import learn_policy
from lfd_ros.safety.gate import gate_policy
from lfd_ros.simulation.trials import demonstrate, fly_skill
from lfd_ros.skills.policy import Policy

SKILL = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))


@pytest.fixture(scope="module")
def learned():
    takes = [demonstrate("quadrotor", "hover", seed=seed).flight for seed in range(5)]
    return lfd.learn(takes, only="dynamics,trajectory,policy")


def test_the_policy_from_hover_takes_flies_in_gusts_and_is_not_ilqr(learned, tmp_path, lfd_command):
    learned.save(tmp_path / "skill")
    errors = []
    for index, mode in enumerate(([], ["--policy"])):
        arguments = ["--skill", tmp_path / "skill", "--wind", 3, "--out", tmp_path / f"{index}.csv", "--json", *mode]
        code, printed = lfd_command("fly", *map(str, arguments))
        assert code == 0, printed
        errors.append(json.loads(printed)["rms_reference_m"])
    assert 2 * errors[0] < errors[1] < 1


def test_a_hundred_samples_hold_a_hover(learned):
    policy, findings = learn_policy(learned.flights, learned, samples=100)
    trial = fly_skill(replace(learned, policy=policy), "quadrotor", wind=3.0, imitate=True)
    assert findings["samples"] == 100
    assert np.linalg.norm(trial.flight.positions - learned.reference.states[0, :3], axis=1).max() < 2
    with pytest.raises(lfd.LfdError, match="samples must be from"):
        learn_policy(learned.flights, learned, samples=10**6)


def test_a_missing_or_unstable_policy_is_refused_with_the_reason(learned, tmp_path, lfd_command):
    SKILL.save(tmp_path / "skill")
    code, printed = lfd_command("fly", "--skill", str(tmp_path / "skill"), "--policy", "--out", str(tmp_path / "a.csv"))
    assert code == 2
    assert "no policy" in printed
    with pytest.raises(lfd.LfdError, match="no policy"):
        fly_skill(SKILL, "quadrotor", imitate=True)
    names, weights = learned.policy.features, learned.policy.weights
    for policy, cause in [
        (Policy(names, weights * (np.array(names) != "py")), "does not correct py"),
        (Policy(names, 30 * weights), "does not die away"),
        (Policy((*names, "px*px"), np.c_[weights, [0, 0, 50, 0]]), "unstable in rehearsal on a vehicle"),
    ]:
        with pytest.raises(lfd.LfdError, match=cause):
            gate_policy(replace(learned, policy=policy))


def test_commands_that_answer_nothing_are_given_no_reaction_to_position(learned):
    random = np.random.default_rng(0)
    shuffled = [replace(flight, inputs=random.permutation(flight.inputs)) for flight in learned.flights]
    policy, findings = learn_policy(shuffled, learned, samples=100)
    assert len(policy.features) <= 2
    assert sum(map(len, findings["reacts_to"].values())) <= 2
    assert not findings["overruled"]


def test_the_approach_stays_on_ilqr_and_the_policy_keeps_the_limits():
    mission, state = Mission(replace(SKILL, policy=Policy(("1",), [[0], [0], [0], [1e3]]))), at_rest((0, 0, 1.4))
    mission.law = ControlLaw.POLICY
    mission.engage(0.0, state)
    turns = {}
    for t in np.arange(0, 4, 0.01):
        command = mission.step(t, state)
        turns.setdefault(mission.phase, set()).add(command[3] == SKILL.vehicle.limits.upper[3])
    assert (turns["approach"], turns["track"]) == ({False}, {True})
