"""Motion capture as labs save it. Each is a circle of radius 1 m at 1.5 m/s, 1.5 m up."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from benchmarks.interfaces import log_writers as writers
from lfd_ros.flights.faults import list_faults
from lfd_ros.trajectory.flatness import flight_through

TIMES = np.arange(800) / 100
CIRCLE = flight_through(TIMES, np.c_[np.cos(1.5 * TIMES), np.sin(1.5 * TIMES), 1.5 + 0 * TIMES])
POSES = CIRCLE.states[:, :7]
OURS = "t,px,py,pz,qx,qy,qz,qw"
EUROC = "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []"


def save(path, header, *columns, delimiter=","):
    np.savetxt(path, np.column_stack(columns), "%.9f", delimiter, header=header, comments="")
    return path


def save_motive(path, bodies=("drone",), unit="Millimeters"):
    def row(first, *cells):
        return ",".join(["", first, *(cell.format(body) for body in bodies for cell in cells)])

    header = (
        f"Format Version,1.25,Take Name,a,Rotation Type,Quaternion,Length Units,{unit}\n",
        row("Type", *["Rigid Body"] * 8, *["Rigid Body Marker"] * 3),
        row("Name", *["{}"] * 8, *["{}:Marker1"] * 3),
        row("", *["Rotation"] * 4, *["Position"] * 3, "Mean Marker Error", *["Position"] * 3),
        "Frame" + row("Time (Seconds)", *"XYZWXYZ", "", *"XYZ"),
    )
    # Seen from above, z points down the screen.
    turn = Rotation.from_euler("x", -90, degrees=True)
    positions, turns = turn.apply(POSES[:, :3]) * 1e3, (turn * Rotation.from_quat(POSES[:, 3:]) * turn.inv()).as_quat()
    tables = [np.c_[turns, positions + 1e3 * index, 0 * TIMES, positions] for index in range(len(bodies))]
    return save(path, "\n".join(header), np.arange(800), TIMES, *tables)


def read_with(path, text):
    (path.parent / "map.yaml").write_text(text)
    return lfd.read_flight(path, path.parent / "map.yaml")


def assert_is_the_circle(flight):
    assert_allclose(flight.positions, POSES[:, :3], atol=1e-5)
    assert_allclose(np.linalg.norm(flight.velocities, axis=1), 1.5, atol=0.01)
    assert (Rotation.from_quat(flight.orientations).inv() * Rotation.from_quat(POSES[:, 3:])).magnitude().max() < 1e-5


def stalled(starts):
    stamps = TIMES.copy()
    for start in starts:
        stamps[start : start + 11] = TIMES[start] + 0.105 + 2e-4 * np.arange(11)
    return stamps


@pytest.mark.parametrize("starts", [[400], range(200, 600, 25)], ids=["one", "many"])
def test_stalls_give_the_circle_and_every_command_names_them(tmp_path, lfd_command, caplog, starts):
    path = save(tmp_path / "a.csv", OURS, stalled(starts), POSES)
    assert_is_the_circle(flight := lfd.read_flight(path))
    assert_allclose(flight.times, TIMES, atol=1e-6)
    facts = json.loads(lfd_command("inspect", path, "--json")[1])
    assert facts["max_speed_m_s"] == pytest.approx(1.5, abs=0.01)
    assert [fault["count"] for fault in facts["faults"]] == [11 * len(starts)]
    assert lfd_command("convert", path, tmp_path / "b.csv")[0] == 0
    assert_array_equal(lfd.read_flight(tmp_path / "b.csv").states, flight.states)
    lfd_command("learn", path, "--only", "trajectory", "--out", tmp_path / "skill")
    learned = lfd.Skill.load(tmp_path / "skill").reference.states
    assert np.abs(np.hypot(learned[:, 0], learned[:, 1]) - 1).max() < 0.1
    assert [record.message for record in caplog.records].count(caplog.records[0].message) == 4


def test_true_stamps_that_are_uneven_stay_and_a_burst_among_them_is_left_out(tmp_path):
    times = np.cumsum(np.random.default_rng(0).uniform(0.004, 0.016, 800))
    positions = np.c_[np.cos(1.5 * times), np.sin(1.5 * times), 1.5 + 0 * times]
    assert_allclose(lfd.read_flight(save(tmp_path / "a.csv", "t,px,py,pz", times, positions)).times, times, atol=1e-9)
    times[300:330] = times[329] + 1e-5 * np.arange(30)
    flight = lfd.read_flight(save(tmp_path / "b.csv", "t,px,py,pz", times, positions))
    assert (len(flight), flight.jumps) == (770, ())
    assert_allclose(np.linalg.norm(flight.velocities, axis=1), 1.5, atol=0.01)


def test_a_log_that_is_faster_than_its_sensor_gives_the_sensors_samples(tmp_path):
    flight = lfd.read_flight(save(tmp_path / "a.csv", OURS, TIMES, POSES[np.arange(800) // 4 * 4]))
    assert len(flight) == 200
    assert_allclose(np.linalg.norm(flight.velocities, axis=1), 1.5, atol=0.01)


def test_a_stamp_that_goes_back_a_millisecond_is_no_second_flight(tmp_path):
    stamps = writers.circling(4, 200).times
    stamps[400] = stamps[399] - 0.001
    flight = read_with(writers.write_bag(tmp_path / "a.bag", 4, 200, kinds=["vicon"], stamps=stamps), "frame: ned")
    assert_allclose(flight.times, writers.circling(4, 200).times, atol=1e-6)
    assert [fault.number for fault in list_faults(flight)] == [1]


@pytest.mark.parametrize(
    ("name", "write", "listed"),
    [
        ("euroc", lambda path: save(path, EUROC, 1e12 + TIMES * 1e9, POSES[:, [0, 1, 2, 6, 3, 4, 5]]), "p_rs_r_x_[m]"),
        (
            "tum",
            lambda path: save(path, "# a\n# timestamp tx ty tz qx qy qz qw", TIMES, POSES, delimiter=" "),
            "tx, ty",
        ),
        ("tum", lambda path: save(path, "", TIMES, POSES, delimiter="   "), ""),
        ("motive", save_motive, "time_(seconds), x, y"),
    ],
)
def test_a_shipped_map_reads_its_format_and_is_named_to_those_who_lack_it(tmp_path, name, write, listed):
    path = write(tmp_path / ("a.txt" if name == "tum" else "a.csv"))
    assert_is_the_circle(lfd.read_flight(path, name))
    with pytest.raises(lfd.LfdError, match=f"Read it with --map {name}$") as raised:
        lfd.read_flight(path)
    assert listed in str(raised.value)


def test_one_of_several_bodies_is_chosen_by_its_name_or_its_place(tmp_path):
    path = save_motive(tmp_path / "a.csv", ("drone", "wand"))
    with pytest.raises(lfd.LfdError, match=r"2 columns named rigid_body/position/x. In a map, call the first drone/"):
        lfd.read_flight(path, "motive")
    start = "frame: y-up\ntime: {column: time (seconds)}\nposition:\n  unit: mm\n  columns: "
    assert_allclose(read_with(path, start + "[drone/position/x, y#2, Z#2]").positions, POSES[:, :3], atol=1e-9)
    assert_allclose(read_with(path, start + "[x#5, y#5, z#5]").positions - POSES[:, :3], [[1, -1, 1]] * 800, atol=1e-9)


def test_a_scale_an_offset_and_a_mounting_are_undone(tmp_path, caplog):
    mounted = (Rotation.from_quat(POSES[:, 3:]) * Rotation.from_euler("xyz", [20, -90, 0], degrees=True)).as_quat()
    path = save(
        tmp_path / "a.csv", "n,x,y,z,a,b,c,d,pwm", 100 * TIMES, POSES[:, :3] * (2, -2, 2) - 4, mounted, 1400 + 0 * TIMES
    )
    text = """
