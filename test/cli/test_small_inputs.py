"""Small files that once asked for huge work, or lost something in silence."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import lfd_ros as lfd
from benchmarks.interfaces import log_writers as writers
from lfd_ros.cli.figures import print_json
from lfd_ros.skills.validation import validate_skill

HOVER = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
MAX_CPU_S = 20  # What these guard against takes many minutes.


@pytest.fixture(autouse=True)
def _quickly():
    lfd.Controller(HOVER)
    began = time.process_time()
    yield
    assert time.process_time() - began < MAX_CPU_S


@pytest.mark.parametrize("entry", ["[{0}, {0}, {0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}, {0}, {0}]}}"])
def test_aliases_may_not_expand_without_limit(tmp_path, entry):
    lines = ["a0: &a0 {x: 1}", *(f"a{level + 1}: &a{level + 1} {entry.format(f'*a{level}')}" for level in range(20))]
    (tmp_path / "a.yaml").write_text("\n".join(lines))
    with pytest.raises(lfd.LfdError, match="aliases expand to over the limit of 2 MB"):
        lfd.Vehicle.load(tmp_path / "a.yaml")
    (tmp_path / "a.yaml").write_text("name: a\nlimits: {thrust: [1, 20], rates: [&r 3, *r, *r]}")
    assert lfd.Vehicle.load(tmp_path / "a.yaml").limits.rates == (3, 3, 3)


def test_two_rows_far_apart_cannot_be_predicted(tmp_path, lfd_command):
    HOVER.save(tmp_path / "skill")
    rows = HOVER.reference.as_flight()[:2]
    lfd.write_flight(replace(rows, times=np.array([0, 1e9])), tmp_path / "a.csv")
    code, said = lfd_command(
        "predict", tmp_path / "skill", tmp_path / "a.csv", "--horizon", 1, "--out", tmp_path / "b.csv"
    )
    assert (code, said.count("\n")) == (2, 1)


def test_a_slow_position_beside_a_fast_gyro_makes_no_more_rows_than_samples(tmp_path):
    position = ("float x;float y;float z;", "3f", [(10, 0, 0, -1), (1e9, 0, 0, -1)])
    flight = lfd.read_flight(writers.write_ulog(tmp_path / "a.ulg", 8, changes={"vehicle_local_position": position}))
    assert len(flight) < 2000


def test_a_take_with_a_long_pause_is_named_and_left_out(eight_takes):
    take = eight_takes[0]
    paused = replace(take, times=take.times + 3000 * (take.times > take.times[len(take) // 2]), name="paused")
    with pytest.raises(lfd.LfdError, match="in paused, the log has no positions for most of its time"):
        lfd.learn([paused], only="trajectory")
    skill = lfd.learn([paused, *eight_takes[1:3]], only="trajectory,cost")
    assert skill.findings["trajectory"]["left_out"] == [0]


@pytest.mark.parametrize("count", [5, 50])
@pytest.mark.parametrize("row", ["6,8,6,", "6,8,6", "6,8,six,2"])
def test_a_waypoint_that_is_not_whole_is_refused_with_its_row(tmp_path, count, row):
    rows = [f"{3 * index},{index % 2},0,2" for index in range(count)]
    (tmp_path / "a.csv").write_text("\n".join(["t,px,py,pz", *rows[:2], row, *rows[3:]]))
    with pytest.raises(lfd.LfdError, match=r"a\.csv, row 4"):
        lfd.learn([], only="trajectory", reference=tmp_path / "a.csv")


def test_a_model_without_its_delay_is_refused(tmp_path):
    HOVER.save(tmp_path / "skill")
    path = tmp_path / "skill" / "model.yaml"
    path.write_text(path.read_text().replace("\ndelay:", "\n#"))
    with pytest.raises(lfd.LfdError, match="delay is missing"):
        lfd.Skill.load(tmp_path / "skill")


def test_a_reference_of_two_hours_is_refused():
    with pytest.raises(lfd.LfdError, match="over the limit of 3600 s"):
        validate_skill(replace(HOVER, reference=lfd.Reference.hover(HOVER.reference.states[0], 7200.0)))


def test_json_has_null_for_what_is_not_a_number(capsys):
    print_json({"a": [np.inf, 1.5], "b": {"c": np.nan}})
    assert json.loads(capsys.readouterr().out, parse_constant=str) == {"a": [None, 1.5], "b": {"c": None}}


DYING = """
import os, signal, sys
from pathlib import Path
from lfd_ros.output import new_file
with new_file(Path(sys.argv[1]), False) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_next_save_removes_what_a_killed_one_left_but_not_what_a_live_one_writes(tmp_path):
    from lfd_ros.output import new_file

    assert subprocess.run([sys.executable, "-c", DYING, tmp_path / "a"], check=False).returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == 1
    with new_file(tmp_path / "b", False) as draft:
        draft.write_text("whole")
        HOVER.save(tmp_path / "skill")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "skill"]
