"""The statements that the app sends while it is idle, and for a run. docs/deploy.md quotes them."""

from base64 import b64decode
from collections import Counter
from contextlib import contextmanager

from tests.support.app import open_app
from tests.support.estate import on
from tests.support.workers import intercepted
from weaver.run.queues import Message

pytestmark = on("postgres")


@contextmanager
def counting(estate):
    sent = Counter()

    def count(database, sql):
        verb = sql.split()[0].lower()
        if database == estate.catalogue and verb not in ("begin", "commit", "set"):
            sent["reads" if verb == "select" else "writes"] += 1

    with intercepted(estate, count):
        yield sent


def test_a_run_a_look_at_it_and_a_sweep_cost_what_the_manual_says(mill, azurite):
    with open_app(mill, azurite) as app:
        app.tick("sweep")
        with counting(mill) as sweep:
            app.tick("sweep")
        with counting(mill) as run:
            id = app.post()
        watch = Message(id, "", watch=1)
        with counting(mill) as poll:
            app.report(id)
        with counting(mill) as nodes:
            while message := app.queue().receive_message():
                app.deliver(Message.from_json(b64decode(message.content)))
        with counting(mill) as last_look:
            app.deliver(watch)
        assert app.report(id)["status"] == "succeeded"

        watch = Message(app.post(), "", watch=1)
        with counting(mill) as look:
            app.deliver(watch)

    assert (sweep, poll, look, last_look) == ({"reads": 5}, {"reads": 4}, {"reads": 5}, {"reads": 3})
    for_four_nodes = Counter(reads=4 * 3, writes=4 * 2)
    assert run + nodes + last_look <= for_four_nodes + Counter(reads=30, writes=10)
