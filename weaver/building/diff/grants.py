"""An object's `Grants`. Build revokes only those that it gave, and never undoes someone's DENY."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from weaver.basics.grants import Grant
from weaver.basics.states import Verb
from weaver.building.change import Change
from weaver.engines.attachments import Attachment
from weaver.errors import did_you_mean
from weaver.project.companions import QUARANTINE, REJECTS
from weaver.sql.types import TableName

Held = Mapping[Grant, bool]  # in lower case, each that an object has. False for one that is denied
Principals = Sequence[str] | None  # None where the engine cannot list them


def spelled(grants: Sequence[Grant], principals: Principals) -> list[Grant]:
    """With the database's own spelling of each name, leaving out the names that it lacks."""
    if principals is None:
        return list(grants)
    known = {name.casefold(): name for name in principals} | {name: name for name in principals}
    found = ((each, known.get(each.principal) or known.get(each.principal.casefold())) for each in grants)
    return [each._replace(principal=name) for each, name in found if name]


def with_grants(
    change: Change,
    declared: Sequence[Grant],
    held: Callable[[TableName], Held],
    principals: Principals,
    automatic: Collection[Grant],
) -> Change:
    """The `automatic` ones, such as the owner's, would be there without Build, so they are never its own."""
    for unknown in (each.principal for each in declared if not spelled([each], principals)):
        cause = f'The Grants of {change.id} name "{unknown}", which is no user or role on this server.'
        hint = did_you_mean(unknown, principals or ()) or " Create it, or take it out."
        return replace(change, refusal=change.refusal or cause + hint)
    if not (change.definition and change.compiled and change.compiled.relation):
        return change
    wanted, has, definition = spelled(declared, principals), held(change.name), change.definition
    was = {suffix: spelled(each, principals) for suffix, each in change.definition.granted.items()}
    # Those that would be lost with the table are given again, and so need no consent.
    lost = {g for g in (*wanted, *was.get("", ())) if any(_is(other, g) for other in change.casualties)}
    change = change.disregarding(lambda other: any(_is(other, each) for each in lost))
    left = {each: has[each] for each in has.keys() - {each.folded for each in lost}}

    giving, taking, granted = [], [], {}
    for name, kept in {change.name: left, **_companions(change, held, left)}.items():
        suffix = name.name[len(change.name.name) :]
        ours, due = was.get(suffix, []), [each for each in wanted if each.is_for_reading or not suffix]
        giving += [(name, each) for each in due if each.folded not in kept]
        taking += [(name, each) for each in ours if each not in due and kept.get(each.folded, True)]
        granted[suffix] = tuple(g for g in due if g in ours or g.folded not in (*kept, *automatic))
    change = replace(change, grants=tuple(giving), revokes=tuple(taking))
    change = change.recording(granted={suffix: each for suffix, each in granted.items() if each})

    given = giving if not change.is_work else [each for each in giving if each[1].folded not in has]
    reasons = [f"{each} is granted" for _, each in given]
    reasons += [f"{each} is revoked" for grants in was.values() for each in grants if each not in wanted]
    if reasons and not change.does(Verb.CREATE):
        change = change.plus(Verb.GRANT, *reasons)
    elif change.definition != definition and not change.is_work:
        change = change.plus(Verb.RECORD, "a role that it had granted to is gone")
    for each in (each for each in wanted if has.get(each.folded) is False):
        warning = f"{change.id} is not granted {each}, since someone has denied that. Revoke their DENY."
        change = replace(change, warning=change.warning or warning)
    return change


def revoking(change: Change, principals: Principals) -> Change:
    """A table that is kept, though its file is gone, loses what that file granted."""
    was = change.found.definition
    if not (was and change.found.relation and change.does(Verb.FORGET)) or change.does(Verb.DROP):
        return change
    if not (given := spelled(was.granted.get("", ()), principals)):
        return change
    revokes = tuple((change.name, each) for each in given)
    return change.plus(Verb.GRANT, *(f"{each} is revoked" for each in given), revokes=revokes)


def _is(attachment: Attachment, grant: Grant) -> bool:
    is_whole = attachment.kind == "grant" and not attachment.columns
    return is_whole and attachment.name.replace('"', "").casefold() == f"of {grant.folded}"


def _companions(change: Change, held: Callable[[TableName], Held], own: Held) -> dict[TableName, Held]:
    """What those that users read will have after the change. A DENY on the table holds for them too."""
    dropped, created = change.companions
    denied = {grant: False for grant, is_given in own.items() if not is_given}
    return {
        table.name: {**({} if table in created else held(table.name)), **denied}
        for table in (*(each for each in change.found.companions if each not in dropped), *created)
        if REJECTS.matches(table) or QUARANTINE.matches(table)
    }
