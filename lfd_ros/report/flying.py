"""The sections on how the vehicle was flown: timing, errors, inputs, and what the logs hold."""

import numpy as np

from lfd_ros.arrays import Array, rms
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import find_gap_steps, usual_step
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.report.charts import Line, time_chart
from lfd_ros.report.section import PageSection, PageTable
from lfd_ros.report.subject import ReportSubject
from lfd_ros.safety.roughness import find_saturation
from lfd_ros.vehicle.file import CommandLimits

RATE_TITLES = ("Roll rate, rad/s", "Pitch rate, rad/s", "Yaw rate, rad/s")
COMMAND_TITLES = ("Thrust, m/s²", *RATE_TITLES)
ERROR_TITLES = ("Position, m", "Attitude, °", "Velocity, m/s", "Rates, rad/s")


def error_sizes(errors: Array) -> Array:
    """The lengths of the four parts of each error, (N, 4), in the units of `ERROR_TITLES`."""
    return np.asarray(np.linalg.norm(errors.reshape(-1, 4, 3), axis=2) * [1.0, np.degrees(1.0), 1.0, 1.0])


def column_rms(values: Array) -> Array:
    """The RMS of each column, over its known rows."""
    return np.array([rms(column[:, None]) for column in values.T])


def format_figure(value: float) -> str:
    """Three decimals, or a dash if the value is unknown."""
    return f"{value:.3f}" if np.isfinite(value) else "–"


def share_at_limits(flight: Flight, limits: CommandLimits) -> Array:
    """For each of the four commands, the share of the rows in which it is at a limit or beyond."""
    return np.asarray(find_saturation(flight.inputs, limits).mean(axis=0))


def is_commanded(flight: Flight) -> bool:
    """Whether the flight holds the standard command."""
    return flight.input_names == COMMAND_NAMES and flight.has("inputs")


def timing(evidence: ReportSubject) -> PageSection | None:
    """The section on how far each demonstration is ahead."""
    if not evidence.target or not evidence.alignments:
        return None
    leads = []
    for track, times in evidence.alignments.items():
        # Beyond the target's ends there is nothing to be ahead of.
        inside = (times > 0) & (times < evidence.target.flight.duration)
        leads.append(Line(track.pen, times[inside], (times - track.flight.times)[inside]))
    name = "the reference" if evidence.reference else evidence.target.flight.name
    return PageSection(
        "Time alignment",
        f"How far each demonstration is ahead of {name} at the same point of the manoeuvre. "
        "A rising line was flown faster there, and a falling one slower.",
        time_chart({"Ahead, s": leads}, time_title="Time into the manoeuvre, s"),
    )


def errors(evidence: ReportSubject) -> PageSection | None:
    """The section on the errors from the reference."""
    sizes = {track: (times, error_sizes(errors)) for track, (times, errors) in evidence.errors.items()}
    panels = {
        title: [Line(track.pen, times, size[:, part]) for track, (times, size) in sizes.items()]
        for part, title in enumerate(ERROR_TITLES)
    }
    if not (charts := time_chart(panels, time_title="Time on the reference, s")):
        return None
    rows = [
        [track.flight.name, *map(format_figure, column_rms(size)), format_figure(np.fmax.reduce(size[:, 0]))]
        for track, (_, size) in sizes.items()
    ]
    return PageSection(
        "Errors from the reference",
        "Demonstrations are aligned in time first. The controller's flights are not, so being late counts as an error.",
        charts,
        [PageTable(["RMS error", *ERROR_TITLES, "Farthest, m"], rows)],
    )


def inputs(evidence: ReportSubject) -> PageSection | None:
    """The section on the inputs and their limits."""
    panels: dict[str, list[Line]] = {}
    for track in evidence.tracks:
        if track is not evidence.intended:
            titles = COMMAND_TITLES if is_commanded(track.flight) else track.flight.input_names
            for title, values in zip(titles, track.flight.inputs.T, strict=True):
                panels.setdefault(title, []).append(track.line(values))
    commanded = [track.flight for track in evidence.recorded if is_commanded(track.flight)]
    if not evidence.skill or COMMAND_TITLES[0] not in panels:
        charts = time_chart(panels)
        return PageSection("Inputs", "The inputs as they were logged.", charts) if charts else None
    limits = evidence.skill.vehicle.limits
    rows = [[flight.name, *(f"{share:.1%}" for share in share_at_limits(flight, limits))] for flight in commanded]
    return PageSection(
        "Inputs and their limits",
        "The dashed red lines are the vehicle's limits. At a limit, nothing is left to correct an error with.",
        time_chart(panels, dict(zip(COMMAND_TITLES, zip(limits.lower, limits.upper, strict=True), strict=True))),
        [PageTable(["Time at a limit", "Thrust", "Roll rate", "Pitch rate", "Yaw rate"], rows)] if rows else [],
    )


def logs(evidence: ReportSubject) -> PageSection | None:
    """The section on what each log holds."""
    if not (tracks := evidence.recorded):
        return None
    panels = {
        "Height, m": [track.line(track.flight.positions[:, 2]) for track in tracks],
        "Speed, m/s": [track.line(np.linalg.norm(track.flight.velocities, axis=1)) for track in tracks],
    }
    for axis, title in enumerate(RATE_TITLES):
        panels[title] = [track.line(track.flight.rates[:, axis]) for track in tracks]
    rows = [
        [
            flight.name,
            f"{flight.duration:.1f}",
            f"{1 / usual_step(flight.times):.4g}",
            str(find_gap_steps(flight.times).sum()),
            ", ".join(filter(flight.has, (*CHANNELS, "inputs"))) or "only times",
        ]
        for flight in (track.flight for track in tracks)
    ]
    table = PageTable(["Flight", "Duration, s", "Rate, Hz", "Gaps", "Holds"], rows)
    return PageSection("Logs", "The motion as it was logged, or derived from the log.", time_chart(panels), [table])
