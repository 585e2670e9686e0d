"""Deciding what a Build does to each declared object, and why."""

from collections.abc import Collection, Mapping
from typing import Any

from weaver.catalogue.definitions import Estate, Facts
from weaver.dialects.tsql import TSql
from weaver.install import compare, contract
from weaver.install.actions import Action
from weaver.install.compiler import Compiler, Installable
from weaver.install.existing import Existing
from weaver.install.shapes import NotYet
from weaver.program.receipts import SENTINEL
from weaver.program.rejects import reject_table
from weaver.program.target import Target
from weaver.project.identity import ObjectId
from weaver.project.model import Declared, Shortcut, Stored, Table, Validation, View
from weaver.tsql.types import Column, Relation

Definition = dict[str, Any]


class Planner:
    """`decide` takes the objects in order, producers first."""

    def __init__(
        self,
        compiler: Compiler,
        existing: Existing,
        estate: Estate | None,
        installed: Mapping[ObjectId, Definition],
        may_drop: Collection[ObjectId],
    ) -> None:
        self._compiler, self._shapes, self._sql = compiler, compiler.shapes, compiler.dialect
        self._existing, self._installed, self._may_drop = existing, installed, may_drop
        self._facts = estate.objects if estate else {}
        # An object's generation rises when its definition changes. One behind a parent's is impacted.
        self._definitions = dict(installed)
        self._generation = 1 + max((each["generation"] for each in installed.values()), default=0)
        self.deferred: set[ObjectId] = set()
        self.concrete: dict[ObjectId, Declared] = {}

    def decide(self, declared: Declared) -> Action:
        action = Action(declared.id, self._shapes.physical(declared.id), declared.path)
        contract.check_lengths(action.name[1:], self._sql)
        self.deferred.discard(declared.id)
        try:
            self.concrete[declared.id] = declared = self._compiler.concrete(declared)
            self._decide(action, declared)
        except NotYet:
            action = Action(declared.id, action.name, declared.path, is_deferred=True)
            is_new = declared.id not in self._installed
            action.classification = "new" if is_new else "impacted"
            action.will(
                "create" if is_new else "install", "its columns are known once what it reads is built"
            )
        if action.is_deferred or self.deferred.intersection(declared.parents):
            action.is_deferred = True
            action.verbs = action.verbs or ["install"]
            self.deferred.add(declared.id)
        if not isinstance(declared, Validation):
            self._shapes.plan(action.name, action.relation, pending=action.reshapes or not action.relation)
        if action.definition:
            self._definitions[declared.id] = action.definition
        return action

    def _decide(self, action: Action, declared: Declared) -> None:
        compiler, shapes = self._compiler, self._shapes
        live = None if isinstance(declared, Validation) else shapes.live.find(action.name)
        was = self._installed.get(declared.id)
        reads = [name for name in compiler.reads(declared) if name != action.name]
        seen = [
            shapes.find(name, action.name.database)
            for name in reads
            if self._is_visible(name.database, declared)
        ]
        now: Definition = {
            "rules": compare.rules_of(declared),
            "body": compare.body_of(declared, compiler.project.dialect),
        }
        made_from = [compare.GENERATION_OF_SQL, self._sql.name, action.name, compare.settings_of(declared)]
        now["inputs"] = compare.digest(
            [now, made_from, [each and (each.name, [c[:2] for c in each.columns]) for each in seen]]
        )
        now["origins"] = declared.origins if isinstance(declared, Stored) else {}
        renames = self._renames(declared, was)

        parents = [self._definitions[each] for each in declared.parents if each in self._definitions]
        upstream = max((each["generation"] for each in parents), default=0)
        now["generation"] = max(upstream, was["generation"] if was else 0)
        now["renamed"] = renames if not was or was["body"] != now["body"] else was["renamed"]
        if not live and not (was and isinstance(declared, Validation)):
            action.classification = "new"
        elif not was:
            action.classification = "changed"
        elif self._is_redefined(was, now, renames):
            action.classification, action.reasons = "changed", ["its definition changed"]
        elif upstream > was["generation"]:
            action.classification, action.reasons = "impacted", ["something that it reads changed"]
        if action.reasons:
            now["generation"] = self._generation

        known = self._facts.get(declared.id)
        action.facts, action.definition = _facts(declared), now
        is_current = bool(
            was and known and known.certified and was["inputs"] == now["inputs"] and not action.reasons
        )
        if isinstance(declared, Table):
            self._table(action, declared, live, was, renames, is_current=is_current)
        elif isinstance(declared, Validation):
            self._validation(action, declared, is_current=is_current)
        elif isinstance(declared, View | Shortcut):
            moved = any(self._existing.is_reshaped(name) for name in reads)
            self._view(action, declared, live, was, is_current=is_current and not moved)
        if not action.verbs and (known != action.facts or was != action.definition):
            action.will("install", "its entry in the catalogue changed")
            action.program = self._existing.program(declared.id)
        if action.verbs and action.classification == "unchanged":
            action.classification = "changed"
        if action.reshapes:
            self._existing.reshape(action.name)

    def _is_visible(self, database: str, declared: Declared) -> bool:
        """A procedure may name a database that this connection cannot open. The engine will judge that."""
        return (
            isinstance(declared, Shortcut)
            or database in self._shapes.targets.values()
            or not self._sql.has_procedures
        )

    def _renames(self, declared: Declared, was: Definition | None) -> dict[str, str]:
        """New name -> old: as declared, as a Source's lineage shows, and as inherited from what it reads."""
        renames: dict[str, str] = {}
        for parent in declared.parents:
            renames |= self._definitions.get(parent, {}).get("renamed", {})
        if isinstance(declared, Stored):
            before = {origin: name for name, origin in was["origins"].items()} if was else {}
            renames |= {
                name: before[o] for name, o in declared.origins.items() if before.get(o, name) != name
            }
            renames |= declared.former_names
        return renames

    def _is_redefined(self, was: Definition, now: Definition, renames: Mapping[str, str]) -> bool:
        same_rules = now["rules"] in (was["rules"], compare.renamed(was["rules"], renames))
        return not same_rules or not compare.same_body(was["body"], now["body"], renames)

    # Tables

    def _table(
        self,
        action: Action,
        table: Table,
        live: Relation | None,
        was: Definition | None,
        renames: Mapping[str, str],
        *,
        is_current: bool,
    ) -> None:
        assert action.definition
        sql, compiler = self._sql, self._compiler
        if is_current and was and live:
            target = Target(table, action.name, compare.unpack_columns(was["columns"]))
        else:
            target = self._target(action, table, is_new=not live)
        action.relation = compiler.relation(target)
        action.definition["columns"] = compare.pack_columns(target.supplied)

        if not live:
            action.will("create", "it is new")
            self._create(action, target)
        else:
            self._change(action, target, live, was, renames)
        if table.has_load_procedure and not action.in_force and not self._existing.has_fence(action.name):
            action.will("reset", "its commit record is missing")
            action.in_force = {"bookmark": SENTINEL}
        if action.in_force and action.in_force["bookmark"] == SENTINEL:
            action.status = "Pending"
        if not table.has_load_procedure:
            was_loaded = (
                was and was["rules"]["kind"] != "not loaded" and self._existing.has_fence(action.name)
            )
            action.in_force, action.status = (
                {"bookmark": None} if was_loaded else None,
                "" if was_loaded else None,
            )
        elif action.verbs or not is_current or not self._existing.has_procedure(action.name, "Load"):
            # Its own columns are known by now, for a body that reads them.
            self._shapes.plan(action.name, action.relation, pending=action.reshapes)
            self._install(action, compiler.installed_load(target))
        if action.verbs:
            action.statements.append(sql.drop(reject_table(action.name), "table"))

    def _target(self, action: Action, table: Table, *, is_new: bool) -> Target:
        declared = self._compiler.declared_target(table)
        if declared:
            self._shapes.plan(
                action.name,
                self._compiler.relation(declared),
                pending=is_new and bool(table.second_result == "keys in window"),
            )
        try:
            return self._compiler.checked_target(table)
        except NotYet:
            if not declared:
                raise
            action.is_deferred = True  # only for the check of its columns
            return declared

    def _create(self, action: Action, target: Target) -> None:
        sql = self._sql
        action.statements += [*sql.create_target(target), *sql.remember_types(target.name, target.columns)]
        action.in_force = {"bookmark": SENTINEL, "window": None, "fingerprint": None}
        action.reshapes = True

    def _change(
        self,
        action: Action,
        target: Target,
        live: Relation,
        was: Definition | None,
        renames: Mapping[str, str],
    ) -> None:
        assert action.definition
        sql, table, rules = self._sql, target.table, action.definition["rules"]
        change = compare.table_difference(live, target, renames, sql)
        if was and "key" in was["rules"]:
            before = compare.renamed(was["rules"], renames)
            for rule, name in (("key", "Primary key"), ("identity", "Identity")):
                if rules[rule] not in (before[rule], was["rules"][rule]):
                    change.breaking.append(f"its {name} changed")
        # Against the last Build, not the database: one that was cut short may have altered the table already.
        since = (
            compare.difference(compare.unpack_columns(was["columns"]), target.supplied, renames)
            if was
            else change
        )
        is_append_only = rules["kind"] == "append-only"
        regrown = bool(was and (since.added or since.widened or since.breaking)) and not is_append_only
        resets = bool(action.reasons) or regrown
        if regrown or change.breaking:
            action.definition["generation"] = self._generation

        if table.prohibit_rebuild and change.breaking:
            action.classification = "prohibited"
            action.refusal = f"{action.id} has Prohibit rebuild, but {change.breaking[0]}. Undo that, or lift the protection."
            return
        if change.breaking or (resets and is_append_only and not table.prohibit_rebuild):
            why = change.breaking or ["an append-only table cannot read its history twice"]
            action.will("recreate", *why)
            if not was or table.incremental or _is_precious(was) or not table.has_load_procedure:
                self._ask_consent(action, live)
            action.statements.append(sql.drop(live.name, "view" if live.is_view else "table"))
            self._create(action, target)
            return
        if change:
            for verb, applies in (("rename", change.renamed), ("alter", change.added or change.widened)):
                if applies:
                    action.will(verb, *change.reasons)
            action.statements += compare.alterations(live, target, change, sql)
            action.statements += sql.remember_types(target.name, target.columns)
            action.reshapes = True
        if was and (resets or change) and sql.signs_rows and target.key and table.has_load_procedure:
            # Otherwise the next load would take every stored row for a changed one.
            signature = sql.signature(target)
            action.statements.append(
                f"update {sql.table(target.name)} set [Row signature] = {signature}\nwhere [Row signature] <> {signature}"
            )
        if not was:
            action.will("adopt", "it exists, but the catalogue does not know it")
            # An append-only table was last stamped by the load that set its bookmark.
            action.in_force = {
                "bookmark": (is_append_only and self._existing.last_insert(live.name)) or SENTINEL
            }
        elif resets and table.prohibit_rebuild:
            action.classification = "prohibited"
            action.will("install", "Prohibit rebuild keeps its rows and bookmark")
        elif resets and table.has_load_procedure:
            action.will("reset")
            action.in_force = {"bookmark": SENTINEL}

    def _ask_consent(self, action: Action, live: Relation) -> None:
        action.rows_at_risk = 0 if live.is_view else self._existing.count_rows(live.name)
        if action.rows_at_risk and action.id not in self._may_drop:
            action.refusal = (
                f"{action.id} would be dropped, since {action.reasons[-1]}, and its source may no longer have its "
                f"{action.rows_at_risk:,} rows. To go on, add: --allow-drop {_quoted(action.id.local)}"
            )

    def _install(self, action: Action, installable: Installable) -> None:
        action.program = installable.program
        if not action.verbs:
            action.will("install", *([] if action.reasons else ["its program changed"]))
        if isinstance(self._sql, TSql) and installable.text and installable.program.procedure:
            name = action.name._replace(schema="_", name=installable.program.procedure)
            action.statements += self._sql.install_procedure(name, installable.text)

    # Views, shortcuts and validations

    def _view(
        self,
        action: Action,
        view: View | Shortcut,
        live: Relation | None,
        was: Definition | None,
        *,
        is_current: bool,
    ) -> None:
        assert action.definition
        sql, is_intact = self._sql, bool(live and live.is_view and was and "query" in was)
        columns: tuple[Column, ...]
        if was and is_intact and (is_current or (isinstance(view, View) and view.prohibit_rebuild)):
            columns, query = compare.unpack_columns(was["columns"]), was["query"]
            if action.reasons:
                action.classification = "prohibited"
                action.warning = (
                    f"{action.id} has Prohibit rebuild, so it keeps the query that it was built with."
                )
                action.definition |= {name: was[name] for name in ("body", "inputs", "generation")}
                is_current = not any(self._existing.is_reshaped(name) for name in self._compiler.reads(view))
        elif isinstance(view, Shortcut):
            columns, query = self._compiler.shortcut(view)
        else:
            columns, query = self._compiler.view_columns(view), self._compiler.view_query(view)
        action.relation = Relation(action.name, columns, is_view=True)
        action.definition |= {"columns": compare.pack_columns(columns), "query": query}
        if is_current and is_intact:
            return
        why = ["it is new"] if not live else [] if action.reasons else ["what it reads has other columns"]
        action.will("replace" if live else "create", *why)
        if live and not live.is_view:
            action.will("replace", "a table becomes a view")
            if not was or _is_precious(was):
                self._ask_consent(action, live)
            action.in_force = {"bookmark": None} if was and self._existing.has_fence(action.name) else None
        drop = sql.drop(live.name if live else action.name, "table" if live and not live.is_view else "view")
        action.statements += [
            drop,
            sql.create_view(action.name, query),
            *sql.remember_types(action.name, columns),
        ]
        action.reshapes = True
        if isinstance(view, View) and action.classification != "unchanged":
            action.status = "Succeeded"

    def _validation(self, action: Action, validation: Validation, *, is_current: bool) -> None:
        if not is_current or not self._existing.has_procedure(action.name, validation.kind):
            action.will("install", *(["it is new"] if action.classification == "new" else []))
            action.reasons = action.reasons or ["its program changed"]
            self._install(
                action,
                self._compiler.installed_validation(validation, self._compiler.result_columns(validation)),
            )
            action.status = "Pending"


def _is_precious(was: Definition) -> bool:
    return was["rules"]["kind"] in ("keyed incremental", "append-only", "not loaded")


def _quoted(name: str) -> str:
    return name if name.replace(".", "").replace("_", "").isalnum() else f'"{name}"'


def _facts(declared: Declared) -> Facts:
    parents = list(declared.parents)
    outside = [
        each.reference for each in declared.dependencies if not each.on and each.reference.count(".") > 1
    ]
    if not isinstance(declared, Table):
        kind = declared.kind if isinstance(declared, Validation) else type(declared).__name__
        return Facts(kind, parents, raw_tables=[], outside=outside)
    return Facts(
        "Table",
        parents,
        load=declared.kind if declared.has_load_procedure else None,
        static=declared.static,
        identity=bool(declared.identity),
        peppered=bool(declared.hashed_keys),
        retries=declared.retries,
        timeout=declared.timeout.total_seconds() if declared.timeout else None,
        raw_tables=list(declared.raw_tables),
        outside=outside,
    )
