"""Whether an object's definition has changed since it was built: in itself, or through what it reads."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from weaver.basics.states import Kind
from weaver.building.change import Classification
from weaver.building.diff.definitions import renamed
from weaver.building.snapshot import Found
from weaver.catalogue.definitions import Definition, Rules
from weaver.project.model import Declared, Shortcut, Stored, View
from weaver.sql.effects import changed_columns
from weaver.sql.names import same_but_for_renames
from weaver.sql.types import names

# These only say how a column is checked or compared, so they change no other column's values.
_ABOUT_ONE_COLUMN = ("Not null", "Comparison columns")


class Verdict(NamedTuple):
    was: Definition | None  # as it was last built
    now: Definition  # without its columns and its SQL, which are not known yet
    renames: Mapping[str, str]  # new -> old
    change: Classification | None  # CHANGED or IMPACTED
    columns: set[str] | None  # the only ones that the change affects, in lower case. None for all
    upstream: int  # the latest generation among its parents
    generation: int  # this Build's
    is_frozen: bool  # a view with Prohibit rebuild, which keeps the query that it was built with
    is_forward: bool = False  # its stored rows are to keep the old logic
    has_twins: bool = False  # case is now ignored, and some of its stored keys differ only by that


def judge(
    declared: Declared,
    found: Found,
    now: Definition,
    parents: Sequence[Definition],
    generation: int,
    *,
    is_opaque: bool,
) -> Verdict:
    """`is_opaque` if it may read its parents' columns through SQL that is not in the project."""
    was, change = found.definition, None
    renames = _renames(declared, was, parents)
    # An object with no record was wiped or moved, so whatever still reads it has to start again too.
    columns = None
    if was and _is_redefined(was, now, renames):
        change, columns = Classification.CHANGED, affected(was, now, parents)
    elif was:
        columns = affected(was._replace(body=now.body, rules=now.rules), now, parents)
        change = Classification.IMPACTED if columns != set() else None
    if was and is_opaque and any(map(was.changes_in, parents)):
        change, columns = change or Classification.IMPACTED, None
    if was and columns is not None:
        moved = {
            new.lower(): was.changed[old.lower()]
            for new, old in renames.items()
            if old.lower() in was.changed
        }
        changed = {**was.changed, **moved, **dict.fromkeys(sorted(columns), generation)}
        now = now._replace(generation=was.generation, changed=changed, allowed=was.allowed)
        now = now._replace(uneven=() if change else was.uneven)
    else:
        now = now._replace(generation=generation)
    now = now._replace(renamed={**(was.renamed if was else {}), **renames})
    if isinstance(declared, Shortcut) and parents:
        now = now._replace(followed=parents[0].versions)
    is_protected = isinstance(declared, View) and declared.header.prohibit_rebuild
    is_frozen = is_protected and change == Classification.CHANGED and found.is_built_view
    upstream = max((each for parent in parents for each in parent.versions.values()), default=0)
    return Verdict(was, now, renames, change, columns, upstream, generation, is_frozen)


def going_forward(verdict: Verdict) -> Verdict:
    """It keeps its generations, so that nothing which reads it is reset either."""
    if not (was := verdict.was):
        return verdict
    allowed = verdict.generation if verdict.change else was.allowed
    now = verdict.now._replace(
        generation=was.generation, changed=was.changed, allowed=allowed, uneven=was.uneven
    )
    return verdict._replace(now=now, is_forward=True)


def affected(was: Definition, now: Definition, parents: Sequence[Definition]) -> set[str] | None:
    """The columns that its own edit, and its parents' later changes, can affect. None for its rows."""
    upstream = {name for parent in parents for name in was.changes_in(parent)}
    if "" in upstream:
        return None
    if (was.body, was.rules) == (now.body, now.rules) and (not upstream or now.rules.kind == Kind.SHORTCUT):
        return upstream
    tables = {(each.schema.lower(), each.name.lower()) for each in now.reads}
    columns = changed_columns([*chain(*was.body)], [*chain(*now.body)], upstream, tables, now.language)
    if columns is None or _apart_from(was.rules, columns) != _apart_from(now.rules, columns):
        return None
    keys = [now.rules.keys.get("Primary key", ()), *now.rules.keys.get("Unique keys", ()), *now.rules.hashed]
    return None if any(name.lower() in columns for name in chain(*keys)) else columns


def _apart_from(rules: Rules, columns: Collection[str]) -> Rules:
    others = {
        key: [n for n in rules.keys.get(key, ()) if n.lower() not in columns] for key in _ABOUT_ONE_COLUMN
    }
    return rules._replace(keys={**rules.keys, **others})


def _renames(declared: Declared, was: Definition | None, parents: Sequence[Definition]) -> dict[str, str]:
    """Those inherited from what it reads, those that a Source's columns show, and those declared."""
    renames = {new: old for parent in parents for new, old in parent.renamed.items()}
    if isinstance(declared, Stored):
        before = {origin: name for name, origin in was.origins.items()} if was else {}
        own = {name: before[origin] for name, origin in declared.origins.items() if origin in before}
        own |= declared.header.former_names
        # A name that the object has already is no rename: two columns that swap names change their meaning.
        taken = names(was.columns) if was else ()
        renames |= {new: old for new, old in own.items() if new not in (old, *taken)}
    return renames


def _is_redefined(was: Definition, now: Definition, renames: Mapping[str, str]) -> bool:
    if now.rules not in (was.rules, renamed(was.rules, renames)) or len(was.body) != len(now.body):
        return True
    pairs = zip(was.body, now.body, strict=True)
    return not all(same_but_for_renames(old, new, renames) for old, new in pairs)
