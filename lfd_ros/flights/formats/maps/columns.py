"""Maps: which columns of someone else's CSV hold the state and the inputs, and in what frame and units."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import AnyCase, require_known
from lfd_ros.errors import LfdError
from lfd_ros.flights.cleaning import clean_flight
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.formats.csv_table import CsvTable, read_table
from lfd_ros.flights.formats.maps.units import (
    ANGLES,
    FramedMap,
    Lengths,
    Measured,
    Name,
    Speeds,
    TurnRates,
    in_usual_axes,
)
from lfd_ros.geometry.frames import from_euler
from lfd_ros.geometry.state import ORIENTATION


class TimeColumn(Measured):
    """The map's section `time`."""

    units: ClassVar[dict[str, float]] = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
    column: Name


class PositionColumns(Lengths):
    """The map's section `position`: x, y and z."""

    columns: tuple[Name, Name, Name]


class VelocityColumns(Speeds):
    """The map's section `velocity`: x, y and z."""

    columns: tuple[Name, Name, Name]


class RateColumns(TurnRates):
    """The map's section `rates`: about x, y and z."""

    columns: tuple[Name, Name, Name]


class OrientationColumns(Measured):
    """The map's section `orientation`: a quaternion, or roll, pitch and yaw."""

    units: ClassVar[dict[str, float]] = ANGLES
    columns: tuple[Name, ...]
    order: Annotated[Literal["xyzw", "wxyz", "rpy"], AnyCase]
    """It has no default, as a quaternion read in the wrong order is still a rotation."""

    @model_validator(mode="after")
    def _fits_order(self) -> OrientationColumns:
        if len(self.columns) != len(self.order):
            raise LfdError(f"the order {self.order} takes {len(self.order)} columns, not {len(self.columns)}")
        if self.unit and self.order != "rpy":
            raise LfdError("a quaternion has no unit")
        return self

    def quaternions(self, values: Array) -> Array:
        if self.order != "rpy":
            return values[:, [self.order.index(component) for component in "xyzw"]]
        return np.column_stack(from_euler(values.T))


class InputColumn(Measured):
    """(column · times) ^ power."""

    units: ClassVar[dict[str, float]] = RateColumns.units
    column: Name
    times: Name | None = None
    power: PositiveFloat = 1.0

    def values(self, numbers: dict[str, Array], table: CsvTable) -> Array:
        base = self.scale * numbers[self.column] * (numbers[self.times] if self.times else 1.0)
        if self.power % 1 and (base < 0).any():
            place = table.place(int((base < 0).argmax()))
            raise LfdError(f"{place}: {self.column} is negative, and so has no power {self.power:g}")
        return np.asarray(base**self.power)


class ColumnMap(FramedMap):
    """A map of a CSV file."""

    time: TimeColumn = TimeColumn(column="t")
    position: PositionColumns | None = None
    orientation: OrientationColumns | None = None
    velocity: VelocityColumns | None = None
    rates: RateColumns | None = None
    inputs: dict[Name, InputColumn] | None = None

    def read(self, path: Path) -> Flight:
        table, inputs = read_table(path, self.time.column), self.inputs or {}
        channels = {channel: section for channel in CHANNELS if (section := getattr(self, channel))}
        wanted = [self.time.column, *(name for section in channels.values() for name in section.columns)]
        wanted += [name for each in inputs.values() for name in (each.column, each.times) if name]
        try:
            require_known("column", wanted, table.names)
        except LfdError as error:
            raise LfdError(f"{path} does not fit the map: {error}") from None
        numbers = table.numbers(wanted)

        states = np.full((len(table.lines), 13), np.nan)
        for channel, section in channels.items():
            values = section.scale * np.column_stack([numbers[name] for name in section.columns])
            values = section.quaternions(values) if channel == "orientation" else values
            frame = getattr(section, "frame", None)
            states[:, CHANNELS[channel]] = in_usual_axes(channel, frame, values, states[:, ORIENTATION])
        signals = {name: each.values(numbers, table) for name, each in inputs.items()}
        # Dividing by a whole number gives the nearest double, which multiplying by 0.001 does not.
        times = numbers[self.time.column] / round(1 / self.time.scale)
        columns = np.reshape(list(signals.values()), (len(signals), len(times))).T
        return clean_flight(self.in_our_frames(Flight(times, states, columns, tuple(signals), path.name)), table.place)
