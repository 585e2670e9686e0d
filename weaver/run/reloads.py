"""The reloads that are refused, since they would mislead a reader or erase protected history."""

import shlex
from collections.abc import Collection, Sequence

from weaver.basics.identity import ObjectId, find_object
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import NAMES, Estate
from weaver.catalogue.health import Reader
from weaver.errors import CommandError


def check_readers(estate: Estate, tables: set[ObjectId]) -> None:
    """A reload gives every row a new update time and identity, which would corrupt some of its readers."""
    for reader, facts in sorted(estate.objects.items()):
        if reader in tables or not facts.load or facts.strategy.is_rebuildable:
            continue
        for table in sorted(estate.tables_read(reader) & tables):
            appends = not facts.strategy.can_reread
            if appends or estate.objects[table].identity:
                harm = "would append its rows again" if appends else "would keep its old identities"
                raise CommandError(
                    f"Reloading {table} alone is refused: {reader} {harm}. "
                    f"Reload that too, with --descendants and the item Warehouse/{reader.item}.",
                    "reload",
                )


def check_consent(
    catalogue: Database, read: Reader, estate: Estate, tables: Collection[ObjectId], named: Sequence[str]
) -> None:
    """`named` are the values of --allow-drop."""
    allowed = {find_object(name, estate.objects) for name in named}
    rows = read(f"select {NAMES}, [Prohibit rebuild] from _.TableDictionary")
    protected = {ObjectId(*row[:3]) for row in rows if row[3]}.intersection(tables) - allowed
    at_risk = [
        id
        for id in sorted(protected)
        if not estate.objects[id].strategy.is_rebuildable and _has_rows(catalogue, estate, id)
    ]
    if at_risk:
        options = shlex.join(each for id in at_risk for each in ("--allow-drop", str(id)))
        raise CommandError(
            f"A reload would erase the history in {' and '.join(map(str, at_risk))}, "
            f"which Prohibit rebuild protects. Select fewer tables or, to go on, add: {options}",
            "allow_drop",
        )


def _has_rows(catalogue: Database, estate: Estate, id: ObjectId) -> bool:
    sql, name = catalogue.dialect, estate.targets.of(id)
    query = sql.first(1, f"1 as found from {sql.table(name)}")
    return bool(catalogue.server.attempt(name.database, lambda session: session.rows(query)))
