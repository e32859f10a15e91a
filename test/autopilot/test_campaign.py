"""A few flights of the campaign that flies through the bridge."""

import pytest

from benchmarks.safety.hardware import FAULTS, fly, prepare

pytestmark = pytest.mark.xdist_group("campaign")
SITES = ("px4-flip", "helicopter-flip", "copter-room", "copter-flip", "px4-room")
FLIGHTS = [
    *((SITES[index % len(SITES)], fault, 1) for index, fault in enumerate(FAULTS)),
    ("px4-room", "slow link", 2),
    ("px4-flip", "strong wind", 2),
    ("copter-room", "payload", 5),
]


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder, prepared = tmp_path_factory.mktemp("sites"), {}
    return lambda name: prepared.get(name) or prepared.setdefault(name, prepare(name, folder))


@pytest.mark.parametrize(("site", "fault", "seed"), FLIGHTS)
def test_no_fault_crashes_the_vehicle_or_takes_it_out_of_the_fence(sites, site, fault, seed):
    outcome = fly(sites(site), fault, seed)
    assert (outcome.refusal, outcome.crashed) == (None, False)
    assert outcome.clearance > 0
    if fault == "none":
        assert outcome.fault is None
    elif fault not in ("mass changes", "link delay grows"):
        assert outcome.fault
        assert outcome.mode in ("hold", "brake")


@pytest.mark.parametrize(
    ("condition", "cause"), [("slow link", "delays the loop"), ("strong wind", "wind"), ("payload", "hovers at")]
)
def test_what_cannot_be_survived_is_refused(sites, condition, cause):
    assert cause in fly(sites("px4-flip"), condition, seed=0).refusal
