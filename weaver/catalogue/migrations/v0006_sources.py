"""Format 6: cursors, files and ranges. Build adds `_.Cursor`, as it does any table that a target lacks."""

from weaver.catalogue.migrations.base import Migration


class Sources(Migration):
    number = 6
