"""`weaver runs` and `weaver bookmark`, and the page of a run."""

import re
from html.parser import HTMLParser
from pathlib import Path

from tests.support.estate import on

HEADER = "Primary key: Sack\nNot null: [Crop]\nDependencies: []"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_a_failed_run_is_explained_and_resumed(estate, run, run_json):
    bad = ", ".join(f"({n}, null)" for n in range(10, 17))
    estate.feed("Sack", "Sack int, Crop varchar(9)", f"(1, 'Rye'), (1, 'Oats'), {bad}")
    estate.table("Grain.Alone", "", "select 1 as n")
    estate.table("Grain.Sack", HEADER.replace("[]", "[Grain.Alone]"), "select Sack, Crop from Feed.Sack")
    estate.table("Grain.Tally", "", "select count(*) as Sacks from Grain.Sack")
    estate.build()
    id = estate.load().workflow_id

    shown = run_json("runs", "show")
    assert (shown["workflow_id"], shown["status"]) == (id, "partially_succeeded")
    assert [(each["reason"], each["count"], len(each["rows"])) for each in shown["rejects"]] == [
        ("duplicate_primary_key", 1, 1),
        ("null_column: Crop", 7, 5),
    ]
    assert (shown["rejects"][0]["columns"], shown["rejects"][0]["rows"]) == (["Sack", "Crop"], [[1, "Rye"]])
    text = run("runs", "show", id).stdout
    assert "Grain.Sack rejected 7 rows: null_column: Crop" in text
    assert f"Run the 2 nodes that did not succeed again: weaver runs resume {id}" in text

    estate.query("delete from Feed.Sack where Crop is null")
    run("runs", "resume", code=1)
    assert run_json("runs", "show", id)["rejects"] == []  # the rows there now are the second run's

    estate.query("delete from Feed.Sack where Crop = 'Oats'")
    resumed = run_json("runs", "resume", id)
    assert [node["logical_id"].rpartition(".")[2] for node in resumed["nodes"]] == ["Alone", "Sack", "Tally"]
    listed = run_json("runs", "list", "--limit", "2")["runs"]
    assert [each["status"] for each in listed] == ["succeeded", "partially_succeeded"]
    assert id in run("runs", "list").stdout
    assert "What to do" not in run("runs", "show").stdout
    assert "had already ended" in run("runs", "cancel", id).stdout


def test_a_failed_test_run_says_how_to_see_its_rows(run, run_json, starter, edit):
    edit("Warehouse/Shop/Stock.Plant.sql", "3.50", "0")
    run("workflow", "full", "--yes", code=1)
    assert "Nothing to load" not in run("runs", "show").stdout
    command = run_json("runs", "show")["next_steps"][0].partition(": weaver ")[2]
    assert "Basil" in run(*command.split(), code=1).stdout


def test_a_bookmark_is_listed_and_moved(run, run_json, starter):
    assert re.search(r"Stock.Plant +keyed full +1900-01-01 00:00:00", run("bookmark", "list").stdout)
    moved = run("bookmark", "set", "Stock.Plant", "--to", "2020-05-01T10:00:00+02:00").stdout
    assert re.search(r"2020-05-01 08:00:00.0+ +1900-01-01", moved)
    assert run_json("bookmark", "list")["bookmarks"][0]["bookmark_datetime"].startswith("2020-05-01T08:00")


@on("duckdb")
def test_markup_and_escapes_stay_text_in_the_page_and_the_console(estate, run, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "hush-hush")
    value, name = "</pre><script>x()</script>\x1b]0;owned\x07[red]hush-hush", "Grain.<img src=x>&amp;"
    estate.feed("Sack", "Sack int, Crop varchar(99)", f"(null, '{value}')")
    estate.table(name, HEADER, "select Sack, Crop from Feed.Sack")
    estate.table("Grain.Thrown", "Schema: {n: int}", f"if 1 = 1 throw 50001, '{value}', 1; select 1 as n")
    estate.build()
    console = run("load", "--fault-tolerant", code=1).output + run("runs", "show", "--html", "r.html").output

    page, escaped = Page("r.html"), r"</pre><script>x()</script>\x1b]0;owned\x07[red]***"
    for text in (console, page.text):
        assert text.count(escaped) >= 2  # in the error, and in the rejected row
        assert name in text
        assert not re.search("[\x1b\x07]|hush-hush", text)
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "iframe"}
    assert not [attributes for _, attributes in page.tags if attributes.keys() & {"src", "href"}]
    assert sorted(attributes["class"] for tag, attributes in page.tags if tag == "g") == ["bad", "warn"]
    assert sum(attributes.get("class") == "bar" for _, attributes in page.tags) == 2
    assert "cannot be written" in run("runs", "show", "--html", "none/r.html", code=1).stderr


def test_an_empty_run_has_a_page(run, starter):
    run("load")
    run("load", "--stale")
    run("runs", "show", "--html", "r.html")
    assert "This run has no nodes" in Page("r.html").text


@on("duckdb")
def test_resume_brings_a_corrected_row_through_the_tables_above_its_reject(estate, run):
    estate.feed("Sack", "Sack int, Crop varchar(9)", "(1, null)")
    estate.table("Copy.Sack", "Dependencies: []", "select Sack, Crop from Feed.Sack")
    estate.table("Grain.Sack", "Primary key: Sack\nNot null: [Crop]", "select Sack, Crop from Copy.Sack")
    estate.table("Grain.Also", "", "select Crop from Copy.Sack")
    estate.table("Copy.Daily", "Incremental: true", "select Sack from Copy.Sack")
    estate.build()
    run("load", "--concurrency", "1", code=1)

    estate.query("update Feed.Sack set Crop = 'Rye'")
    run("runs", "resume")
    assert estate.query("select Crop from Grain.Sack union all select Crop from Grain.Also") == [("Rye",)] * 2
    assert estate.query("select count(*) from Copy.Daily") == [(1,)]
