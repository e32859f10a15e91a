"""Logs in each foreign format, of a flight that is known exactly. The tests and the readers' benchmark use them.

The flight is stated in north-east-down and forward-right-down, and nothing here uses the product's conversions.
"""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common as mavlink
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

BOOT = 10.0
HOVER = 0.4


class Truth(NamedTuple):
    times: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    turn: Rotation
    rates: np.ndarray
    throttle: np.ndarray

    @property
    def wxyz(self):
        return np.roll(self.turn.as_quat(), 1, axis=1)


def circling(seconds, hertz):
    """A multirotor on a bobbing circle, which leans into it and swings its nose."""
    times = np.arange(round(seconds * hertz) + 1) / hertz

    def path(t, order):
        def wave(size, pace, phase):
            return size * pace**order * np.cos(pace * t + phase + order * np.pi / 2)

        return np.c_[wave(3, 1, 0), wave(3, 1, -np.pi / 2), wave(0.5, 2, 0) - 5 * (order == 0)]

    def attitude(t):
        down = np.array([0, 0, 9.81]) - path(t, 2)
        thrust = np.linalg.norm(down, axis=1)
        down /= thrust[:, None]
        yaw = 0.5 + 1.5 * np.sin(0.7 * t)
        right = np.cross(down, np.c_[np.cos(yaw), np.sin(yaw), 0 * t])
        right /= np.linalg.norm(right, axis=1, keepdims=True)
        return Rotation.from_matrix(np.stack([np.cross(right, down), right, down], axis=2)), thrust

    turn, thrust = attitude(times)
    rates = (attitude(times - 1e-4)[0].inv() * attitude(times + 1e-4)[0]).as_rotvec() / 2e-4
    return Truth(BOOT + times, path(times, 0), path(times, 1), turn, rates, HOVER * thrust / 9.81)


def write_ulog(path, seconds, reset_at=np.inf, changes=None):
    """At a real vehicle's rates. The height is reset by 5 cm at `reset_at`, and the mode goes to Acro half-way.

    `changes` replace topics or add them: each has its fields, their codes and its rows, or is None to be left out.
    """
    slow, middle, fast = (circling(seconds, hertz) for hertz in (10, 20, 50))
    reset = slow.times >= BOOT + reset_at
    topics = {
        "vehicle_local_position": (
            "float x;float y;float z;float vx;float vy;float vz;uint8_t z_reset_counter;",
            "6fB",
            zip(
                slow.times,
                *(slow.position + np.outer(reset, [0, 0, 0.05])).T,
                *slow.velocity.T,
                reset.tolist(),
                strict=True,
            ),
        ),
        "vehicle_attitude": ("float[4] q;", "4f", np.c_[middle.times, middle.wxyz]),
        "vehicle_angular_velocity": ("float[3] xyz;", "3f", np.c_[fast.times, fast.rates]),
        "vehicle_rates_setpoint": (
            "float roll;float pitch;float yaw;float[3] thrust_body;",
            "6f",
            np.c_[fast.times, fast.rates, np.outer(fast.throttle, [0, 0, -1])],
        ),
        "vehicle_status": ("uint8_t nav_state;", "B", [(BOOT, 2), (BOOT + seconds / 2, 10)]),
    }
    topics = {name: topic for name, topic in (topics | (changes or {})).items() if topic}

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    with path.open("wb") as file:
        file.write(b"ULog\x01\x12\x35\x01" + bytes(8))
        file.writelines(
            message(b"F", f"{name}:uint64_t timestamp;{form}".encode()) for name, (form, *_) in topics.items()
        )
        for number, (name, (_, codes, rows)) in enumerate(topics.items()):
            file.write(message(b"A", struct.pack("<BH", 0, number) + name.encode()))
            file.writelines(message(b"D", struct.pack(f"<HQ{codes}", number, round(t * 1e6), *row)) for t, *row in rows)
    return path


