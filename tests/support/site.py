"""Writing a project's site, and reading its pages with no browser."""

import json
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urlsplit

from click.testing import CliRunner

from weaver.cli.main import cli

MARKUP = "</script><img src=x onerror=alert(1)>&amp;\"'"
# A name can hold no slash or dot.
ODD_NAMES = ("<img src=x onerror=alert(1)>", "a#b", "a%23b", "a?b", "a'\"b", "a[b]", "表", "裏", "é" * 60)


def weaver(*arguments, code=0):
    result = CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def write_odd_project(folder):
    """Markup in every place that takes text, and names that no file system or URL takes as they are."""
    text = json.dumps(MARKUP)
    keys = f"""Description: {text}\nLineage: {text}\nNotes: {text}\nPrimary key: Id
Revision notes: [{json.dumps(f"2030-01-31 {MARKUP}")}]\nColumn notes: {{{text}: {text}}}
Checks: {{{text}: "Id <> len('</script><img src=x>')"}}"""
    folder.table("con.aux", keys, f"select 1 as Id, 2 as [{MARKUP}], 3 as [100% #1?] -- {MARKUP}")
    folder.table("CON.AUX", item="<img src=x>")
    folder.write("schemas/con.yml", f"Schema ID: con\nDescription: {text}")
    for name in ODD_NAMES:
        folder.table(f"Odd.{name}", body=f"select [{MARKUP}], [100% #1?] from con.aux")


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk() if isinstance(child, Element) else ()

    def all(self, tag):
        return [each for each in self.walk() if each.tag == tag]

    def __getitem__(self, id):
        return {each.attributes.get("id"): each for each in self.walk()}[id]

    def _pieces(self):
        yield " " if self.tag == "p" else ""
        for child in self.children:
            yield from child._pieces() if isinstance(child, Element) else [child]
        yield " " if self.tag in ("dt", "dd", "td", "th", "p", "b", "small") else ""

    @property
    def text(self):
        return re.sub(r"\s+", " ", "".join(self._pieces())).strip()


class _Parser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.open = [Element("", {})]
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(element := Element(tag, dict(attrs)))
        if tag not in ("meta", "link", "input"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


class Site:
    """The site that `weaver docs` writes in the current folder."""

    def __init__(self, *arguments):
        self.report = json.loads(weaver("docs", "--json", *arguments).stdout)
        self.path = Path(self.report["index"])
        self.pages = {file: _Parser(file).open[0] for file in self.path.parent.rglob("*.html")}
        self.index = self.pages[self.path]

    def file(self, name, kind=""):
        heading = f"{name} {kind}".strip() + " "
        [found] = [
            file for file, page in self.pages.items() if f"{page.all('h1')[0].text} ".startswith(heading)
        ]
        return found

    def page(self, name, kind=""):
        return self.pages[self.file(name, kind)]

    def columns(self, name, kind=""):
        """For each: its type, and the links to its sources, its origins and its readers."""
        rows = [
            row for row in self.page(name, kind)["columns"].all("tr")[1:] if "class" not in row.attributes
        ]
        return {
            row.all("code")[0].text: (
                row.all("td")[0].text,
                *([link.text for link in cell.all("a")] for cell in row.all("td")[1:]),
            )
            for row in rows
        }

    def neighbours(self, name, kind=""):
        lists = self.page(name, kind)["graph"].all("ul")
        return {each.attributes.get("aria-label"): [box.text for box in each.all("b")] for each in lists}

    def broken_links(self):
        ids = {file: {each.attributes.get("id") for each in page.walk()} for file, page in self.pages.items()}
        broken = []
        for file, page in self.pages.items():
            for url in (urlsplit(each.attributes["href"]) for each in page.all("a")):
                target = (file.parent / url.path).resolve() if url.path else file
                if target not in ids or (url.fragment and url.fragment not in ids[target]):
                    broken.append(url.geturl())
        return broken
