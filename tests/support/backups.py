"""Backing up and restoring a whole Warehouse, as an administrator would."""

import shutil


class Backup:
    def __init__(self, estate, *warehouses, label="backup"):
        self._estate, self._label = estate, label
        for name in warehouses:
            self._copy(name, f"{name}_{label}")

    def restore(self, *warehouses):
        for name in warehouses:
            self._copy(f"{name}_{self._label}", name)

    def _copy(self, source, to):
        estate, server = self._estate, self._estate.server
        if estate.engine == "duckdb":
            # A backup has another suffix, so that it is not taken for a Warehouse.
            files = [
                estate.folder / ".weaver" / (name if name.endswith(self._label) else f"{name}.duckdb")
                for name in (source, to)
            ]
            shutil.copyfile(*files)
            return
        server.close_idle()
        with server.session("postgres") as session:
            session.run(f'drop database if exists "{to}" with (force)')
            [(version,)] = session.rows("show server_version_num")
            quickly = " strategy file_copy" if int(version) >= 150_000 else ""
            session.run(f'create database "{to}" template "{source}"{quickly}')
