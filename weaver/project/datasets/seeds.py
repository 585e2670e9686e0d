"""A seed: a CSV file in the project. It is a static Dataset, whose one Source is that file's text."""

from dataclasses import replace

from weaver.project.datasets.declarations import Dataset, Source, dataset_of, source_of
from weaver.project.documents.settings import Settings
from weaver.project.header import fields
from weaver.project.header.datasets import DatasetKeys, SeedKeys, SourceKeys
from weaver.project.header.fields import Prose
from weaver.reading.keys import read_keys
from weaver.reading.problems import Problems


def read_seed(
    text: str,
    path: str,
    stem: str,
    header: tuple[str, str] | None,
    item: str,
    settings: Settings,
    problems: Problems,
) -> tuple[Source, Dataset] | None:
    """`header` is the text and path of the YAML file beside it, if there is one."""
    try:
        schema, name = fields.declared_name(stem)
    except ValueError as error:
        problems.add(path, 1, f"A seed's name is its table's, and {error}")
        return None
    header_text, header_path = header or ("", path)
    checked = read_keys(SeedKeys, header_text, header_path, problems)
    if not checked:
        return None
    keys, file = settings.in_header(checked, header_path, problems).keys, path.rpartition("/")[2]
    given = {key: getattr(keys, key) for key in keys.model_fields_set}
    described = {"description": Prose(f"The rows of {file}."), "lineage": Prose(f"From {path}.")} | given

    def of(model: type[SourceKeys | DatasetKeys]) -> dict[str, object]:
        return {key: value for key, value in described.items() if key in model.model_fields}

    own: dict[str, object] = {"id": (schema, f"{name}.csv"), "files": file, "natural_key": keys.primary_key}
    source_keys = SourceKeys.model_construct(None, **of(SourceKeys) | own | {"former_names": {}})
    own = {"id": (schema, name), "sources": (source_keys.id,), "static": True}
    dataset_keys = DatasetKeys.model_construct(None, **{"allow_empty": True} | of(DatasetKeys) | own)
    lines = checked.lines | {"Natural key": checked.lines.get("Primary key", 1)}
    place = {
        "item": item,
        "path": header_path,
        "file_hash": settings.file_hash(f"{text}\0{header_text}"),
        "lines": lines,
    }
    source = source_of(source_keys, checked.yaml, place, settings.dialect, problems, text)
    dataset = dataset_of(dataset_keys, checked.yaml, place, settings.dialect, problems)
    return (source, replace(dataset, sources=(source,))) if source and dataset else None
