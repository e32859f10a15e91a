"""The four learners. Each learns one part of the skill from the recorded flights, pushes it and saves the whole."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats import read_flight
from lfd_ros.learning.learn import learn_part
from lfd_ros.nodes.common.base import BaseNode
from lfd_ros.nodes.common.blocking_client import BlockingClient
from lfd_ros.nodes.common.numbering import takes_in
from lfd_ros.nodes.common.push import fetch, push
from lfd_ros.skills.folder import lock_skill
from lfd_ros.skills.skill import Skill


class LearnerNode(BaseNode):
    """Offers `<name>/learn`. The node's name says which part it learns."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._part = name.removesuffix("_learner")
        self._flights = Path(self.setting("flights"))
        self._folder = self.setting("skill")
        self._method = self.setting("method")
        self._controller = self.setting("controller")
        self._outcome = "nothing learned yet"
        self._caller = BlockingClient(self.get_namespace())
        if self._part == "policy":
            # Now, so that the first request does not wait for scikit-learn.
            import lfd_ros.learning.policy  # noqa: F401
        if not self.lockstep:
            # The vehicle flies on meanwhile, and its nodes come first.
            os.nice(10)
        self.create_service(Trigger, f"{name}/learn", self._on_learn)

    def _on_learn(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            response.message, response.success = self._learn(), True
        except (LfdError, OSError) as error:
            response.message, response.success = str(error), False
        self._outcome = response.message
        return response

    def _learn(self) -> str:
        flights = self._read_flights()
        learn = partial(learn_part, self._part, flights, method=self._method)
        skill = push(self._caller, self._controller, learn, is_part=True)
        changes = skill.verdict.remarks if skill.verdict else []
        done = f"learned the {self._part} from {len(flights)} flights and pushed it"
        outcome = ". ".join([done, *changes]).rstrip(".")
        if not self._folder:
            return outcome
        self._save(Path(self._folder), flights, skill.findings.get(self._part, {}))
        return f"{outcome}; the skill is in {self._folder}"

    def _read_flights(self) -> tuple[Flight, ...]:
        paths = takes_in(self._flights)
        if not paths:
            raise LfdError(f"there are no flights in {self._flights}. Record some with recorder/record")
        return tuple(map(read_flight, paths))

    def _save(self, folder: Path, flights: tuple[Flight, ...], findings: Any) -> None:
        """Save the skill now in use, which may hold newer parts of other learners, and keep their findings."""
        with lock_skill(folder):
            earlier = Skill.load(folder).findings if folder.exists() else {}
            # An earlier verdict was on another skill.
            earlier = {part: found for part, found in earlier.items() if part != "gate"}
            in_use, _ = fetch(self._caller, self._controller)
            replace(in_use, flights=flights, findings={**earlier, self._part: findings}).save(folder, force=True)

    def figures(self) -> dict[str, Any]:
        return {"outcome": self._outcome}
