"""A project folder that a test fills in, and reads with no database."""

from textwrap import dedent

import pytest

from weaver.errors import ProjectError
from weaver.project.reader import read_project


class Folder:
    """A project under construction. A path is within Warehouse/Library unless it starts with a slash."""

    def __init__(self, root):
        self.root = root

    def write(self, path, content=""):
        file = self.root / (path[1:] if path.startswith("/") else f"Warehouse/Library/{path}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return file

    def document(self, kind, name, keys="", body=None, item="Library"):
        """The ID is on line 2, and `keys` start on line 3."""
        header = f"{kind} ID: {name}\n{keys}\n"
        required = ["Description", "Lineage"] if kind in ("Table", "View") else ["Description"]
        header += "".join(f"{key}: About {name}.\n" for key in required if f"{key}:" not in keys)
        body = ("select 1 as Id;" * (2 if kind == "Test" else 1)) if body is None else body
        folder = {"Test": "tests/", "Assumption": "assumptions/"}.get(kind, "")
        return self.write(f"/Warehouse/{item}/{folder}{name}.sql", f"/*\n{header}*/\n{body}\n".encode())

    def table(self, name="Book.Loan", keys="", body=None, item="Library"):
        return self.document("Table", name, keys, body, item)

    def read(self, dialect="tsql"):
        return read_project(self.root, dialect)

    def get(self, name="Book.Loan", dialect="tsql"):
        objects = self.read(dialect).objects
        return next(each for each in objects.values() if name in (each.id.local, str(each.id)))

    def problems(self, dialect="tsql"):
        with pytest.raises(ProjectError) as caught:
            self.read(dialect)
        return caught.value.problems

    def problem(self, dialect="tsql"):
        (only,) = self.problems(dialect)
        return only


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
