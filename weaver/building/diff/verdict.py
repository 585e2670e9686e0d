"""Whether an object's definition has changed since it was built: in itself, or through what it reads."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from weaver.building.change import Classification
from weaver.building.diff.definitions import renamed
from weaver.building.snapshot import Found
from weaver.catalogue.definitions import Definition
from weaver.project.model import Declared, Stored, View
from weaver.sql.names import same_but_for_renames
from weaver.sql.types import names


class Verdict(NamedTuple):
    was: Definition | None  # as it was last built
    now: Definition  # without its columns and its SQL, which are not known yet
    renames: Mapping[str, str]  # new -> old
    change: Classification | None  # CHANGED or IMPACTED
    upstream: int  # the latest generation among its parents
    generation: int  # this Build's
    is_frozen: bool  # a view with Prohibit rebuild, which keeps the query that it was built with


def judge(
    declared: Declared, found: Found, now: Definition, parents: Sequence[Definition], generation: int
) -> Verdict:
    was, change = found.definition, None
    upstream = max((parent.generation for parent in parents), default=0)
    renames = _renames(declared, was, parents)
    if was and _is_redefined(was, now, renames):
        change = Classification.CHANGED
    elif was and upstream > was.generation:
        change = Classification.IMPACTED
    # An object with no record was wiped or moved, so whatever still reads it has to start again too.
    own = was.generation if was and not change else generation
    now = now._replace(generation=own, renamed={**(was.renamed if was else {}), **renames})
    is_protected = isinstance(declared, View) and declared.header.prohibit_rebuild
    is_frozen = is_protected and change == Classification.CHANGED and found.is_built_view
    return Verdict(was, now, renames, change, upstream, generation, is_frozen)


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
