"""`weaver docs`, with a catalogue and with one that is out of reach."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.estate import on
from tests.support.mirrors import AUTO, TOTALS, Mirror, mill
from tests.support.servers import free_port
from tests.support.site import Site, weaver
from weaver.operations import docs


def test_the_catalogue_adds_types_freshness_and_runs_but_no_rows_or_secrets(estate):
    estate.feed("Sack", "Sack int, Crop varchar(9)", "(1, 'Rye'), (2, 'Spelt')")
    estate.table("Grain.Sack", "Primary key: Sack\nDependencies: []", "select * from Feed.Sack")
    estate.table("Grain.Crop", "Primary key: Crop\nIncremental: auto", "select distinct Crop from Grain.Sack")
    estate.table("Grain.Wrong", "", "select cast(Crop as int) as n from Grain.Crop where len(Crop) = 5")
    estate.document("Assumption", "Grain.Few", "", "select Sack from Grain.Sack where Sack > 9")
    estate.build()
    estate.load(names=["Grain.Sack"])
    failed = estate.load()
    estate.table("Grain.New", "", "select 1 as n")
    estate.table("Grain.Crop", "Primary key: Crop\nIncremental: auto", "select Crop from Grain.Sack")

    site = Site()
    assert site.report["warnings"] == []
    assert site.columns("Grain.Sack")["Crop"][:2] == ("varchar(9)", ["Feed.Sack Crop"])
    for name, word in {"Sack": "fresh", "Wrong": "failed", "New": "not built", "Few": "not run"}.items():
        assert site.page(f"Grain.{name}").all("h1")[0].text.endswith(word)
    assert ["Last loaded" in site.page(name).text for name in ("Grain.Sack", "Grain.Wrong")] == [True, False]
    loads = site.page("Grain.Sack")["runs"].all("tr")[1:]
    assert [[cell.text for cell in row.all("td")[3:5]] for row in loads] == [["2", "0"], ["2", "2"]]
    assert "A change in Grain.Sack is traced to Crop." in site.page("Grain.Crop")["load"].text
    assert "changed since the last Build" in site.page("Grain.Crop").text
    assert "changed since the last Build" not in site.page("Grain.Sack").text
    assert f"weaver runs show {failed.workflow_id}" in site.index["attention"].text
    assert "partially succeeded" in site.index["runs"].text
    written = "".join(file.read_text(encoding="utf-8") for file in site.path.parent.rglob("*.*"))
    assert [each for each in ("Spelt", estate.url, estate.server.place) if each in written] == []


@on("duckdb")
def test_in_a_mirror_a_table_is_fresh_on_top_of_borrowed_ones(estate):
    mill(estate)
    mirror = Mirror(estate)
    mirror.start()
    estate.table("Grain.Total", AUTO, f"{TOTALS} having sum(Kilos) > 0")
    mirror.build()
    mirror.load()
    site = Site("--workspace-config", "dev.yml")
    assert site.page("Grain.Sack").all("h1")[0].text.endswith("borrowed")
    assert site.page("Grain.Total").all("h1")[0].text.endswith("fresh")


@on("duckdb")
def test_no_database_is_changed_and_none_is_waited_for(estate):
    estate.table("Grain.Sack", "", "select 1 as n")
    estate.build()
    before = {file: file.read_bytes() for file in Path(".weaver").iterdir()}
    assert Site().report["has_catalogue"]
    assert {file: file.read_bytes() for file in Path(".weaver").iterdir()} == before

    hold = "import duckdb; held = duckdb.connect('.weaver/weaver_lock'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        warned = weaver("docs").stderr
        other.communicate(b"\n")
    assert "warning: The site has no freshness or runs. Another process is using" in warned


@pytest.mark.parametrize("is_silent", [False, True], ids=["refused", "silent"])
def test_a_server_out_of_reach_is_a_warning_and_is_tried_once(folder, monkeypatch, is_silent):
    pytest.importorskip("psycopg")
    monkeypatch.setattr(docs, "PATIENCE_SECONDS", 0.5)
    folder.write(
        "/workspace-config.yml", "workspace: A\ncatalogue: Warehouse/B\ntargets: {Warehouse/Library: C}"
    )
    for name, keys in {"A": "", "B": "", "C": "Connection: desk", "D": "Connection: desk"}.items():
        folder.write(f"sources/Desk.{name}.yml", f"Source ID: Desk.{name}\nFrom: dbo.{name}\n{keys}")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://ann:hush-hush@127.0.0.1:{silent.getsockname()[1] if is_silent else free_port()}"
        monkeypatch.setenv("WEAVER_SOURCE_DESK", f"{url}/desk")
        site = Site("--connection", url)
        if is_silent:
            silent.setblocking(False)
            # One for the Warehouse and one for the Source. Closed, each would be tried again.
            with silent.accept()[0], silent.accept()[0], pytest.raises(BlockingIOError):
                silent.accept()
    first, second, *_ = site.report["warnings"]
    assert first.startswith("The site has no freshness or runs.")
    assert second.startswith("Some columns are not traced.")
    assert site.neighbours("Raw.Desk_D") == {"Reads": ["Desk.D"]}
    assert not any(word in page.text for page in site.pages.values() for word in ("hush", "127.0.0.1"))
