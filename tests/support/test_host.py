import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from azure.storage.queue import QueueClient, TextBase64EncodePolicy

from tests.support.host import Host
from tests.support.servers import REPOSITORY

APP = Path(__file__).with_name("toy_app.py")


class Toy:
    def __init__(self, storage, folder):
        self.storage = storage
        self.journal = folder / "journal"
        self.journal.touch()
        self.jobs = QueueClient.from_connection_string(
            storage, "jobs", message_encode_policy=TextBase64EncodePolicy()
        )
        self.jobs.create_queue()

    def lines(self):
        return self.journal.read_text().splitlines()

    def wait_for(self, line):
        deadline = time.monotonic() + 60
        while line not in self.lines():
            assert time.monotonic() < deadline, self.lines()
            time.sleep(0.02)

    @contextmanager
    def holding_jobs(self):
        try:
            yield
        finally:
            self.journal.with_name("go").touch()


@pytest.fixture
def toy(azurite, tmp_path, monkeypatch):
    toy = Toy(azurite.new_account(), tmp_path)
    monkeypatch.setenv("TOY_JOURNAL", str(toy.journal))
    return toy


def test_requests_are_routed_and_need_a_key_unless_anonymous(toy):
    with Host(APP, toy.storage) as host:
        reply = host.http("POST", "/api/echo/a%20b?n=1", {"x": 2})
        assert json.loads(reply.get_body()) == {"word": "a b", "query": {"n": "1"}, "body": {"x": 2}}
        assert host.http("POST", "echo/a", {}, key=False).status_code == 401
        assert host.http("POST", "echo/a", {}, key="wrong").status_code == 401
        assert host.http("POST", "echo/a?code=test-key", {}, key=False).status_code == 202
        assert host.http("GET", "open", key=False).status_code == 200
        assert host.http("GET", "echo/a").status_code == 404
        assert host.errors == []
        assert host.http("POST", "echo/a", "not JSON").status_code == 500
        assert len(host.errors) == 1


def test_the_http_functions_answer_on_a_real_port(toy):
    with Host(APP, toy.storage) as host:
        url = f"{host.serve()}/api/echo/a"
        reply = requests.post(url, json=[1], headers={"X-Functions-Key": "test-key"})
        assert (reply.status_code, reply.headers["Location"], reply.json()["body"]) == (202, url, [1])
        assert requests.post(url, json=[1]).status_code == 401


def test_a_tick_fires_a_timer_function(toy):
    with Host(APP, toy.storage) as host:
        host.tick("sweep", past_due=True)
    assert toy.lines() == ["swept late=True"]


def test_a_failing_message_is_retried_and_then_poisoned(toy):
    toy.jobs.send_message("fail")
    with Host(APP, toy.storage, queues={"maxDequeueCount": 2, "visibilityTimeout": "00:00:00"}) as host:
        host.drain()
    assert toy.lines() == ["fail #1", "fail #2", "poisoned fail"]


def test_a_message_that_is_not_base64_never_reaches_the_function(toy):
    QueueClient.from_connection_string(toy.storage, "jobs").send_message('{"plain": 1}')
    toy.jobs.send_message("encoded")
    with Host(APP, toy.storage) as host:
        host.start()
        toy.wait_for("encoded #1")
    assert toy.lines() == ["encoded #1"]
    poison = QueueClient.from_connection_string(toy.storage, "jobs-poison")
    assert poison.get_queue_properties().approximate_message_count == 1


def test_messages_can_arrive_twice_and_out_of_order(toy):
    for job in "abcd":
        toy.jobs.send_message(job)
    with Host(APP, toy.storage, twice=True, shuffle=1) as host:
        host.drain()
    assert sorted(toy.lines()) == [f"{job} #1" for job in "aabbccdd"] != toy.lines()


def test_running_messages_fill_the_slots_and_stay_hidden(toy):
    for number in range(3):
        toy.jobs.send_message(f"wait{number}")
    with Host(APP, toy.storage, slots=2, hidden=3) as host:
        with toy.holding_jobs():
            host.start()
            toy.wait_for("wait1 #1")
            time.sleep(3.5)
            assert len(toy.jobs.peek_messages(32)) == 1
        host.drain()
    assert sorted(toy.lines()) == ["wait0 #1", "wait1 #1", "wait2 #1"]


def test_a_killed_workers_message_goes_to_another(toy, monkeypatch):
    monkeypatch.setenv("AzureWebJobsStorage", toy.storage)
    toy.jobs.send_message("wait")
    command = [sys.executable, "-m", "tests.support.host", APP, "--slots=1", "--hidden=2", "--sweep=0.2"]
    with toy.holding_jobs(), subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline().strip() == b"ready"
            toy.wait_for("wait #1")
            toy.wait_for("swept late=False")
        finally:
            worker.kill()
    with Host(APP, toy.storage) as host:
        host.drain()
    assert toy.lines()[-1] == "wait #2"
