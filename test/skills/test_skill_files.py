from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

from lfd_ros import Cost, Flight, LfdError, Model, Reference, Skill, Vehicle, write_flight
from lfd_ros.dynamics.features import feature_names
from lfd_ros.skills.policy import Policy
from lfd_ros.trajectory.flatness import flight_through


def circle(times):
    return flight_through(times, np.c_[np.sin(times), np.cos(times), 1 + 0 * times], times)


def random_skill(seed, inputs=("thrust", "wx", "wy", "wz")):
    rng = np.random.default_rng(seed)
    force, torque = (
        rng.normal(size=(3, len(names)))
        * 10.0 ** rng.integers(-20, 2, (3, len(names)))
        * (rng.random(len(names)) < 0.7)
        for names in feature_names(inputs)
    )
    flight = circle(np.arange(60) * 0.04)
    return Skill(
        Vehicle.load("quadrotor"),
        Model(force, torque, *rng.uniform(0.01, 0.3, 3), inputs),
        Reference(flight.states, flight.inputs, rng.normal(size=(60, 6))),
        Cost(rng.random(12), rng.random(4)),
        Policy(("vx", "1", "px*vy"), rng.normal(size=(4, 3))),
        (replace(flight, name="../take: é.mcap"), replace(flight[5:], name="../take: é.mcap")),
        {"cost": {"notes": ["Fly more: twice.", "1e-3", "no"], "margin": np.float64(1e-7), "none": None}},
    )


def numbers(skill):
    reference, model = skill.reference, skill.model
    parts = [model.parameters, model.delay, skill.cost.q, skill.cost.r, skill.policy.weights]
    parts += [reference.states, reference.inputs, reference.corrections]
    parts += [np.c_[flight.times, flight.states, flight.inputs] for flight in skill.flights]
    return np.concatenate([np.ravel(part) for part in parts])


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture
def folder(tmp_path):
    random_skill(0).save(tmp_path / "skill")
    return tmp_path / "skill"


@pytest.mark.parametrize(("seed", "inputs"), [(1, ("thrust", "wx", "wy", "wz")), (2, ("lat", "lon"))])
def test_a_skill_comes_back_exactly(tmp_path, seed, inputs):
    skill = random_skill(seed, inputs)
    skill.save(tmp_path)
    back = Skill.load(tmp_path)
    assert_array_equal(numbers(back), numbers(skill))
    assert (back.vehicle, back.findings, back.model.input_names) == (skill.vehicle, skill.findings, inputs)
    assert back.policy.features == skill.policy.features
    assert [flight.name for flight in back.flights] == [flight.name for flight in skill.flights]


def test_another_yaml_reader_finds_numbers_by_name(tmp_path):
    Skill.default(Vehicle.load("quadrotor")).save(tmp_path)
    assert yaml.safe_load((tmp_path / "model.yaml").read_text())["force"] == {"x": {}, "y": {}, "z": {"u_thrust": 1}}
    assert yaml.safe_load((tmp_path / "cost.yaml").read_text())["r"]["thrust"] == Cost.default().r[0]
    assert "simulation" not in (tmp_path / "vehicle.yaml").read_text()
    assert Skill.load(tmp_path).policy is None


def test_force_replaces_the_skill_and_keeps_the_users_files(folder):
    old = {f"history/1/{name}": data for name, data in contents(folder).items()}
    mine = {"notes.txt": b"a", "flights/mine.csv": b"b", "plots/deep/c.png": b"c"}
    for name, data in mine.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    hover = Skill.default(Vehicle.load("quadrotor"))
    with pytest.raises(LfdError, match="--force"):
        hover.save(folder)
    hover.save(folder, force=True)
    assert list(folder.parent.iterdir()) == [folder]
    hover.save(folder.parent / "fresh")
    assert contents(folder) == contents(folder.parent / "fresh") | mine | old


def test_a_folder_that_is_not_a_skill_is_never_replaced(tmp_path):
    (tmp_path / "model.yaml").write_text("mine")
    with pytest.raises(LfdError, match="not a skill"):
        random_skill(0).save(tmp_path, force=True)
    (tmp_path / "skill.yaml").write_text("chess: good")
    with pytest.raises(LfdError, match="unknown key 'chess'"):
        random_skill(0).save(tmp_path, force=True)
    assert contents(tmp_path) == {"model.yaml": b"mine", "skill.yaml": b"chess: good"}


def test_a_users_file_in_the_way_stops_the_save(folder):
    (folder / "flights" / "01-flight.csv").write_text("mine")
    before = contents(folder.parent)
    with pytest.raises(LfdError, match="Move it"):
        replace(random_skill(1), flights=(circle(np.arange(5.0)),)).save(folder, force=True)
    assert contents(folder.parent) == before


@pytest.mark.parametrize("failing_call", [0, 1])
def test_a_failed_swap_leaves_the_old_skill(folder, monkeypatch, failing_call):
    before, rename, calls = contents(folder.parent), Path.rename, iter(range(9))

    def flaky(path, target):
        if next(calls) == failing_call:
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(LfdError, match="No space"):
        random_skill(1).save(folder, force=True)
    assert contents(folder.parent) == before


def test_the_working_directory_is_not_swapped_from_under_the_shell(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(LfdError, match="working directory"):
        random_skill(1).save(".", force=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("skill.yaml", "format: 2", "format: 3\nwings: 2", "has format 3, .* Upgrade"),
        ("skill.yaml", "flights/01", "../01", r"flights\[0\].file"),
        ("model.yaml", "u_thrust:", "u_trust:", "model.yaml: .*'u_trust'. Did you mean 'u_thrust'"),
        ("model.yaml", "delay: 0.", "delay: 9.", "model.yaml: model.delay must be"),
        ("cost.yaml", "px: ", "px: -", "cost.yaml: cost.q must not be negative"),
        ("cost.yaml", "px: ", "py: ", "duplicate key"),
        ("reference.csv", "u_wz", "u_yaw", "reference.csv: the inputs must be"),
        ("reference.csv", "\n2.36,", "\n9,", "reference.csv: there is a gap .* t = 2.36"),
    ],
)
def test_a_bad_edit_is_refused_with_its_file_and_cause(folder, file, old, new, cause):
    edit(folder / file, old, new)
    with pytest.raises(LfdError, match=cause):
        Skill.load(folder)


@pytest.mark.parametrize("rate", [10, 100])
def test_a_reference_at_another_rate_and_start_is_resampled_to_the_knots(folder, rate):
    flight = circle(np.arange(2 * rate + 1) / rate)
    write_flight(Flight(flight.times + 1.76e9, flight.states, flight.inputs), folder / "reference.csv", force=True)
    reference = Skill.load(folder).reference
    truth = circle(np.arange(51) * 0.04)
    assert_allclose(reference.states[:, :10], truth.states[:, :10], atol=2e-3)
    assert_allclose(reference.inputs[:, 0], np.hypot(9.81, 1), atol=0.01)
    assert not reference.corrections.any()
