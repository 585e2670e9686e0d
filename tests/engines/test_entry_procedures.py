"""The procedures that Build installs on a T-SQL engine, called from plain SQL."""

from hashlib import sha256

import pytest

from tests.support.estate import on
from tests.support.load_steps import numbers, refill, table
from weaver.errors import DatabaseError

pytestmark = on("sqlserver")

OUTPUTS = {
    "succeeded": "bit",
    **{f"rows_{verb}": "bigint" for verb in ("read", "inserted", "updated", "deleted", "rejected")},
    "is_refusal": "bit",
    "is_static_skip": "bit",
    "bookmark_datetime": "datetime2(6)",
    "error_message": "varchar(4000)",
}
SETUP = "declare @least  int = 0; -- it's 100% {as written}\n"
QUERY = "SELECT No,\n\t  Crop /* kept */ FROM Feed.Sack WHERE isnull(No, 0) >= @least"


def call(estate, *flags):
    declared = ", ".join(f"@{name} {type}" for name, type in OUTPUTS.items())
    arguments = [*(f"@{flag} = 1" for flag in flags), *(f"@weaver_{n} = @{n} output" for n in OUTPUTS)]
    (row,) = estate.query(
        f"""declare {declared};
        exec [_].[Load Grain.Sack] {", ".join(arguments)};
        select {", ".join(f"@{name}" for name in OUTPUTS)}"""
    )
    return row


def thrown(estate, sql):
    with pytest.raises(DatabaseError) as raised:
        estate.query(sql)
    return raised.value


def sacks(estate):
    estate.feed("Sack", "No int, Crop varchar(20)", numbers(4))
    rules = {"Primary_key": "No", "Unique_keys": "[Crop]", "Stability_row_threshold": 4}
    table(estate, "Grain.Sack", SETUP + QUERY, ["No: int", "Crop: varchar(9)"], Incremental=True, **rules)


def test_a_load_procedure_has_weavers_parameters_outputs_and_error_numbers(estate):
    sacks(estate)
    estate.build()
    text = estate.cli("sql", "Grain.Sack").stdout
    assert SETUP in text
    assert QUERY in text
    load = "exec [_].[Load Grain.Sack]"

    assert call(estate) == (1, 4, 4, 0, 0, 0, 0, 0, estate.bookmark("Grain.Sack", estate.target), None)
    assert estate.query(f"{load}; {load}") is None

    refill(estate, "Sack", "(5, 'Rye'), (null, 'Oats')")
    assert thrown(estate, load).number == 51020
    assert estate.query("select Crop from Grain.Sack_Reject") == [("Oats",)]
    assert call(estate, "return_refusal")[:9] == (0, 2, 0, 0, 0, 1, 1, 0, None)
    assert thrown(estate, f"{load} @reload = 1").number == 51020
    assert call(estate, "fault_tolerant")[:9] == (0, 2, 1, 0, 0, 1, 0, 0, None)

    refill(estate, "Sack", "(1, 'a'), (2, 'b')")
    unstable = thrown(estate, load)
    assert unstable.number == 51021
    assert str(unstable).startswith("The load would update 2 rows, 40.0%")
    assert call(estate, "fault_tolerant")[:9] == (0, 2, 0, 0, 0, 0, 1, 0, None)
    assert call(estate, "ignore_stability_threshold")[:6] == (1, 2, 0, 2, 0, 0)

    refill(estate, "Sack", "(6, 'a')")
    assert thrown(estate, f"{load} @fault_tolerant = 1").number == 51022
    assert call(estate, "reload")[:6] == (1, 1, 1, 0, 0, 0)
    assert estate.query("select count(*) from [_].[Log]", estate.catalogue) == [(0,)]


