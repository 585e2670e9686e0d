"""A source of sacks, and a table of each kind that checks them."""

from tests.support.estate import node_of

KNOWN = "Crop is known: {Rule: 'Crop in (select Name from Core.Crop)', Otherwise: quarantine}"
HEAVY = "Weighs something: Kilos > 0"
USUAL = "Weight is usual: {Rule: Kilos < 100, Otherwise: warn}"
_WINDOW = "from Feed.Sack where Changed > {{DELTA_CUTOFF}} and Gone ="
_COLUMNS = "select No, Crop, Kilos"
KINDS = {
    "full": ("Primary key: No", f"{_COLUMNS} from Feed.Sack where Gone = 0"),
    "replaced": ("", f"{_COLUMNS} from Feed.Sack where Gone = 0"),
    "incremental": ("Primary key: No\nIncremental: true", f"{_COLUMNS} {_WINDOW} 0\nselect No {_WINDOW} 1"),
    "append-only": ("Incremental: true", f"{_COLUMNS} {_WINDOW} 0"),
    "auto": ("Primary key: No\nIncremental: auto", f"{_COLUMNS} from Raw.Sack"),
}


def declare(estate, kind, *checks, more=""):
    header, body = KINDS[kind]
    listed = "".join(f"\n  {each}" for each in checks)
    outside = "" if kind == "auto" else "Dependencies: []"
    estate.table("Core.Sack", "\n".join([header, outside, more, f"Checks:{listed}" if checks else ""]), body)


def start(estate, kind, *checks, more=""):
    estate.feed("Sack", "No int, Crop varchar(9), Kilos int, Gone int, Changed datetime2(6)")
    estate.feed("Crop", "Name varchar(9)", "('Rye')")
    estate.table("Core.Crop", "Dependencies: []\nPrimary key: Name", "select Name from Feed.Crop")
    if kind == "auto":
        estate.table("Raw.Sack", f"Dependencies: []\n{KINDS['full'][0]}", KINDS["full"][1])
    declare(estate, kind, *checks, more=more)
    estate.build()


def put(estate, *rows, gone=0):
    """Each row is a number, a crop and a weight. It takes the place of any with that number."""
    values = ", ".join(f"({no}, '{crop}', {kilos}, {gone}, sysutcdatetime())" for no, crop, kilos in rows)
    numbers = ", ".join(str(row[0]) for row in rows)
    estate.query(f"delete from Feed.Sack where No in ({numbers}); insert into Feed.Sack values {values}")


def load(estate, **options):
    return node_of(estate.load(**options), "Core.Sack")


def held(estate, suffix="", columns="No, Crop, Kilos"):
    return sorted(estate.query(f"select {columns} from Core.Sack{suffix}"))


def failures(node):
    return {each.name: each.failures for each in node.checks}
