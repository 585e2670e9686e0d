"""The files that deploy the app agree with each other and with Azure's rules. Nothing here reaches Azure."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.host import seconds
from tests.support.servers import REPOSITORY, find_tool, unavailable

FORBIDDEN_ON_FLEX = {
    "AzureWebJobsStorage",
    "ENABLE_ORYX_BUILD",
    "FUNCTIONS_EXTENSION_VERSION",
    "FUNCTIONS_WORKER_RUNTIME",
    "SCM_DO_BUILD_DURING_DEPLOYMENT",
    "TZ",
    "WEBSITE_CONTENTAZUREFILECONNECTIONSTRING",
    "WEBSITE_CONTENTSHARE",
    "WEBSITE_RUN_FROM_PACKAGE",
    "WEBSITE_TIME_ZONE",
}


def read_json(path):
    return json.loads((REPOSITORY / path).read_text())


@pytest.fixture(scope="module")
def built():
    """Building the example parameters builds the template too, and checks one against the other."""
    bicep = find_tool("bicep") or unavailable("Bicep is not installed: .ci/run installs it.")
    environment = {**os.environ, "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
    prefix = Path(bicep).parents[1]
    if (prefix / "conda-meta").exists():  # conda-forge's launcher expects an activated environment.
        environment |= {"CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib/dotnet")}
    command = [bicep, "build-params", REPOSITORY / "infra/example.bicepparam", "--stdout", "--no-restore"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def template(built):
    assert built.returncode == 0, built.stderr
    return json.loads(json.loads(built.stdout)["templateJson"])


def resources(template, kind):
    return [each for each in template["resources"] if each["type"] == f"Microsoft.{kind}"]


def app_settings(template):
    """The expression that the settings compile to."""
    (app,) = resources(template, "Web/sites")
    return app["properties"]["siteConfig"]["appSettings"]


def test_the_bicep_builds_without_warnings(built):
    assert (built.returncode, built.stderr) == (0, "")


def test_both_queues_exist_before_the_app_needs_them(template):
    queues = resources(template, "Storage/storageAccounts/queueServices/queues")
    assert {re.findall("'([^']*)'", each["name"])[-1] for each in queues} == {
        "weaver-nodes",
        "weaver-nodes-poison",
    }


def test_the_identity_has_its_roles_on_storage_and_telemetry_only(template):
    storage, insights = resources(template, "Authorization/roleAssignments")
    assert "Microsoft.Storage/storageAccounts" in storage["scope"]
    assert "variables('storageRoles')" in storage["properties"]["roleDefinitionId"]
    assert set(template["variables"]["storageRoles"].values()) == {
        "b7e6dc6d-f1e8-4753-8033-0f276bb0955b",
        "974c5e8b-45b9-4653-ba55-5f855dd0fb88",
        "0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3",
    }
    assert "Microsoft.Insights/components" in insights["scope"]
    assert "variables('monitoringMetricsPublisher')" in insights["properties"]["roleDefinitionId"]
    assert template["variables"]["monitoringMetricsPublisher"] == "3913510d-42f4-4e42-8a64-420c390055eb"


def test_the_identity_may_only_read_each_container_of_files(template):
    [module] = [each for each in resources(template, "Resources/deployments") if "copy" in each]
    assert "fileContainers" in module["copy"]["count"]
    inner = module["properties"]["template"]
    [role] = resources(inner, "Authorization/roleAssignments")
    assert "containers" in role["scope"]
    assert inner["variables"] == {"blobDataReader": "2a2b9908-6ea1-4ae2-8e65-a410df84e7d1"}


def test_no_key_is_accepted_or_read_and_secrets_are_secure_parameters(template):
    assert resources(template, "Storage/storageAccounts")[0]["properties"]["allowSharedKeyAccess"] is False
    assert resources(template, "Insights/components")[0]["properties"]["DisableLocalAuth"] is True
    assert "listKeys" not in json.dumps(template)
    secure = {name for name, each in template["parameters"].items() if each["type"].startswith("secure")}
    assert secure == {"connection", "pepper", "notifyUrl", "sources"}


def test_the_app_has_the_settings_it_needs_and_none_that_flex_forbids(template):
    names = set(re.findall(r"'(\w+)'", app_settings(template)))
    assert names >= {
        "APPLICATIONINSIGHTS_AUTHENTICATION_STRING",
        "APPLICATIONINSIGHTS_CONNECTION_STRING",
        "AZURE_CLIENT_ID",
        "AzureWebJobsStorage__blobServiceUri",
        "AzureWebJobsStorage__clientId",
        "AzureWebJobsStorage__credential",
        "AzureWebJobsStorage__queueServiceUri",
        "WEAVER_CONNECTION",
        "WEAVER_NOTIFY_URL",
        "WEAVER_PEPPER",
    }
    assert not names & FORBIDDEN_ON_FLEX


def test_alerts_watch_for_a_failed_run_and_for_no_success(template):
    (module,) = (each for each in resources(template, "Resources/deployments") if "copy" not in each)
    rules = resources(module["properties"]["template"], "Insights/scheduledQueryRules")
    failed, silent = (rule["properties"]["criteria"]["allOf"][0] for rule in rules)
    assert "where not(succeeded)" in failed["query"]
    assert (failed["operator"], failed["threshold"]) == ("GreaterThan", 0)
    assert "where succeeded and timestamp > ago(" in silent["query"]
    assert (silent["operator"], silent["threshold"]) == ("LessThan", 1)
    assert all(rule["properties"]["actions"]["actionGroups"] for rule in rules)
    # A workspace that is seconds old has no table yet to check a query against.
    assert all(rule["properties"]["skipQueryValidation"] for rule in rules)


def test_every_message_that_the_host_takes_has_a_thread(template):
    queues = read_json("host.json")["extensions"]["queues"]
    in_azure = re.search(r"'PYTHON_THREADPOOL_THREAD_COUNT', '(\d+)'", app_settings(template))[1]
    assert read_json("local.settings.example.json")["Values"]["PYTHON_THREADPOOL_THREAD_COUNT"] == in_azure
    # Locally both queue functions share the pool, and must leave threads for HTTP and the timers.
    assert 2 * (queues["batchSize"] + queues["newBatchThreshold"]) < int(in_azure)


def test_the_host_outwaits_the_longest_load_and_keeps_every_log_line_for_the_alerts():
    host = read_json("host.json")
    assert seconds(host["functionTimeout"]) > seconds("12:00:00")
    assert host["logging"]["applicationInsights"]["samplingSettings"]["isEnabled"] is False


def test_requirements_are_the_dependencies_with_the_drivers():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (REPOSITORY / "requirements.txt").read_text().splitlines()
    listed = [line for line in lines if line and not line.startswith("#")]
    extras = project["optional-dependencies"]
    assert sorted(listed) == sorted(project["dependencies"] + extras["odbc"] + extras["postgres"])


def test_the_pipeline_starts_one_run_waits_for_it_and_fails_with_it():
    start, wait, fail = read_json("infra/data-factory/pipeline.json")["properties"]["activities"]

    request = start["typeProperties"]
    assert (request["method"], request["functionName"]) == ("POST", "runs")
    assert """'{"idempotency_key": "', pipeline().RunId""" in request["body"]["value"]
    service = read_json("infra/data-factory/linked-service.json")
    assert start["linkedServiceName"]["referenceName"] == service["name"]

    assert wait["dependsOn"] == [{"activity": start["name"], "dependencyConditions": ["Succeeded"]}]
    assert (wait["type"], wait["typeProperties"]["turnOffAsync"]) == ("WebActivity", False)
    assert wait["typeProperties"]["url"]["value"] == f"@activity('{start['name']}').output.status_url"
    assert (start["policy"]["secureOutput"], wait["policy"]["secureInput"]) == (True, True)

    # Any other kind of activity on the failure branch would turn the pipeline green.
    assert fail["dependsOn"] == [{"activity": wait["name"], "dependencyConditions": ["Failed"]}]
    assert fail["type"] == "Fail"
