import json

import numpy as np
import pytest

from lfd_ros import Skill, read_flight
from lfd_ros.dynamics.model import Model
from lfd_ros.skills.skill import PARTS


def test_the_demo_teaches_a_skill_that_beats_the_pilot_and_leaves_other_graphs_alone(bench):
    from std_srvs.srv import Trigger

    # A bystander in the user's own domain, whose nodes have the same names as the demo's.
    bench.node("controller")
    bench.until_status("/controller")
    untouched = bench.statuses["/controller"]["skill"]

    job = bench.lfd("demo", "--json")
    assert job.finish() == 0, job.output
    figures = json.loads(job.output.splitlines()[-1])
    assert figures["rms_reference_m"] < 0.1
    assert figures["rms_intended_m"] < figures["pilot_rms_intended_m"]
    assert not job.members()

    out = bench.folder / "out" / "demo-001"
    assert bench.folder / figures["report"] == out / "report.html"
    assert {path.name for path in out.iterdir()} == {
        ".demo.json",
        ".skill.lock",
        "demonstrations",
        "skill",
        "flight.mcap",
        "intended.csv",
        "report.html",
    }
    skill, flown = Skill.load(out / "skill"), read_flight(out / "flight.mcap")
    assert len(skill.flights) == 5
    assert skill.findings.keys() == set(PARTS)
    assert flown.duration == pytest.approx(skill.reference.duration, abs=1e-6)
    for flight in (flown, *skill.flights):
        np.testing.assert_allclose(np.diff(flight.times), 0.01, atol=1e-6)

    bench.statuses.clear()
    bench.until_status("/controller")
    assert bench.statuses.keys() == {"/controller"}
    assert bench.statuses["/controller"]["skill"] == untouched

    again = bench.lfd("demo", "--out", out)
    assert again.finish() == 2
    assert "--force" in again.output
    (own := out / "demonstrations" / "notes.txt").write_text("not the demo's")
    forced = bench.lfd("demo", "--out", out, "--force")
    assert forced.finish() == 2
    assert "notes.txt is not as a demo wrote it" in forced.output
    own.unlink()

    # Its flights serve two learners that work at once, and push to the bystander.
    from lfd_ros.nodes.common.push import fetch

    parts = ("dynamics", "trajectory")
    for part in parts:
        bench.node(f"{part}_learner", flights=str(out / "demonstrations"), skill="both", lockstep=True)
    clients = [bench.caller.client(Trigger, f"{part}_learner/learn") for part in parts]
    bench.until(lambda: all(client.service_is_ready() for client in clients))
    answers = [client.call_async(Trigger.Request()) for client in clients]
    bench.until(lambda: all(answer.done() for answer in answers))
    assert all(answer.result().success for answer in answers), [answer.result() for answer in answers]
    saved = Skill.load(bench.folder / "both")
    assert saved.findings.keys() == set(parts)
    for merged in (saved, fetch(bench.caller, "controller")[0]):
        assert not np.array_equal(merged.model.force, Model.nominal(skill.vehicle.nominal).force)
        assert merged.reference.duration > 5
