"""Nonlinear model-predictive control by real-time iteration: one warm iLQR iteration a step, on a receding horizon."""

from __future__ import annotations

import math
import time
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.control import mpc_targets
from lfd_ros.control.airspace import Airspace
from lfd_ros.control.detours import make_way
from lfd_ros.control.disturbance_observer import COMMAND_HISTORY, DisturbanceObserver, choose_bandwidth, observe
from lfd_ros.control.excitation import Excitation
from lfd_ros.control.terms import WALLS, constrain, describe_terms
from lfd_ros.dynamics.rotorcraft import FULL_STATE_SIZE, THRUST_GAIN, WIND, rotorcraft_system
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY_M_S2, ORIENTATION, POSITION, at_rest, is_usable
from lfd_ros.skills.policy import NO_POLICY
from lfd_ros.skills.skill import Skill
from lfd_ros.skills.validation import validate_skill
from lfd_ros.solver.ilqr import ILQR, Budget
from lfd_ros.solver.problem import BARRIER
from lfd_ros.solver.solution import Stop
from lfd_ros.solver.terms import Weights
from lfd_ros.trajectory.course import Course
from lfd_ros.trajectory.generation import stop_after
from lfd_ros.trajectory.transform import concatenate

# One second ahead, finest where the command will really be applied.
NODE_DURATIONS_S = np.repeat([0.01, 0.02, 0.025], [4, 8, 32])
NODE_TIMES_S = np.cumsum(NODE_DURATIONS_S) - NODE_DURATIONS_S
TERMINAL_WEIGHT_S = 0.3  # The last error is charged as if it lasted this long.
CHANGE_TIME_S = 0.03  # A change of d in an input's departure within this time costs as much as a departure of d.
MAX_STEP_GAP_S = 0.5  # After a longer gap between steps, the last plan is of no use.
# A reference whose yaw never costs this many times more is flown with constant weights, which is quicker.
NOTABLE_SCARCITY = 2.0

FIRST_SOLVE = Budget(iterations=20, tolerance=1e-3)
WARM_SOLVE = Budget(iterations=1, tolerance=1e-3)


class ControlLaw(Enum):
    """What answers the predicted state and the steady-state targets. The values are those of the parameter `mode`."""

    MPC = "ilqr"
    POLICY = "policy"


