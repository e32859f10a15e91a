"""The quick checks that any skill passes before a controller takes it."""

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import POSITION, VELOCITY
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import KNOT_PERIOD_S, MAX_REFERENCE_S

MAX_KNOT_JUMP_M = 0.25  # How far a knot may lie from where the velocities lead.
# Weights further apart than this are beyond the solver's precision.
MAX_WEIGHT_RATIO = 1e10


def validate_skill(skill: Skill) -> None:
    """Raise, with the reason, if the skill cannot be flown. Takes well under a control period."""
    model, cost, states = skill.model, skill.cost, skill.reference.states
    if not model.flyable:
        raise LfdError(f"the model's inputs are {', '.join(model.input_names)}: it predicts, but cannot be flown")
    if not skill.provenance.takes.flyable:
        raise LfdError(f"when it was learned, the reference proved to be beyond what {skill.vehicle.name} can fly")
    if not model.thrust_gain > 0.05:
        raise LfdError(f"in the model, more thrust does not lift the vehicle (the gain is {model.thrust_gain:.2g})")
    if not np.linalg.eigvalsh(model.rate_gains + model.rate_gains.T).min() > 0.1:
        gains = np.diag(model.rate_gains).round(2).tolist()
        raise LfdError(f"in the model, a rate command does not turn the vehicle its way (the gains are {gains})")

    if not (cost.q[:3] > 0).all():
        raise LfdError(f"cost.q must weigh every axis of position, or the vehicle drifts away: {cost.q[:3].tolist()}")
    if max(cost.q.max(), cost.r.max()) > MAX_WEIGHT_RATIO * min(cost.q[:3].min(), cost.r.min()):
        raise LfdError(f"the weights in cost.q and cost.r are more than {MAX_WEIGHT_RATIO:g} times apart")

    if skill.reference.duration > MAX_REFERENCE_S:
        raise LfdError(f"the reference lasts {skill.reference.duration:g} s, over the limit of {MAX_REFERENCE_S:g} s")
    travelled = KNOT_PERIOD_S * (states[1:, VELOCITY] + states[:-1, VELOCITY]) / 2
    jumps = np.linalg.norm(np.diff(states[:, POSITION], axis=0) - travelled, axis=1)
    if jumps.max() > MAX_KNOT_JUMP_M:
        raise LfdError(f"the reference jumps {jumps.max():.2g} m at {jumps.argmax() * KNOT_PERIOD_S:.2f} s")
