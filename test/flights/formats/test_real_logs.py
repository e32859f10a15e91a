import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.flights.laps import laps
from lfd_ros.learning.drafting import draft_vehicle
from lfd_ros.learning.survey import survey

pytestmark = pytest.mark.skipif("LFD_FLIGHT_DATA" not in os.environ, reason="LFD_FLIGHT_DATA is not set")


def find(name):
    return next(Path(os.environ["LFD_FLIGHT_DATA"]).rglob(name))


def test_each_log_matches_the_table_that_comes_with_it():
    text = (Path(os.environ["LFD_FLIGHT_DATA"]) / "README.md").read_text()
    table = re.findall(r"^\| (\S+) \| (\d+) \| (\S+) \| (\S+) \| (\S+) to (\S+) \|", text, re.M)
    assert len(table) == 18
    for name, rows, *figures in table:
        flight = lfd.read_flight(find(name), map="nanobench" if name.endswith(".csv") else None)
        facts = survey(flight)
        found = [facts["duration_s"], facts["max_speed_m_s"], *facts["height_m"]]
        # A speed that comes from positions depends a little on how the 0.2 s are picked.
        tolerances = [0.01, 0.06 if "velocity" in flight.derived else 0.02, 0.02, 0.02]
        assert (np.abs(found - np.array(figures, dtype=float)) <= tolerances).all(), (name, found)
        # Rows are added between the positions where the rates are faster.
        assert (
            len(flight) == int(rows) or facts["channels"]["rates"]["rate_hz"] > facts["channels"]["position"]["rate_hz"]
        )


def test_the_aerobatics_open_without_doubts_or_jumps(caplog):
    flights = [lfd.read_flight(path) for path in find("f3a_aerobatics").glob("*/*.csv")]
    assert [(flight.derived, flight.jumps) for flight in flights] == [(("rates",), ())] * 15
    assert not caplog.text


def test_the_helicopters_two_logs_tell_one_story():
    on_board, telemetry = (lfd.read_flight(find(f"ardu_heli_inverted.{kind}.gz")) for kind in ("BIN", "tlog"))
    assert (on_board.helicopter, telemetry.helicopter) == (True, True)
    other = telemetry.resampled(on_board.times)
    assert np.nanquantile(np.abs(other.positions - on_board.positions), 0.99) < 0.1
    assert np.nanquantile(np.abs(other.rates - on_board.rates), 0.99) < 0.05
    assert np.nanquantile(np.abs(other.inputs - on_board.inputs)[:, 0], 0.9) < 0.01
    curve = draft_vehicle([on_board], "helicopter").vehicle.thrust_curve
    assert curve.throttle_for([-9.81, 9.81]) == pytest.approx([0.22, 0.71], abs=0.02)


@pytest.mark.parametrize(("name", "hover"), [("ardu_quad.tlog.gz", 0.364), ("px4_quad.ulg.gz", 0.489)])
def test_firmware_hovers_at_its_known_throttle(name, hover):
    assert np.nanmedian(lfd.read_flight(find(name)).inputs[:, 0]) == pytest.approx(hover, abs=0.01)


def test_the_cub_flies_twelve_laps():
    assert [lap.duration for lap in laps(lfd.read_flight(find("cub_*.mcap")))] == pytest.approx([16] * 12, abs=1)


def test_the_px4_log_gives_a_flyable_model_that_beats_constant_velocity(lfd_command, tmp_path):
    log, vehicle = find("ekf_failure.ulg"), tmp_path / "quad.yaml"
    assert lfd_command("vehicle", log, "--out", vehicle)[0] == 0
    assert lfd.Vehicle.load(vehicle).fence is None
    printed = lfd_command("learn", log, "--vehicle", vehicle, "--only", "dynamics", "--out", tmp_path / "a", "--json")
    errors = json.loads(printed[1])["dynamics"]["held_out"]
    assert all(errors["model"][name] < 0.7 * error for name, error in errors["constant_velocity"].items())
    model = lfd.Skill.load(tmp_path / "a").model
    assert model.flyable
    assert model.lift(9.81) == pytest.approx(9.81, rel=0.1)
    # The drafted curve is straight, and a real one lies between that and a square.
    assert 1 <= model.thrust_gain <= 2


def test_a_rate_model_is_learned_from_the_t_rex():
    flight = lfd.read_flight(find("trex550_*.csv"), map="trex550")
    assert (len(flight), flight.input_names) == (8590, ("col", "lat", "lon", "ped"))
    errors = lfd.learn([flight], only="dynamics").findings["dynamics"]["held_out"]
    assert errors["model"]["rates_rad_s"] < errors["constant_velocity"]["rates_rad_s"]
