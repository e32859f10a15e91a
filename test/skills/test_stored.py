"""The files in `stored/` are as users have them. They are never written again."""

import shutil
from pathlib import Path

import pytest
import yaml

import lfd_ros as lfd

STORED = Path(__file__).parent / "stored"


def test_a_skill_of_format_1_opens_whole():
    skill = lfd.Skill.load(STORED / "format-1")
    assert (skill.vehicle.name, skill.vehicle.fence.coasting) == ("my-quad", 1.5)
    assert (skill.model.thrust_gain, skill.model.rate_gains.diagonal().tolist()) == (1, [15, 15, 8])
    assert (skill.cost.q[::3].tolist(), skill.cost.r.tolist()) == ([100, 10, 10, 0.1], [0.3, 2, 2, 2])
    assert skill.reference.states[:, 0] == pytest.approx([1, 1.02, 1.04, 1.06])
    assert (skill.reference.corrections == 0.25).all()
    assert skill.policy.features == ("pz", "px*vx")
    assert skill.policy.weights.tolist() == [[-4, 0], [0, 0], [0, 0.5], [0, 0]]
    assert ([flight.name for flight in skill.flights], skill.findings) == (["take.mcap"], {"policy": {"samples": 4}})


@pytest.mark.parametrize("file", ["take.mcap", "format-1/flights/01-take.csv"])
def test_a_stored_flight_opens_whole(file):
    flight = lfd.read_flight(STORED / file)
    assert flight.times == pytest.approx([0, 0.04, 0.08, 0.12])
    assert flight.states[-1] == pytest.approx([1.06, 2, 1.5, 0, 0, 0, 1, 0.5, 0, 0, 0, 0, 0])
    assert flight.inputs[1] == pytest.approx([9.81, 0.1, -0.2, 0])
    assert flight.thrust_curve.throttle == (0, 0.35, 1)


def test_what_format_1_kept_among_its_findings_still_decides(tmp_path):
    index = shutil.copytree(STORED, tmp_path / "stored") / "format-1" / "skill.yaml"
    findings = {"dynamics": {"method": "paper"}, "trajectory": {"flyable": False, "left_out": [0], "distances_m": [2]}}
    index.write_text(yaml.safe_dump(yaml.safe_load(index.read_text()) | {"findings": findings}))
    skill = lfd.Skill.load(index.parent)
    assert (skill.provenance.method, skill.provenance.takes.left_out) == ("paper", (0,))
    with pytest.raises(lfd.LfdError, match="beyond what my-quad can fly"):
        lfd.Controller(skill)
