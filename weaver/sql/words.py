"""The words of T-SQL."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Reserved words that begin a statement. None can be a bare name, so semicolons are not needed to find them.
VERBS = words("""
    alter backup begin break checkpoint close commit continue create dbcc deallocate declare delete deny drop
    exec execute fetch goto grant if insert kill merge open print raiserror readtext reconfigure restore
    return revert revoke rollback save select set setuser shutdown truncate update updatetext use waitfor
    while writetext
""")
UNRESERVED_VERBS = words("add copy disable enable get move receive rename send throw")

RESERVED = VERBS | words("""
    add all and any as asc authorization between browse bulk by cascade case check clustered coalesce collate
    column compute constraint contains convert cross current current_date current_time current_timestamp
    current_user cursor database default desc distinct distributed double else end escape except exists
    external file for foreign from full function group having holdlock identity identity_insert in index
    inner intersect into is join key left like national nocheck nonclustered not null nullif of off on option
    or order outer over percent pivot plan primary proc procedure public references right rowcount rule
    schema session_user some statistics system_user table tablesample then to top tran transaction trigger
    try_convert union unique unpivot user values varying view when where with within
""")

# Words that T-SQL gives a meaning in some places, and that can also be names.
UNRESERVED = UNRESERVED_VERBS | words("""
    absent ansi_warnings apply at auto bigint binary bit catch char cube date datetime datetime2
    datetimeoffset day dayofyear dd decimal first float following grouping hash hh hour ignore int integer
    iso_week json label last limit loop matched max maxdop maxrecursion microsecond millisecond minute mm
    money month nanosecond nchar next nocount nolock nulls numeric nvarchar offset only output partition path
    preceding quarter range real recompile recursive respect rollup row rows second sets smalldatetime
    smallint smallmoney source system_time target text ties time timestamp tinyint try unbounded
    uniqueidentifier using varbinary varchar week weekday window xact_abort xml year yyyy zone
""")

SET_OPERATORS = words("union except intersect")

# In `A.B (nolock)`, such a word shows that A.B is a table and not a function.
TABLE_HINTS = words("holdlock nolock readcommitted readpast readuncommitted rowlock tablock tablockx updlock")
