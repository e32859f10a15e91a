"""What every vehicle file's `simulation` section holds, whatever its kind."""

from abc import abstractmethod
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from lfd_ros.documents import Section
from lfd_ros.simulation.airframes.airframe import Airframe
from lfd_ros.vehicle.file import CommandLimits

Delay = Annotated[float, Field(ge=0.0, le=1.0)]


class Noise(Section):
    """Standard deviations of the measured state, on each axis."""

    position: NonNegativeFloat = 0.002
    attitude: NonNegativeFloat = 0.002
    velocity: NonNegativeFloat = 0.01
    rates: NonNegativeFloat = 0.01


class Physics(Section):
    """The keys of the `simulation` section that every kind has. Delays and times are in s."""

    command_delay: Delay = 0.014
    sensor_delay: Delay = 0.01
    noise: Noise = Noise()
    gust_strength: NonNegativeFloat = 0.2
    gust_time: PositiveFloat = 2.0

    @abstractmethod
    def airframe(self, limits: CommandLimits) -> Airframe:
        """A new airframe of this kind, strong enough for `limits`."""
