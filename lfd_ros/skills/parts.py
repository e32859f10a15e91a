"""The data of a skill, apart from what can be done with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.skills.cost import Cost
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.provenance import Provenance
from lfd_ros.skills.verdict import Verdict
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import Vehicle


@dataclass(frozen=True, eq=False)
class SkillParts:
    """What is learned, what it was learned from, and what there is to say about it."""

    vehicle: Vehicle
    model: Model
    reference: Reference
    cost: Cost
    policy: Policy | None = None
    flights: tuple[Flight, ...] = ()
    """The flights it was learned from."""
    findings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By learned part, what its learner has to say, as plain data. A list under "notes" holds sentences for users."""
    provenance: Provenance = field(default_factory=Provenance)
    verdict: Verdict | None = None
    """The gate's, if it has just judged this skill. It is never stored."""
