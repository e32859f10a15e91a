"""Plot the algorithms of the LQR notes at work: the margin, the regret, and the apprenticeship learning curve.

Usage: python examples/algorithms_at_work.py [PAGE.html]
"""

import sys
from pathlib import Path

import numpy as np
from plotly.subplots import make_subplots

import lfd_ros as lfd

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
from apprenticeship import learning_curve
from linear_quadrotor import A, B, gain_for, prompt_expert

COLOURS = {"max_margin": "#1f77b4", "projection": "#ff7f0e", "likelihood": "#2ca02c"}
COUNTS = (1, 3, 10)
SEEDS = range(5)


def learned(method, count, seed):
    """The cost that `method` finds from `count` demonstrations, and its regret in percent."""
    random = np.random.default_rng(seed)
    expert = prompt_expert(random)
    cost = lfd.inverse_lqr(A, B, [expert.demonstrate(random) for _ in range(count)], method)
    return cost, 100 * expert.regret(gain_for(cost.q, cost.r))


titles = "Inverse RL closes the margin", "More demonstrations, less regret", "Apprenticeship from a 40% wrong model"
page = make_subplots(cols=3, subplot_titles=titles)
for method, colour in COLOURS.items():
    style = {"name": method, "legendgroup": method, "line_color": colour}
    if method != "likelihood":
        page.add_scatter(y=learned(method, 3, seed=0)[0].margins, row=1, col=1, showlegend=False, **style)
    regrets = [np.median([learned(method, count, seed)[1] for seed in SEEDS]) for count in COUNTS]
    page.add_scatter(x=COUNTS, y=regrets, row=1, col=2, **style)
for seed in range(3):
    curve, _ = learning_curve(seed, only="trajectory", alpha=0.0)
    page.add_scatter(y=curve, row=1, col=3, line_color="grey", showlegend=False)

labels = ("Iteration", "Margin"), ("Demonstrations", "Median regret, %"), ("Refits", "RMS from the reference, m")
for column, (x, y) in enumerate(labels, start=1):
    page.update_xaxes(title=x, col=column).update_yaxes(title=y, type="log", col=column)
page.update_xaxes(dtick=1, col=3).update_layout(template="plotly_white", height=480)
path = Path(sys.argv[1] if sys.argv[1:] else "algorithms_at_work.html")
page.write_html(path)
print(f"Wrote {path}")