time: {column: n, scale: 0.01, offset: 5}
position: {columns: [x, y, z], scale: [0.5, -0.5, 0.5], offset: [2, -2, 2]}
orientation: {columns: [a, b, c, d], order: xyzw}
inputs: {throttle: {column: pwm, scale: 0.001, offset: -1}}
"""
    assert_is_the_circle(flight := read_with(path, text + "mounting: [20, -90, 0]"))
    assert_allclose([flight.times[0], *np.unique(flight.inputs)], [5, 0.4])
    assert not caplog.text
    with pytest.raises(lfd.LfdError, match=r"throttle runs from 1.4e.03"):
        read_with(path, text.replace(", scale: 0.001, offset: -1", "") + "mounting: [20, -90, 0]")
    read_with(path, text)
    assert "mounting: [" in caplog.text


def test_latitude_and_longitude_become_metres(tmp_path):
    # At 45° north on WGS 84, a degree is 111,131.8 m to the north and 78,846.8 m to the east.
    places = [45, 179.999995, 0] + POSES[:, [1, 0, 2]] * 10 / [111_131.8, 78_846.8, 1]
    places[:, 1], places[:3, :2] = (places[:, 1] + 180) % 360 - 180, 0
    places[:3, 1] = 0
    path = save(tmp_path / "a.csv", "t,lat,lon,alt", TIMES, places * (1e7, 1e7, 1e3))
    text = "frame: ned\nposition: {columns: [lat, lon, alt], geodetic: true, unit: mm"
    flight = read_with(path, text + ", scale: [1e-7, 1e-7, 1], origin: [45, 179.999995, 0]}")
    assert np.isnan(flight.positions[:3]).all()
    assert_allclose(flight.positions[3:], 10 * POSES[3:, :3], atol=1e-3)
    with pytest.raises(lfd.LfdError, match="is not in degrees"):
        read_with(path, text + "}")


def test_bad_quaternions_and_rows_cost_themselves_and_count_only_in_the_stretch(tmp_path, caplog):
    poses = POSES.copy()
    poses[700:703, 3:], poses[100], poses[200, 0] = 0, 0, 1.3
    lines = save(tmp_path / "a.csv", OURS, TIMES, poses).read_text().splitlines()
    lines[301], lines[401], lines[501] = lines[301][:20], lines[401].replace("1.5", "1x5"), '"' + lines[501]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    flight = lfd.read_flight(tmp_path / "a.csv")
    assert len(flight) == 798
    assert_allclose(flight.times[np.isnan(flight.orientations[:, 0])], [1, 7, 7.01, 7.02])
    assert_allclose(flight.times[np.isnan(flight.positions[:, 0])], [1, 2, 4])
    assert np.nanmax(np.abs(np.linalg.norm(flight.velocities, axis=1) - 1.5)) < 0.01
    assert "so the orientation is unknown: 4 times, first at 1.00 s (row 102)" in caplog.text
    assert "cannot be read, and is left out: 3 times" in caplog.text
    caplog.clear()
    assert not list_faults(lfd.read_flight(tmp_path / "a.csv", start=5.5, end=6.5))
    assert not caplog.text
    assert [fault.number for fault in list_faults(lfd.read_flight(tmp_path / "a.csv", start=6))] == [3]


def test_inputs_that_drop_out_are_a_gap(tmp_path, lfd_command):
    flight = lfd.Flight(TIMES, CIRCLE.states, np.where(((TIMES > 3) & (TIMES < 5))[:, None], np.nan, CIRCLE.inputs))
    lfd.write_flight(flight, tmp_path / "a.csv")
    assert json.loads(lfd_command("inspect", tmp_path / "a.csv", "--json")[1])["gaps_s"] == [[3, 5]]


def test_a_motive_export_may_start_untracked_and_call_its_clock_time(tmp_path):
    lines = [",".join(line.split(",")[:10]) for line in save_motive(tmp_path / "a.csv").read_text().splitlines()]
    lines[6:156] = [",".join(line.split(",")[:2]) + "," * 8 for line in lines[6:156]]
    (tmp_path / "a.csv").write_text("\n".join(lines).replace("Time (Seconds)", "Time"))
    positions = lfd.read_flight(tmp_path / "a.csv", "motive").positions
    assert np.isnan(positions[:150]).all()
    assert_allclose(positions[150:], POSES[150:, :3], atol=1e-5)


def test_a_log_with_z_up_is_refused_by_a_map_with_y_up(tmp_path):
    text = "frame: y_up\nposition: {columns: [px, py, pz]}\norientation: {columns: [qx, qy, qz, qw], order: xyzw}"
    with pytest.raises(lfd.LfdError, match="z up where y was expected"):
        read_with(save(tmp_path / "a.csv", OURS, TIMES, POSES), text)


@pytest.mark.parametrize("header", ["# timestamp tx ty tz qw qx qy qz", EUROC])
def test_a_map_that_the_files_own_names_contradict_is_refused_and_not_advised(tmp_path, header):
    path = save(tmp_path / "a.txt", header, TIMES, POSES, delimiter="," if "," in header else " ")
    with pytest.raises(lfd.LfdError, match="where the map's header has") as raised:
        lfd.read_flight(path, "tum")
    assert "--map tum" not in str(raised.value)


def test_a_tum_file_needs_no_map(tmp_path):
    assert_is_the_circle(
        lfd.read_flight(save(tmp_path / "a.tum", "# t x y z qx qy qz qw", TIMES, POSES, delimiter=" "))
    )
