"""Learn flight from demonstrations. Each public name is imported when first used."""

from importlib import import_module
from typing import Any

from lfd_ros.simulation.registration import register_environments

__version__ = "0.1.0"

_HOMES = {
    "Budget": "control.ilqr",
    "CompressedPolicy": "learning.compressed.estimator",
    "Controller": "control.controller",
    "Cost": "skills.cost",
    "Flight": "flights.flight",
    "ILQR": "control.ilqr",
    "LfdError": "errors",
    "Model": "dynamics.model",
    "Reference": "skills.reference",
    "Skill": "skills.skill",
    "Stop": "control.ilqr",
    "System": "dynamics.system",
    "Vehicle": "skills.vehicle",
    "Weights": "control.ilqr",
    "inverse_lqr": "learning.cost.linear",
    "improve": "learning.apprenticeship",
    "learn": "learning.learn",
    "lqr": "control.lqr",
    "lqr_around": "control.lqr",
    "read_flight": "flights.formats",
    "write_flight": "flights.formats",
}
__all__ = list(_HOMES)


register_environments()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfd_ros' has no attribute {name!r}")
    return getattr(import_module(f"lfd_ros.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
