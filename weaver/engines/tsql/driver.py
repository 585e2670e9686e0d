"""Choosing an ODBC driver."""

import platform
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pyodbc

from weaver.errors import DatabaseError

INSTALL = (
    "Install this package with its extra, [odbc], or Microsoft ODBC Driver 18 for SQL Server. "
    "On Linux either needs the system's Kerberos and libltdl libraries. "
    "?Driver= in the connection names another."
)
_ARM = platform.machine().lower() in ("arm64", "aarch64")
# Where Microsoft's wheel keeps the driver, for each system.
_IN_THE_WHEEL = {
    "linux": "linux/{family}/*/lib/libmsodbcsql*",
    "darwin": f"macos/{'arm64' if _ARM else 'x86_64'}/lib/libmsodbcsql*",
}


def find_driver() -> str:
    """The newest of Microsoft's that is installed, or else the one in its wheel, or else FreeTDS."""
    installed = pyodbc.drivers()
    microsoft = [name for name in installed if re.fullmatch(r"ODBC Driver \d\d for SQL Server", name)]
    if found := max(microsoft, default=None) or _in_the_wheel() or ("FreeTDS" in installed and "FreeTDS"):
        return str(found)
    raise DatabaseError(f"No ODBC driver for SQL Server is installed. {INSTALL}")


def _in_the_wheel() -> Path | None:
    """Not on Windows, whose driver manager takes only the names that are registered with it."""
    wheel, pattern = find_spec("mssql_python_odbc"), _IN_THE_WHEEL.get(sys.platform)
    if not (wheel and wheel.origin and pattern):
        return None
    libraries = Path(wheel.origin).with_name("libs")
    family = "debian_ubuntu" if Path("/etc/debian_version").exists() else "rhel"
    found = (each for name in (family, "*") for each in sorted(libraries.glob(pattern.format(family=name))))
    return next(found, None)
