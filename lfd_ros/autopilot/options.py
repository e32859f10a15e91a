"""What a user chooses about the bridge."""

from dataclasses import dataclass

from lfd_ros.autopilot.rc import RC_CHANNELS
from lfd_ros.errors import LfdError


@dataclass(frozen=True)
class BridgeOptions:
    """The parameters of the node `mavlink_bridge`, apart from its vehicle and its connection."""

    shadow: bool = False
    """Go through every engagement without asking for a mode or sending a setpoint."""
    engage_channel: int = 0
    record_channel: int = 0
    """The RC channels of the switches, or 0 for none."""
    needs_mocap: bool = False
    """Whether mocap poses are missed even before the first has come."""

    def __post_init__(self) -> None:
        for name, channel in self.switches.items():
            if not 0 <= channel <= RC_CHANNELS:
                raise LfdError(f"{name}_channel must be from 1 to {RC_CHANNELS}, or 0 for none, not {channel}")

    @property
    def switches(self) -> dict[str, int]:
        return {"engage": self.engage_channel, "record": self.record_channel}
