"""The site's folder: what its files are called, and which of those there are ours to replace or remove."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from weaver.basics.text import digest
from weaver.errors import CommandError, writing
from weaver.operations.init import is_unused

INDEX, STYLE, PAGES = "index.html", "site.css", "pages"
_MARK = "Written by weaver docs, which will replace or remove this file."
_PAGE = re.compile(r"[a-z0-9-]+-[0-9a-f]{12}\.html")


def page_name(name: str, key: str) -> str:
    """Safe on any file system and in a URL, and the same whatever else the project holds.

    It has no dot of its own, since Windows reserves `con.anything`.
    """
    words = "-".join(re.findall("[a-z0-9]+", name.lower()))[:48].rstrip("-")
    return f"{words or 'page'}-{digest(key)[:12]}.html"


def _first_line(path: Path) -> bytes:
    return (f"<!-- {_MARK} -->" if path.suffix == ".html" else f"/* {_MARK} */").encode()


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_first_line(path))) == _first_line(path)


class SiteFolder:
    """Each of our files says so in its first line, so a write that was cut short can simply be repeated."""

    def __init__(self, path: Path, project: Path) -> None:
        self._path = path
        if path.resolve().is_relative_to(project / "Warehouse"):
            raise CommandError(
                f"{path} is among the project's items. Give --output a folder outside Warehouse/."
            )
        with writing(path):
            if not (_is_ours(path / STYLE) or is_unused(path)):
                raise CommandError(
                    f"{path} has files in it, and is not a site that weaver docs wrote. "
                    "Give --output a new or empty folder."
                )

    def write(self, files: Mapping[str, Callable[[], str]]) -> int:
        """Returns the number of pages that it removed."""
        with writing(self._path):
            paths = {self._path / name: text for name, text in files.items()}
            for path in filter(_is_in_the_way, paths):
                raise CommandError(
                    f"{path} is not a file that weaver docs wrote. Move it, or change --output."
                )
            (self._path / PAGES).mkdir(parents=True, exist_ok=True)
            for path in sorted(paths, key=lambda each: each.name != STYLE):  # that one claims the folder
                path.write_bytes(b"%s\n%s\n" % (_first_line(path), paths[path]().encode()))
            others = (each for each in (self._path / PAGES).iterdir() if each not in paths)
            gone = [each for each in others if _PAGE.fullmatch(each.name) and _is_ours(each)]
            for path in gone:
                path.unlink()
        return len(gone)


def _is_in_the_way(path: Path) -> bool:
    """An empty file is what a full disk leaves of ours."""
    return path.is_symlink() or (path.exists() and path.stat().st_size > 0 and not _is_ours(path))
