"""Which topics of a bag hold the state and the inputs: as a map says, or else as their names and types suggest."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, field_validator, model_validator

from lfd_ros.documents import Section
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS
from lfd_ros.flights.formats.maps.units import FramedMap, Lengths, Measured, Name, Speeds, Times, TurnRates
from lfd_ros.flights.formats.ros import cdr
from lfd_ros.flights.formats.ros.recording import Topic
from lfd_ros.flights.formats.ros.series import NAMED_VALUES, OUR_TYPES

# By type, the field that holds each channel.
_TWIST = {"velocity": "twist.linear", "rates": "twist.angular"}
_POSE = {"position": "pose.position", "orientation": "pose.orientation"}
_UNCERTAIN_POSE = {channel: f"pose.{field}" for channel, field in _POSE.items()}
HOLDINGS = {
    cdr.ODOMETRY.type_name: _UNCERTAIN_POSE | {channel: f"twist.{field}" for channel, field in _TWIST.items()},
    cdr.POSE_STAMPED.type_name: _POSE,
    cdr.POSE_WITH_COVARIANCE.type_name: _UNCERTAIN_POSE,
    cdr.TRANSFORM_STAMPED.type_name: {"position": "transform.translation", "orientation": "transform.rotation"},
    cdr.TWIST_STAMPED.type_name: _TWIST,
    cdr.IMU.type_name: {"orientation": "orientation", "rates": "angular_velocity"},
}
COMMAND_FIELDS = ("twist.linear.z", "twist.angular.x", "twist.angular.y", "twist.angular.z")


def absolute_topic(topic: str) -> str:
    """A topic's name with exactly one leading slash."""
    return f"/{topic.strip().lstrip('/')}"


TopicName = Annotated[str, AfterValidator(absolute_topic)]


class OnTopic(Section):
    """A section of a map that names a topic. The name alone will do for the section."""

    topic: TopicName

    @model_validator(mode="wrap")
    @classmethod
    def _bare_name(cls, data: Any, validate: Any) -> Any:
        return validate({"topic": data} if isinstance(data, str) else data)


class TopicChannel(OnTopic):
    """The topic that holds one channel of the state."""

    fields: tuple[str, ...] | None = None
    """For a type that is not in HOLDINGS: the fields with x, y, z and, in an orientation, then w."""


class PositionTopic(TopicChannel, Lengths):
    """The map's section `position`."""


class VelocityTopic(TopicChannel, Speeds):
    """The map's section `velocity`."""


class RateTopic(TopicChannel, TurnRates):
    """The map's section `rates`."""


class InputTopic(OnTopic, Measured):
    """One field of one topic, as an input."""

    units = TurnRates.units
    field: str


class TimeField(Times):
    """The map's section `time`: the field that holds it, in each topic that has such a field."""

    field: str


