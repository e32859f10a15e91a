import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from numpy.testing import assert_allclose, assert_array_equal
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from lfd_ros import LfdError, read_flight, write_flight
from lfd_ros.flights.formats.ros import messages, series, writer
from lfd_ros.flights.formats.ros.recording import Recording
from lfd_ros.flights.formats.ros.storage import BagNotes, read_messages

TIMES = np.arange(300) / 100
ODOMETRY, TWIST = "nav_msgs/msg/Odometry", "geometry_msgs/msg/TwistStamped"


def xyz(vector):
    return [vector.x, vector.y, vector.z]


@pytest.fixture
def recorded(tumble, tmp_path):
    """A flight, its file, and its serialised states and commands."""
    flight, path = tumble(TIMES), tmp_path / "whole.mcap"
    write_flight(flight, path)
    serialised = [data for *_, data in read_messages(path, BagNotes())]
    return flight, path, serialised[0::2], serialised[1::2]


def record(path, *topics):
    with Recording(path) as recording:
        for topic, type_name, serialised in topics:
            for data in serialised:
                recording.write(topic, type_name, 0, data)
    return path


@pytest.mark.parametrize("start", [0.0, -1.0, 1_760_000_000.123456])
@pytest.mark.parametrize("names", [("thrust", "wx", "wy", "wz"), ("m1", "m2", "m3", "m4")])
def test_a_flight_comes_back_with_its_gaps_and_unknowns(tumble, tmp_path, monkeypatch, start, names):
    monkeypatch.setattr(series, "BATCH_MESSAGES", 64)
    monkeypatch.setattr(writer, "BATCH_ROWS", 50)
    flight = tumble(np.r_[0:100, 120:212] / 100)
    flight = replace(flight, times=(flight.times + start).round(9), input_names=names)
    flight.inputs[5] = flight.orientations[9] = flight.positions[11] = np.nan
    write_flight(flight, tmp_path / "a.mcap")
    back = read_flight(tmp_path / "a.mcap")
    assert back.input_names == names
    assert_array_equal(back.times, flight.times)
    assert_array_equal(back.inputs, flight.inputs)
    assert_allclose(back.states, flight.states, atol=1e-14)


def test_the_mcap_library_finds_an_indexed_ros2_recording(recorded):
    with recorded[1].open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        assert reader.get_summary().statistics.message_count == 600
        kinds = {(c.topic, c.message_encoding, s.name, s.encoding) for s, c, _ in reader.iter_messages()}
    assert kinds == {("/odom", "cdr", ODOMETRY, "ros2msg"), ("/applied_command", "cdr", TWIST, "ros2msg")}


def test_rosbags_decodes_it_from_its_own_schemas_with_twists_in_the_body_frame(recorded):
    flight, path, *_ = recorded
    with AnyReader([path]) as reader:
        decoded = [(link.topic, reader.deserialize(data, link.msgtype)) for link, _, data in reader.messages()]
    odometry = [message for topic, message in decoded if topic == "/odom"]
    twists = [message.twist for topic, message in decoded if topic == "/applied_command"]
    body = Rotation.from_quat(flight.orientations).inv().apply(flight.velocities)
    assert_allclose([xyz(message.twist.twist.linear) for message in odometry], body, atol=1e-14)
    assert_array_equal([xyz(message.twist.twist.angular) for message in odometry], flight.rates)
    assert_array_equal([xyz(message.pose.pose.position) for message in odometry], flight.positions)
    assert_array_equal([[twist.linear.z, *xyz(twist.angular)] for twist in twists], flight.inputs)
    assert_array_equal([messages.stamp_seconds(message.header.stamp) for message in odometry], TIMES)
    assert_allclose([messages.state_from_odometry(message) for message in odometry], flight.states, atol=1e-14)


