"""Run one node, as its own executable or as `python -m lfd_ros.nodes NAME`.

Nothing heavy is imported until signals are taken care of, so that a node stops quietly at any moment.
"""

import gc
import logging
import os
import signal
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

from lfd_ros.causes import cause_of
from lfd_ros.errors import LfdError
from lfd_ros.nodes.environment import PARENT, STOP_SIGNALS, keep_to_loopback, require_ros, use_one_thread
from lfd_ros.nodes.graphs import BAD_SETTINGS

# How long a callback may go on after a stop, in s.
GRACE = 1.0


class Stop(threading.Thread):
    """Waits for a signal or for the launcher's death, then ends the process, even in the middle of a long callback."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.requested = False
        self.spinning = False
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.start()

    def run(self) -> None:
        launcher = os.environ.get(PARENT)
        while launcher in (None, str(os.getppid())):
            # After a freeze that outlasts the wait, Python returns a signal that was never sent.
            if (arrived := signal.sigtimedwait(STOP_SIGNALS, 0.2)) and arrived.si_signo in STOP_SIGNALS:
                break
        self.requested = True
        if self.spinning:
            time.sleep(GRACE)
        os._exit(0)


def spin(name: str, stop: Stop) -> None:
    require_ros()
    keep_to_loopback()
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from lfd_ros.nodes.executor import PromptExecutor

    # The four learners share one class.
    kind = "learner" if name.endswith("_learner") else name
    node_class = getattr(import_module(f"lfd_ros.nodes.{kind}"), kind.title().replace("_", "") + "Node")
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = node_class(name)
    executor = PromptExecutor(node)
    # A full collection over everything imported so far would hold up several commands.
    gc.freeze()
    stop.spinning = True
    try:
        while not stop.requested:
            executor.work(timeout=0.1)
    finally:
        node.close()
        node.destroy_node()
        rclpy.shutdown()


def main(name: str | None = None) -> None:
    stop = Stop()
    name = name or Path(sys.argv[0]).name
    use_one_thread()
    logging.basicConfig(format=f"{name}: %(message)s")
    logging.getLogger("lfd_ros.nodes").setLevel(logging.INFO)

    try:
        spin(name, stop)
    except (LfdError, OSError, ModuleNotFoundError) as error:
        print(f"{name}: error: {cause_of(error)}", file=sys.stderr)
        sys.exit(1 if stop.spinning else BAD_SETTINGS)
    # Unloading NumPy, Numba and the rest would take longer than everything else about stopping.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