class TopicMap(FramedMap):
    """A map of a bag."""

    time: TimeField | Literal["received"] | None = None
    """By default a header's stamp, PX4's `timestamp`, or else the time of recording."""
    definitions: tuple[Path, ...] = ()
    """The .msg files, or their folders, of types that the bag does not define."""
    state: OnTopic | None = None
    """It gives every channel that its type holds, unless another topic is named for that."""
    position: PositionTopic | None = None
    orientation: TopicChannel | None = None
    velocity: VelocityTopic | None = None
    rates: RateTopic | None = None
    command: OnTopic | None = None
    inputs: dict[Name, InputTopic] | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> TopicMap:
        if self.command and self.inputs:
            raise LfdError("give either command or inputs")
        for channel, columns in CHANNELS.items():
            section, count = getattr(self, channel), columns.stop - columns.start
            if section and section.fields is not None and len(section.fields) != count:
                raise LfdError(f"{channel} takes {count} fields, not {len(section.fields)}")
        return self

    @field_validator("definitions", mode="before")
    @classmethod
    def _one_or_many(cls, paths: Any) -> Any:
        return [paths] if isinstance(paths, str) else paths

    @property
    def topics(self) -> list[str]:
        sections = [
            self.state,
            self.command,
            *(getattr(self, name) for name in CHANNELS),
            *(self.inputs or {}).values(),
        ]
        return [section.topic for section in sections if section]

    def channel_fields(self, topic: Topic) -> dict[str, tuple[str, ...]]:
        """The channels that come from `topic`."""
        held, name, found = state_fields(topic), absolute_topic(topic.name), {}
        if self.state and self.state.topic == name:
            if not held:
                raise LfdError(f"{name} is a {topic.type_name}. Name each channel, with its topic and its fields.")
            found = {channel: fields for channel, fields in held.items() if not getattr(self, channel)}
        for channel in CHANNELS:
            if (section := getattr(self, channel)) and section.topic == name:
                if not (fields := section.fields or held.get(channel)):
                    raise LfdError(f"{name} is a {topic.type_name}. Name the fields that hold the {channel}.")
                found[channel] = fields
        return found

    def fields(self, topic: Topic) -> list[str] | None:
        """All that is read from `topic`, or None if it is skipped."""
        name = absolute_topic(topic.name)
        fields = [field for group in self.channel_fields(topic).values() for field in group]
        if fields and topic.type_name == cdr.ODOMETRY.type_name:
            fields += state_fields(topic)["orientation"]
        fields += [each.field for each in (self.inputs or {}).values() if each.topic == name]
        if self.command and self.command.topic == name:
            return fields if topic.type_name == NAMED_VALUES else [*fields, *COMMAND_FIELDS]
        return fields or None


def state_fields(topic: Topic) -> dict[str, tuple[str, ...]]:
    """By channel, the fields that hold it in the topic's type. Empty for a type that we do not know."""
    return {
        channel: tuple(f"{field}.{axis}" for axis in ("xyzw" if channel == "orientation" else "xyz"))
        for channel, field in HOLDINGS.get(topic.type_name, {}).items()
    }


def likely_fields(topic: Topic) -> list[str] | None:
    """Without a map: what to read from a topic in case it is chosen, or None."""
    if "position" in (held := state_fields(topic)):
        return [field for group in held.values() for field in group]
    if _is_ours(topic):
        return [] if topic.type_name == NAMED_VALUES else list(COMMAND_FIELDS)
    return None


def likely_map(path: Path, topics: Collection[Topic]) -> TopicMap:
    """Our own topics under any namespace, or else the only topic with a pose."""
    ours = [absolute_topic(topic.name) for topic in topics if _is_ours(topic)]
    namespaces = [name.removesuffix("odom") for name in ours if name.endswith("/odom")]
    if len(namespaces) > 1:
        raise LfdError(f"{path} holds several vehicles: {', '.join(namespaces)}. Name one's topics in a map.")
    if namespaces:
        commands = [name for end in ("applied_command", "inputs") if (name := namespaces[0] + end) in ours]
        return TopicMap.model_validate({"state": f"{namespaces[0]}odom", "command": next(iter(commands), None)})
    poses = [topic for topic in topics if "position" in state_fields(topic)]
    if len(poses) > 1:
        raise LfdError(
            f"{path} has several topics with a pose: {list_topics(poses)}. Choose in a map, with state: TOPIC"
        )
    if not poses:
        raise LfdError(
            f"{path} has no topic odom ({cdr.ODOMETRY.type_name}) or other pose. It holds {list_topics(topics)}. "
            "Name one in a map, as position: {topic: TOPIC, fields: [x, y, z]}"
        )
    return TopicMap.model_validate({"state": poses[0].name})


def list_topics(topics: Collection[Topic]) -> str:
    """Their names and types, for a message."""
    return ", ".join(f"{topic.name} ({topic.type_name})" for topic in topics) or "no messages"


def is_our_recording(topics: Collection[Topic]) -> bool:
    """Whether it has our inputs, beside whatever else was recorded."""
    return any(_is_ours(topic) and not topic.name.endswith("odom") for topic in topics)


def _is_ours(topic: Topic) -> bool:
    return OUR_TYPES.get(topic.name.rpartition("/")[2]) == topic.type_name
