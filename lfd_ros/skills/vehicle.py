"""What a user knows about a vehicle. The simulated physics in the same file is read by `simulation` alone."""

from __future__ import annotations

from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, PositiveFloat

from lfd_ros.dynamics.model import Model

SHIPPED = Path(__file__).parents[1] / "config" / "vehicles"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Limits(Section):
    thrust: tuple[float, float]
    rates: tuple[PositiveFloat, PositiveFloat, PositiveFloat]

    @property
    def lower(self) -> tuple[float, ...]:
        return (self.thrust[0], *(-rate for rate in self.rates))

    @property
    def upper(self) -> tuple[float, ...]:
        return (self.thrust[1], *self.rates)


class ThrustCurve(Section):
    throttle: tuple[float, ...]
    thrust: tuple[float, ...]


class Fence(Section):
    min: tuple[float, float, float]
    max: tuple[float, float, float]


class Nominal(Section):
    rate_gains: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (15.0, 15.0, 8.0)
    thrust_lag: float = 0.03
    rate_lag: float = 0.03
    thrust_gain: PositiveFloat = 1.0
    delay: float = 0.0

    @property
    def model(self) -> Model:
        return Model.nominal(**self.model_dump())


class Vehicle(Section):
    name: str
    limits: Limits
    thrust_curve: ThrustCurve | None = None
    fence: Fence | None = None
    nominal: Nominal = Nominal()

    @classmethod
    def load(cls, vehicle: str | Path | Vehicle) -> Vehicle:
        """Read a vehicle file, or the shipped vehicle of that name."""
        if isinstance(vehicle, Vehicle):
            return vehicle
        document = yaml.safe_load(vehicle_path(vehicle).read_bytes())
        document.pop("simulation", None)
        return cls.model_validate(document)


def vehicle_path(vehicle: str | Path) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.yaml")}
    return shipped.get(str(vehicle), Path(vehicle))
