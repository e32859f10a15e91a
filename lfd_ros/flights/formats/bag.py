"""Read a flight from a bag of ROS 2, in MCAP or SQLite and as a folder or a bare file, or of ROS 1."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from lfd_ros.arrays import Array
from lfd_ros.documents import shipped_or_file, validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.cleaning import derive
from lfd_ros.flights.damage import CUT_OFF, UNREADABLE, at_times
from lfd_ros.flights.flight import CHANNELS, Flier, Flight, Origin, mode_changes
from lfd_ros.flights.formats.maps.topics import (
    COMMAND_FIELDS,
    TimeField,
    TopicMap,
    absolute_topic,
    is_our_recording,
    likely_fields,
    likely_map,
    list_topics,
)
from lfd_ros.flights.formats.maps.units import Measured, in_usual_axes
from lfd_ros.flights.formats.ros import mavros_bag, px4_bag
from lfd_ros.flights.formats.ros.cdr import IMU, ODOMETRY
from lfd_ros.flights.formats.ros.definitions import read_definitions
from lfd_ros.flights.formats.ros.messages import NANOSECONDS, known_orientation
from lfd_ros.flights.formats.ros.recording import (
    CURVE_RECORD,
    FLIERS_RECORD,
    LANDED_RECORD,
    ORIGIN_RECORD,
    SETPOINT_TOPIC,
    Topic,
)
from lfd_ros.flights.formats.ros.series import NAMED_VALUES, Series
from lfd_ros.flights.formats.ros.storage import BagNotes, read_messages
from lfd_ros.flights.formats.streams import Stream, merge_streams
from lfd_ros.flights.origin import make_setpoints
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.vehicle.thrust_curve import ThrustCurve


class _Notes(BaseModel):
    origin: Origin = "unknown"
    fliers: dict[float, Flier]
    landed: dict[float, bool | None]


def read_bag(path: Path, map: str | Path | None = None) -> Flight:
    """`map` names the topics. Without one, they are ours, PX4's, MAVROS's, or else the only topic with a pose."""
    given, definitions = TopicMap(), {}
    if map is not None:
        given, folder = TopicMap.load(map), shipped_or_file("map", map).parent
        definitions = read_definitions(folder / each.expanduser() for each in given.definitions)
    found: dict[Topic, Series | None] = {}
    notes = BagNotes()
    for topic, received, data in read_messages(path, notes):
        if topic not in found:
            found[topic] = _start_series(Series(path, topic, definitions), given)
        if series := found[topic]:
            series.add(received, data)
    if notes.damaged and not any(found.values()):
        raise LfdError(f"{path} is damaged, and no flight can be read from the rest")
    by_name = {absolute_topic(topic.name): series for topic, series in found.items() if series}
    if missing := [name for name in given.topics if name not in by_name]:
        raise LfdError(f"{path} has no topic {missing[0]}, which the map names. It holds {list_topics(found)}")
    flight = _assemble(path, given, by_name) if given.topics else _assemble_unmapped(path, given, list(found), by_name)

    points = {key: text.split() for key, text in notes.metadata.get(CURVE_RECORD, {}).items()}
    curve = validated(ThrustCurve, points, f"{path}, {CURVE_RECORD}") if points else None
    flight = _with_origin(path, replace(flight, thrust_curve=curve), notes.metadata)
    # The times of recording run evenly beside the flight's own.
    recorded = max((series.received for series in by_name.values()), key=len)
    damaged = np.interp(notes.damaged, [min(recorded), max(recorded)], flight.times[[0, -1]])
    damaged[np.array(notes.damaged) == 0] = np.nan
    damage = at_times(UNREADABLE, damaged) + at_times(CUT_OFF, [np.inf] * notes.is_cut)
    return replace(flight, damage=damage + flight.damage)


def _start_series(series: Series, given: TopicMap) -> Series | None:
    topic = series.topic
    if given.topics:
        fields = given.fields(topic)
    else:
        fields = px4_bag.list_fields(series) or mavros_bag.list_fields(topic) or likely_fields(topic)
    if fields is None:
        return None
    time = _find_time_field(series, given) if fields else None
    series.fields = list(dict.fromkeys([*fields, *([time.field] if time else [])]))
    return series


def _find_time_field(series: Series, plan: TopicMap) -> TimeField | None:
    if isinstance(plan.time, TimeField) and not plan.time.field.startswith("header") and series.has(plan.time.field):
        return plan.time
    return TimeField(field=px4_bag.TIME_FIELD, unit="us") if not plan.time and px4_bag.is_px4(series.topic) else None


def _stream(series: Series, plan: TopicMap, values: Array) -> Stream:
    """`values` of a topic, on the clock that the map names."""
    stream = replace(series.stream, values=values)
    if time := _find_time_field(series, plan):
        return replace(stream, times=time.convert(series.columns([time.field]))[:, 0])
    return replace(stream, times=np.array(series.received) / NANOSECONDS) if plan.time == "received" else stream


def _assemble_unmapped(path: Path, given: TopicMap, topics: list[Topic], by_name: dict[str, Series]) -> Flight:
    if not is_our_recording(topics):
        if flight := px4_bag.read_flight(path, by_name.values()):
            return flight
        if len(namespaces := mavros_bag.find_namespaces(by_name)) > 1:
            raise LfdError(f"{path} holds several vehicles: {', '.join(namespaces)}. Name one's topics in a map.")
        for namespace in namespaces:
            own = {name.removeprefix(namespace): series for name, series in by_name.items()}
            plan = TopicMap.model_validate(mavros_bag.make_map(own, namespace) | {"time": given.time})
            return mavros_bag.add_status(_assemble(path, plan, by_name, mavros_bag.read_inputs(own)), own)
    else:
        topics = [topic for topic in topics if not topic.name.endswith(mavros_bag.ODOMETRY)]
    likely = likely_map(path, topics)
    plan = given.model_copy(update={"state": likely.state, "command": likely.command})
    flight = _assemble(path, plan, by_name)
    if (name := plan.topics[0].removesuffix("odom") + SETPOINT_TOPIC) in by_name:
        tracked = _channels(TopicMap.model_validate({"state": name}), {name: by_name[name]})
        streams = {channel: replace(stream, is_stamped_on_arrival=False) for channel, stream in tracked.items()}
        setpoints = merge_streams(path.name, streams, {})
        flight = replace(flight, setpoints=make_setpoints(setpoints.times, setpoints.states))
    return flight


def _assemble(
    path: Path, plan: TopicMap, by_name: dict[str, Series], inputs: dict[tuple[str, ...], Stream] | None = None
) -> Flight:
    if isinstance(plan.time, TimeField) and not any(by_name[name].has(plan.time.field) for name in plan.topics):
        raise LfdError(f"{path}: no topic that the map names has the field {plan.time.field}, which is its time")
    flight = merge_streams(path.name, _channels(plan, by_name), inputs or _inputs(plan, by_name))
    states = flight.states.copy()
    for channel in ("velocity", "rates"):
        if (section := getattr(plan, channel)) and not _is_odometry_velocity(channel, by_name[section.topic]):
            columns = CHANNELS[channel]
            states[:, columns] = in_usual_axes(channel, section.frame, states[:, columns], flight.orientations)
    flight = plan.in_our_frames(replace(flight, states=states))
    # Geodetic positions were in our frame from the start, and so is what was derived from them.
    derive(flight, flight.derived if plan.position and plan.position.geodetic else ())
    return flight


def _with_origin(path: Path, flight: Flight, notes: dict[str, dict[str, str]]) -> Flight:
    landed = {time: None if text == "null" else text for time, text in notes.get(LANDED_RECORD, {}).items()}
    entries = {"fliers": notes.get(FLIERS_RECORD, {}), "landed": landed, **notes.get(ORIGIN_RECORD, {})}
    noted = validated(_Notes, entries, path)
    return replace(
        flight,
        origin=noted.origin,
        modes=mode_changes(sorted(noted.fliers.items())) or flight.modes,
        landed=tuple(sorted(noted.landed.items())) or flight.landed,
    )


def _channels(plan: TopicMap, by_name: dict[str, Series]) -> dict[str, Stream]:
    streams = {}
    for series in by_name.values():
        for channel, fields in plan.channel_fields(series.topic).items():
            section = getattr(plan, channel)
            values = (
                section.convert(series.columns(fields)) if isinstance(section, Measured) else series.columns(fields)
            )
            # A source with no attitude sends zeros throughout, and an IMU may send ROS 2's default, w = 1.
            if channel == "orientation" and not values[:, : 3 if series.topic.type_name == IMU.type_name else 4].any():
                values[:] = np.nan
            streams[channel] = _stream(series, plan, values)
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
            stream = _stream(series, plan, series.stream.values)  # Decoding it finds the names.
            return {tuple(series.fields): stream}
        return {COMMAND_NAMES: _stream(series, plan, series.columns(COMMAND_FIELDS))}
    return {
        (name,): _stream(by_name[each.topic], plan, each.convert(by_name[each.topic].columns([each.field])))
        for name, each in (plan.inputs or {}).items()
    }
