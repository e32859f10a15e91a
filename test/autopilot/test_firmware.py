"""From demonstrations to a learned flight and its faults, on real firmware. docs/vehicle.md says how to run these."""

import json
import math
import signal
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import numpy as np
import pytest
from autopilot.site import HOLDS, TAKES, Site, demonstrate, fly_to_the_end, show, tilts_deg, tracking
from autopilot.sitl import require
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.safety.autopilot.setups import ENGAGE, HARD_BRAKING
from lfd_ros.autopilot.mavlink.parameters import REFRESH_PERIOD_S
from lfd_ros.autopilot.mavlink.port import open_port
from lfd_ros.flights.formats.ros.messages import command_from_twist
from lfd_ros.geometry.state import at_rest, heading
from lfd_ros.safety.hand_back import add_drift, predict_hand_back, remove_lean
from lfd_ros.safety.limits import SafetyLimits
from lfd_ros.simulation.pilot import ScriptedPilot
from lfd_ros.vehicle.file import Vehicle

# The default profile, type 0, reaches the full speed only at 60 m. Type 1 has it at every height.
# The turbulence is a standard deviation in m/s. Its vertical part has a memory of 40 ms, and its level part has none.
WIND = {"SIM_WIND_T": 1, "SIM_WIND_SPD": 5, "SIM_WIND_TURB": 1}
CALM = {"SIM_WIND_SPD": 0, "SIM_WIND_TURB": 0}
SETTLING_S = 8.0
LONGEST_FAULT_S = 1.5
WATCHING_S = 7.0
TAP_ADDRESS = "127.0.0.1:14700"
# All that a bridge in shadow may send.
QUESTIONS = {"HEARTBEAT", "TIMESYNC", "PARAM_REQUEST_READ", "MAV_CMD_REQUEST_MESSAGE", "MAV_CMD_SET_MESSAGE_INTERVAL"}
AEROBATIC = """
limits: {thrust: [2, 18], rates: [10, 10, 3]}
fence: {min: [-50, -50, 2], max: [50, 50, 60]}
"""
FLIP_HEIGHT_M = 35.0  # An autopilot that is left with an inverted vehicle needs the room.
TRAVEL_NOISE_M = 0.3  # Of the firmware's estimate, in a hover.
# Acro with linear sticks that can ask for a flip. ArduCopter's trainer would limit the tilt.
FULL_STICK_DEG_S = 600
ACRO = {
    "copter": {"ACRO_TRAINER": 0, "ACRO_THR_MID": 0.5, "ACRO_RP_EXPO": 0}
    | dict.fromkeys(("ACRO_RP_RATE", "ACRO_Y_RATE"), FULL_STICK_DEG_S),
    "px4": {f"MC_ACRO_{axis}_MAX": FULL_STICK_DEG_S for axis in "RPY"},
}
NO_DEAD_ZONES = {f"RC{channel}_DZ": 0 for channel in range(1, 5)}


