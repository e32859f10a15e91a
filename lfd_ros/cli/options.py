"""Options that several commands share."""

from typing import Annotated

import typer

Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same flight.")]
VehicleName = Annotated[str, typer.Option("--vehicle", metavar="V", help="A shipped vehicle, or a vehicle file.")]
SimulatedVehicle = Annotated[
    str | None, typer.Option("--vehicle", metavar="V", help="The vehicle to simulate. By default the skill's.")
]
Payload = Annotated[float, typer.Option(metavar="SHARE", help="Add this share of the vehicle's mass.")]
Wind = Annotated[float, typer.Option(metavar="M/S", help="The mean wind, which comes with gusts.")]
