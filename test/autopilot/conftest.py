import pytest
from autopilot.rig import Rig
from nodes.conftest import bench  # noqa: F401


@pytest.fixture(params=["copter", "px4"])
def firmware(request):
    return request.param


@pytest.fixture
def make_rig(tmp_path):
    rigs = []

    def make(firmware, *arguments, **options):
        rigs.append(Rig(tmp_path, firmware, *arguments, **options))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.peer.simulator.close()


@pytest.fixture
def rig(make_rig, firmware):
    """Hovering, with every check passed."""
    return make_rig(firmware).ready()
