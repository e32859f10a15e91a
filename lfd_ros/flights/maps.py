"""Maps: which columns of someone else's CSV hold the state and the inputs, and in what frame and units."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, PositiveFloat, field_validator, model_validator
from scipy.spatial.transform import Rotation

from lfd_ros.arrays import Array
from lfd_ros.documents import Section, read_yaml, require_known, validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.cleaning import cleaned
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.table import Table, column_name, read_table
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, POSITION, RATES, VELOCITY

SHIPPED = Path(__file__).parents[1] / "config" / "maps"
LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}
ANGLES = {"rad": 1.0, "deg": math.pi / 180}
NED_TO_ENU = (math.sqrt(0.5), math.sqrt(0.5), 0.0, 0.0)
FLU_TO_FRD = (1.0, 0.0, 0.0, 0.0)

Name = Annotated[str, AfterValidator(column_name)]
AnyCase = BeforeValidator(lambda word: str(word).strip().lower())


class Measured(Section):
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


class Time(Measured):
    units: ClassVar = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
    column: Name


class Position(Measured):
    units: ClassVar = LENGTHS
    columns: tuple[Name, Name, Name]


class Velocity(Position):
    units: ClassVar = {f"{unit}/s": scale for unit, scale in LENGTHS.items()}


class Rates(Position):
    units: ClassVar = {f"{unit}/s": scale for unit, scale in ANGLES.items()}


class Orientation(Measured):
    units: ClassVar = ANGLES
    columns: tuple[Name, ...]
    order: Annotated[Literal["xyzw", "wxyz", "rpy"], AnyCase]
    """It has no default, as a quaternion read in the wrong order is still a rotation."""

    @model_validator(mode="after")
    def _fits_order(self) -> Orientation:
        if len(self.columns) != len(self.order):
            raise LfdError(f"the order {self.order} takes {len(self.order)} columns, not {len(self.columns)}")
        if self.unit and self.order != "rpy":
            raise LfdError("a quaternion has no unit")
        return self

    def quaternions(self, values: Array) -> Array:
        if self.order != "rpy":
            return values[:, [self.order.index(component) for component in "xyzw"]]
        quaternions, known = np.full((len(values), 4), np.nan), np.isfinite(values).all(axis=1)
        if known.any():
            quaternions[known] = Rotation.from_euler("xyz", values[known]).as_quat()
        return quaternions


class Input(Measured):
    """(column · times) ^ power."""

    units: ClassVar = Rates.units
    column: Name
    times: Name | None = None
    power: PositiveFloat = 1.0

    def values(self, numbers: dict[str, Array], table: Table) -> Array:
        base = self.scale * numbers[self.column] * (numbers[self.times] if self.times else 1.0)
        if self.power % 1 and (base < 0).any():
            place = table.place(int((base < 0).argmax()))
            raise LfdError(f"{place}: {self.column} is negative, and so has no power {self.power:g}")
        return np.asarray(base**self.power)


class ColumnMap(Section):
    frame: Annotated[Literal["enu", "ned"], AnyCase] = "enu"
    time: Time = Time(column="t")
    position: Position | None = None
    orientation: Orientation | None = None
    velocity: Velocity | None = None
    rates: Rates | None = None
    inputs: dict[Name, Input] | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _frame_not_blank(cls, data: Any, validate: Callable[[Any], ColumnMap]) -> ColumnMap:
        if isinstance(data, dict) and data.get("frame", "enu") is None:
            raise LfdError("frame has no value. Write enu or ned.")
        return validate(data)

    @field_validator("inputs", mode="before")
    @classmethod
    def _distinct_names(cls, inputs: Any) -> Any:
        if isinstance(inputs, dict) and len({column_name(str(name)) for name in inputs}) < len(inputs):
            raise LfdError(f"two of {', '.join(map(str, inputs))} differ only in letter case or spaces")
        return inputs

    @classmethod
    def load(cls, name: str | Path) -> ColumnMap:
        """Read a map file, or the shipped map of that name."""
        shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
        path = shipped.get(str(name), Path(name))
        if not path.is_file():
            raise LfdError(f"the map {str(name)!r} is neither a file nor one of those shipped: {', '.join(shipped)}")
        return validated(cls, read_yaml(path), path)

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
            states[:, CHANNELS[channel]] = section.quaternions(values) if channel == "orientation" else values
        signals = {name: each.values(numbers, table) for name, each in inputs.items()}
        if self.frame == "ned":
            states = _from_ned(states)
            if set(signals) == set(COMMAND_NAMES):
                signals |= {name: -signals[name] for name in ("wy", "wz")}
        # Dividing by a whole number gives the nearest double, which multiplying by 0.001 does not.
        times = numbers[self.time.column] / round(1 / self.time.scale)
        columns = np.reshape(list(signals.values()), (len(signals), len(times))).T
        return cleaned(Flight(times, states, columns, tuple(signals), path.name), table.place)


def _from_ned(states: Array) -> Array:
    """From a north-east-down world and a forward-right-down body."""
    ours = np.empty_like(states)
    for vector in (POSITION, VELOCITY):
        ours[:, vector] = states[:, vector][:, [1, 0, 2]] * (1, 1, -1)
    ours[:, ORIENTATION] = np.array(multiply(multiply(NED_TO_ENU, states[:, ORIENTATION].T), FLU_TO_FRD)).T
    ours[:, RATES] = states[:, RATES] * (1, -1, -1)
    return ours
