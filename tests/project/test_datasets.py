"""Sources and Datasets. Generated SQL is checked by running it, in a project of DuckDB's dialect."""

from datetime import timedelta

import duckdb
import pytest
import sqlglot

from weaver.basics.identity import ObjectId
from weaver.errors import MetadataError
from weaver.project.expansion import expand
from weaver.project.model import Generated, HashedKey, Table, View, Window
from weaver.sql.names import replace_variables
from weaver.sql.types import INT, Column, parse_type

COLUMNS = """Columns:
  No: {Type: int, As: Member no}
  Town: varchar(20)
  Seen: {Type: datetime2(6), As: Changed}"""
WHOLE = f"Natural key: No\n{COLUMNS}"
WINDOWED = WHOLE + "\nIncrement filter: seen >= {{DELTA_CUTOFF}}"
MERGE = "Incremental strategy: merge\nHandle deletes: true"
MEMBER, RAW = ObjectId("Library", "Core", "Member"), ObjectId("Library", "Raw", "Desk_North")
MARCH = {"weaver_cutoff": "2030-03-01"}


def source(folder, keys=WINDOWED, name="North", table=None):
    table = table or f"memory.desk.{name}"
    folder.write(f"sources/Desk.{name}.yml", f"Source ID: Desk.{name}\nFrom: {table}\n{keys}\n")


def dataset(folder, keys=MERGE, sources="Desk.North", name="Core.Member"):
    folder.write(f"datasets/{name}.yml", f"Dataset ID: {name}\nSources: [{sources}]\n{keys}\n")


def never(*_):
    raise AssertionError("the source was asked for its columns")


def having(**types):
    return lambda *_: tuple(Column(name.replace("_", " "), parse_type(kind)) for name, kind in types.items())


def expanded(folder, columns_of=never, dialect="tsql"):
    project = folder.read(dialect)
    nodes = [each for each in project.objects.values() if isinstance(each, Generated)]
    return {each.id.local: expand(project, each, columns_of) for each in nodes}


class Desk:
    """Two source tables, and what one load would make of them."""

    def __init__(self, folder):
        self.folder = folder
        self.db = duckdb.connect(
            config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        )
        self.db.execute("create schema desk; create schema Raw; create schema Stage; create schema Core")
        for name in ("North", "South"):
            self.db.execute(
                f"create table desk.{name} (No int, Town varchar, Seen timestamp, Live int default 1)"
            )

    def add(self, table, *rows):
        self.db.executemany(f"insert into desk.{table} (No, Town, Seen) values (?, ?, ?)", rows)

    def store(self, rows, more=""):
        self.db.execute(
            f'create table Core.Member as from (values {rows}) v ("Member no", Town, Changed{more})'
        )
        self.db.execute("alter table Core.Member alter Changed type timestamp")

    def results(self, cutoffs=MARCH, name="Core.Member"):
        values = {variable: f"timestamp '{time}'" for variable, time in cutoffs.items()}
        objects = expanded(self.folder, dialect="duckdb")
        for local, each in objects.items():
            if local.startswith(("Raw.", "Stage.")):
                sql = replace_variables(each.body.text, values, "duckdb")
                self.db.execute(f"create or replace view {local} as {sql}")
        queries = [replace_variables(each.text, values, "duckdb") for each in objects[name].body.statements]
        return [self.db.execute(f"from ({sql}) order by all").fetchall() for sql in queries]

    def keys(self, cutoffs=MARCH):
        return [[row[0] for row in rows] for rows in self.results(cutoffs)]


@pytest.fixture
def desk(folder):
    return Desk(folder)


