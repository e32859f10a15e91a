import pytest

from lfd_ros import LfdError
from lfd_ros.documents import shipped_or_file
from lfd_ros.teleop.device import Device, shape_stick
from lfd_ros.teleop.profile import Profile

XBOX = shipped_or_file("gamepad", "xbox").read_text()


def edited(tmp_path, old, new):
    (path := tmp_path / "mine.yaml").write_text(XBOX.replace(old, new))
    return Profile.load(path)


def test_a_stick_is_still_in_the_dead_zone_gentle_beyond_it_and_reaches_full_scale():
    values = [shape_stick(value, dead_zone=0.2, expo=0.4) for value in (0.19, 0.201, -0.6, 1.0, -3.0)]
    assert values == pytest.approx([0, 0.00075, -0.35, 1, -1], abs=1e-6)


@pytest.mark.parametrize("name", ["xbox", "playstation"])
def test_a_gamepad_arms_only_from_neutral_sticks(name):
    device = Device("gamepad", Profile.load(name))
    device.read(0.0, [0, 1, 0, 0], [])
    assert device.sticks(0.0) is None
    assert "neutral" in device.trouble(0.0)
    device.read(0.1, [0.02, 0, 0, 0], [])
    device.read(0.2, [0, 1, 0, -1], [])
    assert device.sticks(0.2).tolist() == [-1, 0, 1, 0]


def test_a_transmitter_arms_with_its_throttle_down_and_a_switch_left_on_presses_nothing():
    device = Device("gamepad", Profile.load("rc"))
    assert device.read(0.0, [0, 0, 1, 0], [0, 0, 0, 1]) == []
    assert device.sticks(0.0).tolist() == [0, 0, -1, 0]
    assert device.read(0.1, [0, 0, 1, 0], [1, 0, 0, 1]) == ["record"]
    assert device.read(0.2, [0.5, 0, 1, 0], [1, 0, 0, 1]) == []


def test_a_trigger_that_reads_zero_until_pressed_is_at_rest(tmp_path):
    triggers = "up: [{axis: 5, trigger: true}, {axis: 4, trigger: true, invert: true}]"
    device = Device("gamepad", edited(tmp_path, "up: {axis: 1}", triggers))
    climbs = []
    for left, right in [(0, 0), (0, -1), (0, 0), (0, 1), (-1, 1)]:
        device.read(0.0, [0, 0, 0, 0, left, right], [])
        climbs.append(device.sticks(0.0)[2])
    assert climbs == pytest.approx([0, 1, 0.31, 0, -1], abs=0.01)


@pytest.mark.parametrize(("axes", "cause"), [([0, 0], "no axis 3"), ([0, float("nan"), 0, 0], "not finite")])
def test_a_message_that_does_not_fit_disarms_and_says_why(axes, cause):
    device = Device("gamepad", Profile.load("xbox"))
    device.read(0.0, [0, 0, 0, 0], [])
    device.read(0.1, axes, [])
    assert device.sticks(0.1) is None
    assert cause in device.trouble(0.1)


def test_the_layout_may_be_in_capitals(tmp_path):
    assert edited(tmp_path, "layout: controller", "layout: Joystick").layout == "joystick"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("dead_zone", "deadzone", "Did you mean 'dead_zone'"),
        ("expo: 0.3", "expo: 30", "expo should be less"),
        ("{axis: 3}", "{axis: 2}", "forward and left both use axis 2"),
        ("{axis: 3}", "{axis: 3, button: 1}", "either an axis or a button"),
    ],
)
def test_a_bad_profile_is_refused_with_the_cause(tmp_path, old, new, cause):
    with pytest.raises(LfdError, match=cause):
        edited(tmp_path, old, new)
