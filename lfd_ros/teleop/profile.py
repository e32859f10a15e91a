"""Which axis and button of a device does what."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from lfd_ros.documents import AnyCase, Section, read_yaml, shipped_or_file, validated
from lfd_ros.errors import LfdError


class Control(Section):
    """One axis or one button of a `sensor_msgs/Joy`."""

    axis: NonNegativeInt | None = None
    button: NonNegativeInt | None = None
    invert: bool = False
    trigger: bool = False
    """The axis rests at 1 and is pressed to -1, but reads 0 until it is first pressed."""
    label: str = ""
    """What the screen calls it."""

    @model_validator(mode="after")
    def _is_one_thing(self) -> Control:
        if (self.axis is None) == (self.button is None):
            raise LfdError("give either an axis or a button")
        return self

    @property
    def name(self) -> str:
        return self.label or (f"button {self.button}" if self.axis is None else f"axis {self.axis}")


def _listed(controls: Any) -> Any:
    return controls if isinstance(controls, list | tuple) else [controls]


Stick = Annotated[tuple[Control, ...], BeforeValidator(_listed), Field(min_length=1)]
"""The sum of its controls, so that two triggers can make one stick."""


class Sticks(Section):
    """The controls behind each of the four sticks."""

    forward: Stick
    left: Stick
    up: Stick
    turn: Stick


class Buttons(Section):
    """The control behind each action, if it has one."""

    record: Control | None = None
    discard: Control | None = None
    learn: Control | None = None
    hand_over: Control | None = None
    mode: Control | None = None


class Profile(Section):
    """The contents of a gamepad's profile."""

    layout: Annotated[Literal["controller", "joystick"], AnyCase] = "controller"
    """SDL's numbering, which is the same for every gamepad that it knows, or the device's own."""
    sticks: Sticks
    buttons: Buttons = Buttons()
    dead_zone: float = Field(default=0.1, ge=0.0, le=0.5)
    expo: float = Field(default=0.3, ge=0.0, le=1.0)
    speed: PositiveFloat = 4.0
    """At full stick in assisted mode, in m/s."""
    rate: PositiveFloat = 7.0
    """At full stick in rate mode, in rad/s."""
    silent_after: PositiveFloat = 0.5
    """A device that sends nothing for this many seconds is lost."""
    frozen_after: PositiveFloat = 3.0
    """A device whose readings do not change at all for this many seconds has lost its link."""

    @model_validator(mode="after")
    def _uses_each_control_once(self) -> Profile:
        users: dict[tuple[int | None, int | None, bool], str] = {}
        for name, control in self.controls:
            # The two ends of a switch may be two buttons.
            end = control.invert and control.axis is not None and name in Buttons.model_fields
            if (other := users.setdefault((control.axis, control.button, end), name)) != name:
                raise LfdError(f"{other} and {name} both use {control.name}")
        return self

    @property
    def controls(self) -> list[tuple[str, Control]]:
        sticks = [(name, control) for name, stick in self.sticks for control in stick]
        return sticks + [(name, control) for name, control in self.buttons if control]

    @classmethod
    def load(cls, profile: str | Path) -> Profile:
        """Read a profile's file, or the shipped profile of that name."""
        path = shipped_or_file("gamepad", profile)
        return validated(cls, read_yaml(path), path)
