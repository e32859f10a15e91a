"""How long nodes wait for each other. The time-outs that end a flight are in `safety.limits`."""

SERVICE_TIMEOUT_S = 10.0  # For a service to appear, and then for its answer.
STATE_WARNING_TIMEOUT_S = 2.0  # After this long without a state, a node says so.
CALLBACK_TIMEOUT_S = 1.0  # After a stop, a callback may go on for this long.
SHUTDOWN_TIMEOUT_S = 3.5  # Nodes that have not stopped by then are killed.
MOTOR_TIMEOUT_S = 0.5  # In real time, the simulated motors stop when the latest command is this old.
LOCKSTEP_TIMEOUT_S = 0.25  # In lockstep, a state is repeated after this long without an answer.
ENGAGE_TIMEOUT_S = 1.0  # For the supervisor to answer a button of teleop.
LEARNING_TIMEOUT_S = 600.0  # For the recorder or a learner to answer one.
HAND_BACK_TIMEOUT_S = 2.6  # A bridge that is stopped has this long to right the vehicle and hand it back.
SWITCH_TIMEOUT_S = 1.0  # The flip of a switch is dropped after this long, since the pilot no longer expects it to act.
PHASE_TIMEOUT_NS = 300 * 10**9  # A lesson waits this long, in simulated time, for a phase to come.
STALL_TIMEOUT_S = 0.07  # If the supervisor was held up for so long, so probably were the others.
CATCH_UP_TIMEOUT_S = 0.015  # They then get this long to catch up, before its time-outs count again.
