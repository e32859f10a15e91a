"""`lfd inspect`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from lfd_ros.cli.figures import print_json
from lfd_ros.cli.logs import CurveOf, Logs, reads_logs
from lfd_ros.cli.options import AsJson

MAX_SPANS_LISTED = 6


@reads_logs
def inspect(
    source: Annotated[Path, typer.Argument(metavar="FLIGHT", help="Any supported log.")],
    logs: Logs,
    vehicle: CurveOf = None,
    as_json: AsJson = False,
) -> None:
    """Say what a log holds, what is wrong with it, and what can be learned from it.

    Example: lfd inspect log.ulg
    """
    from rich.console import Console

    from lfd_ros.learning.survey import survey

    with Console(stderr=True).status("Reading the log"):
        # A wrong unit or frame is one of the faults to list.
        flight = replace(logs, unchecked=True).one(source, vehicle)
        facts = survey(flight)
        if logs.laps:
            facts["laps_s"] = [(lap.times[[0, -1]] - flight.times[0]).round(2).tolist() for lap in logs.split(flight)]
    if as_json:
        print_json(facts)
    else:
        print(*(f"{label:<13}{text}" for label, text in _lines(facts)), sep="\n")


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "log", f"{facts['name']}: {facts['duration_s']:.2f} s, {facts['rows']} rows at {facts['rate_hz']:g} Hz"
    yield "origin", ", flown by the ".join(filter(None, (facts["origin"], " and the ".join(facts["flown_by"]))))
    if "rms_reference_m" in facts:
        yield "tracking", f"{facts['rms_reference_m']:.3f} m RMS from the reference"
    for name, channel in facts["channels"].items():
        yield name, "derived" if channel["derived"] else f"{channel['rate_hz']:g} Hz"
    yield "inputs", f"{', '.join(facts['inputs'])} at {facts['input_rate_hz']:g} Hz" if facts["inputs"] else "none"
    if "height_m" in facts:
        yield "height", "{:.2f} to {:.2f} m".format(*facts["height_m"])
    if "max_speed_m_s" in facts:
        yield "speed", f"up to {facts['max_speed_m_s']:.2f} m/s"
    for index, span in enumerate(facts["modes"]):
        yield "" if index else "modes", f"{span['mode']} from {span['start_s']:.1f} to {span['end_s']:.1f} s"
    yield "gaps", _spans(facts["gaps_s"]) or "none"
    if "laps_s" in facts:
        yield "laps", f"{len(facts['laps_s'])}: {_spans(facts['laps_s'])}"
    faults = [
        ": ".join(
            filter(
                None,
                (
                    fault["cause"] + f" ({fault.get('count')} times)" * (fault.get("count", 1) > 1),
                    _spans(fault["spans_s"]),
                ),
            )
        )
        for fault in facts["faults"]
    ]
    for index, fault in enumerate(faults or ["none"]):
        yield "" if index else "faults", fault
    for part, verdict in facts["learnable"].items():
        yield part, f"{'Can' if verdict['possible'] else 'Cannot'} be learned. {verdict['note']}".strip()


def _spans(spans: list[list[float]]) -> str:
    listed = (
        f"{start:.1f} s" if start == end else f"{start:.1f} to {end:.1f} s" for start, end in spans[:MAX_SPANS_LISTED]
    )
    return ", ".join(listed) + f" and {len(spans) - MAX_SPANS_LISTED} more" * (len(spans) > MAX_SPANS_LISTED)
