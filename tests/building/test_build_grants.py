"""`Grants`, and descriptions as the database's own comments."""

import uuid

import pytest

from tests.support.building import SACKS, assert_settled, feed_sacks, header, load_all, refusals, types, work
from tests.support.estate import on
from weaver.engines.attachments import read_comments, read_grants
from weaver.engines.inventory import Inventory
from weaver.errors import DatabaseError

CHECKED = (
    "History: true",
    "Checks: {Is a crop: Crop <> 'Tin', Is ripe: {Rule: Crop <> 'Hay', Otherwise: quarantine}}",
)


@pytest.fixture
def roles(estate):
    names = [f"{each}_{uuid.uuid4().hex[:8]}" for each in ("analysts", "clerks")]
    for name in names:
        estate.native(f"create role {name}")
    return names


def granted(estate, role):
    found = read_grants(Inventory(estate.server), estate.target)
    return {(name.name, g.privilege) for name in found for g in found[name] if g.principal == role}


def comments(estate, table="sack"):
    found = read_comments(Inventory(estate.server), estate.target)
    return {c: text for name in found if name.name == table for c, text in found[name].items() if text}


def read_as(estate, role, table):
    with estate.server.session(estate.target) as session, session.transaction():
        session.run(f"set local role {role}")
        return [row[0] for row in session.rows(f'select "Crop" from "Grain"."{table}" order by 1')]


@on("postgres")
def test_a_reader_can_read_a_table_and_its_companions_whatever_loads_and_builds_do(estate, roles):
    analysts, clerks = roles
    estate.feed("Sack", "Id int, Crop varchar(10)", "(1, 'Rye'), (2, 'Hay'), (3, 'Tin')")
    grants = f"Grants: {{select: [{analysts.upper()}], insert: {clerks}}}"
    estate.table("Grain.Sack", header(*CHECKED, grants), SACKS)
    estate.view("Grain.Crops", "select Crop from Grain.Sack", f"Grants: {{select: [{analysts}]}}")
    for crop in ("varchar(10)", "varchar(20)"):
        estate.table("Grain.Sack", header(*CHECKED, grants, Id="int", Crop=crop), SACKS)
        estate.build()
        for _ in range(2):
            estate.load(fault_tolerant=True)
        tables = ("Sack", "Crops", "Sack_History", "Sack_Quarantine", "Sack_Reject")
        assert [read_as(estate, analysts, each) for each in tables] == [["Rye"]] * 3 + [["Hay"], ["Tin"]]
        assert granted(estate, clerks) == {("sack", "insert")}
        assert_settled(estate)

    estate.query("delete from Feed.Sack where Id = 3")
    load_all(estate)
    assert read_as(estate, analysts, "Sack_Reject") == []


@on("postgres")
def test_build_revokes_only_what_it_granted(estate, roles):
    analysts, clerks = roles
    feed_sacks(estate)
    estate.table("Grain.Sack", header(*CHECKED), SACKS)
    estate.build()
    estate.native(f'grant select, update on "Grain"."Sack" to {clerks}')
    estate.table("Grain.Sack", header(*CHECKED, f"Grants: {{select: [{analysts}, {clerks}]}}"), SACKS)
    estate.build()
    load_all(estate)
    assert read_as(estate, analysts, "Sack") == ["Oats", "Rye"]

    estate.table("Grain.Sack", header(*CHECKED), SACKS)
    estate.build()
    assert granted(estate, analysts) == set()
    assert granted(estate, clerks) == {("sack", "select"), ("sack", "update")}
    with pytest.raises(DatabaseError, match="permission denied"):
        read_as(estate, analysts, "Sack_History")
    assert_settled(estate)


@on("postgres")
def test_a_grant_is_given_again_after_a_revoke_by_hand_and_is_not_put_back_with_a_recreated_table(
    estate, roles
):
    analysts, clerks = roles
    feed_sacks(estate)
    estate.configure(defaults={"Grants": {"select": [analysts]}})
    estate.table("Grain.Sack", header(), SACKS)
    estate.table("Grain.Secret", header("Grants: {}"), SACKS)
    estate.build()
    load_all(estate)
    estate.native(f'revoke select on "Grain"."Sack" from {analysts}')
    assert work(estate.build()) == {"Grain.Sack": ["grant"]}
    assert granted(estate, analysts) == {("sack", "select"), ("sack_reject", "select")}

    estate.table("Grain.Sack", header(f"Grants: {{select: {clerks}}}", key="Crop"), SACKS)
    estate.build(allow_drop="Grain.Sack")
    assert granted(estate, analysts) == set()
    assert granted(estate, clerks) == {("sack", "select"), ("sack_reject", "select")}


@on("postgres")
def test_a_misspelled_role_is_refused_before_anything_changes(estate, roles):
    estate.view("Grain.One", "select 1 as A", f"Grants: {{select: [{roles[0][1:]}]}}")
    assert f'Did you mean "{roles[0]}"?' in refusals()["Grain.One"]


