import os
import sys

import pytest
from stalls import StalledError, blaming_stalls

# Tests run side by side, and BLAS threads would only fight over the cores.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture
def lfd_command(monkeypatch, capsys):
    """Runs `lfd` with these arguments, and returns its exit code and all that it printed."""
    from lfd_ros.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lfd", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        return end.value.code, printed.err if end.value.code == 2 else printed.out

    return run


@pytest.fixture(scope="session")
def eight_takes():
    from lfd_ros.simulation.trials import demonstrate

    return [demonstrate("quadrotor", "figure-eight", seed=seed).flight for seed in range(5)]


@pytest.fixture(scope="session")
def eight_skill(eight_takes):
    import lfd_ros as lfd

    return lfd.learn(eight_takes, "quadrotor")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One ROS graph runs at a time."""
    for item in items:
        if "bench" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("ros"))
        if item.get_closest_marker("real_time"):
            item.add_marker(pytest.mark.flaky(reruns=2, only_rerun=StalledError.__name__))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """If the computer stalls a flight, the supervisor rightly ends it. Only then is the test run again."""
    if not item.get_closest_marker("real_time"):
        return (yield)
    with blaming_stalls():
        return (yield)


@pytest.fixture(scope="session")
def tumble():
    """The flight at given times of a body that circles, turns at 1 rad/s about the vertical and rolls at 3 rad/s."""
    import numpy as np
    from scipy.spatial.transform import Rotation

    from lfd_ros.flights.flight import Flight

    def at(times, start=0.0):
        t = np.asarray(times, dtype=float)
        turn = Rotation.from_rotvec(np.outer(t, [0, 0, 1])) * Rotation.from_rotvec(np.outer(t, [3, 0, 0]))
        position = np.c_[np.sin(2 * t), np.cos(2 * t), t**2]
        velocity = np.c_[2 * np.cos(2 * t), -2 * np.sin(2 * t), 2 * t]
        rates = np.c_[3 + 0 * t, np.sin(3 * t), np.cos(3 * t)]
        inputs = np.random.default_rng(0).normal(size=(len(t), 4))
        return Flight(start + t, np.c_[position, turn.as_quat(), velocity, rates], inputs)

    return at