def test_a_source_and_a_dataset_become_three_ordinary_objects(folder):
    source(folder, WINDOWED + "\nLookback: 3 days\nTime zone: Europe/Lisbon\nStatic filter: Live = 1")
    dataset(folder, MERGE + "\nSurrogate key: Member key\nNot null: [Town]\nRetries: 2")
    objects = expanded(folder)
    assert list(objects) == ["Raw.Desk_North", "Stage.Core_Member", "Core.Member"]
    raw, stage, member = objects.values()
    assert (raw.load, raw.datasets, raw.header.allow_empty) == ("replace", (MEMBER,), True)
    assert raw.header.columns == {"No": "int", "Town": "varchar(20)", "Seen": "datetime2(6)"}
    assert raw.windows == (Window("weaver_cutoff", timedelta(days=3), "Europe/Lisbon"),)
    assert raw.body.text.endswith("where (Live = 1)\n  and (([Seen] >= @weaver_cutoff) or ([Seen] IS NULL))")
    assert (type(stage), stage.parents, stage.windows) == (View, (RAW,), ())
    assert (member.load, member.primary_key) == ("keyed incremental", ("Member no",))
    assert (member.deletes, member.raw_tables) == ("keys in window", (RAW,))
    assert member.windows == (raw.windows[0]._replace(raw=RAW),)
    assert member.hashed_keys == (HashedKey("Member key", ("Member no",)),)
    assert (member.header.not_null, member.header.retries, member.origins["Changed"]) == (
        ("Town",),
        2,
        "Desk.North[Seen]",
    )


def test_keys_may_be_spelled_in_elevatas_way(folder):
    source(folder, WHOLE + "\nincrement_filter: Seen > {{ DELTA_CUTOFF }}\nstatic_filter: Live = 1")
    dataset(folder, "incremental_strategy: MERGE\nhandle_deletes: True\ndelete_scope: all_keys")
    assert expanded(folder)["Core.Member"].deletes == "surviving keys"


def test_documents_read_datasets_and_sources_read_documents(folder):
    folder.table("Book.Card", "Description: Library cards.")
    source(folder, table="Book.Card")
    dataset(folder, "Description: $Book.Card")
    folder.document("View", "Book.Active", "Lineage: $Core.Member", "select * from Core.Member")
    order = [each.local for each in folder.read().objects]
    assert order == ["Book.Card", "Raw.Desk_North", "Stage.Core_Member", "Core.Member", "Book.Active"]
    assert folder.get("Book.Active").header.lineage.text == "Library cards."
    assert set(folder.read().items["Library"].schemas) == {"Book", "Core", "Raw", "Stage"}


@pytest.mark.parametrize("raw", ["true", "false"])
def test_the_window_bounds_both_the_extract_and_the_deletes(folder, desk, raw):
    source(folder, f"{WINDOWED}\nStatic filter: Live = 1 or 1 = 0\nRaw table: {raw}")
    dataset(folder)
    desk.add("North", (1, "a", "2030-01-01"), (2, "b", "2030-04-01"), (3, "c", None), (4, "d", "2030-04-01"))
    desk.db.execute("update desk.North set Live = 0 where No = 4")
    desk.store("(1, 'a', '2030-01-01'), (4, 'd', '2030-04-01'), (5, 'e', null)")
    assert desk.keys() == [[2, 3], [4, 5]]


def test_a_first_load_reads_all_history_and_deletes_nothing_by_window(folder, desk):
    source(folder)
    dataset(folder)
    desk.add("North", (1, "a", "1990-01-01"))
    desk.store("(9, 'gone', '2030-04-01')")
    assert desk.keys({"weaver_cutoff": "1900-01-01 11:00"}) == [[1], []]


