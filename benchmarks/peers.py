"""dbt, SQLMesh and dlt on DuckDB, each in an environment of its own under `.tools/`."""

import sys
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

from benchmarks.harness import ROOT, Contender, call, write

_PACKAGES = {"dbt": ["dbt-core<1.12", "dbt-duckdb"], "sqlmesh": ["sqlmesh"]}
_PACKAGES["dlt"] = ["dlt[duckdb,parquet]", "sqlalchemy", "connectorx", "psycopg[binary]", "numpy"]


def day(round: int) -> date:
    """SQLMesh only runs for days that it has not seen, so each round is one."""
    return date(2024, 1, 1) + timedelta(days=round)


def installed(name: str) -> Path:
    folder = ROOT / ".tools" / name
    if not (folder / "bin" / name).exists():
        call([sys.executable, "-m", "venv", folder], ROOT)
        call([folder / "bin/pip", "install", "--quiet", *_PACKAGES[name]], ROOT)
    return folder / "bin"


def dbt(folder: Path, models: Mapping[str, str], *, rebuilds: bool = False) -> Contender:
    tools, file = installed("dbt"), folder / "warehouse.duckdb"
    merge = "{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}"
    config = "{{ config(materialized='table') }}" if rebuilds else merge
    output = "{type: duckdb, path: warehouse.duckdb, schema: core, threads: 4}"
    write(folder, {f"models/{name}.sql": f"{config}\n{query}" for name, query in models.items()})
    write(
        folder, {"dbt_project.yml": "name: bench\nprofile: bench\nflags: {send_anonymous_usage_stats: false}"}
    )
    write(folder, {"profiles.yml": f"bench: {{target: local, outputs: {{local: {output}}}}}"})
    command = [tools / "dbt", "run", "--profiles-dir", ".", "--no-version-check"]
    return Contender("dbt", folder, lambda round: command, file, file, tools / "python")


def sqlmesh(
    folder: Path, models: Mapping[str, str], kind: str = "incremental_by_unique_key (unique_key id)"
) -> Contender:
    tools, file = installed("sqlmesh"), folder / "warehouse.duckdb"
    model = f"model (name core.{{}}, kind {kind});\n"
    write(folder, {f"models/{name}.sql": model.format(name) + query for name, query in models.items()})
    settings = f"""
        gateways: {{local: {{connection: {{type: duckdb, database: warehouse.duckdb}}}}}}
        model_defaults: {{dialect: duckdb, start: "{day(0)}"}}
        disable_anonymized_analytics: true
    """
    write(folder, {"config.yaml": settings})

    def command(round: int) -> list[str | Path]:
        if not round:
            return [
                tools / "sqlmesh",
                "plan",
                "--auto-apply",
                "--no-prompts",
                "--execution-time",
                str(day(1)),
            ]
        return [tools / "sqlmesh", "run", "--skip-janitor", "--end", str(day(round))]

    return Contender("SQLMesh", folder, command, file, file, tools / "python")
