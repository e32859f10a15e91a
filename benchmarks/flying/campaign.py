"""What the benchmarks over many seeds share: their options, their processes and their targets."""

import argparse
import math
import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from lfd_ros.nodes.common.environment import use_one_thread


class Target(NamedTuple):
    """A measured figure and its bounds. One that could not be measured is NaN, and misses."""

    name: str
    figure: float
    most: float = math.inf
    least: float = -math.inf

    @property
    def is_met(self) -> bool:
        return bool(self.least <= self.figure <= self.most)

    def __str__(self) -> str:
        bound = f"at most {self.most:g}" if self.most < math.inf else f"at least {self.least:g}"
        return f"{self.name:68}{self.figure:9.4g}   {bound:16}{'' if self.is_met else 'MISSED'}".rstrip()


def make_parser(description: str, seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=_at_least(1), default=seeds, help=f"how many; {seeds} by default")
    parser.add_argument("--first-seed", type=_at_least(0), default=0)
    parser.add_argument("--jobs", type=_at_least(1), default=1, help="how many processes")
    return parser


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be {least} or more, not {text}")
        return int(text)

    return integer


def map_seeds(function: Callable, options: argparse.Namespace) -> Iterator:
    """`function(seed)` for each seed, in order."""
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.jobs == 1:
        yield from map(function, seeds)
        return
    use_one_thread()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(function, seeds)


def check_targets(targets: Iterable[Target]) -> None:
    """Print each as it comes, and exit with an error if any is missed."""
    missed = 0
    for target in targets:
        print(target, flush=True)
        missed += not target.is_met
    if missed:
        sys.exit(f"Targets missed: {missed}")
