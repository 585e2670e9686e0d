"""What site.js searches. It is a script, since a page that is opened from a folder may not fetch."""

import json
from collections.abc import Iterable

from weaver.operations.docs_entries import Entry
from weaver.render.site.links import Links
from weaver.render.site.words import MANAGED
from weaver.render.text import plain

_QUERIED = ("Table", "View", "Dataset", "Seed")


def search_index(entries: Iterable[Entry], links: Links) -> str:
    rows = [
        [
            links.label[entry],
            entry.kind,
            links.page[entry],
            plain(entry.description),
            [
                [plain(each.name), plain(each.note)] if each.note else plain(each.name)
                for each in entry.fields.values()
                if each.name not in MANAGED
            ],
        ]
        # Among equal matches, the tables that people query come before those that only feed them.
        for entry in sorted(links.in_order(entries), key=lambda each: each.kind not in _QUERIED)
    ]
    return f"window.weaverIndex = {json.dumps(rows, separators=(',', ':'))};"
