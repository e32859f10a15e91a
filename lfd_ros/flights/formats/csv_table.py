"""CSV tables of numbers, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError

DELIMITERS = ",;\t|"
DIGIT_ENDS = frozenset(f"{digit}\n" for digit in digits)
MAX_ROWS_BEFORE_HEADER = 100
UNKNOWN = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
# Spreadsheets write #N/A, #REF! and #### in cells. Those rows are faults, not comments.
COMMENT = re.compile(rf"#(?!(N/A|[A-Z/0]+[!?]|#+)[{DELIMITERS}])")
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class CsvTable:
    """Cells as text, so that columns which nobody asks for may hold anything."""

    path: Path
    names: list[str]
    """The header, as `column_name` spells it."""
    delimiter: str
    lines: list[int]
    """The line of the file that each row is on."""
    cells: pa.Table

    def place(self, row: int) -> str:
        return f"{self.path}, row {self.lines[row]}"

    def numbers(self, names: Sequence[str]) -> dict[str, Array]:
        """The columns `names`, with NaN for empty cells. They share one decimal mark, a point or a comma."""
        for name in names:
            if self.names.count(name) > 1:
                raise LfdError(f"{self.path} has {self.names.count(name)} columns named {name}")
        columns = {name: self.cells.column(self.names.index(name)) for name in names}
        try:
            numbers = {name: _doubles(column) for name, column in columns.items()}
        except pa.ArrowInvalid:
            numbers = {name: _doubles(column) for name, column in self._tidied(columns).items()}
        for name, values in numbers.items():
            if (infinite := np.isinf(values)).any():
                raise LfdError(f"{self.place(int(infinite.argmax()))}: {name} is infinite. Leave it empty if unknown.")
        return numbers

    def _tidied(self, columns: dict[str, Any]) -> dict[str, Any]:
        """`columns` without padding, and with plain minus signs and decimal points."""
        tidy = {}
        for name, column in columns.items():
            text = pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
            tidy[name] = pc.if_else(pc.is_in(text, pa.array(UNKNOWN)), None, text)
        points = {name: pc.replace_substring(column, ",", ".") for name, column in tidy.items()}
        if fault := self._first(tidy, {name: pc.invert(_matches(column, NUMBER)) for name, column in points.items()}):
            raise LfdError(f"{fault}, which is not a plain number")

        commas = {name: pc.match_substring(column, ",") for name, column in tidy.items()}
        if comma := self._first(tidy, commas):
            if point := self._first(tidy, {name: pc.match_substring(column, ".") for name, column in tidy.items()}):
                raise LfdError(
                    f"{comma}, but in {point.removeprefix(f'{self.path}, ').replace(':', '', 1)}. "
                    "Use one decimal mark, and no thousands separator."
                )
            certain = {name: pc.and_not(commas[name], _matches(tidy[name], MAYBE_THOUSANDS)) for name in tidy}
            if self.delimiter != ";" and not self._first(tidy, certain):
                raise LfdError(f"{comma}, whose comma may mark decimals or thousands. Use decimal points.")
        return points

    def _first(self, columns: dict[str, Any], chosen: dict[str, Any]) -> str | None:
        """The place and text of the first `chosen` cell, in the first column that has one."""
        for name, mask in chosen.items():
            if (row := pc.index(mask, True).as_py()) >= 0:
                return f"{self.place(row)}: {name} is {columns[name][row].as_py()!r:.40}"
        return None


def column_name(text: str) -> str:
    """`text` in lower case, and with underscores for spaces."""
    return "_".join(text.replace('"', "").lower().split())


def read_table(path: Path, key: str) -> CsvTable:
    """The table whose header is the first line to name the column `key`. Empty rows and # comments are skipped."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        numbered = enumerate(file, start=1)
        names, delimiter = _header(path, numbered, key)
        body, lines, width = bytearray(), [], len(names)
        for number, line in numbered:
            if line[0] in digits and '"' not in line and (line[-2:] in DIGIT_ENDS or line.count(delimiter) < width):
                body += line.encode()  # Most rows need nothing more, and there may be a million.
                lines.append(number)
            elif (start := line.lstrip(f'{DELIMITERS}" \xa0\n')) and not COMMENT.match(line):
                if '"' in line and line.count('"') % 2:
                    raise LfdError(f"{path}, row {number}: a quotation mark is not closed in {start.strip()!r:.40}")
                body += _trim_empty_cells(line, delimiter, width).encode()
                lines.append(number)
    if not lines:
        raise LfdError(f"{path} has a header, but no rows")

    return CsvTable(path, names, delimiter, lines, _cells(path, body, lines, delimiter, width))


def write_table(columns: Mapping[str, Array], path: Path) -> None:
    """Write each number with the fewest digits that give it back exactly, and NaN as an empty cell."""
    with path.open("x", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(columns)
        file.flush()
        table = pa.table({name: pa.array(values, pa.float64(), from_pandas=True) for name, values in columns.items()})
        pyarrow.csv.write_csv(table, file.buffer, pyarrow.csv.WriteOptions(include_header=False))


def _header(path: Path, numbered: Iterator[tuple[int, str]], key: str) -> tuple[list[str], str]:
    for _, line in islice(numbered, MAX_ROWS_BEFORE_HEADER):
        delimiter = max(DELIMITERS, key=line.count)
        cells = next(csv.reader([line.lstrip("#")[:100_000].replace("\0", "\ufffd")], delimiter=delimiter), [])
        names = [column_name(cell) for cell in cells]
        # A comment may name the columns too, as NumPy's header does, but then it holds nothing else.
        if key in names and not (line.startswith("#") and any(len(cell.split()) > 1 for cell in cells)):
            while not names[-1]:
                names.pop()
            return names, delimiter
    raise LfdError(
        f"{path}: no header with a column named {key} in the first {MAX_ROWS_BEFORE_HEADER} rows. "
        "It must be UTF-8 text, with commas, semicolons or tabs between the cells."
    )


def _cells(path: Path, body: bytearray, lines: list[int], delimiter: str, width: int) -> pa.Table:
    ragged = []

    def refuse(row: Any) -> str:
        ragged.append(row)
        return "error"

    keys = [str(index) for index in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # With threads, a bad row's number is not known.
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=refuse),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), null_values=UNKNOWN, strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise LfdError(f"{path}: {str(error).splitlines()[0]}") from None
        line, count = lines[ragged[0].number - 1], ragged[0].actual_columns
        advice = " With decimal commas, put semicolons between cells." if delimiter == "," and count > width else ""
        raise LfdError(f"{path}, row {line}: the header has {width} cells, but this row has {count}.{advice}") from None


def _trim_empty_cells(line: str, delimiter: str, width: int) -> str:
    """`line` without the empty cells that a spreadsheet leaves beyond the header."""
    text = line.rstrip(" \n")
    while text.endswith(delimiter) and len(next(csv.reader([text], delimiter=delimiter))) > width:
        text = text[:-1].rstrip(" ")
    return f"{text}\n"


def _matches(column: Any, pattern: str) -> Any:
    return pc.match_substring_regex(column, pattern)


def _doubles(column: Any) -> Array:
    return np.asarray(column.cast(pa.float64()).to_numpy(), dtype=float)
