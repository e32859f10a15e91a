"""Everything that the controller needs to fly a manoeuvre."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lfd_ros.arrays import checked
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import at_rest
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.reference import Reference
from lfd_ros.skills.vehicle import Vehicle

PARTS = ("dynamics", "trajectory", "cost", "policy")
HOVER_POSITION = (0.0, 0.0, 1.5)
HOVER_TIME = 2.0


@dataclass(frozen=True, eq=False)
class Skill:
    vehicle: Vehicle
    model: Model
    reference: Reference
    cost: Cost
    policy: Policy | None = None
    flights: tuple[Flight, ...] = ()
    """The flights it was learned from."""
    findings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By learned part, what its learner has to say, as plain data. A list under "notes" holds sentences for users."""

    def __post_init__(self) -> None:
        checked("cost.q", self.cost.q, 12)
        checked("cost.r", self.cost.r, 4)

    @classmethod
    def default(cls, vehicle: Vehicle) -> Skill:
        """Hover, on the vehicle's nominal model and the default cost."""
        return cls(vehicle, vehicle.nominal.model, Reference.hover(at_rest(HOVER_POSITION), HOVER_TIME), Cost.default())

    @classmethod
    def load(cls, folder: str | Path) -> Skill:
        from lfd_ros.skills.files import read_skill

        return read_skill(Path(folder))

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the whole skill, or nothing. `force` replaces a skill that is there, and keeps any other files."""
        from lfd_ros.skills.files import write_skill

        write_skill(self, Path(folder), force)