@pytest.mark.parametrize(
    ("condition", "taken"),
    [
        ("Seen >= {{DELTA_CUTOFF}} and Town <> 'b'", [1, 3]),
        ("'{{DELTA_CUTOFF}}' <= cast(North.Seen as date) -- recent", [1, 2, 3]),
        ("not (Seen < {{DELTA_CUTOFF}})", [1, 2, 3]),
        ("Seen between {{DELTA_CUTOFF}} and '2031-01-01'", [1, 2, 3]),
        ("date_diff('day', {{DELTA_CUTOFF}}, Seen) > 0", [1, 2, 3]),
        ("coalesce(Seen, timestamp '2000-01-01') > {{DELTA_CUTOFF}}", [3]),
        ("Seen > {{DELTA_CUTOFF}} or Town = 'Seen'", [1, 2, 3, 5]),
    ],
)
def test_a_row_with_no_stamp_stays_in_and_the_delete_scope_is_the_same_filter(folder, desk, condition, taken):
    source(folder, f'{WHOLE}\nIncrement filter: "{condition}"')
    dataset(folder)
    rows = [
        (1, "a", None),
        (2, "b", None),
        (3, "c", "2030-04-01"),
        (4, "d", "2030-01-01"),
        (5, "Seen", "2030-01-01"),
    ]
    desk.add("North", *rows)
    desk.store(", ".join(map(str, rows)).replace("None", "null"))
    assert desk.keys() == [taken, taken]


def test_deletes_work_for_a_source_with_no_increment_filter(folder, desk):
    source(folder, WHOLE)
    dataset(folder)
    desk.store("(1, 'a', '2000-01-01')")
    assert desk.keys({}) == [[], [1]]


def test_all_keys_ignores_the_window_but_not_the_static_filter(folder, desk):
    source(folder, WINDOWED + "\nStatic filter: Town <> 'x'")
    dataset(folder, MERGE + "\nDelete scope: all keys")
    desk.add("North", (1, "a", "2030-01-01"), (2, "b", "2030-04-01"), (3, "x", "2030-04-01"))
    assert desk.keys() == [[2], [1, 2]]


def test_each_source_of_a_union_scopes_its_own_deletes(folder, desk):
    source(folder)
    source(folder, WINDOWED + "\nRaw table: false", "South")
    dataset(folder, MERGE + "\nCombine: union", "Desk.North, Desk.South")
    desk.add("North", (1, "n", "2030-06-01"))
    desk.add("South", (1, "s", "2030-06-01"), (2, "s", "2030-04-01"))
    desk.store("(2, 'n', '2030-04-01', 'Desk.North'), (2, 's', '2030-04-01', 'Desk.South')", ', "Source ID"')
    rows, in_window = desk.results(MARCH | {"weaver_cutoff_2": "2030-05-01"})
    assert [(row[0], row[-1]) for row in rows] == [(1, "Desk.North"), (1, "Desk.South")]
    assert in_window == [(2, "Desk.North")]
    objects = expanded(folder)
    assert objects["Core.Member"].primary_key == ("Member no", "Source ID")
    assert objects["Core.Member"].reads_source_directly
    stage = objects["Stage.Core_Member"]
    assert (stage.windows, stage.windows_of) == ((Window("weaver_cutoff_2"),), MEMBER)


def test_ranked_takes_whole_rows_and_hides_no_duplicate(folder, desk):
    source(folder, "Natural key: No\nColumns: {No: int, Town: varchar(5)}")
    source(folder, "Natural key: no\nColumns: {NO: bigint, Town: varchar(9), Live: int}", "South")
    dataset(folder, "Combine: ranked", "Desk.North, Desk.South")
    desk.add("North", (1, None, None))
    desk.add("South", (1, "s", None), (2, "s", None), (2, "t", None))
    assert desk.results({}) == [[(1, None, None), (2, "s", 1), (2, "t", 1)]]
    objects = expanded(folder)
    assert objects["Core.Member"].header.columns == {"No": "bigint", "Town": "varchar(9)", "Live": "int"}
    assert not objects["Raw.Desk_North"].header.allow_empty


def test_a_derived_column_may_use_an_earlier_one(folder, desk):
    source(folder, WHOLE)
    dataset(folder, "Derive:\n  Twice: 2 * \"member NO\"\n  Label: town || 'Twice'\n  More: twice + 1")
    desk.add("North", (4, "a", None))
    assert desk.results({}) == [[(4, "a", None, 8, "aTwice", 9)]]
    assert expanded(folder, dialect="duckdb")["Core.Member"].header.columns is None


