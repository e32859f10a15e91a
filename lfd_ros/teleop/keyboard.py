"""The keyboard, as a device with buttons alone."""

from lfd_ros.teleop.profile import Buttons, Control, Profile, Sticks

KEYS = ("up", "down", "left", "right", "w", "s", "a", "d", "r", "x", "l", "h", "m")
"""In the order of the buttons on the topic `keyboard`."""
STICKS_HELP = "W S climb, descend    A D turn    arrows fly"


def _key(name: str, invert: bool = False) -> Control:
    return Control(button=KEYS.index(name), invert=invert, label=name.upper())


def _pair(more: str, less: str) -> tuple[Control, Control]:
    return _key(more), _key(less, invert=True)


KEYBOARD = Profile(
    sticks=Sticks(forward=_pair("up", "down"), left=_pair("left", "right"), up=_pair("w", "s"), turn=_pair("a", "d")),
    buttons=Buttons(record=_key("r"), discard=_key("x"), learn=_key("l"), hand_over=_key("h"), mode=_key("m")),
    speed=3.0,
    rate=3.0,
    # The keys are read once a frame, and software rendering is slow.
    silent_after=2.0,
    # A held key never wavers. But a window that loses the focus misses its release.
    frozen_after=15.0,
)
