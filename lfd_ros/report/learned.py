"""The sections on the learned parts of a skill: cost, model and policy."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.dynamics.features import feature_names
from lfd_ros.dynamics.model import Model
from lfd_ros.geometry.state import COMMAND_NAMES, ERROR_NAMES
from lfd_ros.report.charts import AXIS, GREY, INK, ORANGE, chart, label
from lfd_ros.report.section import PageSection, PageTable
from lfd_ros.report.subject import ReportSubject
from lfd_ros.skills.cost import WEIGHT_NAMES, Cost
from lfd_ros.skills.policy import FEATURES

WEIGHT_GROUPS = np.repeat(["Position", "Attitude", "Velocity", "Rates", "Commands"], [3, 3, 3, 3, 4]).tolist()
PALE_BLUE, PALE_RED = "#6a9be0", "#f08c7a"
COMMAND_LABELS = ("thrust", "roll rate", "pitch rate", "yaw rate")


def unidentified_weights(evidence: ReportSubject) -> list[str]:
    """The names of the weights that the flights left open."""
    return [name for name in WEIGHT_NAMES if name in evidence.findings("cost").get("unidentified", ())]


def cost(evidence: ReportSubject) -> PageSection | None:
    """The section on the cost's weights."""
    if not (skill := evidence.skill) or "cost" not in skill.findings:
        return None
    unknown = unidentified_weights(evidence)
    names = [WEIGHT_GROUPS, [*ERROR_NAMES, *(f"u_{name}" for name in COMMAND_NAMES)]]
    weights, defaults = (np.r_[each.q, each.r].tolist() for each in (skill.cost, Cost.default()))
    known = [None if name in unknown else weight for name, weight in zip(WEIGHT_NAMES, weights, strict=True)]
    traces = [{"type": "bar", "name": "learned", "x": names, "y": known, "marker": {"color": PALE_BLUE}}]
    text = "What a squared error costs the controller, and a squared change to the planned command. Only ratios matter."
    if unknown:
        guessed = [weight if name in unknown else None for name, weight in zip(WEIGHT_NAMES, weights, strict=True)]
        hatched = {"color": GREY, "pattern": {"shape": "/"}}
        traces.append({"type": "bar", "name": "could not be identified", "x": names, "y": guessed, "marker": hatched})
        text += f" The flights do not determine {', '.join(unknown)}."
    dash = {"symbol": "line-ew", "size": 26, "line": {"color": INK, "width": 2}}
    traces.append({"name": "default", "mode": "markers", "x": names, "y": defaults, "marker": dash})
    if pilot := evidence.findings("cost").get("pilot_weights"):
        own, dot = [None if name in unknown else pilot.get(name) for name in WEIGHT_NAMES], {"color": ORANGE, "size": 9}
        traces.append({"name": "the pilot's", "mode": "markers", "x": names, "y": own, "marker": dot})
        text += " The controller keeps the pilot's trade-offs, within bounds, at a stiffness that suits the vehicle."
    axis = AXIS | {"type": "log", "dtick": 1, "exponentformat": "power", "title": {"text": "Weight, in SI units"}}
    return PageSection(
        "Cost weights", text, [chart(traces, 380, barmode="overlay", yaxis=axis, xaxis={"tickangle": 0})]
    )


def model(evidence: ReportSubject) -> PageSection | None:
    """The section on the model's coefficients."""
    if not (skill := evidence.skill) or "dynamics" not in skill.findings:
        return None
    learned = skill.model
    models = {"Learned": learned} | ({"Nominal": Model.nominal(skill.vehicle.nominal)} if learned.flyable else {})
    timing = PageTable(
        ["Model", "Delay, ms", "Thrust lag, ms", "Rate lag, ms"],
        [
            [name, *(f"{1000 * seconds:.0f}" for seconds in (each.delay, each.thrust_lag, each.rate_lag))]
            for name, each in models.items()
        ],
    )
    force_names, torque_names = feature_names(learned.input_names)
    tables = [
        timing,
        _coefficients(["Force per mass, m/s², per unit of", "Forward", "Left", "Up"], force_names, learned.force),
        _coefficients(
            ["Angular acceleration, rad/s², per unit of", "Roll", "Pitch", "Yaw"], torque_names, learned.torque
        ),
    ]
    text = (
        "Each acceleration is the sum of its column's terms, in the body frame: v is the velocity, w the rates, and u_ "
        "an input. A negative force along a velocity is drag. Terms that are zero are left out."
    )
    if undetermined := evidence.findings("dynamics").get("undetermined"):
        text += f" The flights did not determine these, which keep their first guess: {', '.join(undetermined)}."
    return PageSection("Model", text, tables=[table for table in tables if table.rows])


def policy(evidence: ReportSubject) -> PageSection | None:
    """The section on what the pilot reacts to."""
    if not (skill := evidence.skill) or not skill.policy or not skill.policy.features:
        return None
    found, verdict = evidence.findings("policy"), ""
    # The policy in use may be a less probable fit, which hovers better.
    by_feature = found.get("pilot_weights") or dict(zip(skill.policy.features, skill.policy.weights.T, strict=True))
    features, weights = list(by_feature), np.transpose(list(by_feature.values()))
    strongest = np.abs(weights).max(axis=1, keepdims=True)
    heat = {
        "type": "heatmap",
        "x": list(range(len(features))),
        "y": COMMAND_LABELS,
        "z": (weights / np.where(strongest > 0, strongest, 1.0)).round(3).tolist(),
        "text": [[f"{weight:.2g}" if weight else "" for weight in row] for row in weights],
        "texttemplate": "%{text}",
        "hoverinfo": "x+y+text",
        "colorscale": [[0, PALE_RED], [0.5, "#f3f5f8"], [1, PALE_BLUE]],
    } | {"zmin": -1, "zmax": 1, "xgap": 2, "ygap": 2, "showscale": False}
    bare = {"showgrid": False, "zeroline": False, "automargin": True, "ticks": ""}
    across = bare | {"tickvals": heat["x"], "ticktext": [label(name) for name in features]}
    if "samples" in found:
        kept = len(skill.policy.features)
        verdict = f" The policy keeps {kept} of {len(FEATURES)} features, from {found['samples']} samples."
    if uncorrected := skill.policy.uncorrected:
        verdict += f" It does not correct {', '.join(uncorrected)}, so it cannot fly in place of iLQR."
    return PageSection(
        "What the pilot reacts to",
        "How much the pilot changes each command per unit of each error, in SI units. Errors are in the reference's "
        "body frame: x forward, y left, z up. An empty cell is no reaction that the flights show. Colours are scaled "
        f"row by row.{verdict}",
        [chart([heat], 280, xaxis=across, yaxis=bare | {"autorange": "reversed"})],
    )


def _coefficients(header: list[str], features: tuple[str, ...], coefficients: Array) -> PageTable:
    terms = [(name, column) for name, column in zip(features, coefficients.T, strict=True) if column.any()]
    return PageTable(header, [[name, *(f"{value:.3g}" if value else "" for value in column)] for name, column in terms])
