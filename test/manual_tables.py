"""The parts of the manual that follow from the source. `python test/manual_tables.py` prints them."""

from collections import defaultdict

from lfd_ros.nodes.common.settings import LEARNERS, NODES
from lfd_ros.nodes.launching.graphs import GRAPHS
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.safety.states import TRANSITIONS


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def limits():
    rows = [
        (f"`{name}`", f"{field.default:g}", field.json_schema_extra["node"], field.description)
        for name, field in SafetyLimits.model_fields.items()
    ]
    return table(("Limit", "Default", "Node", "Meaning"), rows)


def settings():
    users = defaultdict(lambda: ([], []))
    nodes = {"learners" if name in LEARNERS else name: kind.settings for name, kind in NODES.items()}
    for column, owners in enumerate([{name: graph.arguments for name, graph in GRAPHS.items()}, nodes]):
        for owner, own in owners.items():
            for name, setting in own.items():
                users[name, setting][column].append(owner)
    rows = [
        (
            f"`{name}`",
            setting.default_text and f"`{setting.default_text}`",
            "all" if len(launches) == len(GRAPHS) else ", ".join(launches),
            "all" if len(owners) == len(nodes) else ", ".join(owners),
            setting.description,
        )
        for (name, setting), (launches, owners) in sorted(users.items(), key=lambda item: item[0][0])
    ]
    return table(("Name", "Default", "Launches", "Nodes", "Meaning"), rows)


def state_diagram():
    arrows = (
        f"    {state.name} --> {after.name}: {event.value}\n"
        for state, events in TRANSITIONS.items()
        for event, after in events.items()
    )
    return f"```mermaid\nstateDiagram-v2\n{''.join(arrows)}```\n"


BY_PAGE = {"safety": limits, "ros": settings, "architecture": state_diagram}

if __name__ == "__main__":
    print(*(make() for make in BY_PAGE.values()), sep="\n")
