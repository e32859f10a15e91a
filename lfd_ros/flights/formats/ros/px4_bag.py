"""A bag of px4_msgs, which needs no map."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import Damage
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats import px4
from lfd_ros.flights.formats.ros.recording import Topic
from lfd_ros.flights.formats.ros.series import Series

# As /fmu/out/vehicle_status_v1, or up to PX4 1.13 /fmu/vehicle_status/out.
NAME = re.compile(r"(?P<vehicle>.*)fmu/(?:(in|out)/)?(?P<topic>\w+?)(?:_v\d+)?(?:/(in|out))?")
TIME_FIELD = "timestamp"


def is_px4(topic: Topic) -> bool:
    """Its messages then have `TIME_FIELD`, in µs, in place of a header."""
    return topic.type_name.startswith("px4_msgs/")


def list_fields(series: Series) -> list[str] | None:
    """What to read from a topic, or None."""
    if not (is_px4(series.topic) and (name := NAME.fullmatch(series.topic.name))):
        return None
    if _is_inward(name) and name["topic"] != px4.SETPOINT_TOPIC:
        return None
    fields = [field for field in dict.fromkeys(px4.list_fields(name["topic"])) if series.has(field)]
    return [TIME_FIELD, *fields] if fields else None


def read_flight(path: Path, gathered: Collection[Series]) -> Flight | None:
    """None unless the bag holds PX4's position."""
    named = [
        (name, series) for series in gathered if is_px4(series.topic) and (name := NAME.fullmatch(series.topic.name))
    ]
    leaders = [
        (name, series)
        for name, series in named
        if name["topic"] in (source.topic for source in px4.SOURCES["position"])
    ]
    if not leaders:
        return None
    if len(vehicles := sorted({name["vehicle"] for name, _ in leaders})) > 1:
        raise LfdError(f"{path} holds several vehicles: {', '.join(vehicles)}. Name one's topics in a map.")
    leader, topics = leaders[0][1], {}
    damage: tuple[Damage, ...] = ()
    # What PX4 reports replaces what it was sent.
    for name, series in sorted(named, key=lambda pair: not _is_inward(pair[0])):
        if name["vehicle"] == vehicles[0]:
            topics[name["topic"]] = fields = dict(zip(series.fields, series.stream.values.T, strict=True))
            if _is_inward(name):
                # The sender's stamps may be on any clock, or zero.
                offset = np.median(leader.columns([TIME_FIELD])[:, 0] - np.array(leader.received) / 1e3)
                fields[TIME_FIELD] = np.array(series.received) / 1e3 + offset
            for each in series.stream.damage:
                damage += (each._replace(times=np.interp(each.times, series.stream.times, fields[TIME_FIELD] / 1e6)),)
    flight = px4.assemble_flight(path.name, topics)
    return replace(flight, damage=damage + flight.damage)


def _is_inward(name: re.Match[str]) -> bool:
    return "in" in (name[2], name[4])
