"""`lfd vehicle`."""

from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.figures import print_json
from lfd_ros.cli.logs import Logs, check_output, reads_logs
from lfd_ros.cli.options import AsJson, Force


@reads_logs
def vehicle(
    flights: Annotated[list[Path], typer.Argument(metavar="FLIGHT...", help="Logs of one vehicle.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The vehicle file to write. It names the vehicle.")],
    logs: Logs,
    helicopter: Annotated[
        bool, typer.Option("--helicopter", help="It has collective pitch. An autopilot's own log says so itself.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draft a vehicle file from logs: its limits, its thrust curve and a nominal model. Add the fence yourself.

    Example: lfd vehicle log.ulg --out my-quad.yaml
    """
    from rich.console import Console

    from lfd_ros.documents import write_yaml
    from lfd_ros.learning.drafting import draft_vehicle
    from lfd_ros.output import new_file

    check_output(out, flights, force)
    with Console(stderr=True).status("Drafting the vehicle"):
        drafted, notes = draft_vehicle(logs.all(flights), out.stem, helicopter)
    document = drafted.model_dump(mode="json", exclude_none=True)
    with new_file(out, force) as draft:
        write_yaml(document, draft)
        comments = "".join(f"# {note}\n" for note in notes)
        draft.write_text(comments + draft.read_text(encoding="utf-8"), encoding="utf-8")
    if as_json:
        print_json({"out": str(out), **document, "notes": notes})
    else:
        print(*notes, f"Wrote {out}", sep="\n")
