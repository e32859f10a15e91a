"""From flights to a model, and what there is to say about it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lfd_ros.documents import require_known
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.dynamics.findings import findings, prediction_errors
from lfd_ros.learning.dynamics.refinement import refined
from lfd_ros.learning.dynamics.regression import equation_37, regressed
from lfd_ros.learning.dynamics.sparse import blocks
from lfd_ros.learning.dynamics.terms import Terms
from lfd_ros.learning.dynamics.windows import LENGTH, Windows
from lfd_ros.learning.record import pooled
from lfd_ros.skills.vehicle import Vehicle


def learn_dynamics(
    flights: Sequence[Flight], vehicle: Vehicle, method: str = "default"
) -> tuple[Model, dict[str, Any]]:
    """The model of the vehicle that flew `flights`, and the findings as plain data.

    The default starts from the vehicle's nominal model and changes what the flights show to be wrong with it. The
    method "paper" is plain ridge regression of one step's change.
    """
    require_known("method", [method], ("default", "paper"))
    record = pooled(flights, vehicle)
    windows = Windows(record)
    if method == "paper":
        model = equation_37(record)
        folds = (windows.starts[rows] for rows in blocks(len(windows)))
        held_out = [equation_37(windows.record.without(slice(starts[0], starts[-1] + LENGTH + 1))) for starts in folds]
        choices: dict[str, Any] = {"undetermined": []}
    else:
        terms = Terms.of(record, vehicle)
        fit = refined(windows, terms, regressed(record, terms))
        model, held_out = terms.model(fit.values), [terms.model(values) for values in fit.held_out]
        names = np.array(terms.names)
        # The terms that every vehicle has matter most, so they come first.
        undetermined = np.r_[names[fit.undetermined & terms.essential], names[fit.undetermined & ~terms.essential]]
        choices = {"penalty": fit.penalty, "chosen": names[fit.chosen].tolist(), "undetermined": undetermined.tolist()}
    errors = prediction_errors(windows, held_out, vehicle.nominal.model)
    return model, findings(record, model, method=method, held_out=errors, **choices)
