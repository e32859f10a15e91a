"""Measures the stalls of this computer, which are the only reason to fly a test again."""

import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

STALL_S = 0.05  # With the usual work of a step, this is enough to pass the supervisor's shortest time-out.
# A process of its own, so that the test's threads cannot hold it up. It ends when its input is closed.
WATCHDOG = """
import select, sys, time
longest, before, is_over = 0.0, time.monotonic(), False
print(flush=True)
while not is_over:
    is_over = select.select([sys.stdin], [], [], 0.005)[0]
    now = time.monotonic()
    longest, before = max(longest, now - before), now
print(longest)
"""


@contextmanager
def measuring_stalls():
    """After the block, `longest_s` is the longest time for which a sleeping process was not woken."""
    stalls = SimpleNamespace(longest_s=0.0)
    command = [sys.executable, "-S", "-c", WATCHDOG]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watchdog:
        watchdog.stdout.readline()
        try:
            yield stalls
        finally:
            stalls.longest_s = float(watchdog.communicate()[0])


class StalledError(Exception):
    """A failure during which the computer stalled."""


@contextmanager
def blaming_stalls():
    """Turns a failure into a `StalledError`, but only if a stall was measured."""
    try:
        with measuring_stalls() as stalls:
            yield
    except Exception as error:
        if stalls.longest_s > STALL_S:
            raise StalledError(f"this computer stalled for {1000 * stalls.longest_s:.0f} ms") from error
        raise
