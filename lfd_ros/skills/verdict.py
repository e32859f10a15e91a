"""What the gate says of a skill."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Verdict:
    """Whether a skill may fly, how far off it will fly, and in how much wind."""

    problems: list[str]
    """Why it must not be flown, as sentences. Empty if it passed."""
    expected: dict[float, float] = field(default_factory=dict)
    """By each wind that it flew, in m/s, the RMS distance of the measured position from the reference, in m."""
    remarks: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def max_wind(self) -> float:
        return max(self.expected, default=0.0)

    @property
    def notes(self) -> list[str]:
        """Sentences for users. The last one is the verdict itself."""
        if not self.passed:
            return [*self.remarks, *self.problems, "The skill must not be flown."]
        errors = ", ".join(
            f"{error:.2g} m {f'in {wind:.1f} m/s' if wind else 'RMS from the reference in calm air'}"
            for wind, error in self.expected.items()
        )
        limit = f"up to {self.max_wind:.1f} m/s of wind" if self.max_wind else "calm air only"
        return [*self.remarks, f"The skill passed, for {limit}. Expect {errors}."]

    @property
    def findings(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "max_wind_m_s": round(self.max_wind, 2),
            "winds_m_s": [round(wind, 2) for wind in self.expected],
            "expected_rms_m": [round(error, 4) for error in self.expected.values()],
            "notes": self.notes,
        }
