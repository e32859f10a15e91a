"""A gentler reference, for one that leaves feedback too little room: the same path, slower and rounded off."""

from dataclasses import replace

import numpy as np

from lfd_ros.flights.sampling import interpolate
from lfd_ros.learning.trajectory.completion import complete_path, path_from_poses, path_times
from lfd_ros.learning.trajectory.learner import measure_reference
from lfd_ros.learning.trajectory.optimisation import HOVER_COMMAND, optimise_path, to_reference
from lfd_ros.learning.trajectory.selection import ends_in_hover
from lfd_ros.skills.skill import Skill

# Each weight is 1 / tolerance², in SI units: position, attitude, velocity and rates.
LOOSE_WEIGHTS = np.repeat([0.15, 0.2, 0.5, 2.0], 3) ** -2.0
# A reference is demanding if a command goes this share of the way from a hover to its limit.
DEMANDING_SHARE = 0.6


def is_demanding(skill: Skill) -> bool:
    """Whether the reference uses much of the range of a command."""
    limits = skill.vehicle.limits
    shares = (skill.reference.inputs - HOVER_COMMAND) / (np.array([[limits.lower], [limits.upper]]) - HOVER_COMMAND)
    return bool(shares.max() > DEMANDING_SHARE)


def ease_reference(skill: Skill, pace: float) -> Skill | None:
    """`skill` with its path planned again at a share of its pace. None if the model cannot fly that."""
    reference, limits = skill.reference, skill.vehicle.limits
    times = path_times(reference.duration / pace)
    before = np.linspace(0.0, reference.duration, len(times))
    poses = reference.as_flight().resampled(before)
    path = path_from_poses(times, poses.positions, poses.orientations)
    corrections = interpolate(reference.times, reference.corrections, before)
    result = optimise_path(
        complete_path(path, limits), skill.model, limits, LOOSE_WEIGHTS, corrections, ends_in_hover(path)
    )
    if not result.solved:
        return None
    eased, findings = to_reference(result.flight, result.corrections), dict(skill.findings)
    if "trajectory" in findings:
        findings["trajectory"] = {**findings["trajectory"], **measure_reference(eased)}
    return replace(skill, reference=eased, findings=findings)
