"""An example is played by the real loads."""

import hashlib

DESK = (
    "Columns: {Desk.Loan: {Loan: int, Member: varchar(5), Days: int, Returned: bit, Changed: datetime2(6)}}"
)


def refreshes(node, name):
    return [each.refresh for each in node.loads if each.logical_id.endswith(name)]


def test_a_window_updates_and_deletes_and_passes_over_what_is_stamped_before_it(library, examples):
    node = examples.passes(f"""
        {DESK}
        Steps:
          - At: 2024-03-01 09:00
            Given:
              Desk.Loan:
                - {{Loan: 1, Member: ann, Days: 7, Returned: no, Changed: 2024-02-01}}
                - {{Loan: 2, Member: bo, Days: 7, Returned: no, Changed: 2024-02-01}}
          - At: 2024-03-05T10:00+01:00
            Given:
              Desk.Loan:
                - {{Loan: 1, Member: ann, Days: 14, Returned: no, Changed: step 2}}
                - {{Loan: 2, Member: bo, Days: 7, Returned: yes, Changed: 2024-03-02}}
                - {{Loan: 3, Member: ann, Days: 7, Returned: no, Changed: 2024-03-01 08:01}}
                - {{Loan: 4, Member: late, Days: 7, Returned: no, Changed: 2024-03-01 07:59}}
            Expect:
              Book.Borrower: [{{Member: ann, Loans: 2}}]
              Book.Loan_History:
                - {{Loan: 1, Days: 7, Valid to: step 2, Ended by: changed}}
                - {{Loan: 1, Days: 14, Valid to: 9999-12-31}}
                - {{Loan: 2, Days: 7, Valid to: 2024-03-05 09:00, Ended by: deleted}}
                - {{Loan: 3, Days: 7, Valid to: 9999-12-31}}
        """)
    assert refreshes(node, "Borrower") == ["whole", "changes"]


def test_an_auto_table_follows_a_given_table_whose_own_rules_do_not_apply(library, examples):
    node = examples.passes("""
        Steps:
          - Given: {Book.Loan: [{Loan: 1, Member: ann}, {Loan: 2, Member: bo}]}
          - Given: {Book.Loan: [{Loan: 1, Member: ann}, {Loan: 2, Member: ann}]}
            Expect:
              Book.Borrower: [{Member: ann, Loans: 2}]
              Book.Loan_History: [{Member: ann}, {Member: bo}, {Member: ann}]
          - Expect: {Book.Borrower: [{Member: ann, Loans: 2}]}
        """)
    assert refreshes(node, "Borrower") == ["whole", "changes", "unchanged"]
    assert [each.rows.rows_read for each in node.loads] == [2, 1, 0]


def test_a_window_that_misses_a_change_in_a_joined_table_is_caught(folder, examples):
    folder.table(
        "Book.Title", "Primary key: Id\nSchema: {Id: int, Name: varchar(9)}", "select * from Desk.dbo.T"
    )
    folder.table("Book.Copy", "Primary key: Id\nSchema: {Id: int, Title: int}", "select * from Desk.dbo.C")
    folder.table(
        "Book.Shelf",
        "Primary key: Id\nIncremental: true",
        "select c.Id, t.Name from Book.Copy as c join Book.Title as t on t.Id = c.Title"
        " where c.[Row update datetime] >= {{DELTA_CUTOFF}}",
    )
    node = examples.play("""
        Steps:
          - Given: {Book.Title: [{Id: 1, Name: Old}], Book.Copy: [{Id: 5, Title: 1}]}
          - Given: {Book.Title: [{Id: 1, Name: New}]}
            Expect:
              Book.Shelf:
                - {Name: New}
        """)
    [finding] = node.findings
    assert (finding.line, finding.message) == (6, "Step 2: Book.Shelf has 1 row missing, and 1 unexpected.")
    assert [(each.side, each.line, each.values) for each in finding.rows] == [
        ("missing", 7, {"Name": "New"}),
        ("unexpected", None, {"Name": "Old"}),
    ]


def test_a_failure_says_that_a_row_with_an_old_stamp_is_passed_over(library, examples):
    node = examples.play(f"""
        {DESK}
        Steps:
          - Given: {{Desk.Loan: []}}
          - Given: {{Desk.Loan: [{{Loan: 1, Days: 7, Returned: 0, Changed: 2024-02-01}}]}}
            Expect: {{Book.Loan: [{{Loan: 1}}]}}
        """)
    assert 'Stamp a changed row "step 2"' in node.notes[0]


def test_a_step_can_expect_a_refusal_and_the_next_can_tolerate_its_rejects(library, examples):
    library.table("Book.Zone", body="select count(*) as Seen from Desk.Loan")
    examples.passes(f"""
        {DESK}
        Steps:
          - Given:
              Desk.Loan:
                - {{Loan: 1, Member: ann, Days: 7, Returned: 0, Changed: step 1}}
                - {{Loan: 2, Member: bo, Returned: 0, Changed: step 1}}
            Refused: {{Book.Loan: "null_column: Days"}}
            Expect:
              Book.Loan_Reject: [{{Loan: 2, _reject_reason: "null_column: Days"}}]
              Book.Borrower: []
              Book.Zone: [{{Seen: 2}}]
          - Fault tolerant: true
            Expect: {{Book.Borrower: [{{Member: ann}}]}}
          - Given: {{Desk.Loan: []}}
            Expect: {{Book.Loan_Reject: []}}
        """)


