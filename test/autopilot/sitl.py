"""Real firmware in its own simulator, with the settings of docs/vehicle.md and a radio of twelve channels."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.safety.autopilot.setups import PX4_RADIO, SAFE

VARIABLES = {"copter": "LFD_ARDUCOPTER", "helicopter": "LFD_ARDUCOPTER_HELI", "px4": "LFD_PX4"}
# The bridge's connection, and the scripted pilot's.
CONNECTIONS = {
    "copter": ("tcp:127.0.0.1:5760", "tcp:127.0.0.1:5762"),
    "helicopter": ("tcp:127.0.0.1:5760", "tcp:127.0.0.1:5762"),
    "px4": ("udpin:127.0.0.1:14540", "udpin:127.0.0.1:14550"),
}
# A third link, on which the simulator tells the truth.
TRUTH_CONNECTIONS = {"copter": "tcp:127.0.0.1:5763", "px4": "udpin:127.0.0.1:14560"}
# The mode switch has position hold, height hold and Acro. The sticks are linear, and the battery lasts.
# The simulator's own receiver is off, or it would stand in for a radio that is lost.
ARDUCOPTER = {
    "FLTMODE1": 5,
    "FLTMODE4": 2,
    "FLTMODE6": 1,
    "LOIT_ANG_MAX": 30,
    "THR_DZ": 10,
    "DISARM_DELAY": 0,
    "BATT_CAPACITY": 50000,
    "SIM_RC_FAIL": 1,
}
PX4 = {
    "COM_FLTMODE1": 2,
    "COM_FLTMODE4": 1,
    "COM_FLTMODE6": 6,
    "COM_RC_IN_MODE": 0,
    "RC_CHAN_CNT": 12,
    "MPC_ACC_HOR": 6,
    "MPC_HOLD_DZ": 0.02,
    "MPC_XY_MAN_EXPO": 0,
    "MPC_Z_MAN_EXPO": 0,
    "MPC_YAW_EXPO": 0,
    **{f"MC_ACRO_{shape}": 0 for shape in ("EXPO", "EXPO_Y", "SUPEXPO", "SUPEXPOY")},
    **{f"MC_ACRO_{axis}_MAX": 180 for axis in "RPY"},
    **PX4_RADIO,
}
# What PX4 logs on hardware by default, with the interval in ms. In its simulator it would log these at full rate.
HARDWARE_LOG = {
    "vehicle_local_position": 100,
    "vehicle_attitude": 50,
    "vehicle_angular_velocity": 20,
    "vehicle_rates_setpoint": 20,
    "vehicle_attitude_setpoint": 50,
    "manual_control_setpoint": 200,
    "vehicle_status": 0,
    "vehicle_control_mode": 0,
    "vehicle_land_detected": 0,
}


def require(firmware):
    if VARIABLES[firmware] not in os.environ:
        pytest.skip(f"{VARIABLES[firmware]} does not name a firmware binary")


@contextmanager
def simulated(firmware, folder, changes):
    # Both listen on every interface, at fixed ports, and neither has a setting against that.
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run this in a network namespace that has only loopback: see docs/vehicle.md"
    binary = Path(os.environ[VARIABLES[firmware]]).resolve()
    folder.mkdir()
    settings = (PX4 if firmware == "px4" else ARDUCOPTER) | SAFE[firmware] | changes
    arguments = _px4(binary, folder, settings) if firmware == "px4" else _arducopter(firmware, binary, folder, settings)
    with (folder / "console.log").open("w") as log:
        environment = os.environ | {"PX4_SYS_AUTOSTART": "10040"}
        process = subprocess.Popen(
            [binary, *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _arducopter(firmware, binary, folder, settings):
    model, defaults = ("heli", "copter-heli") if firmware == "helicopter" else ("+", "copter")
    own = folder / "own.parm"
    own.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    shipped = binary.parents[3] / "Tools" / "autotest" / "default_params" / f"{defaults}.parm"
    return ["--model", model, "--defaults", f"{shipped},{own}", "--serial0", "tcp:0", "--wipe"]


def _px4(binary, folder, settings):
    etc = Path(shutil.copytree(binary.parents[1] / "etc", folder / "etc"))
    lines = "".join(f"param set {name} {value}\n" for name, value in settings.items())
    (etc / "init.d-posix" / "px4-rc.params").write_text(lines)
    (etc / "init.d-posix" / "px4-rc.mavlink").write_text(
        "".join(f"mavlink start -x -u {port + 40} -o {port} -r 92160 -m minimal\n" for port in (14540, 14550, 14560))
    )
    (etc / "logging").mkdir(exist_ok=True)
    (etc / "logging" / "logger_topics.txt").write_text("".join(f"{name} {ms}\n" for name, ms in HARDWARE_LOG.items()))
    return ["-d", "-w", folder, etc]
