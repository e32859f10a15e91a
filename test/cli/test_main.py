import re
import subprocess
import sys
from pathlib import Path

import pytest

from lfd_ros.cli.main import app

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


def python(script, *arguments, cwd=None):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example_and_a_place_in_the_manual(command, lfd_command):
    code, printed = lfd_command(command, "--help")
    assert code == 0
    assert re.search(rf"Example:\s+lfd\s+{command}", printed)
    assert f"`lfd {command}" in (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


@pytest.mark.parametrize("arguments", ["fly --maneuver hover", "fly --seed x --out a.csv", "hover", "learn --outt a"])
def test_a_usage_error_is_one_line(arguments, lfd_command):
    code, printed = lfd_command(*arguments.split())
    assert code == 2
    assert re.fullmatch(r"lfd: error: .* See --help.\n", printed)


def test_the_command_starts_with_nothing_heavy():
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("lfd"), "--help"]
    loaded = set(subprocess.run(command, capture_output=True, text=True).stderr.split())
    assert "typer" in loaded
    assert not {"numpy", "numba", "scipy", "sympy", "pydantic", "gymnasium", "rclpy"} & loaded


def test_importing_the_package_loads_only_what_gymnasium_needs():
    loaded = python("import sys, lfd_ros; print(*sys.modules)").stdout.split()
    assert not {"numba", "scipy", "sympy", "pydantic", "pybullet", "rclpy"} & set(loaded)


def test_without_pybullet_flying_says_what_to_install_and_the_rest_works(tmp_path):
    script = "import sys; sys.modules.update(pybullet=None, rclpy=None); from lfd_ros.cli.main import main; main()"
    (tmp_path / "path.csv").write_text("t,px,py,pz\n0,0,0,1\n0.1,0,0,1\n")
    assert python(script, "convert", "path.csv", "path.mcap", cwd=tmp_path).returncode == 0
    flown = python(script, "fly", "--maneuver", "hover", "--out", "a.csv", cwd=tmp_path)
    assert (flown.returncode, flown.stderr.split(". ")[-1]) == (2, "Run: pip install pybullet\n")
