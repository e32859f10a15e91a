"""The controller's node and the supervisor's node, in simulated time and without ROS."""

from collections.abc import Iterable

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.control.mission import Mission
from lfd_ros.safety.health import HEALTH_PERIOD_STEPS, assess_mission
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.states import State
from lfd_ros.safety.supervisor import Supervisor


class FlightStack:
    """An engaged mission, whose commands pass through a supervisor as those of whoever flies in `state`."""

    def __init__(self, mission: Mission, state: State = State.CONTROLLER) -> None:
        vehicle = mission.skill.vehicle
        self.mission = mission
        self.supervisor = Supervisor(vehicle, state)
        self._source, self._safety = state.mode, SafetyLimits.of(vehicle)
        self.modes: list[tuple[float, str]] = []
        """The supervisor's mode at each tick."""
        self._answers = 0
        self._command = np.array([vehicle.nominal.hover_thrust, 0.0, 0.0, 0.0])

    def step(self, t: float, state: Array) -> Array:
        """The command in force, (4,), once the state measured at `t`, (13,), has arrived on time."""
        return self.receive(t, [(t, state)])

    def receive(self, now: float, arrivals: Iterable[tuple[float, Array]]) -> Array:
        """The command in force after a tick in which these states arrive, each with its stamp."""
        supervisor = self.supervisor
        for t, state in arrivals:
            is_news = supervisor.monitor.is_news(t)
            self._send(supervisor.observe(now, t, state))
            if is_news and supervisor.mode == self._source and (answer := self.answer(t, state)) is not None:
                self._send(supervisor.review(now, self._source, answer, t))
                self._answers += 1
                if self._answers % HEALTH_PERIOD_STEPS == 0:
                    self._send(supervisor.report(now, "controller", assess_mission(self.mission, self._safety)))
        self._send(supervisor.tick(now))
        self.modes.append((now, supervisor.mode))
        return self._command

    def answer(self, t: float, state: Array) -> Array | None:
        """The source's command for a state, or None if it stays silent."""
        return self.mission.step(t, state)

    def _send(self, command: Array | None) -> None:
        if command is not None:
            self._command = command
