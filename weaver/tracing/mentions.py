"""The columns that a follower may need from its inputs' feeds, judged by name alone.

A feed is planned with its own table, before the columns of every other input are known. A name too many
makes it wider; with one too few, that input is not traced.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlglot import exp

from weaver.basics.graphs import reach
from weaver.tracing.survey import Survey


def followed_columns(survey: Survey, key: Iterable[str]) -> set[str]:
    """In lower case: the key, the columns that join or partition, and all that these are computed from."""
    wanted, made_from = {name.casefold() for name in key}, defaultdict[str, set[str]](set)
    for node in (node for script in survey.scripts for node in script.trees[-1].walk()):
        wanted |= _names(*_matched(node))
        for name, item in _outputs(node):
            made_from[name.casefold()] |= _names(item)
    return set(reach(wanted, made_from.__getitem__))


def _names(*nodes: exp.Expr) -> set[str]:
    columns = (each for node in nodes for each in node.find_all(exp.Column))
    return {each.name.casefold() for each in (*columns, *(n for n in nodes if isinstance(n, exp.Identifier)))}


def _matched(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.EQ | exp.NullSafeEQ) and _names(node.this) and _names(node.expression):
        return [node.this, node.expression]
    if isinstance(node, exp.In) and (rows := node.args.get("query")):
        return [node.this, *(item for arm in _arms(rows) for item in arm.expressions)]
    if isinstance(node, exp.Distinct):
        return [*filter(None, [node.args.get("on")])]
    return [*(node.args.get("partition_by") or ()), *(node.args.get("using") or ())]


def _outputs(node: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Each item of a select list, with a name that it goes by: its own, or one that it gets by position."""
    if isinstance(node, exp.Select | exp.SetOperation):
        arms = _arms(node)
        names = [each.output_name for arm in arms[:1] for each in arm.expressions]
    else:
        names = node.alias_column_names
        arms = _arms(node.this) if names and isinstance(node.this, exp.Expr) else []
    for arm in arms:
        yield from zip(names, arm.expressions, strict=False)


def _arms(node: exp.Expr) -> list[exp.Expr]:
    return [
        each for each in node.dfs(prune=lambda n: isinstance(n, exp.Select)) if isinstance(each, exp.Select)
    ]
