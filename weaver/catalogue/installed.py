"""Each target's own record of the definitions in it, `_.Installed`.

A row commits with the statements that install its object, so it is true even after a restore or a Build that
died. The catalogue holds a copy, and a signature shows whether the two still agree.
"""

from collections.abc import Sequence
from typing import NamedTuple

from weaver.basics.identity import ObjectId
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import DEFINITION, Definition, Estate
from weaver.catalogue.records import Codec
from weaver.engines.attachments import Attachment
from weaver.engines.inventory import Inventory, read_relation
from weaver.errors import CatalogueStateError, DatabaseError


class _SetAside(NamedTuple):
    attachments: tuple[Attachment, ...]


class Installed(NamedTuple):
    signature: str = ""
    definition: str | None = None  # encoded
    set_aside: tuple[Attachment, ...] = ()  # those of a view that a Build has dropped, and not yet made again


_SET_ASIDE = Codec("attachment list", _SetAside)
_ABOUT = "[Schema name] = {schema} and [Object name] = {name}"


def read_installed(target: Database, item: str, held: Inventory) -> dict[ObjectId, Installed]:
    found: dict[ObjectId, Installed] = {}
    query = "select [Schema name], [Object name], [Signature], [Definition], [Attachments] from _.Installed"
    for schema, name, signature, definition, aside in (
        target.read(query) if held.find(target.table("Installed")) else ()
    ):
        id = ObjectId(item, schema, name)
        more = (
            {"set_aside": _SET_ASIDE.decode(aside).attachments}
            if aside
            else {"signature": signature, "definition": definition}
        )
        found[id] = found.get(id, Installed())._replace(**more)
    return found


def recording(
    target: Database, id: ObjectId, definition: Definition | None, *, is_first: bool = False
) -> list[str]:
    """With no definition, the object is forgotten. A first record needs no DELETE, which may conflict."""
    forget = target.sql(f"delete from _.Installed where {_ABOUT}", schema=id.schema, name=id.name)
    if not definition:
        return [forget]
    row = _row(target, id, Signature=definition.signature, Definition=DEFINITION.encode(definition))
    return row if is_first else [forget, *row]


def setting_aside(target: Database, id: ObjectId, attachments: Sequence[Attachment]) -> list[str]:
    return (
        _row(target, id, Attachments=_SET_ASIDE.encode(_SetAside(tuple(attachments)))) if attachments else []
    )


def _row(target: Database, id: ObjectId, **values: str) -> list[str]:
    return target.inserts("Installed", [{"Schema name": id.schema, "Object name": id.name, **values}])


def disagreements(target: Database, estate: Estate, item: str) -> list[ObjectId]:
    """The objects that the target holds in another form than the catalogue says, or that only it knows."""
    known = {id: facts for id, facts in estate.objects.items() if id.item == item}
    expected = {id: facts.signature for id, facts in known.items() if facts.certified and facts.signature}
    if not expected:
        return []  # it was built in an earlier format
    try:
        rows = target.read(
            "select [Schema name], [Object name], [Signature] from _.Installed where [Signature] is not null"
        )
    except DatabaseError as error:
        if error.transient or target.attempt(
            lambda session: read_relation(session, target.table("Installed"))
        ):
            raise
        rows = []
    held = {ObjectId(item, schema, name): signature for schema, name, signature in rows}
    return sorted([*(id for id in expected if held.get(id) != expected[id]), *(held.keys() - known.keys())])


def require_agreement(target: Database, estate: Estate, item: str) -> None:
    """An object that only the target knows is no obstacle: no run uses it."""
    if differing := [id for id in disagreements(target, estate, item) if id in estate.objects]:
        raise CatalogueStateError(disagreement(target.name, differing[0]))


def disagreement(target: str, id: ObjectId) -> str:
    return (
        f"Warehouse/{target} and the catalogue disagree on how {id.local} was built, as they do after one of "
        "them is restored. Run weaver build."
    )
