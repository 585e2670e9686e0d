"""What the names in an example stand for. Each method raises `Fault` for one that it cannot use."""

from collections.abc import Collection

from weaver.basics.graphs import reach
from weaver.basics.identity import ObjectId
from weaver.basics.states import Kind, Otherwise
from weaver.errors import did_you_mean
from weaver.project.companions import QUARANTINE, REJECTS
from weaver.project.examples.inputs import Inputs
from weaver.project.examples.model import Input, Output, Outside
from weaver.project.model import History, Table, Validation
from weaver.reading.problems import Fault

_SOURCE = "sources/"  # before a Source's ID, where a table has the same name


class ExampleNames:
    def __init__(self, inputs: Inputs, item: str) -> None:
        self._inputs, self._project, self._item = inputs, inputs.project, item

    def _split(self, name: str) -> tuple[str, str]:
        """Its item, and the rest."""
        kind, item, local, *_ = [*name.split("/", 2), "", ""]
        if kind != "Warehouse" or not local:
            return self._item, name
        if item not in self._project.items:
            hint = did_you_mean(item, self._project.items) or " Correct the name."
            raise Fault(f"The project has no item Warehouse/{item}.{hint}")
        return item, local

    def _object(self, item: str, local: str) -> ObjectId | None:
        schema, _, name = local.partition(".")
        id = ObjectId(item, schema, name)
        if isinstance(self._project.objects.get(id), Validation):
            raise Fault(f'"{local}" is a validation, which has no rows. Name a table or a view.')
        return id if id in self._project.objects else None

    def _locals(self, item: str) -> list[str]:
        objects = self._project.objects.items()
        return [id.local for id, each in objects if id.item == item and not isinstance(each, Validation)]

    def output(self, name: str) -> Output:
        item, local = self._split(name)
        if id := self._object(item, local):
            if isinstance(found := self._inputs.behind(id), Outside):
                raise Fault(
                    f"{name} is a shortcut to an outside table, which no load writes. Name its reader."
                )
            return Output(found)
        for companion in (REJECTS, QUARANTINE):
            if (id := self._object(item, local.removesuffix(companion.suffix))) and self._is_loaded(id):
                keys = self._inputs.load_keys(id)
                checks = keys.checks.values() if keys else ()
                if companion == QUARANTINE and all(each.otherwise != Otherwise.QUARANTINE for each in checks):
                    raise Fault(
                        f'{id.local} has no check with "Otherwise: quarantine". Add one, or remove this.'
                    )
                return Output(id, companion)
        if local.endswith("_History") and (id := self._object(item, local.removesuffix("_History"))):
            raise Fault(f'{id.local} keeps no history. Give it "History: true", or remove this.')
        hint = did_you_mean(local, self._locals(item)) or " Write it as Schema.Object."
        raise Fault(f'"{name}" is not a Table, View or Dataset of Warehouse/{item}.{hint}')

    def loaded(self, name: str) -> ObjectId:
        id, companion = self.output(name)
        if companion or not self._is_loaded(id):
            raise Fault(f"{name} has no load of its own to be refused. Name the Table or Dataset that has.")
        return id

    def _is_loaded(self, id: ObjectId) -> bool:
        declared = self._project.objects[id]
        if isinstance(declared, Table):
            return declared.header.has_load_procedure
        return declared.kind == Kind.TABLE and not isinstance(declared, History)

    def input(self, name: str, tested: Collection[ObjectId]) -> Input:
        """Of a table and a Source of one name, it is the table, unless that is `tested`."""
        inputs, (item, local) = self._inputs, self._split(name)
        sources = {key: each for key, each in self._project.items[item].sources.items() if not each.is_seed}
        id, source = self._object(item, local), sources.get(local.removeprefix(_SOURCE))
        if source and (not id or id in tested) and (read := inputs.of_source(source)):
            return inputs.behind(read[0])
        if id:
            return inputs.behind(id)
        outside = self._outside(tested)
        named = [each for each in outside if each.name.casefold() == local.casefold()]
        own = [each for each in inputs.named(item, [local.split(".")]) if each in named] if named else []
        if len(own or named) == 1:
            return (own or named)[0]
        if named:
            raise Fault(
                f'"{name}" could be more than one outside table. Name its Source or its item instead.'
            )
        hint = did_you_mean(local, [*self._locals(item), *sources, *(each.name for each in outside)])
        cause = (
            f"is not a table, view, shortcut or Source of Warehouse/{item}, nor an outside table that is read"
        )
        raise Fault(f'"{name}" {cause}.{hint or " Write it as the SQL does, with no brackets."}')

    def _outside(self, tested: Collection[ObjectId]) -> list[Outside]:
        inputs = self._inputs

        def upstream(input: Input) -> list[Input]:
            return [] if isinstance(input, Outside) else [*inputs.reads(input), *inputs.consults(input)]

        start: list[Input] = [*tested]
        return [each for each in reach(start, upstream) if isinstance(each, Outside)]
