"""A refused load says which row, value or column to look for."""

from tests.support.load_steps import failure, refill, table

SCHEMA = ["Farm: varchar(9)", "No: int", "Crop: varchar(5)"]


def test_a_long_value_and_a_blank_key_can_be_found_from_the_message(estate):
    estate.feed("Sack", "Farm varchar(9), No int, Crop varchar(200)", f"('East', 7, 'Spelt {'x' * 150}')")
    table(estate, "Grain.Sack", "select * from Feed.Sack", SCHEMA, Primary_key="Farm, No")
    estate.build()
    said = failure(estate, "Grain.Sack").error_message
    assert (
        f'It starts with "Spelt {"x" * 54}...". One such row has "Farm" = East, and "No" = 7. Widen' in said
    )

    refill(estate, "Sack", "('East', null, 'Rye'), ('West', 1, 'Rye')")
    assert 'the key column "No" is blank' in failure(estate, "Grain.Sack").error_message
    refill(estate, "Sack", "('West', 1, 'Rye'), ('West', 1, 'Rye')")
    assert "One reason is duplicate_primary_key." in failure(estate, "Grain.Sack").error_message


def test_the_survivor_of_a_repeated_key_replaces_the_stored_row_when_rejects_are_tolerated(estate):
    estate.feed("Sack", "Farm varchar(9), No int, Crop varchar(5)", "('East', 1, 'Wheat')")
    table(estate, "Grain.Sack", "select * from Feed.Sack", SCHEMA, Primary_key="No")
    estate.build()
    estate.load()
    refill(estate, "Sack", "('East', 1, 'Rye'), ('East', 1, 'Oats')")
    assert estate.loaded("Grain.Sack", fault_tolerant=True) == (2, 0, 1, 0, 1)
    assert estate.query("select Crop from Grain.Sack") == [("Oats",)]


def test_a_secret_that_the_message_cuts_in_two_is_still_hidden(estate, monkeypatch):
    monkeypatch.setenv("WEAVER_PEPPER", "Peppercorn-and-more")
    estate.table(
        "Grain.Sack", "Schema:\n  Crop: varchar(5)", f"select '{'x' * 50}Peppercorn-and-more' as Crop"
    )
    estate.build()
    assert 'x***..."' in estate.load().nodes[0].messages[0].message
