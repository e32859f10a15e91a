"""What the maps of CSV files and of bags share: frames and units."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import AnyCase, Section, read_yaml, require_known, shipped_or_file, validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS, THROTTLE_NAMES, Flight
from lfd_ros.flights.formats.csv_header import column_name
from lfd_ros.geometry.frames import convert_channel, convert_y_up, from_euler, from_geodetic
from lfd_ros.geometry.quaternion import conjugate, multiply, to_body, to_world
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, RATES

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
ANGLES = {"rad": 1.0, "deg": math.pi / 180}

CONVERSIONS = {"ned": convert_channel, "y_up": convert_y_up}

Name = Annotated[str, AfterValidator(column_name)]
Spelled = BeforeValidator(lambda word: column_name(str(word).replace("-", " ")))
Axes = Annotated[Literal["world", "body"], AnyCase]
Loaded = TypeVar("Loaded", bound="FramedMap")


class Measured(Section):
    """A section of a map that may name a unit."""

    units: ClassVar[dict[str, float]]
    """Each unit in SI."""

    unit: Annotated[str, AnyCase] | None = None
    scale: float | tuple[float, ...] = 1.0
    offset: float | tuple[float, ...] = 0.0
    """The value in `unit` is the log's times `scale`, plus `offset`. Each is one number, or one for each column."""

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        require_known("unit", [unit], cls.units)
        return unit

    @property
    def factor(self) -> float:
        """From `unit` to SI."""
        return self.units[self.unit] if self.unit else 1.0

    def rescale(self, values: Array) -> Array:
        """The log's `values`, (N, columns), in `unit`."""
        for key, numbers in ("scale", self.scale), ("offset", self.offset):
            if np.size(numbers) not in (1, values.shape[1]):
                raise LfdError(f"in the map, {key} takes one number or {values.shape[1]}, not {np.size(numbers)}")
        return np.asarray(values * self.scale + self.offset)

    def convert(self, values: Array) -> Array:
        """The log's `values`, (N, columns), in SI units."""
        return self.factor * self.rescale(values)


class Times(Measured):
    """A section in a unit of time."""

    units: ClassVar[dict[str, float]] = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

    def convert(self, values: Array) -> Array:
        # Dividing by a whole number gives the nearest double, which multiplying by 0.001 does not.
        return self.rescale(values) / round(1 / self.factor)


class Lengths(Measured):
    """A section in a unit of length."""

    units: ClassVar[dict[str, float]] = LENGTHS
    geodetic: bool = False
    """Whether the three are latitude and longitude, in degrees, and the altitude."""
    origin: tuple[float, float, float] | None = None
    """Those of the frame's origin, with the altitude in m. By default they are the first fix."""

    @model_validator(mode="after")
    def _origin_is_geodetic(self) -> Lengths:
        if self.origin and not self.geodetic:
            raise LfdError("origin goes with geodetic: true. To move other positions, use offset")
        return self

    def convert(self, values: Array) -> Array:
        """Geodetic ones become east, north and up, whatever the map's frame is."""
        if not self.geodetic:
            return super().convert(values)
        places = self.rescale(values) * (1.0, 1.0, self.factor)
        # A receiver with no fix sends zeros.
        places[~values[:, :2].any(axis=1)] = np.nan
        if not len(fixes := places[np.isfinite(places).all(axis=1)]):
            return places
        if (latitude := np.median(np.abs(fixes[:, 0]))) > 90:
            raise LfdError(
                f"a latitude of {latitude:g} is not in degrees. Give the position a scale, as [1e-7, 1e-7, 1]"
            )
        return np.column_stack(from_geodetic(places.T, self.origin or fixes[0]))


class Speeds(Measured):
    """A section in a unit of speed, along the world's axes or the body's."""

    units: ClassVar[dict[str, float]] = {f"{unit}/s": scale for unit, scale in LENGTHS.items()} | {"km/h": 1 / 3.6}
    frame: Axes | None = None


class TurnRates(Measured):
    """A section in a unit of angular rate, about the body's axes or the world's."""

    units: ClassVar[dict[str, float]] = {f"{unit}/s": scale for unit, scale in ANGLES.items()}
    frame: Axes = "body"


class FramedMap(Section):
    """What every map has: the log's frames."""

    frame: Annotated[Literal["enu", "ned", "y_up"], Spelled] = "enu"
    mounting: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The roll, pitch and yaw of the logged body on the vehicle, in degrees and in the log's own convention."""

    @model_validator(mode="wrap")
    @classmethod
    def _frame_not_blank(cls, data: Any, validate: Callable[[Any], FramedMap]) -> FramedMap:
        if isinstance(data, dict) and data.get("frame", "enu") is None:
            raise LfdError("frame has no value. Write enu, ned or y_up.")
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
        states, inputs = flight.states.copy(), flight.inputs.copy()
        if any(self.mounting):
            mounting = from_euler(np.radians(self.mounting))
            states[:, ORIENTATION] = np.column_stack(multiply(flight.orientations.T, conjugate(mounting)))
            states[:, RATES] = np.column_stack(to_world(mounting, flight.rates.T))
        if convert := CONVERSIONS.get(self.frame):
            is_enu = getattr(getattr(self, "position", None), "geodetic", False)
            for channel, columns in list(CHANNELS.items())[is_enu:]:
                states[:, columns] = np.column_stack(convert(channel, states[:, columns].T))
            for names in (COMMAND_NAMES, THROTTLE_NAMES):
                if set(flight.input_names) == set(names):
                    order = [flight.input_names.index(name) for name in names]
                    inputs[:, order] = np.column_stack(convert("command", inputs[:, order].T))
        return replace(flight, states=states, inputs=inputs)


def in_usual_axes(channel: str, frame: str | None, values: Array, orientations: Array) -> Array:
    """A velocity in the world frame, or rates in the body's, from values in `frame`."""
    if (channel, frame) not in (("velocity", "body"), ("rates", "world")):
        return values
    if np.isnan(orientations).all():
        raise LfdError(f"the map gives the {channel} in the {frame} frame, which needs an orientation too")
    unit = orientations / np.maximum(np.linalg.norm(orientations, axis=1, keepdims=True), 1e-9)
    return np.column_stack((to_world if channel == "velocity" else to_body)(unit.T, values.T))
