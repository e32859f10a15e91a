"""ArduPilot's on-board log, in the layouts from Copter 3.3 on."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink import mavutil

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import CUT_OFF, UNREADABLE, at_times
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.formats.dataflash_index import MAGIC, DataFlashLog, Fields
from lfd_ros.flights.formats.streams import Stream, merge_streams
from lfd_ros.geometry.frames import from_euler

# The prefixes of the estimators' messages, newest first.
ESTIMATORS = ("XKF", "NKF", "EKF")
YAW_RESET_EVENT = 62
LANDED_EVENTS = {11: True, 18: True, 28: False}  # Disarmed, landed, and no longer landed.
# Old releases log RATE in centidegrees, with a throttle up to 1000.
OLD_RATE_UNIT, OLD_FULL_THROTTLE = 0.01, 1000.0


def read_dataflash(path: Path) -> Flight:
    """Times are seconds since boot, and the inputs are the throttle and the commanded rates."""
    data = path.read_bytes()
    if MAGIC not in data[:1000]:
        raise LfdError(f"{path} is not an ArduPilot DataFlash log")
    log = DataFlashLog(data)
    del data
    try:
        channels, inputs = _streams(log)
        texts = b" ".join(log.fields("MSG", "Message").get("Message", ()))
        landed = [(t, LANDED_EVENTS[kind]) for t, kind in _pair(log, "EV", "Id") if kind in LANDED_EVENTS]
        numbered = _pair(log, "MODE", "Mode")
    except KeyError as error:
        raise LfdError(f"{path}: a message lacks the field {error}, which ArduCopter 3.3 and later log") from None
    flight = merge_streams(path.name, channels, inputs)
    damage = at_times(UNREADABLE, _find_times(log, log.holes)) + at_times(CUT_OFF, [np.inf] * log.is_cut)
    # The first take-off also says how it was before.
    if landed and not landed[0][1]:
        landed.insert(0, (min(landed[0][0], flight.times[0]), True))
    names = mavutil.mode_mapping_apm if b"Plane" in texts else mavutil.mode_mapping_acm
    return replace(
        flight,
        damage=damage + flight.damage,
        landed=mode_changes(landed),
        modes=mode_changes((time, names.get(number, f"MODE_{number}")) for time, number in numbered),
        helicopter=b"Frame: HELI" in texts,
    )


def _pair(log: DataFlashLog, message: str, name: str) -> list[tuple[float, int]]:
    """The time and the field `name` of each message. Early releases log some without a time."""
    if not (fields := log.fields(message, name)):
        return []
    times = fields["t"] if "t" in fields else _find_times(log, fields["at"])
    return sorted(pair for pair in zip(times.tolist(), fields[name].tolist(), strict=True) if math.isfinite(pair[0]))


def _find_times(log: DataFlashLog, places: Any) -> Array:
    """Those of places in the file, by a message that is logged often."""
    timed = next((fields for name in ("IMU", "RATE", "ATT") if "t" in (fields := log.fields(name, ""))), None)
    return np.asarray(np.interp(places, timed["at"], timed["t"]) if timed else np.full(len(places), np.nan))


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