def test_a_load_must_fail_only_when_and_as_it_is_expected_to(folder, examples):
    folder.table("Book.Blank", "Primary key: Id", "select cast(null as int) as Id")
    folder.table("Book.Other", "Primary key: Id", "select cast(null as int) as Id")
    folder.table("Book.Error", body="select cast('x' as int) as Id")
    folder.table("Book.Sound")
    said = examples.said(
        """
        Expect: {Book.Blank: []}
        Refused:
          Book.Other: duplicate
          Book.Error:
          Book.Sound:
        """,
        "failed",
    )
    assert [(line, message.partition(":")[0]) for line, message in sorted(said)] == [
        (1, "The load of Book.Blank was refused"),
        (4, 'The load of Book.Other was refused, but not with "duplicate"'),
        (5, "The load of Book.Error failed, which is no refusal"),
        (6, "The load of Book.Sound was to be refused, but it succeeded."),
    ]


def test_a_row_waits_in_quarantine_for_its_parent_and_an_audit_refuses_a_load(folder, examples):
    folder.table("Book.Member", "Primary key: Id\nSchema: {Id: int}", "select Id from Desk.dbo.Member")
    folder.table(
        "Book.Fine",
        "Primary key: Id\nIncremental: true\nDependencies: []\nAudits: [Book.Modest]\n"
        "Cursor: select max(Id) from dbo.Fine\n"
        "Checks: {Known: {Rule: Member in (select Id from Book.Member), Otherwise: quarantine}}",
        "select * from dbo.Fine where Id > coalesce({{CURSOR_FROM}}, 0) and Id <= {{CURSOR_TO}}",
    )
    folder.document("View", "Book.Owed", body="select sum(Amount) as Total from Book.Fine")
    folder.document("Assumption", "Book.Modest", body="select Total from Book.Owed where Total > 100")
    node = examples.passes("""
        Columns: {dbo.Fine: {Id: int, Member: int, Amount: int}}
        Steps:
          - Given: {dbo.Fine: [{Id: 1, Member: 8, Amount: 5}]}
            Expect: {Book.Fine: [], Book.Fine_Quarantine: [{Id: 1, _quarantine_reason: "check: Known"}]}
          - Given: {Book.Member: [{Id: 8}]}
            Expect: {Book.Fine: [{Id: 1}], Book.Fine_Quarantine: []}
          - Given: {dbo.Fine: [{Id: 1, Member: 8, Amount: 5}, {Id: 2, Member: 8, Amount: 99}]}
            Refused: {Book.Fine: Book.Modest}
            Expect: {Book.Fine: [{Id: 1}]}
        """)
    assert [each.rows.rows_read for each in node.loads] == [1, 0, 1]


def test_a_source_on_another_server_is_extracted_and_its_keys_are_hashed_with_no_secret(folder, examples):
    folder.write(
        "sources/Gate.Member.yml",
        """
        Source ID: Gate.Member
        From: dbo.Member
        Connection: GATES
        Natural key: No
        Columns: {No: {Type: int, As: Member no}, Changed: datetime2(6)}
        Static filter: Staff = 0
        Increment filter: Changed >= {{DELTA_CUTOFF}}
        """,
    )
    folder.write(
        "datasets/Core.Member.yml", "Dataset ID: Core.Member\nSources: [Gate.Member]\nSurrogate key: Key"
    )
    key = hashlib.sha256(b"1:7example").hexdigest()
    examples.passes(f"""
        Columns: {{Gate.Member: {{Staff: bit}}}}
        Steps:
          - Given: {{Gate.Member: [&kept {{No: 7, Staff: 0, Changed: step 1}}, {{No: 8, Staff: 1}}]}}
            Expect: {{Core.Member: [{{Member no: 7, Key: {key}}}]}}
          - Given: {{Gate.Member: [*kept, {{No: 9, Staff: 0, Changed: step 2}}]}}
            Expect: {{Core.Member: [{{Member no: 7}}, {{Member no: 9}}], Raw.Gate_Member: [{{No: 9}}]}}
        """)


def test_a_given_parent_has_the_hashed_key_that_its_child_refers_to(folder, examples):
    for name, columns in (("Member", "{No: int}"), ("Visit", "{No: int, Card: smallint}")):
        source = f"Source ID: Gate.{name}\nFrom: dbo.{name}\nNatural key: No\nColumns: {columns}"
        folder.write(f"sources/Gate.{name}.yml", source)
    folder.write(
        "datasets/Core.Member.yml", "Dataset ID: Core.Member\nSources: [Gate.Member]\nSurrogate key: Key"
    )
    visit = "Dataset ID: Core.Visit\nSources: [Gate.Visit]\nReferences: {Member: 'Core.Member[Card]'}"
    folder.write("datasets/Core.Visit.yml", visit)
    join = "select v.No from Core.Visit as v join Core.Member as m on m.[Key] = v.Member"
    folder.document("View", "Book.Known", body=join)
    visits = "Gate.Visit: [{No: 1, Card: 7}, {No: 2, Card: 8}]"
    examples.passes(f"Given: {{Core.Member: [{{No: 7}}], {visits}}}\nExpect: {{Book.Known: [{{No: 1}}]}}")
    examples.passes(f"Given: {{{visits}}}\nExpect: {{Core.Visit: [{{No: 1}}, {{No: 2}}]}}")