def write_dataflash(path, seconds, old=False, rate_hertz=50, events=()):
    """The old layout has TimeMS, centidegrees and a throttle to 1000. The new has two cores, and the first is wrong."""
    slow, fast, gyro = (circling(seconds, hertz) for hertz in (25, rate_hertz, 25))
    angles = np.rint(100 * slow.turn.as_euler("ZYX", degrees=True)[:, ::-1]).astype(int)
    angles[:, 2] %= 36000
    estimate = list(zip(slow.times, *angles.T.tolist(), *slow.velocity.T, *slow.position.T, strict=True))
    rates = np.degrees(fast.rates) * (100 if old else 1)
    names = "Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD"
    messages = {
        "RATE": (
            "fffffff",
            "RDes,PDes,YDes,R,P,Y,AOut",
            np.c_[fast.times, rates, rates, fast.throttle * (1000 if old else 1)],
        ),
        "IMU": ("fff", "GyrX,GyrY,GyrZ", np.c_[gyro.times, gyro.rates]),
        "MODE": ("M", "Mode", [(BOOT, 5), (BOOT + seconds / 2, 1)]),
    }
    messages["EV"] = ("B", "Id", events)
    if old:
        messages["EKF1"] = ("ccCffffff", names, estimate)
    else:
        cores = (row for t, *values in estimate for row in ((t, 0, *[0] * 9), (t, 1, *values)))
        messages |= {"XKF4": ("b", "PI", [(BOOT, 1)]), "XKF1": ("BccCffffff", f"C,{names}", cores)}
    clock, column, unit = ("I", "TimeMS", 1e3) if old else ("Q", "TimeUS", 1e6)
    with path.open("wb") as file:
        for number, (name, (form, columns, rows)) in enumerate(messages.items(), start=1):
            body = struct.Struct("<" + (clock + form).translate(str.maketrans("cCM", "hHB")))
            texts = (name.encode(), (clock + form).encode(), f"{column},{columns}".encode())
            file.write(b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, body.size + 3, *texts))
            file.writelines(bytes([0xA3, 0x95, number]) + body.pack(round(t * unit), *row) for t, *row in rows)
    return path


def write_tlog(path, seconds, hertz=50):
    """ArduCopter in Loiter, and in Acro from half-way."""
    truth, link = circling(seconds, hertz), mavlink.MAVLink(None, 1, 1)
    table = np.c_[truth.times, truth.position, truth.velocity, truth.wxyz, truth.rates, truth.throttle]
    with path.open("wb") as file:
        for index, row in enumerate(table):
            t, *values = row.tolist()
            stamp, mode = round(t * 1000), 5 if t < BOOT + seconds / 2 else 1
            messages = [
                link.local_position_ned_encode(stamp, *values[:6]),
                link.attitude_quaternion_encode(stamp, *values[6:13]),
                link.attitude_target_encode(stamp, 0, values[6:10], *values[10:]),
            ]
            if index % hertz == 0:
                messages.insert(2 * (index > 0), link.heartbeat_encode(2, 3, 129, mode, 4))
            file.writelines(struct.pack(">Q", round((1.7e9 + t) * 1e6)) + each.pack(link) for each in messages)
    return path


def write_bag(path: Path, seconds, hertz=50, storage="SQLITE3", kinds=("odom",), stamps=None):
    """A ROS 1 bag if the name ends in .bag, or else a ROS 2 folder. Its numbers are north-east-down too.

    `stamps` are those of the headers, by row, in place of the true ones. A row with NaN is lost.
    """
    is_ros1, truth = path.suffix == ".bag", circling(seconds, hertz)
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/") if "/" in name else f"geometry_msgs/msg/{name}"](*fields)

    table = np.c_[truth.position, truth.turn.as_quat(), truth.turn.inv().apply(truth.velocity), truth.rates]
    plugin = rosbag2.StoragePlugin[storage]
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin) as writer:
        links = {}
        stamps = truth.times if stamps is None else stamps
        for t, stamped, row, throttle in zip(truth.times, stamps, table, truth.throttle, strict=True):
            if np.isnan(stamped):
                continue
            stamp = round(stamped * 1e9)
            header = make(
                "std_msgs/Header", *[0] * is_ros1, make("builtin_interfaces/Time", *divmod(stamp, 10**9)), "map"
            )
            pose = make("Pose", make("Point", *row[:3]), make("Quaternion", *row[3:7]))
            twist = make("Twist", make("Vector3", *row[7:10]), make("Vector3", *row[10:]))
            uncertain = make("PoseWithCovariance", pose, np.zeros(36)), make("TwistWithCovariance", twist, np.zeros(36))
            fields = {
                "odom": ("nav_msgs/Odometry", header, "body", *uncertain),
                "pose": ("PoseStamped", header, pose),
                "vicon": (
                    "TransformStamped",
                    header,
                    "uav",
                    make("Transform", make("Vector3", *row[:3]), pose.orientation),
                ),
                "imu": ("sensor_msgs/Imu", header, pose.orientation, np.zeros(9), *[twist.angular, np.zeros(9)] * 2),
                "joy": ("sensor_msgs/Joy", header, np.array([0, throttle], np.float32), np.zeros(0, np.int32)),
                "throttle": ("std_msgs/Float64", throttle),
            }
            for kind in kinds:
                message = make(*fields[kind])
                if kind not in links:
                    links[kind] = writer.add_connection(f"/uav/{kind}", message.__msgtype__, typestore=store)
                serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
                writer.write(links[kind], round(t * 1e9), serialise(message, message.__msgtype__))
    return path
