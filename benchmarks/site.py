"""The site of 2,000 tables: the time to write it, its size, and the times to open and search it."""

import statistics
from pathlib import Path

from benchmarks.harness import WEAVER, Contender, call, race, show_peaks, weaver_project
from tests.support.browser import chromium, emulate

TABLES = 2000
_SUBJECTS = ("Order", "Customer", "Invoice", "Product", "Shipment", "Payment", "Account", "Store")
_MEASURES = [f"{subject} {what}" for subject in _SUBJECTS for what in ("amount", "count", "total")]
_VALUES = ", ".join(f'id as "{name}"' for name in ("Id", *_MEASURES))
SEED = f"create schema feed; create table feed.seed as select {_VALUES} from range(10) as n(id)"
_OPENED = """
    const done = arguments[0];
    requestAnimationFrame(() => setTimeout(() => done(Math.max(
        performance.getEntriesByType("navigation")[0].loadEventEnd,
        performance.getEntriesByName("first-contentful-paint")[0]?.startTime ?? performance.now()))));"""
# From the key to the frame that shows its results.
_SEARCHED = """
    const [text, done] = arguments, input = document.querySelector("input"), started = performance.now();
    input.focus();
    input.value = text;
    input.dispatchEvent(new Event("input"));
    const look = () => document.querySelector("[role=option]")
        ? setTimeout(() => done(performance.now() - started)) : requestAnimationFrame(look);
    requestAnimationFrame(look);"""


def _name(layer: int, place: int) -> str:
    return f"Layer{layer % 10}.{_SUBJECTS[place % len(_SUBJECTS)]}{layer}_{place}"


def _tables(layers: int, count: int = TABLES) -> dict[str, tuple[str, str]]:
    """Each has 25 columns, and joins two tables of the layer above to one that all of them read."""
    width, notes = count // layers, "".join(f"\n  {name}: The {name.lower()}." for name in _MEASURES[:6])
    header = f"Primary key: Id\nColumn notes:{notes}"
    copy = f"select Id, {', '.join(f'[{name}]' for name in _MEASURES)} from Source.feed.seed"
    tables = {_name(0, place): (header, copy) for place in range(width)}
    forms = ("a.[{0}]", "b.[{0}]", "coalesce(a.[{0}], b.[{0}], 0) as [{0}]", "h.[{0}]")
    columns = ",\n    ".join(forms[at % 4].format(name) for at, name in enumerate(_MEASURES))
    for layer in range(1, layers):
        for place in range(width):
            a, b = (_name(layer - 1, each % width) for each in (place, place + 1))
            tables[_name(layer, place)] = (
                header,
                f"select\n    a.Id,\n    {columns}\nfrom {a} as a\nleft join {b} as b on b.Id = a.Id\n"
                f"join {_name(0, 0)} as h on h.Id = a.Id\nwhere a.[{_MEASURES[1]}] >= 0",
            )
    return tables


def _project(folder: Path, name: str, layers: int, count: int = TABLES) -> Contender:
    weaver_project(folder, _tables(layers, count))
    files = folder / ".weaver"
    return Contender(
        name, folder, lambda round: [*WEAVER, "docs"], files / "Source.duckdb", files / "Bench.duckdb"
    )


def run(folder: Path, rounds: int) -> None:
    built = _project(folder / "built", "2,000 tables in ten layers, built and loaded", 10)
    built.sql(built.source, SEED)
    for command in ("build", "load"):
        call([*WEAVER, command], built.folder)
    contenders = [
        built,
        _project(folder / "bare", "The same, with no catalogue", 10),
        _project(folder / "small", "200 tables, with no catalogue", 10, 200),
        _project(folder / "chain", "2,000 tables in one chain, with no catalogue", TABLES),
    ]
    medians = race(contenders, rounds, lambda each, round: None)
    print("\nWriting the site")
    for each in contenders:
        size = sum(file.stat().st_size for file in (each.folder / "weaver-docs").rglob("*.*")) / 1e6
        print(f"  {each.name:<48} {medians[each.name]:6.1f} s {size:6.1f} MB")
    show_peaks(contenders)
    browse(built.folder / "weaver-docs", rounds)


def browse(site: Path, rounds: int) -> None:
    pages = {
        "Open the first page, which lists every table": site / "index.html",
        "Open the table that 1,800 others read": next(site.glob("pages/layer0-order0-0-*")),
        "Open a table": next(site.glob("pages/layer5-order5-8-*")),
    }
    searches = {
        "First search, which reads the index": "amount",
        "One letter": "t",
        "Three words": "store total 7_15",
    }
    times: dict[str, list[float]] = {name: [] for name in (*pages, *searches)}
    with chromium() as browser:
        emulate(browser)
        for _ in range(rounds + 1):
            for name, page in pages.items():
                browser.get(page.as_uri())
                times[name].append(browser.execute_async_script(_OPENED))
            for name, text in searches.items():
                times[name].append(browser.execute_async_script(_SEARCHED, text))
    print("\nIn Chromium")
    for name, each in times.items():
        print(f"  {name:<48} {statistics.median(each[1:]):6.0f} ms")
