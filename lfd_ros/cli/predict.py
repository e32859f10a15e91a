"""`lfd predict`."""

from pathlib import Path
from typing import Annotated

import typer

from lfd_ros.cli.figures import print_json
from lfd_ros.cli.logs import CurveOf, Logs, check_output, reads_logs
from lfd_ros.cli.options import AsJson, Force


@reads_logs
def predict(
    skill: Annotated[Path, typer.Argument(metavar="DIR", help="The skill whose model predicts.")],
    source: Annotated[Path, typer.Argument(metavar="FLIGHT", help="Any supported log, with the model's inputs.")],
    horizon: Annotated[float, typer.Option(metavar="S", help="How far ahead to predict, in seconds.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The flight file to write.")],
    logs: Logs,
    vehicle: CurveOf = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Predict a flight in open loop. The row with time t comes from the states up to t - S and the inputs up to t.

    Example: lfd predict skill flight.mcap --horizon 0.5 --out predicted.csv
    """
    from rich.console import Console

    from lfd_ros.dynamics import prediction
    from lfd_ros.dynamics.scoring import mean_errors
    from lfd_ros.errors import LfdError
    from lfd_ros.flights.formats import write_flight
    from lfd_ros.skills.skill import Skill

    if logs.laps:
        raise LfdError("a prediction is of one flight. Choose a lap with --from and --to.")
    check_output(out, [source], force)
    with Console(stderr=True).status("Predicting"):
        learned = Skill.load(skill)
        flight = logs.one(source, vehicle or learned.vehicle)
        predicted = prediction.predict(learned.model, flight, horizon)
        write_flight(predicted, out, force)
        errors = mean_errors(predicted.states, flight.states[-len(predicted) :])

    if as_json:
        print_json({"out": str(out), "rows": len(predicted), "horizon_s": horizon, **errors})
        return
    print(f"Wrote {out}: {len(predicted)} rows. Mean errors {horizon:g} s ahead, any time on the ground included:")
    for name, error in errors.items():
        print(f"  {name:<14}{error:.3g}")
