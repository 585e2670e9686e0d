"""What a Build does to a View or a shortcut."""

from dataclasses import dataclass

from weaver.building.actions import Action
from weaver.building.compile.compiler import Compiler
from weaver.building.consent import Consent
from weaver.building.existing import Existing
from weaver.building.verdict import Verdict
from weaver.project.model import Shortcut, View
from weaver.sql.types import Relation


@dataclass
class ViewPlan:
    compiler: Compiler
    existing: Existing
    consent: Consent
    action: Action
    view: View | Shortcut
    verdict: Verdict
    live: Relation | None

    def decide(self) -> None:
        action, view, verdict, (was, now) = self.action, self.view, self.verdict, self.verdict[:2]
        built = was if was and was.query and self.live and self.live.is_view else None
        is_protected = isinstance(view, View) and view.header.prohibit_rebuild
        if built and is_protected and verdict.change:
            action.classification = "prohibited"
        is_frozen = is_protected and verdict.change == "changed"
        if built and is_frozen:
            action.warning = (
                f"{action.id} has Prohibit rebuild, so it keeps the query that it was built with."
            )
            now.body, now.reads, now.inputs = built.body, built.reads, built.inputs
            now.generation = max(built.generation, verdict.upstream)
        is_disturbed = any(map(self.existing.is_reshaped, now.reads))

        if built and (is_frozen or (verdict.is_current and not is_disturbed)):
            now.columns, now.query = built.columns, built.query
        elif isinstance(view, Shortcut):
            now.columns, now.query = self.compiler.shortcut(view)
        else:
            now.columns, now.query = self.compiler.view_columns(view), self.compiler.view_query(view)
        action.relation = Relation(action.name, now.columns, is_view=True)
        if not built or is_disturbed or not (verdict.is_current or is_frozen):
            self._replace(now.query or "", is_protected=is_protected)

    def _replace(self, query: str, *, is_protected: bool) -> None:
        action, live, sql, was = self.action, self.live, self.compiler.dialect, self.verdict.was
        if not live:
            action.will("create", "it is new")
        elif live.is_view:
            action.will(
                "replace", *([] if action.reasons else ["its columns, or those that it reads, changed"])
            )
        else:
            action.will("replace", "a table becomes a view")
            self.consent.ask(action, live, was, "it becomes a view")
            if is_protected:
                action.prohibit("a table becomes a view")
        if live:
            action.statements.append(sql.drop(live.name, "view" if live.is_view else "table"))
        action.statements += [
            sql.create_view(action.name, query),
            *sql.remember_types(action.name, self.verdict.now.columns),
        ]
        action.reshapes = True
        if isinstance(self.view, View) and action.classification != "unchanged":
            action.status = "Succeeded"
