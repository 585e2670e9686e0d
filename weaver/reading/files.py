"""Reading a user's file as text."""

from hashlib import sha256
from pathlib import Path

import webencodings

from weaver.basics import limits
from weaver.errors import DiscoveryError, Problem
from weaver.reading.problems import Problems


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, with LF line ends. Raises DiscoveryError."""

    def refusal(message: str, line: int = 1) -> DiscoveryError:
        return DiscoveryError([Problem(str(path), line, message)])

    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise refusal(f"The file cannot be read: {error.strerror}. Check its path and permissions.") from None
    if len(content) > limits.FILE_BYTES:
        raise refusal(f"The file is larger than the limit of {limits.FILE_BYTES // 2**20} MiB. Split it up.")
    try:
        text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refusal("The file has bytes that are not Unicode text. Save it as UTF-8.", line) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        message = "The file has a NUL character, as UTF-16 without a byte-order mark does. Save it as UTF-8."
        raise refusal(message, text.count("\n", 0, text.index("\0")) + 1)
    return text


def read_or_report(file: Path, path: str, problems: Problems) -> str | None:
    """The text of `file`, which messages call `path`."""
    try:
        return read_text(file)
    except DiscoveryError as error:
        problems.add(path, error.problems[0].line, error.problems[0].message, DiscoveryError)
        return None


def peek(path: Path) -> str:
    """The start of a file that may be no part of the project, and so is under none of its rules."""
    try:
        with path.open("rb") as file:
            return str(webencodings.decode(file.read(limits.FILE_BYTES), "utf-8")[0])
    except OSError:
        return ""


def file_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()
