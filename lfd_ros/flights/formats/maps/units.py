"""What the maps of CSV files and of bags share: frames and units."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator, field_validator, model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import AnyCase, Section, read_yaml, require_known, shipped_or_file, validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS, THROTTLE_NAMES, Flight
from lfd_ros.flights.formats.csv_table import column_name
from lfd_ros.geometry.frames import convert_channel
from lfd_ros.geometry.quaternion import to_body, to_world
from lfd_ros.geometry.state import COMMAND_NAMES

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
ANGLES = {"rad": 1.0, "deg": math.pi / 180}

Name = Annotated[str, AfterValidator(column_name)]
Axes = Annotated[Literal["world", "body"], AnyCase]
Loaded = TypeVar("Loaded", bound="FramedMap")


class Measured(Section):
    """A section of a map that may name a unit."""

    units: ClassVar[dict[str, float]]
    """Each unit in SI."""

    unit: Annotated[str, AnyCase] | None = None

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        require_known("unit", [unit], cls.units)
        return unit

    @property
    def scale(self) -> float:
        return self.units[self.unit] if self.unit else 1.0


class Lengths(Measured):
    """A section in a unit of length."""

    units: ClassVar[dict[str, float]] = LENGTHS


class Speeds(Measured):
    """A section in a unit of speed, along the world's axes or the body's."""

    units: ClassVar[dict[str, float]] = {f"{unit}/s": scale for unit, scale in LENGTHS.items()} | {"km/h": 1 / 3.6}
    frame: Axes | None = None


class TurnRates(Measured):
    """A section in a unit of angular rate, about the body's axes or the world's."""

    units: ClassVar[dict[str, float]] = {f"{unit}/s": scale for unit, scale in ANGLES.items()}
    frame: Axes = "body"


class FramedMap(Section):
    """What every map has: the log's frame, ENU or NED."""

    frame: Annotated[Literal["enu", "ned"], AnyCase] = "enu"

    @model_validator(mode="wrap")
    @classmethod
    def _frame_not_blank(cls, data: Any, validate: Callable[[Any], FramedMap]) -> FramedMap:
        if isinstance(data, dict) and data.get("frame", "enu") is None:
            raise LfdError("frame has no value. Write enu or ned.")
        return validate(data)

    @field_validator("inputs", mode="before", check_fields=False)
    @classmethod
    def _distinct_names(cls, inputs: Any) -> Any:
        if isinstance(inputs, dict) and len({column_name(str(name)) for name in inputs}) < len(inputs):
            raise LfdError(f"two of {', '.join(map(str, inputs))} differ only in letter case or spaces")
        return inputs

    @classmethod
    def load(cls: type[Loaded], name: str | Path) -> Loaded:
        """Read a map file, or the shipped map of that name."""
        path = shipped_or_file("map", name)
        return validated(cls, read_yaml(path), path)

    def in_our_frames(self, flight: Flight) -> Flight:
        """From a flight whose velocity is in the world frame and whose rates are in the body's."""
        if self.frame == "enu":
            return flight
        states = np.vstack(
            [convert_channel(channel, flight.states[:, columns].T) for channel, columns in CHANNELS.items()]
        )
        inputs = flight.inputs.copy()
        for names in (COMMAND_NAMES, THROTTLE_NAMES):
            if set(flight.input_names) == set(names):
                order = [flight.input_names.index(name) for name in names]
                inputs[:, order] = np.column_stack(convert_channel("command", inputs[:, order].T))
        return replace(flight, states=states.T.copy(), inputs=inputs)


def in_usual_axes(channel: str, frame: str | None, values: Array, orientations: Array) -> Array:
    """A velocity in the world frame, or rates in the body's, from values in `frame`."""
    if (channel, frame) not in (("velocity", "body"), ("rates", "world")):
        return values
    if np.isnan(orientations).all():
        raise LfdError(f"the map gives the {channel} in the {frame} frame, which needs an orientation too")
    unit = orientations / np.maximum(np.linalg.norm(orientations, axis=1, keepdims=True), 1e-9)
    return np.column_stack((to_world if channel == "velocity" else to_body)(unit.T, values.T))
