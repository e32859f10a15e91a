"""The four learners. Each learns one part of the skill from the recorded flights, pushes it and saves the whole."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats import read_flight
from lfd_ros.learning.learn import learn_part, learner_of
from lfd_ros.nodes.base import BaseNode
from lfd_ros.nodes.caller import Caller
from lfd_ros.nodes.numbering import takes_in
from lfd_ros.nodes.push import fetch, push
from lfd_ros.skills.skill import Skill


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class LearnerNode(BaseNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._part = name.removesuffix("_learner")
        self._flights = Path(self.setting("flights", "out/demonstrations", "The folder of flights to learn from."))
        self._folder = self.setting("skill", "", "The folder in which the skill is kept up to date, if any.")
        self._method = self.setting("method", "default", "The learning method.")
        self._controller = self.setting("controller", "controller", "The node to push to.")
        self._outcome = "nothing learned yet"
        self._caller = Caller(self.get_namespace())
        # Imported now, so that the first request does not wait for it.
        learner_of(self._part)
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
        changes = skill.findings.get("gate", {}).get("notes", [])[:-1]
        outcome = ". ".join([f"learned the {self._part} from {len(flights)} flights and pushed it", *changes]).rstrip(
            "."
        )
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
        with _locked(folder.absolute().parent):
            earlier = Skill.load(folder).findings if folder.exists() else {}
            # An earlier verdict was on another skill.
            earlier = {part: found for part, found in earlier.items() if part != "gate"}
            in_use, _ = fetch(self._caller, self._controller)
            replace(in_use, flights=flights, findings={**earlier, self._part: findings}).save(folder, force=True)

    def status(self) -> dict[str, Any]:
        return {"outcome": self._outcome}
