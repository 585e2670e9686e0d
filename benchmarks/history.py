"""A large keyed table takes a window of changes, keeps every version, and checks each row."""

from pathlib import Path

from benchmarks import peers
from benchmarks.harness import WEAVER, Contender, agree, call, race, show, weaver_project, write
from benchmarks.merge import BODY, COLUMNS, HEADER, ROWS, changes, sales

PLAIN, KEPT = "Weaver Functions, plain", "Weaver Functions, history and five checks"
_RULES = """
History: true
History time: changed
Checks:
  Amount is not negative: amount >= 0
  Customer is named: customer like 'customer %'
  Change is recent: changed > '2020-01-01'
  Status is known: {Rule: status in (select name from core.status), Otherwise: quarantine}
  Amount is usual: {Rule: amount < 1000, Otherwise: warn}"""
_STATUSES = """
    select concat(kind, ' ', value) as name
    from generate_series(0, 99) cross join (values ('state'), ('round')) as kinds (kind)"""
_VERSIONS = "select count(*), sum(amount), sum(id * length(status)), count(*) filter ({}) from {}"


def _weaver(folder: Path, name: str) -> Contender:
    tables = {"core.sale": (HEADER + (_RULES if name == KEPT else ""), BODY)}
    weaver_project(folder, tables | {"core.status": ("Primary key: name", _STATUSES)})

    def command(round: int) -> list[str]:
        return [*WEAVER, "load", *(["--name", "core.sale"] if round else [])]

    return Contender(name, folder, command, folder / ".weaver/Source.duckdb", folder / ".weaver/Bench.duckdb")


def _dbt(folder: Path) -> Contender:
    """Like the others, it is given only the window."""
    plain = peers.dbt(folder, {})
    config = "{{ config(target_schema='core', unique_key='id', strategy='timestamp', updated_at='changed') }}"
    window = f"select {COLUMNS} from feed.sale where day = (select max(day) from feed.sale)"
    write(folder, {"snapshots/sale.sql": f"{{% snapshot sale %}}\n{config}\n{window}\n{{% endsnapshot %}}"})
    command = ["snapshot" if each == "run" else each for each in plain.command(0)]
    return Contender("dbt snapshot", folder, lambda round: command, plain.source, plain.target, plain.python)


def _sqlmesh(folder: Path) -> Contender:
    window = f"select {COLUMNS} from feed.sale where day between @start_date and @end_date"
    return peers.sqlmesh(
        folder, {"sale": window}, kind="scd_type_2_by_time (unique_key id, updated_at_name changed)"
    )


def against_peers(folder: Path, rounds: int) -> None:
    for place, scattered in (("among the newest rows", False), ("all over the table", True)):
        within = folder / place.replace(" ", "-")
        plain, kept = (_weaver(within / str(number), name) for number, name in enumerate([PLAIN, KEPT]))
        sqlmesh, dbt = _sqlmesh(within / "sqlmesh"), _dbt(within / "dbt")
        for each in (plain, kept, sqlmesh, dbt):
            each.sql(each.source, f"create schema feed; create table feed.sale as {sales(0, ROWS, 0)}")
            if each in (plain, kept):
                call([*WEAVER, "build"], each.folder)
            call(each.command(0), each.folder)
        medians = race(
            [plain, kept, sqlmesh, dbt],
            rounds,
            lambda each, round, scattered=scattered: each.sql(each.source, changes(ROWS, round, scattered)),
        )
        agree(
            {
                each.name: each.sql(each.target, _VERSIONS.format(is_open, table))
                for each, is_open, table in [
                    (kept, '"Is current"', "core.sale_History"),
                    (sqlmesh, "valid_to is null", "core.sale"),
                    (dbt, "dbt_valid_to is null", "core.sale"),
                ]
            }
        )
        show(f"5 million rows take 10,000 inserts and 40,000 updates, {place}", medians, KEPT)
