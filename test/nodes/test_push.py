from dataclasses import replace

import numpy as np

from lfd_ros import Cost, Reference, Skill, Vehicle
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.skills.parameters import to_parameters


def test_a_push_arrives_whole_and_keeps_an_update_that_lands_meanwhile(bench):
    from lfd_ros.nodes.common.push import fetch, push

    bench.node("controller")
    vehicle = Vehicle.load("quadrotor")
    skill = replace(Skill.default(vehicle), reference=Reference.from_flight(maneuver("circle", vehicle)))
    skill.save(bench.folder / "skill")
    bench.until_status("/controller")
    job = bench.lfd("push", "skill")
    assert job.finish() == 0, job.output
    np.testing.assert_allclose(fetch(bench.caller, "controller")[0].reference.states, skill.reference.states, atol=1e-9)

    merges = []

    def merge_with_a_rival(in_use):
        merges.append(in_use)
        assert bench.caller.set_parameters("controller", {"cost.r": [1, 2, 3, 4]}) is None
        return replace(in_use, cost=Cost(2 * in_use.cost.q, in_use.cost.r))

    pushed = push(bench.caller, "controller", merge_with_a_rival)
    assert len(merges) == 2
    assert pushed.cost.r.tolist() == [1, 2, 3, 4]
    assert to_parameters(fetch(bench.caller, "controller")[0])["cost.q"] == (2 * skill.cost.q).tolist()


def test_without_a_controller_a_push_says_so(bench):
    Skill.default(Vehicle.load("quadrotor")).save(bench.folder / "skill")
    job = bench.lfd("push", "skill", "--node", "/left/controller")
    assert job.finish() == 2
    assert "no controller is running as /left/controller" in job.output