def test_keywords_in_an_expression_are_not_taken_for_columns(folder):
    source(folder, WHOLE)
    dataset(
        folder, "Derive:\n  Week: date_bucket(week, 1, changed)\n  By: concat(user, datepart(day, changed))"
    )
    stage = expanded(folder)["Stage.Core_Member"].body.text
    assert "date_bucket(week, 1, [Changed]) as [Week]" in stage
    assert "concat(user, datepart(day, [Changed])) as [By]" in stage


def test_a_postgres_project_declares_types_in_its_own_way(folder):
    columns = "Columns: {A: varchar, B: timestamp, C: boolean}"
    source(folder, f"Connection: DESK\n{columns}", table="public.member")
    folder.table("Book.Card", "Primary key: Id\nSurrogate key: Key\nSchema: {Id: text}")
    dataset(folder, "References:\n  Card key: Book.Card[A]")
    raw, _, member = expanded(folder, dialect="postgres").values()
    assert [str(each.type) for each in raw.extracts[0].columns] == ["varchar(max)", "datetime2(6)", "bit"]
    assert str(member.hashed_keys[0].types[0].type) == "varchar(max)"


def test_a_full_dataset_reads_all_history(folder, desk):
    source(folder)
    source(folder, WINDOWED + "\nRaw table: false", "South")
    dataset(folder)
    dataset(folder, "Incremental strategy: full", name="Core.Copy")
    dataset(folder, "Materialization: view", "Desk.South", "Core.Live")
    objects = expanded(folder)
    assert (objects["Raw.Desk_North"].datasets, objects["Core.Copy"].load) == ((), "keyed full")
    assert (type(objects["Core.Live"]), objects["Stage.Core_Live"].windows) == (View, ())
    desk.add("South", (1, "a", "1990-01-01"))
    assert len(desk.results(name="Core.Live")[0]) == 1


def test_a_connection_is_read_through_extracts(folder):
    source(folder, WINDOWED + "\nConnection: desk\nStatic filter: Live = 1", table="dbo.Members")
    dataset(folder, MERGE + "\nDelete scope: all keys")
    raw, _, member = expanded(folder).values()
    (rows,), (keys,) = raw.extracts, member.extracts
    assert (rows.connection, rows.into, raw.dependencies) == ("DESK", "weaver_extract_1", ())
    assert raw.body.text.endswith("from #weaver_extract_1")
    assert "@weaver_cutoff" in rows.query.text
    assert keys.query.text == "select\n    [No]\nfrom [dbo].[Members]\nwhere (Live = 1)"
    assert keys.columns == (Column("No", INT),)
    assert member.body.statements[1].text == "select\n    [No] as [Member no]\nfrom #weaver_extract_1"


def test_undeclared_columns_and_types_come_from_the_source(folder):
    source(folder, "Natural key: no\nIncrement filter: 1 = 1 and [row update datetime] > {{DELTA_CUTOFF}}")
    dataset(folder)
    real = having(
        No="tinyint", Town="nvarchar(9)", Row_update_datetime="datetime", Row_signature="binary(32)"
    )
    raw, _, member = expanded(folder, real).values()
    schema = {"No": "smallint", "Town": "varchar(27)", "Source row update datetime": "datetime2(6)"}
    assert raw.header.columns == member.header.columns == schema
    assert member.primary_key == ("No",)
    assert "[Source row update datetime] > @weaver_cutoff" in member.body.text


def test_a_rename_at_the_source_reaches_the_dataset_unless_as_keeps_the_name(folder):
    source(folder, WHOLE + "\nFormer names: {Town: City, No: Number}")
    dataset(folder, "Former names: {Changed: Stamp}")
    raw, _, member = expanded(folder).values()
    assert raw.header.former_names == {"Town": "City", "No": "Number"}
    assert member.header.former_names == {"Town": "City", "Changed": "Stamp"}