def suffer(site, fault, is_due=lambda pilot: pilot.speed > 3):
    """What the vehicle does after `fault` strikes, and how far it goes beyond the room that was predicted."""
    from diagnostic_msgs.msg import DiagnosticStatus
    from geometry_msgs.msg import TwistStamped

    from lfd_ros.nodes.common.health import health_from_message

    pilot, vehicle = site.pilot, Vehicle.load(site.vehicle)
    with site.hearing(DiagnosticStatus, "vehicle/health") as healths, site.hearing(TwistStamped, "command") as commands:
        site.fly_until(lambda: pilot.mode == "offboard" and is_due(pilot))
    struck, where, fence = len(pilot.track), pilot.state, vehicle.fence
    began = time.monotonic()
    fault()
    site.wait(LONGEST_FAULT_S + WATCHING_S - (time.monotonic() - began))
    times, modes, states = zip(*pilot.track[struck:], strict=True)
    states, left = np.array(states), next((row for row, mode in enumerate(modes) if mode != "offboard"), None)
    traits, command = health_from_message(healths[-1]).autopilot, command_from_twist(commands[-1]).tolist()
    calm = remove_lean(where.tolist(), traits.lean)
    room = add_drift(predict_hand_back(vehicle, SafetyLimits.of(vehicle), traits, calm, command), traits.lean)
    return {
        "predicted_m": np.linalg.norm(room[:, :2] - where[:2], axis=1).max(),
        "beyond_room_m": np.r_[room.min(axis=0) - states[:, :3], states[:, :3] - room.max(axis=0)].max(),
        "mode": pilot.mode,
        "left_s": None if left is None else times[left] - times[0],
        "returned": left is not None and "offboard" in modes[left:],
        "inside_fence": bool(((fence.min < states[:, :3]) & (states[:, :3] < fence.max)).all()),
        "struck_m_s": np.linalg.norm(states[0, 7:10]),
        "distance_m": np.linalg.norm(states[:, :2] - where[:2], axis=1).max(),
        "height_m": np.abs(states[:, 2] - where[2]).max(),
        "tilt_deg": tilts_deg(states).max(),
        "turned_deg": np.degrees(np.unwrap(heading(states[[0, -1]]))) @ (-1, 1),
        # Over two seconds, since PX4's estimate of the speed wanders by 0.3 m/s in a hover.
        "speed_m_s": math.dist(states[-1, :3], states[np.searchsorted(times, times[-1] - 2), :3]) / 2,
    }


def interrupt(site, node, seconds=LONGEST_FAULT_S):
    site.signal(node, signal.SIGSTOP)
    time.sleep(seconds)
    site.signal(node, signal.SIGCONT)


def move_sticks(site):
    """Roll and yaw to the right for a second. The skill keeps its heading, so a turn shows that the pilot flies."""
    site.pilot.pulses |= {1: 1700, 4: 1700}
    site.wait(1)
    site.pilot.pulses |= {1: 1500, 4: 1500}


def lose_radio(site):
    """The outcome of the loss, and the modes once the radio is back, with the engage switch still on."""
    pilot = site.pilot
    outcome = suffer(site, lambda: setattr(pilot, "in_range", False))
    outcome["climb_m_s"], back = pilot.state[9], len(pilot.track)
    pilot.in_range = True
    site.wait(3)
    return outcome | {"modes_when_back": list({mode for _, mode, _ in pilot.track[back:]})}


@contextmanager
def tapping(connection):
    """Stands between a bridge at `TAP_ADDRESS` and the firmware, and keeps all the bytes that the bridge sends."""
    sent, done = bytearray(), threading.Event()

    def relay():
        while not done.is_set():
            firmware.wait(0.005)
            if data := firmware.read():
                bridge.write(data)
            if data := bridge.read():
                firmware.write(data)
                sent.extend(data)

    with closing(open_port(connection)) as firmware, closing(open_port(f"udpin:{TAP_ADDRESS}")) as bridge:
        (thread := threading.Thread(target=relay)).start()
        try:
            yield sent
        finally:
            done.set()
            thread.join()


def fly_in_shadow(site):
    """What the controller asks for, what reaches the firmware and what the vehicle does, through an engagement."""
    from geometry_msgs.msg import TwistStamped

    pilot = site.pilot
    with tapping(site.connection) as sent, site.hearing(TwistStamped, "command") as commands:
        site.launch(f"skill:={site.skill}", "shadow:=true", "out:=shadow", connection=f"udpout:{TAP_ADDRESS}")
        site.until_ready()
        engaged, pilot.pulses[ENGAGE] = len(pilot.track), 2000
        site.wait(WATCHING_S)
        pilot.pulses[ENGAGE] = 1000
        site.wait(1)
        site.stop()
    _, modes, states = zip(*pilot.track[engaged:], strict=True)
    messages = mavlink.MAVLink(None).parse_buffer(sent)
    # A command goes by its own name.
    names = {mavlink.enums["MAV_CMD"][m.command].name if hasattr(m, "command") else m.get_type() for m in messages}
    return {
        "asked_rad_s": max((math.hypot(c.twist.angular.x, c.twist.angular.y) for c in commands), default=0),
        "sent": sorted(names),
        "modes": list(set(modes)),
        "distance_m": max(math.dist(state[:3], states[0][:3]) for state in states),
    }


