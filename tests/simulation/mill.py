"""The simulated estate, installed with the product's own catalogue tables and load programs.

    Feed.Sack      -> Grain.Sack (keyed, with deletes) -+-> Sales.Movement (append-only)
    Feed.Delivery  -> Grain.Delivery (append-only) -----+-> Sales.Stock (keyed; reads both)
    Feed.Sack      -> Grain.Bin (full) -+-> Grain.Size (auto)
                                        +-> Sales.Traffic (auto; reads Grain.Delivery too)

Sales is in a Warehouse of its own, and follows `Row update datetime` with its bookmarks.
"""

import re
from types import SimpleNamespace
from typing import NamedTuple

from tests.simulation.warehouse import DIALECT, Warehouses, image_of
from tests.simulation.world import EPOCH
from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input, Upset
from weaver.basics.states import Deletes, Kind, Result, Task
from weaver.building.compile.following import Reading
from weaver.building.compile.tracing import trace
from weaver.catalogue import definitions, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition, Rules
from weaver.catalogue.migrations import latest_format
from weaver.engines.bodies.native import NativeBodies
from weaver.program import rejects
from weaver.program import variables as v
from weaver.program.feeds import feed_table
from weaver.program.inputs import INPUT
from weaver.program.ledger import FENCE, RECEIPT, Ledger
from weaver.program.load import Queries, load_program
from weaver.program.steps import Assign, Program, substitute
from weaver.program.target import Target
from weaver.project.header.documents import TableHeader
from weaver.project.model import Table
from weaver.sql.statements import Body
from weaver.sql.types import INT, START_OF_TIME, Column, Relation, TableName
from weaver.tracing.survey import Survey

SACK, DELIVERY = ObjectId("Mill", "Grain", "Sack"), ObjectId("Mill", "Grain", "Delivery")
MOVEMENT, STOCK = ObjectId("Shop", "Sales", "Movement"), ObjectId("Shop", "Sales", "Stock")
BIN, SIZE = ObjectId("Mill", "Grain", "Bin"), ObjectId("Mill", "Grain", "Size")
TRAFFIC = ObjectId("Shop", "Sales", "Traffic")
ASSUMPTION = ObjectId("Shop", "Sales", "Stocked")
FEED_SACK, FEED_DELIVERY = ObjectId("Mill", "Feed", "Sack"), ObjectId("Mill", "Feed", "Delivery")


UNUSED = Definition(Rules(Kind.TABLE), [])  # only a Build reads a definition


def quoted(id):
    return DIALECT.table(TableName(*id))


class Load(NamedTuple):
    columns: str
    query: str
    key: tuple[str, ...] = ()
    parents: tuple[ObjectId, ...] = ()
    deleted_keys: str | None = None
    retries: int | None = None
    timeout: float | None = None
    incremental: bool | str = True


_SINCE, _STAMP = v.SINCE, '"Row update datetime"'
LOADS = {
    SACK: Load(
        "Sack Weight",
        f"select Sack, Weight from {quoted(FEED_SACK)} where Changed > {_SINCE} and Weight is not null",
        key=("Sack",),
        deleted_keys=f"select Sack from {quoted(FEED_SACK)} where Changed > {_SINCE} and Weight is null",
    ),
    DELIVERY: Load(
        "Ticket Sack",
        f"""select Ticket, Sack from {quoted(FEED_DELIVERY)}
        where Arrived > {_SINCE} and Arrived <= {v.STARTED}""",
        timeout=150,
    ),
    MOVEMENT: Load(
        "Sack Weight Stamp",
        f"select Sack, Weight, {_STAMP} from {quoted(SACK)} where {_STAMP} > {_SINCE}",
        parents=(SACK,),
        retries=0,
    ),
    STOCK: Load(
        "Sack Weight Deliveries",
        f"""select s.Sack, s.Weight, count(d.Ticket)
        from {quoted(SACK)} as s left join {quoted(DELIVERY)} as d on d.Sack = s.Sack
        group by s.Sack, s.Weight having max(s.{_STAMP}) > {_SINCE} or max(d.{_STAMP}) > {_SINCE}""",
        key=("Sack",),
        parents=(SACK, DELIVERY),
    ),
    BIN: Load(
        "Sack Weight",
        f"select Sack, Weight from {quoted(FEED_SACK)} where Weight is not null",
        key=("Sack",),
        incremental=False,
    ),
    SIZE: Load(
        "Weight Sacks",
        "select Weight, count(*) as Sacks from Mill.Grain.Bin as b group by Weight",
        key=("Weight",),
        parents=(BIN,),
        incremental="auto",
    ),
    TRAFFIC: Load(
        "Weight Deliveries",
        """select b.Weight, count(*) as Deliveries
        from Mill.Grain.Bin as b join Mill.Grain.Delivery as d on d.Sack = b.Sack group by b.Weight""",
        key=("Weight",),
        parents=(BIN, DELIVERY),
        incremental="auto",
    ),
}
AUTO = (SIZE, TRAFFIC)


