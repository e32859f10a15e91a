"""lfd launch"""

import signal
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from lfd_ros.errors import LfdError


def launch(
    graph: Annotated[str, typer.Argument(metavar="sim|teleop|learn|vehicle", help="The node graph.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...", help="Its arguments.")] = None,
    show_args: Annotated[bool, typer.Option("--show-args", help="List the graph's arguments instead.")] = False,
) -> None:
    """Run the same nodes as `ros2 launch lfd_ros NAME.launch.py`, until Ctrl-C.

    Example: lfd launch sim maneuver:=circle wind:=3 gui:=true
    """
    from lfd_ros.nodes.common.environment import require_ros
    from lfd_ros.nodes.launching.graphs import GRAPHS
    from lfd_ros.nodes.launching.processes import WindowClosed, interrupt_on_signals, run_processes

    if graph not in GRAPHS:
        raise LfdError(f"there is no graph {graph!r}. Choose from: {', '.join(GRAPHS)}")
    if show_args:
        for name, argument in GRAPHS[graph].arguments.items():
            print(f"{name + ':=' + argument.default_text:24}{argument.description}")
        return
    given = dict(map(_name_and_value, arguments or []))
    require_ros()
    if graph == "vehicle":
        # The nodes inherit this, so a flight outlives the terminal that started it.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with suppress(KeyboardInterrupt, WindowClosed):
        interrupt_on_signals()
        processes = GRAPHS[graph].processes(given)
        with run_processes(processes, _show) as check:
            _show(f"Started {', '.join(process.executable for process in processes)}. Stop them with Ctrl-C.")
            while True:
                check()
                time.sleep(0.1)


def _name_and_value(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition(":=")
    if not separator:
        raise LfdError(f"{argument!r} must have the form name:=value")
    return name, value


def _show(line: str) -> None:
    with suppress(OSError):
        sys.stderr.write(f"{line}\n")
