"""Which tables a load takes, and in what order."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

import weaver
from tests.support.estate import on
from weaver.basics import limits
from weaver.basics.identity import ObjectId
from weaver.config.patterns import matching
from weaver.errors import CatalogueStateError, CommandError
from weaver.run import selection
from weaver.run.observer import Observer

NUMBER = "Schema: {N: int}"


def short(id):
    return id.rpartition("/")[2]


def selected(**options):
    return [short(id) for id in weaver.load(dry_run=True, **options).order]


def edges(**options):
    return [" > ".join(map(short, edge)) for edge in weaver.load(dry_run=True, **options).edges]


@pytest.fixture
def mill(estate):
    """Grain.Sack > (view) > Flour.Fine > Bread.Loaf, Grain.Sack > Flour.Coarse, and a lone Bran.Heap."""
    estate.table("Grain.Sack", NUMBER, "select 1 as N")
    estate.view("Grain.Dry", "select N from Grain.Sack")
    estate.table("Flour.Fine", NUMBER, "select N from Grain.Dry")
    estate.table("Flour.Coarse", NUMBER, "select N from Grain.Sack")
    estate.table("Bread.Loaf", NUMBER, "select N from Flour.Fine")
    estate.table("Bran.Heap", NUMBER, "select 2 as N")
    return estate


@on("duckdb")
def test_items_names_and_relatives_select_tables_in_their_order(mill, monkeypatch):
    mill.configure(targets=mill.settings["targets"] | {"Warehouse/Bakery": "Oven"})
    mill.write(
        "Warehouse/Bakery/shortcuts.yml",
        "logical:\n  Warehouse/Bakery/Bought.Flour: Warehouse/Mill/Flour.Fine\n",
    )
    mill.table("Bake.Bun", NUMBER, "select N from Bought.Flour", item="Bakery")
    mill.build()
    with mill.server.held():
        everything = ["Bran.Heap", "Grain.Sack", "Flour.Coarse", "Flour.Fine", "Bread.Loaf", "Bake.Bun"]
        assert selected() == everything
        assert edges() == [
            "Flour.Fine > Bread.Loaf",
            "Flour.Fine > Bake.Bun",
            "Grain.Sack > Flour.Coarse",
            "Grain.Sack > Flour.Fine",
        ]
        assert selected(items="Warehouse/Mill") == everything[:-1]
        assert selected(items="Warehouse/Bakery", names=".*", ancestors=True) == ["Bake.Bun"]

        assert selected(names="flour[.].*") == ["Flour.Coarse", "Flour.Fine"]
        assert selected(names="Warehouse/Mill/Bran.Heap") == ["Bran.Heap"]
        assert edges(names=["Bread.Loaf", "Grain.Sack"]) == ["Grain.Sack > Bread.Loaf"]
        assert selected(names="Flour.Fine", ancestors=True) == ["Grain.Sack", "Flour.Fine"]
        assert selected(names="Flour.Fine", descendants=True) == everything[3:]
        assert selected(names="Flour.Fine", ancestors=True, descendants=True) == [
            "Grain.Sack",
            *everything[3:],
        ]

        for options, said in [
            ({"items": "Warehouse/Mil"}, 'Did you mean "Mill"'),
            ({"items": "Warehouse/Bakery", "names": "Grain.Sack"}, "matches no installed table"),
            ({"reload": True, "stale": True}, "cannot be combined"),
            ({"as_of": "2030-01-01T00:00:00Z"}, "only has a meaning with --stale"),
            ({"as_of": "2030-01-01T00:00:00", "stale": True}, "not a time with a zone"),
            ({"concurrency": 0}, "1 or more"),
        ]:
            with pytest.raises(CommandError, match=said):
                weaver.load(**options)

        monkeypatch.setattr(selection, "MOST_NODES", 5)
        assert len(selected(items="Warehouse/Mill")) == 5
        with pytest.raises(CommandError, match="at most 5 nodes"):
            weaver.load()

        mill.query("delete from [_].[Definition] where [Object name] = 'Dry'", mill.catalogue)
        with pytest.raises(CatalogueStateError, match=r"Grain\.Dry, which is not installed"):
            weaver.load(names="Flour.Fine")
        assert mill.query("select count(*) from [_].[Log]", mill.catalogue) == [(0,)]


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ([""], "regular expression of 1 to"),
        (["  "], "regular expression of 1 to"),
        (["x" * (limits.NAME_PATTERN_CHARACTERS + 1)], "regular expression of 1 to"),
        ([".*"] * (limits.NAME_PATTERNS + 1), "At most 100 names"),
        (["*.Sack"], 'Write ".*" for any text'),
        (["Grain.(Sack"], "not a regular expression"),
        (["(?aL)Grain.Sack"], "not a regular expression"),
        (["(" * 400 + ")" * 400], "not a regular expression"),
        (["Sack"], 'Did you mean "Grain.Sack"'),
        (["Grain.Sack", "Zz"], '"Zz" matches no installed table'),
        (["((a{999}){999}){999}"], "counted repeats"),
        (["a{0000000009999999}"], "counted repeats"),
        (["Long.(a|aa)+(?=b)"], "takes too long"),
    ],
)
def test_a_name_that_cannot_be_followed_is_refused_with_the_reason(names, said):
    tables = [ObjectId("Mill", "Grain", "Sack"), ObjectId("Mill", "Long", "a" * 100)]
    with pytest.raises(CommandError) as refusal:
        matching(names, tables, "installed table")
    assert said in str(refusal.value)


def test_a_name_with_brackets_matches_itself():
    table = ObjectId("Mill", "Grain", "Cost (net)")
    assert matching(["grain.cost (net)"], [table], "table") == {table}


def test_stale_selects_what_health_does_not_find_green(mill):
    mill.build()
    assert len(selected(stale=True)) == 5
    mill.load()
    nothing = mill.load(stale=True)
    assert (nothing.status, nothing.nodes) == ("succeeded", [])

    mill.table("Flour.Fine", NUMBER, "select N + 1 as N from Grain.Dry")
    mill.build()
    assert edges(stale=True) == ["Flour.Fine > Bread.Loaf"]
    assert selected(stale=True, names="Flour.*") == ["Flour.Fine"]
    assert selected(stale=True, names="Flour.*", ancestors=True) == ["Grain.Sack", "Flour.Fine"]
    assert len(selected(stale=True, as_of=datetime.now(UTC) + timedelta(hours=1))) == 5


class Starts(Observer):
    """Notes each start, and how many were running. Those in `together` wait for each other."""

    def __init__(self, *together):
        self.order, self.most, self._running = [], 0, set()
        self._together, self._barrier = together, threading.Barrier(len(together) or 1)

    def node(self, node, outcome):
        if outcome:
            return self._running.discard(node.id)
        self._running.add(node.id)
        self.order.append(node.object.local)
        self.most = max(self.most, len(self._running))
        if node.object.local in self._together:
            self._barrier.wait(60)


@on("duckdb")
def test_the_longest_chain_starts_first_within_the_caps(mill):
    mill.build()
    mill.load(concurrency=1, session=(starts := Starts()))
    assert starts.order == ["Grain.Sack", "Flour.Fine", "Bran.Heap", "Flour.Coarse", "Bread.Loaf"]
    assert starts.most == 1

    mill.configure(execution={"run": {"warehouse_concurrency": 2}})
    report = mill.load(session=(starts := Starts("Flour.Fine", "Flour.Coarse")))
    assert (report.status, starts.most) == ("succeeded", 2)


@on("duckdb")
def test_a_reload_that_a_reader_could_not_follow_needs_that_reader_too(estate):
    keyed = f"Primary key: N\nIncremental: true\n{NUMBER}"
    estate.table("Grain.Sack", NUMBER, "select 1 as N")
    estate.view("Grain.Dry", "select N from Grain.Sack")
    estate.table("Grain.Diary", f"Incremental: true\n{NUMBER}", "select N from Grain.Dry")
    estate.table("Flour.Bag", f"Identity: Bag\n{keyed}", "select 1 as N")
    estate.table("Flour.Shelf", keyed, "select N from Flour.Bag")
    estate.table("Flour.Shop", keyed, "select N from Flour.Shelf")
    estate.build()

    for name, harm in [("Grain.Sack", "append its rows again"), ("Flour.Bag", "keep its old identities")]:
        with pytest.raises(CommandError, match=f"{harm}.*--descendants"):
            weaver.load(names=name, reload=True)
        assert estate.load(names=name, reload=True, descendants=True).status == "succeeded"
    assert selected(names="Flour.Shelf", reload=True) == ["Flour.Shelf"]


@on("duckdb")
@pytest.mark.parametrize("empty", [{"names": []}, {"items": ()}, {"names": iter([])}])
def test_an_empty_list_never_reloads_everything(estate, empty):
    estate.table("Grain.One", "", "select 1 as N")
    estate.build()
    with pytest.raises(weaver.CommandError, match="is empty, so every table would be reloaded"):
        weaver.load(reload=True, **empty)
    assert weaver.load(reload=True).succeeded
    assert weaver.load(**empty).succeeded
