from dataclasses import replace

import numpy as np
import pytest
from plotly.graph_objects import Figure

from lfd_ros.dynamics.features import feature_names
from lfd_ros.dynamics.model import Model
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.geometry.state import at_rest
from lfd_ros.report.page import write_report
from lfd_ros.report.thinning import thin_rows
from lfd_ros.skills.provenance import Takes
from lfd_ros.skills.skill import Skill


def only(flight, columns, inputs=False):
    states = np.full_like(flight.states, np.nan)
    states[:, columns] = flight.states[:, columns]
    return replace(flight, states=states, inputs=flight.inputs if inputs else np.nan * flight.inputs)


def test_a_whole_skill_gets_every_section_and_true_figures(skill, circle, page_of):
    flown = circle("flown", 0.05)
    page = page_of(skill, flown=replace(flown, times=flown.times + 1.7e9), intended=circle(offset=0.02))
    assert len(page.charts) == 8
    for chart in page.charts.values():
        Figure(chart["data"], chart["layout"])  # Plotly refuses any key or value that it does not know.
    assert page.grade == "good"
    assert page.figures["Controller from the reference, RMS"] == 0.05
    assert page.figures["Controller from the intended path, RMS"] == 0.03
    assert page.figures["Pilot from the reference, RMS"] == pytest.approx(0.3, abs=0.005)
    assert "A note on the policy." in page.text
    (quick,) = page.lines("Time alignment", "quick")
    assert np.interp(4.4, quick["x"], quick["y"]) == pytest.approx(0.4, abs=0.03)
    assert page.charts["What the pilot reacts to"]["data"][0]["text"][:2] == [["-4", ""], ["", "0.5"]]


def test_the_view_has_one_scale_and_the_flights_attitude(circle, page_of):
    chart = page_of(flights=[flight := circle()]).charts["Paths"]
    box = chart["layout"]["scene"]
    scales = [box["aspectratio"][axis] / np.ptp(box[f"{axis}axis"]["range"]) for axis in "xyz"]
    assert scales == pytest.approx([scales[0]] * 3, rel=1e-3)
    assert np.allclose(chart["motion"]["vehicles"][0]["poses"], flight.states[:, :7], atol=1e-4)


@pytest.mark.parametrize(
    ("flown", "grade", "words"),
    [
        ({"offset": 2.5}, "bad", "strays 2.5 m"),
        ({"duration": 3.0}, "bad", "ends after 3.0 of 6.0 s"),
        ({"offset": 0.5}, "doubtful", "less closely than the pilot"),
    ],
)
def test_the_worst_flight_decides_the_verdict(skill, circle, page_of, flown, grade, words):
    page = page_of(skill, flown=[circle(), circle(**flown)])
    assert page.grade == grade
    assert words in page.text


def test_tracking_a_wrong_reference_well_is_not_called_good(skill, circle, page_of):
    page = page_of(skill, flights=[circle(offset=0.5)], flown=circle(), intended=circle(offset=0.6))
    assert page.grade == "doubtful"
    assert "farther from the intended path" in page.text


def test_what_the_learners_could_not_do_is_shown(skill, circle, page_of):
    findings = {"trajectory": {}, "cost": {"unidentified": ["q.yaw", "r.wz"]}}
    page = page_of(replace(skill, findings=findings).with_provenance(takes=Takes(flyable=False)), flown=circle())
    assert page.grade == "bad"
    assert "must not be flown" in page.text
    (bars,) = page.lines("Cost weights", "could not be identified")
    assert {name: weight for name, weight in zip(bars["x"][1], bars["y"], strict=True) if weight} == {
        "yaw": skill.cost.q[5],
        "u_wz": skill.cost.r[3],
    }


def test_poor_data_gets_advice(skill, circle, page_of):
    assert "at least 3 times" in page_of(skill, flights=[circle()]).text
    flat_out = circle("flat-out")
    flat_out.inputs[:120, 0] = skill.vehicle.limits.thrust[1]
    page = page_of(skill, flights=[*skill.flights, circle("stray", 1.5)], flown=flat_out)
    assert "Fly stray again" in page.text
    assert "Fly high again" not in page.text
    namesakes = [circle("take", offset) for offset in (1.5, 0.3, -0.3)]
    assert "it is 1.50 m off, and the usual take 0.30 m" in page_of(skill, flights=namesakes).text
    assert "thrust is at its limit 20% of the time" in page.text
    assert {shape["y0"] for shape in page.charts["Inputs and their limits"]["layout"]["shapes"]} == {
        *skill.vehicle.limits.lower,
        *skill.vehicle.limits.upper,
    }


def test_only_a_flight_that_the_model_never_saw_is_called_held_out(skill, circle, page_of):
    seen = skill.flights[0][50:550]
    disguised = replace(seen, name="new", times=seen.times + 50)
    assert "Prediction on training data" in page_of(skill, flown=disguised).charts
    assert "Prediction on training data" in page_of(replace(skill, flights=()), flown=circle()).charts
    page = page_of(skill, flown=[disguised, circle("unseen")])
    assert "not fitted to unseen" in page.text
    errors = {row[0]: float(row[1]) for row in page.rows["Prediction on held-out data"][1:]}
    # On a circle of radius 2 m at 1 rad/s, coasting for 0.5 s misses by about a t² / 2.
    assert errors["Constant velocity"] == pytest.approx(0.25, abs=0.005)
    assert errors["Learned model"] < 0.05


def test_time_on_the_ground_is_not_held_against_the_model(skill, circle, page_of):
    landed = circle("landed", duration=9.0)
    landed.states[600:], landed.inputs[600:] = at_rest((0.0, 0.0, 0.0)), 0.0
    page = page_of(skill, flown=landed)
    assert page.figures["Model's error 0.5 s ahead, on held-out data"] < 0.05


