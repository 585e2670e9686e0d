"""A Source's query as format 1 stored it differs in spelling from today's, and that must reset nothing.

An `Increment filter` is widened to `((filter) or (its stamp is null))`. Format 1 had sqlglot write the second
half, as in `coalesce` for `isnull`. It follows from the first half, so that alone can show a real change.
"""

from collections.abc import Iterator


def respelled(old: list[list[str]], new: list[list[str]]) -> list[list[str]]:
    """The tokens of the `old` queries, with each widening as the `new` ones spell it."""
    return [_respelled(*pair) for pair in zip(old, new, strict=True)] if len(old) == len(new) else old


def _respelled(old: list[str], new: list[str]) -> list[str]:
    tokens = list(old)
    for was, now in reversed(list(zip(_widenings(old), _widenings(new), strict=False))):
        tokens[was] = new[now]
    return tokens


def _widenings(tokens: list[str]) -> Iterator[slice]:
    closing, unclosed = {}, []
    for place, token in enumerate(tokens):
        if token == "(":
            unclosed.append(place)
        elif token == ")" and unclosed:
            closing[unclosed.pop()] = place
    done = -1
    for start in sorted(closing):
        middle = closing.get(start + 1)
        if start < done or not middle or tokens[middle + 1 : middle + 3] != ["or", "("]:
            continue
        # A full Dataset that reads its source directly has 1900 in the place of the cutoff.
        has_cutoff = any(t.startswith(("@weaver_cutoff", "'1900-01-01'")) for t in tokens[start:middle])
        widening = slice(middle + 3, closing[middle + 2])
        if has_cutoff and widening.stop + 1 == closing[start] and "null" in tokens[widening]:
            done = closing[start]
            yield widening
