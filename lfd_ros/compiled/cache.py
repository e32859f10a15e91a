"""Compile with Numba, through a cache that cannot go stale.

Numba notices a change only in a function's own file. Here a kernel's folder is named by a hash of that file, of every
file of ours that it imports, however indirectly, of the library versions and of the processor's features.
"""

import hashlib
import importlib.util
import logging
import os
import pickle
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
from llvmlite import binding
from numba.core import event
from numba.core.errors import LoweringError
from numba.extending import register_jitable
from platformdirs import user_cache_path

from lfd_ros.arrays import within
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import conjugate, cross, multiply, to_body, to_world

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# Unlike full fast-math, these keep NaN and infinity, which the solver's checks rely on.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}

_subjects: dict[str, Any] = {}


def cache_folder() -> Path:
    return Path(os.environ.get("LFD_CACHE") or user_cache_path("lfd_ros"))


def fingerprint(source: str) -> str:
    """A hash of `source`, and of everything that can change the machine code made from it."""
    sources = [source]
    for text in sources:
        for module in re.findall(r"^\s*from (lfd_ros[\w.]*) import", text, flags=re.MULTILINE):
            if (imported := _source_of(module)) not in sources:
                sources.append(imported)
    return hashlib.sha256("\0".join([_platform(), *sources]).encode()).hexdigest()[:20]


def _path_of(module: str) -> Path:
    return Path(__file__).parents[2].joinpath(*module.split("."))


@cache
def _source_of(module: str) -> str:
    path = _path_of(module)
    files = sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    return "".join(file.read_text(encoding="utf-8") for file in files)


@cache
def _platform() -> str:
    libraries = map(version, ("numba", "llvmlite", "numpy", "sympy"))
    return " ".join([sys.version, *libraries, binding.get_host_cpu_features().flatten()])


@cache
def _announce_once() -> None:
    log.warning("Compiling for this computer. It takes up to half a minute, and is done once.")


class _Announcer(event.Listener):
    """Numba raises its compile event only when its cache has missed."""

    def on_start(self, _: event.Event) -> None:
        _announce_once()

    def on_end(self, _: event.Event) -> None:
        pass


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    source = Path(function.__code__.co_filename).read_text(encoding="utf-8")
    folder = cache_folder() / f"{function.__name__}-{fingerprint(function.__module__ + source)}"
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **OPTIONS)(function)  # type: ignore[call-overload]
    finally:
        numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]
    load_or_compile = dispatcher.compile

    def one_process_at_a_time(signature: Any) -> Any:
        # A constant argument in a calling kernel must not cause another compilation.
        signature = tuple(map(numba.types.unliteral, signature))
        with FileLock(folder / "lock"), event.install_listener("numba:compile", _Announcer()):
            try:
                return load_or_compile(signature)
            except (EOFError, pickle.UnpicklingError):
                # A power cut can leave a file cut short.
                for index in folder.rglob("*.nbi"):
                    index.unlink()
                return load_or_compile(signature)
            except LoweringError as error:
                # The Numba that installs beside NumPy 1.21 wraps what a formula raises.
                raise (error.__context__ if isinstance(error.__context__, LfdError) else error) from None

    dispatcher.compile = one_process_at_a_time
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Let kernels call `function`. It is compiled into them."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **OPTIONS}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


def lean(function: Function) -> Function:
    """A `routine` that allocates nothing, and so pays for no reference counts."""
    return register_jitable(_nrt=False, **OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A `lean` routine that is copied into its callers, so that their constant sizes unroll its loops."""
    return register_jitable(_nrt=False, forceinline=True, **OPTIONS)(function)


def specialised(template: str, key: str, subject: Any) -> ModuleType:
    """A copy of the module named `template` in which `subject_of(__name__)` is `subject`, compiled and cached apart.

    Numba treats a module's globals as constants, so sizes and formulas drawn from the subject are built in.
    `key` must tell apart any two subjects that would compile differently.
    """
    name = f"{template}_{fingerprint(key)}"
    if name not in sys.modules:
        _subjects[name] = subject
        spec = importlib.util.spec_from_file_location(name, _path_of(template).with_suffix(".py"))
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def subject_of(module: str) -> Any:
    return _subjects[module]


for _function in (cross, conjugate, multiply, to_world, to_body, within):
    register_jitable(**OPTIONS)(_function)
