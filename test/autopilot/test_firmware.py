"""From demonstrations to a learned flight and its faults, on real firmware. docs/vehicle.md says how to run these."""

import json
import math
import signal
import time
from contextlib import ExitStack

import numpy as np
import pytest
from autopilot.site import HOLDS, Site, demonstrate, fly_to_the_end, show, tracking
from autopilot.sitl import require

from lfd_ros.vehicle.file import Vehicle

# The default profile, type 0, reaches the full speed only at 60 m. Type 1 has it at every height.
# The turbulence is a standard deviation in m/s. Its vertical part has a memory of 40 ms, and its level part has none.
WIND = {"SIM_WIND_T": 1, "SIM_WIND_SPD": 5, "SIM_WIND_TURB": 1}
CALM = {"SIM_WIND_SPD": 0, "SIM_WIND_TURB": 0}
SETTLING_S = 8.0


def suffer(site, fault):
    """What the vehicle does after `fault` strikes at over 3 m/s."""
    pilot, fence = site.pilot, Vehicle.load(site.vehicle).fence
    site.fly_until(lambda: pilot.mode == "offboard" and pilot.speed > 3)
    struck, where = len(pilot.track), pilot.state[:3]
    fault()
    site.wait(7)
    times, modes, states = zip(*pilot.track[struck:], strict=True)
    states, left = np.array(states), next((row for row, mode in enumerate(modes) if mode != "offboard"), None)
    return {
        "mode": pilot.mode,
        "left_s": None if left is None else times[left] - times[0],
        "returned": left is not None and "offboard" in modes[left:],
        "inside_fence": bool(((fence.min < states[:, :3]) & (states[:, :3] < fence.max)).all()),
        "struck_m_s": np.linalg.norm(states[0, 7:10]),
        "distance_m": np.linalg.norm(states[:, :2] - where[:2], axis=1).max(),
        "height_m": np.abs(states[:, 2] - where[2]).max(),
        "tilt_deg": np.degrees(2 * np.arcsin(np.hypot(states[:, 3], states[:, 4]).max())),
        # Over two seconds, since PX4's estimate of the speed wanders by 0.3 m/s in a hover.
        "speed_m_s": math.dist(states[-1, :3], states[np.searchsorted(times, times[-1] - 2), :3]) / 2,
    }


def interrupt(site, node):
    site.signal(node, signal.SIGSTOP)
    time.sleep(1.5)
    site.signal(node, signal.SIGCONT)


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
        site.launch(f"skill:={site.skill}")
        flown = fly_to_the_end(site)
        faults = {
            "stream cut": lambda: interrupt(site, "supervisor"),
            "bridge frozen": lambda: interrupt(site, "mavlink_bridge"),
            "mode switch": lambda: site.pilot.switch("level"),
            "controller killed": lambda: site.signal("controller", signal.SIGKILL),
        }
        # The faults do not depend on where the demonstrations came from.
        faults = faults if source == "recorder" else {}
        for name, fault in faults.items():
            note(name, suffer(site, fault))

    # Not before: loading the kernels would hold up the scripted pilot's radio.
    note("tracking", tracking(site, *flown))
    note("flights ended by a stall", site.interruptions)
    assert figures["tracking"]["median_m_s"] >= 3
    assert figures["tracking"]["rms_m"] <= 0.15
    for name in faults:
        outcome = figures[name]
        assert outcome["inside_fence"], name
        assert not outcome["returned"], name
        assert outcome["height_m"] < 1.5, name
        assert outcome["tilt_deg"] < 55, name
        if name == "mode switch":
            assert outcome["mode"] == "level"
        else:
            assert outcome["mode"] in HOLDS, name
            assert outcome["speed_m_s"] < 0.3, name


def hover_lean_deg(pilot):
    """The mean lean in position hold once it has settled, which shows the wind that the vehicle really meets."""
    pilot.go_to_start()
    pilot.pause(SETTLING_S)
    states = np.array([state for t, _, state in pilot.track if t > pilot.t - SETTLING_S / 4])
    return np.degrees(2 * np.arcsin(np.hypot(states[:, 3], states[:, 4]))).mean()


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
