import os
import signal
from pathlib import Path

import numpy as np
import pytest

from lfd_ros import read_flight

BAD_UPDATES = [
    ({"cost.q": [1.0] * 11}, "12 numbers, not 11"),
    ({"cost.q": [float("nan")] * 12}, "finite"),
    ({"cost.q": [1.0] * 12, "cost.r": [1, -1, 1, 1]}, "positive"),
    ({"cost.q": None}, "list of numbers"),
]


def udp_addresses(process):
    """The local addresses of the UDP sockets of `process`, as the kernel prints them."""
    sockets = {str(link.readlink()) for link in Path(f"/proc/{process}/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("udp*") for line in table.read_text().splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}


def test_refused_updates_leave_a_seeded_flight_exactly_as_it_was(bench):
    jobs = {
        name: bench.lfd("launch", "sim", "lockstep:=true", "clock:=false", f"namespace:={name}", f"record:={name}")
        for name in ("left", "right")
    }
    bench.until_status("/left/controller", phase="track")
    for update, reason in BAD_UPDATES:
        assert reason in bench.caller.set_parameters("/left/controller", update)
    bench.statuses.clear()

    def recorded(name):
        return int(bench.statuses.get(f"/{name}/recorder", {}).get("applied_command_ns", 0)) / 1e9

    bench.until(lambda: recorded("left") > 0)
    end = recorded("left") + 3
    for name, job in jobs.items():
        bench.until(lambda name=name: recorded(name) > end)
        job.interrupt()
        assert job.finish() == 0

    left, right = (read_flight(bench.folder / name / "flight-001.mcap")[: round(100 * end)] for name in jobs)
    np.testing.assert_allclose(left.times, np.arange(len(left)) / 100)
    np.testing.assert_array_equal(left.states, right.states)
    np.testing.assert_array_equal(left.inputs, right.inputs)
    assert np.linalg.norm(left.velocities, axis=1).max() > 3


@pytest.mark.real_time
def test_in_real_time_it_takes_off_on_loopback_and_ctrl_c_leaves_a_whole_recording(bench):
    from nav_msgs.msg import Odometry

    states = bench.collect(Odometry, "odom")
    job = bench.lfd("launch", "sim", "record:=flights")
    bench.until_status("/recorder")
    bench.until(lambda: states and states[-1].pose.pose.position.z > 1)
    assert not bench.switch("supervisor/engage", False).success
    for process in job.members().keys() - {job.popen.pid}:
        assert udp_addresses(process) == {"0100007F"}

    job.interrupt()
    assert bench.seconds_to_end(job) < 3
    assert job.finish() == 0
    assert "Traceback" not in job.output
    recording = bench.folder / "flights" / "flight-001.mcap"
    assert recording.read_bytes().endswith(b"MCAP0\r\n")
    assert read_flight(recording).positions[-1, 2] > 0.5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_launcher_during_start_up_leaves_nothing_behind(bench, number, monkeypatch):
    monkeypatch.setenv("LFD_CACHE", str(bench.folder / "empty-cache"))
    job = bench.lfd("launch", "sim")
    bench.until(lambda: "Compiling" in job.output if number == signal.SIGTERM else len(job.members()) == 4)
    os.kill(job.popen.pid, number)
    assert bench.seconds_to_end(job) < 3
    assert "Traceback" not in job.output


def test_a_node_that_dies_ends_the_launch_with_its_cause(bench):
    job = bench.lfd("launch", "sim", "maneuver:=somersault")
    assert job.finish() == 2
    assert job.output.splitlines()[-1].startswith("lfd: error: controller has stopped:")
    assert "somersault" in job.output.splitlines()[-1]
    assert not job.members()


def test_the_recorder_numbers_its_files_after_those_that_exist(bench):
    earlier = bench.folder / "flight-007.mcap"
    earlier.write_text("precious")
    bench.node("recorder", folder=str(bench.folder))
    names = [Path(bench.switch("recorder/record", on).message).name for on in (True, True, False, True)]
    assert names == ["flight-008.mcap"] * 3 + ["flight-009.mcap"]
    assert earlier.read_text() == "precious"
