"""Read a flight from a bag of ROS 2, in MCAP or SQLite and as a folder or a bare file, or of ROS 1."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from lfd_ros.documents import validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS, Flier, Flight, Origin, mode_changes
from lfd_ros.flights.formats.maps.topics import (
    COMMAND_FIELDS,
    TopicMap,
    absolute_topic,
    likely_fields,
    likely_map,
    list_topics,
)
from lfd_ros.flights.formats.maps.units import in_usual_axes
from lfd_ros.flights.formats.ros.cdr import IMU, ODOMETRY
from lfd_ros.flights.formats.ros.messages import known_orientation
from lfd_ros.flights.formats.ros.recording import (
    CURVE_RECORD,
    FLIERS_RECORD,
    ORIGIN_RECORD,
    SETPOINT_TOPIC,
    Topic,
    read_records,
)
from lfd_ros.flights.formats.ros.series import NAMED_VALUES, Series
from lfd_ros.flights.formats.streams import Stream, merge_streams
from lfd_ros.flights.origin import make_setpoints
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.vehicle.thrust_curve import ThrustCurve


class _Notes(BaseModel):
    origin: Origin = "unknown"
    fliers: dict[float, Flier]


def read_bag(path: Path, map: str | Path | None = None) -> Flight:
    """`map` names the topics. Without one, they are ours, or else the only topic with a pose."""
    given = None if map is None else TopicMap.load(map)
    found: dict[Topic, Series | None] = {}
    notes: dict[str, dict[str, str]] = {}
    for topic, received, data in read_records(path, notes) if path.suffix.lower() == ".mcap" else _stored(path):
        if topic not in found:
            fields = given.fields(topic) if given else likely_fields(topic)
            found[topic] = None if fields is None else Series(path, topic, fields)
        if series := found[topic]:
            series.add(received, data)
    plan = given or likely_map(path, found)
    by_name = {absolute_topic(topic.name): series for topic, series in found.items() if series}
    if missing := [name for name in plan.topics if name not in by_name]:
        raise LfdError(f"{path} has no topic {missing[0]}, which the map names. It holds {list_topics(found)}")

    flight = merge_streams(path.name, _channels(plan, by_name), _inputs(plan, by_name))
    states = flight.states.copy()
    for channel in ("velocity", "rates"):
        if (section := getattr(plan, channel)) and not _is_odometry_velocity(channel, by_name[section.topic]):
            columns = CHANNELS[channel]
            states[:, columns] = in_usual_axes(channel, section.frame, states[:, columns], flight.orientations)
    points = {key: text.split() for key, text in notes.get(CURVE_RECORD, {}).items()}
    curve = validated(ThrustCurve, points, f"{path}, {CURVE_RECORD}") if points else None
    flight = _with_origin(path, replace(flight, states=states, thrust_curve=curve), notes)
    if not given and (name := plan.topics[0].removesuffix("odom") + SETPOINT_TOPIC) in by_name:
        tracked = merge_streams(
            path.name, _channels(TopicMap.model_validate({"state": name}), {name: by_name[name]}), {}
        )
        flight = replace(flight, setpoints=make_setpoints(tracked.times, tracked.states))
    return plan.in_our_frames(flight)


def _with_origin(path: Path, flight: Flight, notes: dict[str, dict[str, str]]) -> Flight:
    noted = validated(_Notes, {"fliers": notes.get(FLIERS_RECORD, {}), **notes.get(ORIGIN_RECORD, {})}, path)
    return replace(flight, origin=noted.origin, modes=mode_changes(sorted(noted.fliers.items())))


def _channels(plan: TopicMap, by_name: dict[str, Series]) -> dict[str, Stream]:
    streams = {}
    for series in by_name.values():
        for channel, fields in plan.channel_fields(series.topic).items():
            section = getattr(plan, channel)
            values = series.columns(fields) * getattr(section, "scale", 1.0)
            if channel == "orientation":
                # A tracker that has lost the body sends zeros. An IMU with no filter may send ROS 2's default, w = 1.
                unfiltered = series.topic.type_name == IMU.type_name and not values[:, :3].any()
                values[unfiltered | ~values.any(axis=1)] = np.nan
            streams[channel] = replace(series.stream, values=values)
    for series in by_name.values():
        if "velocity" in plan.channel_fields(series.topic) and _is_odometry_velocity("velocity", series):
            turns = series.columns([f"pose.pose.orientation.{axis}" for axis in "xyzw"])
            turns = np.transpose(known_orientation(turns.T))
            frame = plan.velocity and plan.velocity.frame
            stream = streams["velocity"]
            streams["velocity"] = replace(
                stream, values=in_usual_axes("velocity", frame or "body", stream.values, turns)
            )
    # Many sources of Odometry leave the twist at zero.
    for rate, level in (("velocity", "position"), ("rates", "orientation")):
        unset = rate in streams and level in streams and not np.nan_to_num(streams[rate].values).any()
        if unset and np.nan_to_num(np.diff(streams[level].values, axis=0)).any():
            del streams[rate]
    return streams


def _is_odometry_velocity(channel: str, series: Series) -> bool:
    """That is in the body frame of the message's own orientation."""
    return channel == "velocity" and series.topic.type_name == ODOMETRY.type_name


def _inputs(plan: TopicMap, by_name: dict[str, Series]) -> dict[tuple[str, ...], Stream]:
    if plan.command:
        series = by_name[plan.command.topic]
        if series.topic.type_name == NAMED_VALUES:
            stream = series.stream  # Decoding it finds the names.
            return {tuple(series.fields): stream}
        return {COMMAND_NAMES: replace(series.stream, values=series.columns(COMMAND_FIELDS))}
    return {
        (name,): replace(by_name[each.topic].stream, values=each.scale * by_name[each.topic].columns([each.field]))
        for name, each in (plan.inputs or {}).items()
    }


def _stored(path: Path) -> Iterator[tuple[Topic, int, bytes]]:
    """The messages of a ROS 1 bag, an SQLite file or a bag's folder, with the times at which they were recorded."""
    from rosbags import rosbag1, rosbag2
    from rosbags.interfaces import MessageDefinitionFormat

    is_ros1 = path.suffix.lower() == ".bag" and path.is_file()
    try:
        with rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path) as reader:
            topics = {
                link.id: Topic(
                    link.topic,
                    link.msgtype,
                    "ros1" if is_ros1 else "cdr",
                    link.msgdef.data if link.msgdef.format == MessageDefinitionFormat.MSG else "",
                )
                for link in reader.connections
            }
            for link, received, data in reader.messages():
                yield topics[link.id], received, bytes(data)
    except Exception as error:  # Those of SQLite, YAML and three decompressors pass through the library.
        raise LfdError(f"{path} is not a readable bag: {' '.join(str(error).split())}") from None
