"""A skill's flights as runs of a linear system, along its reference."""

from __future__ import annotations

import numpy as np

from lfd_ros.dynamics.linearisation import error_dynamics
from lfd_ros.geometry.state import ERROR_NAMES, state_error
from lfd_ros.learning.cost.linear_runs import LinearRuns
from lfd_ros.learning.feedback.departures import Stretches
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

MEASURED_ERRORS = len(ERROR_NAMES)


def linearise_runs(stretches: Stretches, skill: Skill) -> LinearRuns:
    """The stretches as runs of the model's error dynamics, with the errors of its lags filled in."""
    a, b = error_dynamics(skill.model, skill.reference.as_flight(), skill.reference.corrections, KNOT_PERIOD_S)
    errors = np.pad(state_error(stretches.states, stretches.targets), [(0, 0), (0, a.shape[1] - MEASURED_ERRORS)])
    # The lags cannot be measured, but they forget their start and follow from what can be.
    for row in np.flatnonzero(stretches.ages):
        knot = stretches.knots[row - 1]
        errors[row, MEASURED_ERRORS:] = (
            a[knot, MEASURED_ERRORS:] @ errors[row - 1] + b[knot, MEASURED_ERRORS:] @ stretches.departures[row - 1]
        )
    return LinearRuns(
        a, b, errors, stretches.departures, stretches.knots, stretches.ages, MEASURED_ERRORS, from_rest=False
    )
