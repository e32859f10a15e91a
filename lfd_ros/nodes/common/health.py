"""`Health` as the message on `vehicle/health` and `controller/health`."""

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from lfd_ros.safety.health import Health, HealthLevel
from lfd_ros.safety.traits import AutopilotTraits


def health_to_message(health: Health) -> DiagnosticStatus:
    """The message on `vehicle/health` or `controller/health`."""
    values: dict[str, object] = {"tracking_error_m": health.tracking_error, "finished": health.finished}
    values |= {"autopilot": health.autopilot.model_dump_json()} if health.autopilot else {}
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(level=bytes([health.level]), message=health.message, values=pairs)


def health_from_message(status: DiagnosticStatus) -> Health:
    """The inverse of `health_to_message`. An unknown level counts as a failure."""
    values = {pair.key: pair.value for pair in status.values}
    level = HealthLevel(min(status.level[0], HealthLevel.FAILED))
    autopilot = AutopilotTraits.model_validate_json(values["autopilot"]) if "autopilot" in values else None
    error, finished = float(values.get("tracking_error_m", 0)), values.get("finished") == "True"
    return Health(level, status.message, error, finished, autopilot)
