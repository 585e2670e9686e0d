"""Which columns of a body's result an edit can change, given the normal forms before and after.

Columns are followed by name alone, through the select lists of the query, its CTEs and its derived tables.
That can name too many, but never too few. Wherever the rows themselves might change, the answer is None.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from weaver.sql.renames import END_LIST, Output, is_name, output_of, prefix_length
from weaver.sql.tokens import DEPTH_CHANGE
from weaver.sql.words import SET_OPERATORS, words

# These use columns that they do not name.
_IMPLICIT = words("columns exec execute natural pivot query query_table unpivot")
_BEFORE_QUERY = SET_OPERATORS | words("( all")
_BEFORE_BRACKET = words("using filter")
_BY_POSITION = words("insert merge")


@dataclass
class _List:
    """One select list."""

    items: list[Output] = field(default_factory=list)
    is_distinct: bool = False
    above: "_List | None" = None  # the list before it in a UNION ALL


@dataclass
class _Level:
    """What is known within one pair of brackets."""

    is_traced: bool
    in_with: bool = False
    last: _List | None = None


class _Query:
    """A body as its select lists, and the `frame` of tokens around them."""

    def __init__(self, form: Sequence[str]) -> None:
        self.frame: list[str] = []
        self.lists: list[_List] = []
        self.is_by_name = not _BY_POSITION.intersection(form)
        levels, at = [_Level(is_traced=True)], 0
        while at < len(form):
            token, level, before, after = form[at], levels[-1], self.frame[-2:], form[at + 1 : at + 3]
            self.frame.append(token)
            at += 1
            if token == "(":
                holds_table = before[-1:] in (["from"], ["join"]) or (level.in_with and is_name(before[-1]))
                levels.append(_Level(level.is_traced and holds_table and after[:1] in (["select"], ["with"])))
            elif token == ")" and len(levels) > 1:
                names_columns = after[1:] == ["("] and is_name(after[0])
                self.is_by_name &= not (levels.pop().is_traced and names_columns)
            elif token == "with":
                level.in_with = after[:1] != ["("]
            elif token in SET_OPERATORS and level.is_traced:
                self.is_by_name &= token == "union" and after == ["all", "select"] and bool(level.last)
            elif token == "select" and level.is_traced:
                level.in_with, level.last = (
                    False,
                    _List(above=level.last if before == ["union", "all"] else None),
                )
                self.lists.append(level.last)
                at = self._read_list(form, at, level.last)
        self.is_by_name &= all(map(_lines_up, self.lists)) and not _has_ordinal(self.frame)

    def _read_list(self, form: Sequence[str], at: int, into: _List) -> int:
        items: list[list[str]] = [[]]
        depth = 0
        while at < len(form) and (depth or (form[at] not in END_LIST and form[at] != ")")):
            if form[at] == "," and not depth:
                items.append([])
            else:
                items[-1].append(form[at])
            depth += DEPTH_CHANGE.get(form[at], 0)
            at += 1
        prefix = items[0][: prefix_length(items[0])]
        self.frame += prefix
        into.is_distinct = "distinct" in prefix
        into.items = [output_of(item) for item in (items[0][len(prefix) :], *items[1:])]
        return at


def changed_columns(
    old: Sequence[str],
    new: Sequence[str],
    upstream: Collection[str],
    tables: Collection[tuple[str, str]],
    language: str,
) -> set[str] | None:
    """`upstream` are the changed columns of the `tables` that it reads. All names are in lower case."""
    old, new = _joined(old, tables), _joined(new, tables)
    is_implicit = _is_implicit(new, tables, language)
    if old == new and not (upstream and (is_implicit or has_star(new) or _mentions(new, upstream))):
        return set()
    before, after = _Query(old), _Query(new)
    if before.frame != after.frame or is_implicit or not (before.is_by_name and after.is_by_name):
        return None
    edited, redefined = set[str](), set(upstream)
    for was, now in zip(before.lists, after.lists, strict=True):
        if (edits := _edits(was, now, language)) is None or (edits and now.is_distinct):
            return None
        edited |= {_bare(each.name) for each in edits}
        # A column that is merely selected, or no longer, means what it did wherever else it is named.
        names = Counter(_bare(each.name) for each in edits)
        redefined |= {
            _bare(each.name) for each in edits if not _is_itself(each) or names[_bare(each.name)] > 1
        }
    return _spread(after, edited, redefined)


def _edits(was: _List, now: _List, language: str) -> list[Output] | None:
    kept = [[each for each in one.items if each in other.items] for one, other in ((was, now), (now, was))]
    edits = [each for each in (*was.items, *now.items) if each not in kept[0]]
    # A call may be an aggregate among constants or, outside T-SQL, return several rows.
    reads_rows = any(is_name(each.value[-1]) for each in kept[0] if each.value)
    has_call = any("(" in each.value for each in edits) and (language != "tsql" or not reads_rows)
    return None if kept[0] != kept[1] or has_call or not all(each.name for each in edits) else edits


def _spread(query: _Query, edited: set[str], redefined: set[str]) -> set[str] | None:
    items = [(one, each) for one in query.lists for each in one.items]
    redefined = redefined | _computed_from(query, redefined)
    if "" in redefined or _mentions(query.frame, redefined) or has_star(query.frame):
        return None
    for one, each in items:
        is_star = _is_star(each)
        if (has_star(each.value) and not is_star) or (is_star and one.is_distinct):
            return None
        if is_star or _mentions(each.value, redefined):
            if one.is_distinct:
                return None
            edited |= redefined if is_star else {_bare(each.name)}
    return edited


def selected_from(form: Sequence[str], columns: Collection[str]) -> set[str]:
    """The names under which a body selects values that are made from these columns."""
    return _computed_from(_Query(form), columns) - {""}


def _computed_from(query: _Query, columns: Collection[str]) -> set[str]:
    items, found = [each for one in query.lists for each in one.items], set[str]()
    while more := {_bare(each.name) for each in items if _mentions(each.value, {*columns, *found})} - found:
        found |= more
    return found


def has_star(form: Sequence[str]) -> bool:
    """Whether it takes all of a table's columns anywhere that they can matter."""
    for at in (at for at, token in enumerate(form) if token == "*"):
        before, after = (
            [_bare(each) for each in ("", "", "", *form[max(at - 3, 0) : at])],
            form[at + 1 : at + 2],
        )
        is_harmless = before[-2:] in (["count", "("], ["count_big", "("]) or before[-3:] == [
            "exists",
            "(",
            "select",
        ]
        is_product = (
            after
            and after[0] not in ("from", "into", ",", ")")
            and before[-1] not in ("", "select", "distinct", ".", ",")
        )
        if not (is_harmless or is_product):
            return True
    return False


