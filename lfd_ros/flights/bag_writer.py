"""Write a whole flight as a ROS 2 recording in MCAP: `odom`, and `applied_command` or other named `inputs`.

The library's writer takes one message at a time. Here all rows have one size, so NumPy lays out a chunk at once.
"""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray

from lfd_ros.errors import LfdError
from lfd_ros.flights import messages
from lfd_ros.flights.cdr import ODOMETRY, TWIST_STAMPED
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.messages import NANOSECONDS
from lfd_ros.flights.recording import CHANNEL_METADATA, CURVE_RECORD, RECORD_HEAD, curve_record, definition, typestore
from lfd_ros.flights.series import NAMED_VALUES
from lfd_ros.flights.topics import OUR_TYPES
from lfd_ros.geometry.state import COMMAND_NAMES

CHUNK_ROWS = 3000
MESSAGE = [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("sequence", "<u4"), ("times", "<u8", 2)]

Stamps = NDArray[np.int64]


def write_bag(flight: Flight, path: Path) -> None:
    """Times are kept to the nanosecond."""
    if (farthest := np.abs(flight.times).max()) >= 2**31 - 1:
        raise LfdError(f"{flight.name}: a ROS stamp cannot hold the time {farthest:g} s. Is it in seconds?")
    seconds = np.floor(flight.times)
    stamps = seconds.astype(np.int64) * NANOSECONDS + np.rint((flight.times - seconds) * NANOSECONDS).astype(np.int64)
    # A header's stamp may be negative, but the time of recording may not.
    received = stamps - min(0, int(stamps[0]))
    topics = ["odom"]
    if not np.isnan(flight.inputs).all():
        topics.append("applied_command" if flight.input_names == COMMAND_NAMES else "inputs")
    numbered = list(enumerate(topics, start=1))
    schemas = [
        records.Schema(id=number, name=OUR_TYPES[topic], encoding="ros2msg", data=definition(OUR_TYPES[topic]))
        for number, topic in numbered
    ]
    channels = [records.Channel(number, f"/{topic}", "cdr", CHANNEL_METADATA, number) for number, topic in numbered]

    with path.open("xb") as file:
        file.write(MCAP0_MAGIC)
        _write(file, records.Header(profile="ros2", library="lfd_ros"))
        notes = []
        if flight.thrust_curve:
            start = file.tell()
            length = _write(file, records.Metadata(CURVE_RECORD, curve_record(flight.thrust_curve)))
            notes.append(records.MetadataIndex(start, length, CURVE_RECORD))
        chunks = []
        for first in range(0, len(flight), CHUNK_ROWS):
            rows = slice(first, first + CHUNK_ROWS)
            table = _message_records(flight[rows], topics, stamps[rows], received[rows])
            # The first chunk holds the schemas and channels, so that its checksum covers them.
            chunks.append(_write_chunk(file, b"" if first else _bytes(*schemas, *channels), table, received[rows]))
        _write(file, records.DataEnd(0))

        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(topics),
            channel_message_counts={number: len(flight) for number, _ in numbered},
            chunk_count=len(chunks),
            message_count=len(topics) * len(flight),
            message_start_time=int(received[0]),
            message_end_time=int(received[-1]),
            metadata_count=len(notes),
            schema_count=len(topics),
        )
        _write(file, *schemas, *channels, statistics, *chunks, *notes, records.Footer(file.tell(), 0, 0))
        file.write(MCAP0_MAGIC)


def _message_records(flight: Flight, topics: list[str], stamps: Stamps, received: Stamps) -> Any:
    """A row for each of the flight's, with a field for each topic that is its whole message record."""
    parts = {topic: _serialised(flight, topic) for topic in topics}
    layouts = {
        topic: np.dtype(
            [
                *MESSAGE,
                ("encoding", "V4"),
                ("sec", "<i4"),
                ("nanosec", "<u4"),
                ("strings", f"V{len(head) - 12}"),
                ("doubles", "<f8", (doubles.shape[1],)),
            ]
        )
        for topic, (head, doubles) in parts.items()
    }
    table = np.zeros(len(flight), list(layouts.items()))
    for number, (topic, (head, doubles)) in enumerate(parts.items(), start=1):
        record = table[topic]
        record["opcode"], record["length"] = Opcode.MESSAGE, layouts[topic].itemsize - RECORD_HEAD.size
        record["channel"], record["times"] = number, received[:, None]
        record["sec"], record["nanosec"] = np.divmod(stamps, NANOSECONDS)
        record["encoding"], record["strings"], record["doubles"] = head[:4], head[12:], doubles
    return table


def _serialised(flight: Flight, topic: str) -> tuple[bytes, Any]:
    """The bytes that each of a topic's messages starts with, and the doubles that each ends with."""
    if topic == "inputs":
        types, none, count = typestore().types, np.empty(0), len(flight.input_names)
        header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
        sample = types[NAMED_VALUES](header, list(flight.input_names), none, none, np.zeros(count))
        return bytes(typestore().serialize_cdr(sample, NAMED_VALUES))[: -8 * count], flight.inputs
    layout = ODOMETRY if topic == "odom" else TWIST_STAMPED
    filled = layout.blank(len(flight))
    if topic == "odom":
        messages.fill_odometry(filled, flight.states)
    else:
        messages.fill_twist(filled, flight.inputs)
    return layout.head, np.asarray(filled).view("<f8").reshape(len(flight), -1)


def _write_chunk(file: IO[bytes], lead: bytes, table: Any, received: Stamps) -> records.ChunkIndex:
    """Write the chunk, and then for each topic the index of its messages."""
    plain = lead + table.tobytes()
    packed = zstandard.compress(plain, 1)
    span = {"message_start_time": int(received[0]), "message_end_time": int(received[-1])}
    shared: dict[str, Any] = {"compression": "zstd", "uncompressed_size": len(plain), **span}
    start = file.tell()
    length = _write(file, records.Chunk(data=packed, uncompressed_crc=zlib.crc32(plain), **shared))
    indexes = {}
    for number, (_, offset) in enumerate(table.dtype.fields.values(), start=1):
        indexes[number] = file.tell()
        entries = np.c_[received, len(lead) + offset + table.itemsize * np.arange(len(table))].astype("<u8").tobytes()
        body = number.to_bytes(2, "little") + len(entries).to_bytes(4, "little") + entries
        file.write(RECORD_HEAD.pack(Opcode.MESSAGE_INDEX, len(body)) + body)
    return records.ChunkIndex(
        chunk_start_offset=start,
        chunk_length=length,
        compressed_size=len(packed),
        message_index_offsets=indexes,
        message_index_length=file.tell() - start - length,
        **shared,
    )


def _write(file: IO[bytes], *items: Any) -> int:
    return file.write(_bytes(*items))


def _bytes(*items: Any) -> bytes:
    builder: Any = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())
