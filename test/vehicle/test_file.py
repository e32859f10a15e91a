import numpy as np
import pytest
from numpy.testing import assert_allclose

from lfd_ros import LfdError, Vehicle
from lfd_ros.vehicle.file import SHIPPED_VEHICLES

CLEAN = """\
name: my-quad
limits: {thrust: [2.0, 20.0], rates: [6.0, 6.0, 3.0]}
thrust_curve: {throttle: [0.0, 0.35, 1.0], thrust: [0.0, 9.81, 30.0]}
fence: {min: [-2.5, -2.5, 0.3], max: [2.5, 2.5, 3.0]}
nominal:
  delay: 0.001
simulation: {mass: 1}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "v.yaml").write_bytes(text.encode())
        return Vehicle.load(tmp_path / "v.yaml")

    return from_text


@pytest.mark.parametrize("name", [path.stem for path in SHIPPED_VEHICLES.glob("*.yaml")])
def test_shipped_vehicles_load_by_name(name):
    assert Vehicle.load(name).name == name


def test_an_unknown_name_lists_the_shipped_vehicles():
    with pytest.raises(LfdError, match=r"'quadcopter' .* shipped: .*quadrotor"):
        Vehicle.load("quadcopter")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("20.0", "020"),
        CLEAN.replace("0.001", "'0.001'"),
        CLEAN.upper().replace("MY-QUAD", "my-quad"),
        CLEAN.replace("thrust_curve", "Thrust curve"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace("  delay", "  rate_lag:\n  delay"),
    ],
)
def test_a_file_as_people_write_it_gives_the_same_vehicle(load, text):
    assert load(text) == load(CLEAN)
    assert load(text).nominal.delay == 0.001


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rates:", "rate:", "limits: unknown key 'rate'. Did you mean 'rates'"),
        ("simulation", "simulaton", "Did you mean 'simulation'"),
        ("simulation", "colour", "Choose from: name, limits"),
        ("simulation", "fence", 'line 7: .*duplicate key "fence"$'),
        ("simulation", "Fence", "duplicate key 'fence'"),
        ("name: my-quad", "", "name is missing"),
        ("[2.0, 20.0]", "[0.1, 0.9]", "cannot hover"),
        ("[2.0, 20.0]", "[20, 2]", "cannot hover"),
        ("[2.0, 20.0]", "[2, 35]", "thrust_curve only from 0 to 30"),
        ("[2.0, 20.0]", "[2,0, 20,0]", "limits.thrust takes 2 values, not 4"),
        ("[2.0, 20.0]", "20", "limits.thrust should be a list"),
        ("[2.0, 20.0]", "[2, .inf]", r"limits.thrust\[1\] should be a finite"),
        ("6.0, 3.0", "6.0, -3", r"limits.rates\[2\] should be greater than 0, not -3"),
        ("6.0, 3.0", "6.0, true", "rates must hold numbers"),
        ("9.81, 30.0", "31, 30", "thrust must rise .* from 31 to 30"),
        ("0.35, 1.0", "35, 100", "within 0 to 1"),
        ("0.35, 1.0", "1.0", "same number of points"),
        ("0.3]", "4]", "along z min is 4 and max is 3"),
        ("0.001", "20", "nominal.delay should be less than or equal to 0.5"),
        ("0.001", "0,001", "nominal.delay should be a valid number, not '0,001'"),
        ("  delay", "\tdelay", "line 6: indent with spaces"),
        ("my-quad", "!!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        (CLEAN, "# nothing", "it is empty"),
        (CLEAN, "- 1", "key: value"),
    ],
)
def test_a_bad_file_is_refused_in_one_line_with_its_cause(load, old, new, cause):
    with pytest.raises(LfdError, match=f"v.yaml.*{cause}") as raised:
        load(CLEAN.replace(old, new))
    assert "\n" not in str(raised.value)


def test_the_thrust_curve_converts_both_ways_and_saturates(load):
    curve = load(CLEAN).thrust_curve
    assert_allclose(curve.thrust_at([0.175, 0.35, 0.675, 1.2]), [4.905, 9.81, 19.905, 30])
    assert_allclose(curve.throttle_for([-1, 4.905, 19.905, 40]), [0, 0.175, 0.675, 1])


def test_yaw_costs_more_near_idle_only_on_rotors_of_fixed_pitch():
    thrust = np.array([0.0, 9.81 / 3, 9.81, 20.0])
    np.testing.assert_allclose(Vehicle.load("quadrotor").limits.yaw_scarcity(thrust), [100, 9, 1, 1])
    np.testing.assert_allclose(Vehicle.load("helicopter").limits.yaw_scarcity(thrust), 1)
