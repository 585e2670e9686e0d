"""Running a user's script, as `weaver query` does."""

from weaver.engines.executor import Executor
from weaver.engines.inventory import read_relations
from weaver.engines.server import Rows, Server, Session
from weaver.errors import DatabaseError, SqlError
from weaver.sql.splitter import batches, split
from weaver.sql.types import Relation, TableName
from weaver.translate.translator import Translator

# DuckDB answers every statement with rows: a count, or a word on its success.
_ACKNOWLEDGEMENTS = ((), ("Count",), ("Success",))


def run_script(server: Server, database: str, text: str, dialect: str = "tsql") -> Rows | None:
    """The script's last result, if it has any. Faults are raised as `SqlError`, with their line."""
    server.create(database)
    with server.held():
        session = server.connect(database)  # not from the pool: a script may change any setting
        try:
            translated = dialect == "tsql" and not server.dialect.has_procedures
            results = (
                _translated(server, session, text) if translated else _as_written(session, text, dialect)
            )
        finally:
            session.close()
    return results[-1] if results else None


def _as_written(session: Session, text: str, dialect: str) -> list[Rows]:
    if dialect == "tsql":
        pieces = [(batch, line, True) for batch, line in batches(text)]
    else:
        pieces = [(each.text, each.line, each.kind == "query") for each in split(text, dialect)]
    results = []
    for piece, line, is_query in pieces:
        try:
            found = session.results(piece)
        except DatabaseError as error:
            raise SqlError(str(error), line) from None
        results += [each for each in found if is_query or tuple(each.columns) not in _ACKNOWLEDGEMENTS]
    return results


def _translated(server: Server, session: Session, text: str) -> list[Rows]:
    def find(name: TableName) -> Relation | None:
        if name.database == session.database:
            found = read_relations(session, name)
        elif server.reads_across_databases and server.exists(name.database):
            with server.session(name.database) as other:
                found = read_relations(other, name)
        else:
            return None
        return next((each for each in found if each.name == name), found[0] if found else None)

    translator, executor = Translator(server.dialect, session.database, find), Executor(session)
    for batch in [split(batch, "tsql", line) for batch, line in batches(text)]:
        for statement in batch:  # one at a time, since each may make what the next reads
            try:
                if not executor.run(translator.steps([statement])):
                    break
            except DatabaseError as error:
                raise SqlError(str(error), statement.line) from None
        translator.next_batch()
        executor.variables.clear()
    return executor.results
