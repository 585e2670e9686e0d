"""What an operation tells whoever is watching. This observer says nothing; the console's prints."""

from collections.abc import Mapping, Sequence

from weaver.run.observer import RunObserver


class Observer(RunObserver):
    def connected(self, place: object) -> None:
        """Before the first use of a server or a source."""

    def built(self, identity: str, verbs: Sequence[str], reason: str) -> None:
        """One action of a Build has succeeded."""

    def may_drop(self, tables: Mapping[str, int]) -> bool:
        """Whether to drop these undeclared tables, each given with its number of rows."""
        return False
