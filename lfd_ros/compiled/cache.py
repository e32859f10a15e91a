"""Compile with Numba, through a cache that cannot go stale.

Numba notices a change only in a function's own file. Here a kernel's folder is named by a hash of that file, of every
file of ours that it imports, however indirectly, of the library versions and of the processor's features.
"""

import hashlib
import importlib.util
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
from llvmlite import binding
from numba.extending import register_jitable
from platformdirs import user_cache_path

from lfd_ros.arrays import clamp
from lfd_ros.compiled.numba_internals import NO_REFERENCE_COUNTS, NO_WRAPPERS, jit_cached
from lfd_ros.geometry.quaternion import (
    attitude_error,
    conjugate,
    cross,
    multiply,
    retract_attitude,
    rotation_angle,
    rotation_vector,
    to_body,
    to_world,
)
from lfd_ros.geometry.state import orientation_of, set_orientation

Function = TypeVar("Function", bound=Callable[..., Any])


# Unlike full fast-math, these keep NaN and infinity, which the solver's checks rely on.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}

_subjects: dict[str, Any] = {}


def cache_folder() -> Path:
    """Where compiled kernels are kept: `LFD_CACHE`, or else the user's cache."""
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


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    source = Path(function.__code__.co_filename).read_text(encoding="utf-8")
    folder = cache_folder() / f"{function.__name__}-{fingerprint(function.__module__ + source)}"
    return cast(Function, jit_cached(function, folder, nogil=True, **OPTIONS))


def jit_internal(function: Function) -> Function:
    """Let kernels call `function`. It is compiled into them."""
    return cast(Function, numba.njit(**NO_WRAPPERS, **OPTIONS)(function))  # type: ignore[call-overload]


def jit_no_alloc(function: Function) -> Function:
    """A `jit_internal` that allocates nothing, and so pays for no reference counts."""
    return register_jitable(**NO_REFERENCE_COUNTS, **OPTIONS)(function)


def jit_inlined(function: Function) -> Function:
    """A `jit_no_alloc` routine that is copied into its callers, so that their constant sizes unroll its loops."""
    return register_jitable(**NO_REFERENCE_COUNTS, forceinline=True, **OPTIONS)(function)


def instantiate_template(template: str, key: str, subject: Any) -> ModuleType:
    """A copy of the module `template`, compiled and cached apart, in which `template_subject` gives `subject`.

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


def template_subject(module: str) -> Any:
    """What the copy of a template called `module` was made for."""
    return _subjects[module]


for _function in (cross, conjugate, multiply, to_world, to_body, attitude_error, rotation_angle, rotation_vector):
    jit_inlined(_function)
for _helper in (retract_attitude, orientation_of, set_orientation, clamp):
    jit_inlined(_helper)
