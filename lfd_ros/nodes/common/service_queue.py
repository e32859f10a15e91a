"""Service calls for a node that must never wait."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.node import Node


class AsyncServiceQueue:
    """Makes calls one after another. `done(service, success, message)` hears of each, within `timeout_s` seconds."""

    def __init__(
        self, node: Node, services: Mapping[str, type], timeout_s: float, done: Callable[[str, bool, str], None]
    ) -> None:
        self.clients: dict[str, Any] = {name: node.create_client(kind, name) for name, kind in services.items()}
        self._timeout, self._done = timeout_s, done
        self._queue: deque[tuple[str, Any]] = deque()
        self._future: Any = None
        self._began = 0.0

    def add(self, service: str, request: Any) -> None:
        if not self._queue:
            self._began = time.monotonic()
        self._queue.append((service, request))
        self.advance()

    def advance(self) -> None:
        """Call this often."""
        if not self._queue:
            return
        service, request = self._queue[0]
        client = self.clients[service]
        if self._future is not None and self._future.done():
            self._finish(self._future.result().success, self._future.result().message)
        elif time.monotonic() - self._began > self._timeout:
            self._finish(False, f"{service} does not answer")
        elif self._future is None and client.service_is_ready():
            self._future = client.call_async(request)

    def _finish(self, success: bool, message: str) -> None:
        service, _ = self._queue.popleft()
        self._future, self._began = None, time.monotonic()
        self._done(service, success, message)
