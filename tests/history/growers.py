"""A source of growers, and a table that keeps their history."""

from tests.support.estate import node_of

OUTSIDE = "Dependencies: []\n"
SCHEMA = "Schema: {No: int, Name: varchar(20), Town: varchar(20)}"
BODY = "select No, Name, Town from Feed.Grower"
HISTORY = "Core.Grower_History"


def declare(estate, more="", schema=SCHEMA, body=BODY):
    estate.table("Core.Grower", f"{OUTSIDE}Primary key: No\nHistory: true\n{schema}\n{more}", body)


def start(estate, more="", schema=SCHEMA, body=BODY):
    """Two growers, built and loaded."""
    estate.feed(
        "Grower",
        "No int, Name varchar(30), Town varchar(30), Acres int, Changed datetime2(6)",
        "(1, 'Ash', 'Ely', 10, '2020-01-01'), (2, 'Birch', 'Rye', 20, '2020-01-01')",
    )
    declare(estate, more, schema, body)
    estate.build()
    estate.loaded("Core.Grower")


def change(estate, sql, **options):
    estate.query(sql)
    node = node_of(estate.load(**options), "Core.Grower")
    assert node.status == "succeeded", node.messages
    return node


def move(estate, town, number=1, **options):
    return change(estate, f"update Feed.Grower set Town = '{town}' where No = {number}", **options)


def versions(estate, columns="Town, [Ended by]", number=1):
    return estate.query(f"select {columns} from {HISTORY} where No = {number} order by Version")
