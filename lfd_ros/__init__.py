"""Learn flight from demonstrations. Each public name is imported when first used."""

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from lfd_ros.nodes.common.settings import NODES

__version__ = "0.1.0"

_HOMES = {
    "Budget": "lfd_ros.solver.ilqr",
    "CompressedPolicy": "lfd_ros.learning.compressed.estimator",
    "Constraint": "lfd_ros.solver.terms",
    "Controller": "lfd_ros.control.mpc",
    "Cost": "lfd_ros.skills.cost",
    "Course": "lfd_ros.trajectory.course",
    "Flight": "lfd_ros.flights.flight",
    "FreeTime": "lfd_ros.solver.terms",
    "ILQR": "lfd_ros.solver.ilqr",
    "LfdError": "lfd_ros.errors",
    "LinearCost": "lfd_ros.solver.terms",
    "Model": "lfd_ros.dynamics.model",
    "Reference": "lfd_ros.trajectory.reference",
    "Residual": "lfd_ros.solver.terms",
    "Skill": "lfd_ros.skills.skill",
    "Stop": "lfd_ros.solver.solution",
    "System": "lfd_ros.dynamics.system",
    "Vehicle": "lfd_ros.vehicle.file",
    "Weights": "lfd_ros.solver.terms",
    "inverse_lqr": "lfd_ros.learning.cost.linear",
    "improve": "lfd_ros.learning.apprenticeship",
    "learn": "lfd_ros.learning.learn",
    "lqr": "lfd_ros.solver.lqr",
    "lqr_around": "lfd_ros.solver.lqr",
    "read_flight": "lfd_ros.flights.formats",
    "write_flight": "lfd_ros.flights.formats",
}
__all__ = list(_HOMES)


def _register_environments() -> None:
    import gymnasium

    for name, vehicle in ("Quadrotor-v0", "quadrotor"), ("Helicopter-v0", "helicopter"):
        gymnasium.register(f"lfd_ros/{name}", "lfd_ros.simulation.environment:TrackingEnv", kwargs={"vehicle": vehicle})


# Our own programs need no environment, and must set up their signals and threads before Gymnasium loads NumPy.
_program = sys.orig_argv[2] if sys.orig_argv[1:2] == ["-m"] else Path(sys.argv[0]).name
if _program not in ("lfd", "lfd_ros.nodes", *NODES):
    _register_environments()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfd_ros' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
