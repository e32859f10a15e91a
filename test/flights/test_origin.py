import json
from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.flights.origin import list_fliers, measure_tracking, split_passes
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.simulation.trials import demonstrate, fly_skill


@pytest.fixture(scope="module")
def takes():
    return [demonstrate("quadrotor", "circle", seed=seed).flight for seed in (1, 2)]


@pytest.fixture(scope="module")
def skill(takes):
    return lfd.learn(takes)


@pytest.fixture(scope="module")
def flown(skill):
    return replace(fly_skill(skill, "quadrotor").flight, name="flown")


@pytest.mark.parametrize("suffix", ["csv", "mcap"])
def test_a_file_keeps_the_origin_the_flier_and_what_was_tracked(skill, flown, tmp_path, lfd_command, suffix):
    lfd.write_flight(replace(flown, modes=(*flown.modes, (5.0, "RECOVERY"))), path := tmp_path / f"flown.{suffix}")
    facts = json.loads(lfd_command("inspect", path, "--json")[1])
    assert (facts["origin"], facts["flown_by"]) == ("simulated", ["controller", "recovery"])
    assert facts["rms_reference_m"] == pytest.approx(tracking_error(flown, skill.reference), abs=1e-4)
    assert lfd.read_flight(path, mode="recovery").times[0] == pytest.approx(5.0)


def test_only_whole_passes_of_a_repeated_reference_are_scored():
    times = np.arange(0, 10, 0.01)
    states = np.tile([0.0, 0, 1, 0, 0, 0, 1, *np.zeros(6)], (len(times), 1))
    setpoints = lfd.Flight(times, states, np.zeros((len(times), 4)))
    off = np.outer(np.where((times > 3.5) & (times < 7.5), 0.1, 1.0), np.eye(13)[0])
    flight = replace(setpoints, states=states + off, setpoints=setpoints[times % 4 < 3])
    assert [part.times[0] for part in split_passes(flight)] == pytest.approx([4.0])
    assert measure_tracking(flight) == pytest.approx(0.1)


def test_a_flight_of_the_controller_teaches_only_the_model(takes, flown):
    moved = replace(flown, states=flown.states + 0.5 * np.eye(13)[2])
    learned = lfd.learn([moved, *takes])
    assert [list_fliers(flight) for flight in learned.flights] == [["pilot"], ["pilot"], ["controller"]]
    assert len(learned.provenance.takes.distances_m) == 2
    assert learned.findings["dynamics"]["flying_s"] > sum(take.duration for take in takes)
    with pytest.raises(lfd.LfdError, match="flown was not flown by the pilot alone"):
        lfd.learn([flown])


@pytest.mark.parametrize("origin", ["real", "unknown"])
def test_simulated_flights_never_enter_a_real_vehicles_skill(skill, takes, flown, tmp_path, lfd_command, origin):
    real = tuple(replace(take, origin=origin) for take in takes)
    with pytest.raises(lfd.LfdError, match="never learned from together"):
        lfd.learn([*real, flown])
    replace(skill, flights=real).save(folder := tmp_path / "skill")
    lfd.write_flight(flown, tmp_path / "flown.mcap")
    for flights in [], [tmp_path / "flown.mcap"]:
        code, printed = lfd_command("improve", folder, *flights)
        assert (code, "never" in printed) == (2, True)
    assert [flight.origin for flight in lfd.Skill.load(folder).flights] == [origin] * 2


def test_a_wrong_flier_in_a_csv_is_refused_with_its_row(tmp_path):
    (path := tmp_path / "a.csv").write_text("t,px,py,pz,flown_by\n0,0,0,1,0\n0.1,0,0,1,7\n")
    with pytest.raises(lfd.LfdError, match="row 3: flown_by must be"):
        lfd.read_flight(path)
