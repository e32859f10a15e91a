"""The flight CSV: `t`, the state's columns, then `u_NAME` for each input."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.documents import validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.cleaning import clean_flight, complete_flight
from lfd_ros.flights.flight import CHANNELS, FLIERS, Flight, mode_changes
from lfd_ros.flights.formats.csv_header import find_header
from lfd_ros.flights.formats.csv_table import CsvTable, read_table, write_table
from lfd_ros.flights.formats.maps.columns import ColumnMap, advise_map
from lfd_ros.flights.jumps import mask_jumps
from lfd_ros.flights.origin import list_fliers, make_setpoints
from lfd_ros.geometry.state import STATE_NAMES
from lfd_ros.vehicle.thrust_curve import ThrustCurve

log = logging.getLogger(__name__)

# The points of the thrust curve that a flight went through are in the first rows of these columns.
CURVE_COLUMNS = {"throttle": "curve_throttle", "thrust": "curve_thrust"}
SETPOINT_COLUMNS = tuple(f"setpoint_{name}" for name in STATE_NAMES)
ORIGIN_COLUMNS = ("simulated", "flown_by", "landed", *SETPOINT_COLUMNS)


def read_csv(path: Path, map: str | Path | None = None, is_trusted: bool = False) -> Flight:
    """A flight CSV, or with a `map` someone else's table. One that `is_trusted` keeps its times and its spikes."""
    if map is not None:
        return mask_jumps(ColumnMap.load(map).read(path))
    table = read_flight_table(path)
    flight = flight_from_table(table, (*CURVE_COLUMNS.values(), *ORIGIN_COLUMNS), is_trusted)
    flight = mask_jumps(_with_origin(flight, table))
    columns = table.numbers([name for name in CURVE_COLUMNS.values() if name in table.names])
    points = {
        key: columns[name][np.isfinite(columns[name])].tolist()
        for key, name in CURVE_COLUMNS.items()
        if name in columns
    }
    if not any(points.values()):
        return flight
    return replace(flight, thrust_curve=validated(ThrustCurve, points, f"{path}, the thrust curve"))


def write_csv(flight: Flight, path: Path) -> None:
    """Every number comes back exactly."""
    columns = flight_columns(flight) | _origin_columns(flight)
    if (curve := flight.thrust_curve) and (empty := len(flight) - len(curve.thrust)) >= 0:
        columns |= {name: np.r_[getattr(curve, key), np.full(empty, np.nan)] for key, name in CURVE_COLUMNS.items()}
    write_table(columns, path)


def read_flight_table(path: Path) -> CsvTable:
    """Raises, with what a map must say, unless it has our column of times."""
    if (header := find_header(path, "t")) is None or "t" not in header.names:
        raise LfdError(f"{path}: no header with a column named t. {advise_map(path)}")
    return read_table(path, header)


def flight_from_table(table: CsvTable, read_elsewhere: tuple[str, ...], is_trusted: bool) -> Flight:
    """Columns that a flight does not have are skipped, with a warning unless they are `read_elsewhere`."""
    for channel, columns in CHANNELS.items():
        missing = [name for name in STATE_NAMES[columns] if name not in table.names]
        if 0 < len(missing) < len(STATE_NAMES[columns]):
            raise LfdError(
                f"{table.path} has no column {' or '.join(missing)}: {channel} takes {', '.join(STATE_NAMES[columns])}"
            )
    inputs = [name for name in table.names if name.startswith("u_")]
    numbers = table.numbers(["t", *(name for name in STATE_NAMES if name in table.names), *inputs])
    unknown = np.full(len(table.lines), np.nan)
    values = np.column_stack([numbers.get(name, unknown) for name in (*STATE_NAMES, *inputs)])
    input_names = tuple(name.removeprefix("u_") for name in inputs)
    times, damage = numbers["t"], table.find_damage(numbers["t"])
    raw = Flight(times, values[:, :13], values[:, 13:], input_names, table.path.name, damage=damage)
    flight = complete_flight(clean_flight(raw, table.place, is_trusted=is_trusted))
    if unused := [name for name in table.names if name and name not in (*numbers, *read_elsewhere)]:
        more = f" and {len(unused) - 6} more" if len(unused) > 6 else ""
        log.warning("%s: skipped columns that a flight does not have: %s%s", table.path, ", ".join(unused[:6]), more)
    return flight


def flight_columns(flight: Flight) -> dict[str, Array]:
    """The columns of `flight` by name, without the channels that it does not hold."""
    groups = [(list(STATE_NAMES[columns]), flight.states[:, columns]) for columns in CHANNELS.values()]
    groups.append(([f"u_{name}" for name in flight.input_names], flight.inputs))
    columns = {"t": flight.times}
    for names, values in groups:
        if not np.isnan(values).all():
            columns.update(zip(names, values.T, strict=True))
    return columns


def _origin_columns(flight: Flight) -> dict[str, Array]:
    columns = {}
    if flight.origin != "unknown":
        columns["simulated"] = np.full(len(flight), float(flight.origin == "simulated"))
    if list_fliers(flight):
        starts, names = zip(*flight.modes, strict=True)
        indices = np.array([FLIERS.index(name) for name in names], dtype=float)
        columns["flown_by"] = indices[np.searchsorted(starts[1:], flight.times, side="right")]
    if not np.isnan(landed := flight.find_landed(flight.times)).all():
        columns["landed"] = landed
    if flight.setpoints:
        columns |= zip(SETPOINT_COLUMNS, flight.setpoints.resampled(flight.times).states.T, strict=True)
    return columns


def _with_origin(flight: Flight, table: CsvTable) -> Flight:
    if not (names := [name for name in ORIGIN_COLUMNS if name in table.names]):
        return flight
    columns = table.numbers(["t", *names])
    times, unknown = columns["t"], np.full(len(table.lines), np.nan)
    simulated, fliers, landed, *setpoints = (columns.get(name, unknown) for name in ORIGIN_COLUMNS)
    for name, values, count in ("simulated", simulated, 2), ("landed", landed, 2), ("flown_by", fliers, len(FLIERS)):
        if (wrong := ~np.isnan(values) & ~np.isin(values, range(count))).any():
            raise LfdError(f"{table.place(int(wrong.argmax()))}: {name} must be a whole number from 0 to {count - 1}")
    known, timed = ~np.isnan(fliers + times), np.isfinite(times) & ("landed" in columns)
    said = [None if flag < 0 else bool(flag) for flag in np.nan_to_num(landed[timed], nan=-1).tolist()]
    return replace(
        flight,
        origin="simulated" if (simulated == 1).any() else "real" if (simulated == 0).any() else "unknown",
        modes=mode_changes(zip(times[known], (FLIERS[int(index)] for index in fliers[known]), strict=True)),
        landed=mode_changes(zip(times[timed], said, strict=True)),
        setpoints=make_setpoints(times, np.column_stack(setpoints)),
    )
