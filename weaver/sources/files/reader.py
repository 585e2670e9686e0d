"""Reading a Source's files, a bounded group at a time."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from weaver.basics import limits
from weaver.basics.files import Files
from weaver.engines import batches
from weaver.errors import ConfigError, DatabaseError
from weaver.sources.files.delimited import Delimited
from weaver.sources.files.formats import Fetched, Format, Layout, Rows
from weaver.sources.files.json_lines import JsonLines
from weaver.sources.files.parquet import Parquet
from weaver.sources.files.stores import Folder, Listed, Pattern, Store
from weaver.sources.registry import setting_of
from weaver.sql.types import Column

FORMATS: dict[str, type[Format]] = {"csv": Delimited, "json lines": JsonLines, "parquet": Parquet}
_SCHEME = re.compile(r"\w\w+:")
_GROUP_FILES, _CHUNK_BYTES = 500, 2**20


def _is_container(text: str) -> bool:
    return text.startswith("https://") or bool(
        re.search(r"(?i)(^|;)\s*(AccountName|BlobEndpoint|Container)=", text)
    )


def holds_files(connection: str) -> bool:
    _, text = setting_of(connection, "the URL of a database, or to a folder or Blob container with files")
    return _is_container(text) or not _SCHEME.match(text)


def open_store(connection: str) -> Store:
    setting, text = setting_of(connection, "the folder or the Blob container that holds its files")
    if _is_container(text):
        from weaver.sources.files.blobs import Container  # the Azure client is slow to import

        return Container(setting, text)
    if _SCHEME.match(text):
        raise ConfigError(
            f"{setting} is neither a folder nor the https:// address of a Blob container. Correct it."
        )
    return Folder(setting, text)


class _Seed(Store):
    place = "the project"

    def __init__(self, name: str, text: str) -> None:
        self._name, self._content = name, text.encode()

    def _matches(self, pattern: Pattern) -> Iterator[Listed]:
        yield Listed(self._name, "", len(self._content))

    def fetch(self, file: Listed, copy: Path) -> Path:
        copy.write_bytes(self._content)
        return copy


class FileReader:
    """One for each use, so that `cancel` stops only that use's read."""

    def __init__(self, connection: str, files: Files) -> None:
        self.files, self.format = files, FORMATS[files.format](files)
        self.store = open_store(connection) if files.text is None else _Seed(files.pattern, files.text)
        self._is_cancelled = False

    def cancel(self) -> None:
        self._is_cancelled = True

    def sever(self) -> None:
        self.cancel()

    def listed(self) -> list[Listed]:
        return self.store.list(self.files.pattern)

    def read(
        self, files: Sequence[Listed], wanted: Sequence[Column], use: Callable[[Rows], None]
    ) -> Sequence[Listed]:
        """Gives the files that were empty. If `use` raises `Unparsed`, it must have done nothing."""
        empty: list[Fetched] = []
        for run in _runs(files):
            with self.fetched(run) as (found, folder):
                groups: dict[Layout, list[Fetched]] = {}
                for file in found:
                    layout = self.format.layout(file)
                    (empty if layout is None else groups.setdefault(layout, [])).append(file)
                for layout, group in groups.items():
                    self.parse(group, layout, self.format.places(group[0], layout, wanted), folder, use)
        return [each.listed for each in empty]

    def parse(
        self,
        group: Sequence[Fetched],
        layout: Layout,
        places: Sequence[int | None],
        folder: Path,
        use: Callable[[Rows], None],
    ) -> None:
        if quick := self.format.quickly(group, layout, places, folder):
            with suppress(batches.Unparsed):
                return use(quick)
        for rows in self.format.rows(group, layout, places, folder):
            self._check_cancelled()
            use(rows)

    @contextmanager
    def fetched(self, files: Sequence[Listed]) -> Iterator[tuple[Sequence[Fetched], Path]]:
        """With a folder to work in. A fault in a file that has changed meanwhile is put down to that."""
        try:
            with TemporaryDirectory() as folder:
                yield [self._fetch(each, Path(folder, str(n))) for n, each in enumerate(files)], Path(folder)
        except OSError as error:
            names = files[0].name + (" or a file after it" if files[1:] else "")
            remedy = "Check its permissions, and that the temporary folder has room for it."
            raise DatabaseError(f"{names} cannot be read: {error.strerror}. {remedy}") from None
        finally:
            for each in files:
                self.store.verify(each)

    def _check_cancelled(self) -> None:
        if self._is_cancelled:
            raise DatabaseError("The statement was cancelled.")

    def _fetch(self, file: Listed, copy: Path) -> Fetched:
        self._check_cancelled()
        _check_size(file, file.size)
        path = self.store.fetch(file, copy)
        if not file.name.lower().endswith(".gz"):
            return Fetched(file, path)
        try:
            with gzip.open(path) as zipped, copy.with_suffix(".unzipped").open("wb") as unzipped:
                while chunk := zipped.read(_CHUNK_BYTES):
                    _check_size(file, unzipped.tell() + len(chunk))
                    self._check_cancelled()
                    unzipped.write(chunk)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            remedy = "If it is still being written, load again later. Otherwise replace it."
            raise DatabaseError(f"{file.name} is not a whole gzip file. {remedy}") from None
        return Fetched(file, copy.with_suffix(".unzipped"))


def _check_size(file: Listed, size: int) -> None:
    if size > limits.DATA_FILE_BYTES:
        raise DatabaseError(
            f"{file.name} is larger than the limit of {limits.DATA_FILE_BYTES // 2**30} GiB. Split it."
        )


def _runs(files: Sequence[Listed]) -> Iterator[Sequence[Listed]]:
    """Small files are read together, since a statement for each would be slow."""
    start, size = 0, 0
    for end, file in enumerate(files, 1):
        size += file.size
        if size >= batches.BATCH_BYTES or end - start == _GROUP_FILES or end == len(files):
            yield files[start:end]
            start, size = end, 0
