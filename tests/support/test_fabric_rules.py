import pytest

from tests.support.fabric_rules import refused_features, syntax_errors

CLEAN = """
CREATE TABLE [Port].[Berth] ([Key] bigint IDENTITY, [Default] varchar(40) NOT NULL, [Index] datetime2(6));
ALTER TABLE [Port].[Berth] ADD CONSTRAINT [PK] PRIMARY KEY NONCLUSTERED ([Key], [Index]) NOT ENFORCED;
ALTER TABLE [Port].[Berth] ADD Depth decimal(9, 2) NULL, Opens time(0)
ALTER TABLE [Port].[Berth] ALTER COLUMN [Default] varchar(80) NOT NULL
GO
CREATE PROCEDURE [_].[Load it] @run nvarchar(36), @rows bigint = NULL OUTPUT, @note varchar(max) OUTPUT AS
BEGIN
    -- SET XACT_ABORT ON, and @ghost
    /* a /* nested */ CURSOR */
    DECLARE @since AS datetime2(7) = SYSUTCDATETIME(), @text nvarchar(max) = N'it''s WITH (NOLOCK)
GO
';
    DROP TABLE IF EXISTS #stage;
    CREATE TABLE #stage (n int, t varchar(9) COLLATE database_default) WITH (DISTRIBUTION = ROUND_ROBIN);
    DROP TABLE IF EXISTS #small;
    CREATE TABLE #small (n int);
    INSERT INTO #small (n) VALUES (1);
    WITH Berth (n) AS (SELECT 1 UNION ALL SELECT 2 FROM Port.Berth), b AS (SELECT n FROM Berth)
    INSERT INTO #stage (n) SELECT n AS [Cursor] FROM b;
    SET @rows = @@ROWCOUNT;
    EXEC sys.sp_executesql N'SELECT @n = @m', N'@n bigint OUTPUT, @m int', @n = @rows OUTPUT, @m = 1;
    EXEC [_].[Other] @workflow = @run, @said = @note OUTPUT
END
"""

FAULTS = [
    ("CREATE TABLE t (a int, b nvarchar(9))", "the column type NVARCHAR of B"),
    ("CREATE TABLE t ([a b] [money])", "the column type MONEY of [A_B]"),
    ("ALTER TABLE t ADD a int, b binary(32)", "the column type BINARY of B"),
    ("ALTER TABLE t ALTER COLUMN a datetime", "the column type DATETIME of A"),
    ("CREATE TABLE t (a datetime2)", "a precision above 6, or none, for A"),
    ("CREATE TABLE t (a time(7))", "a precision above 6, or none, for A"),
    ("CREATE TABLE t (a int DEFAULT 0)", "a DEFAULT constraint"),
    ("ALTER TABLE t ADD CONSTRAINT c CHECK (a > 0)", "a CHECK constraint"),
    ("CREATE TABLE t (a int PRIMARY KEY)", "an inline constraint"),
    ("CREATE TABLE t (a int, UNIQUE NONCLUSTERED (a) NOT ENFORCED)", "an inline constraint"),
    ("ALTER TABLE t ADD CONSTRAINT c PRIMARY KEY NONCLUSTERED (a)", "an enforced constraint"),
    ("ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u (a)", "an enforced constraint"),
    ("ALTER TABLE t ADD UNIQUE (a) NOT ENFORCED", "a key that is not NONCLUSTERED"),
    ("ALTER TABLE t ADD a int NOT NULL", "NOT NULL on the added column A"),
    ("CREATE TABLE t (a int, b AS a + 1)", "the computed column B"),
    ("CREATE UNIQUE INDEX i ON t (a)", "an index"),
    ("CREATE TABLE t (a bigint IDENTITY(1, 1))", "an identity seed for A"),
    ("CREATE TABLE t (a int IDENTITY)", "the identity A, which must be a bigint made with its table"),
    ("set nocount, xact_abort on", "SET XACT_ABORT"),
    ("SET ROWCOUNT 5", "SET ROWCOUNT"),
    ("SET TRANSACTION ISOLATION LEVEL SNAPSHOT", "an isolation level"),
    ("DELETE t OUTPUT 1", "an OUTPUT clause"),
    ("DECLARE @a int; UPDATE t SET a = @a OUTPUT inserted.a", "an OUTPUT clause"),
    ("DECLARE @t TABLE (a int)", "a table variable"),
    ("DECLARE c CURSOR FOR SELECT 1", "a cursor"),
    ("WITH a AS (WITH b AS (SELECT 1 n) SELECT n FROM b) SELECT n FROM a", "a nested CTE"),
    ("WITH a AS (SELECT 1 n UNION ALL SELECT n FROM [a]) SELECT n FROM a", "the recursive CTE A"),
    ("WITH a AS (SELECT 1 n), b (n) AS (SELECT 1 UNION ALL SELECT n FROM b) SELECT 1", "the recursive CTE B"),
    ("SELECT a FROM t WITH (UPDLOCK, HOLDLOCK)", "a locking hint"),
    ("EXEC sys.sp_getapplock @Resource = 'r'", "sp_getapplock"),
    ("SAVE TRANSACTION s", "a savepoint"),
    ("BEGIN DISTRIBUTED TRANSACTION", "a distributed transaction"),
    ("SELECT ROWCOUNT_BIG()", "ROWCOUNT_BIG"),
    ("IF XACT_STATE() <> 0 ROLLBACK", "XACT_STATE"),
    ("SELECT a FROM ##t", "a global temporary table"),
    ("CREATE SYNONYM s FOR t", "a trigger or synonym"),
    ("SELECT a FROM t FOR XML PATH", "FOR XML"),
    (
        "CREATE TABLE [#t] (a int) INSERT INTO #t (a) SELECT a FROM (VALUES (1)) v (a)",
        "INSERT ... SELECT into #T, which lacks DISTRIBUTION = ROUND_ROBIN",
    ),
    ("CREATE TABLE #t (a int, b varchar(9))", "the text column B of #T, which has no COLLATE"),
    ("CREATE PROC p AS CREATE TABLE #t (a int)", "#T, which a procedure creates without dropping it first"),
    ("DECLARE @a int; SET @b = @a", "the undeclared variable @B"),
    ("SET @a = 1; DECLARE @a int", "the undeclared variable @A"),
    ("DECLARE @a int\nGO\nSELECT @a", "the undeclared variable @A"),
    ("EXEC p @given = @missing", "the undeclared variable @MISSING"),
    ("DECLARE @a int; EXEC('SELECT @a')", "the undeclared variable @A"),
    ("EXEC sp_executesql N'SELECT @a, @b', N'@a int', 1", "the undeclared variable @B"),
]


def executed(sql):
    return "EXEC(N'" + sql.replace("'", "''") + "')"


def test_what_fabric_accepts_passes():
    assert refused_features(CLEAN) == []
    assert syntax_errors([CLEAN, ""]) == []


@pytest.mark.parametrize(("sql", "fault"), FAULTS)
def test_each_planted_fault_is_caught_even_inside_a_literal(sql, fault):
    assert refused_features(sql) == [fault]
    assert refused_features(executed(executed(sql))) == [fault]


def test_each_syntax_error_names_its_script_and_line():
    errors = syntax_errors(
        [
            "SELECT 1",
            "SELECT 1;\nSELECT 2 +;",
            "SELECT 1\nGO\nSELECT (\nGO\nSELECT 2",
            executed("SELECT FROM t"),
        ]
    )
    assert [error.split(":")[0] for error in errors] == ["script 1", "script 2", "script 3"]
    assert errors[0].endswith("Line 2: SELECT 2 +;")