def test_the_entry_procedure_records_each_load_and_throws_afterwards(estate):
    sacks(estate)
    table(estate, "Grain.Share", "select 100 / count(*) as Share from Feed.Sack")
    estate.build()
    load = "exec [_].[Load] 'Grain.Sack'"

    def status(name="Sack"):
        query = f"select Result from [_].[LoadStatus] where [Object name] = '{name}'"
        return estate.query(query, estate.catalogue)[0][0]

    assert estate.query(f"{load}, @item_name = 'Mill'") is None
    bookmark = estate.bookmark("Grain.Sack")
    assert (status(), bookmark) == ("Succeeded", estate.bookmark("Grain.Sack", estate.target))
    assert bookmark.year > 1900
    statistic = "select [Rows inserted], [Is reload], len([Workflow ID]) from [_].[LoadStatistic]"
    assert estate.query(statistic, estate.catalogue) == [(4, False, 36)]

    for rows, number in [("(null, 'Rye')", 51032), ("(9, 'n1')", 51022), ("(9, 'Buckwheat flour')", 51023)]:
        refill(estate, "Sack", rows)
        assert (thrown(estate, load).number, status()) == (number, "Failed")
    refill(estate, "Sack", "(null, 'Rye')")
    estate.query(f"{load}, @fault_tolerant = 1")
    assert status() == "Rejected"
    refill(estate, "Sack")
    assert thrown(estate, "exec [_].[Load] 'Grain.Share', @reload = 1").number == 51031
    assert status("Share") == "Error"

    for arguments in ("'Sack'", "'Grain.Other'", "null", "'Grain.Sack', @item_name = 'Shop'"):
        assert thrown(estate, f"exec [_].[Load] {arguments}").number == 51030
    assert estate.query("select count(*) from [_].[Log]", estate.catalogue) == [(6,)]
    assert estate.bookmark("Grain.Sack") == bookmark


def test_validations_are_procedures_too(estate):
    estate.feed("Sack", "No int", "(1), (2)")
    header = "Dependencies: []"
    estate.document("Test", "Check.Same", f"{header}\nPrimary key: No", "select No from Feed.Sack; select 1")
    estate.document("Assumption", "Check.Small", header, "select No from Feed.Sack where No > 9")
    estate.build()

    direct = """declare @m bigint, @u bigint, @v bigint;
        exec [_].[Test Check.Same] @m output, @u output, 1;
        exec [_].[Assumption Check.Small] @violation_count = @v output, @suppress_result_set = 1;
        select @m, @u, @v"""
    assert estate.query(direct) == [(1, 0, 0)]
    assert estate.query("exec [_].[Test] 'Check.Same'") == [("expected", 1, 2)]
    assert estate.query("exec [_].[Test] 'Check.Small'") == []
    status = "select [Test type], Result, [Failure count] from [_].[TestStatus] order by [Object name]"
    assert estate.query(status, estate.catalogue) == [("Test", "Failed", 1), ("Assumption", "Succeeded", 0)]

    for rows, number in [("(null)", 51021), ("(1), (1)", 51022)]:
        refill(estate, "Sack", rows)
        assert thrown(estate, "exec [_].[Test] 'Check.Same'").number == number
    assert estate.query(status, estate.catalogue)[0] == ("Test", "Error", None)
    assert thrown(estate, "exec [_].[Test] 'Check.Other'").number == 51030


def test_the_row_signature_is_weavers(estate):
    body = "select 1 No, 'Rye ' Crop, cast(null as int) Bay, 2.5 Kilos, 7 Dry, '2031-02-03' Due"
    schema = ["No: int", "Crop: varchar(9)", "Bay: int", "Kilos: decimal(5,2)", "Dry: bit", "Due: date"]
    table(estate, "Grain.Sack", body, schema, Primary_key="No")
    estate.build()
    estate.load()

    texts = ["Rye ", None, "2.50", "1", "2031-02-03"]
    signed = "".join("~" if text is None else f"{len(text)}:{text}" for text in texts)
    # SQL Server hashes nvarchar as UTF-16, and Babelfish as UTF-8.
    ((probe,),) = estate.query("select cast(hashbytes('SHA2_256', N'a') as varbinary(32))")
    encoding = "utf-8" if probe == sha256(b"a").digest() else "utf-16-le"
    stored = estate.query("select [Row signature] from Grain.Sack")
    assert stored == [(sha256(signed.encode(encoding)).digest(),)]
