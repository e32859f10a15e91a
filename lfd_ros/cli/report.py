"""`lfd report`."""

from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.logs import CurveOf, Logs, reads_logs
from lfd_ros.cli.options import Force


@reads_logs
def report(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR|FLIGHT...", help="A skill or a demo's folder, flights, or a folder and flights flown with it."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    logs: Logs,
    vehicle: CurveOf = None,
    force: Force = False,
) -> None:
    """Write one offline page of plots, with a verdict on top.

    Example: lfd report skill flight.mcap --out report.html
    """
    from rich.console import Console

    from lfd_ros.report.page import check_destination, write_report
    from lfd_ros.report.sources import read_sources

    check_destination(out, force)
    with Console(stderr=True).status("Writing the report"):
        write_report(out, *read_sources(sources, lambda paths: logs.all(paths, vehicle)), force=force)
    typer.echo(f"Wrote {out}")
