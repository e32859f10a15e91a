"""Learn the helicopter's airshow from five takes by the scripted pilot, fly it, and draw the flights.

Usage: python examples/airshow_picture.py [PICTURE.png]. It needs Matplotlib.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

import lfd_ros as lfd
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.scoring import tracking_error
from lfd_ros.simulation.trials import demonstrate, fly_skill

PILOT, UPRIGHT, REVERSED = "#b4bac2", "#1f5fa8", "#e8590c"
# The helicopter as one line, in the body frame: the rotor, the mast, the nose, the boom and the fin.
DISC = [(0.78 * np.cos(angle), 0.78 * np.sin(angle), 0.3) for angle in np.linspace(0, 2 * np.pi, 25)]
OUTLINE = np.array([*DISC, (0, 0, 0.3), (0, 0, 0), (0.45, 0, -0.1), (-1.2, 0, 0), (-1.3, 0, 0.25)])
OUTLINE_SPACING = 3.2


def snapshots(flown: Flight) -> list[int]:
    """Rows at which outlines do not overlap, the most tilted first."""
    rows: list[int] = []
    for row in np.argsort(-np.sum(flown.orientations[:, :2] ** 2, axis=1)):
        if (np.linalg.norm(flown.positions[rows] - flown.positions[row], axis=1) > OUTLINE_SPACING).all():
            rows.append(row)
    return rows


def draw(takes: list[Flight], flown: Flight, title: str) -> Figure:
    figure = Figure(figsize=(10, 5.2))
    axes: Any = figure.add_axes((-0.04, -0.3, 1.0, 1.85), projection="3d", computed_zorder=False)
    for take in takes:
        (pilot,) = axes.plot(*take.positions.T, color=PILOT, linewidth=0.6)
    reverse = flown.inputs[:, 0] < 0
    (upright,) = axes.plot(*flown.positions.T, color=UPRIGHT, linewidth=1.4)
    (inverted,) = axes.plot(*np.where(reverse[:, None], flown.positions, np.nan).T, color=REVERSED, linewidth=1.6)
    for row in snapshots(flown):
        outline = flown.positions[row] + Rotation.from_quat(flown.orientations[row]).apply(OUTLINE)
        axes.plot(*outline.T, color=REVERSED if reverse[row] else "#22262b", linewidth=0.9)
    axes.set_box_aspect(np.ptp(flown.positions, axis=0), zoom=1.35)
    axes.view_init(elev=22, azim=-72)
    axes.set_axis_off()
    labels = ["five takes by the scripted pilot", "the learned skill", "on reversed thrust"]
    figure.legend([pilot, upright, inverted], labels, loc="lower center", ncols=3, frameon=False)
    figure.suptitle(title)
    return figure


def main() -> None:
    picture = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "airshow.png"
    takes = [demonstrate("helicopter", "airshow", seed=seed).flight for seed in range(5)]
    skill = lfd.learn(takes, "helicopter", only="dynamics,trajectory,cost")
    flown = fly_skill(skill, "helicopter").flight
    error = tracking_error(flown, skill.reference)
    title = f"A simulated airshow of {flown.duration:.0f} s, flown within {error:.2f} m RMS of the learned reference"
    draw(takes, flown, title).savefig(picture, dpi=100)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main()
