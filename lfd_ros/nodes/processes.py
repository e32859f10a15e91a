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
from lfd_ros.nodes.environment import PARENT, STOP_SIGNALS
from lfd_ros.nodes.graphs import Process

# How long the nodes get to stop before they are killed, in s.
GRACE = 2.0
# Closing a window can cut its link to the X server. Xlib then says this, unless silenced, and exits with 1.
LOST_DISPLAY = ("X connection to", "XIO:")


class WindowClosed(LfdError):
    """The user has ended the graph by closing its window."""


class Child:
    def __init__(self, process: Process, show: Callable[[str], None]) -> None:
        self.process, self.name = process, process.executable
        self._last_words = ""
        self._lost_display = False
        command = [sys.executable, "-m", "lfd_ros.nodes", self.name, *process.arguments]
        self.popen = subprocess.Popen(
            [*command, "-r", f"__ns:={process.namespace}"],
            env=os.environ | {PARENT: str(os.getpid())},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read, args=[show], daemon=True)
        self._reader.start()

    def _read(self, show: Callable[[str], None]) -> None:
        assert self.popen.stdout
        with self.popen.stdout as lines:
            for line in filter(None, map(str.rstrip, lines)):
                _, is_cause, cause = line.partition(f"{self.name}: error: ")
                self._last_words = cause or line
                self._lost_display |= line.startswith(LOST_DISPLAY)
                if not (is_cause or self._lost_display):
                    show(line)

    def check(self) -> None:
        """Raise if the node has stopped."""
        if (code := self.popen.poll()) is None:
            return
        self._reader.join(GRACE)
        if self.name == "window" and (code == 0 or self._lost_display or (code == 1 and not self._last_words)):
            raise WindowClosed("the window was closed")
        if code < 0:
            raise LfdError(f"{self.name} was ended by a signal: {signal.strsignal(-code)}")
        raise LfdError(f"{self.name} has stopped: {self._last_words}" if code else f"{self.name} was told to stop")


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
def running(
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
        deadline = time.monotonic() + GRACE
        for child in children:
            try:
                child.popen.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.popen.kill()
                child.popen.wait()
