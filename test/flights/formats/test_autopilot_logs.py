"""PX4 and MAVROS in bags, old and damaged on-board logs, and what they say of the ground."""

import json
import struct

import numpy as np
import pytest
from flights.formats.bags import FRD_TO_FLU, NED_TO_ENU, cdr, header, mavros_topics, px4_topics, write_sqlite
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from benchmarks.interfaces import log_writers as writers
from lfd_ros.flights.faults import list_faults
from lfd_ros.learning.survey import survey

SECONDS = 8
TRUTH = writers.circling(SECONDS, 50)
ODOMETRY = "/fmu/out/vehicle_odometry"
POSITION_MAP = f"frame: ned\nposition: {{topic: {ODOMETRY}, fields: [position.0, position.1, position.2]}}\n"


def read_with(path, text):
    (path.parent / "map.yaml").write_text(text)
    return lfd.read_flight(path, path.parent / "map.yaml")


def assert_is_the_circle(flight, inputs=True):
    assert_allclose(flight.times, TRUTH.times, atol=1e-6)
    assert_allclose(flight.positions, TRUTH.position @ NED_TO_ENU, atol=2e-3)
    assert_allclose(flight.velocities, TRUTH.velocity @ NED_TO_ENU, atol=5e-3)
    assert_allclose(flight.rates, TRUTH.rates @ FRD_TO_FLU, atol=5e-3)
    matrices = Rotation.from_quat(flight.orientations).as_matrix()
    assert_allclose(matrices, NED_TO_ENU @ TRUTH.turn.as_matrix() @ FRD_TO_FLU, atol=1e-3)
    if inputs:
        assert flight.input_names == ("throttle", "wx", "wy", "wz")
        assert_allclose(flight.inputs, np.c_[TRUTH.throttle, TRUTH.rates @ FRD_TO_FLU], atol=1e-4)


def test_a_px4_bag_with_no_definitions_needs_no_map(tmp_path):
    assert_is_the_circle(flight := lfd.read_flight(write_sqlite(tmp_path / "a.db3", px4_topics(SECONDS))))
    assert (flight.modes, flight.landed, flight.derived) == (((10, "OFFBOARD"),), ((10, True), (11, False)), ())


def test_a_px4_bag_of_1_13_with_its_velocity_in_the_body_frame(tmp_path):
    rows = zip(
        TRUTH.times, TRUTH.position, TRUTH.wxyz, TRUTH.turn.inv().apply(TRUTH.velocity), TRUTH.rates, strict=True
    )
    messages = [
        (
            t,
            cdr(
                ("Q", round(t * 1e6), 0),
                ("B", 0),
                ("f", *p, *q, *[0] * 25),
                ("B", 3),
                ("f", *v, *w, *[0] * 21),
                ("B", 0),
            ),
        )
        for t, p, q, v, w in rows
    ]
    path = write_sqlite(tmp_path / "a.db3", {"/fmu/vehicle_odometry/out": ("px4_msgs/msg/VehicleOdometry", messages)})
    assert_is_the_circle(lfd.read_flight(path), inputs=False)


def test_a_map_of_a_px4_bag_uses_its_timestamp_and_refuses_a_negative_throttle(tmp_path):
    topics = px4_topics(SECONDS)
    kind, sent = topics.pop("/fmu/in/vehicle_rates_setpoint")
    topics["/asked"] = kind, [(t, data[:4] + struct.pack("<Q", round(t * 1e6)) + data[12:]) for t, data in sent]
    path, text = (
        write_sqlite(tmp_path / "a.db3", topics),
        POSITION_MAP + "inputs:\n  throttle: {topic: asked, field: thrust_body.2",
    )
    with pytest.raises(lfd.LfdError, match=r"not within 0 to 1\. It needs a scale of -1"):
        read_with(path, text + "}")
    flight = read_with(path, text + ", scale: -1}")
    assert_allclose(np.c_[flight.times, flight.inputs], np.c_[TRUTH.times, TRUTH.throttle], atol=1e-6)
    assert_allclose(read_with(path, POSITION_MAP + "time: received").times, TRUTH.times + 1000)


def test_a_mavros_bag_needs_no_map_and_has_the_setpoints_that_were_flown(tmp_path):
    assert_is_the_circle(flight := lfd.read_flight(write_sqlite(tmp_path / "a.db3", mavros_topics(SECONDS))))
    assert (flight.modes, flight.landed) == (((10, "LOITER"), (14, "OFFBOARD")), ((10, False),))


def test_a_user_supplies_the_definitions_of_other_types(tmp_path):
    messages = [
        (t, cdr(*header(0), ("I", round(1e3 * t)), ("f", *p))) for t, p in zip(TRUTH.times, TRUTH.position, strict=True)
    ]
    path = write_sqlite(tmp_path / "a.db3", {"/fix": ("lab_msgs/msg/Fix", messages)})
    text = "frame: ned\ntime: {field: millis, unit: ms}\nposition: {topic: fix, fields: [at.n, at.e, at.d]}\n"
    with pytest.raises(lfd.LfdError, match=r"/fix \(lab_msgs/msg/Fix\). Name one in a map"):
        lfd.read_flight(path)
    with pytest.raises(lfd.LfdError, match="definitions: "):
        read_with(path, text)
    (folder := tmp_path / "lab_msgs" / "msg").mkdir(parents=True)
    (folder / "Fix.msg").write_text("# A fix.\nstd_msgs/Header header\nuint32 millis\nPlace at\n")
    with pytest.raises(lfd.LfdError, match="needs the definition of lab_msgs/msg/Place"):
        read_with(path, text + "definitions: lab_msgs/msg/Fix.msg")
    (folder / "Place.msg").write_text("float32 n\nfloat32 e\nfloat32 d\n")
    flight = read_with(path, text + "definitions: [lab_msgs]")
    assert_allclose(np.c_[flight.times, flight.positions], np.c_[TRUTH.times, TRUTH.position @ NED_TO_ENU], atol=1e-5)


