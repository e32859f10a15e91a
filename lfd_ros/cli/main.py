"""The `lfd` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import logging
import sys

import typer

from lfd_ros.causes import describe_error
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
from lfd_ros.cli.restore import restore
from lfd_ros.cli.vehicle import vehicle
from lfd_ros.errors import LfdError
from lfd_ros.nodes.common.environment import use_one_thread

app = typer.Typer(
    help="Learn flight from demonstrations. Start with: lfd demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = demo, launch, fly, learn, improve, restore, predict, push, inspect, vehicle, preflight, convert, report
for command in COMMANDS:
    app.command(short_help=(command.__doc__ or "").splitlines()[0])(command)


def main() -> None:
    """Run the command line. Bad input ends in one line on standard error, and the exit code 2."""
    # The matrices are small, so more threads only spin. And most objects are modules' own, which no collection frees.
    use_one_thread()
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lfd_ros").setLevel(logging.INFO)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="lfd", standalone_mode=False) or 0)
    except (LfdError, OSError, ModuleNotFoundError) as error:
        cause = describe_error(error)
    except Exception as error:
        # Typer's usage errors have no public base class.
        if not hasattr(error, "format_message"):
            raise
        cause = f"{error.format_message()} See --help."
    print(f"lfd: error: {cause}", file=sys.stderr)
    sys.exit(2)
