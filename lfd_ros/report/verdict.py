"""The top of the page: how it went, in plain words, and what to fly next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean, median
from typing import Literal

import numpy as np

from lfd_ros.arrays import Array, rms
from lfd_ros.flights.sampling import usual_step
from lfd_ros.geometry.state import POSITION
from lfd_ros.learning.certification import gather_evidence
from lfd_ros.learning.scoring import path_distance
from lfd_ros.report.flying import is_commanded, share_at_limits
from lfd_ros.report.learned import COMMAND_LABELS, unidentified_weights
from lfd_ros.report.predictions import HORIZON_S, Prediction
from lfd_ros.report.subject import ReportSubject, Track, are_comparable
from lfd_ros.safety.gate import judge
from lfd_ros.safety.roughness import measure_shaking
from lfd_ros.skills.cost import WEIGHT_NAMES
from lfd_ros.skills.skill import PARTS

Grade = Literal["good", "doubtful", "bad", "untried"]

CLOSE_M = 0.1  # A flight within this RMS distance is close, whatever the pilot did.
CUT_SHORT_S = 0.5  # A flight that is this much shorter than the reference did not finish it.
ENOUGH_TAKES = 3
OFTEN_AT_LIMIT = 0.05
# A take that is this many times as far from the reference as the usual one was probably meant as something else.
STRAY_RATIO = 2.5


@dataclass(frozen=True)
class Summary:
    """The top of the page."""

    subject: str
    grade: Grade
    headline: str
    figures: dict[str, str]
    """Values with their units, by meaning."""
    remarks: dict[str, list[str]]
    """Sentences, by heading."""


def summarise(evidence: ReportSubject, prediction: Prediction | None) -> Summary:
    """Grade the worst flight, run the gate, and say what to fly next."""
    offsets = _offsets(evidence)
    pilot = [rms(offsets[track]) for track in evidence.demonstrations if track in offsets]
    flown = {track: offsets[track] for track in evidence.flown if track in offsets}
    grade, headline = _judge_flying(evidence, flown, pilot) if flown else _judge_untried(evidence)
    gate = judge(gather_evidence(skill))[0] if (skill := evidence.skill) and skill.model.flyable else None
    if skill and not skill.provenance.takes.flyable:
        grade, headline = "bad", "This vehicle cannot fly the manoeuvre, so the skill must not be flown."
    elif gate and not gate.passed and grade != "bad":
        grade, headline = "bad", "The skill fails the gate, so it must not be flown."
    flown_off, pilot_off = (_from_intended(evidence, each) for each in (evidence.flown, evidence.demonstrations))
    if grade == "good" and flown_off > max(pilot_off, CLOSE_M):
        grade, headline = "doubtful", "The controller tracks well, but farther from the intended path than the pilot."
    distances = {
        "Controller from the reference": mean([*map(rms, flown.values())] or [math.nan]),
        "Pilot from the reference": mean(pilot or [math.nan]),
        "Controller from the intended path": flown_off,
        "Pilot from the intended path": pilot_off,
    }
    figures = {f"{meaning}, RMS": f"{value:.3f} m" for meaning, value in distances.items() if math.isfinite(value)}
    if prediction:
        part, unit = (0, "m") if np.isfinite(prediction.errors["Learned model"][0]) else (3, "rad/s")
        error = prediction.errors["Learned model"][part]
        figures[f"Model's error {HORIZON_S:g} s ahead, on {prediction.data}"] = f"{error:.3f} {unit}"
    notes = [str(note) for part in PARTS for note in evidence.findings(part).get("notes", ())]
    advice = [*_on_the_logs(evidence), *_on_the_flying(evidence, offsets), *_on_the_model(prediction)]
    # Even good takes leave a few unknown.
    if len(unknown := unidentified_weights(evidence)) > len(WEIGHT_NAMES) / 2:
        advice.append(f"Fly more takes: these leave {len(unknown)} of the cost's weights undetermined.")
    remarks = {"The gate says": gate.notes if gate else [], "What to fly next": advice, "The learners say": notes}
    return Summary(_subject(evidence), grade, headline, figures, remarks)


def _offsets(evidence: ReportSubject) -> dict[Track, Array]:
    offsets = {track: errors[:, POSITION] for track, (_, errors) in evidence.errors.items()}
    return {track: each for track, each in offsets.items() if np.isfinite(each).any()}


def _subject(evidence: ReportSubject) -> str:
    seconds = sum(track.flight.duration for track in evidence.recorded)
    facts = [f"{_counted(len(evidence.recorded), 'flight')}, {seconds:.0f} s in all"]
    if skill := evidence.skill:
        learned = ", ".join(part for part in PARTS if part in skill.findings) or "nothing"
        facts = [skill.vehicle.name, *facts, f"learned: {learned}"]
    return " · ".join(facts)


def _judge_flying(evidence: ReportSubject, flown: dict[Track, Array], pilot: list[float]) -> tuple[Grade, str]:
    """The worst flight decides."""
    assert evidence.reference
    duration, safety = evidence.reference.flight.duration, evidence.safety
    for track, offsets in flown.items():
        if (farthest := np.nanmax(np.linalg.norm(offsets, axis=1))) > safety.max_tracking_error_m:
            return "bad", f"The controller lost the reference: {track.flight.name} strays {farthest:.1f} m from it."
        if track.flight.duration < duration - CUT_SHORT_S:
            ending = f"{track.flight.name} ends after {track.flight.duration:.1f} of {duration:.1f} s"
            return "bad", f"The manoeuvre was not finished: {ending}."
        if roughness := _roughness(evidence, track):
            return "bad", f"The controller flew roughly: in {track.flight.name} {roughness}."
    worst = max(map(rms, flown.values()))
    flew = f"The controller flew the manoeuvre within {worst:.3f} m RMS of its reference"
    if not pilot:
        return "good" if worst <= CLOSE_M else "doubtful", f"{flew}."
    if worst <= mean(pilot):
        return "good", f"{flew}, closer than the pilot."
    return "good" if worst <= CLOSE_M else "doubtful", f"{flew}, less closely than the pilot."


def _roughness(evidence: ReportSubject, track: Track) -> str | None:
    """By the gate's limits."""
    times, errors = evidence.errors[track]
    rates = errors[np.isfinite(errors[:, -3:]).all(axis=1), -3:]
    if len(rates) > 1 and (shaking := measure_shaking(rates, usual_step(times))) > evidence.safety.max_shaking_rad_s:
        return f"the vehicle shakes at {shaking:.1f} rad/s"
    if evidence.skill and is_commanded(track.flight):
        shares = share_at_limits(track.flight, evidence.skill.vehicle.limits)
        if shares.max() > evidence.safety.max_saturation_share:
            return f"the {COMMAND_LABELS[shares.argmax()]} is at its limit {shares.max():.0%} of the time"
    return None


