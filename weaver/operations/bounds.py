"""What a mirror may not write to, for SQL that runs with no Build."""

from weaver.building.mirroring.guard import protected_warehouses
from weaver.errors import DatabaseError
from weaver.operations.scope import Scope


def out_of_bounds(scope: Scope) -> set[str]:
    """The original's Warehouses, in lower case. Such SQL needs no catalogue."""
    if not scope.configuration.catalogue:
        return set()
    try:
        return protected_warehouses(scope.catalogue, scope.mirrored)
    except DatabaseError as error:
        if error.transient:
            raise
    if not scope.mirrored:
        return set()
    # Its own catalogue is not there yet, so only the configuration tells.
    return protected_warehouses(scope.catalogue.beside(scope.mirrored), scope.mirrored)
