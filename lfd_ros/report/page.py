"""One offline page on a skill and its flights."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.output import check_free, new_file
from lfd_ros.report import flying, learned
from lfd_ros.report.predictions import predict_flight, prediction_section
from lfd_ros.report.scene import scene
from lfd_ros.report.subject import ReportSubject
from lfd_ros.report.verdict import summarise
from lfd_ros.skills.skill import Skill


def write_report(
    path: str | Path,
    skill: Skill | None = None,
    flights: Sequence[Flight] = (),
    flown: Flight | Sequence[Flight] | None = None,
    intended: Flight | None = None,
    force: bool = False,
) -> None:
    """Write the whole page, or nothing. Sections whose data is missing are left out.

    `flights` are demonstrations, by default the skill's own. `flown` is what the controller flew with the skill: its
    first row is the start of the reference. `intended` is what the pilot meant to fly, where that is known.
    """
    path = Path(path)
    check_destination(path, force)
    evidence = ReportSubject.gather(skill, flights, [flown] if isinstance(flown, Flight) else flown or (), intended)
    prediction = predict_flight(evidence)
    sections = [
        scene(evidence),
        flying.timing(evidence),
        flying.errors(evidence),
        flying.inputs(evidence),
        prediction_section(prediction),
        learned.cost(evidence),
        learned.model(evidence),
        learned.policy(evidence),
        flying.logs(evidence),
    ]
    templates = Environment(
        loader=PackageLoader("lfd_ros.report", "assets"), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = templates.get_template("page.html").render(
        verdict=summarise(evidence, prediction), sections=list(filter(None, sections)), plotly=get_plotlyjs()
    )
    with new_file(path, force) as draft:
        # A file's name need not be valid Unicode.
        draft.write_text(page, encoding="utf-8", errors="replace")


def check_destination(path: Path, force: bool) -> None:
    """Raise if a report may not be written at `path`. The suffix keeps `force` away from logs and skills."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise LfdError(f"{path}: the name of a report must end in .html")
    check_free(path, force)