def test_a_log_of_px4_1_8_has_its_throttle_and_its_rates(tmp_path):
    changes = {
        "vehicle_angular_velocity": None,
        "vehicle_attitude": (
            "float rollspeed;float pitchspeed;float yawspeed;float[4] q;",
            "7f",
            np.c_[TRUTH.times, TRUTH.rates, TRUTH.wxyz],
        ),
        "vehicle_rates_setpoint": (
            "float roll;float pitch;float yaw;float thrust;",
            "4f",
            np.c_[TRUTH.times, TRUTH.rates, TRUTH.throttle],
        ),
    }
    assert_is_the_circle(flight := lfd.read_flight(writers.write_ulog(tmp_path / "a.ulg", SECONDS, changes=changes)))
    assert not flight.derived


def still_log(path, height, throttle, **changes):
    rng, times = np.random.default_rng(0), TRUTH.times

    def rows(*values):
        return np.c_[times, values + rng.normal(0, 1e-3, (len(times), len(values)))]

    topics = {
        "vehicle_local_position": height
        and ("float x;float y;float z;float vx;float vy;float vz;", "6f", rows(0, 0, -height, 0, 0, 0)),
        "vehicle_attitude": ("float[4] q;", "4f", rows(1, 0, 0, 0)),
        "vehicle_angular_velocity": ("float[3] xyz;", "3f", rows(0, 0, 0)),
        "vehicle_rates_setpoint": (
            "float roll;float pitch;float yaw;float[3] thrust_body;",
            "6f",
            rows(0, 0, 0, 0, 0, -throttle),
        ),
    }
    return writers.write_ulog(path, SECONDS, changes=topics | changes)


def says(landed):
    return {"vehicle_land_detected": ("bool landed;", "B", [(writers.BOOT, landed)])}


@pytest.mark.parametrize(
    ("height", "throttle", "changes", "flies"),
    [(9, 0.3, {}, True), (None, 0.0, {}, False), (9, 0.3, says(1), False), (0.01, 0.3, says(0), True)],
    ids=["hover", "bench", "armed on a roof", "hover at the origin's height"],
)
@pytest.mark.parametrize("suffix", ["", ".csv", ".mcap"])
def test_a_still_hover_is_flight_and_the_autopilot_knows_the_ground(tmp_path, height, throttle, changes, flies, suffix):
    flight = lfd.read_flight(still_log(tmp_path / "a.ulg", height, throttle, **changes))
    if suffix:
        lfd.write_flight(flight, tmp_path / f"a{suffix}")
        flight = lfd.read_flight(tmp_path / f"a{suffix}")
    dynamics = survey(flight)["learnable"]["dynamics"]
    assert dynamics["possible"] == flies
    assert ("From 8 s of flying" if flies else "on or near the ground") in dynamics["note"]


def test_ardupilots_events_say_when_it_flew(tmp_path):
    path = writers.write_dataflash(tmp_path / "a.bin", SECONDS, events=[(10.5, 10), (12, 28), (17, 18)])
    assert lfd.read_flight(path).landed == ((10, True), (12, False), (17, True))


@pytest.mark.parametrize(
    ("name", "write", "head", "place"),
    [("a.bin", writers.write_dataflash, b"\xa3\x95\x01", 2), ("a.ulg", writers.write_ulog, b"\x16\0D\2\0", 1)],
)
def test_one_bad_byte_costs_its_sample_and_is_named(tmp_path, lfd_command, name, write, head, place):
    data = bytearray(write(tmp_path / name, SECONDS).read_bytes())
    heads = [at for at in range(len(data)) if data.startswith(head, at)]
    data[heads[100] + place] = 0x63
    (tmp_path / name).write_bytes(data)
    facts = json.loads(lfd_command("inspect", tmp_path / name, "--json")[1])
    assert (facts["duration_s"], facts["gaps_s"]) == (SECONDS, [])
    assert [(fault["count"], "damaged" in fault["cause"]) for fault in facts["faults"]] == [(1, True)]


@pytest.mark.parametrize("write", [writers.write_dataflash, writers.write_ulog, writers.write_tlog])
def test_a_log_that_is_cut_off_says_so(tmp_path, write):
    path = write(
        tmp_path / {"write_dataflash": "a.bin", "write_ulog": "a.ulg", "write_tlog": "a.tlog"}[write.__name__], 8
    )
    path.write_bytes(path.read_bytes()[:-5])
    assert ["cut off" in fault.cause for fault in list_faults(lfd.read_flight(path))] == [True]


def test_a_damaged_chunk_of_a_recording_costs_only_itself(tmp_path):
    lfd.write_flight(lfd.read_flight(writers.write_tlog(tmp_path / "a.tlog", 60, 100)), path := tmp_path / "a.mcap")
    whole = path.read_bytes()
    for at in (400, len(whole) // 2):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        flight = lfd.read_flight(path)
        assert 4500 < len(flight) < 6000
        assert flight.times[-1] == 70
        assert "damaged" in list_faults(flight)[0].cause


def test_a_compressed_part_of_a_bag_says_to_name_its_folder(tmp_path):
    (tmp_path / "bag_0.db3.zstd").write_bytes(b"(")
    with pytest.raises(lfd.LfdError, match="Name the folder"):
        lfd.read_flight(tmp_path / "bag_0.db3.zstd")
