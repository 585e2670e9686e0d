"""Incremental warehouse loads from one file per table. `__all__` is the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from weaver.errors import (
    BuildError,
    CatalogueStateError,
    CommandError,
    ConfigError,
    DiscoveryError,
    GraphError,
    IdentityError,
    LoadError,
    MetadataError,
    ValidationError,
    WeaverError,
)

if TYPE_CHECKING:
    from weaver.operations.build import build
    from weaver.operations.check import check
    from weaver.operations.health import health
    from weaver.operations.load import load
    from weaver.operations.mirror import mirror
    from weaver.operations.test import test
    from weaver.operations.wipe import wipe

__version__ = "0.1.0"
__all__ = [
    "BuildError",
    "CatalogueStateError",
    "CommandError",
    "ConfigError",
    "DiscoveryError",
    "GraphError",
    "IdentityError",
    "LoadError",
    "MetadataError",
    "ValidationError",
    "WeaverError",
    "build",
    "check",
    "health",
    "load",
    "mirror",
    "test",
    "wipe",
]


def __getattr__(name: str) -> object:
    # On first use, so that a load does not pay for importing a SQL parser.
    if name in __all__:
        return getattr(import_module(f"weaver.operations.{name}"), name)
    raise AttributeError(f"module 'weaver' has no attribute {name!r}")
