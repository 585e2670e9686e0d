"""The simulated estate, installed with the product's own catalogue tables and load programs.

    Feed.Sack      -> Grain.Sack (keyed, with deletes) -+-> Sales.Movement (append-only)
    Feed.Delivery  -> Grain.Delivery (append-only) -----+-> Sales.Stock (keyed; reads both)

Sales is in a Warehouse of its own, and follows `Row update datetime` with its bookmarks.
"""

from typing import NamedTuple

from tests.simulation.warehouse import DIALECT, Warehouses, image_of
from tests.simulation.world import EPOCH
from weaver.basics.identity import ObjectId
from weaver.basics.inputs import Input, Upset
from weaver.basics.states import Deletes, Kind, Result, Task
from weaver.catalogue import definitions, tables
from weaver.catalogue.database import Database
from weaver.catalogue.definitions import Definition, Rules
from weaver.catalogue.migrations import latest_format
from weaver.program import rejects
from weaver.program import variables as v
from weaver.program.inputs import INPUT
from weaver.program.ledger import FENCE, RECEIPT, Ledger
from weaver.program.load import load_program
from weaver.program.steps import Assign, Program, substitute
from weaver.program.target import Target
from weaver.project.header.documents import TableHeader
from weaver.project.model import Table
from weaver.sql.statements import Body
from weaver.sql.types import INT, START_OF_TIME, Column, TableName

SACK, DELIVERY = ObjectId("Mill", "Grain", "Sack"), ObjectId("Mill", "Grain", "Delivery")
MOVEMENT, STOCK = ObjectId("Shop", "Sales", "Movement"), ObjectId("Shop", "Sales", "Stock")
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
}


def _inputs(load):
    return tuple(Input(id, id.item, (Upset.RESTORE, Upset.REFILL)) for id in load.parents)


def _target(id, load):
    table = Table(
        id=id,
        path="",
        file_hash="",
        body=Body("", (), ()),
        header=TableHeader.model_construct(primary_key=load.key, incremental=True),
        inputs=_inputs(load),
        deletes=Deletes.DELETED_KEYS if load.deleted_keys else None,
    )
    return Target(table, TableName(*id), tuple(Column(name, INT) for name in load.columns.split()))


def _program(target, load):
    columns = rejects.staging_columns(target, DIALECT)
    body = DIALECT.stage("staging", columns, f"select *, null from ({load.query})")
    if load.deleted_keys:
        body += DIALECT.stage("keys", target.key, load.deleted_keys)
    return Program(Task.LOAD, steps=load_program(target, DIALECT, body))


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
        DIALECT.create_table(TableName("Shop", "_", "Input"), INPUT),
    ]
    defined = []
    for id, load in LOADS.items():
        target, ledger = _target(id, load), Ledger(DIALECT, id, id.item)
        reset = ledger.append({v.FENCE: 0, v.OUTCOME: Result.RESET, v.BOOKMARK: START_OF_TIME})
        local += [*DIALECT.create_target(target), DIALECT.create_table(DIALECT.fence(target.name), FENCE)]
        local += [ledger.create_fence(), substitute(reset.sql, lambda _: "null")]
        facts = definitions.Facts(
            Kind.TABLE,
            load.parents,
            target.table.load,
            retries=load.retries,
            timeout=load.timeout,
            inputs=_inputs(load),
        )
        defined.append(definitions.certified_row(id, facts, UNUSED, (_program(target, load))))
    count = Assign([v.VIOLATIONS], ["count(*)"], f"from {quoted(STOCK)} where Weight < 0")
    facts = definitions.Facts(Kind.ASSUMPTION, [STOCK])
    defined.append(
        definitions.certified_row(ASSUMPTION, facts, UNUSED, (Program(Task.ASSUMPTION, steps=[count])))
    )
    return image_of([*central, *catalogue.inserts("Definition", defined)]), image_of(local)
