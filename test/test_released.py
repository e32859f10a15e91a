"""What the manual of the last release, f8da21f, shows. A program that follows it must keep working."""

import inspect
from pkgutil import resolve_name

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.simulation.trials import demonstrate

# Each function with the arguments that the manual names.
SIGNATURES = {
    "documents:CONFIG": "",
    "dynamics.prediction:predict": "model flight horizon",
    "flights.laps:laps": "flight",
    "control.mission:Mission": "",
    "learning.alignment:align": "flight target",
    "learning.scoring:path_distance": "flight intended",
    "learning.scoring:tracking_error": "flight reference",
    "learning.policy:learn_policy": "flights skill samples",
    "learning.dynamics:learn_dynamics": "flights vehicle method",
    "learning.trajectory:learn_reference": "flights skill supplied corrections",
    "learning.compressed.levels:Level1.solve": "differences",
    "learning.compressed.levels:Level2.solve": "penalty",
    "learning.compressed.levels:Level2.solve_near": "target pull epsilon",
    "learning.compressed.levels:Level3.rebuild": "layer method",
    "report.page:write_report": "skill flown",
    "simulation.simulator:KINDS": "",
    "simulation.trials:fly": "vehicle step start duration",
    "simulation.maneuvers:maneuver": "name vehicle",
}
TOP_LEVEL = (
    "read_flight write_flight Flight Vehicle Skill Model Reference Cost learn improve Controller lqr lqr_around System "
    "ILQR Weights Budget Stop inverse_lqr CompressedPolicy LfdError"
)
# test_docs.py runs the other examples, which today's manual has unchanged.
LEARNING = """
import lfd_ros as lfd
from lfd_ros.learning.trajectory import learn_reference
from lfd_ros.report.page import write_report

flight = lfd.read_flight("flight.mcap")
lfd.write_flight(flight.resampled(flight.times[::4]), "slower.csv")
reference, findings = learn_reference(flights, skill)
reference, findings = learn_reference(flights, skill, supplied)
reference, findings = learn_reference(flights, skill, corrections=False)
write_report("report.html", skill=skill, flown=flight)
"""
IMITATION = """
import lfd_ros as lfd
from lfd_ros.learning.compressed.levels import Level2

policy = lfd.CompressedPolicy().fit(observations, actions)
predicted, kept = policy.predict(observations), policy.kept_
weights = Level2(features, actions=2).add(states, actions).solve()
"""
INVERSE_LQR = """
cost = lfd.inverse_lqr(A, B, [(states, inputs)])
gain = lfd.lqr(A, B, cost.q, cost.r).gain
"""


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_released_name_is_where_it_was_with_its_arguments(name):
    found = resolve_name(f"lfd_ros.{name}")
    if callable(found):
        assert found.__module__.startswith(f"lfd_ros.{name.split(':')[0]}")
        assert set(SIGNATURES[name].split()) <= set(inspect.signature(found).parameters)


def test_the_package_has_its_released_names():
    assert all(callable(getattr(lfd, name)) for name in TOP_LEVEL.split())


def test_the_examples_on_files_references_and_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    take = demonstrate("quadrotor", "circle", seed=1).flight
    lfd.write_flight(take, "flight.mcap")
    skill = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
    exec(LEARNING, names := {"flights": [take], "skill": skill, "supplied": take})
    assert len(lfd.read_flight("slower.csv")) == len(take.times[::4])
    assert names["reference"].duration == pytest.approx(take.duration, abs=2.0)
    assert names["findings"]["flyable"]
    assert (tmp_path / "report.html").is_file()


def test_the_examples_on_policies():
    states = np.random.default_rng(0).normal(size=(80, 6))
    actions = (states[:, 2] > 0).astype(int)
    exec(IMITATION, names := {"observations": states, "states": states, "actions": actions, "features": np.array})
    assert np.mean(names["predicted"] == actions) > 0.95
    assert 2 in names["kept"]
    assert np.abs(names["weights"]).sum(axis=1).argmax() == 2


def test_the_example_on_inverse_lqr():
    A, B = np.array([[1.0, 0.1], [0.0, 1.0]]), np.array([[0.0], [0.1]])
    expert, states, inputs = lfd.lqr(A, B, [4.0, 1.0], [1.0]).gain, [np.array([1.0, 0.0])], []
    for noise in np.random.default_rng(0).normal(0.0, 0.01, (100, 1)):
        inputs.append(noise - expert @ states[-1])
        states.append(A @ states[-1] + B @ inputs[-1])
    exec(INVERSE_LQR, names := {"lfd": lfd, "A": A, "B": B, "states": np.array(states), "inputs": np.array(inputs)})
    assert names["gain"] == pytest.approx(expert, rel=0.05)
