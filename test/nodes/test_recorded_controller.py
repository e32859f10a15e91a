import json
import re
from dataclasses import replace

import lfd_ros as lfd
from lfd_ros.safety.gate import judge
from lfd_ros.simulation.trials import demonstrate


def test_a_whole_recording_of_the_controller_is_scored_wherever_it_was_anchored(bench, lfd_command):
    lfd.learn([demonstrate("quadrotor", "circle", seed=seed).flight for seed in (1, 2)]).save(bench.folder / "skill")
    settings = "lockstep:=true pilot:=true maneuver:=hover skill:=skill anchor:=here repeat:=false record:=rec"
    job = bench.lfd("launch", "sim", *settings.split())
    bench.until_status("/pilot", phase="flying")
    assert bench.switch("supervisor/engage", True).success
    bench.until_status("/controller", phase="hover")
    job.interrupt()
    assert job.finish() == 0

    recording, page = bench.folder / "rec" / "flight-001.mcap", bench.folder / "report.html"
    facts = json.loads(lfd_command("inspect", recording, "--json")[1])
    assert (facts["origin"], facts["flown_by"]) == ("simulated", ["pilot", "controller"])
    assert facts["rms_reference_m"] < 0.02
    assert lfd_command("report", bench.folder / "skill", recording, "--out", page)[0] == 0
    assert re.search(r"flew the manoeuvre within 0\.0[01]\d m RMS", page.read_text())


def test_the_controller_searches_the_flights_of_an_older_skill_for_faults(bench):
    from lfd_ros.nodes.common.push import fetch

    take = demonstrate("quadrotor", "circle", seed=1).flight
    mirrored = replace(take, inputs=take.inputs * [1, -1, 1, 1])
    replace(lfd.Skill.default(lfd.Vehicle.load("quadrotor")), flights=(mirrored,)).save(bench.folder / "old")
    (bench.folder / "old" / "provenance.yaml").unlink()
    bench.node("controller", skill="old")
    bench.until_status("/controller")
    assert not judge(fetch(bench.caller, "controller")[0])[0].passed
