"""A single-threaded executor with a short path from a message to its callback."""

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node


class PromptExecutor(SingleThreadedExecutor):
    """For one node, whose subscriptions, timers, services and clients are all made before it spins.

    rclpy builds a wait set and a task for every message, and then wakes itself to build another, which costs more
    than a node's own work. Here one wait set is kept and messages are handed over directly, as in
    `rclpy.wait_for_message`. The rest go the usual way, after the messages.
    """

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.add_node(node)
        self._subscriptions = list(node.subscriptions)
        self._timers = list(node.timers)
        self._services = list(node.services)
        self._clients = list(node.clients)
        counts = len(self._subscriptions), 0, len(self._timers), len(self._clients), len(self._services), 0
        self._wait_set = rclpy_implementation.WaitSet(*counts, node.context.handle)

    def work(self, timeout: float) -> None:
        """Wait up to `timeout` seconds, and run the callbacks that are due."""
        wait_set = self._wait_set
        wait_set.clear_entities()
        for subscription in self._subscriptions:
            wait_set.add_subscription(subscription.handle)
        for timer in self._timers:
            wait_set.add_timer(timer.handle)
        for service in self._services:
            wait_set.add_service(service.handle)
        for client in self._clients:
            wait_set.add_client(client.handle)
        wait_set.wait(round(timeout * 1e9))
        for index, subscription in enumerate(self._subscriptions):
            ready = wait_set.is_ready("subscription", index)
            if ready and (taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)):
                subscription.callback(taken[0])
        if any(map(wait_set.get_ready_entities, ("timer", "service", "client"))):
            self.spin_once(timeout_sec=0)
