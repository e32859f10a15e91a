"""The supervisor's state machine. docs/architecture.md draws it."""

from enum import Enum, auto


class State(Enum):
    """Who flies. A simulated vehicle stays in the first three states, and a real one in the last three."""

    PILOT = auto()
    """The pilot's node."""
    CONTROLLER = auto()
    RECOVERY = auto()
    """The supervisor stops the vehicle, and holds it until a person engages again."""
    AUTOPILOT = auto()
    """The pilot, through the autopilot. Nothing is sent."""
    OFFBOARD = auto()
    """The controller, through the autopilot."""
    STOPPING = auto()
    """The supervisor stops the vehicle before it hands back: position hold is not trusted in mid-manoeuvre."""

    @property
    def mode(self) -> str:
        """What `supervisor/mode` says: "pilot", "controller" or "recovery"."""
        return MODES[self]

    @property
    def is_on_hardware(self) -> bool:
        return self in (State.AUTOPILOT, State.OFFBOARD, State.STOPPING)


class Event(Enum):
    """What changes the state."""

    ENGAGE = "a person engages"
    RELEASE = "a person disengages"
    FAULT = "a fault"
    HAND_BACK = "it hovers at the end, or the autopilot must fly"


MODES = dict(zip(State, ("pilot", "controller", "recovery") * 2, strict=True))
TRANSITIONS = {
    State.PILOT: {Event.ENGAGE: State.CONTROLLER, Event.FAULT: State.RECOVERY},
    State.CONTROLLER: {Event.RELEASE: State.PILOT, Event.FAULT: State.RECOVERY},
    State.RECOVERY: {Event.ENGAGE: State.CONTROLLER, Event.RELEASE: State.PILOT},
    State.AUTOPILOT: {Event.ENGAGE: State.OFFBOARD},
    State.OFFBOARD: {Event.RELEASE: State.STOPPING, Event.FAULT: State.STOPPING, Event.HAND_BACK: State.AUTOPILOT},
    State.STOPPING: {Event.ENGAGE: State.OFFBOARD, Event.HAND_BACK: State.AUTOPILOT},
}
