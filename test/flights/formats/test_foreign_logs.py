import gzip
import json
import struct

import numpy as np
import pytest
from mcap.writer import Writer
from numpy.testing import assert_allclose, assert_array_equal
from rosbags import rosbag1
from scipy.spatial.transform import Rotation

from benchmarks.interfaces import log_writers as writers
from lfd_ros import LfdError, read_flight, write_flight
from lfd_ros.flights import formats
from lfd_ros.flights.formats.ros import cdr
from lfd_ros.flights.formats.ros.recording import Recording

SECONDS = 8
NED_TO_ENU = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD_TO_FLU = np.diag([1, -1, -1])
AUTOPILOTS = {
    "px4.ulg": writers.write_ulog,
    "new.BIN": writers.write_dataflash,
    "old.bin": lambda *arguments: writers.write_dataflash(*arguments, old=True),
    "ground.tlog": writers.write_tlog,
}
VEHICLE = "name: a\nlimits: {thrust: [1, 20], rates: [3, 3, 3]}\nthrust_curve: {throttle: [0, 1], thrust: [0, %s]}"


def assert_is_the_circle(flight):
    truth = writers.circling(SECONDS, 50)
    assert_allclose(flight.times, truth.times, atol=1e-9)
    assert_allclose(flight.positions, truth.position @ NED_TO_ENU, atol=2e-3)
    assert_allclose(flight.velocities, truth.velocity @ NED_TO_ENU, atol=5e-3)
    assert_allclose(flight.rates, truth.rates @ FRD_TO_FLU, atol=5e-3)
    matrices = Rotation.from_quat(flight.orientations).as_matrix()
    assert_allclose(matrices, NED_TO_ENU @ truth.turn.as_matrix() @ FRD_TO_FLU, atol=1e-3)
    return truth


