"""The options of every command that reads logs."""

import inspect
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lfd_ros.errors import LfdError

if TYPE_CHECKING:
    from lfd_ros.flights.flight import Flight
    from lfd_ros.vehicle.file import Vehicle

log = logging.getLogger(__name__)

CurveOf = Annotated[
    str | None, typer.Option("--vehicle", metavar="V", help="The vehicle whose thrust curve converts a log's throttle.")
]


@dataclass(frozen=True)
class Logs:
    """Which part of each log to read, and how."""

    map: Annotated[
        str | None,
        typer.Option("--map", metavar="MAP", help="A map file, or a shipped map, for other columns or topics."),
    ] = None
    start: Annotated[
        float | None, typer.Option("--from", metavar="S", min=0, help="Start this long after a log's first row.")
    ] = None
    end: Annotated[
        float | None, typer.Option("--to", metavar="S", min=0, help="End this long after a log's first row.")
    ] = None
    mode: Annotated[
        str | None, typer.Option("--mode", metavar="MODES", help="Keep only these flight modes, such as acro,loiter.")
    ] = None
    laps: Annotated[bool, typer.Option("--laps", help="Split each log into its repeated laps.")] = False
    unchecked: Annotated[
        bool, typer.Option("--unchecked", help="Read a log even if its units or frames look wrong.")
    ] = False

    def one(self, path: Path, vehicle: "str | Vehicle | None" = None) -> "Flight":
        """The chosen stretches of a log, with gaps between them."""
        from lfd_ros.flights.formats import read_flight

        if isinstance(vehicle, str):
            from lfd_ros.vehicle.file import Vehicle

            vehicle = Vehicle.load(vehicle)
        return read_flight(
            path, self.map, vehicle, start=self.start, end=self.end, mode=self.mode, check=not self.unchecked
        )

    def split(self, flight: "Flight") -> "list[Flight]":
        """Its laps if they were asked for, or else each time that it was in the chosen modes."""
        from lfd_ros.flights.laps import laps
        from lfd_ros.flights.stretches import split_by_mode

        if self.laps:
            return laps(flight)
        return split_by_mode(flight, self.mode) if self.mode else [flight]

    def all(self, paths: Iterable[Path], vehicle: "str | Vehicle | None" = None) -> "list[Flight]":
        """A log with no laps is left out, unless all are."""
        parts, refusals = [], []
        for path in paths:
            flight = self.one(path, vehicle)
            try:
                parts += self.split(flight)
            except LfdError as error:
                refusals.append(error)
        if refusals and not parts:
            raise refusals[0]
        for refusal in refusals:
            log.warning("%s It is left out.", refusal)
        return parts


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Show the fields of `Logs` as options, in place of the command's parameter `logs`."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "logs"]
    shared = inspect.signature(Logs).parameters.values()
    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*own, *shared)]

    @wraps(command)
    def run(**arguments: Any) -> None:
        logs = Logs(**{field.name: arguments.pop(field.name) for field in fields(Logs)})
        command(logs=logs, **arguments)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def check_output(out: Path, sources: Iterable[Path], force: bool) -> None:
    """Raise if `out` may not be written, or is one of the `sources`."""
    from lfd_ros.output import check_free

    if out.exists() and any(source.exists() and out.samefile(source) for source in sources):
        raise LfdError(f"{out} is the flight being read. Name another file.")
    check_free(out, force)
