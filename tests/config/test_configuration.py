import subprocess
import sys
import traceback
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from weaver.config.configuration import read_configuration
from weaver.config.options import RunRequest
from weaver.config.workflow_file import read_workflows
from weaver.errors import ConfigError


@pytest.fixture
def configured(folder):
    return lambda text: read_configuration(folder.write("/config.yml", f"workspace: Town\n{text}"))


def test_a_configuration_holds_bare_names(configured):
    configuration = configured("""catalogue: Warehouse/Ledger
targets:
  Warehouse/Library: Library dev
  Warehouse/Store: {name: 2030}
  Lakehouse/Lake: Pond
  Report/Loans: Loans
execution:
  build: {spark_concurrency: 1, onelake_concurrency: 1, shortcut_concurrency: 1}
  run: {warehouse_concurrency: 8}
environment: Town/Spark
mirror: Town/Warehouse/Old
data_sources: {a: b}
catalogue_dashboard: Board
connection: duckdb:data
dialect: duckdb
retention_days: 7
schedules:
  hourly: &hourly {cron: "0 0 * * * *", names: 'Book[.].*', ancestors: yes, concurrency: 2}
  nightly: {<<: *hourly, cron: "30 2 * Jan-Mar mon,fri", test: true}
""")
    assert (configuration.workspace, configuration.catalogue) == ("Town", "Ledger")
    assert configuration.targets == {"Library": "Library dev", "Store": "2030"}
    assert configuration.lakehouse_targets == {"Lake": "Pond"}
    assert configuration.warehouse_concurrency == 8
    assert (configuration.connection, configuration.dialect) == ("duckdb:data", "duckdb")
    assert configuration.retention_days == 7
    expected = RunRequest(names=["Book[.].*"], ancestors=True, concurrency=2, test=True)
    assert RunRequest(**configuration.schedules["nightly"].run_options()) == expected


def test_a_configuration_has_defaults(configured):
    configuration = configured("targets:")
    assert (configuration.catalogue, configuration.targets, configuration.connection) == (None, {}, None)
    assert (configuration.dialect, configuration.retention_days) == ("tsql", 30)
    assert configuration.warehouse_concurrency == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("catalog: Warehouse/A", 'Did you mean "catalogue"?'),
        ("catalogue: Ledger", "Warehouse/Name"),
        ("warehouses: {}", "retired"),
        ("targets: {Library: A}", "not an item"),
        ("targets: {Warehouse/A: Warehouse/B}", "bare name"),
        ("targets: {Warehouse/A: ..}", "bare name"),
        ("targets: {Warehouse/A: {name: B, id: 1}}", '"name"'),
        ("targets: {Warehouse/A: }", "has no value"),
        ("execution: {run: {warehouse_concurrency: 0}}", "greater than or equal to 1"),
        ("execution: {run: {warehouse_concurency: 1}}", 'Did you mean "warehouse_concurrency"?'),
        ("mirror: Old", "Warehouse/Name"),
        ("dialect: mysql", "'tsql', 'duckdb' or 'postgres'"),
        ("retention_days: 0", "greater than or equal to 1"),
        ("schedules: {a: {}}", "cron is required"),
        ("schedules: {a: {cron: '* * *'}}", "six fields"),
        ("schedules: {a: {cron: '0 0 24 * * *'}}", '"24" for the hour'),
        ("schedules: {a: {cron: '*/0 * * * *'}}", "for the minute"),
        ("schedules: {a b: {cron: '* * * * *'}}", "Azure function"),
        ("schedules: {a: {cron: '* * * * *'}, A: {cron: '* * * * *'}}", "only by case"),
        ("schedules: {a: {cron: '* * * * *', dry_run: true}}", "not a known key"),
        ("schedules: {a: {cron: '* * * * *', reload: true, stale: true}}", "Keep one"),
        ("schedules: {a: {cron: '* * * * *', as_of: 2030-01-01T00:00Z}}", "only has a meaning with stale"),
    ],
)
def test_a_wrong_setting_is_refused_at_its_line(configured, text, message):
    with pytest.raises(ConfigError, match=r"config\.yml:2: ") as caught:
        configured(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [
        "connection: [{}]",
        "connection: '{}",
        "connection: {}: x",
        "connection:{}: x",
        "connection: *{}",
        "conection: {}",
    ],
)
def test_no_error_shows_the_connection(configured, line):
    text = line.format("postgresql://me:sesame@db")
    with pytest.raises(ConfigError) as caught:
        configured(text)
    assert "sesame" not in "".join(traceback.format_exception(caught.value))


def test_the_connection_is_not_printed(configured):
    assert "sesame" not in repr(configured("connection: postgresql://me:sesame@db"))


def test_a_missing_configuration_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"gone\.yml:1: The file cannot be read"):
        read_configuration(tmp_path / "gone.yml")


def test_reading_a_configuration_does_not_import_sqlglot():
    code = "import sys, weaver.config.configuration; print('sqlglot' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_request_takes_one_name_or_several():
    request = RunRequest.model_validate(
        {"items": "Warehouse/A", "names": ["a"], "as_of": "2030-01-01T01:00+01:00"}
    )
    assert (request.items, request.names) == (["Warehouse/A"], ["a"])
    assert request.as_of == datetime(2030, 1, 1, tzinfo=UTC)
    assert all(each["description"] for each in RunRequest.model_json_schema()["properties"].values())


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", "a"),
        ("reload", "true"),
        ("reload", 1),
        ("concurrency", 0),
        ("concurrency", True),
        ("concurrency", "2"),
        ("names", [1]),
        ("names", ["a"] * 101),
        ("names", "a" * 1001),
        ("as_of", "2030-01-01T00:00"),
        ("as_of", 20300101),
        ("idempotency_key", ""),
        ("idempotency_key", "a\n"),
        ("idempotency_key", "a" * 201),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_request_names_its_field(field, value):
    with pytest.raises(ValidationError) as caught:
        RunRequest.model_validate({field: value})
    assert [each["loc"][0] for each in caught.value.errors()] == [field]


def test_a_workflow_is_a_list_of_argument_lists(folder):
    text = r"""
    other: ignored
    workflows:
      full:
        - weaver build C:\work\a#b
        - load --name "A|B c" --name='\.$'
    """
    commands = [["build", r"C:\work\a#b"], ["load", "--name", "A|B c", r"--name=\.$"]]
    assert read_workflows(folder.write("/workflow.yml", text)) == {"full": commands}


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        *((f"['load {symbol} x']", "outside quotes") for symbol in "|><&;$`"),
        ("[]", "empty"),
        ("load", "must be a list"),
        ("[weaver]", "no command"),
        ('["load\\ntest"]', "one line"),
        ('[load "a]', "never closed"),
        ("[session]", "cannot do"),
        ("[weaver workflow full]", "cannot do"),
    ],
)
def test_a_wrong_workflow_is_refused(folder, entries, message):
    with pytest.raises(ConfigError, match=f"workflow.yml:2: .*{message}"):
        read_workflows(folder.write("/workflow.yml", f"workflows:\n  full: {entries}"))
