"""The tilt and the thrust that give a force. Only arithmetic is used, so arrays and kernels share it."""

from typing import Any

import numpy as np

from lfd_ros.compiled.cache import jit_inlined
from lfd_ros.geometry.quaternion import Quaternion

# Below this thrust, tilting does little against a side force, so the body tilts less.
USEFUL_THRUST_M_S2 = 6.0


@jit_inlined
def balance_force(force: Any) -> tuple[Quaternion, Any]:
    """The turn that points the body's z along a body-frame force per mass, or against it, and the thrust there."""
    x, y, z = force
    lean = z / np.maximum(z * z, USEFUL_THRUST_M_S2**2)
    length = (1 + (x * x + y * y) * lean**2) ** 0.5
    scale = (2 * length * (length + 1)) ** -0.5
    return (-y * lean * scale, x * lean * scale, 0.0 * z, (length + 1) * scale), (z + (x * x + y * y) * lean) / length
