"""The examples in the reference pages make one project."""

import re
from pathlib import Path

from tests.support.pages import BLOCK
from weaver.config.configuration import read_configuration
from weaver.config.workflow_file import read_workflows
from weaver.project.expansion import expand
from weaver.project.header.datasets import DatasetKeys, SourceKeys
from weaver.project.header.documents import HEADERS, TableHeader
from weaver.project.model import Generated
from weaver.project.reader import configured_project
from weaver.run.state import DEFAULT_RETRIES, DEFAULT_TIMEOUT_SECONDS
from weaver.sql.types import Column, parse_type

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def scans(source):
    """Only a cursor has to be looked up."""
    assert source.name == "Desk.Scan"
    return tuple(Column(name, parse_type(each.type)) for name, each in source.keys.columns.items())


def test_the_examples_are_valid_files(folder):
    text = page("project-files") + "".join(map(page, ("headers", "datasets", "cursors", "files")))
    examples = re.findall(r"^`([^`\n]+)`\n\n```\w+\n(.*?)```", text, re.MULTILINE | re.DOTALL)
    assert len(examples) == len(re.findall(r"```(?:sql|yaml|csv)", text))
    for path, content in examples:
        folder.write(f"/{path}", content)
    project = folder.read()
    built = [expand(project, each, scans) for each in project.objects.values() if isinstance(each, Generated)]
    assert {each.id.local for each in built} >= {"Raw.Desk_Member", "Stage.Core_Member", "Core.Visit"}
    assert read_configuration(folder.root / "workspace-config.yml").targets.keys() == project.items.keys()
    assert read_workflows(folder.root / "workflow.yml")["full"] == [["build"], ["load"], ["test"]]


def test_the_example_of_variables_defaults_and_grants_is_valid(folder):
    for path, _, content in BLOCK.findall(page("settings")):
        folder.write(f"/{path}", content)
    (table,) = configured_project(
        folder.root, read_configuration(folder.root / "workspace-config.yml")
    ).objects.values()
    assert "in ( 'Harbour', 'Old town' )" in table.body.text


def test_every_key_is_documented():
    text = page("headers") + page("datasets") + page("files")
    models = [*HEADERS.values(), SourceKeys, DatasetKeys]
    keys = {field.alias for model in models for field in model.model_fields.values()}
    assert [key for key in keys if f"`{key}`" not in text] == []


def test_the_documented_defaults_of_a_tables_keys_are_the_real_ones():
    section = page("headers").partition("### Tables\n")[2].partition("\n## ")[0]
    documented = dict(re.findall(r"(?m)^\| `(.*?)` \| `?(\d+|true|false|\d+ hours)`? \|", section))
    real = {field.alias: field.default for field in TableHeader.model_fields.values()}
    real |= {"Retries": DEFAULT_RETRIES, "Timeout": f"{DEFAULT_TIMEOUT_SECONDS // 3600} hours"}
    assert len(documented) == 8
    assert documented == {key: str(real[key]).lower() for key in documented}