def test_what_ros_serialises_is_read_under_a_namespace_with_frames_of_any_length(tumble, tmp_path):
    serialize = pytest.importorskip("rclpy.serialization").serialize_message
    from geometry_msgs.msg import TwistStamped
    from nav_msgs.msg import Odometry

    flight = tumble(TIMES[:81])
    with Recording(tmp_path / "a.mcap") as recording:
        for row in range(81):
            odometry, twist = Odometry(child_frame_id="b" * (row // 9)), TwistStamped()
            odometry.header.frame_id, odometry.header.stamp.nanosec = "w" * (row % 9), row * 10**7
            twist.header = odometry.header
            messages.fill_odometry(odometry, flight.states[row])
            messages.fill_twist(twist, flight.inputs[row])
            assert_array_equal(messages.command_from_twist(twist), flight.inputs[row])
            recording.write("/one/applied_command", TWIST, row * 10**7, serialize(twist))
            recording.write("/one/odom", ODOMETRY, row * 10**7, serialize(odometry))
    back = read_flight(tmp_path / "a.mcap")
    assert_array_equal(np.c_[back.times, back.inputs], np.c_[flight.times, flight.inputs])
    assert_allclose(back.states, flight.states, atol=1e-14)


def test_slower_commands_are_held_until_they_stop(recorded, tmp_path):
    flight, _, states, commands = recorded
    path = record(tmp_path / "a.mcap", ("odom", ODOMETRY, states), ("applied_command", TWIST, commands[10:100:2]))
    inputs = read_flight(path).inputs
    assert_array_equal(inputs[10:100], np.repeat(flight.inputs[10:100:2], 2, axis=0))
    assert np.isnan(inputs[np.r_[:10, 100:300]]).all()


def test_recordings_that_are_not_one_flight_are_refused(recorded, tmp_path):
    *_, states, commands = recorded
    cases = {
        "no topic odom .* /command": [("command", TWIST, commands)],
        "several vehicles: /a/, /b/": [("a/odom", ODOMETRY, states), ("b/odom", ODOMETRY, states)],
        "message 301 on /odom: time goes back": [("odom", ODOMETRY, states * 2)],
        "is not a nav_msgs": [("odom", ODOMETRY, commands)],
        "one clock": [("odom", ODOMETRY, states[:50]), ("applied_command", TWIST, commands[200:])],
    }
    for number, (cause, topics) in enumerate(cases.items()):
        with pytest.raises(LfdError, match=cause):
            read_flight(record(tmp_path / f"{number}.mcap", *topics))


def test_a_file_cut_anywhere_gives_the_start_of_the_flight(recorded, tmp_path, caplog):
    flight, path, *_ = recorded
    with Recording(tmp_path / "live.mcap") as recording:
        for number, (topic, _, data) in enumerate(read_messages(path, BagNotes())):
            recording.write(topic.name, topic.type_name, number // 2 * 10**7, data)
    whole, lengths = recording.path.read_bytes(), []
    for size in np.linspace(len(whole) / 4, len(whole) - 1, 40).astype(int):
        (tmp_path / "cut.mcap").write_bytes(whole[:size])
        cut = read_flight(tmp_path / "cut.mcap")
        assert_array_equal(cut.positions, flight.positions[: len(cut)])
        # The cut may fall between a state and its command.
        paired = len(cut) - np.isnan(cut.inputs[-1]).all()
        assert_array_equal(cut.inputs[:paired], flight.inputs[:paired])
        assert len(cut) > len(flight) * size / len(whole) - 100
        lengths.append(len(cut))
    assert lengths[-1] == len(flight)
    assert "was cut off" in caplog.text


def test_a_damaged_byte_is_refused_or_changes_nothing(recorded, tmp_path):
    flight, path, *_ = recorded
    whole, refused = path.read_bytes(), 0
    for place in [*range(120), *np.random.default_rng(0).integers(0, len(whole), 60)]:
        damaged = bytearray(whole)
        damaged[place] ^= 0x55
        (tmp_path / "bad.mcap").write_bytes(damaged)
        try:
            back = read_flight(tmp_path / "bad.mcap")
        except LfdError:
            refused += 1
        else:
            assert_array_equal(np.c_[back.positions, back.inputs], np.c_[flight.positions, flight.inputs])
    assert refused > 40


def test_a_recording_never_replaces_a_file(recorded):
    with pytest.raises(LfdError, match="never replaces"):
        Recording(recorded[1])
    assert len(read_flight(recorded[1])) == 300


COPY = """
import os, resource, signal, sys
from pathlib import Path
from lfd_ros.flights.formats.ros.recording import Recording
from lfd_ros.flights.formats.ros.storage import BagNotes, read_messages
source, out, limit = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
with Recording(out) as recording:
    for number, (topic, _, data) in enumerate(read_messages(Path(source), BagNotes())):
        recording.write(topic.name, topic.type_name, number // 2 * 10**7, data)
        print(number // 2, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(("limit", "status", "said"), [(10**9, -signal.SIGKILL, ""), (30_000, 1, "stopped: File too")])
def test_a_kill_or_a_full_disk_loses_less_than_a_second(recorded, tmp_path, limit, status, said):
    command = [sys.executable, "-B", "-c", COPY, recorded[1], tmp_path / "a.mcap", str(limit)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, said in run.stderr) == (status, True)
    assert len(read_flight(tmp_path / "a.mcap")) > int(run.stdout.split()[-1]) - 100 > 0
