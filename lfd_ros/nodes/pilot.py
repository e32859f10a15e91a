"""The scripted pilot, who flies take after take."""

from lfd_ros.arrays import Array
from lfd_ros.nodes.common.command_source import CommandSourceNode
from lfd_ros.simulation.pilot import ScriptedPilot
from lfd_ros.vehicle.file import Vehicle


class PilotNode(CommandSourceNode):
    """Publishes the scripted pilot's commands on `pilot/command`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._vehicle = Vehicle.load(self.setting("vehicle"))
        self._maneuver = self.setting("maneuver")
        self._seed = self.setting("seed")
        self._pilot = ScriptedPilot(self._maneuver, self._vehicle, self._seed)
        self.start()

    @property
    def phase(self) -> str:
        return self._pilot.phase

    def take_over(self, t: float, state: Array) -> None:
        self._pilot = ScriptedPilot(self._maneuver, self._vehicle, self._seed)

    def let_go(self) -> None:
        # Or the next turn would repeat the same errors.
        self._seed += 1

    def step(self, t: float, state: Array) -> Array:
        if self.phase == "waiting":
            self._pilot.begin()
        return self._pilot.step(t, state)