def in_sqlite(query):
    """The query of an `auto` table has to name tables in three parts, which SQLite does not."""
    return re.sub(r'(?<!")Mill\.Grain\.\w+', r'"\g<0>"', query)


class _Bodies(NativeBodies):
    def _marked(self, statement, given):
        return in_sqlite(super()._marked(statement, given))


def _tracing(target, load, relations):
    survey = Survey(load.query, "duckdb", target.name.database, lambda name: name)
    inputs = {name: Input(ObjectId(*name), name.database) for name in survey.inputs}
    followers = SimpleNamespace(reading=lambda _: Reading(survey, inputs, [], set()))
    tracing = trace(
        target, followers, _Bodies(DIALECT, target.name.database, None, None), DIALECT, relations.get
    )
    assert not tracing.untraced, tracing.following
    return tracing


def _inputs(load):
    return tuple(
        Input(id, id.item, (Upset.RESTORE, Upset.REFILL)) for id in load.parents if load.incremental is True
    )


def _target(id, load):
    table = Table(
        id=id,
        path="",
        file_hash="",
        body=Body("", (), ()),
        header=TableHeader.model_construct(primary_key=load.key, increments=load.incremental),
        fed=frozenset({"sack", "weight"} if id in (BIN, DELIVERY) else ()),
        inputs=_inputs(load),
        deletes=Deletes.DELETED_KEYS if load.deleted_keys else None,
    )
    return Target(table, TableName(*id), tuple(Column(name, INT) for name in load.columns.split()))


def _program(target, load, tracing):
    columns = rejects.staging_columns(target, DIALECT)
    body = DIALECT.stage("staging", columns, f"select *, null from ({in_sqlite(load.query)})")
    if load.deleted_keys:
        body += DIALECT.stage("keys", target.key, load.deleted_keys)
    return Program(Task.LOAD, steps=load_program(target, DIALECT, Queries(body), tracing))


def install():
    """The images of the catalogue and of the two targets, as a Build would leave them."""
    server = Warehouses(None, {})
    catalogue = Database(server, "Catalogue")
    gate = {
        "Format version": latest_format(),
        "Workflow number": 0,
        "Oldest live number": 0,
        "Pruned datetime": EPOCH,
    }
    bound = [{"Item name": name, "Target name": name} for name in ("Mill", "Shop")]
    own = ("Installation", "Definition", "Workflow", "WorkflowEvent", "BookmarkHistory", "Gate")
    own += ("TableDictionary",)
    central = [each for name in own for each in tables.create_table(catalogue, name, tables.TABLES[name])]
    central += [*catalogue.inserts("Gate", [gate]), *catalogue.inserts("Installation", bound)]
    local = [
        f"create table {quoted(FEED_SACK)} (Sack, Weight, Changed)",
        f"create table {quoted(FEED_DELIVERY)} (Ticket, Sack, Arrived)",
        *(DIALECT.create_table(TableName(name, "_", "Receipt"), RECEIPT) for name in ("Mill", "Shop")),
        *(DIALECT.create_table(TableName(name, "_", "Input"), INPUT) for name in ("Mill", "Shop")),
    ]
    defined, relations = [], {}
    for id, load in LOADS.items():
        target, ledger = _target(id, load), Ledger(DIALECT, id, id.item)
        reset = ledger.append({v.FENCE: 0, v.OUTCOME: Result.RESET, v.BOOKMARK: START_OF_TIME})
        local += [*DIALECT.create_target(target), DIALECT.create_table(DIALECT.fence(target.name), FENCE)]
        local += [ledger.create_fence(), substitute(reset.sql, lambda _: "null")]
        relations[target.name] = Relation(target.name, target.stored(signed=False))
        if feed := feed_table(target):
            relations[feed.name] = feed
            local.append(DIALECT.create_table(feed.name, feed.columns))
        tracing = _tracing(target, load, relations) if id in AUTO else None
        facts = definitions.Facts(
            Kind.TABLE,
            load.parents,
            target.table.load,
            retries=load.retries,
            timeout=load.timeout,
            inputs=_inputs(load),
            following=tracing and tracing.following,
        )
        defined.append(definitions.certified_row(id, facts, UNUSED, _program(target, load, tracing)))
    count = Assign([v.VIOLATIONS], ["count(*)"], f"from {quoted(STOCK)} where Weight < 0")
    facts = definitions.Facts(Kind.ASSUMPTION, [STOCK])
    defined.append(
        definitions.certified_row(ASSUMPTION, facts, UNUSED, (Program(Task.ASSUMPTION, steps=[count])))
    )
    return image_of([*central, *catalogue.inserts("Definition", defined)]), image_of(local)
