"""Sort the folders and files named to `lfd report` into what a report is about."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats import read_flight
from lfd_ros.flights.throttle import apply_thrust_curve
from lfd_ros.report.subject import is_among
from lfd_ros.skills.folder import INDEX
from lfd_ros.skills.skill import Skill


class Sources(NamedTuple):
    """The arguments of `write_report` that come from files."""

    skill: Skill | None
    flights: list[Flight]
    flown: list[Flight]
    intended: Flight | None


def read_sources(paths: Sequence[Path], read: Callable[[list[Path]], list[Flight]]) -> Sources:
    """Beside a skill, flights count as flown with it, except those that it was learned from."""
    folders = [path for path in paths if (path / INDEX).is_file() or (path / "skill" / INDEX).is_file()]
    if len(folders) > 1:
        raise LfdError(f"a report is about one skill, but {folders[0]} and {folders[1]} each hold one")
    flights = read([path for path in paths if path not in folders])
    if not folders:
        return Sources(None, flights, [], None)
    folder, intended = folders[0], None
    if (folder / INDEX).is_file():
        skill = Skill.load(folder)
    else:
        skill = Skill.load(folder / "skill")
        own, intended = (
            read_flight(path) if path.is_file() else None for path in (folder / "flight.mcap", folder / "intended.csv")
        )
        if own and not is_among(own, flights):
            flights.insert(0, own)
    flights = [apply_thrust_curve(flight, skill.vehicle.thrust_curve) for flight in flights]
    return Sources(skill, [], [flight for flight in flights if not is_among(flight, skill.flights)], intended)
