"""A load's checks and audits: how many rows fail each, and a few of those rows for the caller to keep."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.basics.states import ErrorNumber, Otherwise, Task
from weaver.program import variables as v
from weaver.program.steps import Assign, Audit, Comment, Output, Run, Step, Variable, when
from weaver.program.target import Target
from weaver.program.throwing import refuse
from weaver.program.vocabulary import Vocabulary
from weaver.project.companions import SAMPLES
from weaver.project.model import Check
from weaver.sql.standard import wrapped
from weaver.sql.types import BIGINT, TEXT, Column, Relation

AUDIT = "audit"  # among the counts, in place of a check's `Otherwise`
SAMPLE_OF = "_sample_of"  # the one column of a result that names the check or audit of the result before it
SAMPLE_ROWS = 5
SAMPLE_WORKFLOW = Column("Workflow ID", v.WORKFLOW.type)


class Rules(NamedTuple):
    """What Build has worked out about a table's checks and audits."""

    checked: str = ""  # a query of the staged rows with each check's flag, which is 1 or null
    audits: Mapping[ObjectId, Task] = {}


NO_RULES = Rules()


class Judged(NamedTuple):
    check: Check
    flag: str  # its column in `Rules.checked`
    failures: Variable

    @property
    def reason(self) -> str:
        return f"check: {self.check.name}"


def judged(target: Target, *wanted: Otherwise) -> list[Judged]:
    return [
        Judged(check, f"_weaver_check_{number}", Variable(f"failed_check_{number}", BIGINT))
        for number, check in enumerate(target.table.checks, 1)
        if check.otherwise in wanted or not wanted
    ]


def samples_table(target: Target) -> Relation | None:
    is_needed = target.table.audits or judged(target, Otherwise.WARN)
    return Relation(SAMPLES.of(target.name), (SAMPLE_WORKFLOW, SAMPLES.marker)) if is_needed else None


def sample_warnings(target: Target, sql: Vocabulary, rows: str) -> list[Step]:
    """The other failing rows are kept whole, among the rejects or in the quarantine."""
    steps: list[Step] = []
    for check, flag, failures in judged(target, Otherwise.WARN):
        first = sql.first(SAMPLE_ROWS, f"{sql.listed(target.supplied)}\nfrom {rows}\nwhere {flag} = 1")
        steps.append(when(failures, then=[Output(first), _label(check.name, Otherwise.WARN, sql)]))
    return steps


def audit(target: Target, sql: Vocabulary, rules: Rules) -> list[Step]:
    """Inside the transaction, after the write. Each one runs, and the first to find rows is the refusal."""
    steps: list[Step] = []
    for (id, task), found in zip(rules.audits.items(), _findings(rules), strict=True):
        counts = [Variable(f"audit_{each.name}", BIGINT) for each in v.SIGNATURES[task].outputs]
        message = (
            sql.literal(f"The audit {id.local} found "),
            str(found),
            f"case when {found} = 1 then ' row' else ' rows' end",
            sql.literal(
                f", so the load of {target.table.id.local} was rolled back. See them with weaver runs show."
            ),
        )
        steps += [
            Comment(f"The audit {id.local} sees the rows as written. No one else does yet."),
            Audit(id.local, task, counts),
            Assign([found], [" + ".join(map(str, counts))]),
            when(
                found,
                then=[_label(id.local, AUDIT, sql), *refuse(ErrorNumber.AUDIT_FAILED, "1 = 1", *message)],
            ),
        ]
    return steps


def record(target: Target, sql: Vocabulary, rules: Rules) -> list[Step]:
    """Before the receipt. A count is null if the load did not get that far."""
    counted = [(each.check.name, str(each.check.otherwise), each.failures) for each in judged(target)]
    counted += [(id.local, AUDIT, found) for id, found in zip(rules.audits, _findings(rules), strict=True)]
    if not counted:
        return []
    text = sql.type_name(v.CHECKS.type)
    parts = [f"cast('[' as {sql.type_name(TEXT)})"]  # or T-SQL would cut the whole at 4,000 characters
    for place, (name, otherwise, count) in enumerate(counted):
        opening = json.dumps({"name": name, "otherwise": otherwise})[:-1] + ', "failures": '
        parts += [
            sql.literal(("}, " if place else "") + opening),
            f"coalesce(cast({count} as {text}), 'null')",
        ]
    steps: list[Step] = [Assign([v.CHECKS], [f"concat({wrapped([*parts, sql.literal('}]')])})"])]
    if samples := samples_table(target):
        steps.append(Run(f"delete from {sql.table(samples.name)}"))
    return [Comment("Note how many rows failed each check. Samples last until the next load."), *steps]


def _findings(rules: Rules) -> list[Variable]:
    return [Variable(f"failed_audit_{number}", BIGINT) for number, _ in enumerate(rules.audits, 1)]


def _label(name: str, otherwise: str, sql: Vocabulary) -> Step:
    return Output(f"select {sql.literal(f'{otherwise}: {name}')} as {SAMPLE_OF}")
