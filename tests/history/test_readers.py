"""The tables that read a history, and those that a table with a history reads."""

import pytest

from tests.history.growers import BODY, HISTORY, OUTSIDE, SCHEMA, declare, start, versions
from tests.support.estate import node_of, on

WITH_ACRES = SCHEMA.replace("}", ", Acres: int}"), BODY.replace(" from", ", Acres from")
pytestmark = on("postgres", "sqlserver")


def sales(estate, column):
    """An incremental fact that looks a column up in the history."""
    if not (estate.folder / "Warehouse/Mill/Mart.Sale.sql").exists():
        estate.feed(
            "Sale", "No int, Grower int, Changed date", "(10, 1, '2020-01-01'), (11, 2, '2020-01-01')"
        )
    body = f"""
        select s.No, h.{column} from Feed.Sale as s join {HISTORY} as h on h.No = s.Grower
        where s.Changed > {{{{DELTA_CUTOFF}}}}"""
    estate.table("Mart.Sale", f"Dependencies: [{HISTORY}]\nPrimary key: No\nIncremental: true", body)
    estate.build()


def test_a_fact_takes_the_identities_that_a_reload_gave_the_versions(estate):
    start(estate, "Identity: Id")
    sales(estate, "Id")
    estate.load()
    estate.loaded("Core.Grower", names=["Core.Grower"], reload=True)
    estate.loaded("Mart.Sale")
    joined = "select s.No, g.No from Mart.Sale as s join Core.Grower as g on g.Id = s.Id order by s.No"
    assert estate.query(joined) == [(10, 1), (11, 2)]


def test_a_fact_takes_the_version_keys_of_a_history_that_was_started_again(estate):
    start(estate, "Identity: Id")
    sales(estate, "[Version key]")
    estate.query("insert into Feed.Grower (No) values (0)")
    estate.load()
    estate.query(f"drop table {HISTORY}")
    estate.build()
    estate.loaded("Mart.Sale")
    joined = f"select s.No, h.No from Mart.Sale as s join {HISTORY} as h on h.[Version key] = s.[Version key]"
    assert sorted(estate.query(joined)) == [(10, 1), (11, 2)]


def test_a_fact_that_loads_before_an_added_column_is_filled_reads_again(estate):
    start(estate)
    declare(estate, "", *WITH_ACRES)
    sales(estate, "Acres")
    assert "Core.Grower has not been loaded" in str(
        node_of(estate.load(names=["Mart.Sale"]), "Mart.Sale").messages
    )
    estate.load()
    assert estate.query("select Acres from Mart.Sale order by No") == [(10,), (20,)]


@pytest.mark.parametrize("keys", ["", "Identity: Id", "Surrogate key: Id"])
def test_a_log_of_updated_versions_is_refused_once_they_were_stamped_for_no_change(estate, keys, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "first")
    start(estate, keys)
    body = f"select No from {HISTORY} where [Row update datetime] > {{{{DELTA_CUTOFF}}}}"
    estate.table("Mart.Log", "Incremental: true", body)
    estate.build()
    estate.load()
    if keys:
        monkeypatch.setenv("WEAVER_PEPPER", "second")
        estate.loaded("Core.Grower", names=["Core.Grower"], reload=True)
    else:
        declare(estate, "", *WITH_ACRES)
        estate.build()
    assert "could take the same rows twice" in str(node_of(estate.load(), "Mart.Log").messages)
    assert estate.query("select count(*) from Mart.Log") == [(2,)]


def test_a_history_waits_for_the_raw_table_behind_a_view(estate):
    estate.feed("Grower", "No int, Town varchar(9)", "(1, 'Ely')")
    estate.write("Warehouse/Mill/sources/Desk.Grower.yml", "Source ID: Desk.Grower\nFrom: Feed.Grower")
    estate.write(
        "Warehouse/Mill/datasets/Seen.Grower.yml",
        "Dataset ID: Seen.Grower\nSources: Desk.Grower\nMaterialization: view",
    )
    estate.table("Core.Grower", "Primary key: No\nHistory: true", "select No, Town from Seen.Grower")
    estate.build()
    early = node_of(estate.load(names=["Core.Grower"]), "Core.Grower")
    assert "Raw.Desk_Grower has not been loaded" in str(early.messages)


def test_a_history_waits_neither_for_an_undeclared_read_nor_for_an_input_that_had_rejects(estate):
    estate.feed("Grower", "No int, Town varchar(9)", "(1, 'Ely'), (null, 'Rye')")
    schema = "Primary key: No\nSchema: {No: int, Town: varchar(9)}"
    rows = "select No, Town from Feed.Grower"
    estate.table("Raw.Grower", f"{OUTSIDE}{schema}", f"delete from Raw.Grower where 1 = 0; {rows}")
    estate.table("Mart.Grower", schema, "select No, Town from Core.Grower")
    header = f"Dependencies: [Raw.Grower]\n{schema}\nHistory: true"
    estate.table("Core.Grower", header, "select No, Town from Raw.Grower")
    estate.build()
    estate.table(
        "Core.Grower", header, "select No, Town from Raw.Grower union select No, Town from Mart.Grower"
    )
    estate.build()
    estate.loaded("Core.Grower", fault_tolerant=True)
    assert versions(estate) == [("Ely", None)]
