from pathlib import Path

from setuptools import find_packages, setup

NODES = [
    "simulator",
    "pilot",
    "controller",
    "supervisor",
    "recorder",
    "dynamics_learner",
    "trajectory_learner",
    "cost_learner",
    "policy_learner",
    "lesson",
]

setup(
    name="lfd_ros",
    version="0.1.0",
    description="Learn flight from demonstrations, and fly it with iLQR over ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["lfd_ros*"]),
    package_data={"lfd_ros": ["py.typed", "config/**/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/lfd_ros"]),
        ("share/lfd_ros", ["package.xml"]),
        ("share/lfd_ros/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
    ],
    entry_points={
        "console_scripts": ["lfd = lfd_ros.cli.main:main", *(f"{node} = lfd_ros.nodes.__main__:main" for node in NODES)]
    },
)
