"""Read and write flights, in the format that a file's suffix names. A format's libraries load when it is used."""

from __future__ import annotations

import gzip
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.consistency import find_inconsistencies
from lfd_ros.flights.damage import check_damage
from lfd_ros.flights.faults import list_faults
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.stretches import select_stretch
from lfd_ros.flights.throttle import apply_thrust_curve
from lfd_ros.output import new_file
from lfd_ros.vehicle.file import Vehicle

log = logging.getLogger(__name__)

_BAG_READER = "lfd_ros.flights.formats.bag:read_bag"
_CSV_READER = "lfd_ros.flights.formats.flight_csv:read_csv"
MAPPED_READERS = dict.fromkeys((".csv", ".tsv", ".txt", ".tum"), _CSV_READER) | dict.fromkeys(
    (".mcap", ".db3", ".bag"), _BAG_READER
)
READERS = MAPPED_READERS | {
    ".ulg": "lfd_ros.flights.formats.ulog:read_ulog",
    ".bin": "lfd_ros.flights.formats.dataflash:read_dataflash",
    ".tlog": "lfd_ros.flights.formats.tlog:read_tlog",
}
WRITERS = {
    ".csv": "lfd_ros.flights.formats.flight_csv:write_csv",
    ".mcap": "lfd_ros.flights.formats.ros.writer:write_bag",
}
MAX_LOG_BYTES = 500_000_000
GZIP_SAMPLE_BYTES = 10_000_000  # This much of a gzipped log foretells its unpacked size,
GZIP_MARGIN = 1.25  # to within about this factor.


def read_flight(
    path: str | Path,
    map: str | Path | None = None,
    vehicle: str | Path | Vehicle | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
    mode: str | None = None,
    check: bool = True,
) -> Flight:
    """The flight in a log. What the log does not hold is derived where it can be, and is otherwise NaN.

    `map` is a map file, or the name of a shipped map, for a CSV or a bag with other columns or topics than ours.
    The thrust curve of `vehicle` turns an autopilot's throttle into thrust; without one, the input stays `throttle`.
    `start` and `end`, in seconds after the first row, and `mode` choose a stretch.
    Unless `check` is off, a log whose channels show a wrong unit or frame is refused.
    """
    path, curve = Path(path), Vehicle.load(vehicle).thrust_curve if vehicle else None
    with _reading(path), _unpack(path) as plain:
        flight = replace(_read(plain, map), name=path.name)
    flight = select_stretch(flight, start, end, mode)
    check_damage(flight.damage)
    _warn_of_faults(flight, path)
    for doubt in find_inconsistencies(flight) if check else ():
        if doubt.certain:
            raise LfdError(f"{path}: {doubt.text}. Say so in a map, or read it as it is with --unchecked.")
        log.warning("%s: %s.", path, doubt.text)
    return apply_thrust_curve(flight, curve)


def read_stored_flight(path: Path) -> Flight:
    """A flight CSV in a skill. It is taken as it is, because the skill was learned from just that."""
    with _reading(path):
        _check_size(path, path.stat().st_size)
        flight: Flight = resolve_name(_CSV_READER)(path, is_trusted=True)
    check_damage(flight.damage)
    _warn_of_faults(replace(flight, jumps=()), path)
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


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        # Damaged bytes may be any number, and are dealt with when they have been decoded.
        with np.errstate(all="ignore"):
            yield
    except OSError as error:
        raise LfdError(f"cannot read {path}: {error.strerror or error}") from None


def _warn_of_faults(flight: Flight, path: Path) -> None:
    for fault in list_faults(flight):
        log.warning("%s: %s.", path, fault._replace(place=fault.place.partition(f"{path.name}, ")[2]))


def _read(path: Path, map: str | Path | None) -> Flight:
    size = path.stat().st_size
    if path.is_dir():
        if not (path / "metadata.yaml").is_file():
            raise LfdError(f"{path} is a folder, and not a bag with a metadata.yaml. Name the flights in it.")
        size = sum(file.stat().st_size for file in path.iterdir())
    read = _handler(READERS, path.with_name("bag.db3") if path.is_dir() else path)
    if size == 0:
        raise LfdError(f"{path} is empty")
    _check_size(path, size)
    takes_map = path.is_dir() or path.suffix.lower() in MAPPED_READERS
    if map is not None and not takes_map:
        raise LfdError(f"{path}: a map is for a table or a bag. Read this one without it.")
    if map is None and path.suffix.lower() == ".tum":
        map = "tum"
    flight: Flight = read(path, map) if takes_map else read(path)
    return flight


@contextmanager
def _unpack(path: Path) -> Iterator[Path]:
    """`path`, or a plain copy if it is gzipped."""
    if path.suffix.lower() != ".gz":
        yield path
        return
    _handler(READERS, path.with_suffix(""))
    _check_size(path, path.stat().st_size)
    with TemporaryDirectory(prefix="lfd-") as folder:
        plain = Path(folder) / path.stem
        with plain.open("wb") as copy:
            copy.writelines(_inflate(path))
        try:
            yield plain
        except LfdError as error:
            raise LfdError(str(error).replace(str(plain), str(path))) from None


def _inflate(path: Path) -> Iterator[bytes]:
    """A gzip file ends with its unpacked size, modulo 2³². One that was cut off ends with any number.

    So that size refuses the file only if the part unpacked so far bears it out.
    """
    length = path.stat().st_size
    try:
        with path.open("rb") as file, gzip.open(file) as packed:
            file.seek(max(length - 4, 0))
            stated = int.from_bytes(file.read(), "little")
            file.seek(0)
            while block := packed.read1(2**20):
                unpacked = packed.tell()
                borne_out = unpacked > GZIP_SAMPLE_BYTES and stated < GZIP_MARGIN * unpacked * length / file.tell()
                _check_size(path, max(unpacked, stated if borne_out else 0), "unpacks to at least")
                yield block
    except EOFError:
        log.warning("%s was cut off. It is read as far as it goes.", path)
    except zlib.error as error:
        raise LfdError(f"{path} is damaged: {error}") from None


def _check_size(path: Path, size: int, verb: str = "is") -> None:
    if size > MAX_LOG_BYTES:
        raise LfdError(f"{path} {verb} {size / 1e6:.0f} MB, over the limit of {MAX_LOG_BYTES / 1e6:.0f} MB. Split it.")


def _handler(handlers: dict[str, str], path: Path) -> Any:
    if path.suffix.lower() == ".zstd" and handlers is READERS:
        raise LfdError(
            f"{path} is a compressed part of a ROS 2 bag. Name the folder that holds it and its metadata.yaml"
        )
    if path.suffix.lower() not in handlers:
        raise LfdError(f"{path}: the name of a flight must end in {' or '.join(handlers)}")
    return resolve_name(handlers[path.suffix.lower()])
