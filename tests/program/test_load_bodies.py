"""Bodies and names as authors really write them."""

import json

from tests.support.estate import node_of, on
from tests.support.load_steps import all_counts, failure, is_babelfish, refill, table

BODIES = {
    "Variables": "declare @least int = 1, @most int set @most = @least + 1 "
    "select No, Crop from Feed.Sack where No between @least and @most",
    "Temporary": """
        select No, Crop into #some from Feed.Sack;
        create table #gone (No int);
        insert into #gone values (3);
        delete from #some where No in (select No from #gone);
        select * from #some;
        drop table #gone;""",
    "Ctes": "with a as (select * from Feed.Sack), b as (select * from a where No < 3) select * from b",
    "Guarded": ";with a as (select * from Feed.Sack where No < 3) select * from a;",
    "Either": """
        if exists (select 1 from Feed.Sack where No = 3)
            select No, Crop from Feed.Sack where No < 3
        else
        begin
            select No, Crop from Feed.Sack
        end""",
    "Ordered": "select Crop, No from Feed.Sack where No < 3 order by Crop desc",
    "Topmost": "select top (2) No, Crop from Feed.Sack order by No",
    "United": "select No, Crop from Feed.Sack where No = 1 union all select 2, 'Oats' order by No",
    "Commented": "/* it's {odd}? */ select No, Crop from Feed.Sack where No < 3 -- the first two; isn't it?",
    "OwnTable": """
        select No, Crop from Feed.Sack as s
        where No < 3 and not exists (select 1 from Grain.OwnTable as t where t.No = s.No)""",
    "Batch": "select No, Crop from Feed.Sack where No < 3\nGO",
}
SCHEMA = ["No: int", "Crop: varchar(9)"]


def test_bodies_may_have_setup_ctes_branches_order_and_comments(estate):
    estate.feed("Sack", "No int, Crop varchar(9)", "(1, 'Rye'), (2, 'Oats'), (3, 'Corn')")
    for name, body in BODIES.items():
        table(estate, f"Grain.{name}", body, SCHEMA, Primary_key="No", Incremental=True)
    never = "if exists (select 1 from Feed.Sack where No > 9) select No, Crop from Feed.Sack"
    table(estate, "Grain.Unreached", never, SCHEMA)
    table(estate, "Grain.Untyped", "select 1 as No, null as Note", ["No: int", "Note: varchar(9)"])
    estate.build()
    others = {"Unreached": (0, 0, 0, 0, 0), "Untyped": (1, 1, 0, 0, 0)}
    assert all_counts(estate.load()) == dict.fromkeys(BODIES, (2, 2, 0, 0, 0)) | others
    every = " union ".join(f"select No, Crop from Grain.{name}" for name in BODIES)
    assert sorted(estate.query(every)) == [(1, "Rye"), (2, "Oats")]

    refill(estate, "Sack", "(1, 'Rye'), (2, 'Oats'), (10, 'Corn')")
    again = all_counts(estate.load(names=["Grain.Either", "Grain.OwnTable", "Grain.Temporary"]))
    assert again == {"Either": (3, 1, 0, 0, 0), "OwnTable": (0, 0, 0, 0, 0), "Temporary": (3, 1, 0, 0, 0)}


def test_odd_names_stay_names(estate):
    # Babelfish cannot read a closing bracket in a name, and its THROW leaves "%%" doubled.
    lenient = is_babelfish(estate)
    key, value, unique = "Sac n°é [x" + ("" if lenient else "]"), 'It\'s "100%s" {0}?', "$1 select"
    name, quoted = "Blé d'été.Sacs 5% {x}", "[Blé d'été].[Sacs 5% {x}"
    spelled = [f"[{column.replace(']', ']]')}]" for column in (key, value, unique)]
    columns, aliased = (
        ", ".join(spelled),
        "select No as {}, Crop as {}, No as {} from Feed.Sack".format(*spelled),
    )
    estate.feed("Sack", "No int, Crop varchar(9)", "(1, '{%s}?'), (2, null)")
    table(
        estate,
        name,
        aliased,
        [f"{json.dumps(key)}: int", f"{json.dumps(value)}: varchar(5)", f"{json.dumps(unique)}: int"],
        Primary_key=json.dumps(key),
        Not_null=json.dumps([value]),
        Unique_keys=json.dumps([unique]),
        Identity="Row's {ID}",
    )
    estate.build()

    def load(**options):
        return node_of(estate.load(**options), name).rows

    assert load(fault_tolerant=True).rows_inserted == 1
    assert estate.query(f"select {columns} from {quoted}]") == [(1, "{%s}?", 1)]
    assert estate.query(f"select _reject_reason from {quoted}_Reject]") == [(f"null_column: {value}",)]

    refill(estate, "Sack", "(1, 'too long')")
    message = load().error_message
    assert f'too long for "{value}" of {name}' in (message.replace("%%", "%") if lenient else message)
    refill(estate, "Sack", "(1, 'Rye')")
    assert load().rows_updated == 1


@on("duckdb", "postgres")
def test_bodies_in_the_engines_own_dialect_run_untranslated(estate):
    estate.feed("Sack", "no int, crop varchar(20), changed datetime2(6)", "(1, 'Rye', sysutcdatetime())")
    estate.configure(dialect=estate.engine)
    body = """
        create temporary table recent as select * from "Feed"."Sack" where changed > {{DELTA_CUTOFF}};
        select no, crop || '%' as crop, no::float8 / 2 as half, no = 1 as first from recent order by no; -- $1
        select no from recent where crop is null"""
    schema = ["no: int4", "crop: varchar(6)", "half: double precision", "first: boolean"]
    table(estate, "Grain.Sack", body, schema, Primary_key="no", Incremental=True)
    table(
        estate,
        "Grain.Inferred",
        'select no, changed, crop::text as crop from "Feed"."Sack"',
        Primary_key="no",
    )
    estate.document("Test", "Grain.Same", "Dependencies: []", 'select 1::int8; select no from "Grain"."Sack"')
    estate.build()
    assert set(all_counts(estate.load()).values()) == {(1, 1, 0, 0, 0)}
    assert all_counts(estate.load()) == {"Sack": (0, 0, 0, 0, 0), "Inferred": (1, 0, 0, 0, 0)}
    assert estate.query("select no, crop, half, [first] from Grain.Sack") == [(1, "Rye%", 0.5, True)]
    assert estate.cli("test").exit_code == 0

    refill(estate, "Sack", "(1, 'Buckwheat', sysutcdatetime())")
    assert 'too long for "crop"' in failure(estate, "Grain.Sack").error_message


@on("duckdb")
def test_another_engines_dialect_is_refused(estate):
    estate.configure(dialect="postgres")
    table(estate, "Grain.Sack", "select 1 as no")
    result = estate.cli("build")
    assert result.exit_code == 1
    assert "dialect: postgres" in result.output
