import subprocess
import sys

import pytest

import lfd_ros as lfd
from lfd_ros.safety.limits import ORDER, SafetyLimits

FILE = "name: mine\nlimits: {thrust: [2, 20], rates: [6, 6, 3]}\nsafety: {%s}\n"


def limits_of(tmp_path, overrides):
    (path := tmp_path / "mine.yaml").write_text(FILE % overrides)
    return SafetyLimits.of(lfd.Vehicle.load(path))


def test_a_vehicle_file_overrides_one_limit_and_keeps_the_rest(tmp_path):
    assert limits_of(tmp_path, "Max_Tracking_Error_M: 0.8") == SafetyLimits(max_tracking_error_m=0.8)


@pytest.mark.parametrize(("less", "more"), ORDER)
def test_limits_that_contradict_each_other_are_refused(tmp_path, less, more):
    with pytest.raises(lfd.LfdError, match="must be less than"):
        limits_of(tmp_path, f"{less}: {getattr(SafetyLimits(), more)}")


@pytest.mark.parametrize(
    "text", ["max_state_age: 0.2", "fence_margin_m: -1", "fence_margin_m: .nan", "rc_timeout_s: x"]
)
def test_a_bad_limit_is_named(tmp_path, text):
    with pytest.raises(lfd.LfdError, match=text.split(":")[0]):
        limits_of(tmp_path, text)


def test_every_limit_is_a_parameter_of_one_node_and_has_a_unit():
    nodes = ("supervisor", "controller", "mavlink_bridge")
    names = [name for node in nodes for name in SafetyLimits.list_parameters(node).values()]
    assert sorted(names) == sorted(SafetyLimits.model_fields)
    assert all(name.endswith(("_s", "_m", "_rad", "_percent", "_share", "_factor", "_tolerance")) for name in names)


def test_the_flight_computer_judges_a_skill_without_learning_or_simulation():
    script = (
        "import sys, lfd_ros as lfd, lfd_ros.autopilot.bridge, lfd_ros.safety.supervisor;"
        "from lfd_ros.safety.gate import judge;"
        "assert judge(lfd.Skill.default(lfd.Vehicle.load('quadrotor')), winds=False)[0].passed;"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"lfd_ros.learning", "lfd_ros.simulation", "pybullet", "cvxpy", "sklearn"} & set(loaded)


@pytest.mark.parametrize("text", ["stopping_distance_factor: 0.2", "min_charge_percent: 300", "health_timeout_s: 0.01"])
def test_a_limit_that_could_not_work_is_refused(tmp_path, text):
    with pytest.raises(lfd.LfdError, match=text.split(":")[0]):
        limits_of(tmp_path, text)
