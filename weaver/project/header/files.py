"""The keys that say which files a Source reads, and how they are written."""

import codecs
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from weaver.basics.files import NAME_BYTES
from weaver.project.header import fields
from weaver.project.header.documents import Header
from weaver.project.header.effects import Derives
from weaver.reading.keys import Integer

_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


def file_pattern(value: Any) -> str:
    written = fields.fits(fields.text(value), NAME_BYTES).replace("\\", "/")
    parts = [each for each in written.split("/") if each != "."]
    if ".." in parts or not all(parts) or ":" in parts[0] or not written.isprintable():
        raise ValueError(
            'must be a path inside the Connection\'s folder, such as "clicks/*.csv", with no ".." '
            'and no "/" at either end.'
        )
    if "**" in parts[-1] or any("**" in each and each != "**" for each in parts):
        raise ValueError('has "**", which stands for whole folders. Write it as in "clicks/**/*.csv".')
    return "/".join(parts)


def _delimiter(value: Any) -> str:
    written = _DELIMITERS.get(value.lower(), value) if isinstance(value, str) else ""
    if len(written.encode()) != 1 or written in '"\r\n\0' or written.isalnum():
        raise ValueError('must be one character in quotes, such as ";", or the word tab.')
    return str(written)


def _date_format(written: str) -> str:
    spelled = re.sub(
        "%[dmY]", lambda found: {"%d": "DD", "%m": "MM", "%Y": "YYYY"}[found[0]], written
    ).upper()
    found = re.fullmatch(r"(DD?|MM?|YYYY)([-./ ]?)(DD?|MM?|YYYY)\2(DD?|MM?|YYYY)", spelled)
    parts = [each if each == "YYYY" else each[0] * 2 for each in found.group(1, 3, 4)] if found else []
    if not found or len(set(parts)) < 3:
        raise ValueError(
            "must have DD, MM and YYYY once each, as in DD.MM.YYYY. A time may follow in the files."
        )
    if found[2].join(parts) == "YYYY-DD-MM":
        raise ValueError(
            "could not be told from an ISO date. Read the column as text, and convert it in Derive."
        )
    return found[2].join(parts)


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise ValueError(f'"{name[:40]}" is not known. Use a name such as windows-1252 or utf-16.') from None


class CsvKeys(Header):
    delimiter: Derives[Annotated[str, PlainValidator(_delimiter)] | None] = None
    decimal_separator: Derives[Literal[".", ","]] = "."
    date_format: Derives[Annotated[fields.Text, AfterValidator(_date_format)]] = "YYYY-MM-DD"
    header_line: Derives[Integer] = Field(1, ge=1, le=1000)
    null_values: Derives[Annotated[tuple[fields.Text, ...], fields.ONE_OR_MORE, fields.FEW]] = ()


class FileKeys(CsvKeys):
    files: Derives[Annotated[str, PlainValidator(file_pattern)] | None] = None
    format: Derives[Annotated[Literal["csv", "parquet", "json lines", "jsonl"], fields.CHOICE] | None] = None
    encoding: Derives[Annotated[fields.Text, AfterValidator(_encoding)]] = "utf-8"
