"""What keeps a small load quick must never change what it does."""

import subprocess
import sys

import pytest

import weaver

LOAD = "import sys, weaver; print(weaver.load().workspace, 'pydantic' in sys.modules)"


def test_the_configuration_is_checked_again_only_when_it_has_changed(starter):
    def load():
        return subprocess.run([sys.executable, "-c", LOAD], capture_output=True, text=True).stdout.split()

    weaver.build()
    file = starter / "workspace-config.yml"
    text = file.read_text().replace("workspace:", "workspace: First #")
    file.write_text(text)
    assert [load(), load()] == [["First", "True"], ["First", "False"]]

    (starter / ".weaver/configuration.json").write_text("{torn")
    assert weaver.load().workspace == "First"
    file.write_text(text.replace("First", "Second"))
    assert weaver.load().workspace == "Second"
    file.write_text(f"{text}\ncolour: red")
    with pytest.raises(weaver.ConfigError, match="colour"):
        weaver.load()