@pytest.mark.parametrize(
    ("firmware", "source", "mode"),
    [
        ("copter", "recorder", "hold"),
        ("helicopter", "recorder", "hold"),
        ("px4", "recorder", "hold"),
        ("px4", "ulog", "hold"),
        ("px4", "ulog", "acro"),
    ],
)
def test_a_demonstrated_figure_eight_is_learned_and_flown_and_its_faults_end_safely(request, firmware, source, mode):
    require(firmware)
    with ExitStack() as cleanup:
        site, figures = Site(request.getfixturevalue("bench"), firmware, cleanup), {}

        def note(name, values):
            figures[name] = values
            show(f"{firmware} {source} {mode} {name}", values)

        site.lfd("learn", *demonstrate(site, source, mode), "--vehicle", site.vehicle, "--out", site.skill)
        checked = site.lfd(
            "preflight", site.skill, "--vehicle", site.vehicle, "--connection", site.connection, "--json"
        )
        note("preflight", json.loads(checked.splitlines()[-1]))
        # The shadow and the faults do not depend on where the demonstrations came from.
        if source == "recorder":
            note("shadow", fly_in_shadow(site))
        site.launch(f"skill:={site.skill}")
        flown = fly_to_the_end(site)
        faults = {
            "stream cut": lambda: interrupt(site, "supervisor"),
            "bridge stalls": lambda: interrupt(site, "mavlink_bridge", 0.3),
            "bridge frozen": lambda: interrupt(site, "mavlink_bridge"),
            "mode switch": lambda: site.pilot.switch("level"),
            "sticks": lambda: move_sticks(site),
            "hard stop, stream cut": lambda: interrupt(site, "supervisor"),
            "hard stop, bridge stalls": lambda: interrupt(site, "mavlink_bridge", 0.3),
            "controller killed": lambda: site.signal("controller", signal.SIGKILL),
        }
        if source == "recorder":
            note("radio lost", lose_radio(site))
            for name, fault in faults.items():
                if name == "hard stop, stream cut":
                    site.pilot.set_parameters(HARD_BRAKING["px4" if firmware == "px4" else "copter"])
                    site.wait(REFRESH_PERIOD_S + 1)
                note(name, suffer(site, fault))

    # Not before: loading the kernels would hold up the scripted pilot's radio.
    note("tracking", tracking(site, *flown))
    note("flights ended by a stall", site.interruptions)
    assert figures["tracking"]["median_m_s"] >= 3
    assert figures["tracking"]["rms_m"] <= 0.15
    if source == "recorder":
        check_shadow(figures["shadow"])
        check_radio_loss(figures["radio lost"])
        for name in faults:
            check_fault(name, figures[name])


def check_shadow(outcome):
    assert outcome["asked_rad_s"] > 0.3
    assert "HEARTBEAT" in outcome["sent"]
    assert set(outcome["sent"]) <= QUESTIONS
    assert outcome["modes"] == ["hold"]
    assert outcome["distance_m"] < 1


def check_radio_loss(outcome):
    assert outcome["inside_fence"]
    assert outcome["left_s"] < 1.5
    assert not outcome["returned"]
    assert outcome["tilt_deg"] < 55
    assert outcome["mode"] == "failsafe"
    assert outcome["climb_m_s"] < 0
    assert "offboard" not in outcome["modes_when_back"]


def check_fault(name, outcome):
    assert outcome["inside_fence"], name
    assert not outcome["returned"], name
    assert outcome["height_m"] < 1.5, name
    assert outcome["tilt_deg"] < 55, name
    if name == "mode switch":
        assert outcome["mode"] == "level"
    else:
        assert outcome["mode"] in HOLDS, name
        assert outcome["speed_m_s"] < 0.3, name
    if name.endswith(("stream cut", "bridge stalls")):
        assert outcome["beyond_room_m"] < TRAVEL_NOISE_M, name
    if name == "sticks":
        # Brake would ignore them.
        assert outcome["mode"] == "hold"
        assert outcome["left_s"] < 0.5
        assert outcome["turned_deg"] < -15


