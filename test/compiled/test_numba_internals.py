"""Each test names a part of Numba that is not documented. If one fails, Numba has changed: mend numba_internals.py."""

import numba
import numpy as np
import pytest
from numba.core import event
from numba.extending import intrinsic

from lfd_ros.compiled.numba_internals import (
    NO_REFERENCE_COUNTS,
    NO_WRAPPERS,
    call_native,
    data_pointer,
    jit_cached,
    wrap_matrix,
)


def doubled(x):
    return 2 * x


def test_the_cache_goes_to_our_folder_and_only_a_miss_raises_the_compile_event(tmp_path):
    for is_miss in True, False:
        with event.install_recorder("numba:compile") as recorder:
            assert jit_cached(doubled, tmp_path)(2.0) == 4.0
        assert bool(recorder.buffer) == is_miss
    assert list(tmp_path.rglob("*.nbi"))


def test_a_call_compiles_through_the_dispatchers_compile_so_a_cut_cache_is_mended(tmp_path):
    jit_cached(doubled, tmp_path)(2.0)
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(b"")
    assert jit_cached(doubled, tmp_path)(3.0) == 6.0


def test_a_function_without_wrappers_has_none_and_a_kernel_can_call_it():
    inner = numba.njit(**NO_WRAPPERS)(doubled)
    assert numba.njit(lambda x: inner(x))(2.0) == 4.0
    assert "cpython" not in inner.inspect_llvm(inner.signatures[0])


def test_a_function_without_reference_counts_cannot_allocate():
    with pytest.raises(Exception, match="NRT"):
        numba.njit(**NO_REFERENCE_COUNTS)(lambda: np.empty(3))()


def test_an_intrinsic_can_wrap_an_arrays_memory_and_call_a_native_function():
    matrix_type = numba.float64[:, ::1]

    @intrinsic
    def as_matrix(_, array, rows, columns):
        def build(context, builder, signature, values):
            data = data_pointer(context, builder, signature.args[0], values[0])
            return wrap_matrix(context, builder, matrix_type, data, values[1:])

        return matrix_type(array, numba.intp, numba.intp), build

    @intrinsic
    def root(_, x):
        return x(x), lambda _, builder, __, values: call_native(builder, "llvm.sqrt.f64", values[0].type, values)

    assert numba.njit(lambda array: root(as_matrix(array, 2, 3)[1, 1]))(np.arange(6.0)) == 2.0
