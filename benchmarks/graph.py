"""Many small keyed tables, in ten layers with two parents each, are loaded again unchanged."""

import statistics
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import WEAVER, Contender, agree, call, race, show, weaver_project

LAYERS = 10
EARLIER_RUNS = 1000
SEED = """
    create schema feed;
    create table feed.seed as select cast(id as integer) as id, id as v from range(10) as n(id)"""


def _models(width: int, refer: Callable[[str], str], seed: str = "feed.seed") -> dict[str, str]:
    models = {f"t0_{n}": f"select id, v + {n} as v from {seed}" for n in range(width)}
    for layer in range(1, LAYERS):
        for n in range(width):
            a, b = (refer(f"t{layer - 1}_{parent % width}") for parent in (n, n + 1))
            models[f"t{layer}_{n}"] = (
                f"select a.id, a.v + b.v as v from {a} as a join {b} as b on b.id = a.id"
            )
    return models


def _weaver(folder: Path, width: int, name: str = "Weaver Functions", *, is_auto: bool = False) -> Contender:
    """`auto` tables follow only managed ones, so they get one more table, which is loaded in full."""
    models = _models(width, lambda model: f"core.{model}", "core.seed" if is_auto else "Source.feed.seed")
    header = f"Primary key: id\nIncremental: {'auto' if is_auto else 'false'}"
    seed = {"core.seed": ("Primary key: id", "select id, v from Source.feed.seed")} if is_auto else {}
    weaver_project(folder, {f"core.{model}": (header, query) for model, query in models.items()} | seed)
    files = folder / ".weaver"
    weaver = Contender(
        name, folder, lambda round: [*WEAVER, "load"], files / "Source.duckdb", files / "Bench.duckdb"
    )
    weaver.sql(weaver.source, SEED)
    call([*WEAVER, "build"], folder)
    call(weaver.command(0), folder)
    return weaver


def against_peers(folder: Path, rounds: int) -> None:
    others = [
        peers.sqlmesh(folder / "sqlmesh", _models(20, lambda model: f"core.{model}")),
        peers.dbt(folder / "dbt", _models(20, lambda model: f"{{{{ ref('{model}') }}}}")),
    ]
    for each in others:
        each.sql(each.source, SEED)
        call(each.command(0), each.folder)
    auto = _weaver(folder / "auto", 20, "Weaver Functions, auto", is_auto=True)
    contenders = [auto, _weaver(folder / "weaver", 20), *others]
    medians = race(contenders, rounds, lambda each, round: None)
    last = " union all ".join(f"select id, v from core.t{LAYERS - 1}_{n}" for n in range(20))
    agree(
        {
            each.name: each.sql(each.target, f"select count(*), sum(id * v) from ({last})")
            for each in contenders
        }
    )
    show("200 ten-row tables are loaded again unchanged", medians, auto.name)


def _add_history(weaver: Contender) -> None:
    """Copies of the one real run under new IDs and numbers, since real runs would take an hour."""
    copies = f'cross join range(1, {EARLIER_RUNS + 1}) as copies(n) where "Workflow ID" = {{run}} order by n'
    catalogue = weaver.target.with_name("Catalogue.duckdb")
    [[run, number]] = weaver.sql(
        catalogue, """select "Workflow ID", "Workflow number" from _.Workflow where Kind = 'load'"""
    )
    renamed = 'md5(cast(n as varchar)) as "Workflow ID"'

    def copy(file: Path, table: str, counter: str, step: int = 1) -> None:
        rows = f'select t.* replace ({renamed}, "{counter}" + {step} * n as "{counter}") from _.{table} as t'
        weaver.sql(file, f"insert into _.{table} {rows} {copies.format(run=repr(run))}")

    for table in ("Workflow", "WorkflowEvent"):
        copy(catalogue, table, "Workflow number", 2)
    copy(catalogue, "BookmarkHistory", "Fence number")
    copy(weaver.target, "Receipt", "Fence number")
    last = f"{number} + {2 * EARLIER_RUNS}"
    weaver.sql(catalogue, f'update _.Gate set "Workflow number" = {last} + 1, "Oldest live number" = {last}')
    weaver.sql(weaver.target, f'update _.Fence set "Fence number" = "Fence number" + {EARLIER_RUNS}')


def growth(folder: Path, rounds: int) -> None:
    small, large = _weaver(folder / "small", 20, "200 nodes"), _weaver(folder / "large", 200, "2,000 nodes")
    old = _weaver(folder / "old", 20, f"200 nodes after {EARLIER_RUNS:,} runs")
    _add_history(old)
    nodes = {small.name: 200, large.name: 2000, old.name: 200}
    medians = race([small, large, old], rounds, lambda each, round: None)
    show(
        "Load, for each node",
        {name: 1000 * medians[name] / nodes[name] for name in medians},
        small.name,
        "ms",
    )
    for command in ("check", "build"):
        times = {each.name: [each.time([*WEAVER, command]) for _ in range(rounds)] for each in (small, large)}
        show(
            f"An unchanged project: {command}",
            {name: statistics.median(t) for name, t in times.items()},
            small.name,
        )
