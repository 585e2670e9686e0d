"""What others attach to an object outlives a Build, or goes only with consent."""

import uuid

import pytest

import weaver
from tests.support.building import assert_settled, feed_sacks, load_all, refusals, work
from tests.support.estate import on
from tests.support.following import sacks
from tests.support.workers import intercepted
from weaver.engines.attachments import read_attachments
from weaver.engines.inventory import Inventory

EDITS = {
    "add": ("select Id, Crop, Kilos, 1 as Bin from Feed.Sack",),
    "remove": ("select Id, Crop from Feed.Sack",),
    "retype": ("select cast(Id as bigint) as Id, Crop, Kilos from Feed.Sack",),
    "recreate": ("select Id, Crop, Kilos from Feed.Sack", "Identity: Number"),
}


def native(estate, *statements):
    with estate.server.session(estate.target) as session:
        session.run(*statements)


def attached(estate):
    found = read_attachments(Inventory(estate.server), estate.target)
    return {
        (name.name, each.kind, each.name) for name in found if name.schema == "grain" for each in found[name]
    }


def build(estate):
    feed_sacks(estate)
    sacks(estate, "select Id, Crop, Kilos from Feed.Sack")
    estate.view("Grain.Crops", "select * from Grain.Sack")
    estate.build()
    load_all(estate)


@pytest.fixture
def analyst(estate):
    """A role that may see the Rye, through the table or the view."""
    build(estate)
    role = f"analyst_{uuid.uuid4().hex[:8]}"
    native(
        estate,
        f"create role {role}",
        f'grant usage on schema "Grain" to {role}',
        f'grant select on "Grain"."Sack", "Grain"."Crops" to {role}',
        f'grant update ("Crop") on "Grain"."Sack" to {role} with grant option',
        'create statistics pairs on "Id", "Crop" from "Grain"."Sack"',
        'alter table "Grain"."Sack" replica identity full',
        'alter view "Grain"."Crops" set (security_invoker = true)',
        'alter table "Grain"."Sack" enable row level security',
        f"""create policy rye on "Grain"."Sack" for select to {role} using ("Crop" = 'Rye' and "Id" > 0)""",
        'create index by_crop on "Grain"."Sack" ("Crop", "Id")',
        'alter table "Grain"."Sack" add constraint positive check ("Id" > 0)',
        """comment on table "Grain"."Sack" is 'It''s ours'""",
    )

    def sees(name):
        with estate.server.session(estate.target) as session, session.transaction():
            session.run(f"set local role {role}")
            return session.rows(f'select "Crop" from "Grain"."{name}"')

    return sees


@on("postgres")
@pytest.mark.parametrize("edit", EDITS)
def test_grants_indexes_and_row_security_stay(estate, analyst, edit):
    before = attached(estate)
    sacks(estate, *EDITS[edit])
    estate.build()
    load_all(estate)
    assert attached(estate) == before
    assert analyst("Sack") == analyst("Crops") == [("Rye",)]


@on("postgres")
def test_a_views_grants_outlive_a_build_that_dies_while_it_is_dropped(estate, analyst):
    sacks(estate, *EDITS["remove"])

    def die(database, sql):
        if sql.startswith("create view"):
            raise KeyboardInterrupt

    with intercepted(estate, die), pytest.raises(KeyboardInterrupt):
        weaver.build()
    assert work(estate.build())["Grain.Crops"] == ["create"]
    assert analyst("Crops") == [("Rye",)]
    assert_settled(estate)


@on("postgres")
@pytest.mark.parametrize("more", [(), ("Identity: Number",)])
def test_what_needs_a_removed_column_is_named_and_needs_consent(estate, analyst, more):
    sacks(estate, "select Id, Kilos from Feed.Sack", *more)
    assert (
        "the index by_crop, the policy rye, the statistics pairs. To go on, add: --allow-drop Grain.Sack"
        in refusals(dry_run=True)["Grain.Sack"]
    )
    estate.build(allow_drop="Grain.Sack")
    assert {"row security", "grant", "constraint"} <= {
        kind for table, kind, _ in attached(estate) if table == "sack"
    }


@on("postgres")
def test_someone_elses_view_does_not_stop_a_new_column(estate):
    build(estate)
    estate.view("Grain.Crops", "select Crop from Grain.Sack")
    estate.build()
    native(estate, 'create view public.mine as select * from "Grain"."Crops"')
    sacks(estate, *EDITS["add"])
    estate.build()
    assert len(estate.query("select * from [public].mine")) == 2


