"""What a run tells whoever is watching."""

from contextlib import AbstractContextManager, nullcontext

from weaver.run.attempts import Outcome
from weaver.run.plan import Node, Options, Plan


class RunObserver:
    def say(self, text: str) -> None:
        """Why the operation is waiting."""

    def step(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()

    def planned(self, catalogue: str, options: Options, plan: Plan) -> None:
        """A run is about to be executed."""

    def node(self, node: Node, outcome: Outcome | None) -> None:
        """A node has started, or has been settled. It may come from any thread."""
