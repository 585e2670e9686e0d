"""Progress callbacks. These do nothing; the console overrides them to print."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from weaver.run.attempts import Outcome
from weaver.run.plan import Node, Options, Plan


class Observer:
    def connected(self, place: object) -> None:
        """Before the first use of a server or a source."""

    def say(self, text: str) -> None:
        """Why the operation is waiting."""

    def step(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()

    def planned(self, catalogue: str, options: Options, plan: Plan) -> None:
        """A run is about to be executed."""

    def node(self, node: Node, outcome: Outcome | None) -> None:
        """A node has started, or has been settled. It may come from any thread."""

    def built(self, identity: str, verbs: Sequence[str], reason: str) -> None:
        """One action of a Build has succeeded."""

    def may_drop(self, tables: Mapping[str, int]) -> bool:
        """Whether to drop these undeclared tables, each given with its number of rows."""
        return False

    def explained(self, sentences: Sequence[str]) -> None:
        """How the `auto` table that was just built follows its inputs."""
