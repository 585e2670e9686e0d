"""The difference between the columns that a table has and those that it should have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from weaver.engines.dialect import Dialect
from weaver.program.target import AUDIT, ROW_SIGNATURE, Target
from weaver.sql.types import Column, Relation, names, widens


@dataclass
class Difference:
    renamed: dict[str, str] = field(default_factory=dict)  # new -> old
    added: list[Column] = field(default_factory=list)
    widened: list[tuple[Column, Column]] = field(default_factory=list)
    removed: list[Column] = field(default_factory=list)
    unsigned: bool = False  # it has a Row signature, which it no longer needs
    breaking: list[str] = field(default_factory=list)  # why it cannot be altered in place

    def __bool__(self) -> bool:
        return bool(self.reasons)

    def retyped(self, sql: Dialect) -> list[str]:
        """The present names of the columns that the engine will store in another type."""
        changed = (
            new.name for old, new in self.widened if sql.column_type(old.type) != sql.column_type(new.type)
        )
        return [self.renamed.get(name, name) for name in changed]

    @property
    def only_adds(self) -> bool:
        return not (self.renamed or self.widened or self.removed or self.unsigned or self.breaking)

    @property
    def reasons(self) -> list[str]:
        return self.breaking or [
            *(f'"{old}" is renamed "{new}"' for new, old in self.renamed.items()),
            *(f'"{column.name}" is added' for column in self.added),
            *(_widening(old, new) for old, new in self.widened),
            *(f'"{column.name}" is removed' for column in self.removed),
            *([f'"{ROW_SIGNATURE.name}" is not needed'] if self.unsigned else []),
        ]


def _widening(old: Column, new: Column) -> str:
    how = "may be null" if old.type == new.type else f"widens from {old.type} to {new.type}"
    return f'"{new.name}" {how}'


def difference(
    have: Sequence[Column], want: Sequence[Column], renames: Mapping[str, str], fixed: Sequence[str] = ()
) -> Difference:
    """`fixed` columns cannot be added to a table that exists. The order of columns does not count."""
    found, left = Difference(), {column.name: column for column in have}
    by_case, wanted = {name.lower(): name for name in left}, set(names(want))
    # Renamed columns are matched first, since a new column may have taken a former name.
    moved = {new: old for new, old in renames.items() if new in wanted and new not in left and old in left}
    for new in sorted(want, key=lambda column: (column.name not in moved, column.name not in left)):
        former, other_case = moved.get(new.name, new.name), by_case.get(new.name.lower(), "")
        old = left.pop(former, None) or left.pop(other_case, None)
        if not old:
            found.added.append(new)
            found.breaking += [f'"{new.name}" is added'] if new.name in fixed else []
            continue
        if old.name != new.name:
            found.renamed[new.name] = old.name
        if old.type != new.type and not widens(old.type, new.type):
            found.breaking.append(f'"{new.name}" changes from {old.type} to {new.type}')
        elif old.type != new.type or (new.nullable and not old.nullable):
            # A column is never made Not null in place, since loads enforce that themselves.
            wider = new._replace(nullable=new.nullable or old.nullable)
            found.widened.append((old._replace(name=new.name), wider))
    found.removed = list(left.values())
    return found


def table_difference(
    live: Relation, wanted: Relation, target: Target, renames: Mapping[str, str]
) -> Difference:
    if live.is_view:
        return Difference(breaking=["a view becomes a table"])
    if live.name.name != target.name.name:
        return Difference(breaking=[f'it is stored as "{live.name.name}", in another case'])
    have, want = live.columns, wanted.columns
    if ROW_SIGNATURE not in want:
        have = tuple(column for column in have if column.name != ROW_SIGNATURE.name)
    found = difference(have, want, renames, [*names([*AUDIT, *target.identity]), *target.table.primary_key])
    found.unsigned = have != live.columns
    return found