@on("duckdb")
@pytest.mark.parametrize("edit", EDITS)
def test_an_index_stays(estate, edit):
    build(estate)
    native(estate, 'create index "By crop" on Grain.Sack (Crop)')
    sacks(estate, *EDITS[edit])
    estate.build()
    load_all(estate)
    assert attached(estate) == {("sack", "index", "By crop")}
    sacks(estate, "select Id from Feed.Sack")
    assert "the index By crop" in refusals()["Grain.Sack"]
    estate.build(allow_drop="Grain.Sack")


@on("sqlserver")
@pytest.mark.parametrize("edit", EDITS)
def test_an_index_or_a_constraint_that_would_go_is_named(estate, edit):
    build(estate)
    native(
        estate, "create index ByKilos on Grain.Sack (Kilos)", "alter table Grain.Sack add default 0 for Kilos"
    )
    sacks(estate, *EDITS[edit])
    if edit != "add":
        said = refusals()["Grain.Sack"].lower()
        assert "the index bykilos" in said
        assert "the default" in said
        assert "primary key" not in said
    estate.build(allow_drop="Grain.Sack")
    load_all(estate)
    assert ("index" in {kind for _, kind, _ in attached(estate)}) == (edit == "add")


@on("sqlserver")
def test_permissions_are_given_again_to_tables_views_and_procedures(estate, monkeypatch):
    """Babelfish leaves `sys.database_permissions` empty, so a table of its shape stands in for it."""
    build(estate)
    role = f"Analyst{uuid.uuid4().hex[:8]}"
    native(estate, f"create role {role}")
    numbers = "class int, major_id int, minor_id int, grantee_principal_id int"
    estate.feed("Permission", f"{numbers}, permission_name varchar(20), state char(1)")
    for name, right in [
        ("Grain.Sack", "SELECT"),
        ("Grain.Crops", "SELECT"),
        ("[_].[Load Grain.Sack]", "EXECUTE"),
    ]:
        native(
            estate,
            f"insert into Feed.Permission select 1, object_id('{name}'), 0, principal_id, '{right}', 'G' "
            f"from sys.database_principals where name = '{role}'",
        )
    queries = [
        each.replace("sys.database_permissions", "Feed.Permission")
        for each in estate.server.dialect.attachments_queries
    ]
    monkeypatch.setattr(estate.server.dialect, "attachments_queries", queries)
    sacks(estate, *EDITS["recreate"])
    sent = []
    with intercepted(estate, lambda database, sql: sent.append(sql.lower())):
        estate.build()
    assert [each.removesuffix(f" to [{role.lower()}]") for each in sent if each.startswith("grant")] == [
        "grant select on [grain].[sack]",
        "grant execute on [_].[load grain.sack]",
        "grant select on [grain].[crops]",
    ]


@on("duckdb", "postgres")
def test_a_comment_on_a_column_is_no_change_and_outlives_one(estate):
    build(estate)
    native(estate, """comment on column "Grain"."Sack"."Crop" is 'What''s grown' """)
    assert_settled(estate)
    for edit in ("add", "recreate"):
        sacks(estate, *EDITS[edit])
        estate.build()
        assert ("sack", "column comment", "on Crop") in attached(estate)
    sacks(
        estate,
        "select Id, Crop as Kind, Kilos from Feed.Sack",
        "Identity: Number",
        "Former names: {Kind: Crop}",
    )
    estate.build()
    assert ("sack", "column comment", "on Kind") in attached(estate)
    assert_settled(estate)


@on("postgres")
def test_a_default_privilege_that_was_revoked_does_not_come_back(estate):
    build(estate)
    native(estate, 'alter default privileges in schema "Grain" grant select on tables to public')
    sacks(estate, *EDITS["recreate"])
    estate.build()
    assert "grant" not in {kind for _, kind, _ in attached(estate)}


@on("postgres", "sqlserver")
def test_the_plan_refuses_what_a_foreign_key_would_stop(estate):
    build(estate)
    estate.query("create table Feed.Label (Sack int)")
    quote = estate.server.dialect.quote
    label, sack, id = (".".join(map(quote, each.split("."))) for each in ("Feed.Label", "Grain.Sack", "Id"))
    native(
        estate,
        f"alter table {label} add constraint labelled foreign key ({quote('Sack')}) references {sack} ({id})",
    )
    sacks(estate, *EDITS["recreate"])
    assert "labelled" in refusals(dry_run=True)["Grain.Sack"]
