"""A full table of sacks, and readers that follow its stamps."""

import weaver
from tests.support.building import feed_sacks, load_all

SACK = "Primary key: Id\nDependencies: []"


def sacks(estate, body="select Id, Crop from Feed.Sack", *more):
    estate.table("Grain.Sack", "\n".join([SACK, *more]), body)


def follower(estate, name, *more, stamp="insert", parent="Grain.Sack", columns="Id", item="Mill"):
    body = f"select {columns} from {parent} where [Row {stamp} datetime] > {{{{DELTA_CUTOFF}}}}"
    estate.table(name, "\n".join(["Incremental: true", *more]), body, item)


def start(estate):
    """`Grain.Sack` and its append-only reader `Grain.Log` each hold sacks 1 and 2."""
    feed_sacks(estate)
    sacks(estate)
    follower(estate, "Grain.Log")
    estate.build()
    load_all(estate)


def ids(estate, name, warehouse=None):
    return [id for (id,) in estate.query(f"select Id from {name} order by Id", warehouse)]


def findings(**options):
    return {
        (each.object_id.rpartition("/")[2], each.code): each.message
        for each in weaver.health(**options).findings
    }


def messages(report, name):
    return " ".join(
        note.message for node in report.nodes if node.logical_id.endswith(name) for note in node.messages
    )
