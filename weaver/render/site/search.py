"""What site.js searches. It is a script, since a page that is opened from a folder may not fetch."""

import json
from collections.abc import Iterable

from weaver.operations.docs_entries import Entry
from weaver.render.site.links import Links
from weaver.render.site.words import MANAGED
from weaver.render.text import plain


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
        for entry in links.in_order(entries)
    ]
    return f"window.weaverIndex = {json.dumps(rows, separators=(',', ':'))};"
