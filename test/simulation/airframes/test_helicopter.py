"""The helicopter against rotor theory and a real machine's coefficients, and a skill learned on it."""

import numpy as np
import pytest
from scipy.optimize import brentq

import lfd_ros as lfd
from lfd_ros.dynamics.features import force_features
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY_M_S2, RATES, at_rest
from lfd_ros.learning.certification import approve
from lfd_ros.learning.scoring import path_distance, tracking_error
from lfd_ros.simulation.airframes.airframe import AIR_DENSITY_KG_M3, PHYSICS_PERIOD_S
from lfd_ros.simulation.airframes.helicopter import HelicopterPhysics
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.simulation.pilot import ScriptedPilot
from lfd_ros.simulation.simulator import Simulator
from lfd_ros.simulation.trials import demonstrate, fly_skill
from lfd_ros.vehicle.file import Vehicle

VEHICLE = Vehicle.load("helicopter")
MASS, RADIUS, SPIN, LIFT_SLOPE = 8.2, 0.775, 167.0, 5.5
DISC, SOLIDITY, TIP = AIR_DENSITY_KG_M3 * np.pi * RADIUS**2, 2 * 0.058 / (np.pi * RADIUS), SPIN * RADIUS
NO_BODY = {"drag_areas": (0, 0, 0)}


def on_a_stand(thrust, velocity=(0, 0, 0), rates=(0, 0, 0), seconds=2.0, **physics):
    """The force, the torque and the moving parts of a helicopter that is held level in a steady flow."""
    helicopter = HelicopterPhysics(**physics).airframe(VEHICLE.limits)
    helicopter.trim()
    held = tuple(np.r_[0, 0, 100, 0, 0, 0, 1, velocity, 0, 0, 0].astype(float).tolist())
    command = None if thrust is None else np.array([thrust, *rates], dtype=float)
    for _ in range(round(seconds / PHYSICS_PERIOD_S)):
        force, torque = helicopter.wrench(held, command, np.zeros(3))
    return np.array(force), np.array(torque), helicopter._moving[0]


def inflow_for(thrust):
    return np.sign(thrust) * np.sqrt(abs(thrust) / (2 * 0.9 * DISC))


@pytest.mark.parametrize("sign", [1, -1])
def test_hover_obeys_momentum_theory_either_way_up(sign):
    force, torque, moving = on_a_stand(sign * GRAVITY_M_S2, tail_height=0, **NO_BODY)
    assert force[2] == pytest.approx(sign * MASS * GRAVITY_M_S2, rel=1e-3)
    assert moving["inflow"] == pytest.approx(inflow_for(force[2]), rel=1e-3)
    power = force[2] * inflow_for(force[2]) + DISC * SOLIDITY * 0.024 / 8 * TIP**3
    assert force[1] == pytest.approx(power / SPIN / 0.91, rel=0.01)
    assert torque[2] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("velocity", [(0, 0, 3), (10, 0, 0), (0, -10, 0)])
def test_climbing_costs_thrust_and_speed_adds_it_as_glauert_says(velocity):
    force, _, moving = on_a_stand(GRAVITY_M_S2, velocity, **NO_BODY)
    edgewise, climb, pitch = np.hypot(*velocity[:2]), velocity[2], moving["servos"][0]

    def momentum(inflow):
        return 2 * 0.9 * DISC * inflow * np.hypot(edgewise, inflow + climb)

    def blades(inflow):
        return DISC * LIFT_SLOPE * SOLIDITY / 2 * (pitch * (TIP**2 / 3 + edgewise**2 / 2) - TIP * (inflow + climb) / 2)

    assert force[2] == pytest.approx(momentum(brentq(lambda v: momentum(v) - blades(v), 0, 20)), rel=0.01)
    assert (force[2] > MASS * GRAVITY_M_S2) == (climb == 0)
    assert force[0] * velocity[0] <= 0


def test_full_thrust_is_more_than_the_engine_can_keep_up():
    force, _, moving = on_a_stand(26.0, seconds=5.0, **NO_BODY)
    assert 20 < force[2] / MASS < 24
    assert moving["spin"] < 0.97 * SPIN
    assert on_a_stand(26.0, power=4000.0, **NO_BODY)[0][2] / MASS == pytest.approx(26, rel=0.01)


