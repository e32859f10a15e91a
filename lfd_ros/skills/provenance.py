"""What the flights showed, as far as later learning and the gate depend on it. `findings` is only for people."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from lfd_ros.documents import Section
from lfd_ros.dynamics.model import Model
from lfd_ros.flights.flight import Flight
from lfd_ros.skills.model_file import ModelFile, model_from_document, model_to_document
from lfd_ros.trajectory.transform import Placement
from lfd_ros.vehicle.file import Vehicle


def _validate_model(value: Any) -> Model:
    return value if isinstance(value, Model) else model_from_document(ModelFile.model_validate(value))


StoredModel = Annotated[Model, PlainValidator(_validate_model), PlainSerializer(model_to_document)]


def digest_flights(flights: Sequence[Flight]) -> str:
    """It is the same after they have been saved and read again."""
    values = (np.nan_to_num(np.c_[flight.times, flight.positions]).tobytes() for flight in flights)
    return hashlib.sha256(b"".join(values)).hexdigest()[:12]


def digest_vehicle(vehicle: Vehicle) -> str:
    """Of all in it that a model or a fault of the logs depends on."""
    return hashlib.sha256(vehicle.model_dump_json(include={"limits", "nominal", "thrust_curve"}).encode()).hexdigest()[
        :12
    ]


class Load(Section):
    """How to get the model of the last flight's load: fit most of the flights, and scale the force."""

    left_out: tuple[int, ...] = ()
    """The indices of the flights that had another load than most."""
    force_scale: float = 1.0

    def select(self, flights: Sequence[Flight]) -> list[Flight]:
        return [flight for index, flight in enumerate(flights) if index not in self.left_out]

    def apply(self, model: Model) -> Model:
        """A payload divides every force per mass alike."""
        return replace(model, force=self.force_scale * model.force)


class Takes(Section):
    """How the flights lie along the reference. Each is named by its index."""

    left_out: tuple[int, ...] = ()
    placements: dict[int, Placement] = Field(default_factory=dict)
    distances_m: tuple[float | None, ...] = ()
    """The RMS distance of each from the reference."""
    flyable: bool = True
    """False if no plan kept near the path."""
    digest: str = ""
    """Of the flights and the reference that this is about."""

    @property
    def pilot_error_m(self) -> float:
        """The RMS distance from the reference of the takes that flew it, or zero if none did."""
        squares = [each**2 for index, each in enumerate(self.distances_m) if each and index not in self.left_out]
        return float(fmean(squares) ** 0.5) if squares else 0.0

    def place(self, flights: Sequence[Flight]) -> list[Flight]:
        """The flights as the reference was learned from them."""
        return [self.placements[i].apply(each) if i in self.placements else each for i, each in enumerate(flights)]


class Identified(Section):
    """The vehicle and the air that the flights show, from which the gate draws its plants."""

    model: StoredModel
    refits: tuple[StoredModel, ...] = Field(min_length=3)
    """Each without some of the takes."""
    winds_m_s: tuple[tuple[float, float], ...]
    """The mean wind of each flight, and its gusts."""
    unproven_flaps: tuple[str, ...]
    """Those of `FLAP_TERMS` that kept their first guess."""
    is_timed: bool
    """Whether the flights showed the rate loop's lag or the delay."""
    may_be_stamped_late: bool
    """Smooth commands cannot tell a quick vehicle from late stamps."""


class Provenance(Section):
    """It is saved with a skill and pushed with it, so the flight computer can run the gate without learning."""

    method: str = "default"
    """The method that learned the dynamics."""
    flights_digest: str = ""
    """Of the flights that the rest is about."""
    vehicle_digest: str = ""
    """Of the vehicle file with which they were last searched for plants and faults, if they were."""
    load: Load = Load()
    takes: Takes = Takes()
    identified: Identified | None = None
    compass_error_rad: float = 0.0
    """One that the flights suggest, but do not prove."""
    log_faults: tuple[str, ...] = ()
    """Sentences on what is wrong with the logs. Each refuses the skill."""
