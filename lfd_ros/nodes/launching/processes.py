"""Start and stop the processes of a node graph."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.environment import CAUSE_PIPE, PARENT, STOP_SIGNALS
from lfd_ros.nodes.common.timeouts import SHUTDOWN_TIMEOUT_S
from lfd_ros.nodes.launching.graphs import Process


class WindowClosed(LfdError):
    """The user has ended the graph by closing its window."""


class Child:
    """One node's process. Each line that it prints is passed to `show`."""

    def __init__(self, process: Process, show: Callable[[str], None]) -> None:
        self.process, self.name = process, process.executable
        self._cause_pipe, writer = os.pipe()
        command = [sys.executable, "-m", "lfd_ros.nodes", self.name, *process.arguments]
        self.popen = subprocess.Popen(
            [*command, "-r", f"__ns:={process.namespace}"],
            env=os.environ | {PARENT: str(os.getpid()), CAUSE_PIPE: str(writer)},
            pass_fds=[writer],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        os.close(writer)
        self._reader = threading.Thread(target=self._read, args=[show], daemon=True)
        self._reader.start()

    def _read(self, show: Callable[[str], None]) -> None:
        assert self.popen.stdout
        with self.popen.stdout as lines:
            for line in filter(None, map(str.rstrip, lines)):
                show(line)

    def check(self) -> None:
        """Raise if the node has stopped."""
        if (code := self.popen.poll()) is None:
            return
        self._reader.join(SHUTDOWN_TIMEOUT_S)
        with os.fdopen(self._cause_pipe, errors="replace") as pipe:
            cause = pipe.read()
        # Closing a window can cut its link to the X server, and Xlib then exits with 1.
        if self.name == "window" and code in (0, 1) and not cause:
            raise WindowClosed("the window was closed")
        if code < 0:
            raise LfdError(f"{self.name} was ended by a signal: {signal.strsignal(-code)}")
        raise LfdError(f"{self.name} has stopped: {cause or code}" if code else f"{self.name} was told to stop")


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Children inherit the mask, so a Ctrl-C while their Python starts waits until they can take it quietly."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut the stopping short.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def interrupt_on_signals() -> None:
    """Make SIGTERM, and a SIGINT that a shell has had a background job ignore, act like Ctrl-C."""
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)


@contextmanager
def run_processes(
    processes: Iterable[Process], show: Callable[[str], None], *, need_all: bool = False
) -> Iterator[Callable[[], None]]:
    """Run `processes`, passing each line they print to `show`. Yields a function that raises if the launch is over."""
    children: list[Child] = []

    def check() -> None:
        for child in list(children):
            try:
                child.check()
            except LfdError as error:
                if need_all or child.process.ends_launch(child.popen.returncode):
                    raise
                show(f"{error}. The other nodes go on.")
                children.remove(child)

    try:
        with _signals_deferred():
            children.extend(Child(process, show) for process in processes)
        yield check
    finally:
        for child in children:
            child.popen.terminate()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_S
        for child in children:
            try:
                child.popen.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.popen.kill()
                child.popen.wait()
