"""`weaver package`: the zip to deploy to the Function App."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from weaver.basics.report import Report
from weaver.config.configuration import read_configuration
from weaver.engines.address import Address
from weaver.engines.registry import ENGINES
from weaver.errors import CommandError, ConfigError, writing
from weaver.operations.scope import CONFIGURATION, PathLike, find_configuration

_PACKAGE = Path(__file__).parent.parent
_APP_FILES = ("function_app.py", "host.json", "requirements.txt")
_IN_A_WHEEL = "_app"  # where the wheel keeps those files; in a checkout they are beside the package
_LEFT_OUT = {"examples", _IN_A_WHEEL}  # at the top of the package
_SECRET_OPTION = re.compile("pwd|password|secret|token", re.IGNORECASE)


@dataclass(frozen=True)
class Package(Report):
    path: str
    files: int
    schedules: list[str]
    warnings: list[str]


def package(output: Path, workspace_config: PathLike | None = None) -> Package:
    """The same inputs give the same bytes."""
    if output.suffix.lower() != ".zip":
        raise CommandError(f"{output} does not end in .zip. Name the file to write, such as weaver-app.zip.")
    path = find_configuration(workspace_config)
    if not path:
        raise ConfigError(f"There is no {CONFIGURATION} here. Name the file with --workspace-config.")
    configuration = read_configuration(path)
    connection = (configuration.connection or "").strip()
    if "://" in connection and _holds_a_secret(Address.parse(connection)):
        raise ConfigError(
            f"The connection in {path} holds a password, which the zip would carry. "
            "Remove it there, and put the connection in the app's setting WEAVER_CONNECTION."
        )
    files = {CONFIGURATION: path, **_app_files()}
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for name, file in sorted(files.items()):
            entry = ZipInfo(name)
            entry.external_attr = 0o100644 << 16  # the app does not run as the files' owner
            archive.writestr(entry, file.read_bytes(), ZIP_DEFLATED)
    with writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(content.getvalue())
    warnings = []
    if any(each.is_local and connection.startswith(each.urls) for each in ENGINES.values()):
        warnings.append("The connection is a folder on this machine. Set WEAVER_CONNECTION on the app.")
    return Package(str(output), len(files), list(configuration.schedules), warnings)


def _holds_a_secret(address: Address) -> bool:
    return bool(address.password) or any(map(_SECRET_OPTION.search, address.options))


def _app_files() -> dict[str, Path]:
    home = _PACKAGE / _IN_A_WHEEL if (_PACKAGE / _IN_A_WHEEL).is_dir() else _PACKAGE.parent
    inner = (file.relative_to(_PACKAGE) for file in _PACKAGE.rglob("*") if file.is_file())
    kept = (path for path in inner if path.parts[0] not in _LEFT_OUT and "__pycache__" not in path.parts)
    files = {f"weaver/{path.as_posix()}": _PACKAGE / path for path in kept}
    return files | {name: home / name for name in _APP_FILES}
