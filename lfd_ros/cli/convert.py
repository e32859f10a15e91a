"""`lfd convert`."""

from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.logs import CurveOf, Logs, check_output, reads_logs


@reads_logs
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="Any supported log.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The .mcap or .csv file to write.")],
    logs: Logs,
    vehicle: CurveOf = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT if it exists.")] = False,
) -> None:
    """Write a flight in another format, on the same clock. With --laps, each lap gets a numbered file.

    Example: lfd convert log.ulg flight.csv --vehicle my-quad.yaml
    """
    from rich.console import Console

    from lfd_ros.flights.formats import write_flight

    if not logs.laps:
        check_output(out, [source], force)
    with Console(stderr=True).status("Converting"):
        flight = logs.one(source, vehicle)
        outputs = {out: flight}
        if logs.laps:
            outputs = {out.with_stem(f"{out.stem}-{n:02}"): lap for n, lap in enumerate(logs.split(flight), start=1)}
            for path in outputs:
                check_output(path, [source], force)
        for path, part in outputs.items():
            write_flight(part, path, force)
    for path, part in outputs.items():
        typer.echo(f"Wrote {path}: {len(part)} rows, {part.duration:.2f} s")
