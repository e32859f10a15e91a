"""The `lfd` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import logging
import sys

import typer

from lfd_ros.cli.convert import convert
from lfd_ros.cli.demo import demo
from lfd_ros.cli.fly import fly
from lfd_ros.cli.improve import improve
from lfd_ros.cli.inspect import inspect
from lfd_ros.cli.launch import launch
from lfd_ros.cli.learn import learn
from lfd_ros.cli.predict import predict
from lfd_ros.cli.preflight import preflight
from lfd_ros.cli.push import push
from lfd_ros.cli.report import report
from lfd_ros.cli.vehicle import vehicle
from lfd_ros.errors import LfdError

app = typer.Typer(
    help="Learn flight from demonstrations. Start with: lfd demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(launch)
app.command()(fly)
app.command()(learn)
app.command()(improve)
app.command()(predict)
app.command()(push)
app.command()(inspect)
app.command()(vehicle)
app.command()(preflight)
app.command()(convert)
app.command()(report)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lfd_ros").setLevel(logging.INFO)
    try:
        app(prog_name="lfd")
    except (LfdError, OSError) as error:
        print(f"lfd: error: {error}", file=sys.stderr)
        sys.exit(2)
