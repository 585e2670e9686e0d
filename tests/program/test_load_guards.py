"""The guards against a load that changes too much."""

from tests.support.estate import on
from tests.support.load_steps import all_counts, failure, numbers, refill, table

ALL = "select No, Crop from Feed.Sack"


def test_stability_thresholds_pass_equality_and_inserts_and_refuse_more(estate):
    estate.feed("Sack", "No int, Crop varchar(9)", numbers(40))
    table(estate, "Grain.Sack", ALL, Primary_key="No", Stability_row_threshold=40)
    estate.build()
    estate.load()

    refill(estate, "Sack", numbers(37))
    refusal = failure(estate, "Grain.Sack", fault_tolerant=True)
    assert (refusal.is_refusal, refusal.rows_read, refusal.rows_deleted) == (True, 37, 0)
    assert "delete 3 rows, 7.5% of the 40 in Grain.Sack; the limit is 5%" in refusal.error_message
    assert "--ignore-stability-threshold" in refusal.error_message

    refill(estate, "Sack", numbers(38))
    estate.query("update Feed.Sack set Crop = 'new' where No <= 9")
    assert "update 9 rows, 22.5% of the 40" in failure(estate, "Grain.Sack").error_message

    refill(estate, "Sack", f"{numbers(38)}, {numbers(141, 41)}")
    estate.query("update Feed.Sack set Crop = 'new' where No <= 8")
    assert estate.loaded("Grain.Sack") == (139, 101, 8, 2, 0)

    refill(estate, "Sack", numbers(39, 1))
    assert estate.loaded("Grain.Sack", ignore_stability_threshold=True) == (39, 1, 8, 101, 0)

    refill(estate, "Sack", numbers(1))  # 39 rows are too few for the thresholds
    assert estate.loaded("Grain.Sack") == (1, 0, 0, 38, 0)


@on("duckdb", "sqlserver")
def test_thresholds_spare_the_load_after_a_new_definition_but_not_those_after_tolerated_rejects(estate):
    estate.feed("Sack", "No int, Crop varchar(9)", f"{numbers(10)}, (null, 'bad')")
    limits = {"Primary_key": "No", "Stability_row_threshold": 1, "Delete_percentage_threshold": 50}
    table(estate, "Grain.Sack", ALL, **limits)
    estate.build()
    estate.load(fault_tolerant=True)

    refill(estate, "Sack", numbers(4))
    for _ in range(2):
        assert "the limit is 50%" in failure(estate, "Grain.Sack").error_message

    table(estate, "Grain.Sack", f"{ALL} where No > 0", **limits)
    estate.build()
    assert estate.loaded("Grain.Sack") == (4, 0, 0, 6, 0)


def test_a_target_is_not_wiped_by_an_empty_source(estate):
    estate.feed("Sack", "No int, Crop varchar(9)", numbers(100))
    estate.feed("Gone", "No int")
    merged = {"Primary_key": "No", "Incremental": True}
    table(estate, "Grain.Replaced", ALL)
    table(estate, "Grain.Whole", ALL, Primary_key="No")
    table(estate, "Grain.Follows", ALL, Handle_deletes="Grain.Now", Stability_row_threshold=100, **merged)
    table(estate, "Grain.Told", f"{ALL}; select No from Feed.Gone", **merged)
    table(estate, "Grain.Allowed", ALL, Allow_empty=True)
    table(estate, "Grain.Small", f"{ALL} where No < 100")
    estate.view("Grain.Now", "select No from Feed.Sack", "Dependencies: []")
    estate.build()
    estate.load()

    refill(estate, "Sack", numbers(5))
    assert "delete 95 rows" in failure(estate, "Grain.Follows").error_message

    refill(estate, "Sack")
    assert "delete 100 rows" in failure(estate, "Grain.Follows").error_message
    for name, options in [("Replaced", {}), ("Whole", {"fault_tolerant": True}), ("Told", {"reload": True})]:
        message = failure(estate, f"Grain.{name}", **options).error_message
        assert f"read nothing and would delete 100 rows of Grain.{name}" in message
        assert "Allow empty: true" in message

    refill(estate, "Gone", ", ".join(f"({n})" for n in range(1, 101)))
    unguarded = all_counts(estate.load(names=["Grain.Told", "Grain.Allowed", "Grain.Small"]))
    assert unguarded == {"Told": (0, 0, 0, 100, 0), "Allowed": (0, 0, 0, 100, 0), "Small": (0, 0, 0, 99, 0)}
    assert estate.loaded("Grain.Whole", ignore_stability_threshold=True) == (0, 0, 0, 100, 0)
