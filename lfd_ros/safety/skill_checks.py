"""Whether a skill suits this vehicle and this computer, and whether its policy can hover."""

import numpy as np

from lfd_ros.control.hover_stability import MIN_DECAY_1_S, HoverStability
from lfd_ros.control.mpc import Controller
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.skills.policy import NO_POLICY
from lfd_ros.skills.skill import Skill
from lfd_ros.trajectory.reference import KNOT_PERIOD_S

TIMED_STEPS = 200


def find_lift_problems(skill: Skill) -> list[str]:
    """A skill that was learned on another vehicle, or through another thrust curve, would drop or jump at once."""
    share = skill.model.lift(skill.vehicle.nominal.hover_thrust) / GRAVITY_M_S2
    if abs(share - 1) <= SafetyLimits.of(skill.vehicle).hover_thrust_tolerance:
        return []
    return [
        f"by the skill's model, the thrust that should hover {skill.vehicle.name} lifts {share:.0%} of its weight: "
        "check its thrust_curve, and learn the skill again with this vehicle file"
    ]


def find_limit_problems(skill: Skill) -> list[str]:
    """A sentence for each command that the reference takes beyond the vehicle's limits."""
    inputs, limits = skill.reference.inputs, skill.vehicle.limits
    beyond = np.maximum(limits.lower - inputs, inputs - limits.upper)
    return [
        f"the skill commands {name} = {inputs[knot, index]:.1f} at {knot * KNOT_PERIOD_S:.1f} s, outside the vehicle's "
        f"{limits.lower[index]:g} to {limits.upper[index]:g}: learn it again with this vehicle file, or fly it slower"
        for index, (name, knot) in enumerate(zip(COMMAND_NAMES, beyond.argmax(axis=0), strict=True))
        if beyond[knot, index] > 1e-6
    ]


def find_solver_problems(skill: Skill) -> list[str]:
    """A sentence if the controller is too slow on this computer. It is timed along the reference."""
    controller, times = Controller(skill), []
    for knot, state in enumerate(np.resize(skill.reference.states, (TIMED_STEPS, 13))):
        controller.step(knot % len(skill.reference.states) * KNOT_PERIOD_S, state)
        times.append(controller.solve_time)
    longest = SafetyLimits.of(skill.vehicle).max_solve_time_s
    if (slow := np.percentile(times, 95)) <= longest:
        return []
    return [
        f"a step of the controller takes {1000 * slow:.1f} ms here, over {1000 * longest:g} ms: "
        "stop other programs, or use a faster computer"
    ]


def check_policy(skill: Skill) -> None:
    """Raise, with the reason, unless the skill has a policy that hovers its model. Takes under a control period."""
    if skill.policy is None:
        raise LfdError(NO_POLICY)
    if not HoverStability(skill.model).decay(skill.policy.law) >= MIN_DECAY_1_S:
        missing = ", ".join(skill.policy.uncorrected)
        cause = f"it does not correct {missing}" if missing else "an error does not die away in a hover"
        raise LfdError(f"the policy is unstable in rehearsal: {cause}. Learn it from flights that hover")
