"""Every file of a site."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from weaver.operations.docs import Site
from weaver.operations.docs_entries import OUTSIDE, SOURCE, Entry
from weaver.project.header.documents import LoadKeys, StoredKeys
from weaver.project.model import Document, Generated
from weaver.render.site import words
from weaver.render.site.folder import INDEX, PAGES, STYLE, page_name
from weaver.render.site.highlight import highlighted
from weaver.render.site.links import Links, anchor
from weaver.render.site.search import search_index
from weaver.render.templates import VERBS, templates
from weaver.render.text import short_time

_TROUBLES = ("failed", "error", "blocked", "rejected", "stale")  # the worst first


class Pages:
    def __init__(self, site: Site) -> None:
        self._site, self._links = site, Links(site.entries)
        self._templates = templates()
        self._standing = {each: words.standing(each) if site.state else "" for each in site.entries}
        self._templates.filters |= {"sql": highlighted, "time": _time, "anchor": anchor}
        self._templates.globals |= {
            "site": site,
            "links": self._links,
            "standing": self._standing,
            "words": words,
            "verbs": VERBS,
            "written": datetime.now(UTC),
            "group_of": _group_of,
            "group_id": _group_id,
        }

    def files(self) -> dict[str, Callable[[], str]]:
        """Each is made when it is asked for, so that no more than one is in memory."""
        entries = self._site.entries
        return {
            STYLE: partial(self._render, "site.css"),
            "site.js": partial(self._render, "site.js"),
            "search.js": partial(search_index, entries, self._links),
            **{f"{PAGES}/{self._links.page[each]}": partial(self._entry, each) for each in entries},
            INDEX: self._index,
        }

    def _render(self, template: str, **values: Any) -> str:
        return self._templates.get_template(f"site/{template}").render(values)

    def _index(self) -> str:
        entries = self._links.in_order(self._site.entries)
        groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[_group_of(entry)].append(entry)
        items = self._site.project.items.values()
        troubled = [each for each in entries if self._standing[each] in _TROUBLES]
        return self._render(
            "index.html",
            root="",
            groups=sorted(groups.items(), key=lambda each: _place(*each)),
            schemas={
                (item.name, each.name): each.description for item in items for each in item.schemas.values()
            },
            totals=_totals(entries),
            standings=Counter(filter(None, self._standing.values())).most_common(),
            troubled=sorted(troubled, key=lambda each: _TROUBLES.index(self._standing[each])),
        )

    def _entry(self, entry: Entry) -> str:
        header, declared = entry.header, entry.declared
        tags, lineage = _tags(entry), self._links.lineage
        stored = header if isinstance(header, StoredKeys) else None
        written = self._site.project.objects[declared.id] if declared else None
        return self._render(
            "entry.html",
            root="../",
            entry=entry,
            stored=stored,
            columns=[
                (each, tags.get(name.lower(), ()), each.note or words.added_note(entry, name), *lineage(each))
                for name, each in entry.fields.items()
            ],
            body=declared.body.text if isinstance(declared, Document) and entry.kind != "Seed" else "",
            is_generated=isinstance(written, Generated),
        )


def _time(moment: datetime | str | None) -> str:
    return short_time(moment.isoformat() if isinstance(moment, datetime) else moment, 16)


def _group_of(entry: Entry) -> tuple[str, str]:
    """Its item, and its heading on the first page."""
    if entry.kind == OUTSIDE:
        return "", "Outside tables"
    if entry.is_validation:
        return entry.item, "Tests and Assumptions"
    return entry.item, "Declared Sources" if entry.kind == SOURCE else entry.name.partition(".")[0]


def _group_id(group: tuple[str, str]) -> str:
    return page_name(group[1], "/".join(group)).removesuffix(".html")


def _place(group: tuple[str, str], entries: Sequence[Entry]) -> tuple[object, ...]:
    """Within an item, the schemas that people query come first, and then the machinery."""
    (item, heading), first = group, entries[0]
    return not item, item.casefold(), first.is_validation, first.kind == SOURCE, heading in ("Raw", "Stage")


def _totals(entries: Sequence[Entry]) -> dict[str, int]:
    own = [each for each in entries if each.declared and not each.is_validation]
    return {
        "Tables and views": len(own),
        "Columns": sum(name not in words.MANAGED for each in own for name in each.fields),
        "Sources": sum(each.kind == SOURCE for each in entries),
        "Tests": sum(each.is_validation for each in entries),
    }


def _tags(entry: Entry) -> dict[str, list[str]]:
    """What the header says of each column, by its name in lower case."""
    header = entry.header
    marked = {
        "key": entry.primary_key,
        "foreign key": [name for each in entry.foreign_keys for name in each.columns],
        "unique": [key[0] for key in header.unique_keys if len(key) == 1]
        if isinstance(header, StoredKeys)
        else (),
        "not null": header.not_null if isinstance(header, LoadKeys) else (),
    }
    tags: dict[str, list[str]] = {}
    for tag, names in marked.items():
        for name in {each.lower() for each in names}:
            tags.setdefault(name, []).append(tag)
    return tags
