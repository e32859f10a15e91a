import csv
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lfd_ros import LfdError, read_flight, write_flight
from lfd_ros.flights.formats import MAX_LOG_BYTES

TIMES = np.arange(200) / 100
CLEAN = "t,px,py,pz,u_a,u_b\n0,1.5,-2,3,7,8\n0.25,1.75,-2,3,7,9\n0.5,2,-2,3,,9\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "log.csv").write_bytes(text.encode())
        return read_flight(tmp_path / "log.csv")

    return from_text


@pytest.mark.parametrize("start", [0.0, -1.0, 1_760_000_000.123456])
def test_every_digit_survives_for_us_and_for_the_standard_library(tumble, tmp_path, start):
    flight = tumble(TIMES, start)
    flight.inputs[:] *= 10.0 ** np.random.default_rng(1).integers(-300, 300, flight.inputs.shape)
    write_flight(flight, tmp_path / "a.csv")
    back = read_flight(tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert ",".join(header) == "t,px,py,pz,qx,qy,qz,qw,vx,vy,vz,wx,wy,wz,u_thrust,u_wx,u_wy,u_wz"
    expected = np.c_[flight.times, flight.states, flight.inputs]
    assert_array_equal([[float(cell) for cell in row] for row in rows], expected)
    assert_array_equal(np.c_[back.times, back.states, back.inputs], expected)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.upper().replace("_", " "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("-", "−").replace(",,", ",NA,"),
        "Flight 3; Tuesday\n# t, and the position in metres\n\n" + CLEAN + "# the end\n",
        "# " + CLEAN,
        "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()).replace(".", ","),
        "".join(f'{line},"a, b"\n' for line in CLEAN.splitlines()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_flight(read, text):
    flight = read(text)
    assert_array_equal(flight.times, [0, 0.25, 0.5])
    assert_array_equal(flight.positions, [[1.5, -2, 3], [1.75, -2, 3], [2, -2, 3]])
    assert flight.input_names == ("a", "b")
    assert_array_equal(flight.inputs, [[7, 8], [7, 9], [np.nan, 9]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,px\n0,1\n", "no header with a column named t"),
        ("t,u_a\n", "no rows"),
        ("t,px,py\n0,1,2\n", "no column pz"),
        ("t,u_a,U_A\n0,1,2\n", "2 columns named u_a"),
        ("title\nt,u_a\n\n0,1\n1,one\n", "row 5: u_a is 'one'"),
        ("t,u_a\n0,1\n\n1\n", "row 4: the header has 2 cells, but this row has 1"),
        ("t,u_a\n0,5,1,5\n", "row 2: .* semicolons"),
        ('t,u_a\n0,"1\n1,2\n', "row 2: a quotation mark"),
        ("t,u_a\n#REF!,1\n1,2\n", "row 2: t is '#REF!'"),
        ("t,u_a\n0,inf\n", "row 2: u_a is infinite"),
        ("t,u_a\n0,1\n,2\n", "row 3: the time is missing"),
        ("t;u_a\n0,5;1.234\n", "row 2: t is '0,5', but in row 2 u_a is '1.234'"),
        ("t\tu_a\n0\t1,234\n", "decimals or thousands"),
        ("t\n4.1\n4.11\n0\n", "row 4: time goes back from 4.11 s to 0.0 s"),
        ("t,u_a\n1.7E9,1\n1.7E9,2\n1.7E9,3\n", "row 3: .* more digits"),
        ("t,qx,qy,qz,qw\n0,0,0,0,2\n1,0,0,0,2\n", "row 2: the quaternion has length 2"),
    ],
)
def test_a_bad_file_is_refused_in_one_line_with_its_place(read, text, cause):
    with pytest.raises(LfdError, match=f"log.csv.*{cause}") as raised:
        read(text)
    assert "\n" not in str(raised.value)


def test_a_repeated_stamp_keeps_its_last_row_and_says_so(read, caplog):
    flight = read("t,u_a\n0,1\n1,2\n1,3\n2,4\n2,4\n3,5\n")
    assert_array_equal(np.c_[flight.times, flight.inputs], [[0, 1], [1, 3], [2, 4], [3, 5]])
    assert "only its last row is kept: once at 1.00 s (row 4)" in caplog.text


def test_skipped_columns_are_named(read, caplog):
    assert not read("t,x\n0,1\n").has("position")
    assert "does not have: x" in caplog.text


def test_velocity_and_rates_are_derived_through_sign_flips_and_jitter_but_not_across_a_gap(tumble, tmp_path):
    rng = np.random.default_rng(2)
    truth = tumble(np.r_[TIMES[:80], TIMES[130:]] + rng.uniform(0, 0.004, 150))
    poses = replace(truth, states=truth.states.copy(), inputs=truth.inputs * np.nan)
    poses.states[:, 7:] = np.nan
    poses.orientations[1:] *= rng.choice([-1, 1], (149, 1))
    write_flight(poses, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().startswith("t,px,py,pz,qx,qy,qz,qw\n")
    flight = read_flight(tmp_path / "a.csv")
    assert_array_equal(flight.orientations, truth.orientations)
    assert_allclose(flight.states[:, 7:], truth.states[:, 7:], atol=1e-3)
    assert not flight.has("inputs")


def test_an_oversized_log_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_LOG_BYTES + 1)
    with pytest.raises(LfdError, match="limit of 500 MB"):
        read_flight(tmp_path / "big.csv")


@pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")
def test_a_real_crazyflie_log_matches_its_description():
    flight = read_flight(Path(os.environ["LFD_FLIGHT_DATA"]) / "nanobench" / "B2_circle_fast_rep1.csv")
    assert len(flight) == 2674
    assert flight.duration == pytest.approx(26.76, abs=0.005)
    assert np.linalg.norm(flight.velocities, axis=1).max() == pytest.approx(2.02, abs=0.005)
