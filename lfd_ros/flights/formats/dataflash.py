"""ArduPilot's on-board log, in the layouts from Copter 3.3 on."""

from __future__ import annotations

from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink import DFReader, mavutil

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.formats.streams import Stream, merge_streams
from lfd_ros.geometry.frames import from_euler

MAGIC = b"\xa3\x95"
# The prefixes of the estimators' messages, newest first.
ESTIMATORS = ("XKF", "NKF", "EKF")
YAW_RESET_EVENT = 62
# Old releases log RATE in centidegrees, with a throttle up to 1000.
OLD_RATE_UNIT, OLD_FULL_THROTTLE = 0.01, 1000.0

Fields = dict[str, Any]


class DataFlashLog(DFReader.DFReader_binary):
    """The library's index of a log, read a whole column at a time."""

    def init_clock(self) -> None:
        """Times stay those since boot, so there is no need to search the log for the date."""

    def fields(self, message: str, names: str) -> Fields:
        """Those of `names` that a message has, as columns, and its time `t`. Empty if it was never logged."""
        if (number := self.name_to_id.get(message)) is None:
            return {}
        form, starts = self.formats[number], np.array(self.offsets[number], dtype=int)
        starts = starts[starts + form.len <= self.data_len]
        codes = [DFReader.FORMAT_TO_STRUCT[code][0] for code in form.format]
        layout = np.dtype([("", f"S{code[:-1]}" if code.endswith("s") else f"<{code}") for code in codes])
        if not len(starts) or layout.itemsize + 3 != form.len:
            return {}
        windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(self.data_map, np.uint8), layout.itemsize)
        rows = windows[starts + 3].view(layout)[:, 0]
        fields = {}
        for name, key, scale in zip(form.columns, layout.names or (), form.msg_mults, strict=False):
            if name in ("TimeUS", "TimeMS"):
                fields["t"] = rows[key] / (1e6 if name == "TimeUS" else 1e3)
            elif name in names.split():
                fields[name] = rows[key] * scale if scale else rows[key].copy()
        return fields


def read_dataflash(path: Path) -> Flight:
    """Times are seconds since boot, and the inputs are the throttle and the commanded rates."""
    with path.open("rb") as file:
        if MAGIC not in file.read(1000):
            raise LfdError(f"{path} is not an ArduPilot DataFlash log")
    try:
        # The library prints a line for each bad byte.
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            log = DataFlashLog(str(path))
    except Exception as error:  # It raises the base class.
        raise LfdError(f"{path} is not a readable DataFlash log: {error}") from None
    try:
        with log.filehandle:
            channels, inputs = _streams(log)
        texts = b" ".join(log.fields("MSG", "Message").get("Message", ()))
        modes = log.fields("MODE", "Mode")
    except KeyError as error:
        raise LfdError(f"{path}: a message lacks the field {error}, which ArduCopter 3.3 and later log") from None
    del log  # Its index is as large as the file.
    names = mavutil.mode_mapping_apm if b"Plane" in texts else mavutil.mode_mapping_acm
    numbered = zip(modes.get("t", ()), modes.get("Mode", ()), strict=False)
    return replace(
        merge_streams(path.name, channels, inputs),
        modes=mode_changes((time, names.get(number, f"MODE_{number}")) for time, number in numbered),
        helicopter=b"Frame: HELI" in texts,
    )


def _streams(log: DataFlashLog) -> tuple[dict[str, Stream], dict[tuple[str, ...], Stream]]:
    channels = _estimate(log)
    gyro = log.fields("IMU", "I GyrX GyrY GyrZ")
    if gyro:
        first = gyro["I"] == gyro["I"].min() if "I" in gyro else slice(None)
        values = _columns(gyro, "GyrX GyrY GyrZ")[:, first]
        channels["rates"] = Stream.from_autopilot("IMU", "rates", gyro["t"][first], values)
    if not (rate := log.fields("RATE", "RDes PDes YDes R P Y AOut")):
        return channels, {}

    measured = Stream.from_autopilot("RATE", "rates", rate["t"], np.radians(_columns(rate, "R P Y")))
    old_throttle = bool(np.nanmedian(rate["AOut"][rate["AOut"] > 0]) > 1) if (rate["AOut"] > 0).any() else False
    # The rates' unit changed in a later release than the throttle's, and only the gyro tells it.
    old_rates = _size(measured) > 10 * _size(channels["rates"]) if gyro else old_throttle
    unit = OLD_RATE_UNIT if old_rates else 1.0
    # These rates are free of the gyro's bias.
    if not gyro or len(measured.times) > 0.9 * len(channels["rates"].times):
        channels["rates"] = replace(measured, values=unit * measured.values)
    throttle = rate["AOut"] / (OLD_FULL_THROTTLE if old_throttle else 1.0)
    command = [throttle, *unit * np.radians(_columns(rate, "RDes PDes YDes"))]
    return channels, {THROTTLE_NAMES: Stream.from_autopilot("RATE", "command", rate["t"], command)}


def _estimate(log: DataFlashLog) -> dict[str, Stream]:
    """From whichever core of the newest estimator was flying the vehicle."""
    for prefix in ESTIMATORS:
        if fields := log.fields(f"{prefix}1", "C Roll Pitch Yaw VN VE VD PN PE PD"):
            break
    else:
        return {}
    resets = np.empty(0)
    if "C" in fields:
        status = log.fields(f"{prefix}4", "PI")
        primary = np.full(len(fields["t"]), fields["C"].min())
        if "PI" in status:
            primary = status["PI"][np.maximum(np.searchsorted(status["t"], fields["t"], side="right") - 1, 0)]
        fields = {name: column[fields["C"] == primary] for name, column in fields.items()}
        resets = fields["t"][1:][np.diff(fields["C"]) != 0]
    events = log.fields("EV", "Id")
    yaw_resets = events["t"][events["Id"] == YAW_RESET_EVENT] if "t" in events else []
    components = {
        "position": _columns(fields, "PN PE PD"),
        "velocity": _columns(fields, "VN VE VD"),
        "orientation": np.array(from_euler(np.radians(_columns(fields, "Roll Pitch Yaw")))),
    }
    return {
        channel: replace(
            Stream.from_autopilot(f"{prefix}1", channel, fields["t"], values),
            resets=np.r_[resets, yaw_resets] if channel == "orientation" else resets,
        )
        for channel, values in components.items()
    }


def _columns(fields: Fields, names: str) -> Array:
    return np.array([fields[name] for name in names.split()], dtype=float)


def _size(stream: Stream) -> float:
    return float(np.nanquantile(np.abs(stream.values), 0.9))
