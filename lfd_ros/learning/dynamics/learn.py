"""From flights to a model, and what there is to say about it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lfd_ros.documents import require_known
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.record import pooled
from lfd_ros.learning.dynamics.regression import equation_37, regressed
from lfd_ros.learning.dynamics.terms import Terms
from lfd_ros.skills.vehicle import Vehicle

METHODS = ("default", "paper")


def learn_dynamics(
    flights: Sequence[Flight], vehicle: Vehicle, method: str = "default"
) -> tuple[Model, dict[str, Any]]:
    """The model of the vehicle that flew `flights`, and the findings as plain data."""
    require_known("method", [method], METHODS)
    record = pooled(flights, vehicle)
    terms = Terms.of(record, vehicle)
    model = equation_37(record) if method == "paper" else terms.model(regressed(record, terms).values)
    return model, {"method": method, "delay_s": model.delay, "notes": []}
