"""The flights in three dimensions. `assets/page.js` moves the vehicles."""

from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import ORIENTATION, POSITION, unwrap_quaternions
from lfd_ros.report.charts import chart, points_each, to_json_numbers
from lfd_ros.report.section import PageSection
from lfd_ros.report.subject import ReportSubject, Track
from lfd_ros.report.thinning import thin_rows

# One stroke in the body frame: an arrowhead that points forward, and a mast that points up.
OUTLINE = np.array([[0, 0, 0.7], [0, 0, 0], [1, 0, 0], [-0.7, 0.7, 0], [-0.3, 0, 0], [-0.7, -0.7, 0], [1, 0, 0]])
VEHICLE_SHARE = 0.05
# A path is read by its shape, which needs more points than a curve over time.
POINTS_PER_PATH = 30_000


def scene(evidence: ReportSubject) -> PageSection | None:
    """The section with the paths in three dimensions."""
    tracks = [track for track in evidence.tracks if track.flight.has("position")]
    if not tracks:
        return None
    count = points_each(len(tracks), POINTS_PER_PATH)
    paths = [thin_rows(track.flight.times, track.flight.positions, count)[1] for track in tracks]
    low, high = np.nanmin(np.concatenate(paths), axis=0), np.nanmax(np.concatenate(paths), axis=0)
    size = VEHICLE_SHARE * max((high - low).max(), 1.0)
    traces = [_trace(track, path, 2.0) for track, path in zip(tracks, paths, strict=True)]
    traces += [_vehicle(track) for track in tracks]
    view = chart(
        traces, 560, scene=_box(low - 1.2 * size, high + 1.2 * size), margin={"l": 0, "r": 35, "t": 30, "b": 0}
    )
    motion = {
        "duration": max(track.flight.duration for track in tracks),
        "outline": to_json_numbers(size * OUTLINE),
        "vehicles": [_poses(track, count // 2) for track in tracks],
    }
    text = "Each flight runs on its own clock, from its first row. The axes have one scale."
    if any(track.flight.has("orientation") for track in tracks):
        text += " An arrowhead points along the vehicle's nose, and its mast points up from the rotors."
    return PageSection(
        "Paths", f"{text} Drag to turn the view, and click a name to hide it.", [view | {"motion": motion}]
    )


def _trace(track: Track, path: Array, thickness: float) -> dict[str, Any]:
    style = track.pen.style
    style["line"]["width"] *= thickness
    return style | {"type": "scatter3d"} | dict(zip("xyz", to_json_numbers(path.T), strict=True))


def _vehicle(track: Track) -> dict[str, Any]:
    trace: dict[str, Any] = _trace(track, np.zeros((0, 3)), 3.5) | {"showlegend": False, "hoverinfo": "skip"}
    trace["line"]["dash"] = "solid"
    if track.flight.has("orientation"):
        return trace
    return trace | {"mode": "markers", "marker": {"color": track.pen.colour, "size": 5}}


def _poses(track: Track, count: int) -> dict[str, Any]:
    """Evenly spaced positions, each followed by its quaternion if the flight has any."""
    flight = track.flight
    turns = flight.has("orientation")
    known = np.flatnonzero(np.isfinite(flight.states[:, : ORIENTATION.stop if turns else POSITION.stop]).all(axis=1))
    flight = flight[known[:: len(known) // count + 1]]
    poses = (
        np.c_[flight.positions, unwrap_quaternions(flight.orientations)] if turns and len(flight) else flight.positions
    )
    return {"times": to_json_numbers(flight.times), "poses": to_json_numbers(poses)}


def _box(low: Array, high: Array) -> dict[str, Any]:
    """Fixed ranges, drawn in proportion, so that a metre is as long on every axis."""
    sides = high - low
    axes = {
        f"{axis}axis": {"title": {"text": f"{name}, m"}, "range": ends, "nticks": int(3 + 8 * side / sides.max())}
        | {"gridcolor": "#d5dae1", "zeroline": False, "showspikes": False, "hoverformat": ".2f"}
        for axis, name, ends, side in zip(
            "xyz", ("East", "North", "Up"), to_json_numbers(np.c_[low, high]), sides, strict=True
        )
    }
    ratios = dict(zip("xyz", to_json_numbers(2.0 * sides / np.linalg.norm(sides)), strict=True))
    camera = {"eye": {"x": 0.6, "y": -1.7, "z": 1.05}, "center": {"x": 0, "y": 0, "z": -0.2}}
    return axes | {"aspectmode": "manual", "aspectratio": ratios, "camera": camera}
