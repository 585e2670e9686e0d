"""What is known of the rows of a join or a set operation, given what is known of its two sides."""

from sqlglot import exp

from weaver.tracing.facts import (
    NULL,
    Change,
    Choice,
    Either,
    Facts,
    Field,
    Missing,
    Option,
    Rows,
    Value,
    changes_given,
)
from weaver.tracing.values import common_kind


def side_by_side(left: Rows, right: Rows) -> Rows:
    """A cross join. A row is affected if either of its halves is."""
    changes = changes_given(left.changes, *right.facts) + changes_given(right.changes, *left.facts)
    return Rows(left.fields + right.fields, left.facts + right.facts, changes, left.unlisted | right.unlisted)


class _Optional:
    """A side of an outer join, whose columns are either its own or null."""

    def __init__(self, rows: Rows) -> None:
        choices = [Choice() for _ in rows.fields]
        pairs = list(zip(choices, (each.value for each in rows.fields), strict=True))
        self.shown = dict(pairs)
        self.missing = {choice: Value((Missing(value and value.type),)) for choice, value in pairs}
        values = (value._replace(parts=(choice,)) if value else Value((choice,)) for choice, value in pairs)
        self.fields = tuple(each._replace(value=v) for each, v in zip(rows.fields, values, strict=True))


def _either(*options: Option) -> Either:
    return Either(list(options), is_outer_join=True)


def left_join(left: Rows, right: Rows, on: Facts) -> tuple[Rows, tuple[Field, ...]]:
    """The join with only the left side's fields, and the right side's as they now are."""
    side = _Optional(right)
    kept = left.given(_either(Option(side.shown, right.facts + on), Option(side.missing)))
    # A row that comes or goes on the right also ends or starts the unmatched row of what it matches.
    either = _either(Option(side.shown), Option(side.missing))
    changes = kept.changes + changes_given(right.changes, *left.facts, *on, either)
    return kept._replace(changes=changes, unlisted=left.unlisted | right.unlisted), side.fields


def full_join(left: Rows, right: Rows, on: Facts) -> Rows:
    one, other = _Optional(left), _Optional(right)
    changes: tuple[Change, ...] = ()
    for rows, own, far_rows, far in ((left, one, right, other), (right, other, left, one)):
        matches = far_rows.facts + on
        either = _either(
            Option(own.shown | far.shown, matches),
            Option(own.shown | far.missing),
            Option(own.missing | far.shown, matches),
        )
        changes += changes_given(rows.changes, either)
    every = _either(
        Option(one.shown | other.shown, left.facts + right.facts + on),
        Option(one.shown | other.missing, left.facts),
        Option(one.missing | other.shown, right.facts),
    )
    return Rows(one.fields + other.fields, (every,), changes, left.unlisted | right.unlisted)


def stacked(node: exp.Expr, arms: list[Rows]) -> Rows:
    """UNION, INTERSECT or EXCEPT. A row is affected if one with the same values is, in any arm."""
    first, is_union = arms[0], isinstance(node, exp.Union)
    lines_up = all(not each.unlisted and len(each.fields) == len(first.fields) for each in arms)
    fields, chosen = [], [dict[Choice, Value | None]() for _ in arms]
    for place, field in enumerate(first.fields):
        values = [each.fields[place].value for each in arms] if lines_up else [None]
        # Arms of different kinds are converted, and so no longer hold what their inputs do.
        kind, choice = common_kind([each and each.kind for each in values]), Choice()
        types = {each and each.type for each in values if not (each and each.kind == NULL)}
        type = types.pop() if len(types) == 1 else None
        is_exact = type and is_union and not node.args.get("distinct")
        fields.append(field._replace(value=Value((choice,), kind, type) if kind or type else None))
        for own, value in zip(chosen, values, strict=False):
            if value and value.kind == NULL:
                value = Value((Missing(type),))
            own[choice] = value.loosely() if value and not is_exact else value
    every = [Option(own, arm.facts) for own, arm in zip(chosen, arms, strict=True)]
    changes = [
        changes_given(arm.changes, Either([Option(own)])) for own, arm in zip(chosen, arms, strict=True)
    ]
    unlisted = frozenset() if lines_up else frozenset({""})
    return Rows(tuple(fields), (Either(every if is_union else every[:1]),), sum(changes, ()), unlisted)
