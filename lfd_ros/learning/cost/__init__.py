"""What the pilot cares about, from what the pilot did. `docs/cost.md` gives the methods."""

from lfd_ros.learning.cost.maneuver import learn_cost

__all__ = ["learn_cost"]
