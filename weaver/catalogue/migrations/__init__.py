"""The formats after the first, in order. To add one, add its file and list it here."""

from weaver.catalogue.migrations.base import Migration
from weaver.catalogue.migrations.v0002_named_keys import NamedKeys

MIGRATIONS: list[Migration] = [NamedKeys()]
