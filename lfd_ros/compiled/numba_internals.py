"""All that we use of Numba beyond its documented interface. test_numba_internals.py fails if any of it changes."""

import logging
import pickle
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.errors import LoweringError

from lfd_ros.errors import LfdError

log = logging.getLogger(__name__)

NO_WRAPPERS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Python cannot call such a function.
NO_REFERENCE_COUNTS: Any = {"_nrt": False}  # Such a function cannot allocate.


@cache
def _announce_once() -> None:
    log.warning("Compiling for this computer. It takes up to half a minute, and is done once.")


class _Announcer(event.Listener):
    """Numba raises its compile event only when its cache has missed."""

    def on_start(self, _: event.Event) -> None:
        _announce_once()

    def on_end(self, _: event.Event) -> None:
        pass


def jit_cached(function: Any, folder: Path, **options: Any) -> Any:
    """`numba.njit` with its cache in `folder`, which one process at a time may fill."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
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
    return dispatcher


def data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """In an intrinsic: the address of an array's first entry."""
    return context.make_array(array_type)(context, builder, array).data


def wrap_matrix(context: Any, builder: Any, matrix_type: Any, data: Any, shape: Any) -> Any:
    """In an intrinsic: a contiguous matrix of doubles on the memory at `data`, which it does not own."""
    matrix, item = context.make_array(matrix_type)(context, builder), context.get_constant(numba.types.intp, 8)
    strides = [builder.mul(shape[1], item), item]
    context.populate_array(matrix, data=data, shape=shape, strides=strides, itemsize=item, meminfo=None)
    return matrix._getvalue()


def call_native(builder: Any, name: str, result_type: Any, arguments: Any, **flags: Any) -> Any:
    """In an intrinsic: call the LLVM or C function of that name."""
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **flags)
