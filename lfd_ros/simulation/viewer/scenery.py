"""What the window and the camera both draw."""

import math
from pathlib import Path

import pybullet_data

from lfd_ros.simulation.airframes.airframe import Part
from lfd_ros.simulation.bullet import pybullet


def load_ground(client: int) -> int:
    """Add the chequered plane to a PyBullet client, and return its number."""
    return int(pybullet.loadURDF(str(Path(pybullet_data.getDataPath()) / "plane.urdf"), physicsClientId=client))


def reach(parts: list[Part]) -> float:
    """How far the parts extend from the centre, in m."""
    return float(max(math.hypot(*part.position) + max(part.size) / 2 for part in parts))


def assemble(parts: list[Part], client: int) -> int:
    """One body, with a fixed link for each part."""
    count = len(parts)
    shapes = [
        pybullet.createVisualShape(
            pybullet.GEOM_BOX if part.shape == "box" else pybullet.GEOM_CYLINDER,
            halfExtents=[side / 2 for side in part.size],
            radius=part.size[0] / 2,
            length=part.size[2],
            rgbaColor=part.colour,
            physicsClientId=client,
        )
        for part in parts
    ]
    body: int = pybullet.createMultiBody(
        linkVisualShapeIndices=shapes,
        linkPositions=[part.position for part in parts],
        linkOrientations=[pybullet.getQuaternionFromEuler((0, 0, part.yaw)) for part in parts],
        linkMasses=[0] * count,
        linkCollisionShapeIndices=[-1] * count,
        linkInertialFramePositions=[(0, 0, 0)] * count,
        linkInertialFrameOrientations=[(0, 0, 0, 1)] * count,
        linkParentIndices=[0] * count,
        linkJointTypes=[pybullet.JOINT_FIXED] * count,
        linkJointAxis=[(0, 0, 1)] * count,
        physicsClientId=client,
    )
    return body
