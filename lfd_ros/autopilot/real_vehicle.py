"""What a vehicle file must hold before a real vehicle is flown with it."""

from pathlib import Path

from lfd_ros.errors import LfdError
from lfd_ros.vehicle.file import SHIPPED_VEHICLES, Vehicle, vehicle_path
from lfd_ros.vehicle.thrust_curve import ThrustCurve

DRAFT = "`lfd vehicle FLIGHT... --out FILE` drafts one from your logs"


def load_real_vehicle(name: str | Path) -> Vehicle:
    """A user's own vehicle file. Raises unless it has a fence and a thrust curve."""
    if not str(name):
        raise LfdError(f"a real flight needs your own vehicle file. {DRAFT}")
    if vehicle_path(name).resolve().parent == SHIPPED_VEHICLES.resolve():
        raise LfdError(f"{name} is a simulated vehicle: a real flight needs your own vehicle file. {DRAFT}")
    vehicle = Vehicle.load(name)
    flyable_curve(vehicle)
    return vehicle


def flyable_curve(vehicle: Vehicle) -> ThrustCurve:
    """The vehicle's thrust curve. Raises unless it has that and a fence."""
    if vehicle.fence is None:
        raise LfdError(f"{vehicle.name} has no fence. Add `fence: {{min: [x, y, floor], max: [x, y, ceiling]}}`, in m")
    if vehicle.thrust_curve is None:
        raise LfdError(f"{vehicle.name} has no thrust_curve. {DRAFT}")
    return vehicle.thrust_curve
