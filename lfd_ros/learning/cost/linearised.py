"""A skill's model and flights as a linear problem: the 12 errors, then the errors of the model's four lags."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.family import ADDITIONS, family
from lfd_ros.dynamics.model import SHORTEST_LAG, Model
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.geometry.state import ERROR_NAMES, ORIENTATION, RATES, at_rest, difference
from lfd_ros.learning.cost.evidence import Evidence
from lfd_ros.learning.departures import Stretches
from lfd_ros.skills.reference import KNOT_PERIOD, Reference
from lfd_ros.skills.skill import Skill

MEASURED = len(ERROR_NAMES)
# The integrator's steps in each knot, so that they are no longer than a model's shortest lag.
SUBSTEPS = round(KNOT_PERIOD / SHORTEST_LAG)


def error_dynamics(model: Model, reference: Reference) -> tuple[Array, Array]:
    """A, (K, 16, 16), and B, (K, 16, 4), from each knot to the next."""
    spin_up = np.gradient(reference.states[:, RATES], KNOT_PERIOD, axis=0)
    states = np.c_[reference.states, spin_up, reference.inputs[:, 0]]
    additions = np.pad(reference.corrections, [(0, 0), (0, ADDITIONS - 6)])
    a, b = _tangents(states), np.zeros((*states.shape, 4))
    for _ in range(SUBSTEPS):
        states, by_state, by_input = family().linearise(
            states, reference.inputs, KNOT_PERIOD / SUBSTEPS, model.parameters, additions
        )
        a, b = by_state @ a, by_state @ b + by_input
    to_errors = _tangents(states).transpose(0, 2, 1)
    # A quaternion moves by half the angle, so its tangents have length ½.
    to_errors[:, 3:6] *= 4
    return to_errors @ a, to_errors @ b


def hover_dynamics(model: Model) -> tuple[Array, Array]:
    a, b = error_dynamics(model, Reference.hover(at_rest((0.0, 0.0, 0.0))))
    return a[0], b[0]


def evidence_along(stretches: Stretches, skill: Skill) -> Evidence:
    a, b = error_dynamics(skill.model, skill.reference)
    errors = np.pad(difference(stretches.states, stretches.targets), [(0, 0), (0, a.shape[1] - MEASURED)])
    # The lags cannot be measured, but they forget their start and follow from what can be.
    for row in np.flatnonzero(stretches.ages):
        knot = stretches.knots[row - 1]
        errors[row, MEASURED:] = (
            a[knot, MEASURED:] @ errors[row - 1] + b[knot, MEASURED:] @ stretches.departures[row - 1]
        )
    return Evidence(a, b, errors, stretches.departures, stretches.knots, stretches.ages, MEASURED, from_rest=False)


def _tangents(states: Array) -> Array:
    """(K, 17, 16): how each full state moves with its error."""
    tangents = np.tile(np.delete(np.eye(states.shape[1]), ORIENTATION.stop - 1, axis=1), (len(states), 1, 1))
    for axis, half_turn in enumerate(np.eye(3, 4) / 2):
        tangents[:, ORIENTATION, 3 + axis] = np.array(multiply(states[:, ORIENTATION].T, half_turn)).T
    return tangents