def saved(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", AUTOPILOTS)
def test_an_autopilots_log_gives_the_state_the_setpoints_and_the_modes(tmp_path, name):
    path = AUTOPILOTS[name](tmp_path / name, SECONDS)
    flight = read_flight(path)
    truth = assert_is_the_circle(flight)
    assert flight.input_names == ("throttle", "wx", "wy", "wz")
    assert_allclose(flight.inputs, np.c_[truth.throttle, truth.rates @ FRD_TO_FLU], atol=1e-5)
    assert_allclose(read_flight(path, mode="acro").times[[0, -1]], [14, 18])
    assert_allclose(read_flight(path, start=1, end=2).times[[0, -1]], [11, 12])
    with pytest.raises(LfdError, match=r"never in the mode auto. Its modes are (POSCTL|LOITER), ACRO"):
        read_flight(path, mode="auto")


@pytest.mark.parametrize("name", [*AUTOPILOTS, "a.bag", "a.db3", "a.ulg.gz"])
def test_a_file_of_another_kind_is_refused(tmp_path, name):
    with pytest.raises(LfdError, match=name):
        read_flight(saved(tmp_path / name, "t,px\n" * 100))


@pytest.mark.parametrize("suffix", [".csv", ".mcap"])
def test_a_flight_keeps_its_curve_and_can_go_through_another(tmp_path, suffix):
    log, path = writers.write_ulog(tmp_path / "a.ulg", SECONDS), tmp_path / f"a{suffix}"
    throttle = read_flight(log).inputs[:, 0]
    write_flight(read_flight(log, vehicle=saved(tmp_path / "a.yaml", VEHICLE % 25)), path)
    back = read_flight(path)
    assert (back.input_names[0], back.thrust_curve.thrust) == ("thrust", (0, 25))
    assert_allclose(back.inputs[:, 0], 25 * throttle)
    assert_allclose(read_flight(path, vehicle=saved(tmp_path / "b.yaml", VEHICLE % 30)).inputs[:, 0], 30 * throttle)


def test_even_a_small_reset_is_a_gap_and_not_motion(tmp_path):
    flight = read_flight(writers.write_ulog(tmp_path / "a.ulg", SECONDS, reset_at=3.0))
    assert flight.jumps == ((12.9, "position"),)
    climb = np.diff(flight.resampled(flight.times).positions[:, 2]) * 50
    assert np.isnan(climb[145:150]).all()
    assert np.nanmax(np.abs(climb - flight.velocities[1:, 2])) < 0.05


def test_gzipped_logs_open_even_cut_off_but_not_beyond_the_size(tmp_path, monkeypatch, caplog):
    plain = writers.write_tlog(tmp_path / "a.tlog", SECONDS).read_bytes()
    packed, path = gzip.compress(plain), tmp_path / "a.tlog.gz"
    path.write_bytes(packed)
    assert_is_the_circle(read_flight(path))
    path.write_bytes(packed[: len(packed) // 2])
    assert 3 < read_flight(path).duration < 5
    assert "cut off" in caplog.text
    path.write_bytes(packed)
    monkeypatch.setattr(formats, "MAX_LOG_BYTES", len(plain) - 1)
    with pytest.raises(LfdError, match=r"unpacks to .* over the limit"):
        read_flight(path)


def test_an_oversized_gzip_is_refused_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_LOG_BYTES", 3_000_000)
    monkeypatch.setattr(formats, "GZIP_SAMPLE_BYTES", 100_000)
    packed = bytearray(gzip.compress(np.random.default_rng(0).bytes(2_500_000).hex().encode(), 1))
    # Unpacking up to the limit would run into this.
    packed[1_000_000:-8] = b"\xff" * (len(packed) - 1_000_008)
    (tmp_path / "a.csv.gz").write_bytes(packed)
    with pytest.raises(LfdError, match="unpacks to at least 5 MB, over the limit of 3 MB"):
        read_flight(tmp_path / "a.csv.gz")


def test_the_last_bytes_of_a_cut_off_gzip_are_not_taken_for_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "GZIP_SAMPLE_BYTES", 1000)
    cut = gzip.compress(writers.write_tlog(tmp_path / "a.tlog", SECONDS).read_bytes())[:-1000]
    while int.from_bytes(cut[-4:], "little") <= formats.MAX_LOG_BYTES:
        cut = cut[:-1]
    (tmp_path / "a.tlog.gz").write_bytes(cut)
    assert read_flight(tmp_path / "a.tlog.gz").duration > SECONDS - 1


def test_a_telemetry_log_survives_damage_and_a_reboot(tmp_path, caplog):
    once = writers.write_tlog(tmp_path / "a.tlog", SECONDS).read_bytes()
    (tmp_path / "a.tlog").write_bytes(once[:9000] + struct.pack("<Q", 0xFD0000FE) + once[9020:] + once)
    flight = read_flight(tmp_path / "a.tlog")
    assert flight.duration == pytest.approx(2 * SECONDS + 1)
    assert len(flight) > 790
    assert "damaged" in caplog.text


@pytest.mark.parametrize(
    ("name", "storage", "inside"),
    [
        ("a.bag", "MCAP", ""),
        ("a", "MCAP", ""),
        ("a", "MCAP", "a.mcap"),
        ("a", "SQLITE3", ""),
        ("a", "SQLITE3", "a.db3"),
    ],
)
def test_any_bag_is_read_through_a_map_of_its_topics(tmp_path, name, storage, inside):
    kinds = ("odom", "pose", "vicon", "imu", "joy", "throttle")
    path = writers.write_bag(tmp_path / name, SECONDS, storage=storage, kinds=kinds) / inside
    assert_is_the_circle(read_flight(path, saved(tmp_path / "odom.yaml", "frame: ned\nstate: uav/odom")))
    text = """
    frame: ned
    state: /uav/vicon
    position: /uav/pose
    rates: {topic: /uav/imu}
    inputs: {stick: {topic: /uav/joy, field: "axes[1]"}, bare: {topic: /uav/throttle, field: data}}
    """
    flight = read_flight(path, saved(tmp_path / "map.yaml", text))
    throttle = assert_is_the_circle(flight).throttle
    assert (flight.derived, flight.input_names) == (("velocity",), ("bare", "stick"))
    assert_allclose(flight.inputs.T, [throttle, throttle], atol=1e-6)


def test_a_ros_1_bag_converted_to_mcap_is_read(tmp_path):
    bag = writers.write_bag(tmp_path / "a.bag", SECONDS, kinds=("odom", "joy"))
    with rosbag1.Reader(bag) as reader, (tmp_path / "a.mcap").open("wb") as file:
        writer, channels = Writer(file), {}
        writer.start(profile="ros1")
        for link in reader.connections:
            schema = writer.register_schema(link.msgtype.replace("/msg", ""), "ros1msg", link.msgdef.data.encode())
            channels[link.id] = writer.register_channel(link.topic, "ros1", schema)
        for link, received, data in reader.messages():
            writer.add_message(channels[link.id], received, data, received)
        writer.finish()
    text = "frame: ned\nstate: uav/odom\ninputs: {stick: {topic: uav/joy, field: axes.1}}"
    flight = read_flight(tmp_path / "a.mcap", saved(tmp_path / "map.yaml", text))
    assert_allclose(flight.inputs[:, 0], assert_is_the_circle(flight).throttle, atol=1e-6)


def test_an_imu_without_a_filter_gives_rates_but_no_orientation(tmp_path):
    imu = cdr.IMU.blank(1)
    imu.orientation.w, imu.orientation_covariance[0, 0], imu.angular_velocity.z = 1, -1, 0.5
    with Recording(tmp_path / "a.mcap") as recording:
        for row in range(20):
            # The rest of the message is the acceleration and two covariances.
            recording.write("imu", cdr.IMU.type_name, row * 10**7, cdr.IMU.head + imu.tobytes() + bytes(8 * 21))
    flight = read_flight(tmp_path / "a.mcap", saved(tmp_path / "map.yaml", "state: imu"))
    assert not flight.has("orientation")
    assert_array_equal(flight.rates, [[0, 0, 0.5]] * 20)


def test_a_bag_that_needs_a_map_or_does_not_fit_it_says_so(tmp_path):
    path = writers.write_bag(tmp_path / "a.bag", SECONDS, kinds=("pose", "vicon", "joy"))
    for text, cause in {
        None: "several topics with a pose: /uav/pose",
        "state: /uav/pose": "north-east-down",
        "state: /pose": "no topic /pose.* /uav/joy",
        "position: /uav/joy": "Name the fields",
        "state: /uav/pose\ninputs: {a: {topic: /uav/joy, field: axes.2}}": "no number called axes.2",
    }.items():
        with pytest.raises(LfdError, match=cause):
            read_flight(path, text and saved(tmp_path / "map.yaml", text))


def test_inspect_lists_what_a_log_holds_and_convert_writes_its_laps(tmp_path, lfd_command):
    log = writers.write_ulog(tmp_path / "a.ulg", 20, reset_at=3.0)
    facts = json.loads(lfd_command("inspect", log, "--json", "--laps")[1])
    assert [channel["rate_hz"] for channel in facts["channels"].values()] == [10, 20, 10, 50]
    assert facts["modes"][1] == {"mode": "ACRO", "start_s": 10, "end_s": 20}
    assert facts["faults"] == [{"cause": "the position jumps or is reset", "count": 1, "spans_s": [[2.9, 2.9]]}]
    assert_allclose(np.diff(facts["laps_s"]), np.full((3, 1), 2 * np.pi), atol=0.1)
    assert "lfd vehicle" in lfd_command("inspect", log)[1]
    assert facts["learnable"]["cost"] == {"possible": True, "note": "It needs the vehicle's thrust curve."}
    assert lfd_command("convert", log, tmp_path / "lap.csv", "--laps")[0] == 0
    assert_array_equal(sorted(path.name for path in tmp_path.glob("*.csv")), [f"lap-0{n}.csv" for n in (1, 2, 3)])
    assert "no two laps" in lfd_command("convert", log, tmp_path / "b.csv", "--laps", "--to", 9)[1]
