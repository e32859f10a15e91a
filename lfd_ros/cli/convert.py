"""`lfd convert`."""

from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.options import Map


def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A flight, as .mcap or .csv.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The .mcap or .csv file to write.")],
    column_map: Map = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT if it exists.")] = False,
) -> None:
    """Write a flight in another format, with its times unchanged.

    Example: lfd convert flight.mcap flight.csv
    """
    from rich.console import Console

    from lfd_ros.errors import LfdError
    from lfd_ros.flights.formats import read_flight, write_flight
    from lfd_ros.flights.output import check_free

    if source.exists() and out.exists() and out.samefile(source):
        raise LfdError(f"{out} is the flight being read. Name another file.")
    check_free(out, force)
    with Console(stderr=True).status("Converting"):
        flight = read_flight(source, map=column_map)
        write_flight(flight, out, force)
    typer.echo(f"Wrote {out}: {len(flight)} rows, {flight.duration:.2f} s")