def test_reversed_thrust_takes_cyclic_authority_away():
    def stiffness(thrust):
        _, torque, moving = on_a_stand(thrust, rates=(0, 0.2, 0), power=4000.0)
        return torque[1] / moving["flap"][1]

    assert stiffness(GRAVITY_M_S2) == pytest.approx(73, abs=0.5)
    assert stiffness(-21.0) == pytest.approx(14, abs=1.5)


def test_the_rotor_runs_down_with_the_engine_off():
    force, _, moving = on_a_stand(None, seconds=5.0)
    assert moving["spin"] < 0.5 * SPIN
    assert abs(force[2]) < 1


@pytest.mark.parametrize("axis", range(3))
def test_the_rate_loop_settles_on_its_command(axis):
    asked = 2.5 * np.eye(3)[axis]
    with Simulator("helicopter", start=at_rest((0, 0, 100))) as simulator:
        rates = np.array([simulator.step(np.r_[GRAVITY_M_S2, asked])[RATES] for _ in range(60)])
    assert rates[4, axis] < 1.25
    assert np.abs(rates[35:] - asked).max() < 0.25


def test_a_rotor_too_weak_to_hover_is_refused(vehicle_file):
    with pytest.raises(LfdError, match=r"cannot hover: its main rotor stalls at 7\.1 m/s²"):
        Simulator(vehicle_file(kind="helicopter", mass=30.0))


def test_the_pilot_takes_off_in_wind_and_reaches_the_start():
    pilot = ScriptedPilot("flip", "helicopter")
    with Simulator("helicopter", wind=5.0) as simulator:
        for _ in range(700):
            simulator.step(pilot.step(simulator.time, simulator.state))
        assert pilot.phase == "waiting"
        assert not simulator.crashed


def test_what_is_learned_resembles_the_stanford_helicopter():
    flights = [demonstrate("helicopter", name, seed=1).flight for name in ("hover", "circle", "figure-eight")]
    model = lfd.learn(flights, "helicopter", only="dynamics").model

    def force(velocity):
        return model.force @ list(
            force_features(velocity, (0, 0, 0), (0, 0, 0), model.input_names, {"thrust": GRAVITY_M_S2}).values()
        )

    # Between ±2 m/s, since some of the drag is quadratic.
    drags = [(force(-2 * axis) - force(2 * axis)) @ axis / 4 for axis in np.eye(3)]
    push, gains = force((0, 0, 0))[1], model.rate_gains.diagonal()
    print(f"drag {np.round(drags, 2)} 1/s, push to the left {push:.2f} m/s², rate gains {gains.round(1)} 1/s")
    assert 0 < drags[0] < 0.18
    assert 0 < drags[1] < 0.43
    assert 0.49 < drags[2] < 3 * 0.49
    assert 0.54 < push < 2 * 0.54
    assert gains[:2] == pytest.approx([12.78, 10.12], rel=0.3)
    assert 8.16 < gains[2] < 3 * 8.16


@pytest.mark.parametrize(
    ("vehicle", "name", "reversals"),
    [("helicopter", "tic-toc", 6), ("helicopter", "flip", 2), ("quadrotor", "flip", 0)],
)
def test_five_takes_teach_flight_upside_down(vehicle, name, reversals):
    takes, intended = [demonstrate(vehicle, name, seed=seed).flight for seed in range(5)], maneuver(name, vehicle)
    skill = lfd.learn(takes, vehicle)
    approve(skill, lfd.Skill.default(skill.vehicle))
    calm, windy = (fly_skill(skill, vehicle, wind=wind) for wind in (0.0, 5.0))
    assert not windy.crashed
    assert tracking_error(calm.flight, skill.reference) < 0.15
    assert tracking_error(windy.flight, skill.reference) < 0.35
    assert path_distance(calm.flight, intended) < 0.6 * np.mean([path_distance(take, intended) for take in takes])
    assert 1 - 2 * np.sum(calm.flight.orientations[:, :2] ** 2, axis=1).max() < -0.8
    thrusts = calm.flight.inputs[:, 0]
    assert np.count_nonzero(np.diff(np.sign(thrusts[np.abs(thrusts) > 8]))) == reversals
