"""The one way in which a skill, or a part of one, reaches a running controller."""

from collections.abc import Callable
from dataclasses import replace

from rcl_interfaces.msg import Parameter as ParameterMessage
from rcl_interfaces.srv import GetParameters
from rclpy.exceptions import InvalidServiceNameException
from rclpy.parameter import Parameter

from lfd_ros.errors import LfdError
from lfd_ros.learning.certification import approve
from lfd_ros.nodes.common.blocking_client import BlockingClient
from lfd_ros.nodes.common.timeouts import SERVICE_TIMEOUT_S
from lfd_ros.safety.gate import gate_policy
from lfd_ros.skills.parameters import (
    FIELDS,
    MODE,
    OUTDATED_UPDATE,
    PROVENANCE,
    REPLACES,
    VEHICLE,
    digest_parameters,
    to_parameters,
    with_parameters,
)
from lfd_ros.skills.provenance import Provenance
from lfd_ros.skills.skill import Skill
from lfd_ros.vehicle.file import Vehicle

ATTEMPTS = 8


def fetch(caller: BlockingClient, controller: str) -> tuple[Skill, str]:
    """The skill in use by the node called `controller`, and its digest."""
    service, names = f"{controller}/get_parameters", [VEHICLE, PROVENANCE, *FIELDS]
    try:
        client = caller.client(GetParameters, service)
    except InvalidServiceNameException:
        raise LfdError(f"{controller!r} is not the name of a node") from None
    if not caller.wait(client.service_is_ready, SERVICE_TIMEOUT_S / 2):
        full_name = caller.node.resolve_topic_name(controller)
        raise LfdError(f"no controller is running as {full_name}. Start one, for example with: lfd launch sim")
    # A controller that is still compiling answers when it has finished.
    answers = caller.call(
        GetParameters, service, GetParameters.Request(names=names), timeout=6 * SERVICE_TIMEOUT_S
    ).values
    values = {
        name: Parameter.from_parameter_msg(ParameterMessage(name=name, value=answer)).value
        for name, answer in zip(names, answers, strict=False)
    }
    if not (vehicle := values.pop(VEHICLE, None)):
        raise LfdError(f"{controller} is not a controller: it has no skill")
    provenance = Provenance.model_validate_json(str(values.pop(PROVENANCE)))
    skill = replace(Skill.default(Vehicle.model_validate_json(vehicle)), provenance=provenance)
    return with_parameters(skill, values), digest_parameters(values)


def push(caller: BlockingClient, controller: str, merge: Callable[[Skill], Skill], *, is_part: bool = False) -> Skill:
    """Replace the skill in use with `merge` of it, gated as a whole, in one atomic call. Returns the new skill.

    If another update lands in between, the controller refuses this one, and `merge` is called again on the newer skill.
    A learner's part may be softened to pass, and is not tried in more wind than it must fly in.
    """
    for _ in range(ATTEMPTS):
        in_use, its_digest = fetch(caller, controller)
        skill = merge(in_use)
        # A new policy alone does not change how iLQR flies.
        if any(getattr(skill, part) is not getattr(in_use, part) for part in ("model", "reference", "cost")):
            skill = approve(skill, in_use, winds=not is_part, soften=is_part)
        modes = caller.call(GetParameters, f"{controller}/get_parameters", GetParameters.Request(names=[MODE])).values
        if any(mode.string_value == "policy" for mode in modes):
            gate_policy(skill)
        before = to_parameters(in_use)
        changes = {name: value for name, value in to_parameters(skill).items() if value != before[name]}
        changes |= {PROVENANCE: skill.provenance.model_dump_json(), REPLACES: its_digest}
        refusal = caller.set_parameters(controller, changes)
        if refusal is None:
            return skill
        if refusal != OUTDATED_UPDATE:
            break
    raise LfdError(f"{controller} refused the skill: {refusal}")
