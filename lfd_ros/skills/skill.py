"""Everything that the controller needs to fly a manoeuvre."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lfd_ros.arrays import check_array
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.state import at_rest
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.parts import SkillParts
from lfd_ros.skills.provenance import digest_flights, digest_vehicle
from lfd_ros.skills.verdict import Verdict
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import Vehicle

PARTS = ("dynamics", "trajectory", "cost", "policy")
HOVER_POSITION = (0.0, 0.0, 1.5)
HOVER_TIME = 2.0


@dataclass(frozen=True, eq=False)
class Skill(SkillParts):
    """A model, a reference, a cost and perhaps a policy, for one vehicle."""

    def __post_init__(self) -> None:
        check_array("cost.q", self.cost.q, 12)
        check_array("cost.r", self.cost.r, 4)

    @property
    def is_examined(self) -> bool:
        """Whether its provenance has all that its flights show, with this vehicle file."""
        digests = self.provenance.flights_digest, self.provenance.vehicle_digest
        return not self.flights or digests == (digest_flights(self.flights), digest_vehicle(self.vehicle))

    def with_provenance(self, **changes: Any) -> Skill:
        return replace(self, provenance=self.provenance.model_copy(update=changes))

    def with_verdict(self, verdict: Verdict) -> Skill:
        return replace(self, verdict=verdict, findings={**self.findings, "gate": verdict.findings})

    @classmethod
    def default(cls, vehicle: Vehicle) -> Skill:
        """Hover, on the vehicle's nominal model and the default cost."""
        return cls(
            vehicle,
            Model.nominal(vehicle.nominal),
            Reference.hover(at_rest(HOVER_POSITION), HOVER_TIME),
            Cost.default(),
        )

    @classmethod
    def load(cls, folder: str | Path) -> Skill:
        from lfd_ros.skills.files import read_skill

        return cls(**vars(read_skill(Path(folder))))

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the whole skill, or nothing. `force` replaces a skill that is there, and keeps any other files."""
        from lfd_ros.skills.files import write_skill

        write_skill(self, Path(folder), force)
