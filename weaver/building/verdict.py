"""Whether an object's definition has changed since it was built: in itself, or through what it reads."""

from collections.abc import Mapping
from typing import NamedTuple

from weaver import __version__
from weaver.basics.identity import ObjectId
from weaver.building.compile.compiler import Compiler
from weaver.building.definition import Definition, body_of, digest, rules_of, settings_of
from weaver.project.model import Declared, Stored
from weaver.sql.names import same_but_for_renames
from weaver.sql.types import names

_REASONS = {"changed": "its definition changed", "impacted": "something that it reads changed"}


class Verdict(NamedTuple):
    was: Definition | None  # as it was last built
    now: Definition  # its columns and query are filled in once they are known
    renames: Mapping[str, str]  # new -> old
    change: str | None  # "changed" or "impacted"
    upstream: int  # the latest generation among its parents
    generation: int  # this Build's
    is_current: bool = False  # whether the SQL that is installed is what would be generated now

    @property
    def reasons(self) -> list[str]:
        return [_REASONS[self.change]] if self.change else []

    def impact_readers(self) -> None:
        self.now.generation = self.generation


class Verdicts:
    """Objects are judged producers first, and each is `settled` before its consumers are judged."""

    def __init__(self, compiler: Compiler, installed: Mapping[ObjectId, Definition]) -> None:
        self._compiler, self._installed = compiler, installed
        self._latest = dict(installed)
        self._generation = 1 + max((each.generation for each in installed.values()), default=0)

    def judge(self, declared: Declared) -> Verdict:
        was, now = self._installed.get(declared.id), self._definition(declared)
        parents = [self._latest[each] for each in declared.parents if each in self._latest]
        upstream = max((parent.generation for parent in parents), default=0)
        renames, change = _renames(declared, was, parents), None
        if was and _is_redefined(was, now, renames):
            change = "changed"
        elif was and upstream > was.generation:
            change = "impacted"
        # One that was wiped or moved has no past, and whatever still reads it has to start again.
        now.generation = was.generation if was and not change else self._generation
        is_current = bool(was and not change and was.inputs == now.inputs)
        return Verdict(was, now, renames, change, upstream, self._generation, is_current)

    def settle(self, id: ObjectId, verdict: Verdict) -> None:
        was, now = verdict[:2]
        now.renamed = {**(was.renamed if was else {}), **verdict.renames}
        if columns := {*names(now.columns), *now.rules.identity, *(key[0] for key in now.rules.hashed)}:
            now.renamed = {new: old for new, old in now.renamed.items() if new in columns}
        self._latest[id] = now

    def _definition(self, declared: Declared) -> Definition:
        compiler = self._compiler
        name = compiler.shapes.physical(declared.id)
        rules, body = rules_of(declared), body_of(declared, compiler.project.dialect)
        reads = [each for each in compiler.reads(declared) if each != name]
        engines = [compiler.dialect.name, *compiler.source_engines(declared)]
        seen = [compiler.visible_columns(declared, each) for each in reads]
        inputs = digest([__version__, engines, name, rules, body, settings_of(declared), seen])
        return Definition(
            rules, body, reads, inputs, declared.origins if isinstance(declared, Stored) else {}
        )


def _renames(declared: Declared, was: Definition | None, parents: list[Definition]) -> dict[str, str]:
    """As inherited from what it reads, as a Source's lineage shows, and as declared."""
    renames = {new: old for parent in parents for new, old in parent.renamed.items()}
    if isinstance(declared, Stored):
        before = {origin: name for name, origin in was.origins.items()} if was else {}
        own = {name: before[origin] for name, origin in declared.origins.items() if origin in before}
        # A name that the object has already is no rename: two columns that swap names change their meaning.
        taken = names(was.columns) if was else ()
        renames |= {
            new: old for new, old in (own | declared.header.former_names).items() if new not in (old, *taken)
        }
    return renames


def _is_redefined(was: Definition, now: Definition, renames: Mapping[str, str]) -> bool:
    if now.rules not in (was.rules, was.rules.under(renames)) or len(was.body) != len(now.body):
        return True
    return not all(
        same_but_for_renames(old, new, renames) for old, new in zip(was.body, now.body, strict=True)
    )