def test_a_reference_takes_its_parents_key_types_and_adds_no_edge(folder):
    source(folder)
    source(folder, "Natural key: Name\nColumns: {Name: varchar(30)}", "Town")
    dataset(folder, "Surrogate key: Town key", "Desk.Town", "Core.Town")
    folder.table("Book.Card", "Primary key: Id\nSurrogate key: Card key")
    dataset(folder, "References:\n  Town key: Core.Town[town]\n  Card key: Book.Card[Member no]")
    member = expanded(folder)["Core.Member"]
    town = HashedKey("Town key", ("Town",), (Column("Name", parse_type("varchar(30)"), False),))
    assert member.hashed_keys == (town, HashedKey("Card key", ("Member no",)))
    assert [each.local for each in member.parents] == ["Stage.Core_Member"]


@pytest.mark.parametrize(
    ("north", "south", "common"),
    [
        ("int", "decimal(5,2)", "decimal(12,2)"),
        ("char(3)", "nvarchar(2)", "nvarchar(3)"),
        ("date", "datetime", "datetime2(6)"),
        ("bit", "smallint", "smallint"),
        ("real", "int", "float"),
    ],
)
def test_sources_meet_in_a_type_that_holds_both(folder, north, south, common):
    source(folder, f"Columns:\n  A: {north}")
    source(folder, f"Columns:\n  A: {south}", "South")
    dataset(folder, "Combine: union", "Desk.North, Desk.South")
    member = expanded(folder)["Core.Member"]
    assert (member.load, member.header.columns["A"]) == ("replace", common)


@pytest.mark.parametrize("dialect", ["tsql", "postgres"])
def test_awkward_names_stay_names(folder, dialect):
    keys = 'Natural key: a]b\nColumns: {"a]b": int, "c\\"d\'": date}\nRaw table: false'
    source(folder, keys, "Côte d'Or")
    dataset(folder, MERGE + "\nCombine: union", "Desk.Côte d'Or")
    for each in expanded(folder, dialect=dialect).values():
        trees = [sqlglot.parse_one(statement.text, dialect) for statement in each.body.statements]
        assert trees[0].named_selects == ["a]b", "c\"d'", "Source ID"]
    assert isinstance(each, Table)
    assert trees[1].find(sqlglot.exp.EQ).expression.name == "Desk.Côte d'Or"


