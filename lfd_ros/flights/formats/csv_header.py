"""The top of a table in a text file: where its rows begin, what lies between its cells, and its columns' names."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from lfd_ros.documents import require_known
from lfd_ros.errors import LfdError

DELIMITERS = ",;\t|"
MAX_LINES = 100  # The header lies within this many lines.
MAX_LINE_CHARACTERS = 100_000
MAX_NAMES_LISTED = 30
ROW_OF_NUMBERS = re.compile(rf"""\s*"?[-+−]?\.?\d[-+\d.,eE]*"?\s*([{DELIMITERS}]|$|[-+]?\.?\d)""")
UNIT = re.compile(r"_?[\[(](.*)[\])]$")


@dataclass(frozen=True)
class Header:
    """Names are as `column_name` spells them."""

    path: Path
    names: list[str]
    delimiter: str
    """A space stands for any run of spaces and tabs."""
    lines: int
    """How many come before the rows."""
    above: list[list[str]]
    """The cells of the lines over the names, which may say more of each column."""

    def find(self, name: str) -> int:
        """The column of that name, perhaps with a unit in brackets.

        Of several, `x#2` is the second, and `position/x` is the one that has a cell `position` over its name.
        """
        if len(found := self._match(name)) == 1:
            return found[0]
        if not found:
            try:
                require_known("column", [name], self.names[: 10 * MAX_NAMES_LISTED])
            except LfdError as error:
                raise LfdError(f"{self.path}: {error}") from None
        labels = [self._list_labels(column) for column in found]
        own = [label for label in labels[0] if not any(label in others for others in labels[1:])]
        choices = " or ".join([*(f"{label}/{name}" for label in own[-1:]), f"{name}#1"])
        raise LfdError(f"{self.path} has {len(found)} columns named {name}. In a map, call the first {choices}")

    def has(self, name: str) -> bool:
        return bool(self._match(name))

    def find_setting(self, label: str) -> str:
        """The cell after the one called `label`, over the names."""
        for cells in self.above:
            if label in cells[:-1]:
                return cells[cells.index(label) + 1]
        raise LfdError(f"{self.path} does not give its {label} above its header")

    def describe(self) -> str:
        """Its names, for a message."""
        listed = ", ".join(f"{name:.40}" for name in self.names[:MAX_NAMES_LISTED] if name and name.isprintable())
        return listed + f" and {len(self.names) - MAX_NAMES_LISTED} more" * (len(self.names) > MAX_NAMES_LISTED)

    def _match(self, name: str) -> list[int]:
        for spellings in (self.names, [UNIT.sub("", each) for each in self.names]):
            if name in spellings:
                return [column for column, each in enumerate(spellings) if each == name]
        if numbered := re.fullmatch(r"(.+)#([1-9]\d{0,5})", name):
            return self._match(numbered[1])[int(numbered[2]) - 1 :][:1]
        label, _, rest = name.partition("/")
        return [column for column in self._match(rest) if label in self._list_labels(column)] if rest else []

    def _list_labels(self, column: int) -> list[str]:
        return [cells[column] for cells in self.above if column < len(cells) and cells[column]]


def column_name(text: str) -> str:
    """`text` in lower case, with underscores for spaces, and without the mark of a comment."""
    return "_".join(text.replace('"', "").lstrip("#% ").lower().split())


def open_text(path: Path) -> TextIO:
    """A bad byte spoils only its cell."""
    return path.open(encoding="utf-8-sig", errors="replace")


def find_header(path: Path, key: str | None = None) -> Header | None:
    """The first line to name the column `key`. Without a `key`, the last line before the numbers."""
    lines = _read_top(path)
    for index, line in enumerate(lines):
        row = next((each for each in lines[index + 1 :] if each.strip() and not each.startswith("#")), "")
        is_over_rows = bool(ROW_OF_NUMBERS.match(row))
        delimiter = _find_delimiter(line)
        names = _split(line, delimiter)
        # A comment or a title may name a column too, but has no row of its own width under it.
        if delimiter == " " or line.startswith("#"):
            delimiter = _find_delimiter(row) if delimiter == " " and len(names) > 1 and row else delimiter
            if row and not (is_over_rows and len(_trim(_split(row, delimiter))) <= len(names)):
                continue
        # Cells under or over the last name are a column too, as Motive's are.
        above = [_split(each, delimiter) for each in lines[:index]]
        beside = [_split(row, delimiter)] * is_over_rows + [cells for cells in above if len(cells) == len(names)]
        width = len(_trim(names))
        if is_over_rows and len(beside[0]) > width:
            width = max(width, *(len(_trim(cells)) for cells in beside))
        names = names[:width]
        header = Header(path, names, delimiter, index + 1, above)
        is_last = is_over_rows and not ROW_OF_NUMBERS.match(line) and not lines[index + 1].startswith("#")
        if names and (header.has(key) if key else is_last):
            return header
    return None


def assume_header(path: Path, names: Sequence[str]) -> Header | None:
    """For a file that does not name its columns: its rows begin at the first line of as many numbers."""
    for index, line in enumerate(_read_top(path)):
        if ROW_OF_NUMBERS.match(line) and len(_trim(_split(line, delimiter := _find_delimiter(line)))) == len(names):
            return Header(path, list(names), delimiter, index, [])
    return None


def _read_top(path: Path) -> list[str]:
    with open_text(path) as file:
        return [line[:MAX_LINE_CHARACTERS] for _, line in zip(range(MAX_LINES + 1), file, strict=False)]


def _find_delimiter(line: str) -> str:
    # Beside any other mark, a comma is a decimal one.
    marks = DELIMITERS.replace(",", "") if ROW_OF_NUMBERS.match(line) and re.search("[;\t|]", line) else DELIMITERS
    delimiter = max(marks, key=line.count)
    return delimiter if delimiter in line else " "


def _split(line: str, delimiter: str) -> list[str]:
    text = line.lstrip("#").replace("\0", "\ufffd")
    cells = text.split() if delimiter == " " else next(csv.reader([text], delimiter=delimiter), [])
    return [column_name(cell) for cell in cells]


def _trim(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
