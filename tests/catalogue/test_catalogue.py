"""The catalogue, as someone who knows Weaver's would query it."""

import hashlib

import pytest

import weaver
from tests.support.building import assert_settled
from tests.support.estate import on
from weaver.engines.inventory import Inventory

ITEM = "Item type, Item name"
OBJECT = f"{ITEM}, Schema name, Object name"
TIMING = "Started datetime, Completed datetime, Duration milliseconds"
PROSE = "Description, Description reference"
COLUMNS = {
    "Bookmark": f"{OBJECT}, Bookmark datetime",
    "LoadStatus": f"{OBJECT}, Workflow ID, Result, {TIMING}",
    "LoadStatistic": f"""Load statistic SK, Workflow ID, {OBJECT}, {TIMING}, Rows read, Rows inserted,
        Rows updated, Rows deleted, Rows rejected, Is reload, Is static skip""",
    "TestStatus": f"{OBJECT}, Test type, Workflow ID, Result, {TIMING}, Failure count",
    "Log": f"""Log SK, Workflow ID, Task type, Target type, Target name, Schema name, Object name, Result,
        {TIMING}, Message, Details""",
    "Installation": f"""{ITEM}, Workspace name, Workspace GUID, Target name, Target item GUID,
        Weaver version, Signature""",
    "Registry": f"{OBJECT}, Object type, Object role, Signature, Build datetime",
    "Dependency": f"""{ITEM}, Referencing schema name, Referencing object name, Dependency reference,
        Referenced item type, Referenced item name, Referenced schema name, Referenced object name,
        Signature""",
    "Shortcut": f"""{ITEM}, Shortcut ID, Schema name, Object name, Shortcut type, Target type,
        Target item type, Target item name, Target schema name, Target object name, Target workspace name,
        Signature""",
    "SchemaDictionary": f"{ITEM}, Schema name, {PROSE}, Signature",
    "TableDictionary": f"""{OBJECT}, Object type, {PROSE}, Lineage, Lineage reference, Primary key,
        Not null columns, Identity column, Comparison columns, Is incremental, Is static, Prohibit rebuild,
        Signature""",
    "ColumnDictionary": f"{OBJECT}, Column name, {PROSE}, Is identity, Signature",
    "KeyDictionary": f"{OBJECT}, Key type, Column set, Signature",
    "ForeignKeyDictionary": f"""{ITEM}, Foreign schema name, Foreign object name, Foreign column set,
        Primary item type, Primary item name, Primary schema name, Primary object name, Primary column set,
        Signature""",
    "TestDictionary": f"{OBJECT}, Test type, {PROSE}, Primary key, Signature",
}
AUDIT = "Row insert datetime, Row update datetime, Row delete datetime"
SACK = """
    Primary key: Farm, Id
    Unique keys: [Tag]
    Not null: [Tag]
    Identity: Sack key
    Incremental: true
    Column notes:
      Tag: The miller's mark, in Zoë's hand.
"""


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_build_publishes_weavers_tables_and_rows(estate):
    estate.table("Grain.Sack", SACK, "select 1 as Farm, 2 as Id, 'x' as Tag")
    estate.view("Grain.Stock", "select Tag from Grain.Sack")
    estate.document(
        "Test", "Grain.Same", "Primary key: Tag", "select Tag from Grain.Stock; select 'x' as Tag"
    )
    estate.build()

    found = {r.name.name.lower(): r.columns for r in Inventory(estate.server).relations(estate.catalogue)}
    for name, listed in COLUMNS.items():
        wanted = [each.strip() for each in f"{listed}, {AUDIT}".split(",")]
        assert [column.name for column in found[name.lower()]] == wanted, name

    def published(table, *columns):
        query = f"select [{'], ['.join(columns)}] from [_].[{table}] where [Item name] = 'Mill'"
        return sorted(estate.query(query, estate.catalogue))

    assert published("Registry", "Object name", "Object type", "Object role") == [
        ("Load Grain.Sack", "Stored procedure", "Load"),
        ("Sack", "Table", "Data"),
        ("Stock", "View", "Data"),
        ("Test Grain.Same", "Stored procedure", "Test"),
    ]
    file = sha((estate.folder / "Warehouse/Mill/Grain.Sack.sql").read_text(encoding="utf-8"))
    signatures = dict(published("Registry", "Object name", "Signature"))
    assert [signatures["Sack"], signatures["Load Grain.Sack"]] == [sha(f"{file}\0{n}") for n in (1, 23)]
    keys = ("Primary key", "Not null columns", "Identity column", "Is incremental")
    assert published("TableDictionary", "Object name", *keys) == [
        ("Sack", "Farm, Id", "Tag", "Sack key", True),
        ("Stock", None, None, None, False),
    ]
    assert published("ColumnDictionary", "Column name", "Description", "Is identity") == [
        ("Sack key", None, True),
        ("Tag", "The miller's mark, in Zoë's hand.", False),
    ]
    assert published("KeyDictionary", "Key type", "Column set") == [
        ("Primary key", "Farm, Id"),
        ("Unique", "Tag"),
    ]
    assert published(
        "Dependency", "Referencing object name", "Dependency reference", "Referenced object name"
    ) == [
        ("Same", "Grain.Stock", "Stock"),
        ("Stock", "Grain.Sack", "Sack"),
    ]
    assert published("TestDictionary", "Test type", "Primary key") == [("Test", "Tag")]
    assert published("LoadStatus", "Object name", "Result") == [("Sack", "Pending"), ("Stock", "Succeeded")]
    assert published("TestStatus", "Test type", "Result") == [("Test", "Pending")]
    assert published("Installation", "Target name") == [(estate.target,)]
    assert_settled(estate)


@on("duckdb")
def test_what_a_later_release_or_weaver_itself_wrote_is_refused_with_the_remedy(estate):
    estate.table("Grain.One", "", "select 1 as Id")
    estate.build()
    later = """update _.Definition set Program = replace(Program, '{"format":', '{"format":9')"""
    estate.query(later, estate.catalogue)
    assert "Upgrade weaver-functions" in estate.load().nodes[0].messages[0].message

    estate.query("update _.WorkflowEvent set Event = 'future' where Event = 'claimed'", estate.catalogue)
    assert 'no EventKind "future". Upgrade' in estate.cli("runs", "show").stderr

    estate.query("update _.Gate set [Format version] = 99", estate.catalogue)
    for operation in (weaver.build, weaver.load, weaver.health, weaver.wipe):
        with pytest.raises(weaver.CatalogueStateError, match=r"format 99.* Upgrade"):
            operation()

    estate.query("drop table _.Gate", estate.catalogue)
    with pytest.raises(weaver.CatalogueStateError, match="Name an empty Warehouse"):
        weaver.build()
