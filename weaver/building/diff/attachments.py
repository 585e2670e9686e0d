"""What becomes of the grants, indexes and the like that other people have attached to an object."""

from collections.abc import Sequence
from dataclasses import replace

from weaver.basics.states import Verb
from weaver.building.change import Change
from weaver.engines.attachments import Attachment
from weaver.engines.dialect import Dialect
from weaver.program.target import AUDIT
from weaver.sql.types import names

_PERMISSIONS, _COMMENT = ("grant", "deny", "revocation"), "column comment"


def keeping_attachments(change: Change, attached: Sequence[Attachment], sql: Dialect) -> Change:
    """Each that the change disturbs is made again afterwards if it can be, and is a casualty if not."""
    live, wanted, columns = (
        change.found.relation,
        change.compiled and change.compiled.relation,
        change.columns,
    )
    if not wanted or not change.reshapes or (sql.alters_views and change.is_view_for_view):
        return change
    # A server that ignores case may spell a column otherwise here.
    spelled = {key: name for name in names((live or wanted).columns) for key in (name.lower(), name)}
    attached = [each._replace(columns=tuple(spelled.get(c, c) for c in each.columns)) for each in attached]
    attached = _of_others(change, attached)
    is_made_anew = change.does(Verb.CREATE, Verb.RECREATE, Verb.REPLACE) or bool(
        columns and columns.widened and sql.widens_by_copying
    )
    if is_made_anew:
        disturbed = attached
    else:
        at_stake = {*names(columns.removed), *columns.retyped(sql)} if columns else set()
        blocks_all = sql.indexes_block_changes and change.disturbs_views
        # Build notes each column's type in its comment again.
        disturbed = [
            each
            for each in attached
            if blocks_all or each.kind == _COMMENT or not at_stake.isdisjoint(each.columns)
        ]
    changes_kind = live and live.is_view != wanted.is_view

    def can_return(each: Attachment) -> bool:
        fits = {*each.columns} <= {*names(wanted.columns)} and (each.kind in _PERMISSIONS or not changes_kind)
        return bool(each.create) and fits

    def is_moot(each: Attachment) -> bool:
        """A permission or a comment on a column that is gone."""
        renamed = columns.renamed.values() if columns else ()
        return (
            each.kind in (*_PERMISSIONS, _COMMENT)
            and bool(each.create)
            and {*renamed}.isdisjoint(each.columns)
        )

    return replace(
        change,
        detached=tuple(each for each in disturbed if columns and each.kind != _COMMENT),
        reattached=tuple(filter(can_return, disturbed)),
        casualties=tuple(each for each in disturbed if not (can_return(each) or is_moot(each))),
    )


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
