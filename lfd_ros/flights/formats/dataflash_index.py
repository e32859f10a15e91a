"""The messages of a DataFlash log, found all at once.

pymavlink's own index stops at the first damaged type, prints as it goes, and takes ten times the file's memory.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pymavlink.DFReader import FORMAT_TO_STRUCT

MAGIC = b"\xa3\x95"
HEAD_BYTES = 3
FORMAT_TYPE = 0x80
FORMAT = np.dtype([("type", "u1"), ("length", "u1"), ("name", "S4"), ("codes", "S16"), ("columns", "S64")])
MAX_PADDING_BYTES = 528  # A log in flash memory fills its last page.

Fields = dict[str, Any]


class DataFlashLog:
    """A message counts if the next one begins where it ends, so damage costs only what it touches."""

    def __init__(self, data: bytes) -> None:
        self._bytes = np.frombuffer(data + bytes(FORMAT.itemsize + HEAD_BYTES), np.uint8)
        heads = np.flatnonzero(self._bytes[: max(len(data) - 2, 0)] == MAGIC[0])
        heads = heads[self._bytes[heads + 1] == MAGIC[1]]
        types, lengths = self._bytes[heads + 2], np.zeros(256, dtype=int)
        lengths[FORMAT_TYPE] = FORMAT.itemsize + HEAD_BYTES
        self._formats: dict[str, tuple[int, np.dtype[Any], list[str], str]] = {}
        for number, length, *texts in self._gather(heads[types == FORMAT_TYPE], FORMAT).tolist():
            name, codes, columns = (text.partition(b"\0")[0].decode(errors="replace") for text in texts)
            if (layout := _make_layout(codes)) and layout.itemsize + HEAD_BYTES == length and not lengths[number]:
                lengths[number], self._formats[name] = length, (number, layout, columns.split(","), codes)
        ends = heads + lengths[types]
        is_followed = (self._bytes[np.minimum(ends, len(data))] == MAGIC[0]) & (
            self._bytes[np.minimum(ends, len(data)) + 1] == MAGIC[1]
        )
        is_whole = (ends > heads) & (
            is_followed | ((ends <= len(data)) & (heads == heads[ends <= len(data)].max(initial=0)))
        )
        heads, types, ends = heads[is_whole], types[is_whole], ends[is_whole]
        # The numbers in a message may look like the head of another.
        is_own = heads >= np.r_[0, np.maximum.accumulate(ends)[:-1]][: len(heads)]
        self._heads, self._types, ends = heads[is_own], types[is_own], ends[is_own]
        self.holes = ends[:-1][ends[:-1] != self._heads[1:]]
        """The place of each stretch of bytes that holds no message."""
        rest = data[ends.max(initial=0) :]
        self.is_cut = len(rest) > MAX_PADDING_BYTES or rest[:1] == MAGIC[:1]

    def fields(self, message: str, names: str) -> Fields:
        """Those of `names` that a message has, as columns, its time `t` and its place `at`. Empty if never logged."""
        if message not in self._formats:
            return {}
        number, layout, columns, codes = self._formats[message]
        if not len(heads := self._heads[self._types == number]):
            return {}
        rows, fields = self._gather(heads, layout), {"at": heads}
        for name, key, code in zip(columns, layout.names or (), codes, strict=False):
            if name in ("TimeUS", "TimeMS"):
                fields["t"] = rows[key] / (1e6 if name == "TimeUS" else 1e3)
            elif name in names.split():
                scale = FORMAT_TO_STRUCT[code][1]
                fields[name] = rows[key] * scale if scale else rows[key].copy()
        return fields

    def _gather(self, heads: Any, layout: np.dtype[Any]) -> Any:
        return sliding_window_view(self._bytes, layout.itemsize)[heads + HEAD_BYTES].view(layout)[:, 0]


def _make_layout(codes: str) -> np.dtype[Any] | None:
    if not codes or not set(codes) <= set(FORMAT_TO_STRUCT):
        return None
    types = (FORMAT_TO_STRUCT[code][0] for code in codes)
    return np.dtype([("", f"S{each[:-1]}" if each.endswith("s") else f"<{each}") for each in types])
