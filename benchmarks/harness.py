"""Contenders, and the race between them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
WEAVER = [sys.executable, "-m", "weaver"]
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}
# Each contender's own DuckDB opens its files, since the peers pin other versions.
_SQL = """
import duckdb, json, sys
with duckdb.connect(sys.argv[1], config={"autoinstall_known_extensions": False}) as database:
    rows = database.execute("set enable_progress_bar = false;" + sys.argv[2]).fetchall()
print(json.dumps(rows, default=str))
"""


@dataclass
class Contender:
    name: str
    folder: Path
    command: Callable[[int], Sequence[str | Path]]  # for a round, counted from 1
    source: Path  # the file that holds the schema `feed`
    target: Path
    python: str | Path = sys.executable
    settings: Mapping[str, str] = field(default_factory=dict)
    peak: int = 0  # the most memory that a round took, in KB

    def time(self, command: Sequence[str | Path]) -> float:
        with tempfile.TemporaryFile("w+") as output:
            started, settings = time.perf_counter(), environment(**self.settings)
            process = subprocess.Popen(command, cwd=self.folder, env=settings, stdout=output, stderr=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            seconds, self.peak = time.perf_counter() - started, max(self.peak, usage.ru_maxrss)
            if process.returncode:
                output.seek(0)
                raise SystemExit(f"{self.name} failed:\n{output.read()[-4000:]}")
        return seconds

    def sql(self, file: Path, text: str) -> list[list[object]]:
        file.parent.mkdir(parents=True, exist_ok=True)
        return json.loads(call([self.python, "-c", _SQL, file, text], self.folder))


def environment(**more: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("WEAVER_")}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
    return inherited | NO_TELEMETRY | more


def call(command: Sequence[str | Path], folder: Path, **settings: str) -> str:
    done = subprocess.run(command, cwd=folder, env=environment(**settings), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[:4]} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    return done.stdout


def race(
    contenders: Sequence[Contender], rounds: int, before: Callable[[Contender, int], object], first: int = 1
) -> dict[str, float]:
    """Median seconds. A first round warms the caches and is not counted."""
    times: dict[str, list[float]] = {each.name: [] for each in contenders}
    for round in range(first, first + rounds + 1):
        for each in contenders:
            before(each, round)
            times[each.name].append(each.time(each.command(round)))
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def agree(results: Mapping[str, object]) -> None:
    if len({json.dumps(result) for result in results.values()}) != 1:
        raise SystemExit(f"The results differ: {results}")


def show(title: str, medians: Mapping[str, float], against: str, unit: str = "s") -> None:
    print(f"\n{title}")
    for name, value in medians.items():
        print(f"  {name:<44} {value:8.2f} {unit:<2} {value / medians[against]:6.2f} × {against}", flush=True)


def show_peaks(contenders: Sequence[Contender]) -> None:
    print("  Peak memory: " + "; ".join(f"{each.name}, {each.peak / 1024:.0f} MB" for each in contenders))


def write(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(textwrap.dedent(text).lstrip("\n"))


def weaver_project(folder: Path, tables: Mapping[str, tuple[str, str]], settings: str = "") -> None:
    """`tables` gives each one's header and body."""
    place = "workspace: Bench\ncatalogue: Warehouse/Catalogue\ntargets: {Warehouse/Bench: Bench}"
    files = {"workspace-config.yml": f"{place}\n{settings}"}
    for name, (header, body) in tables.items():
        prose = "Description: A benchmark.\nLineage: Generated."
        files[f"Warehouse/Bench/{name}.sql"] = f"/*\nTable ID: {name}\n{prose}\n{header}\n*/\n{body}\n"
    write(folder, files)
