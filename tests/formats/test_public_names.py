"""The names that users' programs rely on. A release may add to them, and may never take away."""

import inspect
import json
import runpy
from pathlib import Path

import click

import weaver
from tests.support.servers import REPOSITORY
from weaver.cli.main import cli
from weaver.config.options import RunOptions, RunRequest


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield from (f"weaver {prefix}{name} {flag}" for each in command.params for flag in each.opts)


def python():
    for name in weaver.__all__:
        found = getattr(weaver, name)
        yield f"weaver.{name}"
        if inspect.isfunction(found):
            yield from (f"weaver.{name}({parameter})" for parameter in inspect.signature(found).parameters)


def routes():
    for function in runpy.run_path(str(REPOSITORY / "function_app.py"))["app"].get_functions():
        trigger = json.loads(function.get_raw_bindings()[0])
        yield from (f"{method} /api/{trigger['route']}" for method in trigger.get("methods", ()))
        yield from (f"queue {queue}" for queue in [trigger.get("queueName")] if queue)
    yield from (f"POST /api/runs {field}" for field in RunRequest.model_fields)


def public_names():
    return sorted({*commands(cli), *python(), *routes()})


def test_the_public_names_are_those_that_are_pinned():
    assert public_names() == Path(__file__).with_name("public-names.txt").read_text().splitlines()


def test_every_option_of_a_run_is_an_argument_of_load():
    assert RunOptions.model_fields.keys() <= inspect.signature(weaver.load).parameters.keys()
