"""Measures the stalls of this computer, which are the only reason to fly a test again."""

import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

STALL_S = 0.05  # With the usual work of a step, this is enough to pass the supervisor's shortest time-out.
# A process of its own, so that the test's threads cannot hold it up. It ends when its input is closed.
WATCHDOG = """
import select, sys, time
longest, before = 0.0, time.monotonic()
while not select.select([sys.stdin], [], [], 0.005)[0]:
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
        try:
            yield stalls
        finally:
            stalls.longest_s = float(watchdog.communicate()[0])
