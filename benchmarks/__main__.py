"""Run the benchmarks: `python -m benchmarks [NAME…]`, from the repository's root."""

import os
import platform
import tempfile
from pathlib import Path

import click

from benchmarks import auto, extract, files, graph, history, merge, queue, site, tsql

BENCHMARKS = {
    "merge": merge.against_peers,
    "merge-growth": merge.growth,
    "graph": graph.against_peers,
    "graph-growth": graph.growth,
    "auto": auto.against_peers,
    "auto-growth": auto.growth,
    "auto-large": auto.large_change,
    "auto-feed": merge.feed_cost,
    "history": history.against_peers,
    "queue": queue.run,
    "queue-crowded": queue.crowded,
    "queue-fan-in": queue.fan_in,
    "extract": extract.run,
    "tsql": tsql.run,
    "files": files.large,
    "files-many": files.many,
    "site": site.run,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(1, 20))
def main(names: tuple[str, ...], rounds: int) -> None:
    """Time whole processes, with the contenders taking turns, and check that their results agree."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}; medians of {rounds}")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            BENCHMARKS[name](Path(folder), rounds)


main()
