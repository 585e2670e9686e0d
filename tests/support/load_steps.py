"""Short forms for tests of loads."""

from tests.support.estate import counts, node_of

NOW = "sysutcdatetime()"
WINDOW = "Changed > {{DELTA_CUTOFF}}"


def table(estate, name, body, schema=None, **keys):
    """A Table that reads only outside sources. `Primary_key="No"` gives the header key `Primary key`."""
    header = "".join(f"{key.replace('_', ' ')}: {value}\n" for key, value in keys.items())
    columns = "".join(f"  {column}\n" for column in schema or ())
    estate.table(name, f"Dependencies: []\n{header}" + (columns and f"Schema:\n{columns}"), body)


def refill(estate, name, values=None):
    estate.query(
        f"delete from Feed.{name}" + (f"; insert into Feed.{name} values {values}" if values else "")
    )


def numbers(last, first=1):
    """Rows of a number and a name."""
    return ", ".join(f"({n}, 'n{n}')" for n in range(first, last + 1))


def all_counts(report):
    """Each table's rows read, inserted, updated, deleted and rejected, by its object's name."""
    troubled = {
        n.logical_id: n.messages for n in report.nodes if n.status in ("failed", "blocked", "pending")
    }
    assert not troubled, troubled
    return {node.logical_id.rpartition(".")[2]: counts(node) for node in report.nodes}


def failure(estate, name, **options):
    """Load one table, which must fail and leave its rows and bookmark as they were. Gives the result."""

    def state():
        return sorted(estate.query(f"select * from {name}"), key=repr), estate.bookmark(name)

    before = state()
    node = node_of(estate.load(names=name, **options), name)
    assert node.status == "failed", node
    assert state() == before
    return node.rows


def has_table(estate, name):
    return estate.query(f"select case when object_id('{name}') is null then 0 else 1 end") == [(1,)]


def is_babelfish(estate):
    return estate.engine == "sqlserver" and "Babelfish" in estate.query("select @@version")[0][0]
