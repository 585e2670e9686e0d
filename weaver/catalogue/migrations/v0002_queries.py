"""Format 1 spelled the queries that it generated for Sources and Datasets otherwise than format 2 does."""

from weaver.catalogue.definitions import Definition
from weaver.catalogue.dictionaries import Published, signature
from weaver.project.model import Declared


def is_only_respelled(declared: Declared, was: Definition, now: Definition, published: Published) -> bool:
    """If its files and its source's columns are the same, another spelling is no reason to reset it."""
    is_format_1 = not was.inputs
    if not (is_format_1 and now.origins and was.origins == now.origins):
        return False
    row = (*declared.id[1:], declared.kind, "Data", signature(declared.file_hash))
    return row in published.rows("Registry", declared.id.item)
