"""Live progress on the console."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from weaver.basics.states import Refresh, Result
from weaver.cli import console
from weaver.run.attempts import Outcome
from weaver.run.observer import Observer
from weaver.run.plan import Node, Options, Plan

_WIDTH = 72  # with the time after it, a line fits 80 columns
_COUNTS = "read {rows_read:,}, +{rows_inserted:,} ~{rows_updated:,} -{rows_deleted:,} !{rows_rejected:,}"
_MARKS = {Result.SUCCEEDED: "✓", Result.REJECTED: "!", Result.SKIPPED: "○", Result.PENDING: "○"}


class Connecting(Observer):
    """Prints only to standard error: the server that a command uses, and why it waits."""

    def __init__(self, *, interactive: bool = False) -> None:
        self.interactive = interactive
        self._named: object = None

    def connected(self, place: object) -> None:
        if place is not self._named:
            console.line(f"Using {place}", err=True)
        self._named = place

    def say(self, text: str) -> None:
        console.line(text, err=True)

    def may_drop(self, tables: Mapping[str, int]) -> bool:
        if not self.interactive:
            return False
        for table, rows in tables.items():
            self.say(f"{table} is not declared, and has {rows:,} rows.")
        return click.confirm("Drop these tables and their rows?", err=True)


class Progress(Connecting):
    """Also prints each step, node and built object."""

    def __init__(self, *, interactive: bool = False) -> None:
        super().__init__(interactive=interactive)
        self._started: dict[str, float] = {}

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        timed(f"  {name}", started)

    def planned(self, catalogue: str, options: Options, plan: Plan) -> None:
        console.line(f"  Workspace  {options.workspace}\n  Catalogue  Warehouse/{catalogue}\n  Targets")
        for item, target in sorted({(node.object.item, node.target) for node in plan.order}):
            console.line(f"    Warehouse/{item}" + ("" if item == target else f" → Warehouse/{target}"))

    def node(self, node: Node, outcome: Outcome | None) -> None:
        label = f"{node.task.capitalize()} Warehouse/{node.target}/{node.object.local}"
        if outcome is None:
            self._started[node.id] = time.monotonic()
            console.line(f"→   {label}")
        elif node.id in self._started:
            mark = _MARKS.get(outcome.result, "✗")
            timed(f"{mark}   {label}{counts(outcome.details)}", self._started.pop(node.id))
            if outcome.details.get("refresh") in (Refresh.WHOLE, Refresh.RANGE):
                console.line(f"      {outcome.details['refresh_reason']}")

    def built(self, identity: str, verbs: Sequence[str], reason: str) -> None:
        console.line(f"✓   {describe(identity, verbs, reason)}")

    def explained(self, sentences: Sequence[str]) -> None:
        console.lines(f"{' ' * 14}{each}" for each in sentences)


def timed(text: str, started: float) -> None:
    console.line(f"{text:<{_WIDTH}} {time.monotonic() - started:5.1f}s")


def counts(rows: Mapping[str, Any]) -> str:
    if rows.get("refresh") == Refresh.UNCHANGED:
        return "  (unchanged)"
    refresh = f"{rows['refresh']}: " if rows.get("refresh") else ""
    return "" if rows.get("rows_read") is None else f"  ({refresh}{_COUNTS.format_map(rows)})"


def describe(identity: str, verbs: Sequence[str], reason: str) -> str:
    return f"{', '.join(verbs):<9} {identity}" + (f"  ({reason})" if reason else "")
