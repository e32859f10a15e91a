"""One bad byte, message or clock in a binary log is named, and costs no more than it must."""

import struct

import numpy as np
import pytest
from flights.formats.bags import cdr, header, mavros_topics, write_sqlite
from numpy.testing import assert_allclose

from benchmarks.interfaces import log_writers as writers
from lfd_ros import read_flight
from lfd_ros.flights.faults import list_faults

SENT, STATE = "/uav/mavros/setpoint_raw/attitude", "/uav/mavros/state"


@pytest.mark.parametrize("stamp", [lambda _: 0, lambda _: 15, lambda t: t + 50], ids=["zero", "once", "other clock"])
def test_setpoints_that_were_sent_count_however_they_are_stamped(tmp_path, stamp):
    topics = mavros_topics(8)
    clean = read_flight(write_sqlite(tmp_path / "a.db3", topics))
    kind, messages = topics[SENT]
    topics[SENT] = kind, [(t, cdr(*header(stamp(t)))[:12] + data[12:]) for t, data in messages]
    inputs = read_flight(write_sqlite(tmp_path / "b.db3", topics)).inputs
    # The mode changes at the very time of the middle row.
    assert_allclose(np.delete(inputs, 200, axis=0), np.delete(clean.inputs, 200, axis=0), atol=1e-6)


def test_a_bad_message_on_a_slow_topic_costs_itself(tmp_path):
    topics = mavros_topics(8)
    topics[STATE][1].append((11.0, b"\0\1\0\0xx"))
    flight = read_flight(write_sqlite(tmp_path / "a.db3", topics))
    assert [mode for _, mode in flight.modes] == ["LOITER", "OFFBOARD"]
    assert [fault.number for fault in list_faults(flight)] == [1]


def test_messages_that_a_damaged_length_hides_are_missed(tmp_path):
    path = next(writers.write_bag(tmp_path / "a", 8, 100, "MCAP", ["pose"]).glob("*.mcap"))
    (tmp_path / "map.yaml").write_text("frame: ned\nstate: /uav/pose")
    data = path.read_bytes()
    # Of the one length that repeats: that of a message, which now takes in the hundred after it.
    size = max(range(50, 200), key=lambda size: data.count(struct.pack("<BQ", 5, size)))
    path.write_bytes(data.replace(struct.pack("<BQ", 5, size), struct.pack("<BQ", 5, size + 100 * (size + 9)), 1))
    flight = read_flight(path, tmp_path / "map.yaml")
    assert len(flight) == 701
    assert any("damaged" in fault.cause for fault in list_faults(flight))


@pytest.mark.parametrize("error", [2.0, 4000.0])
def test_a_bad_last_velocity_is_unknown(tmp_path, error):
    path = writers.write_ulog(tmp_path / "a.ulg", 8)
    clean, data = read_flight(path), path.read_bytes()
    east = clean.velocities[-1, 0]
    at = data.rindex(struct.pack("<f", east), 0, data.index(b"vehicle_attitude", 1000))
    path.write_bytes(data[:at] + struct.pack("<f", east + error) + data[at + 4 :])
    flight = read_flight(path)
    assert np.nanmax(np.abs(flight.velocities - clean.velocities)) < 0.01
    assert list_faults(flight)


@pytest.mark.parametrize("field", [b"timestamp;float[3] xyz", b"thrust_body", b"vx"])
def test_a_signal_that_a_damaged_definition_loses_is_named(tmp_path, caplog, field):
    path = writers.write_ulog(tmp_path / "a.ulg", 8)
    path.write_bytes(path.read_bytes().replace(field, b"Q" + field[1:], 1))
    read_flight(path)
    assert "lacks a field" in caplog.text
