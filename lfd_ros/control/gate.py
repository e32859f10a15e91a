"""The quick checks that any skill passes before a controller takes it."""

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import POSITION, VELOCITY
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

# How far a knot may lie from where the velocities lead, in m.
LARGEST_JUMP = 0.25
# Weights further apart than this are beyond the solver's precision.
WIDEST_WEIGHT_RATIO = 1e10


def check(skill: Skill) -> None:
    """Raise, with the reason, if the skill cannot be flown. Takes well under a control period."""
    model, cost, states = skill.model, skill.cost, skill.reference.states
    if not model.flyable:
        raise LfdError(f"the model's inputs are {', '.join(model.input_names)}: it predicts, but cannot be flown")
    if not skill.findings.get("trajectory", {}).get("flyable", True):
        raise LfdError(f"when it was learned, the reference proved to be beyond what {skill.vehicle.name} can fly")
    if not model.thrust_gain > 0.05:
        raise LfdError(f"in the model, more thrust does not lift the vehicle (the gain is {model.thrust_gain:.2g})")
    if not np.linalg.eigvalsh(model.rate_gains + model.rate_gains.T).min() > 0.1:
        gains = np.diag(model.rate_gains).round(2).tolist()
        raise LfdError(f"in the model, a rate command does not turn the vehicle its way (the gains are {gains})")

    if not (cost.q[:3] > 0).all():
        raise LfdError(f"cost.q must weigh every axis of position, or the vehicle drifts away: {cost.q[:3].tolist()}")
    if max(cost.q.max(), cost.r.max()) > WIDEST_WEIGHT_RATIO * min(cost.q[:3].min(), cost.r.min()):
        raise LfdError(f"the weights in cost.q and cost.r are more than {WIDEST_WEIGHT_RATIO:g} times apart")

    travelled = KNOT_PERIOD * (states[1:, VELOCITY] + states[:-1, VELOCITY]) / 2
    jumps = np.linalg.norm(np.diff(states[:, POSITION], axis=0) - travelled, axis=1)
    if jumps.max() > LARGEST_JUMP:
        raise LfdError(f"the reference jumps {jumps.max():.2g} m at {jumps.argmax() * KNOT_PERIOD:.2f} s")
