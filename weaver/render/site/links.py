"""Links to entries and their columns. A large site has too many for a template to write."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from heapq import nsmallest
from urllib.parse import quote

from markupsafe import Markup, escape

from weaver.operations.docs_entries import SOURCE, Entry, Field
from weaver.render.site.folder import page_name
from weaver.render.text import plain

_REMEMBERED = 8192  # names, each of which many links repeat
_SHOWN = 3  # links in a cell, before the rest are folded away
_MOST_ORIGINS = 12  # to list them all could make the site grow with the square of a chain's length


@lru_cache(_REMEMBERED)
def _text(name: str) -> str:
    return str(escape(plain(name)))


@lru_cache(_REMEMBERED)
def anchor(name: str) -> str:
    """As `encodeURIComponent` spells it in site.js."""
    return "c-" + quote(plain(name), safe="!'()*")


class Links:
    """A link is from one page in the folder of pages to another."""

    def __init__(self, entries: Collection[Entry]) -> None:
        self.page = {each: page_name(each.name, each.key) for each in entries}
        # A Source often has its table's name, and two items often have the same one.
        items = Counter(name for name, _ in {(each.name, each.item) for each in entries})
        alike = Counter((each.name, each.item) for each in entries)
        self.label = {
            each: (f"{each.item}/" if each.item and items[each.name] > 1 else "")
            + plain(each.name)
            + (" (Source)" if each.kind == SOURCE and alike[each.name, each.item] > 1 else "")
            for each in entries
        }

    def to(self, entry: Entry) -> Markup:
        return Markup(f'<a class="name" href="{self.page[entry]}">{_text(self.label[entry])}</a>')

    def lineage(self, column: Field) -> tuple[Markup, Markup, Markup]:
        """Its sources, its origins and its readers."""
        return _folded([*map(self._to_column, column.sources)]), self._origins(column), self._readers(column)

    def _to_column(self, column: Field) -> str:
        url = f"{self.page[column.owner]}#{anchor(column.name)}"
        return f'<a href="{url}"><i>{_text(self.label[column.owner])}</i> {_text(column.name)}</a>'

    def _origins(self, column: Field) -> Markup:
        if column.origins == set(column.sources):
            return Markup("<small>the same</small>" if column.origins else "")
        first = nsmallest(_MOST_ORIGINS, column.origins, key=lambda each: (each.owner.key, each.name))
        return _folded([*map(self._to_column, first)], len(column.origins) - len(first))

    def _readers(self, column: Field) -> Markup:
        users = [
            f'<a href="{self.page[each]}"><i>{_text(self.label[each])}</i> '
            f"<small>{each.kind.lower() if each.is_validation else 'join or filter'}</small></a>"
            for each in column.users
        ]
        return _folded([*map(self._to_column, column.readers), *users])

    def in_order(self, entries: Iterable[Entry]) -> list[Entry]:
        return sorted(entries, key=lambda each: (self.label[each].casefold(), each.key))


def _folded(links: list[str], unlisted: int = 0) -> Markup:
    if len(links) <= _SHOWN + 1:
        return Markup("".join(links))
    rest = "".join(links[_SHOWN:]) + (
        f"<small>and {unlisted:,} that are not listed</small>" if unlisted else ""
    )
    more = f"<details><summary>{len(links) - _SHOWN + unlisted:,} more</summary>{rest}</details>"
    return Markup("".join(links[:_SHOWN]) + more)
