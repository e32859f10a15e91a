"""From the flights that a user gives to takes of one manoeuvre, on one heading and one route."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.alignment import describe_sparseness, find_gaps, is_sparse
from lfd_ros.learning.trajectory.completion import PATH_STEP_S, path_from_poses, path_times
from lfd_ros.learning.trajectory.dropouts import bridge_short_gaps, describe_dropout, patch_dropouts, require_cover
from lfd_ros.learning.trajectory.ground import find_crash, is_grounded
from lfd_ros.learning.trajectory.placement import find_placements, find_turns
from lfd_ros.learning.trajectory.routes import describe_fork, find_forks, find_other_routes
from lfd_ros.learning.trajectory.selection import active_rows, find_outliers, rank_by_typicality
from lfd_ros.learning.trajectory.takes import Take
from lfd_ros.trajectory.reference import MAX_REFERENCE_S, MIN_PATH_S
from lfd_ros.trajectory.transform import Placement
from lfd_ros.vehicle.file import Vehicle


@dataclass(frozen=True, eq=False)
class Screening:
    """Which flights count as takes, and how they lie. Every key is an index into the flights that were given."""

    path: Flight
    """The most typical take."""
    takes: dict[int, Take]
    """Those that count, along `path`. Their flights hold only poses, which are placed, with short gaps bridged."""
    placements: dict[int, Placement]
    left_out: list[int]
    notes: list[str]


def screen_flights(flights: Sequence[Flight], vehicle: Vehicle) -> Screening:
    """Raises if no flight can be used, or if none shows some stretch of the manoeuvre."""
    if not flights:
        raise LfdError("a reference needs at least one demonstration, or supplied times and positions")
    reasons = check_flights(flights, vehicle)
    sound = {index: bridge_short_gaps(flight) for index, flight in enumerate(flights) if index not in reasons}

    turns = find_turns(sound, rank_by_typicality(sound, any_heading=True)[0])
    path, takes = _lay_out({index: Placement(turns[index]).apply(flight) for index, flight in sound.items()})
    odd = find_outliers(takes, path)
    placements = find_placements({index: take for index, take in takes.items() if index not in odd}, path, turns)
    placed = sound | {index: placement.apply(sound[index]) for index, placement in placements.items()}
    if odd or placements:
        reasons |= odd
        path, takes = _lay_out({index: placed[index] for index in sound if index not in reasons})
    while odd := find_other_routes(forks := find_forks(takes, path), takes):
        reasons |= odd
        path, takes = _lay_out({index: placed[index] for index in sound if index not in reasons})
    require_cover(takes.values(), active_rows(path))

    placements = {index: placement for index, placement in placements.items() if index in takes}
    notes = [f"{flights[index].name} is left out of the reference: {reasons[index]}." for index in sorted(reasons)]
    notes += [f"{flights[index].name} {place.describe()} onto the others." for index, place in placements.items()]
    notes += [describe_fork(fork, takes, path) for fork in forks]
    for take in takes.values():
        notes += [f"{describe_dropout(take.flight, *gap)}, so it has no say there." for gap in find_gaps(take.flight)]
    return Screening(path, takes, placements, sorted(reasons), notes)


def check_flights(flights: Sequence[Flight], vehicle: Vehicle) -> dict[int, str]:
    """By its index, why each flight that is no demonstration is none. Raises if that is all of them."""
    if not any(map(has_path, flights)):
        require_path(flights[0])
    reasons = {index: fault for index, flight in enumerate(flights) if (fault := _find_fault(flight, vehicle))}
    if len(reasons) == len(flights):
        faults = "; ".join(f"in {flights[index].name}, {reason}" for index, reason in reasons.items())
        raise LfdError(f"no take can give a reference: {faults}. Choose a stretch in the air with --from and --to")
    return reasons


def has_path(flight: Flight) -> bool:
    """Whether the position is known for long enough, and densely enough, to make a reference."""
    return _span(flight) >= MIN_PATH_S and not is_sparse(flight)


def require_path(flight: Flight) -> None:
    """Raise unless the flight has positions, for neither too short nor too long a time."""
    flight.require("position", purpose="a reference")
    if not MIN_PATH_S <= _span(flight) <= MAX_REFERENCE_S:
        raise LfdError(
            f"{flight.name} has positions for {_span(flight):g} s, "
            f"and a reference needs from {MIN_PATH_S:g} to {MAX_REFERENCE_S:g} s. Is t in seconds?"
        )


def _span(flight: Flight) -> float:
    """For how long the position is known, in s."""
    times = flight.times[np.isfinite(flight.positions).all(axis=1)]
    return float(times[-1] - times[0]) if len(times) else 0.0


def _find_fault(flight: Flight, vehicle: Vehicle) -> str | None:
    """Why the flight is no demonstration, whatever the others show."""
    if is_sparse(flight):
        return f"the log {describe_sparseness(flight)}"
    if not has_path(flight):
        return f"the positions last under {MIN_PATH_S:g} s"
    if is_grounded(flight, vehicle):
        return "the vehicle stays on the ground"
    if (time := find_crash(flight, vehicle)) is not None:
        return f"the vehicle crashes at {time:.1f} s"
    return None


def _lay_out(flights: Mapping[int, Flight]) -> tuple[Flight, dict[int, Take]]:
    """The most typical flight as a path, and all of them along it."""
    typical, *others = (flights[index] for index in rank_by_typicality(flights))
    even = patch_dropouts(typical, others)
    times = path_times(even.duration - PATH_STEP_S)
    orientations = even.orientations[: len(times)] if even.has("orientation") else None
    path = path_from_poses(times, even.positions[: len(times)], orientations)
    return path, {index: Take.along(flight, path) for index, flight in flights.items()}
