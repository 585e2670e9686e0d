"""Which files make up a project, and which are in the wrong place."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from weaver.basics.identity import is_name
from weaver.errors import DiscoveryError
from weaver.project.header.fields import NAME_BYTES
from weaver.reading.files import peek
from weaver.reading.problems import Problems
from weaver.sql.words import words

_IGNORED = words("""
    _ignore __pycache__ .git .venv .pytest_cache .mypy_cache .ruff_cache .idea .weaver node_modules
    .DS_Store Thumbs.db desktop.ini
""")
_IGNORED_ENDS = (".pyc", ".pyo", ".swp", ".orig", ".rej")
_NOT_BUILT = ("Lakehouse", "PowerBI", "Report", "SemanticModel")
_SQL, _YAML = (".sql",), (".yml", ".yaml")
_FOLDERS = {"schemas": _YAML, "tests": _SQL, "assumptions": _SQL, "programmables": _SQL}
# Weaver ignores these, so its projects may keep other files there.
_OUR_FOLDERS = {"sources": _YAML, "datasets": _YAML, "seeds": (".csv", *_YAML)}
_OTHER_DATA = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz")
_KINDS = "(?:Table|View|Folder|Test|Assumption)"
_DOCUMENT = re.compile(rf"{_KINDS} ID:|\A\s*/\*\s*(?i:{_KINDS}[ _]ID):")
_METADATA = re.compile(r"^(?:Schema|Source|Dataset)[ _]ID:", re.IGNORECASE | re.MULTILINE)
_EXAMPLE = re.compile(r"""^ *["']?Example[ _]ID["']? *:[^.\n]+\.""", re.IGNORECASE | re.MULTILINE)
_STEP = re.compile(r"^[- ]*(?:Given|Expect|Example ID):", re.MULTILINE)
_SHORTCUTS = re.compile(r"logical:|physical:")
_PLACES = (
    "Tables and Views go directly in Warehouse/<Item>/, and other files in its tests, assumptions, schemas,"
    " sources, datasets, seeds, examples or programmables folder. Move it there, or under a folder named"
    " _ignore."
)


@dataclass
class ProjectFiles:
    # item -> role -> files. A role is a folder's name, "documents" or "shortcuts".
    items: dict[str, dict[str, list[Path]]] = field(default_factory=dict)
    not_built: list[str] = field(default_factory=list)


def discover(folder: Path, problems: Problems) -> ProjectFiles:
    layout = ProjectFiles()
    if not folder.is_dir():
        problems.add(str(folder), 1, "There is no such folder. Give the project's folder.", DiscoveryError)
        return layout
    for path, fault in _walk(folder, layout):
        if fault:
            problems.add(path.relative_to(folder).as_posix(), 1, fault, DiscoveryError)
    return layout


def _walk(folder: Path, layout: ProjectFiles) -> Iterator[tuple[Path, str | None]]:
    """Fill in `layout`, and yield each path with its fault, if any. Links are followed only within items."""
    pending: list[tuple[Path, tuple[str, ...]]] = [(folder, ())]
    while pending:
        parent, parts = pending.pop()
        try:
            names = sorted(os.listdir(parent))
        except OSError as error:
            if not parts or parts[0] == "Warehouse":
                yield parent, f"The folder cannot be read: {error.strerror}. Check its permissions."
            continue
        for name in names:
            if name in _IGNORED or name.endswith(_IGNORED_ENDS) or name.startswith("._"):
                continue
            path, inner = parent / name, (*parts, name)
            if not os.path.isdir(path):
                if os.path.isfile(path) or not os.path.exists(path):  # a broken link is reported when read
                    yield path, _file(path, inner, layout)
            elif not os.path.exists(path / "pyvenv.cfg"):
                yield path, _folder(inner, layout)
                if not os.path.islink(path) or (inner[0] == "Warehouse" and len(inner) <= 3):
                    pending.append((path, inner))


def _folder(parts: tuple[str, ...], layout: ProjectFiles) -> str | None:
    match parts:
        case (kind, _) if kind in _NOT_BUILT:
            layout.not_built.append("/".join(parts))
        case ("Warehouse", "_weaver"):
            return "The item _weaver is the catalogue's own. Choose another name."
        case ("Warehouse", item):
            if not is_name(item) or len(item.encode()) > NAME_BYTES:
                return f"Rename this item: use no dot, colon or outer space, and at most {NAME_BYTES} bytes."
            if twin := next((each for each in layout.items if each.casefold() == item.casefold()), None):
                return f'This item differs from "{twin}" only by case. Rename one.'
            layout.items[item] = {}
        case ("Warehouse", _, "Tables" | "Files" | "lib"):
            return f"This folder belongs in a Lakehouse item. {_PLACES}"
        case ("Warehouse", _, role, _) if role in _FOLDERS:
            return f"{role}/ takes no subfolders. Move its files up."
    return None


def _file(path: Path, parts: tuple[str, ...], layout: ProjectFiles) -> str | None:
    name = path.name.lower()
    in_items = len(parts) > 1 and parts[0] in ("Warehouse", *_NOT_BUILT)
    if path.name in ("alias.yml", "external.yml") and (in_items or len(parts) == 1):
        return f"{path.name} is retired. Declare shortcuts in the item's shortcuts.yml."
    if not in_items:
        return _outside_items(path, parts)
    if parts[0] != "Warehouse":
        return None
    suffix, role = path.suffix.lower(), None
    match parts[2:]:
        case (_,) if suffix == ".py":
            return "A Warehouse item holds no Python. Move this file out of it."
        case (_,) if suffix in _SQL:
            role = "documents"
        case (_,) if name in ("shortcuts.yml", "shortcuts.yaml"):
            role = "shortcuts"
        case (folder, _) if folder in _FOLDERS:
            if suffix not in _FOLDERS[folder]:
                return f"{folder}/ holds only {_FOLDERS[folder][0]} files. Move or rename this one."
            role = folder
        case (folder, _) if suffix in _OUR_FOLDERS.get(folder, ()):
            role = folder
        case ("examples", _) if suffix in _YAML and _is_example(path):
            role = "examples"
        case (folder, _, *_) if folder.lower() == "seeds" and (
            suffix in _OTHER_DATA or name.endswith(".csv.txt")
        ):
            return 'A seed is a file "seeds/Schema.Object.csv". Save this one so, or move it under _ignore.'
        case (folder, *_) if folder in _FOLDERS:
            return None  # its subfolder has been refused
        case (folder, _) if folder.lower() == "programmables" and suffix in _SQL:
            return f'The folder "{folder}" must be named "programmables". Rename it.'
    if role:
        layout.items.get(parts[1], {}).setdefault(role, []).append(path)
    elif name.endswith((".sql.txt", ".yml.txt", ".yaml.txt")) and _is_declaration(path, Path(path.stem)):
        return 'This looks like a project file that an editor gave a second extension. Remove the ".txt".'
    elif _is_declaration(path, path):
        return f"This looks like a project file, but is not where it would be read. {_PLACES}"
    return None


def _is_example(path: Path) -> bool:
    """Weaver's projects may keep other files in examples/. Ours must be noticed even with no ID."""
    text = peek(path)
    return bool(_EXAMPLE.search(text) or ("." in path.stem and _STEP.search(text)))


def _is_declaration(path: Path, name: Path) -> bool:
    """Whether the file's text looks like a project file of the kind that `name` suggests."""
    suffix = name.suffix.lower()
    if suffix in _YAML:
        signs = [_SHORTCUTS] if name.stem.lower() == "shortcuts" else [_METADATA, _EXAMPLE]
        text = peek(path)
        return any(each.search(text) for each in signs)
    return suffix in (".sql", ".py") and bool(_DOCUMENT.search(peek(path)))


def _outside_items(path: Path, parts: tuple[str, ...]) -> str | None:
    is_yaml = path.suffix.lower() in _YAML
    if len(parts) == 1 and path.name in ("shortcuts.yml", "shortcuts.yaml", "shortcuts.py"):
        return "Shortcuts belong to an item. Move this file into Warehouse/<Item>/."
    if len(parts) > 1 and parts[0].lower() in ("warehouse", "warehouses") and _is_declaration(path, path):
        return f'The folder "{parts[0]}" must be named "Warehouse". Rename it.'
    in_misplaced_item = len(parts) > 2 and is_yaml and (path.stem == "shortcuts" or parts[-2] == "schemas")
    if (len(parts) == 1 or in_misplaced_item) and _is_declaration(path, path):
        return f"This looks like a project file, but is in no item. {_PLACES}"
    return None
