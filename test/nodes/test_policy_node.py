from dataclasses import replace

import pytest

from lfd_ros import LfdError, Skill, Vehicle
from lfd_ros.control.hover_stability import HoverStability
from lfd_ros.geometry.state import ERROR_NAMES
from lfd_ros.skills.policy import Policy


def test_the_mode_needs_a_policy_that_hovers_and_then_keeps_one(bench):
    from lfd_ros.nodes.common.push import push

    def set_parameters(values):
        return bench.caller.set_parameters("controller", values)

    bench.node("controller", lockstep=True)
    bench.until_status("/controller", flown_by="ilqr")
    assert "no policy" in set_parameters({"mode": "policy"})
    assert "ilqr or policy" in set_parameters({"mode": "fast"})

    policy = Policy(ERROR_NAMES, HoverStability(Skill.default(Vehicle.load("quadrotor")).model).sound_law())
    push(bench.caller, "controller", lambda in_use: replace(in_use, policy=policy))
    assert set_parameters({"mode": "policy"}) is None
    assert "unstable" in set_parameters({"policy.weights": (-policy.weights).ravel().tolist()})
    with pytest.raises(LfdError, match=r"^the skill has no policy"):
        push(bench.caller, "controller", lambda in_use: replace(in_use, policy=None))

    bench.node("simulator", lockstep=True, wait_for="controller")
    bench.node("supervisor", lockstep=True, engage=True)
    bench.until_status("/controller", phase="hover", flown_by="policy")
    assert float(bench.statuses["/controller"]["tracking_error_m"]) < 0.3
    assert set_parameters({"mode": "ilqr"}) is None
    bench.until_status("/controller", flown_by="ilqr")
    assert "disengage" in set_parameters({"mode": "policy"})
