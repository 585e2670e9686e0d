"""`weaver load` as a real process: killed, interrupted, and in another's way.

WEAVER_TEST_KILLS is the number of commands to kill. Add -s to see the figures.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import duckdb
import pytest

from tests.kills import processes
from tests.kills.mill import TABLES, Mill
from tests.support.estate import on

KILLS = int(os.environ.get("WEAVER_TEST_KILLS", "4"))
NUMBER = "Schema: {N: bigint}"


@contextmanager
def command(*arguments):
    # A shell starts a background job, such as CI's, with Ctrl-C ignored.
    start = (
        "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import weaver.cli.main as m; m.main()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([sys.executable, "-c", start, *arguments], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(stream, text):
    assert any(text in line for line in stream), f"It ended without saying {text}"


def runs(estate):
    ends = "select [Result] from [_].[WorkflowEvent] where [Event] = 'ended' order by [Workflow number]"
    return [status for (status,) in estate.query(ends, estate.catalogue)][1:]  # the first is the Build


@on("duckdb")
def test_killed_commands_lose_and_double_no_row(estate, capfd, monkeypatch):
    mill, seeds, killed = Mill(estate, monkeypatch), itertools.count(), 0
    while killed < KILLS:
        mill.change()
        process = processes.fork(processes.load, next(seeds), len(TABLES))
        process.join()
        assert process.exitcode in (-signal.SIGKILL, 0), capfd.readouterr()  # one may outrun its doom
        killed += process.exitcode != 0
        mill.check_companions()
    capfd.readouterr()

    assert estate.load().status == "succeeded"
    mill.check()
    found = mill.count(
        "WorkflowEvent",
        """[Event] = 'settled' and [Result] = 'Succeeded' and [Event datetime] > (
            select min(a.[Event datetime]) from [_].[WorkflowEvent] as a
            where a.[Event] = 'abandoned' and a.[Workflow ID] = [WorkflowEvent].[Workflow ID])""",
    )
    print(
        f"\n{KILLS} kills, {runs(estate).count('cancelled')} runs cut short, {found} loads found by receipt"
    )


@on("duckdb")
def test_the_next_command_ends_a_dead_run_even_of_other_tables(estate):
    estate.table("Flour.Fine", NUMBER, "select 1 as N")
    estate.table("Flour.Coarse", NUMBER, "select 2 as N")
    estate.build()
    processes.fork(processes.die_before_settling, "Flour.Fine").join()
    assert estate.bookmark("Flour.Fine").year == 1900

    estate.load(names="Flour.Coarse")

    assert runs(estate) == ["cancelled", "succeeded"]
    assert estate.bookmark("Flour.Fine") == estate.bookmark("Flour.Fine", estate.target)
    assert estate.bookmark("Flour.Fine").year > 1900


@pytest.fixture
def held_up(estate):
    """A load that cannot finish while the session given holds its source, and a table that follows it."""
    estate.feed("Sack", "N int", "(1)")
    estate.table("Flour.Fine", f"{NUMBER}\nDependencies: []", "select N from Feed.Sack")
    estate.table("Flour.Loaf", NUMBER, "select N from Flour.Fine")
    estate.build()
    with estate.server.session(estate.target) as session:
        session.run("begin", f"lock table {session.dialect.quote('Feed')}.{session.dialect.quote('Sack')}")
        with command("load", "--json") as process:
            while not session.rows("select 1 from pg_locks where not granted"):
                assert process.poll() is None, process.communicate()
                time.sleep(0.05)
            yield process, session
        session.abandon()


@on("postgres")
def test_one_ctrl_c_lets_the_running_load_finish(estate, held_up):
    process, session = held_up
    process.send_signal(signal.SIGINT)
    read_until(process.stderr, "Press Ctrl-C again")
    session.abandon()
    report = json.loads(process.stdout.read())

    assert process.wait() == 1
    assert report["status"] == "cancelled"
    assert [node["status"] for node in report["nodes"]] == ["succeeded", "pending"]
    assert estate.query("select N from Flour.Fine") == [(1,)]


@on("postgres")
def test_a_second_ctrl_c_stops_the_running_load(estate, held_up):
    process, _ = held_up
    process.send_signal(signal.SIGINT)
    read_until(process.stderr, "Press Ctrl-C again")
    process.send_signal(signal.SIGINT)

    assert "Traceback" not in process.stderr.read()
    assert process.wait() in (1, 130)
    assert runs(estate) == ["cancelled"]
    assert estate.query("select N from Flour.Fine") == []


@on("postgres")
def test_a_second_command_waits_for_the_first(estate, held_up):
    first, session = held_up
    with command("load", "--json") as second:
        read_until(second.stderr, "Waiting for the load")
        session.abandon()
        earlier, later = (json.loads(each.stdout.read()) for each in (first, second))

    assert runs(estate) == ["succeeded", "succeeded"]
    assert earlier["finished_at"] <= later["nodes"][0]["started_at"]


@on("duckdb")
def test_two_commands_take_turns_with_duckdb_files(estate, monkeypatch):
    mill = Mill(estate, monkeypatch)
    mill.change()
    with ExitStack() as stack:
        with estate.server.held():
            both = [stack.enter_context(command("load", "--json")) for _ in range(2)]
            for process in both:
                read_until(process.stderr, "Waiting for another weaver process")
        reports = [json.loads(process.stdout.read()) for process in both]

    assert sorted(any(node["rows"]["rows_read"] for node in each["nodes"]) for each in reports) == [
        False,
        True,
    ]
    mill.check()


@on("duckdb")
def test_a_duckdb_file_open_in_another_program_is_named_with_that_process(estate):
    estate.table("Flour.Fine", NUMBER, "select 1 as N")
    estate.build()
    with duckdb.connect(estate.folder / ".weaver/Mill.duckdb"), command("load") as process:
        _, said = process.communicate()

    assert process.returncode == 1
    assert f"Mill.duckdb is held open by another process (PID {os.getpid()})" in said
    assert "Traceback" not in said
    assert runs(estate) == []
