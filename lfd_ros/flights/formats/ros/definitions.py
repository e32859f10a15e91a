"""Message types that a bag may not define itself, as none of Humble's in SQLite does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.recording import Topic, typestore

_STAMPS = "uint64 timestamp; uint64 timestamp_sample"
# The first fields of each, as far as we need them. They are the same from PX4 1.14 to 1.18.
PX4_TYPES = {
    "VehicleOdometry": f"{_STAMPS}; uint8 pose_frame; float32[3] position; float32[4] q; uint8 velocity_frame; "
    "float32[3] velocity; float32[3] angular_velocity; float32[9] variances; uint8 reset_counter",
    "VehicleLocalPosition": f"{_STAMPS}; bool xy_valid; bool z_valid; bool v_xy_valid; bool v_z_valid; float32 x; "
    "float32 y; float32 z; float32[2] delta_xy; uint8 xy_reset_counter; float32 delta_z; uint8 z_reset_counter; "
    "float32 vx; float32 vy; float32 vz; float32 z_deriv; float32[2] delta_vxy; uint8 vxy_reset_counter; "
    "float32 delta_vz; uint8 vz_reset_counter",
    "VehicleAttitude": f"{_STAMPS}; float32[4] q; float32[4] delta_q_reset; uint8 quat_reset_counter",
    "VehicleAngularVelocity": f"{_STAMPS}; float32[3] xyz",
    "SensorCombined": "uint64 timestamp; float32[3] gyro_rad",
    "VehicleRatesSetpoint": "uint64 timestamp; float32 roll; float32 pitch; float32 yaw; float32[3] thrust_body",
    "VehicleLandDetected": "uint64 timestamp; bool freefall; bool ground_contact; bool maybe_landed; bool landed",
    "VehicleStatus": "uint64 timestamp; uint64 armed_time; uint64 takeoff_time; uint8 arming_state; uint8[2] reasons; "
    "uint64 nav_state_timestamp; uint8 nav_state_user_intention; uint8 nav_state",
}
# Up to 1.13, whose topics end in /out, these two differ.
OLD_PX4_TYPES = {
    "VehicleOdometry": f"{_STAMPS}; uint8 local_frame; float32 x; float32 y; float32 z; float32[4] q; "
    "float32[25] offset_and_covariance; uint8 velocity_frame; float32 vx; float32 vy; float32 vz; float32 rollspeed; "
    "float32 pitchspeed; float32 yawspeed",
    "VehicleStatus": "uint64 timestamp; uint8 nav_state",
}
MAVROS_TYPES = {
    "AttitudeTarget": "std_msgs/Header header; uint8 type_mask; geometry_msgs/Quaternion orientation; "
    "geometry_msgs/Vector3 body_rate; float32 thrust",
    "State": "std_msgs/Header header; bool connected; bool armed; bool guided; bool manual_input; string mode; "
    "uint8 system_status",
    "ExtendedState": "std_msgs/Header header; uint8 vtol_state; uint8 landed_state",
}
NUMBER_TYPES = {"bool": "u1", "byte": "u1", "char": "u1"} | {
    f"{kind}{bits}": f"<{kind[0]}{bits // 8}"
    for kind in ("int", "uint", "float")
    for bits in (8, 16, 32, 64)[2 * (kind == "float") :]
}


def read_definitions(paths: Iterable[Path]) -> dict[str, str]:
    """The text of each .msg file, by its type. A folder gives all that lie in it, as PACKAGE/msg/NAME.msg."""
    texts = {}
    for path in paths:
        files = sorted(path.rglob("*.msg")) if path.is_dir() else [path]
        if not files or not files[0].is_file():
            raise LfdError(f"the map names the definitions {path}, but there is no .msg file there")
        for file in map(Path.resolve, files):
            package = file.parents[file.parent.name == "msg"].name
            texts[f"{package}/msg/{file.stem}"] = file.read_text(encoding="utf-8-sig", errors="replace")
    return texts


def find_types(topic: Topic, supplied: Mapping[str, str]) -> Typestore | None:
    """A store that has the topic's type: by the bag's own definition, the user's, or ours. None if nobody has one."""
    package, _, name = topic.type_name.partition("/msg/")
    shipped = {
        "px4_msgs": PX4_TYPES | OLD_PX4_TYPES if topic.name.endswith("/out") else PX4_TYPES,
        "mavros_msgs": MAVROS_TYPES,
    }
    try:
        if topic.definition:
            types = get_typestore(Stores.EMPTY)
            types.register(get_types_from_msg(topic.definition, topic.type_name))
            return types
        text = _look_up(topic.type_name, supplied) or shipped.get(package, {}).get(name, "").replace("; ", "\n")
        if not text:
            return typestore() if topic.type_name in typestore().types else None
        types, wanted = get_typestore(Stores.ROS2_HUMBLE), [(topic.type_name, text)]
        for type_name, text in wanted:
            parsed = get_types_from_msg(text, type_name)
            types.register(parsed)
            for inner in _list_inner_types(parsed[type_name][1]) - set(types.types) - set(dict(wanted)):
                if not (inner_text := _look_up(inner, supplied)):
                    raise LfdError(f"{type_name} needs the definition of {inner} too")
                wanted.append((inner, inner_text))
    except (TypesysError, AssertionError, SyntaxError, KeyError) as error:
        raise LfdError(
            f"the definition of {topic.type_name} cannot be read: {str(error).splitlines()[0]:.100}"
        ) from None
    return types


def make_flat_layout(types: Typestore, type_name: str, is_aligned: bool) -> np.dtype[Any] | None:
    """For a type of numbers and arrays of a fixed size alone, as PX4's are, so that many decode at once."""
    fields = []
    for name, (kind, details) in types.fielddefs[type_name][1]:
        parts: Any = details
        is_array = not isinstance(parts[0], str)
        base, shape = (parts[0][1][0], (parts[1],)) if is_array else (parts[0], ())
        if base not in NUMBER_TYPES or kind.name not in ("BASE", "ARRAY"):
            return None
        fields.append((name, NUMBER_TYPES[base], shape))
    placed: Any = np.dtype(fields, align=is_aligned).fields
    formats, offsets = zip(*placed.values(), strict=True)
    # CDR has no padding after the last field.
    size = offsets[-1] + formats[-1].itemsize
    return np.dtype({"names": list(placed), "formats": formats, "offsets": offsets, "itemsize": size})


def _look_up(type_name: str, supplied: Mapping[str, str]) -> str | None:
    """A file that lies in a folder of another name than its package's is known by its own name."""
    same = [text for name, text in supplied.items() if name.rpartition("/")[2] == type_name.rpartition("/")[2]]
    return supplied.get(type_name) or (same[0] if len(same) == 1 and type_name not in typestore().types else None)


def _list_inner_types(fields: Any) -> set[str]:
    descriptions = (
        details[0] if kind.name in ("ARRAY", "SEQUENCE") else (kind, details) for _, (kind, details) in fields
    )
    return {details for kind, details in descriptions if kind.name == "NAME"}
