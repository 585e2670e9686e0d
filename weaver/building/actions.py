"""One entry of a Build's plan."""

from dataclasses import dataclass, field
from datetime import datetime

from weaver.basics.identity import ObjectId
from weaver.building.compile.compiler import Installable
from weaver.building.definition import Definition
from weaver.catalogue.definitions import Facts
from weaver.program.programs import Program
from weaver.program.steps import Variable
from weaver.sql.types import Relation, TableName


@dataclass
class Action:
    id: ObjectId
    name: TableName
    path: str | None = None
    # "new", "changed", "impacted", "prohibited", "removed" or "unchanged"
    classification: str = "unchanged"
    # From: create, recreate, rename, alter, replace, reset, install, record, adopt, drop, forget, keep.
    verbs: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    refusal: str | None = None
    warning: str | None = None
    rows_at_risk: int = 0  # that go only with consent
    is_deferred: bool = False  # to be decided again once what it reads is built

    statements: list[str] = field(default_factory=list)
    reads: list[TableName] = field(default_factory=list)  # as it stands, before this Build
    reshapes: bool = False  # the views that read it have to make way
    in_force: dict[Variable, datetime | None] | None = None  # what a receipt is to change, if one is written
    status: str | None = None  # the Result that the catalogue is to show, if that changes; empty for none
    relation: Relation | None = None
    facts: Facts | None = None
    definition: Definition | None = None
    program: Program | None = None

    @property
    def is_work(self) -> bool:
        return bool(self.verbs) and self.verbs != ["keep"]

    def will(self, verb: str, *reasons: str) -> None:
        self.verbs += [verb] if verb not in self.verbs else []
        self.reasons += [reason for reason in reasons if reason not in self.reasons]

    def install(self, installable: Installable) -> None:
        if not self.verbs:
            self.will("install", *([] if self.reasons else ["its program changed"]))
        self.program = installable.program
        self.statements += installable.statements

    def prohibit(self, why: str) -> None:
        self.classification = "prohibited"
        self.refusal = f"{self.id} has Prohibit rebuild, but {why}. Undo that, or lift the protection."
