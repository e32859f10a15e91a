"""lfd demo"""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.figures import print_json
from lfd_ros.errors import LfdError

OUTPUTS = ("demonstrations", "skill", "flight.mcap", "intended.csv", "report.html")
MANIFEST = ".demo.json"  # The digest of each file that a demo wrote.
FIGURES = {
    "pilot_rms_intended_m": "Scripted pilot from the intended path, mean of the takes",
    "rms_intended_m": "Controller from the intended path",
    "rms_reference_m": "Controller from its learned reference",
}


def demo(
    vehicle: Annotated[str, typer.Option(metavar="V", help="A shipped vehicle, or a vehicle file.")] = "quadrotor",
    maneuver: Annotated[str, typer.Option(metavar="M", help="The manoeuvre to teach.")] = "figure-eight",
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same flights.")] = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default a new out/demo-NNN.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier demo in that folder.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Run the whole loop over ROS: a scripted pilot flies, the learners learn, and the controller flies the result.

    Example: lfd demo --maneuver circle --seed 3 --out out/circle
    """
    from lfd_ros.nodes.common.environment import require_ros
    from lfd_ros.nodes.launching.processes import interrupt_on_signals

    interrupt_on_signals()
    require_ros()
    from rich.console import Console
    from rich.table import Table

    from lfd_ros.nodes.common.numbering import new_folder
    from lfd_ros.nodes.launching.graphs import GRAPHS
    from lfd_ros.simulation import maneuvers

    # Bad input is refused before anything is written.
    GRAPHS["learn"].arguments["seed"].parse("--seed", str(seed))
    maneuvers.maneuver(maneuver, vehicle)
    out = out or new_folder(Path("out"), "demo")
    if earlier := [out / name for name in OUTPUTS if (out / name).exists()]:
        if foreign := _find_foreign_files(out):
            raise LfdError(f"{foreign[0]} is not as a demo wrote it, so it is never replaced. Choose another folder")
        if not force:
            raise LfdError(f"{earlier[0]} exists. Choose another folder, or replace the demo with --force")
        # The earlier demo stays until the new one is complete.
        with tempfile.TemporaryDirectory(prefix=".demo-", dir=out) as staging:
            figures = _run(vehicle, maneuver, seed, Path(staging))
            _replace_outputs(Path(staging), out)
    else:
        out.mkdir(parents=True, exist_ok=True)
        figures = _run(vehicle, maneuver, seed, out)

    if as_json:
        print_json(figures | {"report": str(out / "report.html")})
        return
    table = Table("Distance", "RMS, m")
    for key, label in FIGURES.items():
        table.add_row(label, f"{figures[key]:.3f}")
    Console().print(table)
    print(f"Report: {out / 'report.html'}")


def _run(vehicle: str, maneuver: str, seed: int, out: Path) -> dict[str, float]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    from lfd_ros.nodes.launching.demo import TAKES, run_demo
    from lfd_ros.skills.skill import PARTS

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        # Besides the takes and the parts: starting, flying and the report.
        task = progress.add_task("", total=TAKES + len(PARTS) + 3, completed=-1)

        def announce(step: str) -> None:
            progress.update(task, description=step, advance=1)
            if not console.is_terminal:
                console.print(step)

        run_demo(vehicle, maneuver, seed, out, announce, console.print)
        announce("Writing the report")
        figures = _score_and_report(maneuver, out)
    (out / MANIFEST).write_text(json.dumps(_digest_outputs(out)))
    return figures


def _score_and_report(maneuver: str, out: Path) -> dict[str, float]:
    from statistics import mean

    from lfd_ros.flights.formats import read_flight, write_flight
    from lfd_ros.learning.scoring import path_distance, tracking_error
    from lfd_ros.report.page import write_report
    from lfd_ros.simulation import maneuvers
    from lfd_ros.skills.skill import Skill

    skill, flown = Skill.load(out / "skill"), read_flight(out / "flight.mcap")
    intended = maneuvers.maneuver(maneuver, skill.vehicle)
    write_flight(intended, out / "intended.csv")
    write_report(out / "report.html", skill=skill, flights=skill.flights, flown=flown, intended=intended)
    return {
        "pilot_rms_intended_m": mean(path_distance(take, intended) for take in skill.flights),
        "rms_intended_m": path_distance(flown, intended),
        "rms_reference_m": tracking_error(flown, skill.reference),
    }


def _replace_outputs(source: Path, out: Path) -> None:
    for name in (*OUTPUTS, MANIFEST):
        if (out / name).is_dir():
            shutil.rmtree(out / name)
        (source / name).replace(out / name)


def _digest_outputs(out: Path) -> dict[str, str]:
    files = (path for name in OUTPUTS for path in (out / name, *(out / name).rglob("*")) if path.is_file())
    return {str(path.relative_to(out)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def _find_foreign_files(out: Path) -> list[Path]:
    written = json.loads((out / MANIFEST).read_text()) if (out / MANIFEST).exists() else {}
    return sorted(out / name for name, _ in _digest_outputs(out).items() - written.items())
