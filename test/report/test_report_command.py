import sys

import pytest

from lfd_ros.cli.main import main
from lfd_ros.flights.formats import write_flight


@pytest.fixture(scope="module")
def demo(skill, circle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    skill.save(folder / "skill")
    write_flight(circle(offset=0.05), folder / "flight.mcap")
    write_flight(circle(offset=0.02), folder / "intended.csv")
    write_flight(skill.flights[0], folder / "take.mcap")
    return folder


@pytest.fixture
def report(demo, tmp_path, monkeypatch):
    def report(*arguments):
        monkeypatch.chdir(demo)
        monkeypatch.setattr(sys, "argv", ["lfd", "report", *arguments, "--out", str(tmp_path / "page.html")])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return report


@pytest.mark.parametrize(
    ("arguments", "drawn", "error"),
    [
        (["."], ["high", "low", "quick", "intended", "reference", "flight.mcap"], 0.05),
        (["skill"], ["high", "low", "quick", "reference"], None),
        (["take.mcap", "skill", "flight.mcap"], ["high", "low", "quick", "reference", "flight.mcap"], 0.05),
        (["take.mcap", "flight.mcap"], ["take.mcap", "flight.mcap"], None),
    ],
)
def test_folders_and_flights_each_get_their_role(report, read_page, tmp_path, arguments, drawn, error):
    assert report(*arguments) == 0
    page = read_page(tmp_path / "page.html")
    assert [trace["name"] for trace in page.charts["Paths"]["data"] if trace["x"]] == drawn
    assert page.figures.get("Controller from the reference, RMS") == error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([".", "skill"], "one skill"), (["missing.csv"], "missing.csv"), (["skill/flights"], "skill/flights")],
)
def test_bad_sources_are_refused_in_one_line(report, tmp_path, capsys, arguments, cause):
    assert report(*arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "page.html").exists()


def test_a_map_applies_to_the_flights_named(report, read_page, tmp_path):
    (log := tmp_path / "mocap.csv").write_text("ms,x,y,z\n0,0,0,1000\n10,10,0,1000\n20,20,0,1000\n")
    (column_map := tmp_path / "map.yaml").write_text(
        "time: {column: ms, unit: ms}\nposition: {columns: [x, y, z], unit: mm}\n"
    )
    assert report(".", str(log), "--map", str(column_map)) == 0
    assert read_page(tmp_path / "page.html").lines("Paths", "mocap.csv")[0]["x"] == [0.0, 0.01, 0.02]


def test_a_page_is_replaced_only_with_force(report, tmp_path):
    (page := tmp_path / "page.html").write_text("mine")
    assert report("take.mcap") == 2
    assert page.read_text() == "mine"
    assert report("take.mcap", "--force") == 0
    assert page.read_text(encoding="utf-8").startswith("<!doctype html>")
