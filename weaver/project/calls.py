"""The programmables that an object calls, and what it comes to depend on through them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import TypeVar

from sqlglot import exp

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.errors import SqlError
from weaver.project.graph import Names, first_line
from weaver.project.model import Declared, Dependency, Document, Programmable, Table
from weaver.reading.files import file_hash
from weaver.sql.exec_texts import exec_texts, named_in_exec_texts
from weaver.sql.names import Read, trees
from weaver.sql.tokens import tokenize
from weaver.sql.tsql.nodes import is_bare
from weaver.sql.tsql.routines import routine_of

D = TypeVar("D", bound=Declared)


def called(texts: Iterable[str], programmables: Sequence[Programmable]) -> tuple[Programmable, ...]:
    """Those that the texts call, directly or not, each after the ones that it calls."""
    known, found = {each.id.local.casefold(): each for each in programmables}, dict[ObjectId, Programmable]()

    def visit(text: str, callers: Sequence[Programmable]) -> None:
        for each in _named(text, known):
            if each.id not in found and each not in callers:
                visit(each.text, [*callers, each])
                found[each.id] = each

    for text in texts if known else ():
        visit(text, [])
    return tuple(found.values())


def _named(text: str, known: Mapping[str, Programmable]) -> Iterator[Programmable]:
    tokens = tokenize(text)
    for run in exec_texts(text):
        with suppress(SqlError):
            yield from _named(run, known)
    for index, token in enumerate(tokens):
        is_qualified = tokens.word(index - 1) == "."
        schema, start = (tokens[index - 2].text, index - 2) if is_qualified else ("dbo", index)
        if token.is_name and (each := known.get(f"{schema}.{token.text}".casefold())):
            is_run = {"exec", "execute"} & {tokens.word(start - 1), tokens.word(start - 3)}
            if tokens.word(index + 1) == "(" if each.is_function else is_run:
                yield each


def _known(found: Iterable[tuple[str, ...]], item: str, names: Names) -> list[tuple[str, ...]]:
    return [each.id[1:] for parts in found if (each := names.ignoring_case(item, ".".join(parts)))]


def with_hidden_reads(routine: Programmable, names: Names) -> Programmable:
    """Add the objects that it names with no schema, which are those of its own, or in text that it runs."""
    id, found = routine.id, list[tuple[str, ...]]()
    with suppress(SqlError):
        parsed = (tree for each in routine_of(routine.text).statements for tree in trees(each.text, "tsql"))
        found += [(id.schema, t.name) for tree in parsed for t in tree.find_all(exp.Table) if is_bare(t)]
    known = _known([*found, *named_in_exec_texts(routine.text)], id.item, names)
    return routine._replace(reads=tuple(dict.fromkeys([*routine.reads, *known])))


def with_calls(
    declared: Declared,
    texts: Sequence[str],
    rules: Sequence[str],
    programmables: Sequence[Programmable],
    names: Names,
) -> Declared:
    """`texts` are the SQL that gives its rows, and `rules` are those of its checks."""
    if not (routines := called([*texts, *rules], programmables)):
        return declared
    own = [each for each in programmables if each.is_function]
    functions, of_rules = called(texts, own), called(rules, own)

    def dependencies(through: Sequence[Programmable]) -> tuple[Dependency, ...]:
        reads = (parts for each in through for parts in each.reads)
        lined = [Read(parts, first_line(declared)) for parts in reads]
        return names.dependencies(declared, lined, may_be_outside=True)

    hashes = [each.file_hash for each in dict.fromkeys([*functions, *of_rules])]
    declared = replace(
        declared,
        functions=functions,
        routines=routines,
        file_hash=file_hash("\0".join([declared.file_hash, *hashes])) if hashes else declared.file_hash,
        dependencies=tuple(dict.fromkeys([*declared.dependencies, *dependencies(functions)])),
        consulted=tuple(dict.fromkeys([*declared.consulted, *dependencies(of_rules)])),
    )
    return reading_through_functions(declared)


def reading_through_functions(declared: D) -> D:
    if not (declared.functions and isinstance(declared, Document)):
        return declared
    reads = dict.fromkeys(
        [*declared.body.reads, *(parts for each in declared.functions for parts in each.reads)]
    )
    return replace(declared, body=replace(declared.body, reads=tuple(reads)))


def _surely_read(declared: Declared) -> Iterator[tuple[str, ...]]:
    yield from (parts for each in declared.routines if not each.is_function for parts in each.reads)
    if isinstance(declared, Table) and declared.header.dependencies is None:
        yield from named_in_exec_texts(declared.body.text)


def _passed_on(declared: Declared) -> Iterator[tuple[str, ...]]:
    """Where a procedure runs text, any argument may be SQL. It may also be a message, so these count last."""
    texts = [each.text for each in declared.routines]
    if isinstance(declared, Table) and declared.header.dependencies is None and any(map(exec_texts, texts)):
        for text in (declared.body.text, *texts):
            yield from named_in_exec_texts(text, arguments_too=True)


def after_what_it_runs(objects: dict[ObjectId, Declared], names: Names) -> None:
    """Have each table load after what its procedures and EXEC texts name, unless that is loaded from it."""
    for find, id in product((_surely_read, _passed_on), objects):
        for parts in _known(find(objects[id]), id.item, names):
            read, table = ObjectId(id.item, *parts), objects[id]
            if isinstance(table, Table) and read in objects and read not in table.parents:
                above = reach([read], lambda each: objects[each].parents if each in objects else ())
                if id not in above:
                    objects[id] = replace(table, consulted=(*table.consulted, Dependency(read.local, read)))
