"""`weaver init`: a new project, copied from an example in the package."""

import os
from pathlib import Path

from weaver.errors import CommandError, writing

EXAMPLES = Path(__file__).parent.parent / "examples"
_NOT_FOR_GIT = (".weaver/", "weaver-app.zip", "weaver-docs/", "local.settings.json")


def init(folder: Path) -> list[str]:
    """Returns the paths of the files that it wrote."""
    with writing(folder):
        if not is_unused(folder):
            raise CommandError(f"{folder} already has files in it. Name a new or empty folder.")
        return copy_example("starter", folder)


def is_unused(folder: Path) -> bool:
    """A folder that holds only such things as .git and .venv is still new. One with our databases is not."""
    names = [entry.name for entry in folder.iterdir()] if folder.exists() else []
    return all(name.startswith(".") and name != ".weaver" for name in names)


def copy_example(name: str, folder: Path) -> list[str]:
    example = EXAMPLES / name
    paths = sorted(file.relative_to(example) for file in example.rglob("*") if file.is_file())
    # A new repository may have workflows of its own already.
    paths = [path for path in paths if path.parts[0] != ".github" or not os.path.lexists(folder / path)]
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes((example / path).read_bytes())  # shutil would copy a read-only mode
    ignore = folder / ".gitignore"
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    lines += [line for line in map(str.encode, _NOT_FOR_GIT) if line not in lines]
    ignore.write_bytes(b"\n".join([*lines, b""]))
    return [*(path.as_posix() for path in paths), ignore.name]
