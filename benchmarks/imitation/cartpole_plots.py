"""The paper's figures from our runs, as one page that needs no network."""

import numpy as np
import plotly.graph_objects as go

from benchmarks.imitation.cartpole_experts import ROUND
from benchmarks.imitation.cartpole_world import LIMITS
from lfd_ros.learning.compressed.levels import Level1, Level2, least_pull


def write_page(path, runs, tables):
    """Single examples are those of the first run."""
    figures = [*_examples(runs), *(_table(title, rows) for title, rows in tables.items())]
    shallow = next(iter(tables.values()))
    returns = go.Histogram(x=shallow["level 1, differences"][21], xbins={"size": 10})
    figures.insert(2, _figure("Figure 4: level 1 from 21 pairs", "Mean return", "Seeds", [returns]))
    parts = (figure.to_html(full_html=False, include_plotlyjs=not index) for index, figure in enumerate(figures))
    path.parent.mkdir(parents=True, exist_ok=True)
    head = '<!doctype html><meta charset="utf-8"><title>Compressed imitation on CartPole</title>'
    path.write_text(head + "".join(parts), encoding="utf-8")


def _examples(runs):
    run = runs[0]
    expert, shown, target = run.expert, run.states[:21], run.target
    first = Level1(expert.features, 2).add(shown, expert.values(shown)).solve()
    level = Level2(expert.features, 2).add(shown, expert(shown))
    printed, margin = level.solve_near(target, 2 * least_pull(target)), level.solve(0.001)
    met, anywhere = run.states[21:521], np.random.default_rng(0).uniform(-LIMITS, LIMITS, (500, 4))

    def agreement(title, states, **learned):
        features, traces = expert.features(states), []
        own = features @ expert.weights @ [1, -1]
        for name, weights in learned.items():
            rebuilt = features @ weights @ [1, -1]
            label = f"{name}, r = {np.corrcoef(own, rebuilt)[0, 1]:.2f}"
            traces.append(go.Scatter(x=own, y=rebuilt, name=label, mode="markers"))
        return _figure(title, "The expert's Q(s, 0) − Q(s, 1)", "The rebuilt one", traces)

    curves = [
        go.Scatter(x=ROUND * np.arange(1, 1 + len(each.expert.curve)), y=each.expert.curve, name="expert")
        for each in runs[:10]
    ]
    return [
        _figure("Figure 2: Q-learning", "Episodes", "Mean return", curves),
        _weights("Figure 3: level 1", expert=expert.weights, rebuilt=first, error=first - expert.weights),
        agreement("Figure 5: level 1", met, differences=first),
        _weights("Figure 6: level 2 as printed", target=target, rebuilt=printed),
        agreement("Figure 7: level 2", met, printed=printed, margin=margin),
        agreement("Figure 8: level 2, over the whole state space", anywhere, printed=printed, margin=margin),
        _weights("Figure 9: the student's last layer, rebuilt by L1", trained=run.trained, rebuilt=run.rebuilt),
    ]


def _weights(title, **named):
    traces = [go.Scatter(y=weights @ [1, -1], name=name) for name, weights in named.items()]
    return _figure(title, "Feature", "Weight for action 0, less that for 1", traces)


def _table(title, rows):
    """Figures 10 and 11, and the scans."""
    traces = [
        go.Bar(x=list(map(str, cells)), y=[np.mean(cell) for cell in cells.values()], name=name)
        for name, cells in rows.items()
    ]
    return _figure(title, title.rpartition("by ")[2].capitalize(), "Mean return", traces)


def _figure(title, across, up, traces):
    layout = {"template": "plotly_white", "height": 420, "showlegend": len(traces) > 1 or bool(traces[0].name)}
    return go.Figure(traces).update_layout(title=title, xaxis_title=across, yaxis_title=up, **layout)
