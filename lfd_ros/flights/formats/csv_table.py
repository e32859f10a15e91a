"""CSV tables of numbers, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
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
from lfd_ros.flights.damage import Damage, limit_damage
from lfd_ros.flights.formats.csv_header import DELIMITERS, MAX_LINE_CHARACTERS, Header, open_text

DIGIT_ENDS = frozenset(f"{digit}\n" for digit in digits)
UNKNOWN = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
# Spreadsheets write #N/A, #REF! and #### in cells. Those rows are faults, not comments.
COMMENT = re.compile(rf"#(?!(N/A|[A-Z/0]+[!?]|#+)[{DELIMITERS}])")
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
THOUSANDS = r"^[-+]?[1-9]\d{0,2}(([,' ]\d{3})+\.\d+|([. ]\d{3})+,\d+|([,.' ]\d{3}){2,})$"
MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class CsvTable:
    """Cells as text, so that columns which nobody asks for may hold anything."""

    path: Path
    header: Header
    lines: list[int]
    """The line of the file that each row is on."""
    cells: pa.Table
    faults: dict[int, str]
    """What is wrong with each line that was left out, or has a cell that was. Reading numbers adds to it."""

    @property
    def names(self) -> list[str]:
        return self.header.names

    def place(self, row: int) -> str:
        return f"{self.path}, row {self.lines[row]}"

    def find_damage(self, times: Array) -> tuple[Damage, ...]:
        """The faults so far, from the time of each row. Raises if nothing is left."""
        if not self.faults:
            return ()
        lines, known = sorted(self.faults), np.isfinite(times)
        first = f"{self.path}, row {lines[0]}: {self.faults[lines[0]]}"
        # A row of units would say that the numbers mean something else.
        top = [str(column[0].as_py()).strip().replace(",", ".") for column in self.cells.columns]
        if not known.any() or not (known[0] or any(re.match(NUMBER, cell) for cell in top)):
            raise LfdError(first)
        near = np.interp(lines, np.array(self.lines)[known], times[known])
        damage = Damage("a row or a cell cannot be read, and is left out", near, first)
        return limit_damage((damage,), len(self.lines), first)

    def numbers(self, names: Sequence[str]) -> dict[str, Array]:
        """The columns `names`, with NaN for empty and bad cells. They share one decimal mark, a point or a comma."""
        columns = {name: self.cells.column(self.header.find(name)) for name in names}
        try:
            numbers = {name: _doubles(column) for name, column in columns.items()}
        except pa.ArrowInvalid:
            numbers = {name: _doubles(column) for name, column in self._tidy(columns).items()}
        for name, values in numbers.items():
            if len(infinite := np.flatnonzero(np.isinf(values))):
                self.faults.update({self.lines[row]: f"{name} is infinite" for row in infinite})
                numbers[name] = np.where(np.isinf(values), np.nan, values)
        return numbers

    def _tidy(self, columns: dict[str, Any]) -> dict[str, Any]:
        """`columns` without padding or bad cells, and with plain minus signs and decimal points."""
        tidy, points = {}, {}
        for name, column in columns.items():
            text = pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
            text = pc.if_else(pc.is_in(text, pa.array(UNKNOWN)), None, text)
            if fault := self._first({name: text}, {name: _matches(text, THOUSANDS)}):
                raise LfdError(f"{fault}. Use no thousands separator.")
            bad = pc.fill_null(pc.invert(_matches(pc.replace_substring(text, ",", "."), NUMBER)), False)
            for row, cell in zip(np.flatnonzero(bad).tolist(), text.filter(bad).to_pylist(), strict=True):
                self.faults.setdefault(self.lines[row], f"{name} is {cell!r:.40}, which is not a plain number")
            tidy[name] = pc.if_else(bad, None, text)
            points[name] = pc.replace_substring(tidy[name], ",", ".")

        commas = {name: pc.match_substring(column, ",") for name, column in tidy.items()}
        if comma := self._first(tidy, commas):
            if point := self._first(tidy, {name: pc.match_substring(column, ".") for name, column in tidy.items()}):
                raise LfdError(
                    f"{comma}, but in {point.removeprefix(f'{self.path}, ').replace(':', '', 1)}. "
                    "Use one decimal mark, and no thousands separator."
                )
            certain = {name: pc.and_not(commas[name], _matches(tidy[name], MAYBE_THOUSANDS)) for name in tidy}
            if self.header.delimiter != ";" and not self._first(tidy, certain):
                raise LfdError(f"{comma}, whose comma may mark decimals or thousands. Use decimal points.")
        return points

    def _first(self, columns: dict[str, Any], chosen: dict[str, Any]) -> str | None:
        """The place and text of the first `chosen` cell, in the first column that has one."""
        for name, mask in chosen.items():
            if (row := pc.index(mask, True).as_py()) >= 0:
                return f"{self.place(row)}: {name} is {columns[name][row].as_py()!r:.40}"
        return None


def read_table(path: Path, header: Header) -> CsvTable:
    """The rows under `header`. Empty rows and # comments are skipped."""
    body, lines, faults = bytearray(), [], {}
    delimiter, width = header.delimiter, len(header.names)
    with open_text(path) as file:
        rows: Iterable[str] = islice(file, header.lines, None)
        if delimiter == " ":
            rows = (" ".join(line.split()) + "\n" for line in rows)
        for number, line in enumerate(rows, start=header.lines + 1):
            if line[0] in digits and '"' not in line and (line[-2:] in DIGIT_ENDS or line.count(delimiter) < width):
                body += line.encode()  # Most rows need nothing more, and there may be a million.
                lines.append(number)
            elif (start := line.lstrip(f'{DELIMITERS}" \xa0\n')) and not COMMENT.match(line):
                if len(line) > MAX_LINE_CHARACTERS or _leaves_quote_open(line, delimiter):
                    faults[number] = f"a quotation mark is not closed, or the row is too long: {start.strip()!r:.40}"
                else:
                    body += _trim_empty_cells(line.replace("\0", "\ufffd"), delimiter, width).encode()
                    lines.append(number)
    cells = _split_cells(path, body, lines, header, faults) if lines else None
    if not (lines := [line for line in lines if line not in faults] if faults else lines):
        raise LfdError(
            f"{path}, row {min(faults)}: {faults[min(faults)]}" if faults else f"{path} has a header, but no rows"
        )
    return CsvTable(path, header, lines, cells, faults)


