"""`make demo-app`."""

import os
import subprocess
import sys

import pytest

from tests.support.servers import REPOSITORY


@pytest.mark.usefixtures("azurite")
def test_the_demo_loads_through_the_queue_whatever_the_settings_say():
    shown = subprocess.run(
        [sys.executable, "-m", "tests.support.demo_app"],
        cwd=REPOSITORY,
        env=os.environ | {"WEAVER_CONNECTION": "not a connection", "WEAVER_LEASE_SECONDS": "none"},
        capture_output=True,
        text=True,
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    assert shown.stdout.count("200 succeeded") == 2
    steps = ("execute_node   Sales.Booking", "Sales.Booking succeeded: 4", "execute_node   Sales.Hall")
    assert sorted(steps, key=shown.stdout.index) == list(steps)
    assert "Sales.Booking succeeded: 1 inserted, 1 updated, 1 deleted" in shown.stdout
