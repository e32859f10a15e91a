"""Push skills from a second host over a link that loses 10% of its packets.

The hosts are two network namespaces that reach only each other. It needs root, iproute2 and nftables.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import lfd_ros as lfd
from lfd_ros.simulation.maneuvers import maneuver
from lfd_ros.skills.parameters import digest_parameters, to_parameters

VEHICLE, LAPTOP = (f"lfd-{name}-{os.getpid()}" for name in ("vehicle", "laptop"))
LOSS = "add table ip loss; add chain ip loss in { type filter hook input priority 0; }; "
LOSS += "add rule ip loss in iifname link0 numgen random mod 10 == 0 drop"
# Shared memory would go round the link.
OPEN = {"LFD_NETWORK": "1", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
LFD = [sys.executable, "-c", "from lfd_ros.cli.main import main; main()"]
IN_USE = """
from lfd_ros.nodes.common.blocking_client import Caller, ros
from lfd_ros.nodes.common.push import fetch
with ros():
    print(fetch(Caller(), "controller")[1])
"""
PUSHES = 6


def on(host: str, *command: str, environment: dict[str, str] = OPEN) -> subprocess.CompletedProcess:
    return subprocess.run(
        ["ip", "netns", "exec", host, *command], env=os.environ | environment, capture_output=True, text=True
    )


def connect(stack: ExitStack) -> None:
    for host in (VEHICLE, LAPTOP):
        subprocess.run(["ip", "netns", "add", host], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", host])
    on(VEHICLE, *f"ip link add link0 type veth peer name link0 netns {LAPTOP}".split()).check_returncode()
    for number, host in enumerate((VEHICLE, LAPTOP), start=1):
        for step in ("link set lo up", f"address add 192.0.2.{number}/24 dev link0", "link set link0 up"):
            on(host, "ip", *step.split()).check_returncode()
        on(host, "nft", LOSS).check_returncode()


def skill_in_use(environment: dict[str, str]) -> str:
    return next(
        filter(None, (on(VEHICLE, sys.executable, "-c", IN_USE, environment=environment).stdout for _ in range(10)))
    ).strip()


def main() -> None:
    if os.geteuid() or not (shutil.which("ip") and shutil.which("nft")):
        print("Skipped: this needs root, iproute2 and nftables.")
        return
    with ExitStack() as stack:
        connect(stack)
        folder, digests = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        for scale, name in enumerate(("circle", "figure-eight"), start=1):
            skill = lfd.Skill.default(lfd.Vehicle.load("quadrotor"))
            reference = lfd.Reference.from_flight(maneuver(name, "quadrotor"))
            replace(skill, reference=reference, cost=lfd.Cost(scale * skill.cost.q, skill.cost.r)).save(folder / name)
            digests[name] = digest_parameters(to_parameters(lfd.Skill.load(folder / name)))

        for label, environment, pushes in (("default settings", {}, 1), ("LFD_NETWORK=1", OPEN, PUSHES)):
            command = ["ip", "netns", "exec", VEHICLE, sys.executable, "-m", "lfd_ros.nodes", "controller"]
            with ExitStack() as node:
                node.callback(node.enter_context(subprocess.Popen(command, env=os.environ | environment)).kill)
                before = skill_in_use(environment)
                for name in ([*digests] * pushes)[:pushes]:
                    push = on(LAPTOP, *LFD, "push", str(folder / name))
                    after = skill_in_use(environment)
                    outcome = "whole" if after == digests[name] else "not at all" if after == before else "IN PART"
                    print(f"{label}: {name} arrived {outcome}. {(push.stdout + push.stderr).strip()}", flush=True)
                    before = after


if __name__ == "__main__":
    main()
