import numpy as np

from lfd_ros import Vehicle
from lfd_ros.flights.formats.ros.messages import command_from_twist, fill_twist

QUADROTOR = Vehicle.load("quadrotor")


def test_the_node_passes_on_whoever_flies_within_the_limits(bench):
    from geometry_msgs.msg import TwistStamped

    bench.node("supervisor")
    refusal = bench.switch("supervisor/engage", True)
    assert not refusal.success
    assert "no controller" in refusal.message

    passed = bench.collect(TwistStamped, "command")
    commands = {"pilot": [1e3, -1e3, 0.5, 0.0], "controller": [7.0, 0.0, 0.0, 0.25]}
    publishers = {
        source: bench.caller.node.create_publisher(TwistStamped, f"{source}/command", 1) for source in commands
    }

    def send():
        for source, command in commands.items():
            message = TwistStamped()
            message.header.stamp.sec = 12
            fill_twist(message, command)
            publishers[source].publish(message)

    def passed_commands():
        return [command_from_twist(message).tolist() for message in passed]

    bench.caller.node.create_timer(0.02, send)
    bench.until(lambda: len(passed) > 10)
    limited = [QUADROTOR.limits.upper[0], QUADROTOR.limits.lower[1], 0.5, 0.0]
    assert all(command == limited for command in passed_commands())
    assert passed[0].header.stamp.sec == 12

    bench.until(lambda: bench.switch("supervisor/engage", True).success)
    bench.until(lambda: passed_commands()[-10:] == [commands["controller"]] * 10)
    commands["controller"][0] = np.nan
    bench.until_status("/supervisor", message="the controller's command is not finite")
    assert np.isfinite(passed_commands()).all()