@pytest.mark.parametrize("firmware", ["copter", "px4"])
def test_a_flip_demonstrated_in_acro_is_learned_and_flown(request, firmware):
    require(firmware)
    with ExitStack() as cleanup:
        site = Site(request.getfixturevalue("bench"), firmware, cleanup, ACRO[firmware] | NO_DEAD_ZONES, AEROBATIC)
        # In the air, loading its kernels would hold up the radio.
        ScriptedPilot("flip", site.vehicle).step(0.0, at_rest((0, 0, 0)))
        script = ScriptedPilot("flip", site.vehicle)
        site.launch("out:=takes")
        site.pilot.height = FLIP_HEIGHT_M
        site.pilot.take_off()
        site.until_ready()
        site.pilot.demonstrate_in_acro(script, TAKES, math.radians(FULL_STICK_DEG_S))
        site.pilot.go_to_start()
        site.stop()
        site.lfd("learn", *sorted(site.folder.glob("takes/*.mcap")), "--vehicle", site.vehicle, "--out", site.skill)
        site.lfd("preflight", site.skill, "--vehicle", site.vehicle, "--connection", site.connection)
        site.launch(f"skill:={site.skill}")
        flown = fly_to_the_end(site)
        stalls = {
            f"{node} stalls": suffer(site, partial(interrupt, site, node, seconds), is_on_edge)
            for node, seconds in (("supervisor", 1.5), ("mavlink_bridge", 0.3))
        }

    figures = tracking(site, *flown)
    show(f"{firmware} flip", figures | stalls | {"flights ended by a stall": site.interruptions})
    assert figures["tilt_deg"] > 160
    assert figures["pitched_deg"] == pytest.approx(360, abs=30)
    assert figures["rms_m"] <= 0.15
    for name, outcome in stalls.items():
        assert outcome["inside_fence"], name
        assert outcome["beyond_room_m"] < TRAVEL_NOISE_M, name
        assert outcome["mode"] in HOLDS, name
        assert not outcome["returned"], name


def is_on_edge(pilot):
    return tilts_deg(pilot.state[None])[0] > 45


def hover_lean_deg(pilot):
    """The mean lean in position hold once it has settled, which shows the wind that the vehicle really meets."""
    pilot.go_to_start()
    pilot.pause(SETTLING_S)
    states = np.array([state for t, _, state in pilot.track if t > pilot.t - SETTLING_S / 4])
    return tilts_deg(states).mean()


def test_a_figure_eight_taught_in_wind_is_flown_in_that_wind_and_in_calm_air(request):
    require("copter")
    with ExitStack() as cleanup:
        site, leans, flown = Site(request.getfixturevalue("bench"), "copter", cleanup), {}, {}
        site.pilot.set_parameters(WIND)
        site.lfd("learn", *demonstrate(site, "recorder", "hold"), "--vehicle", site.vehicle, "--out", site.skill)
        site.lfd("preflight", site.skill, "--vehicle", site.vehicle, "--connection", site.connection)
        site.launch(f"skill:={site.skill}")
        for air, parameters in {"wind": WIND, "calm": CALM}.items():
            site.pilot.set_parameters(parameters)
            leans[air] = hover_lean_deg(site.pilot)
            flown[air] = fly_to_the_end(site)

    figures = {air: tracking(site, *flight) | {"hover_lean_deg": leans[air]} for air, flight in flown.items()}
    show("copter taught in wind", figures | {"flights ended by a stall": site.interruptions})
    assert leans["wind"] > 10
    assert leans["calm"] < 2
    for air, outcome in figures.items():
        assert outcome["median_m_s"] >= 3, air
        assert outcome["rms_m"] <= 0.08, air
