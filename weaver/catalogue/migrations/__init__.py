"""The formats after the first, in order. To add one, add its file and list it here."""

from typing import Literal

from weaver.catalogue.database import Database
from weaver.catalogue.migrations.base import Migration
from weaver.catalogue.migrations.v0002_named_keys import NamedKeys
from weaver.catalogue.migrations.v0003_target_records import TargetRecords
from weaver.catalogue.migrations.v0004_feeds import Feeds
from weaver.catalogue.migrations.v0005_checks import Checks
from weaver.catalogue.migrations.v0006_sources import Sources
from weaver.engines.inventory import Inventory
from weaver.errors import CatalogueStateError

MIGRATIONS: list[Migration] = [NamedKeys(), TargetRecords(), Feeds(), Checks(), Sources()]


def latest_format() -> int:
    return MIGRATIONS[-1].number


def check_format(database: Database, format: int) -> int:
    if format > latest_format():
        raise CatalogueStateError(
            f"Warehouse/{database.name} is in format {format}, "
            f"and this release reads up to {latest_format()}. Upgrade weaver-functions."
        )
    return format


def migrate(database: Database, table: Literal["Gate", "Target"], format: int) -> None:
    """`table` holds the format of a catalogue or of a target. Each step commits whole, with its number."""
    for migration in (each for each in MIGRATIONS if each.number > format):
        step = migration.catalogue if table == "Gate" else migration.target
        renumber = database.sql(f"update _.{table} set [Format version] = {{n}}", n=migration.number)
        statements = [*step(database, Inventory(database.server)), renumber]
        with database.server.session(database.name) as session, session.transaction():
            session.run(*statements)