def _judge_untried(evidence: ReportSubject) -> tuple[Grade, str]:
    if evidence.skill and not evidence.skill.model.flyable:
        return "untried", "This model predicts, but cannot be flown: its inputs are not thrust and body rates."
    if evidence.skill and not evidence.reference:
        return "untried", "This skill has no manoeuvre yet, and only hovers."
    if evidence.skill:
        return "untried", "The skill has a manoeuvre to fly, but no flight here shows how well the controller flies it."
    flights = [track.flight for track in evidence.recorded]
    path = any(flight.has("position") for flight in flights)
    response = any(flight.has("inputs") and flight.has("rates") for flight in flights)
    whole = sum(is_commanded(flight) and flight.has("position") and flight.has("orientation") for flight in flights)
    if 0 < whole < len(flights):
        return "doubtful", f"A whole skill can be learned from only {whole} of these {len(flights)} logs."
    if whole:
        return "untried", "These logs hold the motion and the commands that a whole skill is learned from."
    if path or response:
        parts = " and ".join(["a path"] * path + ["a model that predicts"] * response)
        return "doubtful", f"These logs hold the channels for {parts}, but not for a whole skill."
    return "bad", "These logs hold neither a path nor inputs with rates, so nothing can be learned from them."


def _from_intended(evidence: ReportSubject, tracks: list[Track]) -> float:
    """The mean distance of `tracks` from the intended path, or NaN if it is not known."""
    intended = evidence.intended
    each = [
        path_distance(track.flight, intended.flight) for track in tracks if intended and are_comparable(track, intended)
    ]
    return mean(each or [math.nan])


def _on_the_logs(evidence: ReportSubject) -> Iterator[str]:
    takes = [track.flight for track in evidence.demonstrations]
    for channel, need in (
        ("position", "a manoeuvre is learned from the path"),
        ("orientation", "without it the model cannot tell where the thrust points"),
        ("inputs", "the model, cost and policy are learned from them"),
    ):
        if lacking := [flight.name for flight in takes if not flight.has(channel)]:
            where = lacking[0] if len(lacking) == 1 else _counted(len(lacking), "flight")
            yield f"Fly with the {channel} logged (missing in {where}): {need}."
    if 0 < len(takes) < ENOUGH_TAKES and (not evidence.skill or evidence.reference):
        yield (
            f"Fly the manoeuvre at least {ENOUGH_TAKES} times. "
            f"From {_counted(len(takes), 'take')}, the pilot's slips cannot be told from what was meant."
        )


def _on_the_flying(evidence: ReportSubject, offsets: dict[Track, Array]) -> Iterator[str]:
    takes = [(track.flight.name, rms(offsets[track])) for track in evidence.demonstrations if track in offsets]
    for name, distance in takes:
        if distance > max(STRAY_RATIO * (usual := median(each for _, each in takes)), CLOSE_M):
            yield f"Fly {name} again, or leave it out: it is {distance:.2f} m off, and the usual take {usual:.2f} m."
    for flight in (track.flight for track in evidence.flown):
        if evidence.skill and is_commanded(flight):
            shares = share_at_limits(flight, evidence.skill.vehicle.limits)
            if shares.max() > OFTEN_AT_LIMIT:
                yield (
                    f"Demonstrate the manoeuvre more gently: in {flight.name} the {COMMAND_LABELS[shares.argmax()]} "
                    f"is at its limit {shares.max():.0%} of the time."
                )


def _on_the_model(prediction: Prediction | None) -> Iterator[str]:
    if not prediction:
        return
    # By the velocity where the model has one, and else by the rates.
    part = 2 if np.isfinite(prediction.errors["Learned model"][2]) else 3
    best = min(prediction.errors, key=lambda name: prediction.errors[name][part])
    if best != "Learned model":
        yield f"Fly longer, moving every stick briskly: the learned model does not beat the {best.lower()} prediction."
    if not prediction.held_out:
        yield "Fly once more, and add that log to the report, to test the model on a flight that it has not seen."


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
