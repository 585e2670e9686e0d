"""Format 6: cursors, files and ranges. Build creates `_.Cursor` in each target, as it does any missing table."""

from weaver.catalogue.migrations.base import Migration


class Sources(Migration):
    number = 6
