"""What becomes of the grants, indexes and the like that other people have attached to an object."""

from collections.abc import Sequence
from dataclasses import replace

from weaver.building.change import Change
from weaver.building.diff.columns import Difference
from weaver.engines.attachments import Attachment
from weaver.engines.dialect import Dialect
from weaver.program.target import AUDIT
from weaver.sql.types import names

_PERMISSIONS, _COMMENT = ("grant", "deny", "revocation"), "column comment"


def keeping_attachments(
    change: Change, attached: Sequence[Attachment], sql: Dialect, *, names_ignore_case: bool
) -> Change:
    """Each that the change disturbs is made again afterwards if it can be, and is a casualty if not."""
    wanted = change.compiled and change.compiled.relation
    if not wanted or not change.reshapes or (sql.alters_views and change.is_view_for_view):
        return change
    live, columns = change.found.relation or wanted, change.columns or Difference()
    # A server that ignores case may spell a column otherwise here.
    spelled = {key: name for name in names(live.columns) for key in (name.lower(), name)}
    attached = [each._replace(columns=tuple(spelled.get(c, c) for c in each.columns)) for each in attached]
    disturbed = _disturbed(change, _of_others(change, attached), sql)

    def can_return(each: Attachment) -> bool:
        suits_kind = each.kind in _PERMISSIONS or live.is_view == wanted.is_view
        # Its statement has the object's old name, in which case may count.
        return (
            bool(each.create)
            and suits_kind
            and (names_ignore_case or live.name == wanted.name)
            and {*each.columns} <= {*names(wanted.columns)}
        )

    def is_moot(each: Attachment) -> bool:
        """A permission or a comment on a column that is gone."""
        is_renamed = any(name in columns.renamed.values() for name in each.columns)
        return (
            each.kind in (*_PERMISSIONS, _COMMENT) and bool(each.create and each.columns) and not is_renamed
        )

    return replace(
        change,
        detached=tuple(each for each in disturbed if columns and each.kind != _COMMENT),
        reattached=tuple(filter(can_return, disturbed)),
        casualties=tuple(each for each in disturbed if not (can_return(each) or is_moot(each))),
    )


def _disturbed(change: Change, attached: list[Attachment], sql: Dialect) -> list[Attachment]:
    columns = change.columns
    if not columns or (columns.widened and sql.widens_by_copying):  # it is made anew
        return attached
    if sql.indexes_block_changes and not columns.only_adds and any(each.kind == "index" for each in attached):
        return attached
    # Build notes a widened column's type in its comment.
    noted, at_stake = (
        {new.name for _, new in columns.widened},
        {*names(columns.removed), *columns.retyped(sql)},
    )
    return [each for each in attached if (noted if each.kind == _COMMENT else at_stake) & {*each.columns}]


def _of_others(change: Change, attached: Sequence[Attachment]) -> list[Attachment]:
    """Leave out what Build attaches itself: the index on the key, and the audit columns' defaults."""
    was = change.found.definition or change.definition
    key = {*was.rules.keys.get("Primary key", ())} if was else set()
    own = next(
        (
            each
            for each in attached
            if each.kind in ("primary key", "unique index") and {*each.columns} == key
        ),
        None,
    )
    audit = {*names(AUDIT)}
    return [
        each for each in attached if each != own and not (each.kind == "default" and audit >= {*each.columns})
    ]
