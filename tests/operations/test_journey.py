"""The main job: a keyed incremental table follows a changing source by its bookmark."""

from datetime import datetime

import pytest

SACKS = """
    declare @since datetime2(6);
    set @since = coalesce(
        (select [Bookmark datetime] from [_].[Bookmark]
         where [Item type] = N'Warehouse' and [Item name] = N'Mill'
           and [Schema name] = N'Grain' and [Object name] = N'Sack'),
        cast('1900-01-01' as datetime2(6)));

    select [Sack number], [Crop] from [Feed].[Sack] where [Changed] > @since and [Crop] <> 'Spoilt';

    select [Sack number] from [Feed].[Sack] where [Changed] > @since and [Crop] = 'Spoilt';
"""
SHORT = """
    select [Sack number], [Crop] from Feed.Sack where Changed > {{DELTA_CUTOFF}} and Crop <> 'Spoilt'
    select [Sack number] from Feed.Sack where Changed > {{DELTA_CUTOFF}} and Crop = 'Spoilt'
"""
HEADER = """
    Primary key: Sack number
    Incremental: true
    Dependencies: []
    Schema:
      Sack number: varchar(10)
      Crop: varchar(20)
"""


@pytest.mark.parametrize("body", [SACKS, SHORT], ids=["bookmark view", "cutoff"])
def test_a_table_follows_its_source_by_its_bookmark(estate, body):
    estate.feed(
        "Sack",
        "[Sack number] varchar(10), Crop varchar(20), Changed datetime2(6)",
        "('S1', 'Rye', sysutcdatetime()), ('S2', 'Oats', sysutcdatetime())",
    )
    estate.table("Grain.Sack", HEADER, body)
    estate.build()
    bookmarks = [estate.bookmark("Grain.Sack")]

    assert estate.loaded("Grain.Sack") == (2, 2, 0, 0, 0)
    bookmarks.append(estate.bookmark("Grain.Sack"))

    estate.query("update Feed.Sack set Crop = 'Spelt', Changed = sysutcdatetime() where Crop = 'Rye'")
    estate.query("update Feed.Sack set Crop = 'Spoilt', Changed = sysutcdatetime() where Crop = 'Oats'")
    assert estate.loaded("Grain.Sack") == (1, 0, 1, 1, 0)
    assert estate.query("select [Sack number], Crop from Grain.Sack") == [("S1", "Spelt")]
    bookmarks.append(estate.bookmark("Grain.Sack"))

    assert estate.loaded("Grain.Sack") == (0, 0, 0, 0, 0)
    bookmarks.append(estate.bookmark("Grain.Sack"))
    assert bookmarks[0] == datetime(1900, 1, 1)
    assert bookmarks == sorted(set(bookmarks))

    estate.table("Grain.Sack", HEADER, body.replace("Spoilt", "Damp"))
    estate.build()
    assert estate.bookmark("Grain.Sack") == datetime(1900, 1, 1)
    assert estate.query("select count(*) from Grain.Sack") == [(1,)]