def write_table(columns: Mapping[str, Array], path: Path) -> None:
    """Write each number with the fewest digits that give it back exactly, and NaN as an empty cell."""
    with path.open("x", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(columns)
        file.flush()
        table = pa.table({name: pa.array(values, pa.float64(), from_pandas=True) for name, values in columns.items()})
        pyarrow.csv.write_csv(table, file.buffer, pyarrow.csv.WriteOptions(include_header=False))


def _split_cells(path: Path, body: bytearray, lines: list[int], header: Header, faults: dict[int, str]) -> pa.Table:
    """Rows of the wrong length are left out, and added to `faults`."""
    width = len(header.names)

    def skip(row: Any) -> str:
        count = row.actual_columns
        advice = ". With decimal commas, put semicolons between cells" * (header.delimiter == "," and count > width)
        faults[lines[row.number - 1]] = f"the header has {width} cells, but this row has {count}{advice}"
        return "skip"

    keys = [str(index) for index in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # With threads, a bad row's number is not known.
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), null_values=UNKNOWN, strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid as error:
        raise LfdError(f"{path}: {str(error).splitlines()[0]}") from None


def _leaves_quote_open(line: str, delimiter: str) -> bool:
    """Its last cell would then swallow the rows after it."""
    if '"' not in line:
        return False
    cells = next(csv.reader([line.replace("\0", " ").rstrip("\n") + "\n"], delimiter=delimiter))
    return line.count('"') % 2 == 1 or cells[-1].endswith("\n")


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
