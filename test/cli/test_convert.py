import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lfd_ros import LfdError, read_flight, write_flight
from lfd_ros.output import new_file


def convert(*arguments):
    command = [sys.executable, "-c", "from lfd_ros.cli.main import main; main()", "convert", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_convert_replaces_a_file_only_with_force_and_never_its_input(tumble, tmp_path):
    flight, source, out = tumble(np.arange(50) / 100, 1.76e9), tmp_path / "a.csv", tmp_path / "b.MCAP"
    write_flight(flight, source)
    out.write_text("precious")
    refused = convert(source, out)
    assert (refused.returncode, refused.stderr) == (2, f"lfd: error: {out} exists. Use --force to replace it.\n")
    assert out.read_text() == "precious"
    assert convert(source, source, "--force").returncode == 2
    assert convert(source, out, "--force").returncode == 0
    assert_array_equal(read_flight(out).times, flight.times)
    assert_allclose(read_flight(out).states, flight.states, atol=1e-14)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        with new_file(tmp_path / "a.csv", force=True) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


@pytest.mark.parametrize(
    ("name", "times", "cause"),
    [("a.txt", [0, 1], ".csv or .mcap"), ("a.csv", [1, 0], "increase"), ("a.mcap", [1.7e12], "in seconds")],
)
def test_what_cannot_be_read_back_is_not_written(tumble, tmp_path, name, times, cause):
    with pytest.raises(LfdError, match=cause):
        write_flight(tumble(times), tmp_path / name)
    assert not list(tmp_path.iterdir())
