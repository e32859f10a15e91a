"""What a process sets up before it starts ROS."""

import os
import signal
from importlib.util import find_spec

from lfd_ros.errors import LfdError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
PARENT = "LFD_PARENT"
"""The variable in which a launcher gives its process id, so that its nodes end when it does."""
CAUSE_PIPE = "LFD_CAUSE_PIPE"
"""The variable that names the file descriptor on which a node tells its launcher why it has stopped."""


def require_ros() -> None:
    """Raise, with what to do, unless rclpy can be imported."""
    if find_spec("rclpy") is None:
        raise LfdError("this needs ROS 2, and rclpy is missing: source a ROS 2 set-up, or run: pip install '.[ros]'")


def use_one_thread() -> None:
    """Keep BLAS from spinning on the cores that other nodes need. Call it before NumPy is imported."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
