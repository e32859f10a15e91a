"""The serialised messages of any bag, each with its topic and its time of recording in ns. Damage is skipped."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Metadata, Schema
from mcap.stream_reader import get_chunk_data_stream
from mcap.summary import Summary
from mcap.writer import MCAP0_MAGIC
from rosbags.typesys.msg import normalize_msgtype
from zstandard import ZstdError

from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.recording import Topic

Message = tuple[Topic, int, bytes]

RECORD_HEAD = struct.Struct("<BQ")
MESSAGE_HEAD = struct.Struct("<H4xQ8x")
DAMAGE = (McapError, ZstdError, RuntimeError, ValueError, KeyError, OverflowError, MemoryError, OSError, struct.error)
KNOWN_OPCODES = {*Opcode, *range(0x80, 0x100)} - {Opcode.DATA_END}  # The high ones are private.
LIBRARY_SKIP_NS = (
    1_000_000  # After a fault, the library is asked to go on from this much later, and then from twice that.
)
MAX_LIBRARY_FAULTS = 200


@dataclass
class BagNotes:
    """What reading a bag finds besides its messages."""

    metadata: dict[str, dict[str, str]] = field(default_factory=dict)
    damaged: list[int] = field(default_factory=list)
    """The time of recording of the last message before each damaged place."""
    is_cut: bool = False


def read_messages(path: Path, notes: BagNotes) -> Iterator[Message]:
    """From a bare file or a folder. It fills `notes`."""
    if path.is_file() and path.suffix.lower() == ".mcap":
        return McapFile(path, notes).read()
    # The library needs each file's index, which a recorder that was killed has not written.
    if path.is_dir() and len(files := list(path.glob("*.mcap"))) == 1 and not _is_compressed(path):
        return McapFile(files[0], notes).read()
    return _read_by_library(path, notes)


class McapFile:
    """The records are walked here because the library's readers neither outlast damage nor tell it from a cut."""

    def __init__(self, path: Path, notes: BagNotes) -> None:
        self._path, self._notes = path, notes
        self._schemas: dict[int, Schema] = {}
        self._topics: dict[int, Topic] = {}

    def read(self) -> Iterator[Message]:
        size, received, is_skipping, count = self._path.stat().st_size, 0, False, 0
        with self._path.open("rb") as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise LfdError(f"{self._path} is not an MCAP file")
            while True:
                start, is_whole = file.tell(), False
                try:
                    record = _read_record(file, size)
                    if record and record[0] == Opcode.DATA_END and len(record[1]) == 4:
                        # Where chunks have no checksum, a damaged length hides the messages after it.
                        stated = self._summary and self._summary.statistics
                        if stated and count < stated.message_count and not self._notes.damaged:
                            self._notes.damaged.append(0)
                        return
                    if record:
                        is_whole = True
                        for opcode, body in _unpack(*record):
                            if opcode == Opcode.MESSAGE:
                                number, received = MESSAGE_HEAD.unpack_from(body)
                                count += 1
                                yield (
                                    self._topics.get(number) or self._recover(number),
                                    received,
                                    body[MESSAGE_HEAD.size :],
                                )
                            else:
                                self._take(opcode, body)
                        is_skipping = False
                        continue
                except DAMAGE:
                    pass
                chunks = [each.chunk_start_offset for each in (self._summary.chunk_indexes if self._summary else ())]
                if not is_whole and not self._is_closed(file):
                    self._notes.is_cut = True
                    return
                self._notes.damaged += [received] * (not is_skipping)
                is_skipping = True
                if later := [offset for offset in chunks if start < offset < size]:
                    file.seek(min(later))
                elif chunks or not is_whole:
                    return

    def _take(self, opcode: int, body: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(ReadDataStream(BytesIO(body)))
            self._schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(ReadDataStream(BytesIO(body)))
            self._topics[channel.id] = _describe(channel, self._schemas.get(channel.schema_id))
        elif opcode == Opcode.METADATA:
            note = Metadata.read(ReadDataStream(BytesIO(body)))
            self._notes.metadata.setdefault(note.name, {}).update(note.metadata)

    def _recover(self, number: int) -> Topic:
        """A topic whose own record was lost is named again at the end of the file."""
        if self._summary is None:
            raise KeyError(number)
        channel = self._summary.channels[number]
        self._topics[number] = _describe(channel, self._summary.schemas.get(channel.schema_id))
        return self._topics[number]

    @cached_property
    def _summary(self) -> Summary | None:
        with self._path.open("rb") as file:
            try:
                return SeekingReader(file).get_summary() if self._is_closed(file) else None
            except DAMAGE:
                return None

    def _is_closed(self, file: IO[bytes]) -> bool:
        at = file.tell()
        is_closed = file.seek(-len(MCAP0_MAGIC), 2) > 0 and file.read() == MCAP0_MAGIC
        file.seek(at)
        return is_closed


def _describe(channel: Channel, schema: Schema | None) -> Topic:
    if schema is None:
        return Topic(channel.topic, "", channel.message_encoding)
    type_name = normalize_msgtype(schema.name) if schema.encoding == "ros1msg" else schema.name
    text = schema.data.decode() if schema.encoding in ("ros1msg", "ros2msg") else ""
    return Topic(channel.topic, type_name, channel.message_encoding, text)


def _read_record(stream: IO[bytes], size: int) -> tuple[int, bytes] | None:
    """None unless a whole one comes next. A power cut can leave zeros at the end."""
    if len(head := stream.read(RECORD_HEAD.size)) < RECORD_HEAD.size:
        return None
    opcode, length = RECORD_HEAD.unpack(head)
    return (opcode, stream.read(length)) if opcode and length <= size - stream.tell() else None


def _unpack(opcode: int, body: bytes) -> Iterator[tuple[int, bytes]]:
    """The record itself, or those in it if it is a chunk."""
    if opcode != Opcode.CHUNK:
        if opcode not in KNOWN_OPCODES:
            raise ValueError(opcode)
        yield opcode, body
        return
    stream, size = get_chunk_data_stream(Chunk.read(ReadDataStream(BytesIO(body))), validate_crc=True)
    records, at = stream.read(size), 0
    while at < size:
        opcode, length = RECORD_HEAD.unpack_from(records, at)
        if (at := at + RECORD_HEAD.size + length) > size:
            raise ValueError(length)
        yield opcode, records[at - length : at]


def _is_compressed(folder: Path) -> bool:
    return "compression_format: zstd" in (folder / "metadata.yaml").read_text(errors="replace").replace('"', "")


def _read_by_library(path: Path, notes: BagNotes) -> Iterator[Message]:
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
            yield from _outlast_faults(reader, topics, notes)
    except Exception as error:  # Those of SQLite, YAML and three decompressors pass through the library.
        advice = ". Run: rosbag reindex" * (is_ros1 and "index" in str(error))
        raise LfdError(f"{path} is not a readable bag: {' '.join(str(error).split()):.200}{advice}") from None


def _outlast_faults(reader: Any, topics: dict[int, Topic], notes: BagNotes) -> Iterator[Message]:
    start, skip, count = None, LIBRARY_SKIP_NS, 0
    received = reader.start_time
    for _ in range(MAX_LIBRARY_FAULTS):
        before = count
        try:
            for link, stamp, data in reader.messages(start=start):
                yield topics[link.id], int(stamp), bytes(data)
                received, count = stamp, count + 1
            break
        except Exception:
            if count > before or start is None:
                notes.damaged.append(received)
            skip = LIBRARY_SKIP_NS if count > before else 2 * skip
            if (start := received + skip) > reader.end_time:
                break
    else:
        notes.is_cut = True
    # SQLite leaves out in silence what a damaged index hides.
    notes.damaged += [0] * (count < reader.message_count and not notes.damaged)
