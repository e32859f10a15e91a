"""The only node that commands the vehicle."""

from functools import partial
from typing import Any

from geometry_msgs.msg import TwistStamped
from std_msgs.msg import String
from std_srvs.srv import SetBool

from lfd_ros.control.supervisor import SOURCES, Supervisor
from lfd_ros.flights.messages import command_from_twist, fill_twist
from lfd_ros.nodes.base import LATCHED, BaseNode
from lfd_ros.skills.vehicle import Vehicle


class SupervisorNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        vehicle = Vehicle.load(self.setting("vehicle", "quadrotor", "A shipped vehicle, or a vehicle file."))
        engaged = self.setting("engage", False, "Start with the controller flying.")
        self._supervisor = Supervisor(vehicle)
        self._command = TwistStamped()
        self._publisher = self.create_publisher(TwistStamped, "command", 10)
        self._modes = self.create_publisher(String, "supervisor/mode", LATCHED)
        self._hand_to("controller" if engaged else "pilot")
        for source in SOURCES:
            self.listen(TwistStamped, f"{source}/command", partial(self._on_command, source))
        self.create_service(SetBool, "supervisor/engage", self._on_engage)

    def _on_command(self, source: str, message: TwistStamped) -> None:
        if (command := self._supervisor.review(source, command_from_twist(message))) is not None:
            fill_twist(self._command, command)
            self._command.header = message.header
            self._publisher.publish(self._command)
            self.stamp = message.header.stamp

    def _on_engage(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        source = "controller" if request.data else "pilot"
        response.success = source == self._supervisor.mode or self.count_publishers(f"{source}/command") > 0
        if response.success:
            self._hand_to(source)
        response.message = f"the {source} is flying" if response.success else f"no {source} is running to take over"
        return response

    def _hand_to(self, source: str) -> None:
        self._supervisor.mode = source
        self._modes.publish(String(data=source))

    def status(self) -> dict[str, Any]:
        return {"mode": self._supervisor.mode}

    def fault(self) -> str | None:
        return self._supervisor.fault