@pytest.mark.parametrize(
    ("source_keys", "dataset_keys", "message"),
    [
        (WINDOWED, MERGE + "\nMaterialization: view", "cannot be view for a merge"),
        (COLUMNS, MERGE, "merge needs a Natural key"),
        (COLUMNS, "Surrogate key: Key", "needs a Natural key"),
        (WHOLE, "Materialization: view\nSurrogate key: Key", "needs a table"),
        (WHOLE, "Incremental strategy: snapshot", "'merge', 'full', 'auto' or 'append'"),
        (WINDOWED, "Delete scope: all keys", "Handle deletes: true"),
        (WINDOWED, "Combine: ranked", "needs whole Sources"),
        (WINDOWED, "Lookback: 1 day", "belongs in the Source"),
        (WHOLE + "\nIncrement filter: Born > {{DELTA_CUTOFF}}", MERGE, 'uses "Born", which is not among'),
        (WHOLE + "\nIncrement filter: No in (select No from a.b.c)", MERGE, "has a subquery"),
        (WHOLE + "\nIncrement filter: Seenn > {{DELTA_CUTOFF}}", "", 'Did you mean "Seen"?'),
        (WHOLE + "\nIncrement filter: Changed > {{DELTA_CUTOFF}}", "", 'Did you mean "Seen"?'),
        (WHOLE + "\nStatic filter: Seen > {{DELTA_CUTOFF}}", "", "belongs in a Source's Increment filter"),
        (WHOLE + "\nStatic filter: 1 = 1) or (1 = 1", "", "not valid SQL"),
        (WHOLE + "\nStatic filter: 1 = 1; drop table t", "", "no semicolon"),
        (WHOLE + "\nStatic filter: Live = = 1", "", "not one SQL expression"),
        (WHOLE + "\nStatic filter: a. (1, 2) > 0", "", "malformed column name"),
        (WHOLE + "\nStatic filter: No = {:}", "", "not one SQL expression"),
        (WHOLE + "\nLookback: 1 day", "", "has no effect"),
        (WHOLE + "\nTime zone: Mars/Olympus", "", "IANA"),
        (WHOLE + "\nTime zone: ../etc", "", "IANA"),
        (WHOLE + "\nConnection: DESK", "", "must be Schema.Table"),
        (WHOLE + "\nConnection: postgresql://me:secret@db", "", "plain NAME"),
        (f"Natural key: Nr\n{COLUMNS}", "", 'names "Nr", which is not in Columns'),
        ("Columns: {A: int, B: {As: a}}", "", 'two columns called "a"'),
        ("Columns: {A: {Typ: int}}", "", 'Did you mean "Type"?'),
        ("Columns: [Source ID]", "Combine: union", "which a Source has"),
        (WHOLE, "Derive: {A: Seen}", '"Seen", which is not an earlier column'),
        (WHOLE, "Derive: {A: B, B: 1}", "not an earlier column"),
        (WHOLE, "Derive: {town: 1}", "which a Source has"),
        (WHOLE, "Not null: [Seen]", 'names "Seen"'),
        (WHOLE, "Comparison columns: Member no", "in the Natural key"),
        (WHOLE, "Surrogate key: Town", "already in"),
        (WHOLE, "References: {K: 'Core.Gone[Town]'}", "not a Table, View or Dataset"),
        (WHOLE, "References: {K: 'Core.Member[Town]'}", "no Surrogate key"),
        (WHOLE, "Surrogate key: S\nReferences: {K: 'Core.Member[Town, Changed]'}", "one column for each"),
        (WHOLE, "Surrogate key: S\nReferences: {K: 'Core.Member[Mother]'}", 'names "Mother"'),
    ],
    ids=lambda value: value[-30:],
)
def test_the_health_check_names_the_fault(folder, source_keys, dataset_keys, message):
    source(folder, source_keys)
    dataset(folder, dataset_keys)
    assert message in folder.problem().message
    assert "secret" not in folder.problem().message


@pytest.mark.parametrize(
    ("south", "keys", "message"),
    [
        (WHOLE, "", "Combine: union"),
        ("Natural key: No", "Combine: union", "disagree on the Natural key"),
        ("Natural key: No\nColumns: {No: {Type: date, As: Member no}}", "Combine: union", "the key column"),
    ],
)
def test_sources_must_agree(folder, south, keys, message):
    source(folder)
    source(folder, south, "South")
    dataset(folder, keys, "Desk.North, Desk.South")
    assert message in folder.problem().message


def test_a_view_cannot_read_another_server(folder):
    source(folder, "Connection: DESK\nRaw table: false", table="dbo.Members")
    assert "cannot be false with a Connection" in folder.problem().message


def test_an_unknown_source_is_named_once(folder):
    source(folder)
    dataset(folder, sources="Desk.Nort")
    folder.table(body="select * from Core.Member")
    assert str(folder.problem()).startswith(
        'Warehouse/Library/datasets/Core.Member.yml:2: Sources names "Desk.Nort"'
    )


def test_a_filter_is_checked_against_a_declared_table(folder):
    folder.table("Book.Card", "Schema: {No: int}")
    source(folder, "Columns: [No]\nStatic filter: Live = 1", table="Book.Card")
    assert 'names "Live", which is not in Book.Card' in folder.problem().message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("Static filter: Lve = 1", 'yml:3: Static filter names "Lve", .* Did you mean "Live"'),
        ("Natural key: Id", 'Natural key names "Id"'),
        ("Columns: [No, Town]", 'Columns names "Town"'),
    ],
)
def test_what_check_cannot_know_is_refused_at_build(folder, keys, message):
    source(folder, keys)
    with pytest.raises(MetadataError, match=message):
        expanded(folder, having(No="int", Live="bit"))
