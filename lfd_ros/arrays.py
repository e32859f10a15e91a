"""The array type, the check that numbers from outside go through, and small helpers for numbers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lfd_ros.errors import LfdError

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


def to_array(name: str, values: ArrayLike) -> Array:
    """Return a copy of `values` as doubles, whatever its shape."""
    try:
        return np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise LfdError(f"{name} must hold numbers: {error}") from None


def check_array(name: str, values: ArrayLike, *shape: int | None) -> Array:
    """Return a copy of `values` as finite doubles of `shape`, in which None stands for any length."""
    array = to_array(name, values)
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        wanted = str(shape).replace("None", "any")
        raise LfdError(f"{name} must have shape {wanted}, not {array.shape}")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise LfdError(f"{name} must be finite, but {name}{index or ''} is {array[tuple(index)]}")
    return array


def clamp(value: float, limit: float) -> float:
    """`value` clipped to ±`limit`. Kernels call this too."""
    return min(max(value, -limit), limit)


def round_figure(value: float) -> float:
    """To four significant digits, for people to read."""
    return float(f"{value:.4g}")


def find_runs(rows: Mask) -> NDArray[np.intp]:
    """The first row of each run of true rows, and the row after its last, (runs, 2)."""
    return np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2)


def rms(vectors: Array) -> float:
    """The root mean square of the lengths of the rows that are known. NaN if none is."""
    squares = np.sum(vectors**2, axis=1)
    known = squares[np.isfinite(squares)]
    return float(np.sqrt(known.mean())) if len(known) else np.nan