class Controller:
    """Turns each state into a command that tracks the skill's reference, and hovers once that has ended.

    It remembers its plan, its commands and the disturbances it has seen, until `reset()`. Making one compiles it.
    """

    solve_time: float
    """How long the last step took, in s."""
    tracking_error: float
    """How far the last state was from the reference, with its detours, in m."""
    fault: str | None
    """Why the last step followed an older plan, or None."""

    def __init__(self, skill: Skill, excitation: Excitation | None = None, course: Course | None = None) -> None:
        """An `excitation` is added to each command. The `course` has the obstacles to keep clear of."""
        self._excitation, self._course = excitation, course
        terms, data = describe_terms()
        self.link_delay = 0.0
        """What a link adds to the model's delay, there and back, in s. It may be set at any time."""
        self._solver = ILQR(
            rotorcraft_system(),
            Weights(np.ones(12), np.ones(4), change=np.ones(4)),
            np.zeros((len(NODE_DURATIONS_S) + 1, FULL_STATE_SIZE)),
            NODE_DURATIONS_S,
            parameters=np.zeros(len(rotorcraft_system().parameters)),
            terms=terms,
            data=data,
        )
        self._plan = self._solver.begin()
        self.update(skill)
        self.reset()
        # The first steps compile or load every kernel, which must never happen in flight.
        constrain(self._solver.problem, self._plan, self._airspace, self._trims, self._deepest, self._is_bent)
        for t in (0.0, 0.01):
            self.step(t, at_rest(skill.reference.states[0, POSITION]))
        self.reset()

    def update(self, skill: Skill) -> None:
        """Fly this skill from the next step on."""
        validate_skill(skill)
        airspace = Airspace.of(skill.vehicle, self._course)
        table = mpc_targets.knot_table(concatenate(skill.reference, stop_after(skill.reference)))
        knots, self._is_bent = make_way(table[1:], airspace)
        self.skill, self._bandwidth = skill, choose_bandwidth(skill.cost)
        self._knots, self._airspace, self._is_open = np.r_[table[:1], knots], airspace, airspace.is_open
        self._solver.problem.prices[:] = 0.0
        self._thrust_gain, self._steering = (
            skill.model.thrust_gain,
            np.linalg.inv(skill.model.rate_gains).astype(np.float64),
        )

        self._idle_lift = skill.model.lift(GRAVITY_M_S2) - GRAVITY_M_S2 * self._thrust_gain
        problem, cost = self._solver.problem, skill.cost
        problem.limits[:] = skill.vehicle.limits.lower, skill.vehicle.limits.upper
        problem.parameters[:] = skill.model.parameters
        # Only the weights' ratios matter, and a common scale lets the barrier carry over from one cost to the next.
        q, r = cost.q / cost.r.max(), cost.r / cost.r.max()
        problem.state_weights[:] = np.outer([*NODE_DURATIONS_S, TERMINAL_WEIGHT_S], q)
        problem.input_weights[:] = np.outer(NODE_DURATIONS_S, r)
        problem.change_weights[:] = np.outer(CHANGE_TIME_S**2 / NODE_DURATIONS_S, r)
        scarcity = skill.vehicle.limits.yaw_scarcity(skill.reference.inputs[:, 0])
        self._yaw_weights = problem.input_weights[:, 3].copy() if scarcity.max() > NOTABLE_SCARCITY else None

    def reset(self) -> None:
        """Forget everything, as before a new flight."""
        self._observer = DisturbanceObserver.new()
        self._trims = np.zeros((len(NODE_DURATIONS_S), 3))
        self._deepest = np.full(WALLS, np.inf)
        self._solver.problem.prices[:] = 0.0
        self._newest = 0
        self._stepped = self._measured = self._good_time = -math.inf
        self._command: Array = np.clip(self.skill.reference.inputs[0], *self._solver.problem.limits)
        self.solve_time, self.tracking_error, self.fault = 0.0, 0.0, None

    @property
    def wind(self) -> Array:
        """The estimated velocity of the air, (3,), in the world frame, in m/s. A model with no drag cannot see it."""
        return self._observer.disturbance[WIND].copy()

    def rewind(self, seconds: float) -> None:
        """Carry on as if `t` had always been this much less, as when a new reference starts its own time."""
        self._stepped -= seconds
        self._good_time -= seconds
        self._measured -= seconds
        self._observer.history[:, 0] -= seconds

    def step(self, t: float, state: ArrayLike, law: ControlLaw = ControlLaw.MPC) -> Array:
        """The command, (4,), for the state, (13,), that was measured `t` seconds into the reference.

        It is always finite and within the limits. If the state is unusable or the solve fails, it comes from the last
        good plan, and `fault` says why.
        """
        began = time.perf_counter()
        t, state = float(t), np.array(state, dtype=float)
        if state.shape != (13,):
            raise LfdError(f"the state must have shape (13,), not {state.shape}")
        if not math.isfinite(t):
            self.fault = f"the time is {t}"
            return self._command.copy()

        if not 0 <= t - self._stepped <= MAX_STEP_GAP_S:
            self._start(t)
        self.fault = self._replan(t, state, law)
        if self.fault is None:
            self._good_inputs, self._good_time = self._plan.inputs.copy(), t
            self._command = self._good_inputs[0]
            self._solver.problem.last_departure[:] = self._command - self._solver.problem.planned[0]
            if self._excitation:
                excited = self._command + self._excitation(t, self.tracking_error)
                self._command = np.clip(excited, *self._solver.problem.limits)
        else:
            planned = [np.interp(t - self._good_time, NODE_TIMES_S, column) for column in self._good_inputs.T]
            self._command = np.clip(planned, *self._solver.problem.limits)
            self._plan.settings[BARRIER] = 0.0

        self._stepped = t
        self._newest += 1
        issued = self._observer.history[self._newest % COMMAND_HISTORY]
        issued[0], issued[1:] = t, self._command
        self.solve_time = time.perf_counter() - began
        return np.array(self._command)

    def _start(self, t: float) -> None:
        """Begin as if the reference had been flown until now."""
        self.reset()
        problem, model = self._solver.problem, self.skill.model
        mpc_targets.set_reference(
            problem, self._knots, t, model.thrust_lag, self._observer.disturbance, self._observer.trend
        )
        self._good_inputs, self._good_time = np.clip(problem.planned, *problem.limits), t
        self._plan.settings[BARRIER] = 0.0
        self._observer.state[:] = problem.reference[0]
        self._observer.history[0] = -math.inf, *self._good_inputs[0]
        problem.last_departure[:] = 0.0
        self._stepped = t

    def _replan(self, t: float, state: Array, law: ControlLaw) -> str | None:
        problem, plan, model, observer = self._solver.problem, self._plan, self.skill.model, self._observer
        if not is_usable(state.tolist()):
            return "the state is not finite, is absurdly large, or has a quaternion far from unit length"
        state[ORIENTATION] /= math.hypot(*state[ORIENTATION].tolist())
        self.tracking_error = mpc_targets.distance(self._knots, t, state)

        delay = model.delay + self.link_delay
        mpc_targets.set_reference(
            problem, self._knots, t + delay, model.thrust_lag, observer.disturbance, observer.trend
        )
        if self._yaw_weights is not None:
            scarcity = self.skill.vehicle.limits.yaw_scarcity(problem.planned[:, 0])
            problem.input_weights[:, 3] = self._yaw_weights * scarcity
        cold = plan.settings[BARRIER] == 0
        if cold:
            plan.states[:], plan.inputs[:] = problem.reference, problem.planned
        else:
            mpc_targets.shift_plan(plan, self._trims, NODE_DURATIONS_S, t - self._stepped)
        if t - self._measured > MAX_STEP_GAP_S:
            observer.restart(state)
            self._measured = t
        observe(
            observer,
            problem,
            self._newest,
            state,
            self._measured,
            t,
            delay,
            model.noise,
            self._bandwidth,
            plan.states[0],
        )
        self._measured = t

        thrust_gain = max(self._thrust_gain + observer.disturbance[THRUST_GAIN], 0.2 * self._thrust_gain)
        mpc_targets.steady_state_targets(
            problem,
            self._solver.work.successors,
            self._trims,
            plan.states[0],
            model.rate_lag,
            thrust_gain,
            self._idle_lift,
            self._steering,
        )

        if law is ControlLaw.POLICY:
            if not self.skill.policy:
                raise LfdError(NO_POLICY)
            departure = self.skill.policy.departure(plan.states[0, :13], problem.reference[0, :13])
            plan.inputs[:], plan.settings[BARRIER] = problem.planned, 0.0
            plan.inputs[0] += departure
            np.clip(plan.inputs, *problem.limits, out=plan.inputs)
            return None if np.isfinite(plan.inputs).all() else "the policy's command is not finite"

        if not self._is_open:
            constrain(problem, plan, self._airspace, self._trims, self._deepest, self._is_bent)
        stop = self._solver.advance(plan, FIRST_SOLVE if cold else WARM_SOLVE).stop
        if stop in (Stop.STALLED, Stop.NOT_FINITE):
            self._trims[:] = 0.0
            if not np.isfinite(np.concatenate([part.ravel() for part in observer[:-1]])).all():
                observer.forget(self._command[0])
                self._measured = -math.inf
            return f"the solve failed: {stop.value}"
        return None
