"""Resolving what a header says about other objects: `$Schema.Object` descriptions and foreign keys."""

from collections.abc import Mapping
from typing import Any, TypeVar

from weaver.basics.identity import ObjectId
from weaver.project.graph import Names, first_line
from weaver.project.header import fields
from weaver.project.header.documents import DescribedHeader, StoredKeys
from weaver.project.header.fields import ForeignKey, Prose
from weaver.project.model import Declared, Shortcut, Validation

AnyHeader = TypeVar("AnyHeader", bound=DescribedHeader)


class References:
    """`described` holds the header of every object that has one."""

    def __init__(self, names: Names, described: Mapping[ObjectId, DescribedHeader]) -> None:
        self.names, self.described = names, described
        self._texts: dict[tuple[ObjectId, str | None], str] = {}  # so that a long chain is followed once

    def resolved(self, owner: Declared, header: AnyHeader) -> AnyHeader:
        """The header with the text of each reference filled in, and each foreign key's parent in full."""
        changes: dict[str, Any] = {"description": self._prose(owner, "Description", header.description)}
        if isinstance(header, StoredKeys):
            notes = header.column_notes.items()
            changes["lineage"] = self._prose(owner, "Lineage", header.lineage)
            changes["column_notes"] = {name: self._prose(owner, "Column notes", note) for name, note in notes}
            changes["foreign_keys"] = tuple(self._foreign_key(owner, key) for key in header.foreign_keys)
        return header.model_copy(update=changes)

    def _foreign_key(self, owner: Declared, key: ForeignKey) -> ForeignKey:
        parent = self.through_shortcuts(key.parent._replace(item=key.parent.item or owner.id.item))
        has_rows = parent in self.described and not isinstance(self.names.objects.get(parent), Validation)
        if not has_rows and not self._is_unread(parent):
            self._report(owner, "Foreign keys", f"names {self.unknown(parent)}")
        return key._replace(parent=parent)

    def through_shortcuts(self, identity: ObjectId) -> ObjectId:
        """The object itself, or the one that its logical shortcuts lead to."""
        seen = set()
        while isinstance(each := self.names.objects.get(identity), Shortcut) and each.parents:
            if identity in seen:
                break
            seen.add(identity)
            identity = each.parents[0]
        return identity

    def _report(self, owner: Declared, key: str, message: str) -> None:
        self.names.problems.add(owner.path, owner.lines.get(key) or first_line(owner), f"{key} {message}")

    def unknown(self, identity: ObjectId) -> str:
        hint = "" if identity in self.names.objects else self.names.hint(identity)
        return f'"{identity}", which is not a Table, View or Dataset of this project.{hint}'

    def _is_unread(self, identity: ObjectId) -> bool:
        """Whether it is in a broken file or a Lakehouse item, so that nothing is known of it."""
        each = self.names.objects.get(identity)
        return identity in self.names.broken or (isinstance(each, Shortcut) and each.logical)

    def _prose(self, owner: Declared, key: str, prose: Prose) -> Prose:
        """Follow a chain of references to its text. A broken chain leaves a reference as the text."""
        trail: set[tuple[ObjectId, str | None]] = set()
        item, current = owner.id.item, prose
        while not current.text and current.reference:
            pointer = fields.pointer(current.reference[1:])
            assert pointer
            target = self.through_shortcuts(pointer.target(item))
            place = (target, pointer.columns)
            if place in trail:
                message = f"refers to {prose.reference}, which starts a cycle. Write the text in one."
                self._report(owner, key, message)
                break
            if place in self._texts:
                current = Prose(self._texts[place])
                break
            following, fault = self._at(*place)
            if fault and not trail:  # a fault further on is reported in the file that has it
                self._report(owner, key, f"refers to {fault}")
            trail.add(place)
            item, current = target.item, following or Prose(current.reference or "")
        text = current.text or prose.reference or ""
        if current.text and current.text != prose.reference:
            self._texts |= {place: text for place in trail if not self._at(*place)[1]}
        return prose._replace(text=text)

    def _at(self, target: ObjectId, column: str | None) -> tuple[Prose | None, str | None]:
        """The description or note at this place, or why there is none."""
        if target not in self.described:
            return None, None if self._is_unread(target) else self.unknown(target)
        holder = self.described[target]
        if column is None:
            return holder.description, None
        note = getattr(holder, "column_notes", {}).get(column)
        return note, None if note else f'the column "{column}", which has no note in {target.local}. Add one.'
