"""Raw readings to sticks and button presses, and whether they can be trusted."""

import math
from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.teleop.profile import Control, Profile

FORWARD, LEFT, UP, TURN = range(4)
# A stick that has travelled this share of its range was moved on purpose.
DELIBERATE_TRAVEL = 0.1


def shape_stick(value: float, dead_zone: float, expo: float) -> float:
    """Zero inside the dead zone, then rising without a jump to ±1: a line at an expo of 0, a cubic at 1."""
    travel = max(min(abs(value), 1.0) - dead_zone, 0.0) / (1 - dead_zone)
    return math.copysign((1 - expo) * travel + expo * travel**3, value)


class Device:
    """A gamepad, a transmitter or the keyboard. Times are wall time, in seconds."""

    def __init__(self, name: str, profile: Profile) -> None:
        self.name, self.profile = name, profile
        self.touched_at = -math.inf
        self._sticks = self._sticks_when_touched = np.zeros(4)
        self._axes: list[float] = []
        self._buttons: list[int] = []
        self._heard_at = self._changed_at = -math.inf
        self._woken_axes: set[int] = set()
        self._held: set[str] = set()
        self._armed = False
        self._misfit: str | None = None

    @property
    def is_known(self) -> bool:
        return self._heard_at > -math.inf

    @property
    def deflection(self) -> Array:
        """Where the sticks were last seen, armed or not."""
        return self._sticks

    def read(self, now: float, axes: Sequence[float], buttons: Sequence[int]) -> list[str]:
        """Take in a message, and return the names of the buttons that have gone down."""
        returned = self._is_silent(now)
        self._heard_at = now
        if returned:
            self._armed = False
            self._woken_axes.clear()
        elif (list(axes), list(buttons)) == (self._axes, self._buttons):
            return []
        self._axes, self._buttons, self._changed_at = list(axes), list(buttons), now
        self._misfit = self._find_misfit()
        if self._misfit:
            self._armed = False
            return []
        self._woken_axes |= {index for index, value in enumerate(axes) if value}
        profile = self.profile
        raw = (sum(map(self._value, stick)) for _, stick in profile.sticks)
        self._sticks = np.array([shape_stick(value, profile.dead_zone, profile.expo) for value in raw])
        self._armed |= self._is_neutral()
        held = [name for name, control in profile.buttons if control and self._value(control) > 0.5]
        # A switch that was already on when the device appeared has not been pressed.
        pressed = [] if returned else [name for name in held if name not in self._held]
        self._held = set(held)
        if pressed or np.abs(self._sticks - self._sticks_when_touched).max() > DELIBERATE_TRAVEL:
            self.touched_at, self._sticks_when_touched = now, self._sticks
        return pressed

    def sticks(self, now: float, self_levelling: bool = True) -> Array | None:
        """Forward, left, up and turn, each from -1 to 1. None until they have been neutral since any trouble."""
        if self_levelling:
            frozen = not self._is_neutral() and now - self._changed_at > self.profile.frozen_after
        else:
            # Centred sticks are no hover here, and there is less time.
            frozen = now - self._changed_at > self.profile.frozen_after / 2
        if frozen or self._is_silent(now):
            self._armed = False
        return self._sticks if self._armed else None

    def trouble(self, now: float) -> str | None:
        """Why the sticks are being ignored."""
        if self._is_silent(now):
            return f"the {self.name} is silent"
        if self._armed:
            return None
        return self._misfit or f"the {self.name} is ignored until its sticks return to neutral"

    def _is_silent(self, now: float) -> bool:
        return now - self._heard_at > self.profile.silent_after

    def _is_neutral(self) -> bool:
        """A transmitter's throttle rests at the bottom, and asks for no more than a landing there."""
        return bool(self._sticks[UP] <= 0 and not self._sticks[[FORWARD, LEFT, TURN]].any())

    def _find_misfit(self) -> str | None:
        if not all(map(math.isfinite, self._axes)):
            return f"the {self.name} sends axes that are not finite"
        for name, stick in self.profile.sticks:
            for control in stick:
                if self._reading(control) is None:
                    return f"the {self.name} has no {control.name} for {name}: choose another profile"
        return None

    def _reading(self, control: Control) -> float | None:
        values, index = (self._buttons, control.button) if control.axis is None else (self._axes, control.axis)
        return values[index] if index is not None and index < len(values) else None

    def _value(self, control: Control) -> float:
        value = self._reading(control) or 0.0
        if control.trigger and control.axis in self._woken_axes:
            value = (1 - value) / 2
        return -value if control.invert else value