def _is_implicit(form: Sequence[str], tables: Collection[tuple[str, str]], language: str) -> bool:
    calls_own_function = any(
        dot == "." and bracket == "(" for dot, bracket in zip(form, form[2:], strict=False)
    )
    if calls_own_function or _mentions(form, _IMPLICIT):
        return True
    if language == "tsql":
        return False
    starts_with_from = any(
        before in _BEFORE_QUERY and token == "from" for before, token in pairwise(["(", *form])
    )
    lacks_select = starts_with_from or form.count("from") > form.count("select") or "table" in form
    return lacks_select or "#" in form or _takes_whole_row(form, {name for _, name in tables})


def _takes_whole_row(form: Sequence[str], tables: set[str]) -> bool:
    """Outside T-SQL, a table's name or alias alone means its row, and an alias may rename its columns."""
    padded = ["", "", *form, ""]
    bare = set()
    for at, token in enumerate(padded):
        if not is_name(token) or "].[" in token or "." in (padded[at - 1], padded[at + 1]):
            continue
        is_alias = is_name(padded[at - 1]) and padded[at - 2] in ("from", "join", ",", ".")
        if is_alias and padded[at + 1] == "(" and _bare(token) not in _BEFORE_BRACKET:
            return True
        if is_alias or padded[at - 1] in ("from", "join", ")"):
            tables.add(_bare(token))
        elif padded[at + 1] != "(":
            bare.add(_bare(token))
    return not tables.isdisjoint(bare)


def _joined(form: Sequence[str], tables: Collection[tuple[str, str]]) -> list[str]:
    """Each table's name as one token, so that it is not taken for a column of the same name."""
    joined: list[str] = []
    for token in form:
        joined.append(token)
        match joined[-4:]:
            case ["from" | "join" | ".", schema, ".", name] if (_bare(schema), _bare(name)) in tables:
                joined[-3:] = [f"[{_bare(schema)}].[{_bare(name)}]"]
    return joined


def _lines_up(one: _List) -> bool:
    """The arms of a UNION ALL are matched by position, which must be the same as by name."""
    if not one.above:
        return True
    first, second = ([each.name for each in arm.items] for arm in (one.above, one))
    return first == second and not any(map(_is_star, (*one.items, *one.above.items)))


def _has_ordinal(frame: Sequence[str]) -> bool:
    after_by = frame[frame.index("by") :] if "by" in frame else []
    return any(
        before in ("by", ",") and (token.isdigit() or token == "all") for before, token in pairwise(after_by)
    )


def _is_star(item: Output) -> bool:
    return item.value == ("*",) or item.value[-2:] == (".", "*")


def _is_itself(item: Output) -> bool:
    return item.value[-1:] == (item.name,) and item.value[1:-1] in ((), (".",)) and len(item.value) != 2


def _mentions(tokens: Iterable[str], names: Collection[str]) -> bool:
    return any(_bare(token) in names for token in tokens)


def _bare(token: str) -> str:
    return (token[1:-1] if is_name(token) else token).lower()
