import resource

import pytest

from lfd_ros import LfdError, read_flight
from lfd_ros.flights.formats.ros.messages import stamp_seconds
from lfd_ros.nodes.common.numbering import discard_latest, takes_in


@pytest.mark.parametrize("mishap", ["killed", "no room"])
def test_a_recording_that_is_cut_off_opens_and_lacks_at_most_a_second(bench, mishap):
    from nav_msgs.msg import Odometry

    (earlier := bench.folder / "flight-001.mcap").write_bytes(b"an earlier flight")
    odometry = bench.collect(Odometry, "odom")
    bench.node("simulator")
    recorder = bench.node("recorder", folder=str(bench.folder))
    bench.until(lambda: odometry)
    path = bench.switch("recorder/record", True).message
    count = len(odometry)
    bench.until(lambda: len(odometry) > count + 200)
    stopped_at = stamp_seconds(odometry[-1].header.stamp)
    if mishap == "killed":
        recorder.kill()
    else:
        # The next write stops in the middle of a record, as on a full disk.
        size = (bench.folder / path).stat().st_size + 100
        resource.prlimit(recorder.popen.pid, resource.RLIMIT_FSIZE, (size, size))
        bench.until(lambda: "stopped" in bench.statuses.get("/recorder", {}).get("message", ""))
        assert not bench.switch("recorder/record", False).success
    assert read_flight(path).times[-1] > stopped_at - 1
    assert earlier.read_bytes() == b"an earlier flight"


def test_discarding_moves_the_latest_take_aside_and_replaces_none(tmp_path):
    for content in ("first", "second"):
        (tmp_path / "flight-001.mcap").write_text(content)
        discard_latest(tmp_path)
    assert not takes_in(tmp_path)
    assert [path.read_text() for path in takes_in(tmp_path / "discarded")] == ["first", "second"]
    with pytest.raises(LfdError, match="no take"):
        discard_latest(tmp_path)


def test_a_recorder_that_hears_nothing_says_so(bench):
    bench.node("recorder", record=True)
    bench.until_status("/recorder", message="nothing arrives on odom")
