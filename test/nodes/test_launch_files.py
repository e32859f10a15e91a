import shutil
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="launch_ros is not installed")

LAUNCH = Path(__file__).parents[2] / "launch"


@pytest.fixture(autouse=True)
def _built():
    from ament_index_python import get_packages_with_prefixes

    if "lfd_ros" not in get_packages_with_prefixes() or not shutil.which("ros2"):
        pytest.skip("launch_ros finds the nodes only in a sourced colcon build")


def test_sim_flies_in_its_namespace_until_ctrl_c(bench):
    job = bench.start("ros2", "launch", LAUNCH / "sim.launch.py", "namespace:=left", "lockstep:=true", "wind:=1")
    bench.until_status("/left/controller", phase="track")
    job.interrupt()
    assert bench.seconds_to_end(job) < 3
    assert "Traceback" not in job.output


def test_learn_starts_every_node(bench):
    job = bench.start("ros2", "launch", LAUNCH / "learn.launch.py", "takes:=0")
    for node in ("simulator", "pilot", "supervisor", "controller", "recorder", "cost_learner", "dynamics_learner"):
        bench.until_status(f"/{node}")
    job.interrupt()
    assert bench.seconds_to_end(job) < 3
    assert "Traceback" not in job.output


def test_a_node_that_dies_ends_the_launch(bench):
    job = bench.start("ros2", "launch", LAUNCH / "sim.launch.py", "maneuver:=somersault")
    job.finish()
    assert "controller: error:" in job.output
    assert not job.members()
