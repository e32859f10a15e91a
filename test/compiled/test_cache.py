import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lfd_ros

FILES = {
    "constant.py": "FACTOR = 2.0\n",
    "callee.py": """
from lfd_ros.compiled.cache import jit_internal
from lfd_ros.constant import FACTOR

@jit_internal
def scaled(x):
    return FACTOR * x
""",
    "caller.py": """
from lfd_ros.callee import scaled
from lfd_ros.compiled.cache import kernel

@kernel
def answer(x):
    return scaled(x) + 1
""",
}


@pytest.fixture
def start(tmp_path):
    """Starts a process that calls a kernel in a copy of the package, which the test may edit."""
    shutil.copytree(Path(lfd_ros.__file__).parent, tmp_path / "lfd_ros")
    for name, text in FILES.items():
        (tmp_path / "lfd_ros" / name).write_text(text)
    environment = os.environ | {"LFD_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", "from lfd_ros.caller import answer; print(answer(10.0))"]
    return lambda: subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, stdout=-1, stderr=-1)


def outcome(process):
    printed, messages = process.communicate(timeout=120)
    return float(printed), "Compiling" in messages


def test_editing_a_constant_two_imports_away_recompiles(start, tmp_path):
    assert outcome(start()) == (21, True)
    assert outcome(start()) == (21, False)
    (tmp_path / "lfd_ros" / "constant.py").write_text("FACTOR = 3.0\n")
    assert outcome(start()) == (31, True)


def test_another_version_of_a_library_recompiles(start, tmp_path):
    assert outcome(start()) == (21, True)
    (tmp_path / "sympy-99.dist-info").mkdir()
    (tmp_path / "sympy-99.dist-info" / "METADATA").write_text("Name: sympy\nVersion: 99\n")
    assert outcome(start()) == (21, True)


def test_of_processes_that_start_together_one_compiles_and_all_are_right(start):
    assert sorted(map(outcome, [start() for _ in range(3)])) == [(21, False), (21, False), (21, True)]


def test_a_damaged_cache_is_rebuilt(start, tmp_path):
    outcome(start())
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(b"")
    assert outcome(start()) == (21, True)
    assert outcome(start()) == (21, False)
