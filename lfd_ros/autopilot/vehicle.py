"""What a vehicle file must hold before a real vehicle is flown with it."""

from pathlib import Path

from lfd_ros.errors import LfdError
from lfd_ros.flights.thrust import ThrustCurve
from lfd_ros.skills.vehicle import SHIPPED, Vehicle, vehicle_path

DRAFT = "`lfd vehicle FLIGHT... --out FILE` drafts one from your logs"


def real_vehicle(name: str | Path) -> Vehicle:
    if not str(name):
        raise LfdError(f"a real flight needs your own vehicle file. {DRAFT}")
    if vehicle_path(name).resolve().parent == SHIPPED.resolve():
        raise LfdError(f"{name} is a simulated vehicle: a real flight needs your own vehicle file. {DRAFT}")
    vehicle = Vehicle.load(name)
    flyable_curve(vehicle)
    return vehicle


def flyable_curve(vehicle: Vehicle) -> ThrustCurve:
    if vehicle.fence is None:
        raise LfdError(f"{vehicle.name} has no fence. Add `fence: {{min: [x, y, floor], max: [x, y, ceiling]}}`, in m")
    if vehicle.thrust_curve is None:
        raise LfdError(f"{vehicle.name} has no thrust_curve. {DRAFT}")
    return vehicle.thrust_curve
