"""Read and write flights, in the format that a file's suffix names. A format's libraries load when it is used."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.output import new_file

READERS = {".csv": "flight_csv.read_csv", ".mcap": "bag.read_bag"}
WRITERS = {".csv": "flight_csv.write_csv", ".mcap": "bag.write_bag"}
LARGEST_LOG = 500_000_000


def read_flight(path: str | Path, map: str | Path | None = None) -> Flight:
    """The flight in a log. What the log does not hold is derived where it can be, and is otherwise NaN.

    `map` is a map file, or the name of a shipped map, for a CSV with other columns than ours.
    """
    path = Path(path)
    try:
        size = path.stat().st_size
        if path.is_dir():
            raise LfdError(f"{path} is a folder. Name the flights in it.")
        read = _handler(READERS, path) if map is None else _mapped_reader(path, map)
        if size == 0:
            raise LfdError(f"{path} is empty")
        if size > LARGEST_LOG:
            raise LfdError(f"{path} is {size / 1e6:.0f} MB, over the limit of {LARGEST_LOG / 1e6:.0f} MB. Split it.")
        flight: Flight = read(path)
    except OSError as error:
        raise LfdError(f"cannot read {path}: {error.strerror or error}") from None
    return flight


def write_flight(flight: Flight, path: str | Path, force: bool = False) -> None:
    """Write the whole file, or nothing. An existing file is replaced only with `force`."""
    path = Path(path)
    write = _handler(WRITERS, path)
    if len(flight) == 0 or not np.isfinite(flight.times).all() or (np.diff(flight.times) <= 0).any():
        raise LfdError(f"cannot write {path}: {flight.name} needs at least one row, and times that increase")
    if np.isinf(flight.states).any() or np.isinf(flight.inputs).any():
        raise LfdError(f"cannot write {path}: {flight.name} holds infinite values")
    with new_file(path, force) as draft:
        write(flight, draft)


def _mapped_reader(path: Path, map: str | Path) -> Any:
    from lfd_ros.flights.maps import ColumnMap

    if path.suffix.lower() != ".csv":
        raise LfdError(f"{path}: a map names the columns of a .csv file. Read this one without it.")
    return ColumnMap.load(map).read


def _handler(handlers: dict[str, str], path: Path) -> Any:
    if path.suffix.lower() not in handlers:
        raise LfdError(f"{path}: the name of a flight must end in {' or '.join(handlers)}")
    module, function = handlers[path.suffix.lower()].split(".")
    return getattr(import_module(f"lfd_ros.flights.{module}"), function)
