import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from lfd_ros.report.page import write_report
from lfd_ros.skills.policy import Policy
from lfd_ros.skills.skill import PARTS, Skill
from lfd_ros.trajectory.flatness import flight_through
from lfd_ros.trajectory.reference import Reference
from lfd_ros.vehicle.file import Vehicle


class Page(HTMLParser):
    """A report as a browser splits it: its tags, its text, and by section the charts and table rows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts, self.rows, self.figures = [], "", {}, {}, {}
        self._heading = self._meaning = None
        self.feed(path.read_text(encoding="utf-8"))
        self.grade = dict(self.tags)["header"]["class"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.setdefault(self._heading, []).append([])

    def handle_data(self, data):
        tag, attributes = self.tags[-1] if self.tags else (None, {})
        if not data.strip():
            return
        if attributes.get("type") == "application/json":
            self.charts[self._heading] = json.loads(data)
        elif tag not in ("script", "style"):
            self.text += data + "\n"
        if tag == "h2":
            self._heading = data
        elif tag in ("th", "td"):
            self.rows[self._heading][-1].append(data)
        elif tag == "dt":
            self._meaning = data
        elif tag == "dd":
            self.figures[self._meaning] = float(data.split()[0])

    def lines(self, section, name):
        return [trace for trace in self.charts[section]["data"] if trace["name"] == name]


@pytest.fixture(scope="session")
def circle():
    def circle(name="circle", offset=0.0, pace=1.0, duration=6.0):
        times = np.arange(0, duration / pace + 1e-9, 0.01)
        positions = np.c_[2 * np.cos(pace * times), 2 * np.sin(pace * times), np.full(len(times), 2 + offset)]
        return replace(flight_through(times, positions), name=name)

    return circle


@pytest.fixture(scope="session")
def skill(circle):
    return replace(
        Skill.default(Vehicle.load("quadrotor")),
        reference=Reference.from_flight(circle()),
        policy=Policy(("pz", "vy"), np.array([[-4.0, 0], [0, 0.5], [0, 0], [0, 0]])),
        flights=(circle("high", 0.3), circle("low", -0.3), circle("quick", 0.3, pace=1.1)),
        findings={part: {"notes": [f"A note on the {part}."]} for part in PARTS},
    )


@pytest.fixture(scope="session")
def read_page():
    return Page


@pytest.fixture
def page_of(tmp_path):
    def page_of(*arguments, **options):
        write_report(tmp_path / "report.html", *arguments, force=True, **options)
        return Page(tmp_path / "report.html")

    return page_of
