"""One seed of the campaign that flies through the bridge."""

import pytest

from benchmarks.safety.hardware import CONDITIONS, FAULTS, fly, prepare

SITES = ("px4-flip", "helicopter-flip", "copter-room")


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder, prepared = tmp_path_factory.mktemp("sites"), {}
    return lambda name: prepared.get(name) or prepared.setdefault(name, prepare(name, folder))


@pytest.mark.xdist_group("campaign")
@pytest.mark.parametrize(("index", "fault"), list(enumerate(FAULTS + CONDITIONS)))
def test_no_fault_crashes_the_vehicle_or_takes_it_out_of_the_fence(sites, index, fault):
    outcome = fly(sites(SITES[index % len(SITES)]), fault, seed=1)
    assert not outcome.crashed
    assert outcome.clearance > 0
    if fault in FAULTS:
        assert outcome.refusal is None
    if fault == "none":
        assert outcome.fault is None
    elif fault.endswith(("killed", "stalls", "frozen")):
        assert outcome.fault
        assert outcome.mode in ("hold", "brake")