def test_only_new_and_changed_files_are_read_and_the_last_wins(folder, examples):
    source = "Source ID: Post.Order\nConnection: INBOX\nFiles: in/*.csv.gz\nNatural key: No\nDelimiter: ';'"
    folder.write("sources/Post.Order.yml", source)
    dataset = "Dataset ID: Core.Order\nSources: [Post.Order]\nIncremental strategy: merge"
    folder.write("datasets/Core.Order.yml", dataset)
    node = examples.passes("""
        Columns: {Post.Order: {No: int, Note: varchar(9)}}
        Steps:
          - Given: {Post.Order: [{No: 1, Note: first}, {No: 2, Note: ''}]}
          - Given:
              Post.Order:
                - {No: 1, Note: first}
                - {No: 2, Note: ''}
                - {No: 1, Note: later, Source file: in/z.csv.gz}
            Expect:
              Core.Order:
                - {No: 1, Note: later, Source file: in/z.csv.gz}
                - {No: 2, Source file: in/example.csv.gz}
        """)
    assert [each.rows.rows_read for each in node.loads] == [2, 1]
    text = "Columns: {Post.Order: {No: int}}\nGiven: {Post.Order: [{No: 1, Source file: in/../../a.csv.gz}]}"
    [(line, message)] = examples.said(f"{text}\nExpect: {{Core.Order: []}}", "invalid")
    assert (line, "would not read a file" in message) == (3, True)


def test_an_append_only_table_is_given_its_new_rows_once(folder, examples):
    folder.table("Book.Scan", "Incremental: true\nSchema: {No: int}", "select No from Desk.dbo.Scan")
    body = "select No from Book.Scan where [Row insert datetime] > {{DELTA_CUTOFF}}"
    folder.table("Book.Log", "Incremental: true", body)
    steps = "Steps:\n- Given: {Book.Scan: [{No: 1}]}\n- Expect: {Book.Log: [{No: 1}, {No: 2}]}\n"
    steps += "  Given: {Book.Scan: "
    examples.passes(steps + "[{No: 1}, {No: 2}]}")
    [(line, message)] = examples.said(steps + "[{No: 2}]}", "invalid")
    assert (line, "cannot lose a row" in message) == (5, True)


def test_a_body_reads_the_clock_of_its_step(folder, examples):
    folder.table("Book.Today", body="select cast(getdate() as date) as Day, sysutcdatetime() as Moment")
    examples.passes("At: 2031-05-06 07:08\nExpect: {Book.Today: [{Day: 2031-05-06, Moment: step 1}]}")


def test_an_earlier_steps_rejects_do_not_explain_a_later_failure(folder, examples):
    folder.table("Book.In", "Schema: {k: int, v: int, n: int}", "select 1 as k, 1 as v, 1 as n")
    folder.table("Book.Out", "Primary key: k\nNot null: [v]", "select k, v, 10 / n as q from Book.In")
    steps = """
        Steps:
          - {Given: {Book.In: [{k: 1, n: 1}]}, Refused: {Book.Out: null_column}}
          - {Given: {Book.In: [{k: 1, v: 1, n: 0}]}, Refused: {Book.Out: null_column}}"""
    [(_, message)] = examples.said(steps, "failed")
    assert message.startswith('Step 2: The load of Book.Out failed, but not with "null_column"')


def test_a_given_row_is_never_set_aside(folder, examples):
    keys = "Primary key: k\nHistory: true\nHistory time: t\nSchema: {k: int, t: date}"
    folder.table("Book.In", keys, "select 1 as k, getdate() as t")
    folder.document("View", "Book.Out", body="select a.k from Book.In as a, Book.In_History as h")
    step = """
        Fault tolerant: true
        Given: {Book.In: [{k: 1, t: 2030-01-01}, {k: 2}]}
        Expect: {Book.Out: [{k: 1}]}"""
    [(_, message)] = examples.said(step, "failed")
    assert message == "A row that is given for Book.In cannot be held: null_column: t. Complete it."


def test_a_views_zoned_time_is_compared_as_a_time(folder, examples):
    folder.document("View", "Book.Out", body="select o from Ext.dbo.O")
    row = "[{o: '2030-01-01 10:00:00+02:00'}]"
    columns = "Columns: {Ext.dbo.O: {o: datetimeoffset}}"
    examples.passes(f"{columns}\nGiven: {{Ext.dbo.O: {row}}}\nExpect: {{Book.Out: {row}}}")
