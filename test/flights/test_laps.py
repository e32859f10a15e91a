import numpy as np
import pytest

import lfd_ros as lfd
from lfd_ros.cli.logs import Logs
from lfd_ros.flights.laps import laps


def test_two_laps_from_a_hover_to_a_hover_are_two_laps(eight_takes):
    for take in eight_takes:
        lengths = [np.linalg.norm(np.diff(part.positions, axis=0), axis=1).sum() for part in (take, *laps(take))]
        assert np.divide(lengths[1:], lengths[0]) == pytest.approx([0.5, 0.5], abs=0.06)


def test_a_log_with_no_laps_is_left_out_unless_all_are(tmp_path, eight_takes, caplog):
    paths = tmp_path / "whole.csv", tmp_path / "half.csv"
    for path, flight in zip(paths, (eight_takes[0], eight_takes[0][:700]), strict=True):
        lfd.write_flight(flight, path)
    assert len(Logs(laps=True).all(paths)) == 2
    assert "half.csv has no two laps" in caplog.text
    with pytest.raises(lfd.LfdError, match="no two laps"):
        Logs(laps=True).all(paths[1:])
