"""Run one node, as its own executable or as `python -m lfd_ros.nodes NAME`.

Nothing heavy is imported until signals are taken care of, so that a node stops quietly at any moment.
"""

import gc
import logging
import os
import select
import signal
import sys
import threading
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from lfd_ros.causes import describe_error
from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.confinement import keep_to_loopback
from lfd_ros.nodes.common.environment import CAUSE_PIPE, PARENT, STOP_SIGNALS, require_ros, use_one_thread
from lfd_ros.nodes.common.settings import NODES
from lfd_ros.nodes.launching.graphs import BAD_SETTINGS


class StopWatcher(threading.Thread):
    """Waits for a signal or for the launcher's death, then ends the process, even in the middle of a long callback."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.requested = False
        self.spinning = False
        self.timeout = 0.0
        """How long the node may take to stop, in s."""
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.start()

    def run(self) -> None:
        launcher = os.environ.get(PARENT)
        while launcher in (None, str(os.getppid())):
            # After a freeze that outlasts the wait, Python returns a signal that was never sent.
            if (arrived := signal.sigtimedwait(STOP_SIGNALS, 0.2)) and arrived.si_signo in STOP_SIGNALS:
                break
        self.requested = True
        time.sleep(self.timeout)
        os._exit(0)


def _load_maneuver(name: str, vehicle: Any) -> Any:
    from lfd_ros.simulation.maneuvers import maneuver

    return maneuver(name, vehicle)


def _gather_evidence(skill: Any) -> Any:
    from lfd_ros.learning.certification import gather_evidence

    return gather_evidence(skill)


def _tell_cause(name: str, cause: str) -> None:
    """To the launcher, or else to the user."""
    if pipe := os.environ.get(CAUSE_PIPE):
        os.write(int(pipe), cause.encode(errors="replace")[: select.PIPE_BUF])
    else:
        print(f"{name}: error: {cause}", file=sys.stderr)


def spin(name: str, stop: StopWatcher) -> None:
    """Run the node called `name` until it is told to stop."""
    if name not in NODES:
        raise LfdError(f"there is no node {name!r}. Choose from: {', '.join(NODES)}")
    require_ros()
    keep_to_loopback()
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from lfd_ros.nodes.common.executor import PromptExecutor

    create = resolve_name(NODES[name].factory)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = create(name, _load_maneuver, _gather_evidence) if name == "controller" else create(name)
    executor = PromptExecutor(node)
    # A full collection over everything imported so far would hold up several commands.
    gc.freeze()
    stop.spinning, stop.timeout = True, node.stop_timeout
    try:
        while not stop.requested:
            executor.work(timeout=0.1)
    finally:
        node.close()
        node.destroy_node()
        rclpy.shutdown()


def main(name: str | None = None) -> None:
    """Without a `name`, the node is the one that this executable is named after."""
    stop = StopWatcher()
    name = name or Path(sys.argv[0]).name
    use_one_thread()
    logging.basicConfig(format=f"{name}: %(message)s")
    logging.getLogger("lfd_ros.nodes").setLevel(logging.INFO)

    try:
        spin(name, stop)
    except (LfdError, OSError, ModuleNotFoundError) as error:
        _tell_cause(name, describe_error(error))
        sys.exit(1 if stop.spinning else BAD_SETTINGS)
    except Exception as error:
        _tell_cause(name, repr(error))
        raise
    # Unloading NumPy, Numba and the rest would take longer than everything else about stopping.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
