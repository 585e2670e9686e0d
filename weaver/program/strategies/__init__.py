"""One class for each kind of load."""

from weaver.basics.states import LoadKind
from weaver.program.strategies.append import Append, FileAppend
from weaver.program.strategies.base import Strategy
from weaver.program.strategies.merge import FullMerge, IncrementalMerge
from weaver.program.strategies.replace import Replace

STRATEGIES: dict[LoadKind, type[Strategy]] = {
    LoadKind.REPLACE: Replace,
    LoadKind.APPEND: Append,
    LoadKind.FILE_APPEND: FileAppend,
    LoadKind.FULL_MERGE: FullMerge,
    LoadKind.INCREMENTAL_MERGE: IncrementalMerge,
}
