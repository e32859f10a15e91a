"""A few of `benchmarks/flying/lessons.py`, on our own airframes."""

import pytest

from benchmarks.flying.lessons import describe, find_failures, has_offset, run_lesson

# Chosen for what they draw.
SEEDS = {"logs at 10 Hz": 0, "a helicopter's clock offset": 1, "a flip in wind": 16, "one take on GPS": 20}


@pytest.mark.parametrize("seed", SEEDS.values(), ids=SEEDS)
def test_a_lesson_passes_and_flies_or_is_refused_for_its_offset(seed):
    result = run_lesson(seed)
    if result["passed"]:
        assert not find_failures(result), describe(result)
    else:
        assert has_offset(result), describe(result)
        assert result["notes"]
