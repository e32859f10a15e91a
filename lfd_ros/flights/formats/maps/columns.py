"""Maps: which columns of someone else's CSV hold the state and the inputs, and in what frame and units."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import CONFIG, AnyCase, require_known
from lfd_ros.errors import LfdError
from lfd_ros.flights.cleaning import clean_flight, complete_flight
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.formats.csv_header import MAX_LINES, UNIT, Header, assume_header, find_header
from lfd_ros.flights.formats.csv_table import CsvTable, read_table
from lfd_ros.flights.formats.maps.units import (
    ANGLES,
    FramedMap,
    Lengths,
    Measured,
    Name,
    Speeds,
    Times,
    TurnRates,
    in_usual_axes,
)
from lfd_ros.geometry.frames import from_euler
from lfd_ros.geometry.state import ORIENTATION

UNIT_WORDS = {"meters": "m", "centimeters": "cm", "millimeters": "mm"}


class TimeColumn(Times):
    """The map's section `time`."""

    column: Name


class PositionColumns(Lengths):
    """The map's section `position`: x, y and z."""

    columns: tuple[Name, Name, Name]
    unit_from: Name | None = None
    """A cell above the header, whose neighbour names the unit."""

    def with_unit_of(self, header: Header) -> PositionColumns:
        if not self.unit_from:
            return self
        word = header.find_setting(self.unit_from)
        require_known("unit", [unit := UNIT_WORDS.get(word, word)], self.units)
        return self.model_copy(update={"unit": unit})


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
        base = self.convert(numbers[self.column][:, None])[:, 0] * (numbers[self.times] if self.times else 1.0)
        if self.power % 1 and (base < 0).any():
            place = table.place(int((base < 0).argmax()))
            raise LfdError(f"{place}: {self.column} is negative, and so has no power {self.power:g}")
        return np.asarray(base**self.power)


class ColumnMap(FramedMap):
    """A map of a CSV file."""

    header: tuple[Name, ...] | None = None
    """The names of all columns, for a file that has none."""
    time: TimeColumn = TimeColumn(column="t")
    position: PositionColumns | None = None
    orientation: OrientationColumns | None = None
    velocity: VelocityColumns | None = None
    rates: RateColumns | None = None
    inputs: dict[Name, InputColumn] | None = None

    @property
    def columns(self) -> list[str]:
        names = [name for channel in CHANNELS if (section := getattr(self, channel)) for name in section.columns]
        inputs = [name for each in (self.inputs or {}).values() for name in (each.column, each.times) if name]
        return [self.time.column, *names, *inputs]

    def find_header(self, path: Path) -> Header | None:
        return assume_header(path, self.header) if self.header else find_header(path, self.time.column)

    def find_contradiction(self, path: Path) -> str | None:
        """A column that the file itself names with another axis, place or unit of time than `header` assumes."""
        if not self.header or not (own := find_header(path)) or len(own.names) != len(self.header):
            return None
        for name, assumed in zip(own.names, self.header, strict=True):
            bare, unit = UNIT.sub("", name), UNIT.search(name)
            axes = {bare[-1:], assumed[-1:]}
            is_other = (bare != assumed and bare in self.header) or (len(axes) == 2 and axes <= set("wxyz"))
            if assumed == self.time.column and unit and unit[1] in self.time.units:
                is_other |= self.time.scale == 1 and self.time.units[unit[1]] != self.time.factor
            if is_other:
                return f"it has {name} where the map's header has {assumed}"
        return None

    def read(self, path: Path) -> Flight:
        if (header := self.find_header(path)) is None:
            lack = (
                f"row of {len(self.header)} numbers"
                if self.header
                else f"header with a column named {self.time.column}"
            )
            raise LfdError(f"{path} does not fit the map: it has no {lack}. {advise_map(path)}")
        if contradiction := self.find_contradiction(path):
            raise LfdError(f"{path} does not fit the map: {contradiction}. {advise_map(path)}")
        table = read_table(path, header)
        numbers, states = table.numbers(self.columns), np.full((len(table.lines), 13), np.nan)
        times = self.time.convert(numbers[self.time.column][:, None])[:, 0]
        for channel, columns in CHANNELS.items():
            if section := getattr(self, channel):
                section = section.with_unit_of(header) if channel == "position" else section
                values = section.convert(np.column_stack([numbers[name] for name in section.columns]))
                values = section.quaternions(values) if channel == "orientation" else values
                frame = getattr(section, "frame", None)
                states[:, columns] = in_usual_axes(channel, frame, values, states[:, ORIENTATION])
        signals = {name: each.values(numbers, table) for name, each in (self.inputs or {}).items()}
        inputs = np.reshape(list(signals.values()), (len(signals), len(times))).T
        raw = Flight(times, states, inputs, tuple(signals), path.name, damage=table.find_damage(times))
        return complete_flight(clean_flight(self.in_our_frames(raw), table.place))


def advise_map(path: Path) -> str:
    """The columns of a table that cannot be read, and the map that it needs."""
    header, fitting, assumed = find_header(path), [], ""
    for file in sorted((CONFIG / "maps").glob("*.yaml")):
        shipped = ColumnMap.load(file)
        # Names that a map assumes are no evidence against those that the file has.
        is_assumed = shipped.header and header and not header.has(shipped.columns[1])
        if is_assumed or shipped.find_contradiction(path):
            continue
        if (found := shipped.find_header(path)) and all(map(found.has, shipped.columns)):
            fitting.append(f"--map {file.stem}")
            assumed = f"It names no columns, so check that they are {found.describe()}. "
    columns = f"Its columns are {header.describe()}. " if header else assumed
    if fitting:
        return f"{columns}Read it with {' or '.join(fitting)}"
    if header:
        return f"{columns}Give --map a file such as: time: {{column: NAME, unit: s}}, position: {{columns: [X, Y, Z]}}"
    return (
        f"It must be UTF-8 text with a header in its first {MAX_LINES} rows. "
        "If it has none, name its columns in a map, as header: [t, x, y, z]"
    )
