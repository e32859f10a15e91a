"""Compile with Numba, through a cache that cannot go stale.

Numba notices a change only in a function's own file. Here a kernel's folder is named by a hash of that file, of every
file of ours that it imports, however indirectly, and of the library versions. Any folder may be deleted.
"""

import hashlib
import importlib.util
import logging
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event
from numba.extending import register_jitable
from platformdirs import user_cache_path

from lfd_ros.geometry import quaternion

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# Unlike full fast-math, these keep NaN and infinity, which the solver's checks rely on.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}


def cache_folder() -> Path:
    return Path(os.environ.get("LFD_CACHE") or user_cache_path("lfd_ros"))


def fingerprint(source: str) -> str:
    """A hash of `source`, and of everything that can change the machine code made from it."""
    sources = [source]
    for text in sources:
        for module in re.findall(r"^\s*from (lfd_ros[\w.]*) import", text, flags=re.MULTILINE):
            if (imported := _source_of(module)) not in sources:
                sources.append(imported)
    return hashlib.sha256("\0".join([_versions(), *sources]).encode()).hexdigest()[:20]


@cache
def _source_of(module: str) -> str:
    path = Path(__file__).parents[2].joinpath(*module.split("."))
    files = sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    return "".join(file.read_text(encoding="utf-8") for file in files)


@cache
def _versions() -> str:
    return " ".join([sys.version, *map(version, ("numba", "llvmlite", "numpy", "sympy"))])


class _Announcer(event.Listener):
    """Says why nothing seems to happen. Numba raises this event only when its cache has missed."""

    announced = False

    def on_start(self, _: event.Event) -> None:
        if not _Announcer.announced:
            _Announcer.announced = True
            log.warning("Compiling for this computer. It takes up to half a minute, and is done once.")

    def on_end(self, _: event.Event) -> None:
        pass


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    source = Path(function.__code__.co_filename).read_text(encoding="utf-8")
    folder = cache_folder() / f"{function.__name__}-{fingerprint(source)}"
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **OPTIONS)(function)  # type: ignore[call-overload]
    finally:
        numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]
    load_or_compile = dispatcher.compile

    def one_process_at_a_time(signature: Any) -> Any:
        with FileLock(folder / "lock"), event.install_listener("numba:compile", _Announcer()):
            return load_or_compile(signature)

    dispatcher.compile = one_process_at_a_time
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Let kernels call `function`. It is compiled into them, with any constant integer arguments built in."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


def generated_module(key: str, write: Callable[[], str]) -> ModuleType:
    """Import the source that `write` returns, which is called only if no module is stored for `key`.

    Numba caches only functions that live in a real file. `key` must determine the source.
    """
    name = f"lfd_generated_{fingerprint(key)}"
    if name not in sys.modules:
        path = cache_folder() / name / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name("lock")):
            if not path.exists():
                _Announcer().on_start(cast(event.Event, None))
                path.with_suffix(".part").write_text(write(), encoding="utf-8")
                path.with_suffix(".part").replace(path)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


for _function in (quaternion.cross, quaternion.conjugate, quaternion.multiply, quaternion.to_world, quaternion.to_body):
    register_jitable(**OPTIONS)(_function)
