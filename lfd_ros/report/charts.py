"""Plotly figures as plain data, which is far quicker to build than Plotly's own checked objects."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.report.thinning import thin_rows

Chart: TypeAlias = dict[str, Any]

INK, GREY, GRID, BLUE, ORANGE, RED = "#1c2430", "#8a94a3", "#e6e9ee", "#1f63c6", "#e8590c", "#c92a2a"
POINTS_PER_LINE = 4000
POINTS_PER_CHART = 80_000
LONGEST_LABEL = 40
AXIS = {"gridcolor": GRID, "zerolinecolor": "#c9ced6", "automargin": True, "hoverformat": ".4~g", "exponentformat": "e"}


@dataclass(frozen=True)
class Pen:
    """How one thing is drawn, in every chart."""

    name: str
    colour: str
    width: float = 1.8
    dash: str = "solid"

    @property
    def style(self) -> dict[str, Any]:
        line = {"color": self.colour, "width": self.width, "dash": self.dash}
        return {"name": label(self.name), "legendgroup": label(self.name) + self.colour, "mode": "lines", "line": line}


@dataclass(frozen=True, eq=False)
class Line:
    """`values` over `times`, both (N,), to be drawn with `pen`."""

    pen: Pen
    times: Array
    values: Array


def label(text: str) -> str:
    """`text` so that Plotly shows it as it is: Plotly reads tags and links in every string."""
    half = LONGEST_LABEL // 2
    return html.escape(text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[-half:]}", quote=False)


def to_json_numbers(values: Array) -> Any:
    """`values` as short JSON, in which what is unknown is null."""
    rounded = values.round(4).astype(object)
    rounded[~np.isfinite(values)] = None
    return rounded.tolist()


def points_each(lines: int, most: int = POINTS_PER_LINE) -> int:
    """How many points each of a chart's lines may have, so that the page's size has a bound."""
    return int(np.clip(POINTS_PER_CHART // lines, 12, most))


def chart(traces: Sequence[Mapping[str, Any]], height: int, **layout: Any) -> Chart:
    """A figure of `traces`, `height` pixels high, in the page's style."""
    common = {
        "height": height,
        "margin": {"l": 60, "r": 35, "t": 35, "b": 45},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "modebar": {"orientation": "v", "remove": ["select", "lasso", "zoomIn", "zoomOut", "autoScale"]},
        "hoverlabel": {"namelength": -1},
    }
    return {"data": traces, "layout": common | layout}


def time_chart(
    panels: Mapping[str, Sequence[Line]],
    limits: Mapping[str, Sequence[float]] | None = None,
    time_title: str = "Time, s",
) -> list[Chart]:
    """Panels above each other, by title, on one time axis. Empty ones are left out; if all are, there is no chart."""
    drawn = {title: [line for line in lines if np.isfinite(line.values).any()] for title, lines in panels.items()}
    drawn = {title: lines for title, lines in drawn.items() if lines}
    if not drawn:
        return []
    count = points_each(sum(map(len, drawn.values())))
    traces, shapes, axes, in_legend = [], [], {}, set()
    for number, (title, lines) in enumerate(drawn.items(), 1):
        suffix = str(number) if number > 1 else ""
        axes[f"yaxis{suffix}"] = AXIS | {"title": {"text": label(title), "font": {"size": 12}}}
        for line in lines:
            times, values = thin_rows(line.times, line.values[:, None], count)
            points = {"x": to_json_numbers(times), "y": to_json_numbers(values[:, 0]), "yaxis": f"y{suffix}"}
            traces.append(line.pen.style | points | {"showlegend": line.pen not in in_legend})
            in_legend.add(line.pen)
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": f"y{suffix}"}
        dashed = {"line": {"color": RED, "width": 1, "dash": "dash"}}
        shapes += [across | dashed | {"y0": limit, "y1": limit} for limit in (limits or {}).get(title, ())]
    layout = {
        "grid": {"rows": len(drawn), "columns": 1, "pattern": "coupled", "ygap": 0.2},
        "xaxis": AXIS | {"title": {"text": time_title}, "hoverformat": ".2f", "zeroline": False},
    }
    return [chart(traces, 130 + 150 * len(drawn), shapes=shapes, showlegend=True, **layout, **axes)]
