"""What the pilot cares about, from what the pilot did. `docs/cost.md` gives the methods."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lfd_ros.flights.flight import Flight
    from lfd_ros.skills.cost import Cost
    from lfd_ros.skills.skill import Skill


def learn_cost(flights: Sequence[Flight], skill: Skill, method: str = "default") -> tuple[Cost, dict[str, Any]]:
    """The weights behind `flights`, along the skill's reference and on its model, with findings as plain data."""
    # Imported late, since `inverse_lqr` and the policy learner use this package without the compiled model.
    from lfd_ros.learning.cost.maneuver import cost_along

    return cost_along(flights, skill, method)
