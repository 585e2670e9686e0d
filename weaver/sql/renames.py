"""Telling a column's rename from a change of meaning, given the normal forms of two bodies."""

from collections.abc import Mapping
from typing import NamedTuple

from weaver.sql.tokens import DEPTH_CHANGE
from weaver.sql.words import RESERVED, SET_OPERATORS, VERBS, words

END_LIST = VERBS | SET_OPERATORS | words("for from group having into option order where with")


class Output(NamedTuple):
    """One item of an outer select list."""

    value: tuple[str, ...]
    name: str


def only_renamed(old: list[str], new: list[str], renames: Mapping[str, str]) -> bool:
    former = {f"[{now}]".lower(): f"[{was}]".lower() for now, was in renames.items()}
    before, after = _outline(old), _outline(_with_former_names(old, new, former))
    if len(before) != len(after):
        return False
    ordering = after[after.index("order") :] if "order" in after else []
    for was, now in zip(before, after, strict=True):
        if was == now:
            continue
        if isinstance(was, str) or isinstance(now, str) or was.value != now.value:
            return False
        if former.get(now.name.lower()) != was.name.lower():
            return False
        # ORDER BY prefers an alias to a column, so a name that it uses may now mean something else.
        if now.name in ordering or (was.name in ordering and was.value[-1:] != (was.name,)):
            return False
    return True


def _with_former_names(old: list[str], new: list[str], former: Mapping[str, str]) -> list[str]:
    """Undo each rename that was made at every mention of the column."""
    old_columns = {old[index].lower(): old[index] for index in _column_places(old)}
    places = _column_places(new)
    new_columns = {new[index].lower() for index in places}
    undone = list(new)
    for index in places:
        now = new[index].lower()
        was = former.get(now, "")
        if was in old_columns and (was == now or (now not in old_columns and was not in new_columns)):
            undone[index] = old_columns[was]
    return undone


def _column_places(form: list[str]) -> list[int]:
    """The indexes of the names that are columns: not tables, qualifiers or functions."""
    places = []
    in_table_name = False
    for index, token in enumerate(form):
        before = form[index - 1] if index else ""
        if "." not in (token, before):
            in_table_name = before in ("from", "join", "into")
        if is_name(token) and not in_table_name and form[index + 1 : index + 2] not in (["."], ["("]):
            places.append(index)
    return places


def _outline(form: list[str]) -> list[str | Output]:
    """The tokens, with each item of an outer select list as one _Output, so `a = b` equals `b as a`."""
    outline: list[str | Output] = []
    item: list[str] | None = None
    depth = 0
    for token in [*form, "from"]:  # the extra word ends a select list that is last
        if item is not None and depth == 0 and (token == "," or token in END_LIST):
            prefix = prefix_length(item)
            outline += [*item[:prefix], output_of(item[prefix:]), token]
            item = [] if token in (",", "select") else None
        elif item is not None:
            item.append(token)
        else:
            outline.append(token)
            item = [] if token == "select" and depth == 0 else None
        depth += DEPTH_CHANGE.get(token, 0)
    return outline + (item or [])


def prefix_length(item: list[str]) -> int:
    """How many tokens of a select list's first item are its ALL, DISTINCT or TOP."""
    length = 1 if item[:1] in (["all"], ["distinct"]) else 0
    if item[length : length + 1] == ["top"]:
        length += 4 if item[length + 1 : length + 2] == ["("] else 2
    return length


def output_of(item: list[str]) -> Output:
    if len(item) > 2 and is_name(item[0]) and item[1] == "=":
        return Output(tuple(item[2:]), item[0])
    if not item or not is_name(item[-1]):
        return Output(tuple(item), "")
    if len(item) > 1 and _ends_value(item[-2]):
        return Output(tuple(item[:-1]), item[-1])
    is_column = all(token == "." or is_name(token) for token in item)
    return Output(tuple(item), item[-1] if is_column else "")


def is_name(token: str) -> bool:
    return len(token) > 1 and token[0] == "["


def _ends_value(token: str) -> bool:
    if token in RESERVED:
        return token in ("end", "null", "current_timestamp")
    return token == ")" or len(token) > 1 or token.isdigit()
