"""Make the environments known to Gymnasium, without making `import lfd_ros` wait for it."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


def register_environments() -> None:
    """Now if Gymnasium has been imported, and otherwise as soon as it is."""
    if gymnasium := sys.modules.get("gymnasium"):
        _register(gymnasium)
    else:
        sys.meta_path.insert(0, _AfterGymnasium())


def _register(gymnasium: ModuleType) -> None:
    for name in ("Quadrotor", "Helicopter"):
        entry_point = "lfd_ros.simulation.environment:TrackingEnv"
        gymnasium.register(f"lfd_ros/{name}-v0", entry_point, kwargs={"vehicle": name.lower()})


class _AfterGymnasium:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "gymnasium" or not (spec := PathFinder.find_spec(name)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            _register(module)

        loader.exec_module = execute_and_register
        return spec