@on("sqlserver")
def test_a_user_may_read_only_while_the_grant_is_declared(estate):
    user = f"reader_{uuid.uuid4().hex[:8]}"
    feed_sacks(estate)
    estate.native(f"create login {user} with password = 'Only-{user}'; create user {user} for login {user}")
    reader = type(estate.server)(estate.server._address._replace(user=user, password=f"Only-{user}"))

    def count(table):
        session = reader.connect(estate.target)
        try:
            return session.rows(f"select count(*) from Grain.{table}")[0][0]
        finally:
            session.close()

    estate.table("Grain.Sack", header(*CHECKED, f"Grants: {{select: [{user}]}}"), SACKS)
    estate.build()
    load_all(estate)
    assert [count(f"Sack{each}") for each in ("", "_History", "_Quarantine", "_Reject")] == [2, 2, 0, 0]
    estate.table("Grain.Sack", header(*CHECKED), SACKS)
    estate.build()
    with pytest.raises(DatabaseError, match="permission"):
        count("Sack")
    estate.native(f"drop user {user}")


@on("duckdb")
def test_grants_are_passed_over_on_an_engine_with_no_users(estate):
    estate.view("Grain.One", "select 1 as A", "Grants: {select: [Analysts]}")
    assert work(estate.build()) == {"Grain.One": ["create"]}
    assert_settled(estate)


def test_descriptions_are_comments_that_follow_the_files_and_cost_no_reset(estate):
    feed_sacks(estate)
    notes = (
        "Column notes:\n  Crop: |\n    What's in it; -- T-SQL type: int\n    Zoë\\\n    said\n  Id: Its tag."
    )
    estate.table("Grain.Sack", header(notes), SACKS)
    estate.view("Grain.Crops", "select Crop from Grain.Sack", "Column notes: {Crop: '$Grain.Sack[Id]'}")
    estate.build()
    load_all(estate)
    crop = "What's in it; -- T-SQL type: int\nZoë\\\nsaid"
    assert comments(estate) == {"": "An example.", "crop": crop, "id": "Its tag."}
    on_view = {} if estate.engine == "sqlserver" else {"crop": "Its tag."}
    assert comments(estate, "crops") == {"": "An example.", **on_view}
    assert types(estate, "Grain.Sack") == {"Id": "int", "Crop": "varchar(10)"}
    length = "select CHARACTER_MAXIMUM_LENGTH from INFORMATION_SCHEMA.COLUMNS where TABLE_NAME = 'Sack'"
    assert estate.query(f"{length} and TABLE_SCHEMA = 'Grain' and COLUMN_NAME = 'Crop'") == [(10,)]
    assert_settled(estate)

    estate.table("Grain.Sack", header("Column notes: {Id: Its label.}"), SACKS)
    assert work(estate.build()).get("Grain.Crops") == (["comment"] if on_view else None)
    assert comments(estate) == {"": "An example.", "id": "Its label."}
    assert estate.bookmark("Grain.Sack").year > 1900

    estate.table(
        "Grain.Sack", header("Column notes: {Id: Its label.}", Id="bigint", Crop="varchar(10)"), SACKS
    )
    estate.build()
    assert comments(estate) == {"": "An example.", "id": "Its label."}
    assert_settled(estate)


def test_a_comment_that_someone_else_wrote_stays(estate):
    feed_sacks(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.build()
    [sack] = (
        each
        for each in Inventory(estate.server).relations(estate.target)
        if each.name[1:] == ("Grain", "Sack")
    )
    estate.native(estate.server.dialect.comment(sack, None, "Ask the miller."))
    estate.table("Grain.Sack", header("Column notes: {Id: Its tag.}"), SACKS)
    estate.build()
    assert comments(estate) == {"": "Ask the miller.", "id": "Its tag."}
    assert_settled(estate)


@on("postgres")
def test_what_the_engine_would_have_granted_anyway_is_never_revoked(estate, roles):
    [(owner,)] = estate.native("select current_user")
    feed_sacks(estate)
    estate.native('create schema "Grain"')
    estate.native(f'alter default privileges in schema "Grain" grant select on tables to {roles[0]}')
    estate.table("Grain.Sack", header(f"Grants: {{select: [{owner}, {roles[0]}, {roles[1]}]}}"), SACKS)
    estate.build()
    assert_settled(estate)
    estate.table("Grain.Sack", header(), SACKS)
    estate.build()
    assert [("sack", "select") in granted(estate, each) for each in (owner, *roles)] == [True, True, False]


@on("postgres")
def test_a_history_that_is_kept_undeclared_loses_its_grants(estate, roles):
    feed_sacks(estate)
    grants = f"Grants: {{select: [{roles[0]}]}}"
    estate.table("Grain.Sack", header("History: true", grants), SACKS)
    estate.build()
    load_all(estate)
    estate.table("Grain.Sack", header(grants), SACKS)
    estate.build()
    assert estate.query("select count(*) from Grain.Sack_History") == [(2,)]
    assert {name for name, _ in granted(estate, roles[0])} == {"sack", "sack_reject"}