@pytest.mark.parametrize(
    ("columns", "inputs", "sections", "words"),
    [
        (slice(0, 3), False, {"Paths", "Logs"}, "channels for a path, but"),
        (slice(0, 13), False, {"Paths", "Logs"}, "Fly with the inputs logged"),
        (slice(10, 13), True, {"Inputs", "Logs"}, "channels for a model that predicts"),
        (slice(0, 0), False, set(), "nothing can be learned"),
    ],
)
def test_sections_without_data_are_left_out(circle, page_of, columns, inputs, sections, words):
    page = page_of(flights=[only(circle(), columns, inputs)])
    assert set(page.charts) == sections
    assert words in page.text


def test_a_flight_with_no_position_is_not_called_flown_well(skill, circle, page_of):
    page = page_of(skill, flown=only(circle(), slice(10, 13), inputs=True))
    assert page.grade == "untried"
    assert "Controller from the reference, RMS" not in page.figures


def test_parts_that_were_not_learned_are_not_shown(skill, page_of):
    page = page_of(Skill.default(skill.vehicle))
    assert not page.charts
    assert not page.rows
    assert "only hovers" in page.text


def test_a_rate_model_is_judged_on_rates_and_not_offered_for_flight(skill, circle, page_of):
    names = ("a", "b", "c", "d")
    force, torque = (np.zeros((3, len(features))) for features in feature_names(names))
    torque[:, 4:7], torque[:, 8:11] = -10 * np.eye(3), 10 * np.eye(3)
    flight = replace(only(circle(), slice(10, 13), inputs=True), input_names=names)
    model = Model(force, torque, 0.03, 0.03, 0.02, names)
    page = page_of(replace(Skill.default(skill.vehicle), model=model, flights=(flight,), findings={"dynamics": {}}))
    assert "cannot be flown" in page.text
    assert len(page.lines("Prediction on training data", "predicted")) == 3
    assert ["Learned", "20", "30", "30"] in page.rows["Model"]
    assert ["u_b", "10"] in page.rows["Model"]


def test_names_stay_text_and_nothing_is_fetched(skill, circle, page_of):
    name = "</script><a href='x'>&lt;\udcff"
    odd = replace(
        skill,
        vehicle=skill.vehicle.model_copy(update={"name": name}),
        findings={"cost": {"notes": [name]}},
    )
    page = page_of(odd, flights=[replace(circle(name), input_names=(name, "b", "c", "d"))], flown=circle(name))
    assert name[:-1] in page.text
    assert "<" not in str(page.charts)
    assert page.charts["Paths"]["data"][0]["name"].startswith("&lt;/script&gt;&lt;a href='x'&gt;&amp;lt;")
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("href", "src")]
    assert all(link.startswith("#section-") for link in links)
    assert any(attributes.get("content", "").startswith("default-src 'none'") for _, attributes in page.tags)


def test_an_hour_stays_small_and_keeps_a_one_row_spike(skill, page_of, tmp_path):
    count = 360_000
    noise = np.random.default_rng(0).normal(size=(count, 17))
    noise[123_457, 13] = 99.0
    page = page_of(skill, flights=[Flight(0.01 * np.arange(count), noise[:, :13], noise[:, 13:], name="hour")])
    assert (tmp_path / "report.html").stat().st_size < 20e6
    thrust = page.lines("Inputs and their limits", "hour")[0]
    assert (thrust["x"][np.argmax(thrust["y"])], max(thrust["y"])) == (1234.57, 99.0)


@pytest.mark.parametrize("count", [50, 5000])
def test_thinning_keeps_ends_and_peaks_and_does_not_bridge_a_gap(count):
    values = np.random.default_rng(1).normal(size=(1001, 2))
    values[400:500] = np.nan
    times, kept = thin_rows(0.01 * np.arange(1001), values, count)
    assert len(times) <= 1.1 * count
    assert (times[0], times[-1]) == (0.0, 10.0)
    assert (np.nanmax(kept, axis=0) == np.nanmax(values, axis=0)).all()
    assert (np.nanmin(kept, axis=0) == np.nanmin(values, axis=0)).all()
    (gap,) = np.flatnonzero(np.isnan(times))
    assert times[gap - 1] < 4 < 5 <= times[gap + 1]


def test_bad_requests_are_refused_and_write_nothing(circle, tmp_path):
    with pytest.raises(LfdError, match="needs a skill or at least one flight"):
        write_report(tmp_path / "report.html")
    with pytest.raises(LfdError, match="circle is too short"):
        write_report(tmp_path / "report.html", flights=[circle()[:1]])
    with pytest.raises(LfdError, match=r"must end in \.html"):
        write_report(tmp_path / "flight.csv", flights=[circle()], force=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("column", "cause"), [(11, "shakes at"), (15, "pitch rate is at its limit")])
def test_a_close_flight_that_shakes_or_saturates_is_not_green(column, cause, skill, circle, page_of):
    table = np.c_[circle().states, circle().inputs]
    table[:, column] += np.clip(15 * np.sin(25 * circle().times), -12.5, 12.5) / (5 if column < 13 else 1)
    page = page_of(skill, flown=replace(circle(), states=table[:, :13], inputs=table[:, 13:]))
    assert page.grade == "bad"
    assert cause in page.text


def test_a_skill_that_fails_the_gate_is_red_however_it_flew(skill, circle, page_of):
    page = page_of(replace(skill, cost=replace(skill.cost, q=1e5 * skill.cost.q)), flown=circle())
    assert page.grade == "bad"
    assert "unstable in rehearsal" in page.text
