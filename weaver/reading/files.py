"""Reading a user's file as text."""

from hashlib import sha256
from pathlib import Path

import webencodings

from weaver.basics import limits
from weaver.errors import DiscoveryError
from weaver.reading.problems import Fault, Problems


def _read_text(path: Path) -> str:
    """Reads UTF-8, or UTF-16 with a byte-order mark. Every line end becomes LF."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Fault(f"The file cannot be read: {error.strerror}. Check its path and permissions.") from None
    if len(content) > limits.FILE_BYTES:
        raise Fault(f"The file is larger than the limit of {limits.FILE_BYTES // 2**20} MiB. Split it up.")
    try:
        text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault("The file has bytes that are not Unicode text. Save it as UTF-8.", line) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        message = "The file has a NUL character, as UTF-16 without a byte-order mark does. Save it as UTF-8."
        raise Fault(message, text.count("\n", 0, text.index("\0")) + 1)
    return text


def read_or_report(file: Path, path: str, problems: Problems) -> str | None:
    """The text of `file`, or None after reporting why it cannot be read. Messages call it `path`."""
    try:
        return _read_text(file)
    except Fault as fault:
        problems.add(path, fault.line, str(fault), DiscoveryError)
        return None


def peek(path: Path) -> str:
    """The start of a file, read leniently and with no error, since it may not belong to the project."""
    try:
        with path.open("rb") as file:
            return str(webencodings.decode(file.read(limits.FILE_BYTES), "utf-8")[0])
    except OSError:
        return ""


def file_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()
