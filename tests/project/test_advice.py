"""A fault that a user of another tool would make gets advice that fits it."""

import pytest

import weaver
from tests.support.estate import on


@on("duckdb")
@pytest.mark.parametrize(
    "jinja", ['{{ var("x") }}', "{{ ref('a').b }}", "{% if a %} 1 {% endif %}", "{{- a -}}"]
)
def test_check_finds_jinja_on_its_line(estate, jinja):
    estate.view("Grain.One", f"select '{{{{ text }}}}' as A, -- {{% a comment %}}\n{jinja} as B")
    with pytest.raises(weaver.MetadataError, match=r"Grain\.One\.sql:8: .* Jinja is not read"):
        weaver.check()


@on("duckdb")
def test_a_lakehouse_shortcut_is_told_the_form_for_a_lakehouse(estate):
    estate.write(
        "Warehouse/Mill/shortcuts.yml", "logical:\n  Warehouse/Mill/Lake.Fish: Lakehouse/Lake/Pond.Fish"
    )
    with pytest.raises(weaver.MetadataError, match=r"as Lakehouse/Name/Tables/Schema\.Object"):
        weaver.check()
