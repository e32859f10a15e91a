import pytest
from nodes.conftest import bench  # noqa: F401

from benchmarks.safety.autopilot.rig import Rig, vehicle_file


@pytest.fixture(params=["copter", "px4"])
def firmware(request):
    return request.param


@pytest.fixture
def make_rig(tmp_path):
    rigs = []

    def make(firmware, *arguments, inverted=False, **options):
        rigs.append(Rig(vehicle_file(tmp_path, firmware, inverted), firmware, *arguments, **options))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.peer.simulator.close()


@pytest.fixture
def rig(make_rig, firmware):
    """Hovering, with every check passed."""
    return make_rig(firmware).ready()
