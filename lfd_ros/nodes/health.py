"""`Health` as the message on `vehicle/health` and `controller/health`."""

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from lfd_ros.control.supervisor import FAILED, Health


def status_of(health: Health) -> DiagnosticStatus:
    values = {"tracking_error_m": health.tracking_error, "finished": health.finished}
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(level=bytes([health.level]), message=health.message, values=pairs)


def health_from(status: DiagnosticStatus) -> Health:
    values = {pair.key: pair.value for pair in status.values}
    level = min(status.level[0], FAILED)
    return Health(level, status.message, float(values.get("tracking_error_m", 0)), values.get("finished") == "True")
