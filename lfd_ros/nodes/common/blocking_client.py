"""Blocking service calls, for code that works step by step."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rclpy
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.confinement import only_on_loopback
from lfd_ros.nodes.common.timeouts import SERVICE_TIMEOUT_S

REQUEST_REPEAT_S = 2.0  # A service that has not yet discovered its client loses the answer, so requests are repeated.


@contextmanager
def ros_context() -> Iterator[None]:
    """ROS in a process that is not one of the nodes. Signals are left to Python."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.shutdown()


class BlockingClient:
    """A hidden node with an executor of its own, so it can be used inside another node's callback."""

    def __init__(self, namespace: str = "/", watch: Callable[[], None] = lambda: None) -> None:
        """`watch` is called often during any wait, and may raise to end it."""
        name = f"_lfd_{os.getpid()}"
        with only_on_loopback():
            self.node = Node(name, namespace=namespace, use_global_arguments=False, start_parameter_services=False)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._watch = watch
        self._clients: dict[str, Any] = {}

    def wait(self, condition: Callable[[], object], timeout: float = float("inf")) -> bool:
        """Handle messages until `condition` holds, and say whether it does."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._watch()
            self._executor.spin_once(timeout_sec=0.05)
        return True

    def client(self, service_type: type, name: str) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name)
        return self._clients[name]

    def call(
        self, service_type: type, name: str, request: Any, timeout: float = SERVICE_TIMEOUT_S, repeat: bool = True
    ) -> Any:
        """The response. Pass `repeat=False` if a second, identical request would not be harmless."""
        client = self.client(service_type, name)
        if not self.wait(client.service_is_ready, SERVICE_TIMEOUT_S):
            raise LfdError(f"no node offers {self.node.resolve_service_name(name)}")
        futures: list[Any] = []
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline and client.service_is_ready():
            if repeat or not futures:
                futures.append(client.call_async(request))
            if self.wait(lambda: any(future.done() for future in futures), REQUEST_REPEAT_S):
                return next(future.result() for future in futures if future.done())
        raise LfdError(f"{self.node.resolve_service_name(name)} does not answer")

    def set_parameters(self, node: str, values: Mapping[str, Any]) -> str | None:
        """Set all of `values` on `node`, or none. Returns the reason if they are refused."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        result = self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", request).result
        return None if result.successful else str(result.reason)
