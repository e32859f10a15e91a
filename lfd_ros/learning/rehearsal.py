"""The gate before every push: fly the new skill in closed loop on models that are wrong on purpose."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lfd_ros.control.controller import Controller
from lfd_ros.control.gate import check
from lfd_ros.dynamics.family import ADDITIONS, family
from lfd_ros.dynamics.model import LONGEST_LAG, SHORTEST_LAG, Model
from lfd_ros.dynamics.system import NO_JACOBIANS
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import COMMAND_PERIOD, RATES
from lfd_ros.learning.hovering import check_policy
from lfd_ros.skills.reference import KNOT_PERIOD
from lfd_ros.skills.skill import Skill

# Flown on after the reference ends, in s: to brake, and then to see whether it settles.
AFTERWARDS, SETTLING = 4.0, 1.0
# Further from the reference than this, in m, or still turning this fast at the end, in rad/s, is unstable.
LOST, SHAKING = 2.0, 0.5
# Clearly worse is over this many times the error of the skill in use, plus this many metres.
WORSE_RATIO, WORSE_MARGIN = 2.0, 0.05


@dataclass(frozen=True)
class Perturbation:
    name: str
    force: float
    torque: float
    lags: float
    delay: float
    push: tuple[float, float, float]
    """A steady force per mass in the world frame, which also starts any oscillation."""

    def applied_to(self, model: Model) -> Model:
        thrust_lag, rate_lag = np.clip(
            self.lags * np.array([model.thrust_lag, model.rate_lag]), SHORTEST_LAG, LONGEST_LAG
        )
        force, torque = self.force * model.force, self.torque * model.torque
        return replace(model, force=force, torque=torque, thrust_lag=thrust_lag, rate_lag=rate_lag)


PERTURBATIONS = (
    Perturbation("10% lighter, livelier and 20 ms later", 1.1, 1.2, 1.0, 0.02, (0.5, -0.5, 0.0)),
    Perturbation("10% heavier and slower", 0.9, 0.8, 1.3, 0.0, (-0.5, 0.5, 0.0)),
)


def gate(skill: Skill, in_use: Skill | None = None) -> None:
    """Raise, with the reason, if `skill` is unstable or clearly worse than `in_use`."""
    check(skill)
    if in_use and all(getattr(skill, part) is getattr(in_use, part) for part in ("model", "reference", "cost")):
        # A new policy alone does not change how iLQR flies.
        return
    plant = skill.model if in_use is None else _better_model(skill, in_use)
    error = rehearse(skill, plant)
    if in_use is not None and error > WORSE_MARGIN:
        try:
            before = rehearse(replace(in_use, reference=skill.reference), plant)
        except LfdError:
            return
        if error > WORSE_RATIO * before + WORSE_MARGIN:
            raise LfdError(
                f"in rehearsal it flies {error:.2f} m RMS from the reference, "
                f"clearly worse than the {before:.2f} m of the model and cost in use"
            )


def gate_policy(skill: Skill) -> float:
    """Raise, with the reason, unless the skill's policy can fly in place of iLQR. Return its RMS error, in m."""
    check(skill)
    check_policy(skill)
    try:
        return rehearse(skill, skill.model, imitate=True)
    except LfdError as error:
        raise LfdError(f"the policy is refused: {error}") from None


def rehearse(skill: Skill, plant: Model, imitate: bool = False) -> float:
    """The worst RMS distance from the reference over the perturbations of `plant`. Raises if one is unstable."""
    controller = Controller(skill)
    controller.imitates = imitate
    return max(_fly(controller, plant, perturbation) for perturbation in PERTURBATIONS)


def _better_model(skill: Skill, in_use: Skill) -> Model:
    """Any model flies well on itself, so the flights, where there are any, decide which stands for the vehicle."""
    from lfd_ros.dynamics.prediction import predict

    same = np.array_equal(skill.model.parameters, in_use.model.parameters) and skill.model.delay == in_use.model.delay
    flights = [flight[:3000] for flight in skill.flights[:3] if flight.input_names == skill.model.input_names]
    flights = [flight for flight in flights if all(map(flight.has, ("velocity", "orientation", "rates", "inputs")))]
    if same or not flights:
        return skill.model

    def miss(model: Model) -> float:
        errors = []
        for flight in flights:
            predicted = predict(model, flight, 0.3)
            errors.append(predicted.velocities - flight.resampled(predicted.times).velocities)
        return float(np.nanmedian(np.linalg.norm(np.concatenate(errors), axis=1)))

    return in_use.model if miss(skill.model) > 1.5 * miss(in_use.model) else skill.model


def _fly(controller: Controller, plant: Model, perturbation: Perturbation) -> float:
    controller.reset()
    reference = controller.skill.reference
    tracked = round(reference.duration / COMMAND_PERIOD) + 1
    steps = tracked + round((AFTERWARDS + SETTLING) / COMMAND_PERIOD)
    whole, part = divmod((plant.delay + perturbation.delay) / COMMAND_PERIOD, 1)
    commands = np.tile(reference.inputs[0], (steps + int(whole) + 1, 1))
    additions = np.zeros((steps, 1, ADDITIONS))
    additions[:tracked, 0, :6] = reference.corrections[(np.arange(tracked) * COMMAND_PERIOD / KNOT_PERIOD).astype(int)]
    additions[:, 0, 6:] = perturbation.push

    states = np.zeros((steps + 1, 1, 17))
    states[0, 0, :13], states[0, 0, 16] = reference.states[0], reference.inputs[0, 0]
    parameters = perturbation.applied_to(plant).parameters
    period, integrate = np.array([COMMAND_PERIOD]), family().integrate
    squares = 0.0
    for k in range(steps):
        commands[k + int(whole) + 1] = controller.step(k * COMMAND_PERIOD, states[k, 0, :13])
        if controller.fault or not controller.tracking_error < LOST:
            cause = controller.fault or f"it is {LOST:g} m from the reference"
            raise LfdError(
                f"it is unstable in rehearsal on a vehicle {perturbation.name}: at {k * COMMAND_PERIOD:.1f} s {cause}"
            )
        squares += controller.tracking_error**2
        acting = part * commands[k : k + 1] + (1 - part) * commands[k + 1 : k + 2]
        integrate(states[k], acting, period, parameters, additions[k], states[k + 1], NO_JACOBIANS, 0)

    shaking = math.sqrt(np.mean(np.sum(states[-round(SETTLING / COMMAND_PERIOD) :, 0, RATES] ** 2, axis=1)))
    if not shaking < SHAKING:
        advice = "Learn it from more flights" if controller.imitates else "Lower cost.q, or raise cost.r"
        raise LfdError(
            f"it is unstable in rehearsal on a vehicle {perturbation.name}: it still shakes at {shaking:.1f} rad/s in "
            f"the final hover. {advice}"
        )
    return math.sqrt(squares / steps)
